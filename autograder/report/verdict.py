"""The result of one case: its verdict, the reason for it, and remarks on it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    NOT_IMPLEMENTED = "not_implemented"
    WRONG_ANSWER = "wrong_answer"
    UNWRITTEN_OUTPUT = "unwritten_output"
    INPUT_CHANGED = "input_changed"
    WRONG_SHAPE = "wrong_shape"
    WRONG_DTYPE = "wrong_dtype"
    WRONG_RETURN = "wrong_return"
    OUT_OF_BOUNDS = "out_of_bounds"
    RACE = "race"
    NOT_TRITON = "not_triton"
    UNFAIR_TIME = "unfair_time"
    SYNTAX_ERROR = "syntax_error"
    IMPORT_ERROR = "import_error"
    COMPILE_ERROR = "compile_error"
    LAUNCH_ERROR = "launch_error"
    RUNTIME_ERROR = "runtime_error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    # A staff-only case, which does not say how it failed.
    FAILED = "failed"

    @property
    def is_failure(self) -> bool:
        return self not in (Verdict.PASSED, Verdict.SKIPPED)


class Reason(StrEnum):
    """A narrower cause than the verdict. Code tests this, and never the wording of a message."""

    OUT_OF_MEMORY = "out_of_memory"
    DISK_FULL = "disk_full"
    INTERPRETER_TOO_SLOW = "interpreter_too_slow"
    CHECK_TOO_LONG = "check_too_long"
    EXCEEDS_GPU_LIMITS = "exceeds_gpu_limits"
    COMPILER_PASS_FAILED = "compiler_pass_failed"
    NO_NVCC = "no_nvcc"
    NOT_CAPTURED = "not_captured"
    GRID_NOT_A_TUPLE = "grid_not_a_tuple"
    GRID_TOO_LARGE = "grid_too_large"
    CPU_TENSOR = "cpu_tensor"
    UNKNOWN_KEYWORD = "unknown_keyword"
    DOUBLED_ARGUMENT = "doubled_argument"
    EXTRA_ARGUMENT = "extra_argument"
    MISSING_ARGUMENT = "missing_argument"
    ARGUMENT_TYPE = "argument_type"
    NO_SUCH_FUNCTION = "no_such_function"
    NO_SUCH_METHOD = "no_such_method"
    NO_SUCH_KEY = "no_such_key"
    METHOD_OF_A_CONSTANT = "method_of_a_constant"
    KERNEL_NOT_JIT = "kernel_not_jit"
    CALLED_FROM_PYTHON = "called_from_python"
    HELPER_NOT_JIT = "helper_not_jit"
    FOREIGN_FUNCTION = "foreign_function"
    GLOBAL_IN_KERNEL = "global_in_kernel"
    LEAVES_A_LOOP = "leaves_a_loop"
    IF_ON_A_BLOCK = "if_on_a_block"
    POWER_OPERATOR = "power_operator"
    INDEXES_A_BLOCK = "indexes_a_block"
    INDEXES_A_POINTER = "indexes_a_pointer"
    UNSUPPORTED_PYTHON = "unsupported_python"
    NOT_A_POINTER = "not_a_pointer"
    BLOCK_THROUGH_ONE_POINTER = "block_through_one_pointer"
    SHAPE_MISMATCH = "shape_mismatch"
    DESCRIPTOR_UNALIGNED = "descriptor_unaligned"
    FUNCTION_MISSING = "function_missing"
    UNDEFINED_NAME = "undefined_name"
    MODULE_MISSING = "module_missing"
    MIXED_INDENTATION = "mixed_indentation"
    WRONG_ENCODING = "wrong_encoding"
    NAN_VALUES = "nan_values"


@dataclass(frozen=True)
class Remark:
    """A note that changes no points. A flag is for staff, and the others are for the student."""

    kind: Literal["warning", "advice", "flag"]
    id: str
    message: str
    line: int | None = None
    # The text of that line, which is filled in when the report is made.
    source: str = ""


@dataclass(frozen=True)
class Finding:
    """A verdict with its evidence."""

    verdict: Verdict
    message: str = ""
    hint: str = ""
    line: int | None = None
    output: str = ""
    error_ratio: float | None = None
    # The id of the mistake, if one was identified. The hint is then its likely cause.
    diagnosis: str | None = None
    error_map: tuple[str, ...] = ()
    # The size at which this was seen, if not the case's own. Each case has a small and a full size.
    shape: tuple[int, ...] | None = None
    remarks: tuple[Remark, ...] = ()
    reason: Reason | None = None
    # The name of what the finding is about: a wrong tensor, an undefined name or a missing module.
    subject: str = ""
    # Each diagnosis or piece of advice that raised while it was being made, with its fault.
    lost_remarks: tuple[str, ...] = ()
