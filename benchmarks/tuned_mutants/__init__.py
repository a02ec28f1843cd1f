"""The kinds of mutant that the diagnoses were tuned on."""

from benchmarks.tuned_mutants import calls, habits, names, operators, statements

KINDS = [*operators.KINDS, *names.KINDS, *calls.KINDS, *statements.KINDS, *habits.KINDS]
