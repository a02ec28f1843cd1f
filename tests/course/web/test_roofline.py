"""Where the leaderboard's plot puts its roof and its dots."""

import pytest

from autograder.course.leaderboard.board import BoardShape, ProblemBoard
from autograder.course.leaderboard.ranking import BoardEntry, Tie
from autograder.course.web import roofline

# A GPU that moves 2 TB/s and does 100 TFLOP/s, so the roof turns at 50 operations a byte.
BANDWIDTH = 2e12
LARGE = BoardShape("large", 10**9, 10**12, is_memory_bound=False, roofline_seconds=0.01)
THIN = BoardShape("thin", 10**9, 10**10, is_memory_bound=False, roofline_seconds=0.0005)
ROWS = BoardShape("rows", 10**9, 10**9, is_memory_bound=True, roofline_seconds=0.0005)


def plot_of(shapes, bandwidth):
    seconds = tuple(4 * shape.roofline_seconds for shape in shapes)
    ties = [Tie(1, [BoardEntry("Otter", 1, 0, seconds)])]
    return roofline.plot(ProblemBoard("any", False, ("triton",), shapes, ties, []), bandwidth)


def test_the_roof_turns_where_arithmetic_becomes_the_limit():
    plot = plot_of([THIN, LARGE], BANDWIDTH)
    _, ridge, end = plot.roof()
    assert ridge == (plot.across.place(50), plot.up.place(100))
    assert end == (roofline.RIGHT, ridge[1])
    thin, large = plot.points([0.002, 0.04])
    assert (thin.x, thin.y) == (plot.across.place(10), plot.up.place(5))
    assert (large.y > ridge[1], large.caption) == (True, "large: 25.0 TFLOP/s")


@pytest.mark.parametrize(
    ("shape", "bandwidth", "roofs"),
    [(ROWS, BANDWIDTH, (2, None)), (THIN, BANDWIDTH, (2, None)), (LARGE, None, (None, 100))],
)
def test_a_roof_that_no_report_shows_is_not_drawn(shape, bandwidth, roofs):
    plot = plot_of([shape], bandwidth)
    assert (plot.bandwidth, plot.arithmetic) == roofs
    (x0, y0), (x1, y1) = plot.roof()
    (limit,) = plot.limits()
    assert limit.y == pytest.approx(y0 + (y1 - y0) * (limit.x - x0) / (x1 - x0), abs=0.3)
    assert roofline.LEFT <= x0 < x1 <= roofline.RIGHT
    assert roofline.TOP <= y1 <= y0 <= roofline.BOTTOM
