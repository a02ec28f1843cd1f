"""The judge's requests and a worker's replies. Nothing is pickled."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from autograder.report.verdict import Reason, Verdict
from autograder.system.gpu_spec import GpuSpec
from autograder.wire.evidence import Amount, Evidence, Experiment, Name
from autograder.wire.message import Line, Message, Text

SUBMISSION_MODULE = "triton_kernel"
MOST_VIOLATIONS, MOST_SIZES, MOST_TENSORS = 16, 12, 32
Dimensions = Annotated[tuple[int, ...], Field(max_length=64)]
ViolationKind = Literal[
    "reference",
    "maths",
    "exported",
    "no_launch",
    "library",
    "doubtful",
    "unseen",
    "foreign_kernel",
]
LaunchAllowance = Literal["any", "harmless"]


class Mode(StrEnum):
    GPU = "gpu"
    INTERPRETER = "interpreter"
    COMPILE = "compile"


class Placement(Message):
    """Where a tensor lies in the shared buffer. `start` and `size` are its storage's, in bytes."""

    start: int
    size: int
    dtype: Name
    shape: Dimensions
    strides: Dimensions
    offset: int = 0
    requires_grad: bool = False


class Stops(Message):
    """Where a worker's debugger stops, besides each `breakpoint()`."""

    # What the student calls the file, of which the worker has a copy.
    path: str
    # Where an error leaves the submission's code.
    at_error: bool = False
    # The first time that the call reaches this line, any line of a kernel, or any line at all.
    at_first: int | Literal["kernel", "line"] | None = None


class Start(Message):
    kind: Literal["start"] = "start"
    folder: str
    triton_cache: str
    # A worker with no GPU answers queries, and compiles, as this one would.
    gpu: GpuSpec
    # Tensors have shapes and no data, so kernels are only compiled, or sampled in the interpreter.
    shapes_only: bool = False
    # The course's own code is not watched, and may import the references.
    is_reference: bool = False
    # A worker that is not timed starts CUDA with one hardware queue, which is three times as quick.
    is_timed: bool = False
    # With None there is no debugger, and `breakpoint()` does nothing.
    stops: Stops | None = None


class Load(Message):
    """Import the submission that lies in the worker's folder."""

    kind: Literal["load"] = "load"
    seconds: float


class Attach(Message):
    """Map a buffer: GPU memory by its handle, or else the descriptor sent with this message."""

    kind: Literal["attach"] = "attach"
    size: int
    cuda_handle: str | None


class Detach(Message):
    kind: Literal["detach"] = "detach"


class Operands(Message):
    arguments: list[Placement]
    # One for each output, or none at all for a forward pass.
    grads: list[Placement | None]


class Target(Message):
    """A function for a worker to call."""

    module: str = SUBMISSION_MODULE
    function: str
    # The folder of a course's own problem, which has to be imported before `module` can be.
    folder: str | None = None
    # The path of a library built from a student's own CUDA, which is used in place of `module`.
    library: str | None = None
    # For a student's own operation, the seed that makes its arguments other than tensors.
    own_op_seed: int | None = None


class TapePlace(Message):
    """Where in the buffer a call's tape goes, and the names of its inputs and results, in order."""

    start: int
    size: int
    inputs: list[str]
    results: list[str]


class TurnOrder(Message):
    """How a run of calls is timed."""

    # The calls are captured as a CUDA graph before `Go`, and only its replay is timed.
    as_graph: bool = False
    # Or else the GPU is kept waiting this long, so that Python can queue them all.
    head_start_seconds: float = 0
    # For each result, a tensor with a row for each call, which gets some of that call's elements.
    samples: list[Placement] = []


class Call(Message):
    """Call once for each of `operands`. There are several only in a timed turn.

    A turn has three replies: `Done` when it is ready, `Done` again when the GPU has finished, and
    then `Returned`. The judge sends `Go` after each of the first two.
    """

    kind: Literal["call"] = "call"
    target: Target
    shape: tuple[int, ...]
    operands: list[Operands]
    options: dict[str, float] = {}
    seconds: float
    # The places of the outputs and then the gradients, and whether the last call's are put there.
    results: list[Placement]
    n_outputs: int
    keeps_results: bool = True
    # Of a result with several dimensions, the last row and every n-th before it are kept.
    rows_apart: int = 1
    # Whether to follow the data, to check that kernels do the maths.
    is_watched: bool = True
    # Which of the watched calls' kernels a call may launch beside Triton's, if it is not watched.
    may_launch: LaunchAllowance | None = None
    # Another call, on other values, comes between the forward and the backward pass.
    is_interleaved: bool = False
    # How long autotune may take to try every configuration. With None it tries only two.
    tuning_seconds: float | None = None
    # Which of those two it then uses, and whether it forgets what earlier calls chose.
    prefers_second: bool = False
    tunes_afresh: bool = True
    # A dry run compiles each kernel into the cache, unless another worker has begun to.
    precompiles: bool = False
    experiment: Experiment = Experiment()
    # A taped call leaves out stray lanes and ignores races, so its result is no verdict.
    tape: TapePlace | None = None
    # Whether the evidence describes each kernel's machine code.
    reads_code: bool = False
    # A dry run compiles every launch and trial in full, and describes each in this folder.
    inspects_into: str | None = None
    turn: TurnOrder | None = None
    # This chooses the elements that a turn samples.
    sampling_seed: int = 0
    # The interpreter stops as soon as it expects the call to take more steps than this.
    most_steps: int | None = None


class Describe(Message):
    """Read the declaration of the submission's own operation, and its tensors at `size` if any."""

    kind: Literal["describe"] = "describe"
    size: tuple[int, ...]
    seed: int
    seconds: float


class Go(Message):
    """A turn goes on at this, so that the judge's clock sees its calls and nothing else."""

    kind: Literal["go"] = "go"


class Prompt(Message):
    """The debugger has stopped in the middle of a request, and waits for a `Command`."""

    kind: Literal["prompt"] = "prompt"


class Command(Message):
    """A line for the debugger, or None if its input has ended."""

    kind: Literal["command"] = "command"
    line: str | None


class Done(Message):
    kind: Literal["done"] = "done"


class Value(Message):
    """A value that the function returned. Only a tensor has a shape."""

    type: Text
    shape: Dimensions | None = None
    dtype: Text = ""
    on_device: bool = False


class CallTime(Message):
    gpu_seconds: Annotated[float, Field(gt=1e-9, lt=1e6)]
    python_seconds: Annotated[float, Field(ge=0, lt=1e6)]
    # The part of `gpu_seconds` that taking the samples costs. Only a reference's is believed.
    sampling_seconds: Annotated[float, Field(ge=0, lt=1e6)] = 0
    hears_every_launch: bool = False


class Violation(Message):
    """A sign that the submission's kernels did not do all the maths."""

    kind: ViolationKind
    operation: Name = ""
    line: Line | None = None


class Returned(Message):
    kind: Literal["returned"] = "returned"
    values: Annotated[list[Value], Field(max_length=64)]
    is_sequence: bool
    per_call: CallTime | None = None
    tuning_cut_short: bool = False
    # A timed worker says whether its last single call waited for the GPU.
    has_waited: bool = False
    violations: Annotated[list[Violation], Field(max_length=MOST_VIOLATIONS)] = []
    evidence: Evidence = Evidence()


SizeList = Annotated[
    list[Annotated[tuple[Annotated[int, Field(ge=0, lt=2**40)], ...], Field(max_length=8)]],
    Field(max_length=MOST_SIZES),
]


class Description(Message):
    """Of a student's own operation. `outputs` are those of its PyTorch version."""

    kind: Literal["description"] = "description"
    name: Name = ""
    check_sizes: SizeList = []
    bench_sizes: SizeList = []
    # A name for each of the numbers in a size.
    dims: Annotated[list[Name], Field(max_length=8)] = []
    tolerance: float | None = None
    # Of the inputs that are tensors, only those that get a gradient have `requires_grad`.
    inputs: Annotated[dict[Name, Placement], Field(max_length=MOST_TENSORS)] = {}
    outputs: Annotated[dict[Name, Placement], Field(max_length=MOST_TENSORS)] = {}
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    flops: Amount = 0


class Failed(Message):
    kind: Literal["failed"] = "failed"
    verdict: Verdict
    message: Text
    line: Line | None = None
    reason: Reason | None = None
    subject: Name = ""
    # The interpreter raised, and only the compiler can tell whether the kernel is to blame.
    ask_compiler: bool = False
    must_restart: bool = False
    importing: bool = False
    ran_out_of_time: bool = False
    estimated_steps: Amount | None = None
    # The compiler or the launcher said no, which does not depend on any tensor's values.
    is_refusal: bool = False
    tape_is_full: bool = False
    evidence: Evidence = Evidence()


Request = Start | Load | Attach | Detach | Call | Describe | Go | Command
Reply = Done | Returned | Description | Failed | Prompt
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
REPLY: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])
