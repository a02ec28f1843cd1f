"""What a diagnosis of a mutant may say, worked out from the edit and the right file alone."""

import ast
import itertools
from collections.abc import Iterator

from benchmarks.mutants import Mutant, called, is_kernel, is_read

ACCESSES = ("load", "store", "atomic_add", "dot")
ASSIGNMENT = ast.Assign | ast.AugAssign | ast.AnnAssign
MAKES_VALUES = ("load", "zeros", "full", "float")
PYTORCH_MATHS = ("amax", "sum", "exp")
ABOUT_INDICES = {
    *("overlapping_stores", "never_written", "mask_too_tight", "missing_mask"),
    *("stray_block", "wrong_elements", "repeated_read", "never_read", "reads_nothing"),
    *("assumes_contiguous", "writes_to_input", "unsafe_update", "wrong_axis"),
    *("input_ignored", "results_out_of_order", "starts_unwritten", "fixed_grid_under_autotune"),
    *("never_run", "stored_elsewhere", "wrong_tensor", "stored_over", "reversed_mask"),
}
ABOUT_VALUES = {
    *("wrong_sign", "swapped_operands", "wrong_axis", "wrong_operation", "wrong_constant"),
    *("extra_term", "wrong_value", "missing_term", "missing_factor", "missing_function"),
    *("wrong_factor", "unused_value", "overwritten", "input_ignored", "wrong_other"),
    *("missing_other", "inf_minus_inf", "no_max_subtraction", "finite_minus_inf", "wrong_rescale"),
    *(
        "results_out_of_order",
        "missing_reduction",
        "wrong_shift",
        "never_updated",
        "carried_over",
        "wrong_brackets",
    ),
}


def _names(node: ast.AST, context: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _statements(function: ast.AST) -> Iterator[tuple[range, set[str], list[ast.AST]]]:
    """The lines of each statement, the names that it sets, and the expressions that it reads."""
    for node in ast.walk(function):
        if isinstance(node, ast.For | ast.While | ast.If):
            head = node.iter if isinstance(node, ast.For) else node.test
            # A loop's bounds or a condition govern all that is in it.
            sets = _names(node, ast.Store) | {f"line {n}" for n in _span(node)}
            yield range(node.lineno, _span(head).stop), sets, [head]
        elif isinstance(node, ASSIGNMENT | ast.Expr | ast.Return):
            yield _span(node), _names(node, ast.Store), [node]


def _span(node: ast.expr | ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or 0) + 1)


class Labels:
    def __init__(self, right_source: str, mutant: Mutant) -> None:
        tree = ast.parse(right_source)
        self._mutant = mutant
        self._functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)]
        self._function = [f for f in self._functions if mutant.line in _span(f)][-1]
        self.edited, sets = range(mutant.line, mutant.line + 1), set[str]()
        for span, names, _ in _statements(self._function):
            if mutant.line in span:
                self.edited, sets = span, names
        self.is_about_values = self._is_about_values()
        self.lines = set(self.edited) | self._first_spoilt(self._function, sets)
        for helper in self._functions:
            if any(called(node) == helper.name for line in self.lines for node in self._on(line)):
                self.lines |= {line for line in _span(helper) if self._is_product(self._on(line))}
        # A size that a launch passes can be a mean's divisor, as well as a mask's limit.
        self._divisions = set() if is_kernel(self._function) else self._divisions_by(mutant.before)
        self.lines |= self._divisions
        if self.is_about_values:
            self.lines |= self._uses_in_other_functions()
        elif not is_kernel(self._function) or self._has_callers():
            # An index that a wrapper or a helper spoils is in an access of some kernel.
            for function in self._functions:
                for span, _, parts in _statements(function):
                    if self._is_product(parts) or self._launches(parts):
                        self.lines |= set(span)

    def fits(self, diagnosis: str) -> bool:
        if diagnosis == "rounds_to_16_bits":
            return "float16" in self._mutant.after
        if diagnosis == "wrong_rescale" and "float16" in self._mutant.after:
            return False
        if diagnosis == "wrong_constant" and self._divisions:
            return True
        if diagnosis == "gradient_is_none":
            nodes = ast.walk(self._function)
            return any(isinstance(n, ast.Return) and n.lineno in self.edited for n in nodes)
        if diagnosis == "count_rounds_down":
            return "//" in self._mutant.after or "cdiv" in self._mutant.before
        return diagnosis in (ABOUT_VALUES if self.is_about_values else ABOUT_INDICES)

    def _divisions_by(self, name: str) -> set[int]:
        nodes = (node for f in self._functions if is_kernel(f) for node in ast.walk(f))
        divisions = (n for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Div))
        return {each.lineno for each in divisions if is_read(each.right, [name])}

    def _uses_in_other_functions(self) -> set[int]:
        """A value is followed to a helper's callers, or into a kernel that it is passed to."""
        mutant, others = self._mutant, [f for f in self._functions if f is not self._function]
        calls = (n for n in ast.walk(self._function) if isinstance(n, ast.Call))
        passed = (a for c in calls if not ast.unparse(c.func).startswith("tl.") for a in c.args)
        is_passed = any((a.lineno, a.col_offset) == (mutant.line, mutant.column) for a in passed)
        name = mutant.before.rpartition(".")[2] if is_passed else ""
        lines = set[int]()
        for span, _, parts in (s for f in others if is_kernel(f) for s in _statements(f)):
            nodes = [node for part in parts for node in ast.walk(part)]
            is_use = any(is_read(node, [name]) for node in nodes) and not self._is_product(parts)
            if is_use or any(called(node) == self._function.name for node in nodes):
                lines |= set(span)
        return lines

    def _on(self, line: int) -> list[ast.AST]:
        nodes = (node for function in self._functions for node in ast.walk(function))
        return [node for node in nodes if isinstance(node, ast.Call) and node.lineno == line]

    def _is_access(self, node: ast.AST) -> bool:
        """A helper that loads is an access itself."""
        helpers = (function for function in self._functions if function.name == called(node))
        inside = (each for helper in helpers for each in ast.walk(helper))
        return any(called(each) in ACCESSES for each in [node, *inside])

    def _has_callers(self) -> bool:
        return any(called(n) == self._function.name for f in self._functions for n in ast.walk(f))

    def _launches(self, parts: list[ast.AST]) -> bool:
        calls = (n for part in parts for n in ast.walk(part) if isinstance(n, ast.Call))
        return any(isinstance(call.func, ast.Subscript) for call in calls)

    def _is_product(self, parts: list[ast.AST]) -> bool:
        return any(self._is_access(node) for part in parts for node in ast.walk(part))

    def _first_spoilt(self, function: ast.FunctionDef, names: set[str]) -> set[int]:
        """An index is followed to the first accesses that use it, and a value to its first uses."""
        lines, before = set[int](), set[str]()
        while names != before:
            before = set(names)
            for span, sets, parts in _statements(function):
                used = {f"line {span.start}"}.union(*(_names(part, ast.Load) for part in parts))
                used |= sets if isinstance(parts[0], ast.AugAssign) else set()
                if used & before:
                    if self.is_about_values or self._is_product(parts):
                        lines |= set(span)
                    else:
                        names |= sets
        return lines

    def _is_about_values(self) -> bool:
        """Whether the edit is to floating-point arithmetic, and not to an index or a mask."""
        mutant, function = self._mutant, self._function
        if mutant.after == "torch.ones":
            return True
        if self._changes_an_access():
            return False
        values = {"eps"}
        if is_kernel(function) and not self._is_product([function]):
            values |= {argument.arg for argument in function.args.args}
        for _ in range(4):
            for _, sets, parts in _statements(function):
                match parts[0]:
                    case ast.Assign(targets=[ast.Tuple() as names], value=ast.Tuple() as parted):
                        for name, each in zip(names.elts, parted.elts, strict=False):
                            if self._is_value(each, values):
                                values |= _names(name, ast.Store)
                    case ast.stmt() if self._is_value(parts[0], values):
                        values |= sets
        around = [node for node in ast.walk(function) if _holds(node, mutant)]
        if any(isinstance(n, ast.Compare) and not self._is_value(n, values) for n in around):
            return False  # A mask, wherever it is used.
        for outer, inner in reversed(list(itertools.pairwise(around))):
            if (
                isinstance(outer, ast.Call)
                and isinstance(inner, ast.Subscript)
                and inner is outer.func
            ):
                return False  # A launch's grid.
            if not isinstance(outer, ast.Call) or inner is outer.func:
                continue
            if called(outer) in ("load", "store", "atomic_add"):
                # Within an access, only the stored value and `other` are values.
                given = outer.args[2:3] if called(outer) == "load" else outer.args[1:2]
                return inner in given or getattr(inner, "arg", "") == "other"
            if self._launches([outer]) or (self._is_access(outer) and called(outer) != "dot"):
                return self._is_value(inner, values)
            has_eps = any("eps" in ast.unparse(argument) for argument in outer.args)
            if has_eps and not is_kernel(function) and called(outer) not in PYTORCH_MATHS:
                return self._is_value(inner, values)  # The wrapper only hands eps on.
        return any(self._is_value(node, values) for node in around)

    def _changes_an_access(self) -> bool:
        """Whether the edit changes where some access points, its mask, or when a store is made."""
        nodes = (
            n for n in ast.walk(ast.parse(self._mutant.source)) if isinstance(n, ast.FunctionDef)
        )
        edited = [function for function in nodes if self._mutant.line in _span(function)][-1]
        (loads, stores), (new_loads, new_stores) = map(self._accesses, (self._function, edited))
        return stores != new_stores or (len(loads) == len(new_loads) and loads != new_loads)

    def _accesses(self, function: ast.FunctionDef) -> tuple[list[str], list[str]]:
        """Each load and each store, less its values. A store also has the blocks that it is in."""
        loads, stores = [], []
        blocks = [n for n in ast.walk(function) if isinstance(n, ast.For | ast.While | ast.If)]
        for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
            masks = [keyword.value for keyword in call.keywords if keyword.arg == "mask"]
            if called(call) in ("store", "atomic_add"):
                place = _joined([call.func, *call.args[:1], *call.args[2:3], *masks])
                stores.append(f"{place} {sum(call in ast.walk(block) for block in blocks)}")
            elif called(call) == "load":
                loads.append(_joined([call.func, *call.args[:2], *masks]))
            elif is_kernel(function) and called(call) != "dot" and self._is_access(call):
                loads.append(_joined(call.args))
        return sorted(loads), sorted(stores)

    def _is_value(self, node: ast.AST, values: set[str]) -> bool:
        makers = MAKES_VALUES if is_kernel(self._function) else PYTORCH_MATHS
        if called(node) in makers or (is_kernel(self._function) and self._is_access(node)):
            return True
        if isinstance(node, ast.Name):
            return node.id in values
        if isinstance(node, ast.Constant):
            return isinstance(node.value, float)
        if isinstance(node, ast.Attribute) and node.attr in ("shape", "dtype", "eps"):
            return node.attr == "eps"
        return any(self._is_value(n, values) for n in ast.iter_child_nodes(node))


def _joined(nodes: list[ast.expr]) -> str:
    return ", ".join(map(ast.unparse, nodes))


def _holds(node: ast.AST, mutant: Mutant) -> bool:
    if not isinstance(node, ast.expr | ASSIGNMENT | ast.keyword):
        return False
    end = node.end_lineno or 0, node.end_col_offset or 0
    return (node.lineno, node.col_offset) <= (mutant.line, mutant.column) < end
