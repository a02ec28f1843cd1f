"""Why a timed shape may be slow, from its machine code and a dry run's counts."""

import math
from collections.abc import Iterator, Sequence

from autograder.diagnosis.limits import HARMLESS_SPILL_BYTES
from autograder.problems.draw import Shape
from autograder.problems.problem import Problem
from autograder.report.verdict import Finding, Remark
from autograder.system.gpu_spec import GpuSpec
from autograder.wire.evidence import Evidence, Launch

# A kernel with less of the traffic than this only finishes what another began.
MINOR_SHARE = 0.2
HARMLESS_EXCESS = 1.3
NEARLY_FULL = 0.75
# One warp can load this much with a single instruction.
SMALL_LOAD_BYTES = 512
TUNING = "Tune the block sizes, num_warps and num_stages for this shape."


def code_not_read(compiled: Evidence, stopped_by: Finding | None) -> Iterator[Remark]:
    """Without this, no advice would seem to mean that the code had nothing to improve."""
    unread = [launch for launch in compiled.launches if launch.code is None]
    if unread or stopped_by:
        message = (
            "the machine code was not read, so register spills, narrow loads and the use of "
            "tensor cores were not checked."
        )
        line = unread[0].definition if unread else None
        if stopped_by:
            message += f" The call that compiles it stopped early: {stopped_by.message}"
            line = stopped_by.line or line
        yield Remark("advice", "code_not_read", message, line)


def from_code(
    problem: Problem,
    shape: Shape,
    compiled: Evidence,
    counted: Evidence,
    gpu: GpuSpec,
    was_tuned_here: bool,
) -> Iterator[Remark]:
    minor = {each.kernel for each in counted.launches} - {each.kernel for each in _main(counted)}
    kernels = [(each, each.code) for each in compiled.launches if each.code]
    kernels = [(each, code) for each, code in kernels if each.kernel not in minor]
    if problem.unit == "TFLOP/s" and kernels and not any(c.has_tensor_cores for _, c in kernels):
        why = (
            "Triton does not use them on this generation of GPU, whatever you write."
            if gpu.major < 8
            else "Only tl.dot reaches them, and not with input_precision='ieee' on fp32."
        )
        yield _advice("no_tensor_cores", kernels[0][0], f"has no tensor-core instructions. {why}")
    for launch, code in kernels:
        if launch.is_tuned and not was_tuned_here:  # A GPU may choose another configuration.
            continue
        if code.spilled_bytes > HARMLESS_SPILL_BYTES:
            message = (
                f"runs out of registers, and keeps {code.spilled_bytes:,} bytes of each thread in "
                "memory. Give it smaller blocks, or more warps to share them."
            )
            yield _advice("register_spills", launch, message)
        if code.narrow_share >= 0.5:
            message = (
                "loads at most 4 bytes a thread at a time, where 16 are possible. Each thread "
                "needs 16 bytes of the block, and offsets that the compiler can prove to be "
                "adjacent and aligned."
            )
            widths = [size[-1] for size in problem.input_shapes(shape).values() if size]
            if ragged := [width for width in widths if width % 16 == 8]:
                message += (
                    f" Rows of {ragged[0]:,} are aligned, but Triton notices only multiples of 16. "
                    "Lesson 5 shows how to tell it."
                )
            yield _advice("narrow_loads", launch, message, code.narrow_line)


def from_counts(
    problem: Problem, shape: Shape, item: int, runs: Sequence[Evidence], gpu: GpuSpec
) -> Iterator[Remark]:
    """`runs` has one dry run for each configuration tried. Advice must hold for them all."""
    if not runs or not all(run.launches for run in runs):
        return
    excess = min(map(_loaded, runs)) / (problem.lean_loads or problem.bytes_moved)(shape, item)
    if excess > HARMLESS_EXCESS:
        heaviest = max(runs[0].launches, key=lambda each: each.loaded_bytes or 0)
        # The count is the whole call's, and the heaviest kernel may waste nothing itself.
        others = {each.kernel for each in runs[0].launches if each.loaded_bytes} - {heaviest.kernel}
        if others:
            message = f"and the call's other kernels load {excess:.1f} times the bytes they need."
        else:
            message = f"loads {excess:.1f} times the bytes that it needs to."
        yield _advice("repeated_loads", heaviest, f"{message} {problem.loads_hint}")
    lightest = [min(_main(run), key=lambda each: each.largest_load or math.inf) for run in runs]
    if 0 < (most := max(launch.largest_load or 0 for launch in lightest)) <= SMALL_LOAD_BYTES:
        message = (
            f"loads at most {most} bytes at a time, which is too little to keep memory busy. Use "
            "larger blocks, with several rows in each if the rows are narrow."
        )
        yield _advice("small_blocks", lightest[0], message)
    smallest = [min(_main(run), key=lambda each: math.prod(each.grid)) for run in runs]
    programs = max(math.prod(launch.grid) for launch in smallest)
    if 0 < programs < NEARLY_FULL * gpu.multi_processor_count:
        message = (
            f"is launched with {programs} programs, on a GPU with {gpu.multi_processor_count} SMs. "
            "A program runs on one SM, so the rest are idle."
        )
        yield _advice("too_few_programs", smallest[0], message, smallest[0].line)


def below_full_marks(
    problem: Problem, shape: Shape, ratio: float, wanted: float
) -> Iterator[Remark]:
    if ratio < wanted:
        technique = (problem.technique and problem.technique(shape)) or TUNING
        message = f"the ratio is {ratio:.2f}, and full marks need {wanted:.2f}. {technique}"
        yield Remark("advice", "technique", f"{message} See lesson 5.")


def _loaded(run: Evidence) -> int:
    return sum(launch.loaded_bytes or 0 for launch in run.launches)


def _main(run: Evidence) -> list[Launch]:
    least = MINOR_SHARE * _loaded(run)
    main = [
        each for each in run.launches if each.loaded_bytes is None or each.loaded_bytes >= least
    ]
    return main or run.launches


def _advice(name: str, launch: Launch, message: str, line: int | None = None) -> Remark:
    return Remark("advice", name, f"{launch.kernel} {message}", line or launch.definition)
