"""Trace the interpreter's arithmetic, or alter it for a diagnosis's experiment."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import triton.language as tl
from triton.runtime import interpreter as stock

from autograder.wire.evidence import Experiment
from autograder.worker.recorder import recorder
from autograder.worker.triton_private import patch
from autograder.worker.triton_private.arithmetic import to_handle, values

NARROW = (tl.float16, tl.bfloat16)
CAN_WRAP = (np.add, np.subtract, np.multiply, np.left_shift)
LEAST_NORMAL_FP16 = 2.0**-14


def require_names() -> None:
    for owner, name, _ in _hooks(True, Experiment(trace=True, tame_infinities=True)):
        patch.require(owner, name)


def _hooks(is_dry: bool, experiment: Experiment) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    builder = stock.InterpreterBuilder
    if is_dry:
        yield builder, "binary_op", _record_wrap
    if experiment.tame_infinities or experiment.divisor:
        yield builder, "binary_op", _altered
    if experiment.trace:
        yield builder, "binary_op", _binary
        yield builder, "unary_op", _unary
        yield builder, "cast_impl", _cast
        yield builder, "create_dot", _dot
        yield stock.ReduceOps, "apply_impl", _reduce


@contextlib.contextmanager
def watching(is_dry: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for owner, name, hook in _hooks(is_dry, recorder.experiment):
            stack.enter_context(mock.patch.object(owner, name, _around(getattr(owner, name), hook)))
        yield


def _around(operation: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    """A hook gets the result and then the arguments, and may return another result."""

    def hooked(self: Any, *args: Any) -> Any:
        result = operation(self, *args)
        other = hook(result, self, *args)
        return result if other is None else other

    return hooked


def _is_float(handle: Any) -> bool:
    return handle.dtype.scalar in (*NARROW, tl.float32, tl.float64) and handle.data.dtype != bool


def _exact(handle: Any) -> np.ndarray:
    return values(handle).astype(np.float64)


def _record_wrap(result: Any, _: Any, lhs: Any, rhs: Any, op: Any) -> None:
    is_candidate = result.data.dtype == np.int32 and op in CAN_WRAP
    if is_candidate and (op(lhs.data.astype(np.int64), rhs.data) != result.data).any():
        recorder.event("wrap")


def _divisor(lhs: Any, rhs: Any, op: Any) -> int | None:
    """The power of two that this divides by, or multiplies by the inverse of."""
    for side in {np.divide: [rhs], np.multiply: [rhs, lhs]}.get(op, []):
        numbers = values(side)
        number = float(numbers.flat[0])
        if number > 0 and (numbers == number).all():
            divisor = number if op is np.divide else 1 / number
            if 2 <= divisor <= 2**24 and np.frexp(divisor)[0] == 0.5:
                return int(divisor)
    return None


def _altered(result: Any, _: Any, lhs: Any, rhs: Any, op: Any) -> Any:
    if not _is_float(result):
        return None
    experiment, numbers = recorder.experiment, values(result)
    if experiment.tame_infinities and op is np.subtract:
        both = np.isneginf(values(lhs)) & np.isneginf(values(rhs))
        return to_handle(np.where(both, -np.inf, numbers), result.dtype.scalar)
    if experiment.divisor and _divisor(lhs, rhs, op) == experiment.divisor[0]:
        return to_handle(numbers * np.divide(*experiment.divisor), result.dtype.scalar)
    return None


def _binary(result: Any, _: Any, lhs: Any, rhs: Any, op: Any) -> None:
    if not _is_float(result):
        return
    left, right = _exact(lhs), _exact(rhs)
    if op in (np.maximum, np.fmax):
        recorder.event("max")
    if op is np.subtract:
        recorder.event("subtract")
    if divisor := _divisor(lhs, rhs, op):
        recorder.event("divide", divisor)
    if op is np.subtract and (np.isneginf(left) & np.isneginf(right)).any():
        recorder.event("inf_minus_inf")
    if op is np.subtract and (np.isfinite(left) & np.isneginf(right)).any():
        recorder.event("number_minus_inf")
    if (np.isnan(values(result)) & ~np.isnan(left) & ~np.isnan(right)).any():
        recorder.event("nan")
    _record_loss(result, op(left, right), "narrow_sum" if op is np.add else "narrow_arithmetic")


def _unary(result: Any, _: Any, operand: Any, op: Any) -> None:
    if _is_float(result):
        trace_function(getattr(op, "__name__", ""), [operand], result)


def trace_function(name: str, operands: list[Any], result: Any) -> None:
    if not recorder.experiment.trace:
        return
    operand = operands[0]
    if "exp" in name:
        recorder.event("exp")
        if (np.isinf(values(result)) & np.isfinite(values(operand))).any():
            recorder.event("exp_overflow")
    if (np.isnan(values(result)) & ~np.isnan(values(operand))).any():
        recorder.event("nan")


def _cast(result: Any, _: Any, source: Any, _to: Any) -> None:
    if _is_float(source):
        _record_loss(result, _exact(source), "narrow_cast")


def _dot(result: Any, _: Any, a: Any, b: Any, acc: Any, *_options: Any) -> None:
    if result.dtype.scalar in NARROW:
        _record_loss(result, _exact(a) @ _exact(b) + _exact(acc), "narrow_sum")


def _reduce(results: Any, reduction: Any, inputs: Any) -> None:
    source = inputs[0].handle
    if not _is_float(source):
        return
    if reduction.combine_fn is tl.standard._sum_combine:
        recorder.event("sum")
        total = results.handle if isinstance(results, tl.tensor) else results[0].handle
        exact = _exact(source).sum(reduction.axis).reshape(total.data.shape)
        _record_loss(total, exact, "narrow_sum")
    elif reduction.combine_fn is tl.standard._elementwise_max:
        recorder.event("max")


def _record_loss(result: Any, exact: np.ndarray, kind: Any) -> None:
    if (dtype := result.dtype.scalar) not in NARROW:
        return
    got, size = _exact(result), np.abs(exact)
    finite = np.isfinite(exact)
    is_rounded = (got != exact)[finite].any()
    # A small result among large ones underflows harmlessly. A block of only small ones does not.
    is_tiny = dtype == tl.float16 and 0 < size[finite].max(initial=0) < LEAST_NORMAL_FP16
    if (finite & np.isinf(got)).any() or (is_tiny and is_rounded):
        recorder.event("narrow_range")
    elif is_rounded:
        recorder.event(kind)
