"""Call a function on tensors in the shared buffer, and copy back what it returns."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from autograder.settings.problem_folders import import_folder
from autograder.wire import messages
from autograder.wire.buffers import Buffer, is_plain, kept_rows, view
from autograder.wire.messages import Call, Operands, Returned, Target, TurnOrder, Value, Violation
from autograder.worker import only_fp32, own_cuda, own_op, poison, taping
from autograder.worker.recorder import recorder
from autograder.worker.stopwatch import DirectTurn, GraphTurn, Results, Sampler
from autograder.worker.triton_private import autotune
from autograder.worker.waits import waits
from autograder.worker.watch import watch


class NotDifferentiableError(Exception):
    pass


class AbsentFunctionError(NotImplementedError):
    pass


@dataclass
class _Tensors:
    arguments: list[torch.Tensor]
    grads: list[torch.Tensor | None]

    @property
    def given(self) -> list[torch.Tensor]:
        return [tensor for tensor in (*self.arguments, *self.grads) if tensor is not None]


class _Loss(torch.autograd.Function):
    """A scalar whose backward pass sends the given gradients, untouched.

    Handing them to autograd.grad would do the same, but makes it import SymPy, which takes seconds.
    """

    @staticmethod
    def forward(ctx: Any, incoming: tuple[torch.Tensor, ...], *_: torch.Tensor) -> torch.Tensor:
        ctx.incoming = incoming
        return incoming[0].new_empty(())

    @staticmethod
    def backward(ctx: Any, *_: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return None, *ctx.incoming


class Caller:
    """Makes the calls on one buffer, and keeps the graphs of their timed turns."""

    def __init__(self, buffer: Buffer, on_gpu: bool, await_go: Callable[[], None]) -> None:
        self.buffer, self._on_gpu, self._await_go = buffer, on_gpu, await_go
        self._graphs: dict[Target, tuple[Call, GraphTurn]] = {}
        self._pool: Any = None

    def run(self, call: Call) -> Returned:
        violations: list[Violation] = []
        per_call = None
        with (
            autotune.limited_by(call) as tuning,
            only_fp32.active() if call.experiment.only_fp32 else contextlib.nullcontext(),
            torch.enable_grad(),
            # Waking autograd's own thread for the GPU can take longer than the kernels do.
            torch.autograd.set_multithreading_enabled(False),
        ):
            if call.turn:
                turn = self._prepare(call, call.turn, violations)
                turn.sampler.choose(call.sampling_seed)
                self._synchronize()
                self._await_go()
                turn.run()
                self._await_go()
                per_call, (returned, values) = turn.time(), turn.last
            else:
                returned, values = self._call_once(call, violations)

        recorder.returned = values
        self._synchronize()  # The function may have used streams of its own.
        results = [self.buffer.tensor(place) for place in call.results]
        for value, result in zip(values, results, strict=False):
            if call.keeps_results and is_plain(value):
                kept = kept_rows(torch.detach(value), call.rows_apart)
                if _is_like(kept, result):
                    result.copy_(kept)
        self._synchronize()
        return Returned(
            values=[_describe(value, results[0].device) for value in values],
            is_sequence=isinstance(returned, tuple | list),
            per_call=per_call,
            tuning_cut_short=tuning.cut_short,
            has_waited=waits.were_seen,
            violations=list(dict.fromkeys(violations))[: messages.MOST_VIOLATIONS],
        )

    def _call_once(self, call: Call, violations: list[Violation]) -> Results:
        (once,) = self._calls(call, violations)
        tape = taping.recording(call.tape, self.buffer) if call.tape else contextlib.nullcontext()
        with poison.active(), waits.remembering(), tape:
            returned, recorder.returned = once()
        return returned, recorder.returned

    def _prepare(self, call: Call, order: TurnOrder, violations: list[Violation]) -> DirectTurn:
        """A submission's graph is replayed only once, and so does just what its calls would have.
        A reference keeps no state between calls, so its graph serves for every turn."""
        earlier, turn = self._graphs.get(call.target, (None, None))
        is_same = earlier and (earlier.operands, earlier.turn) == (call.operands, order)
        if turn and is_same and not watch.is_on:
            return turn
        calls, tensor = self._calls(call, violations), self.buffer.tensor
        sampler = Sampler([*map(tensor, order.samples)], [*map(tensor, call.results)])
        if not order.as_graph:
            return DirectTurn(calls, sampler, self._on_gpu, order.head_start_seconds)
        if turn:
            turn.last = None, []  # The old graph keeps the pool alive, but needs none of it.
        self._pool = self._pool or torch.cuda.graph_pool_handle()
        turn = GraphTurn(calls, sampler, self._pool, is_trusted=not watch.is_on)
        self._graphs[call.target] = call, turn
        return turn

    def _calls(self, call: Call, violations: list[Violation]) -> list[Callable[[], Results]]:
        function = _find(call)
        inputs = [_tensors(operands, self.buffer) for operands in call.operands]
        recorder.inputs = inputs[0].given
        return [functools.partial(_watched, function, call, each, violations) for each in inputs]

    def _synchronize(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()


def _find(call: Call) -> Callable[..., Any]:
    target = call.target
    function: Any
    if target.folder:
        import_folder(Path(target.folder))
    if target.library:
        function = own_cuda.function(call)
    elif (
        function := getattr(importlib.import_module(target.module), target.function, None)
    ) is None:
        raise AbsentFunctionError(f"The file has no function named {target.function}.")
    if target.own_op_seed is not None:
        function = own_op.with_other_arguments(function, call, target.own_op_seed)
    return function


def _outputs(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, tuple | list) else [returned]


def _tensors(operands: Operands, buffer: Buffer) -> _Tensors:
    storages = {place.start: buffer.bytes(place.start, place.size) for place in operands.arguments}
    return _Tensors(
        [view(storages[p.start], p).requires_grad_(p.requires_grad) for p in operands.arguments],
        [None if place is None else buffer.tensor(place) for place in operands.grads],
    )


def _watched(
    function: Callable[..., Any], call: Call, tensors: _Tensors, violations: list[Violation]
) -> Results:
    if watch.is_on and call.is_watched:
        with watch.following([tensor for tensor in tensors.given if tensor.dim()]) as data_flow:
            returned, grads = _invoke(function, call, tensors)
        violations += data_flow.violations(list(filter(is_plain, _outputs(returned))), grads)
    elif watch.is_on and call.may_launch:
        with watch.comparing_launches(call.may_launch, violations):
            returned, grads = _invoke(function, call, tensors)
    else:
        returned, grads = _invoke(function, call, tensors)
    return returned, [*_outputs(returned)[: messages.MOST_TENSORS], *grads]


def _invoke(function: Callable[..., Any], call: Call, tensors: _Tensors) -> tuple[Any, list[Any]]:
    returned = function(*tensors.arguments, **call.options)
    outputs = _outputs(returned)
    if not tensors.grads or len(outputs) != call.n_outputs:
        return returned, []
    pairs = [(out, g) for out, g in zip(outputs, tensors.grads, strict=True) if g is not None]
    if not all(_is_like(out, grad) for out, grad in pairs):
        return returned, []  # The judge will say what is wrong with the outputs.
    if not all(out.requires_grad for out, _ in pairs):
        raise NotDifferentiableError(
            "An output does not require grad, so nothing connects it to the inputs. "
            "Autograd cannot see into a kernel: the backward pass has to be registered."
        )
    if call.is_interleaved:
        function(*(t.detach().flip(0).requires_grad_() for t in tensors.arguments), **call.options)
    used, incoming = zip(*pairs, strict=True)
    leaves = [tensor for tensor in tensors.arguments if tensor.requires_grad]
    # An argument that the chosen outputs do not depend on may get None, which means zeros.
    grads = torch.autograd.grad(_Loss.apply(incoming, *used), leaves, materialize_grads=True)
    return returned, list(grads)


def _is_like(value: Any, tensor: torch.Tensor) -> bool:
    form = (tensor.shape, tensor.dtype, tensor.device)
    return is_plain(value) and (value.shape, value.dtype, value.device) == form


def _describe(value: Any, device: torch.device) -> Value:
    if not is_plain(value):
        return Value(type="None" if value is None else type(value).__name__[:80])
    dtype = str(value.dtype).removeprefix("torch.")
    return Value(type="Tensor", shape=value.shape, dtype=dtype, on_device=value.device == device)
