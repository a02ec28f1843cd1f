"""Load the compiler, and read its errors."""

import importlib
import re
import traceback
import warnings
from pathlib import Path

import triton
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.errors import InterpreterError, OutOfResources, PTXASError
from triton.runtime.jit import DependenciesFinder

from autograder.worker.triton_private import patch

AFTER_PARSING = re.compile("PassManager::run failed|error encountered during parsing")
ASSEMBLER_ERROR = re.compile(r"(?m)^ptxas.*?(?:error|fatal) *: (?!Ptx assembly aborted)(.+)")
OUTSIDE = re.compile("outside of the scope of a kernel|Did you forget to add @triton.jit")


def preload() -> None:
    """A process's first compile would import these."""
    for module in ("triton.compiler.code_generator", "triton.testing", "triton.language.extra"):
        importlib.import_module(module)
    # It is about a later version's default, and would be shown as something that a kernel printed.
    warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION")
    # Triton hashes all of itself for its cache's keys, which takes 0.4 s. The references' cache is
    # the only one that outlives a grading, and an installation's place and age tell those apart.
    key = f"{triton.__version__} {triton.__file__} {Path(triton.__file__).stat().st_ctime_ns}"
    for module in ("triton.runtime.cache", "triton.runtime.autotuner"):
        patch.add(importlib.import_module(module), "triton_key", lambda: key)


def causes(error: BaseException) -> list[BaseException]:
    """`error`, and then each exception that Triton has wrapped in it."""
    chain = [error]
    while isinstance(chain[-1], CompilationError | InterpreterError) and chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    return chain


def refused(error: BaseException) -> bool:
    if isinstance(error, CompilationError | OutOfResources | PTXASError):
        return True
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
    return failed_after_parsing(error) or any(type(o) is DependenciesFinder for o in owners)


def failed_after_parsing(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and bool(AFTER_PARSING.search(str(error)))


def was_called_from_python(error: BaseException) -> bool:
    """Whether a kernel, or a function of `tl`, was called outside any kernel."""
    return isinstance(error, RuntimeError | ValueError) and bool(OUTSIDE.search(str(error)))


def is_static_assert(error: BaseException) -> bool:
    return isinstance(error, CompileTimeAssertionFailure)


def reason(error: BaseException) -> str:
    """The message, without the excerpt of source that the compiler puts before it."""
    return str(error.error_message or "" if isinstance(error, CompilationError) else error).strip()


def assemblers_words(error: BaseException) -> str:
    """The assembler's own complaints, without its command line and its temporary files."""
    found = dict.fromkeys(ASSEMBLER_ERROR.findall(str(error)))
    return f"the assembler refused its PTX: {'; '.join(found) or error}."
