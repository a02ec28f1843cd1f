"""What a confined worker may use up, and that nothing it starts outlives it."""

import contextlib
import os
import signal
import subprocess
import sys
import uuid

import pytest
from confined_workers import LEVELS, OLD, Workers, isolation, reached, running, soon
from places import ROOT
from pydantic import ValidationError

from autograder.confinement.models import MIB, Caps
from autograder.errors import GraderFault
from autograder.judge.workers.fork_server import ForkServers
from autograder.system import disk
from autograder.wire.messages import Detach, Done, Load, Mode

CACHE = "os.environ['TRITON_CACHE_DIR']"
MAPPED = (
    "def fill(name, size):\n  with open(name, 'w+b') as f:\n"
    "    f.truncate(size); mmap.mmap(f.fileno(), 0).write(b'x' * size)\n"
)
# Each stops by itself, a little past the cap that it is given here.
EXCESSES = {
    "memory": ("memory_mib", 32, "kept = b'x' * (64 << 20)"),
    "shared memory": ("memory_mib", 32, "m = mmap.mmap(-1, 64 << 20); m.write(bytes(64 << 20))"),
    "threads": ("processes", 4, "for _ in range(8): threading.Timer(60, int).start()"),
    "processes": (
        "processes",
        4,
        "for _ in range(8): subprocess.Popen(['sleep', '60'], start_new_session=True)",
    ),
    "a file": ("disk_mib", 2, "open('big', 'wb').write(bytes(3 << 20))"),
    "a mapped file": ("disk_mib", 2, MAPPED + "fill('big', 3 << 20)"),
    "a deleted file": (
        "disk_mib",
        2,
        "f = open('big', 'wb'); os.remove('big'); f.write(bytes(3 << 20))",
    ),
    "empty files": ("disk_mib", 2, "for n in range(200): open(str(n), 'w').close()"),
    "deep folders": ("disk_mib", 64, "os.makedirs('d/' * 120)"),
    "the cache": ("disk_mib", 2, f"open({CACHE} + '/big', 'wb').write(bytes(3 << 20))"),
    "output": ("output_mib", 1, "print('x' * (2 << 20))"),
}
NAMES = {"memory_mib": "memory", "processes": "process", "disk_mib": "disk", "output_mib": "output"}


@pytest.fixture
def workers(servers, tmp_path):
    with Workers(servers().get(Mode.INTERPRETER), tmp_path) as workers:
        yield workers


@pytest.fixture
def marker():
    """A time to sleep for, by which one test's processes can be told from all others."""
    marker = f"60.{uuid.uuid4().int}"
    yield marker
    for pid in running(marker):
        os.kill(pid, signal.SIGKILL)


def daemon(marker):
    return f"""
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        os.setpgid(0, 0)
        os.execlp("sleep", "sleep", "{marker[:9]}" + "{marker[9:]}")
    os._exit(0)
"""


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("excess", EXCESSES)
def test_passing_a_cap_is_named_and_costs_only_that_request(workers, level, excess):
    cap, amount, source = EXCESSES[excess]
    bystander = workers.start(level, **{cap: amount})
    reply = workers.load(level, source, **{cap: amount})
    assert f"{NAMES[cap]} cap of {amount} " in reply.message
    assert bystander.ask(Load(seconds=60), 60) == Done()
    assert disk.size(workers.scratch, MIB) < MIB
    if excess != "deep folders":  # No setting allows them.
        assert workers.load(level, source) == Done()


def test_caps_hold_on_a_machine_with_no_isolation(workers):
    assert "memory cap" in workers.load("none", EXCESSES["memory"][2], memory_mib=32).message


def test_a_childs_memory_counts_and_a_call_is_stopped_before_it_ends(workers):
    source = "import sys\nsubprocess.run([sys.executable, '-c', 'k = b\"x\" * 2**26; input()'],"
    source += " stdin=os.pipe()[0])"
    assert "memory cap" in workers.load("landlock", source, seconds=20, memory_mib=32).message


def test_a_worker_is_watched_between_requests(workers, marker):
    source = f"""
def later():
    while not os.path.exists('go'): time.sleep(0.01)
    for _ in range(8): threading.Timer(60, int).start()
subprocess.Popen(['sleep', '{marker}'])
threading.Thread(target=later).start()
"""
    worker = workers.start("landlock", source, processes=4)
    assert worker.ask(Load(seconds=60), 60) == Done()
    assert soon(lambda: running(marker))
    (workers.folder / "go").touch()
    assert soon(lambda: not running(marker))
    assert "process cap" in worker.ask(Detach(), 60).message


def test_a_cache_filled_without_a_write_is_caught_and_its_small_files_are_kept(workers):
    """The cache is full at 6 MiB, halfway through the second file, and 1 MiB may stay. So both
    files are too large to stay, however soon the worker is stopped."""
    (workers.cache / "kernel.cubin").write_text("compiled by another worker")
    source = MAPPED + f"for n in 'ab': fill({CACHE} + '/' + n, 4 << 20)\ntime.sleep(60)"
    assert "disk cap" in workers.load("landlock", source, seconds=20, disk_mib=2).message
    assert [file.name for file in workers.cache.iterdir()] == ["kernel.cubin"]


@pytest.mark.parametrize("top", ["os.getcwd()", CACHE], ids=["folder", "cache"])
def test_what_a_worker_leaves_cannot_trip_the_removal_of_the_scratch_folder(workers, top):
    """One place at a time: a worker that is stopped for the first may leave the second half made,
    and then harmless."""
    source = f"""
os.makedirs({top} + '/d/locked'); open({top} + '/d/locked/file', 'w').close()
os.chmod({top} + '/d/locked', 0o300)
os.makedirs({top} + '/d' * 120)
os._exit(0)
"""
    assert workers.load("landlock", source).verdict == "crash"
    assert [file.name for file in workers.scratch.glob("*/*")] == ["triton_kernel.py"]


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "8"])
def test_a_cap_is_a_positive_whole_number(value):
    with pytest.raises(ValidationError):
        Caps(memory_mib=value)


@pytest.mark.parametrize("level", [*LEVELS, OLD])
@pytest.mark.parametrize(
    ("source", "says", "line"),
    [
        ("os.abort()", "Aborted", 2),
        ("os._exit(7)", "status 7", None),
        ("time.sleep(9)", "Still", 2),
    ],
)
def test_a_confined_workers_end_is_explained_like_any_other(workers, level, source, says, line):
    reply = workers.load(level, source, seconds=0.3 if says == "Still" else 20)
    assert says in reply.message
    assert reply.line == line


def test_a_worker_that_stops_reading_cannot_block_the_judge(workers):
    source = """
import gc
judge, = (s for s in gc.get_objects() if type(s) is socket.socket and s.fileno() > 0)
while True: judge.send(b'{"kind": "done"}')
"""
    worker = workers.start(None, source)
    replies = (worker.ask(Load(seconds=60), 0.5) for _ in range(100_000))
    assert next(reply for reply in replies if reply != Done()).verdict == "timeout"


@pytest.mark.parametrize("level", [None, *LEVELS])
def test_a_daemon_ends_with_its_worker_only_under_confinement(workers, marker, level):
    worker = workers.start(level, daemon(marker))
    assert worker.ask(Load(seconds=60), 60) == Done()
    assert soon(lambda: running(marker))
    worker.close()
    assert bool(running(marker)) == (level is None)


def levels_here():
    isolation("landlock")  # It skips the test if there are none.
    return LEVELS[LEVELS.index(reached().level) :]


def test_daemons_end_when_the_judge_is_killed(tmp_path, marker):
    levels = levels_here()
    judge = f"""
from confined_workers import Path, Workers
from autograder.judge.workers.fork_server import ForkServer, Mode
workers = Workers(ForkServer(Mode.INTERPRETER), Path({str(tmp_path)!r}))
for level in {levels}:
    workers.load(level, {daemon(marker)!r})
print(flush=True)
input()
"""
    support = ROOT / "tests/support"
    paths = os.pathsep.join([str(ROOT), str(support), os.environ.get("PYTHONPATH", "")])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen([sys.executable, "-c", judge], env=environment, **pipes) as process:
        process.stdout.readline()
        assert soon(lambda: len(running(marker)) == len(levels))
        process.kill()
    assert soon(lambda: not running(marker))


def test_daemons_end_when_the_fork_server_is_killed(tmp_path, marker):
    levels = levels_here()
    with contextlib.closing(ForkServers()) as servers:
        workers = Workers(servers.get(Mode.INTERPRETER), tmp_path)
        started = [workers.start(level, daemon(marker)) for level in levels]
        assert all(worker.ask(Load(seconds=60), 60) == Done() for worker in started)
        assert soon(lambda: len(running(marker)) == len(levels))
        with pytest.raises(GraderFault):
            workers.load(None, "os.kill(os.getppid(), signal.SIGKILL); time.sleep(60)")
        # The kernel ends a namespace. Without one, it is left to the judge.
        assert soon(lambda: len(running(marker)) == 1)
        for worker in started:
            with pytest.raises(GraderFault):
                worker.close()
    assert soon(lambda: not running(marker))
