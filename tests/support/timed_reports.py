"""Reports with chosen speeds, made from the example's real one."""

from classroom import FULL

GEMM = FULL.problems["gemm"]
# Each one's time, as a multiple of the Triton reference's.
CONTENDERS = {"triton": 1, "cuda": 1.25, "pytorch": 2}


def timed(ratio, spread=0.0, contenders=CONTENDERS, **changes):
    """The example's GEMM, this fast on every shape, with the rounds' ratios spread this widely.

    The roofline is 0.8 of the Triton reference's time. `changes` apply to each timed shape.
    """
    shapes = []
    for shape in GEMM.speed:
        seconds = shape.seconds["triton"].median
        rounds = {name: [seconds * multiple] * 3 for name, multiple in contenders.items()}
        rounds["student"] = [seconds / ratio / (1 + step * spread) for step in (-1, 0, 1)]
        fields = {"rounds": rounds, "roofline_seconds": 0.8 * seconds}
        shapes.append(shape.model_copy(update=fields | changes))
    return GEMM.model_copy(update={"speed": shapes, "sweep": []})


def report_of(gemm=GEMM, device=FULL.environment.device, **changes):
    fields = {
        "problems": FULL.problems | {"gemm": gemm},
        "environment": FULL.environment.model_copy(update={"device": device}),
    }
    return FULL.model_copy(update=fields | changes)


def opting_in(alias, remark=""):
    return f"LEADERBOARD_ALIAS = {alias!r}  # {remark}\n".encode()
