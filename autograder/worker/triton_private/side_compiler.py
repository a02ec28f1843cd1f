"""Compile for a process that interprets, in which Triton's compiler cannot work.

The kernel goes to a child that has imported Triton afresh, and has no need of PyTorch. Both ends
are the submission's own process or its child, so here a pickle crosses no boundary of trust.
"""

import ast
import copy
import functools
import importlib
import inspect
import io
import marshal
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CellType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import triton
from triton.runtime.jit import ConstexprFunction, JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

import autograder
from autograder.worker.refusals.arguments import Complaint
from autograder.worker.stand_in import NeedsGpuError
from autograder.worker.triton_private import compiler, frontend, machine_code
from autograder.worker.triton_private.machine_code import Binary

# Triton tells addresses apart only by whether this divides them.
ALIGNMENT = 16
# A confined worker may not list the folder that holds this package, so the child is given its path.
START_CHILD = f"""
import sys, types
sys.modules["autograder"] = package = types.ModuleType("autograder")
package.__path__ = sys.argv[1:]
from {__name__} import serve
serve()
"""


@dataclass(frozen=True)
class TensorOutline:
    """All that the compiler asks of a tensor."""

    dtype: str
    address: int = 0

    def data_ptr(self) -> int:
        return self.address


@dataclass(frozen=True)
class CompileJob:
    kernel: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def binary(self) -> Binary:
        if isinstance(answer := self.answer(), Binary):
            return answer
        why = f" {answer.text}" if answer else ""
        raise NeedsGpuError(f"`{self.kernel.__name__}` could not be compiled here.{why}")

    def answer(self) -> Binary | Complaint | None:
        """None if the kernel uses something that cannot be sent, such as a class of its own."""
        request = io.BytesIO()
        try:
            _KernelPickler(request).dump((self, triton.runtime.driver.active.get_current_target()))
            return _ask(request.getvalue())
        except (pickle.PickleError, AttributeError, TypeError, RecursionError):
            return None
        except (OSError, EOFError):
            _child.cache_clear()
            return None


def job(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> CompileJob:
    """It holds no tensor, so the submission may keep it after the call's memory has gone."""
    return CompileJob(kernel, _outline(args), {k: _outline(v) for k, v in kwargs.items()})


def _outline(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_outline, value))
    if isinstance(value, tuple):
        return type(value)(*map(_outline, value))
    if isinstance(value, TensorDescriptor):
        outlined = copy.copy(value)
        outlined.base, outlined.shape = _outline(value.base), list(value.shape)
        return outlined
    if hasattr(value, "data_ptr"):
        return TensorOutline(str(value.dtype), value.data_ptr() % ALIGNMENT)
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        return TensorOutline(str(value))  # `warmup` takes a dtype in place of a tensor.
    return value


@functools.lru_cache(maxsize=64)
def _ask(request: bytes) -> Binary | Complaint | None:
    child = _child()
    assert child.stdin and child.stdout
    pickle.dump(request, child.stdin)
    child.stdin.flush()
    return pickle.load(child.stdout)


@functools.cache
def _child() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-Pc", START_CHILD, autograder.__path__[0]],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"TRITON_INTERPRET": "0"},
    )


class _KernelPickler(pickle.Pickler):
    """Sends Triton's own objects by name, since ours are patched, and kernels by their code."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return importlib.import_module, (value.__name__,)
        if place := _tritons_functions().get(id(value)):
            return _member, place
        if isinstance(value, ConstexprFunction):
            return _rebuilt, (None, *_parts(value.fn))
        if type(value).__name__ == "InterpretedFunction":
            options = {name: each for name, each in value.kwargs.items() if not callable(each)}
            return _rebuilt, (options, *_parts(value.fn))
        return NotImplemented


@functools.cache
def _tritons_functions() -> dict[int, tuple[str, str]]:
    modules = [n for n in sys.modules if n == "triton" or n.startswith("triton.language")]
    return {
        id(value): (module, name)
        for module in sorted(modules, key=len, reverse=True)
        for name, value in vars(sys.modules[module]).items()
        if callable(value) and not isinstance(value, type)
    }


def _parts(function: Any) -> tuple[Any, ...]:
    code, defined = function.__code__, function.__globals__
    tree = JITFunction(function).parse()
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {*code.co_varnames}
    names = {name: defined[name] for name in ["__name__", *sorted(used)] if name in defined}
    enclosing = [inspect.getclosurevars(function).nonlocals[name] for name in code.co_freevars]
    attributes = ("__annotations__", "__defaults__", "__kwdefaults__", "__qualname__")
    return marshal.dumps(code), names, enclosing, {a: getattr(function, a) for a in attributes}


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _rebuilt(options: Any, code: bytes, names: Any, enclosing: Any, attributes: Any) -> Any:
    function = FunctionType(marshal.loads(code), names, closure=tuple(map(CellType, enclosing)))
    for name, value in attributes.items():
        setattr(function, name, value)
    return ConstexprFunction(function) if options is None else JITFunction(function, **options)


def serve() -> None:
    """The child's loop, which ends with an EOFError when its parent has gone."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    compiler.preload()
    frontend.install()
    while True:
        request = pickle.load(sys.stdin.buffer)
        try:
            answer = _compile(*pickle.loads(request))
        except Exception:
            answer = None
        pickle.dump(answer, replies)
        replies.flush()


def _compile(job: CompileJob, target: Any) -> Binary | Complaint | None:
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
    )
    triton.runtime.driver.set_active(driver)
    try:
        return machine_code.binary_of(
            job.kernel.run(*job.args, grid=None, warmup=True, **job.kwargs)
        )
    except Exception as error:
        file = Path(job.kernel.fn.__code__.co_filename)
        return frontend.read(error, file) if compiler.refused(error) else None
