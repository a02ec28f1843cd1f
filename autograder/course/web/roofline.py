"""Where each mark of a problem's roofline plot goes. Both axes are logarithmic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from autograder.course.leaderboard.board import BoardShape, ProblemBoard

# The edges of the plot, inside an SVG of 440 by 330.
LEFT, RIGHT, TOP, BOTTOM = 56, 430, 10, 282
MOST_TICKS = 7
# A shape whose roofline moves this share of the GPU's bandwidth is limited by memory.
NEARLY_ALL = 0.95


@dataclass(frozen=True)
class LogAxis:
    low: float
    high: float
    # Where `low` and `high` are drawn.
    start: float
    end: float

    def place(self, value: float) -> float:
        share = math.log(value / self.low) / math.log(self.high / self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """The finest round numbers that fit."""
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        for steps in [(1, 1.5, 2, 3, 4, 5, 6, 8), (1, 2, 3, 5), (1, 2, 5), (1, 3), (1,)]:
            values = (step * 10.0**power for power in powers for step in steps)
            if len(ticks := [v for v in values if self.low <= v <= self.high]) <= MOST_TICKS:
                break
        return ticks


@dataclass(frozen=True)
class PlottedTime:
    x: float
    y: float
    caption: str


@dataclass(frozen=True)
class RooflinePlot:
    shapes: Sequence[BoardShape]
    # Operations for each byte moved, and TFLOP/s.
    across: LogAxis
    up: LogAxis
    # In TB/s and TFLOP/s. Each is None if it is unknown, or does not limit this problem.
    bandwidth: float | None
    arithmetic: float | None

    def points(self, seconds: Sequence[float | None]) -> list[PlottedTime]:
        """One for each shape that has a time."""
        return [
            PlottedTime(
                self.across.place(shape.flops / shape.bytes),
                self.up.place(_teraflops(shape, time)),
                f"{shape.title}: {_speed(shape, time)}",
            )
            for shape, time in zip(self.shapes, seconds, strict=True)
            if time
        ]

    def limits(self) -> list[PlottedTime]:
        """Each shape's own limit, which is under the roof if its dtype is a slower one."""
        return self.points([shape.roofline_seconds for shape in self.shapes])

    def roof(self) -> list[tuple[float, float]]:
        """The corners of the part of the roof that is in view."""
        bandwidth, flat = self.bandwidth, self.arithmetic or math.inf
        if bandwidth:
            first = max(self.across.low, self.up.low / bandwidth)
            ridge = min(max(min(flat, self.up.high) / bandwidth, first), self.across.high)
            corners = [(x, min(x * bandwidth, flat)) for x in (first, ridge)]
        else:
            corners = [(self.across.low, flat)] if self.arithmetic else []
        if self.arithmetic:
            corners.append((self.across.high, flat))
        return [(self.across.place(x), self.up.place(y)) for x, y in corners]


def plot(problem: ProblemBoard, bytes_per_second: float | None) -> RooflinePlot | None:
    """A problem that counts no operations has no roofline."""
    shapes = problem.shapes
    if not shapes or not all(shape.flops and shape.bytes for shape in shapes):
        return None
    bandwidth, arithmetic = _roofs(shapes, bytes_per_second)
    intensities = [shape.flops / shape.bytes for shape in shapes]
    if bandwidth and arithmetic:
        intensities.append(arithmetic / bandwidth)
    times: list[Sequence[float | None]] = [[shape.roofline_seconds for shape in shapes]]
    times += [entry.seconds for entry in problem.entries] + [line.seconds for line in problem.lines]
    speeds = [_teraflops(s, t) for row in times for s, t in zip(shapes, row, strict=True) if t]
    across = LogAxis(min(intensities) / 1.6, max(intensities) * 1.6, LEFT, RIGHT)
    up = LogAxis(min(speeds) / 1.3, max(speeds) * 1.3, BOTTOM, TOP)
    return RooflinePlot(shapes, across, up, bandwidth, arithmetic)


def _roofs(
    shapes: Sequence[BoardShape], bytes_per_second: float | None
) -> tuple[float | None, float | None]:
    """A report holds only the limit that binds on each shape, so these are worked out from that."""
    rates = [
        _teraflops(shape, least)
        for shape in shapes
        if (least := shape.roofline_seconds)
        and not shape.is_memory_bound
        and shape.bytes / least < NEARLY_ALL * (bytes_per_second or math.inf)
    ]
    return bytes_per_second and bytes_per_second / 1e12, max(rates, default=None)


def _teraflops(shape: BoardShape, seconds: float) -> float:
    return shape.flops / seconds / 1e12


def _speed(shape: BoardShape, seconds: float) -> str:
    if shape.is_memory_bound:
        return f"{shape.bytes / seconds / 1e9:,.0f} GB/s"
    return f"{_teraflops(shape, seconds):,.1f} TFLOP/s"
