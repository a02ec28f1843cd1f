"""`gradebook --format leaderboard`, from a stored class to the page and what staff are told."""

import html
import re

import own_course
import pytest
from browsing import assert_inert, texts
from classroom import FULL, Classroom, command, failing
from course_sites import RIGHT, batch, grade_quickly, notebook
from places import ROOT
from timed_reports import GEMM, opting_in, report_of, timed

from autograder.report.schema import Remark
from autograder.report.verdict import Verdict
from autograder.settings import config_file

FLAGS = [Remark(kind="flag", id="clock_gap", message="The clocks disagree.")]
DEADLINE = "time_zone: UTC\ndeadline: 2027-02-05 23:59\nmost_late_days: 0\n"
EARLY, LATER, TOO_LATE = "2027-02-01T10:00Z", "2027-02-02T10:00Z", "2027-03-01T10:00Z"


def join(room, student, alias, report=FULL, at=None):
    room.hand_in(student, report, at, source=opting_in(alias, f"{student} {at}"))


def publish(room, *options):
    """Returns the page, and what staff are told."""
    result = room.run("leaderboard", *options, out=room.folder / "board.html")
    assert result.exit_code == 0, result.output
    assert "is incomplete" not in result.output
    return room.out.read_text(), result.stdout


def aliases(page):
    return [html.unescape(alias) for alias in re.findall("<bdi>(.*?)</bdi>", page)]


def table(page):
    rows = re.findall(r'(?s)<tr class="(?:entry|line).*?</tr>', page)
    return [" ".join(re.sub("<.*?>", " ", row).split()) for row in rows]


def reason(told, who):
    (found,) = re.findall(rf"(?m)^Left out: (?:[^.]*, )?{re.escape(who)}(?:, [^.]*)?\. (.*)", told)
    return found


def test_entries_are_ranked_uncapped_among_the_lines_to_beat(room):
    for alias, ratio in [("Crane", 0.6), ("Otter", 1.2), ("Yak", 1.002), ("Moth", 0.999)]:
        join(room, f"s-{ratio}", alias, report_of(timed(ratio)))
    page, told = publish(room)
    assert table(page) == [
        "1 Otter 1.200 ± 0.003 96%",
        "Triton reference 1.000 80%",
        "=2 Moth 0.999 ± 0.002 80%",
        "=2 Yak 1.002 ± 0.003 80%",
        "CUDA reference 0.800 64%",
        "4 Crane 0.600 ± 0.002 48%",
        "PyTorch 0.500 40%",
    ]
    assert page.count("<circle cx=") == 4 * len(GEMM.speed)
    assert "Shown: s-1.2 as Otter" in told


def test_measured_noise_makes_a_tie_but_only_so_far(room):
    for alias, ratio, spread in [("A", 1.0, 0), ("B", 0.98, 0.05), ("C", 0.8, 0.9)]:
        join(room, f"s-{ratio}", alias, report_of(timed(ratio, spread)))
    entries = [row.split()[:2] for row in table(publish(room)[0]) if "±" in row]
    assert entries == [["=1", "A"], ["=1", "B"], ["3", "C"]]


def test_the_page_is_the_same_whoever_is_behind_the_aliases(tmp_path):
    first, second = Classroom(tmp_path / "first"), Classroom(tmp_path / "second")
    join(first, "s1", "Otter", at=EARLY)
    join(first, "s2", "Heron", at=LATER)
    other = FULL.model_copy(update={"seed": 1})
    join(second, "ann", "Heron", other)
    join(second, "zed", "Otter", other)
    join(second, "hidden", "Yak", report_of(timed(2, contenders={"triton": 3, "cuda": 4})))
    second.hand_in("silent", report_of(timed(3)))
    second.policy("leaderboard: {hidden: [HIDDEN]}")
    page = publish(first)[0]
    assert aliases(page) == ["Heron", "Otter"]
    assert publish(second)[0] == page


def test_staff_are_told_who_was_left_out_and_why(room):
    other_shapes = timed(1).model_copy(update={"speed": timed(1).speed[:1]})
    cases = {
        "wrong (gemm)": (failing("strides"), "does not pass"),
        "unfair (gemm)": (report_of(timed(1, verdict=Verdict.UNFAIR_TIME)), "does not pass"),
        "no-nvcc (gemm)": (report_of(timed(1, contenders={"triton": 1})), "whole baseline"),
        "shapes (gemm)": (report_of(other_shapes), "other shapes"),
        "older (gemm)": (report_of(grader_hash="0"), "other references"),
        "flagged": (report_of(flags=FLAGS), "`flagged: 1` under `leaderboard.flags_cleared`"),
        "elsewhere": (report_of(device="NVIDIA H100"), "on NVIDIA H100, and the page is for"),
        "ungraded": (None, "Run `batch`"),
        "blank": (report_of(GEMM.model_copy(update={"cases": []})), "Attempted no problem"),
    }
    for number, (who, (report, _)) in enumerate(cases.items()):
        join(room, who.split()[0], f"Moth {number}", report)
    join(room, "s1", "Otter")
    join(room, "s2", "Heron")
    room.hand_in("silent")
    page, told = publish(room)
    assert aliases(page) == ["Heron", "Otter"]
    assert reason(told, "silent") == "Did not opt in."
    for who, (_, expected) in cases.items():
        assert expected in reason(told, who)
    room.policy("leaderboard: {gpu: nvidia h100}")
    assert aliases(publish(room)[0]) == ["Moth 6"]


def test_a_cleared_flag_opens_again_with_the_next_hand_in(room):
    join(room, "s1", "Otter", report_of(flags=FLAGS), EARLY)
    room.policy("leaderboard: {flags_cleared: {s1: 1}}")
    assert aliases(publish(room)[0]) == ["Otter"]
    join(room, "s1", "Otter", report_of(flags=FLAGS), LATER)
    page, told = publish(room)
    assert (aliases(page), "open flag" in reason(told, "s1")) == ([], True)


def test_the_newest_hand_in_has_the_say_and_the_counted_one_has_the_times(room):
    for student in ("leaves", "renamed", "broken"):
        join(room, student, f"Otter {student[0]}", at=EARLY)
    room.hand_in("leaves", at=TOO_LATE)
    room.hand_in("renamed", at=TOO_LATE)
    for student in ("renamed", "broken"):
        room.hand_in(student, at=TOO_LATE, source=b"def (")
    room.hand_in("joins", report_of(timed(0.6)), EARLY)
    join(room, "joins", "Heron", report_of(timed(2)), TOO_LATE)
    room.policy(f"{DEADLINE}leaderboard: {{aliases: {{renamed: Yak}}}}")
    page, told = publish(room)
    assert [row for row in table(page) if "±" in row] == ["1 Heron 0.600 ± 0.002 48%"]
    assert reason(told, "leaves") == reason(told, "renamed") == "Opted out in a later hand-in."
    assert "not valid Python" in reason(told, "broken")


def test_the_first_to_use_an_alias_keeps_it_unless_staff_decide(room):
    join(room, "s1", "0tter", at=LATER)
    join(room, "s2", "Otter", at=EARLY)
    join(room, "s2", "Otter", at=TOO_LATE)
    join(room, "s3", "Heron")
    join(room, "s4", "heron", at=EARLY)
    page, told = publish(room)
    assert aliases(page) == ["Otter"]
    assert "which is s2's" in reason(told, "s1")
    assert "not known to be theirs first" in reason(told, "s4")
    room.policy("leaderboard: {aliases: {s3: Heron, s1: Newt}}")
    assert aliases(publish(room)[0]) == ["Heron", "Newt", "Otter"]


def test_an_alias_that_names_a_student_is_refused(room):
    naming = ["MULLER, Zoe", "zoe muller is slow", "Müller", "I am s77123", "zm42", "octocat"]
    naming += ["王伟很慢"]
    roster = ["student_id,name,repository,email", "s77123,Zoë Ann Müller,w5-octocat,zm42@x.edu"]
    roster += ["s88,王伟,wang,", "s99,Max Long,max,"]
    for number, alias in enumerate([*naming, "Max Throughput"]):
        join(room, f"r{number}", alias)
        roster.append(f"s{number},,r{number},")
    join(room, "stranger", "Otter")
    room.write("roster.csv", "\n".join(roster))
    page, told = publish(room)
    assert aliases(page) == ["Max Throughput"]
    assert all("name or id of s" in reason(told, f"s{n}") for n in range(len(naming)))
    assert reason(told, "stranger") == "Not on the roster."


def test_a_group_has_one_entry_which_any_member_can_have_hidden(room):
    room.write("roster.csv", "student_id,name,repository,group\ns1,,a,x\ns2,,b,x\ns3,,c,x")
    for folder in "ab":
        room.hand_in(folder, source=opting_in("Otters"))
    page, told = publish(room)
    assert (aliases(page), "Shown: s1 + s2 + s3 as Otters" in told) == (["Otters"], True)
    room.policy("leaderboard: {hidden: [s3]}")
    page, told = publish(room)
    assert (aliases(page), "Hidden" in reason(told, "s1 + s2 + s3")) == ([], True)


def test_aliases_arrive_in_a_course_sites_download(room, monkeypatch):
    grade_quickly(monkeypatch)
    files = {
        "leeann_11_501_triton_kernel-1.py": opting_in("Otter") + RIGHT.encode(),
        "chenbo_12_502_Untitled.ipynb": notebook(RIGHT, "LEADERBOARD_ALIAS = 'Heron'"),
        "diazcy_13_503_triton_kernel.py": opting_in("Lee Ann") + RIGHT.encode(),
    }
    batch(room, files)
    page, told = publish(room)
    assert aliases(page) == ["Heron", "Otter"]
    assert "name or id of 11" in reason(told, "13")


def test_an_instructors_challenge_is_ranked_against_its_own_baseline(room, tmp_path):
    config = own_course.with_new_problem(tmp_path)
    gated, gemm = own_course.read(config)["problems"]["gated"], own_course.built_in("gemm")
    gated |= {"challenge": True, "speed": gated["speed"] | {"baseline": "pytorch"}}
    own_course.write(config, problems=gemm | {"gated": gated})
    groups = [GEMM.groups[0].model_copy(update={"id": group}) for group in gated["groups"]]
    result = timed(1, contenders={"pytorch": 2}, flops=0).model_copy(update={"groups": groups})
    join(room, "s1", "Otter", report_of(problems={"gated": result}))
    assert "Not graded under today's" in reason(publish(room, "--config", config)[1], "s1")
    (stored,) = room.folder.glob("students/s1/gradings/*/report.json")
    hashes = (config_file.load(path) for path in (config_file.default_path(), config))
    stored.write_text(stored.read_text().replace(*(each.measuring_hash() for each in hashes)))
    page = publish(room, "--config", config)[0]
    assert table(page) == ["1 Otter 2.000 ± 0.005 80%", "PyTorch 1.000 40%"]
    assert re.search(r"gated <span[^>]*>\(challenge\)", page)
    assert "counts no operations" in page


def test_the_first_releases_folder_has_a_leaderboard(tmp_path):
    folder, out = ROOT / "tests/stored/class-v1", tmp_path / "board.html"
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1\ntime_zone: UTC\nleaderboard: {aliases: {s1: Otter}}")
    config = folder / "students/a/gradings/001/grading.yaml"
    options = ("--out", out, "--config", config, "--policy", policy)
    done = command("gradebook", folder, "--format", "leaderboard", *options)
    assert (done.exit_code, aliases(out.read_text())) == (0, ["Otter"]), done.output


def test_the_policy_in_the_docs_is_one(room):
    for number in (1001, 1002, 1003):
        join(room, f"s{number}", f"Otter {number}", report_of(flags=FLAGS[: number == 1003]))
    text = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/leaderboard.md").read_text())[1]
    room.write("policy.yaml", text)
    assert aliases(publish(room)[0]) == ["Night Heron", "Otter 1003"]


@pytest.mark.parametrize(
    ("file", "text", "out", "message"),
    [
        ("policy.yaml", "", "board.csv", "should end in .html"),
        ("policy.yaml", "leaderboard: {hidden: [Otter]}", "b.html", "hidden.Otter: no student"),
        ("policy.yaml", "leaderboard: {hide: [s1]}", "b.html", "leaderboard.hide: no such key"),
        ("policy.yaml", "leaderboard: true", "b.html", "leaderboard: should have keys"),
        ("policy.yaml", "leaderboard: {gpu: A100}", "b.html", "Choose from NVIDIA H200"),
        ("policy (1).yaml", "leaderboard: {hidden: [s1]}", "b.html", "may keep someone off"),
    ],
)
def test_a_mistake_of_staffs_writes_no_page(room, file, text, out, message):
    join(room, "s1", "Otter")
    room.write(file, f"version: 1\n{text}")
    result = room.run("leaderboard", out=room.folder / out)
    assert (result.exit_code, room.out.exists()) == (2, False)
    assert message in result.stderr


def test_markup_in_an_alias_stays_text(room):
    join(room, "s1", '"><img src=x>{{7*7}}')
    page = publish(room)[0]
    assert (aliases(page), "<img" in page) == (['"><img src=x>{{7*7}}'], False)


@pytest.mark.slow
def test_in_a_browser_aliases_are_text_and_can_be_found(room, browser):
    typed = ["<img src=x onerror=a()>", "</title></svg>{{7*7}}", "שועל (2)", "W" * 24]
    for number, alias in enumerate(typed):
        join(room, f"s{number}", alias, report_of(timed(1 - number / 10)))
    publish(room)
    browser.get(room.out.as_uri())
    assert texts(browser, "bdi") == typed
    browser.find_element("id", "search").send_keys("www")
    assert texts(browser, "bdi") == typed[-1:]
    chosen, last = (
        [dot.get_attribute("cy") for dot in browser.find_elements("css selector", selector)]
        for selector in (".chosen circle", ".dots:nth-of-type(4) circle")
    )
    assert chosen == last != []
    phone = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    overflow = "const page = document.documentElement; return page.scrollWidth - page.clientWidth"
    assert browser.execute_script(overflow) == 0
    assert_inert(browser)
