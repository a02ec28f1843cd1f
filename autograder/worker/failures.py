"""Turn an exception into a verdict, a reason, a sentence and a line of the submission.

Python, PyTorch and CUDA tell some errors apart only in words, so those words are read here, once.
"""

import ast
import contextlib
import re
import traceback
from collections.abc import Iterable
from pathlib import Path

import torch

from autograder.report.verdict import Reason, Verdict
from autograder.wire.evidence import MOST_NAME
from autograder.wire.message import MOST_TEXT
from autograder.wire.messages import Failed, Mode
from autograder.wire.tape import TapeTooLong
from autograder.worker import gpu_tools, retelling
from autograder.worker.calling import AbsentFunctionError, NotDifferentiableError
from autograder.worker.own_op import DeclarationError
from autograder.worker.stand_in import NeedsGpuError
from autograder.worker.triton_private import compiler, interpreter, launches, waiting
from autograder.worker.triton_private.endless_loops import EndlessLoopError
from autograder.worker.triton_private.interpreter import StaticAssertError
from autograder.worker.triton_private.progress import progress
from autograder.worker.triton_private.races import RaceError
from autograder.worker.triton_private.regions import OutOfBoundsError

NO_GPU = re.compile(
    r"not compiled with CUDA|NVIDIA driver|No CUDA GPUs|dummy base class|libcuda|'CUDA' backend"
    r"|CUDA_HOME|no attribute '_cuda_|CUDA driver version|no CUDA-capable device|ATen_cuda|NVTX"
    r"|/(dev|proc/driver)/nvidia|import name '_cuda_|libcublas|access accelerator device"
    r"|without support for the specified device"
)
GPU_MODULE = re.compile(r"/torch/(cuda|accelerator|backends/cud\w+)/|/pynvml\.py$")
NEEDS_VALUES = re.compile(r"meta tensor", re.IGNORECASE)
# A pattern's group, if it has one, is the name that the error is about.
REASONS = {
    Reason.OUT_OF_MEMORY: r"out of memory|^OutOfMemoryError",
    Reason.EXCEEDS_GPU_LIMITS: r"out of resource|PTXAS",
    Reason.COMPILER_PASS_FAILED: compiler.AFTER_PARSING.pattern,
    Reason.NO_NVCC: r"^NoCompilerError",
    Reason.CPU_TENSOR: r"cpu tensor\?",
    Reason.UNDEFINED_NAME: r"\b(\w+)'? is not defined",
    Reason.MODULE_MISSING: r"No module named '([\w.]*)|relative import|name '(display)' from",
    Reason.MIXED_INDENTATION: r"^TabError",
    Reason.WRONG_ENCODING: r"codec can't decode|Non-UTF-8",
}


def describe(error: BaseException, file: Path, mode: Mode, importing: bool) -> Failed:
    causes = compiler.causes(error)
    root = causes[-1]
    line = None
    for cause in causes:
        frames = traceback.extract_tb(cause.__traceback__)
        line = last_line(frames, file) or line
    if isinstance(root, RaceError):
        line = root.line
    verdict, message = _classify(error, root, mode)
    is_refusal = verdict in (Verdict.COMPILE_ERROR, Verdict.LAUNCH_ERROR)
    reason, subject = _reason(root)
    with contextlib.suppress(Exception):  # Triton's own words will do if these cannot be found.
        line = retelling.line_in_kernel(error, file) or line
        if told := retelling.retold(error, verdict, message, file):
            message, reason, subject = told.text, told.reason or reason, told.subject or subject
            line = told.line or line
    if isinstance(root, SyntaxError) and importing and line is None:
        verdict, message = Verdict.SYNTAX_ERROR, f"{type(root).__name__}: {root.msg}"
        line = root.lineno or None
    elif importing and verdict != Verdict.SKIPPED:
        verdict = Verdict.IMPORT_ERROR
    return Failed(
        verdict=verdict,
        message=message.encode(errors="replace").decode()[:MOST_TEXT],
        line=line,
        reason=reason,
        subject=subject[:MOST_NAME],
        is_refusal=is_refusal,
        tape_is_full=isinstance(root, TapeTooLong),
        ask_compiler=mode == Mode.INTERPRETER and interpreter.may_be_interpreters_fault(causes),
        must_restart=mode == Mode.GPU and _context_is_broken(),
    )


def _classify(error: BaseException, root: BaseException, mode: Mode) -> tuple[Verdict, str]:
    text = compiler.reason(root)
    named = f"{type(root).__name__}: {text}".removesuffix(": ")
    if isinstance(root, StaticAssertError) or compiler.is_static_assert(root):
        if "TODO" in text:
            return Verdict.NOT_IMPLEMENTED, text
        return Verdict.COMPILE_ERROR, f"A tl.static_assert failed. {text}".strip()
    if compiler.refused(error):
        return Verdict.COMPILE_ERROR, f"Triton cannot compile the kernel: {text}"
    if isinstance(error, AbsentFunctionError):
        return Verdict.NOT_IMPLEMENTED, text
    if isinstance(error, NotImplementedError) and _raised_by_submission(error):
        return Verdict.NOT_IMPLEMENTED, text if text.startswith("TODO") else named
    if isinstance(root, OutOfBoundsError):
        return Verdict.OUT_OF_BOUNDS, text
    if isinstance(root, RaceError):
        return Verdict.RACE, text
    if isinstance(root, EndlessLoopError):
        return Verdict.TIMEOUT, text
    if isinstance(root, waiting.StillWaitingError):
        return Verdict.SKIPPED, text
    if "illegal memory access" in text:
        return Verdict.OUT_OF_BOUNDS, "A kernel read or wrote an address outside its tensors."
    if isinstance(root, NeedsGpuError) or (mode != Mode.GPU and _needs_gpu(root, named)):
        return Verdict.SKIPPED, f"Not checked here, because this needs a real GPU: {text}"
    if mode != Mode.GPU and NEEDS_VALUES.search(text):
        return Verdict.RUNTIME_ERROR, "It reads a tensor's values, and this call has only shapes."
    if launches.was_refused(error) or "no allocator was set" in text:
        return Verdict.LAUNCH_ERROR, text if isinstance(root, launches.LaunchError) else named
    if gpu_tools.wanted:
        why = f"it asked for {gpu_tools.wanted[0]}, which needs a real GPU, and then raised {named}"
        return Verdict.SKIPPED, f"Not checked here: {why}"
    if isinstance(root, SystemExit):
        return Verdict.RUNTIME_ERROR, f"The code called sys.exit({root.code!r})."
    if isinstance(root, NotDifferentiableError | DeclarationError):
        return Verdict.RUNTIME_ERROR, text
    if not root.args and isinstance(root, AssertionError):
        frame = traceback.extract_tb(root.__traceback__)[-1]
        return Verdict.RUNTIME_ERROR, f"An assert failed in {frame.name}: {frame.line}"
    return Verdict.RUNTIME_ERROR, named


def _reason(root: BaseException) -> tuple[Reason | None, str]:
    if isinstance(root, AbsentFunctionError):
        return Reason.FUNCTION_MISSING, ""
    if isinstance(root, launches.LaunchError):
        return root.reason, ""
    for reason, pattern in REASONS.items():
        if found := re.search(pattern, f"{type(root).__name__}: {compiler.reason(root)}"):
            return reason, "".join(found.groups(""))
    return None, ""


def out_of_time(seconds: float, frames: traceback.StackSummary, file: Path) -> Failed:
    """The interpreter's time says little of a GPU's, so nearly everything is given the benefit of
    the doubt. The exception is a `while` loop in Python that has stopped launching kernels."""
    verdict, reason = Verdict.SKIPPED, None
    line = last_line(frames, file)
    if progress.is_polling:
        message = waiting.MESSAGE
    elif progress.seconds_since_launch() > seconds / 2 and _is_in_while_loop(frames, file):
        verdict = Verdict.TIMEOUT
        message = f"Still running after {seconds:g} s, in a `while` loop that launches nothing."
    else:
        reason = Reason.INTERPRETER_TOO_SLOW
        message = f"Not checked here: the interpreter was still at work after {seconds:g} s."
        if progress.is_in_kernel:
            message += " It takes as long for a small block as for a large one."
    return Failed(
        verdict=verdict,
        message=message,
        line=line,
        reason=reason,
        must_restart=True,
        ran_out_of_time=True,
    )


def not_captured(error: Exception) -> Failed:
    """The judge starts another worker, and times the calls directly."""
    message = str(error).encode(errors="replace").decode()[:MOST_TEXT]
    return Failed(
        verdict=Verdict.SKIPPED, message=message, reason=Reason.NOT_CAPTURED, must_restart=True
    )


def too_many_steps(estimate: int) -> Failed:
    """The worker is replaced, since a kernel that was stopped may still hold a lock of its own."""
    return Failed(
        verdict=Verdict.SKIPPED,
        message="Not checked here: it would take the interpreter too many steps.",
        estimated_steps=min(estimate, 2**50),
        must_restart=True,
    )


def last_line(frames: Iterable[traceback.FrameSummary], file: Path) -> int | None:
    lines = [frame.lineno for frame in frames if frame.filename == str(file)]
    return lines[-1] if lines else None


def _is_in_while_loop(frames: traceback.StackSummary, file: Path) -> bool:
    lines = {frame.lineno for frame in frames if frame.filename == str(file)}
    loops = (n for n in ast.walk(ast.parse(file.read_bytes())) if isinstance(n, ast.While))
    return any(lines & set(range(loop.lineno, (loop.end_lineno or 0) + 1)) for loop in loops)


def _needs_gpu(root: BaseException, named: str) -> bool:
    """Whether the error came from asking for a GPU in a way that has no stand-in."""
    frames = traceback.extract_tb(root.__traceback__)
    return bool(NO_GPU.search(named) or (frames and GPU_MODULE.search(frames[-1].filename)))


def _raised_by_submission(error: BaseException) -> bool:
    """PyTorch raises NotImplementedError too, for an operation that lacks a dtype."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return "NotImplementedError" in (last.line or "") and "site-packages" not in last.filename


def _context_is_broken() -> bool:
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False
