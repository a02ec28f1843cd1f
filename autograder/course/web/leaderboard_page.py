"""The students' leaderboard: one HTML file that works with no network."""

from autograder.course.leaderboard.board import Leaderboard
from autograder.course.web import pages, roofline


def render(board: Leaderboard) -> bytes:
    """The template is given no gradebook, so it has no way to name a student."""
    template = pages.plain_environment().get_template("leaderboard.html")
    script = pages.script_of("search.js", "leaderboard.js")
    return template.render(board=board, plot_of=roofline.plot, **script).encode(errors="replace")
