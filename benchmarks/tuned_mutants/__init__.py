"""The kinds of mutant that the diagnoses were tuned on."""

from benchmarks.tuned_mutants import calls, habits, leftovers, names, operators, statements

KINDS = [kind for m in (operators, names, calls, statements, habits, leftovers) for kind in m.KINDS]
