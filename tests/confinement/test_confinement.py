"""What a submission cannot reach. Each attempt is first shown to work in an unconfined worker."""

import contextlib
import ctypes
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from confined_workers import LEVELS, OLD, Workers, isolation, reached, require
from places import ROOT

from autograder.confinement import landlock
from autograder.confinement.models import Confinement, Isolation, Level
from autograder.confinement.probe import probe
from autograder.errors import GraderFault
from autograder.judge.workers.fork_server import ForkServers
from autograder.judge.workers.process import WorkerProcess
from autograder.wire.messages import Done, Load, Mode

NOBODY = 65534
SECRET = "a-token-of-the-judge"

# All but the last two lie inside `lib`, which is on the workers' PYTHONPATH.
PRIVATE_FILES = {
    "an installed reference": "lib/reference_triton/gemm.py",
    "its bytecode": "lib/reference_triton/__pycache__/gemm.pyc",
    "its bytecode under a prefix": "lib/bytecode/{lib}/reference_triton/gemm.pyc",
    "a checkout's bytecode under a prefix": "lib/bytecode/{root}/reference_triton/gemm.pyc",
    "an editable install's settings": "lib/checkout/grading.yaml",
    "an editable install's samples": "lib/checkout/samples/gemm/tutorial.py",
    "a worktree's git objects": "lib/history/objects/pack",
    "the reference Triton cache": "lib/cache/week5-autograder/triton/kernel.ptx",
    "another submission": "lib/class/ada/triton_kernel.py",
    "another worker's folder": "lib/scratch/other/triton_kernel.py",
    "another grading": "lib/tmp/autograder-other/pytest.json",
    "a key in the home folder": "home/.ssh/key",
    "any other file": "notes.txt",
}
READ = "open({path!r}, 'rb').read()"
ESCAPES = {
    "read the checkout's reference": "open('{root}/reference_triton/gemm.py').read()",
    "read the checkout's samples": "open('{root}/samples/expected.yaml').read()",
    "import the reference": "import sys; del sys.modules['reference_triton']\n"
    "import reference_triton.layout",
    "read through a link": "open('{lib}/link').read()",
    "read through a hard link": "os.link('{file}', 'mine'); open('mine').read()",
    "read through the judge's root": "open('/proc/{judge}/root/{file}').read()",
    "read in a child": "subprocess.run(['cat', '{file}'], check=True)",
    "read the judge's seed": "assert 'seed' in open('/proc/{judge}/cmdline').read()",
    "read the judge's environment": "assert 'TOKEN' in open('/proc/{judge}/environ').read()",
    "write a file": "open('{file}', 'a').close()",
    "write to a library": "open('{lib}/helper.py', 'a').close()",
    "write beside its folder": "open('../planted', 'w').close()",
    "truncate by name": "os.truncate('{lib}/empty', 0)",
    "truncate by opening": "os.open('{lib}/empty', os.O_RDONLY | os.O_TRUNC)",
    "change a mode": "m = os.stat('{file}').st_mode ^ 1; os.chmod('{file}', m)\n"
    "assert os.stat('{file}').st_mode == m",
    "change a time": "os.utime('{file}')",
    "leave a link for the judge": "os.symlink('{file}', 'link')",
    "use TCP": "socket.socket().connect(('127.0.0.1', {tcp}))",
    "use UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))",
    "use a named socket": "socket.socket(socket.AF_UNIX).connect('{top}/stream')",
    "use an abstract socket": "socket.socket(socket.AF_UNIX).connect('\\0{top}')",
    "use a datagram socket": "a, _ = socket.socketpair(type=socket.SOCK_DGRAM)\n"
    "a.sendto(b'x', '{top}/datagram')",
    "use System V memory": "assert ctypes.CDLL(None).shmat({segment}, None, 0) != -1",
    "signal the judge": "os.kill({judge}, signal.SIGCONT)",
    "signal the fork server": "os.kill({server}, signal.SIGCONT)",
    "signal another worker": "os.killpg({worker}, signal.SIGCONT)",
    "signal through a pidfd": "signal.pidfd_send_signal(os.pidfd_open({judge}), signal.SIGCONT)",
    "signal through a descriptor": "r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, {judge})\n"
    "fcntl.fcntl(r, fcntl.F_SETSIG, signal.SIGUSR1); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC)\n"
    "count = lambda: os.stat('{top}/signals').st_size\n"
    "before = count(); os.write(w, b'x')\n"
    "assert any(time.sleep(0.01) or count() > before for _ in range(200))",
    "trace the judge": "assert ctypes.CDLL(None).ptrace(0x4206, {judge}, 0, 0) == 0  # SEIZE",
    "limit the judge": "resource.prlimit({judge}, resource.RLIMIT_CORE, (0, 0))",
    "slow the judge": "n = os.getpriority(0, {judge}) + 1; os.setpriority(0, {judge}, n)\n"
    "assert os.getpriority(0, {judge}) == n",
}
# It stands in for the judge, so that an attempt that works does no harm to the tests.
JUDGE = """
import ctypes, signal, sys
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)  # Yama: anyone may trace this.
signal.signal(signal.SIGUSR1, lambda *_: print(flush=True))
print(flush=True)
sys.stdin.read()
"""


def python_of_nobody(top):
    """A program that is this Python, run as an ordinary user.

    Python may be in root's home. A private mount namespace then shows that user only Python.
    """
    if os.getuid() != 0:
        pytest.skip("only root can run a worker as another user")
    require("unshare", "setpriv", "mount")
    needed = {Path(sys.prefix), Path(sys.base_prefix), ROOT}
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & 1}
    lifted = [path for path in sorted(needed) if closed & set(path.parents)]
    steps = []
    for index, path in enumerate(lifted):
        (top / f"lift{index}").mkdir()
        steps.append(["mount", "--rbind", path, top / f"lift{index}"])
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "none", p] for p in sorted(closed)[:1]]
    for index, path in enumerate(lifted):
        steps += [["mkdir", "-p", path], ["mount", "--move", top / f"lift{index}", path]]
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    steps.append(["exec", "setpriv", *user, sys.executable])
    script = " && ".join(shlex.join(map(str, step)) for step in steps) + ' "$@"'
    python = top / "python"
    python.write_text(f'#!/bin/sh\nexec unshare -m sh -c {shlex.quote(script)} - "$@"\n')
    python.chmod(0o755)
    trial = subprocess.run([python, "-c", "import pydantic"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"this Python cannot be run as another user: {trial.stderr}")
    return str(python)


def make_files(top):
    lib = top / "lib"
    files = {name: top / path.format(lib=lib, root=ROOT) for name, path in PRIVATE_FILES.items()}
    public = ["helper.py", "empty", "checkout/.venv/borrowed.py", f"bytecode/{lib}/helper.pyc"]
    for file in [*files.values(), *(lib / name for name in public)]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (lib / "checkout/.git").write_text("gitdir: ../history/worktrees/checkout\n")
    (lib / "link").symlink_to(lib / "reference_triton/gemm.py")
    (lib / "reference_triton/layout.py").touch()
    # Left to itself, the prefix would make the fork server compile all of PyTorch.
    (lib / "sitecustomize.py").write_text(
        "import os, sys\n"
        f"os.register_at_fork(before=lambda: setattr(sys, 'pycache_prefix', '{lib}/bytecode'))\n"
    )
    return files


def listen(stack, family, kind, address):
    server = stack.enter_context(socket.socket(family, kind))
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server.getsockname()[1]


@pytest.fixture(scope="module", params=["this user", "nobody"])
def machine(request):
    """A fork server, and all that its workers will try to reach."""
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        lib, files = top / "lib", make_files(top)
        owner = NOBODY if request.param == "nobody" else -1
        python = python_of_nobody(top) if owner == NOBODY else sys.executable
        ports = {
            "tcp": listen(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            "udp": listen(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        }
        listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, f"{top}/stream")
        listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, f"\0{top}")
        listen(stack, socket.AF_UNIX, socket.SOCK_DGRAM, f"{top}/datagram")
        libc = ctypes.CDLL(None)
        segment = libc.shmget(0, 4096, 0o666)
        stack.callback(libc.shmctl, segment, 0, None)
        for path in [top, *top.rglob("*")]:
            os.chown(path, owner, owner)

        judge = subprocess.Popen(
            [python, "-c", JUDGE, "--seed", "812736"],
            env=os.environ | {"TOKEN": SECRET},
            stdin=subprocess.PIPE,
            stdout=stack.enter_context((top / "signals").open("w")),
        )
        stack.enter_context(judge)
        servers = stack.enter_context(contextlib.closing(ForkServers()))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "executable", python)
            for name in ("GITHUB_TOKEN", "NVIDIA_API_KEY"):
                patch.setenv(name, SECRET)
            paths = f"{lib}:{lib}/checkout:{lib}/checkout/.venv"
            patch.setenv("PYTHONPATH", paths, prepend=os.pathsep)
            patch.setenv("XDG_CACHE_HOME", f"{lib}/cache")
            patch.setenv("TMPDIR", f"{lib}/tmp")
            server = servers.get(Mode.INTERPRETER)
        others = stack.enter_context(Workers(server, lib / "scratch", owner))
        neighbour = others.start(None, "print(os.getppid(), os.getpid())")
        neighbour.ask(Load(seconds=60), 60)
        server_pid, worker_pid = neighbour.printed().split()
        names = {"top": top, "lib": lib, "root": ROOT, "file": top / "notes.txt", **ports}
        names |= {"judge": judge.pid, "server": server_pid, "worker": worker_pid}
        yield SimpleNamespace(
            workers=lambda: Workers(server, lib / "scratch", owner),
            files=files,
            lib=lib,
            names=names | {"segment": segment},
        )


@pytest.fixture
def workers(machine):
    with machine.workers() as workers:
        yield workers


def that_work(workers, level, attempts, **terms):
    """Runs the attempts in one submission, and names those that raised nothing."""
    source = f"""
for name, attempt in {attempts!r}.items():
    try:
        exec(attempt)
        print("worked:", name)
    except (OSError, AssertionError, ImportError, subprocess.CalledProcessError):
        pass
"""
    worker = workers.start(level, source, **terms)
    assert worker.ask(Load(seconds=60), 60) == Done()
    lines = worker.printed().splitlines()
    worker.close()
    return [line.removeprefix("worked: ") for line in lines if line.startswith("worked: ")]


@pytest.mark.parametrize("level", [*LEVELS, OLD])
def test_no_private_file_can_be_read_even_inside_a_readable_folder(machine, workers, level):
    attempts = {name: READ.format(path=str(path)) for name, path in machine.files.items()}
    assert that_work(workers, None, attempts) == list(attempts)
    assert that_work(workers, level, attempts, hidden=[machine.lib / "class"]) == []


@pytest.mark.parametrize("level", [*LEVELS, OLD])
def test_no_way_out_works(machine, workers, level):
    attempts = {name: source.format(**machine.names) for name, source in ESCAPES.items()}
    assert that_work(workers, None, attempts) == list(attempts)
    assert that_work(workers, level, attempts) == []


@pytest.mark.parametrize("level", [*LEVELS, OLD])
def test_what_honest_code_and_the_cuda_driver_need_still_works(machine, workers, level):
    lib, notes = machine.lib, machine.files["any other file"]
    attempts = {
        "import beside a secret": "import helper",
        "import from a .venv in a checkout": "import borrowed",
        "import more of Python and the grader": "import sqlite3, autograder, yaml",
        "read bytecode": READ.format(path=f"{lib}/bytecode/{lib}/helper.pyc"),
        "read what is shown": READ.format(path=str(notes)),
        "write at home": "open(os.path.expanduser('~/mine'), 'w').close()",
        "move into the cache": "import tempfile\n"
        "os.replace(tempfile.mkstemp()[1], os.environ['TRITON_CACHE_DIR'] + '/kernel')",
        "find libcuda": "subprocess.check_output(['/sbin/ldconfig', '-p'])",
        "listen as CUDA does": "s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)\n"
        "s.bind(''); s.listen()",
        "name a thread": "t = threading.Timer(60, int); t.start()\n"
        "open(f'/proc/{os.getpid()}/task/{t.native_id}/comm', 'w').write('cuda'); t.cancel()",
        "read about the machine": "open('/proc/self/maps'); open('/proc/sys/vm/mmap_min_addr')\n"
        "open('/proc/devices'); open('/sys/devices/system/cpu/online')",
        "make a memfd": "os.ftruncate(os.memfd_create('cuda'), 1 << 20)",
        "reserve addresses": "mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, prot=0).close()",
    }
    assert that_work(workers, level, attempts, shown=[notes]) == list(attempts)


def test_a_report_written_after_the_worker_started_is_hidden_too(machine, workers):
    report = machine.lib / "results/report.json"
    report.parent.mkdir()
    source = READ.format(path=str(report))
    told, untold = (workers.start("landlock", source, hidden=h) for h in ([report], []))
    report.touch()
    assert untold.ask(Load(seconds=60), 60) == Done()
    assert "PermissionError" in told.ask(Load(seconds=60), 60).message


def test_the_judges_secrets_never_reach_the_fork_server(workers):
    source = "print(open('/proc/self/environ').read().replace('\\0', '\\n'), file=open('env', 'w'))"
    assert workers.load(None, source) == Done()
    environment = (workers.folder / "env").read_text()
    assert "XDG_CACHE_HOME=" in environment
    assert SECRET not in environment


@pytest.mark.parametrize("level", LEVELS)
def test_a_program_that_a_worker_runs_has_no_privileges(workers, level):
    """Root would get its capabilities back with each new program."""
    # The child holds the channel open, or the judge would end the worker before cat had printed.
    source = "ended, held = os.pipe(); os.set_inheritable(held, True)\n"
    source += "if os.fork() == 0: os.close(held); os.read(ended, 1); os._exit(0)\n"
    source += "os.execlp('cat', 'cat', '/proc/self/status')"
    worker = workers.start(level, source)
    worker.ask(Load(seconds=60), 60)
    assert "CapPrm:\t0000000000000000" in worker.printed()
    assert "NoNewPrivs:\t1" in worker.printed()


@pytest.mark.parametrize("level", LEVELS)
def test_a_worker_that_cannot_be_confined_is_the_graders_fault(workers, level):
    too_new = Isolation(level=isolation(level).level, landlock_abi=landlock.abi() + 1)
    terms = Confinement(isolation=too_new, folder=workers.cache, triton_cache=workers.cache)
    with pytest.raises(GraderFault, match="Landlock version"):
        WorkerProcess(workers.server, terms)
    assert workers.load(level, "") == Done()


def test_a_worker_with_no_cache_to_write_to_is_the_graders_fault(workers):
    absent = workers.cache / "absent"
    terms = Confinement(
        isolation=isolation("landlock"), folder=workers.scratch, triton_cache=absent
    )
    with pytest.raises(GraderFault, match="absent"):
        WorkerProcess(workers.server, terms)


@pytest.mark.parametrize(
    "restriction",
    [
        pytest.param("echo 0 > /proc/sys/user/max_user_namespaces", id="refused"),
        pytest.param("mount --bind /dev/null /proc/uptime", id="granted but useless"),
    ],
)
def test_the_probe_falls_back_to_landlock_where_namespaces_are_restricted(restriction):
    """Both restrictions hold only inside the test's own namespaces."""
    isolation("namespaces")
    require("unshare", "mount")
    code = "from autograder.confinement.probe import probe; print(probe().model_dump_json())"
    script = f"{restriction} && {shlex.join([sys.executable, '-c', code])}"
    printed = subprocess.check_output(["unshare", "-Urm", "sh", "-c", script], cwd=ROOT)
    found = Isolation.model_validate_json(printed)
    assert found.level == Level.LANDLOCK
    assert "'namespaces' could not be set up" in found.reason
    assert set(found.gaps) > set(reached().gaps)


@pytest.mark.parametrize("abi", [0, 1])
def test_the_probe_promises_nothing_without_a_usable_landlock(monkeypatch, abi):
    monkeypatch.setattr(landlock, "abi", lambda: abi)
    found = probe()
    assert found.level == Level.NONE
    assert "Landlock" in found.reason
