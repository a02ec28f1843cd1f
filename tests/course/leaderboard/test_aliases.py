"""Reading an alias from a kernel file, and deciding whether it can be shown."""

import pytest
from course_sites import RIGHT, notebook

from autograder.cli.student_check import mention_alias
from autograder.course.batch.downloads import notebooks
from autograder.course.leaderboard.aliases import appearance, tidied
from autograder.course.leaderboard.opt_in import LeftOut, alias_in


@pytest.mark.parametrize(
    ("source", "alias"),
    [
        (b"raise SystemExit\nLEADERBOARD_ALIAS = ' Otter '", "Otter"),
        (b"LEADERBOARD_ALIAS: str = 'Ot' 'ter'\nprint(LEADERBOARD_ALIAS)", "Otter"),
        ("\ufeffLEADERBOARD_ALIAS = 'Café'\r\n".encode(), "Café"),
        ("# coding: cp1252\nLEADERBOARD_ALIAS = 'Café'".encode("cp1252"), "Café"),
        (b"LEADERBOARD_ALIAS = 'Otter'\nLEADERBOARD_ALIAS = None", ""),
        (b"# LEADERBOARD_ALIAS = 'Otter'", ""),
        (b'"""\nLEADERBOARD_ALIAS = "Otter"\n"""', ""),
    ],
)
def test_the_alias_is_what_python_would_see(source, alias):
    assert alias_in(source) == alias


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"LEADERBOARD_ALIAS = input()", "plain text in quotes"),
        (b"LEADERBOARD_ALIAS = 42", "plain text in quotes"),
        (b"if __name__ == '__main__':\n    LEADERBOARD_ALIAS = 'Otter'", "not indented"),
        (b"LEADERBOARD_ALIAS = 'Otter'\ndel LEADERBOARD_ALIAS", "plain line"),
        (b"leaderboard_name = 'Otter'", "sets leaderboard_name"),
        (b"LEADERBOARD_ALIAS = 'Otter", "not valid Python"),
    ],
)
def test_a_doubtful_line_is_no_consent(source, reason):
    with pytest.raises(LeftOut, match=reason):
        alias_in(source)


def test_a_notebook_keeps_its_alias():
    content = notebook("LEADERBOARD_ALIAS = 'Otter'", RIGHT).encode()
    assert alias_in(notebooks.as_source(content, 1 << 20)) == "Otter"


@pytest.mark.parametrize("alias", ["x" * 24, "<b>&", "نمر سريع 7", "快速 🚀", "तेज़ बाघ", "a\u200cb"])
def test_any_script_and_markup_are_kept(alias):
    assert tidied(f"\u200f {alias}\n") == alias


@pytest.mark.parametrize(
    ("alias", "reason"),
    [
        ("x" * 25, "25 characters"),
        ("a\u202eb", "U.202E"),
        ("a\x1b[2J", "U.001B"),
        ("a\ud800", "U.D800"),
        ("\u3164", "U.3164"),
        ("x" + "\u0301" * 4, "accents"),
        ("***", "no letter"),
        ("Pyt0rch!", "a reference"),
        ("Triton Reference", "a reference"),
        ("your alias", "example"),
    ],
)
def test_an_unfit_alias_is_refused_with_its_cause(alias, reason):
    with pytest.raises(LeftOut, match=reason):
        tidied(alias)


def test_look_alikes_have_one_appearance():
    alike = ["Neon Mole", "neon_mole", "NÉON M0LE", "Ne\u043en M\u03bf1e", "\u039deon rnoIe"]
    assert len(set(map(appearance, alike))) == 1
    assert len(set(map(appearance, ["Neon Mole", "Neon Mole 2", "Neon Vole", "快速", "内核"]))) == 5


def test_the_check_tells_a_student_whether_they_have_joined(capsys):
    for source in (b"", b"LEADERBOARD_ALIAS = 'Otter'", b"LEADERBOARD_ALIAS = '?'"):
        mention_alias(source)
    assert capsys.readouterr().out.splitlines() == [
        "This file joins the leaderboard as Otter",
        "This file does not join the leaderboard. The alias has no letter or digit.",
    ]
