"""`gradebook --format leaderboard`, and what it tells staff."""

from pathlib import Path

from autograder.cli.output import say
from autograder.course.gradebook.book import Gradebook
from autograder.course.leaderboard import board
from autograder.course.leaderboard.entrants import Omissions
from autograder.course.web import leaderboard_page
from autograder.errors import UsageError
from autograder.report import out_folder

# Without these, the page could show an entry that staff hid, or a classmate's name.
NEEDED = ("policy", "roster")


def write(book: Gradebook, out: Path, allows_unfinished: bool) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out: for --format leaderboard, {out} should end in .html.")
    unread = [doubt for kind in NEEDED for doubt in book.concerns.unread.get(kind, [])]
    if unread and not allows_unfinished:
        advice = "No page was written, since that file may keep someone off it."
        raise UsageError(f"{' '.join(unread)} {advice} --allow-unfinished writes it all the same.")
    omissions = Omissions()
    made, entrants = board.make(book, omissions)
    out_folder.save(out, [leaderboard_page.render(made)])
    say(f"Shown: {' + '.join(entrant.ids)} as {entrant.alias}" for entrant in entrants)
    say(omissions.lines(), "yellow")
    counts = ", ".join(f"{len(problem.entries)} for {problem.name}" for problem in made.problems)
    if entrants:
        say([f"Entries: {counts}. Read the aliases before you publish the page."])
    else:
        say(["The page has no entries."])
