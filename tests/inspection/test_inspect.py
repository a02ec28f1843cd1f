"""`autograder inspect`."""

import json
import re

import pytest
from classroom import command
from places import IMPORTS, ROOT, SAMPLES, sample

from autograder.inspection import compiling, view
from autograder.inspection.schema import InspectedKernel
from autograder.judge.workers.worker import WorkerSetup

# The stride of 3 keeps the loads of the second kernel narrow.
TUNED = f"""{IMPORTS}
CONFIGS = [triton.Config({{"B": b}}, num_warps=w) for b, w in [(512, 2), (64, 2), (48, 2), (8, 2), (512, 64)]]

@triton.autotune(CONFIGS, [], prune_configs_by={{"early_config_prune": lambda c, *_, **__: c[:1] + c[2:]}})
@triton.jit
def copy(x, y, B: tl.constexpr):
    tl.static_assert(B > 8, "too small")
    at = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(y + at, tl.load(x + at))

@triton.jit
def gather(x, y):
    lanes = tl.arange(0, 1024)
    tl.store(y, tl.sum(tl.load(x + lanes * 3)))

def triton_softmax(x):
    y = torch.empty_like(x)
    copy[lambda meta: (x.numel() // meta["B"],)](x, y)
    for _ in range(2):
        gather[(1,)](x, y)
    return y
"""  # noqa: E501


@pytest.fixture(scope="module")
def tuned(config, servers, tmp_path_factory):
    setup = WorkerSetup(servers(), config, tmp_path_factory.mktemp("scratch"), TUNED.encode())
    return compiling.inspect(setup, ROOT / "k.py", None, 1, lambda *_: None)


def test_each_configuration_has_a_row_that_says_what_triton_does_with_it(tuned):
    assert list(tuned.problems) == ["softmax"]
    assert [(k.row, k.kernel, k.constants.get("B"), k.fate) for k in tuned.kernels] == [
        (1, "copy", 512, "runs"),
        (2, "copy", 64, "pruned"),
        (3, "copy", 48, "fails"),
        (4, "copy", 8, "skipped"),
        (5, "copy", 512, "skipped"),
        (6, "gather", None, "runs"),
    ]
    whys = [kernel.why for kernel in tuned.kernels[2:5]]
    assert all(map(str.__contains__, whys, ["power of 2", "too small", "2,048 threads"]))


def test_the_figures_tell_kernels_apart(tuned):
    wide, narrow = tuned.kernels[0], tuned.kernels[-1]
    assert (wide.grid, wide.load_bytes, wide.shared_bytes) == (
        [1_638_400 * 80 // 512, 1, 1],
        [16],
        0,
    )
    assert (narrow.load_bytes, narrow.shared_bytes > 0, narrow.tensor_cores) == ([2], True, None)
    assert (wide.occupancy.programs_per_sm, narrow.occupancy.programs_per_sm) == (32, 16)
    notes = [table.notes for table in view.tables(tuned.problems["softmax"], "k.py")]
    assert notes[1] == ["Row 6: No load is wider than 4 bytes a thread, where 16 are possible."]


def test_the_ptx_of_a_function_of_tl_stands_beside_the_line_that_calls_it(tuned):
    listing = list(view.listing(tuned.kernels[-1], TUNED))
    for instruction in ("ld.global", "shfl.sync"):
        lines = {line for line, ptx in listing if any(instruction in each for each in ptx)}
        assert lines == {"  17  tl.store(y, tl.sum(tl.load(x + lanes * 3)))"}


def test_the_docs_describe_every_field():
    page = (ROOT / "docs/inspect.md").read_text()
    fields = InspectedKernel.model_fields.keys() - {"order"}
    assert [name for name in fields if f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("options", "says"), [(["--target", "sm_9"], "sm_90"), (["--only", "gem"], "Did you mean gemm")]
)
def test_a_bad_option_is_named(options, says):
    result = command("inspect", SAMPLES / "gemm/tutorial.py", *options)
    assert (result.exit_code, says in result.stderr) == (2, True)


@pytest.mark.slow
def test_json_has_a_version_and_the_ptx_that_was_asked_for():
    result = command("inspect", SAMPLES / "custom_op/tutorial.py", "--json", "--row", 2)
    found = json.loads(result.stdout)
    forward, backward = found["problems"]["custom_op"]["kernels"]
    assert (result.exit_code, found["version"], found["target"]) == (0, 1, "sm_90")
    assert (forward["ptx"], bool(backward["ptx"])) == ([], True)


@pytest.mark.slow
def test_a_configuration_that_spills_and_one_that_is_too_large_stand_out(tmp_path):
    chosen = "(128, 128, 64, 8, 3), (128, 128, 256, 8, 4), (128, 128, 32, 2, 2)"
    configs = (
        "configs=[triton.Config(dict(BM=m, BN=n, BK=k), num_warps=w, num_stages=s)"
        f" for m, n, k, w, s in [{chosen}]], key"
    )
    source = re.sub(r"(?s)configs=.*?key", configs, sample("gemm/autotuned.py"))
    (tmp_path / "k.py").write_text(source)
    output = command("inspect", tmp_path / "k.py").stdout
    assert "Row 2: It needs 524,288 bytes of shared memory, and the GPU allows 232,448." in output
    assert "Row 3: Registers spill" in output
    assert "Row 1:" not in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "status", "says"),
    [
        ("samples/starter/triton_kernel.py", 1, "nothing to compile"),
        ("samples/softmax/tl_tanh.py", 1, "`tl` has no `tanh`"),
        ("samples/exercises/5_tuning.py", 0, "leaky_relu_kernel"),
        ("starter/8_your_own_op/lesson.py", 0, "embed_kernel"),
        ("samples/gemm/descriptors.py", 0, "TMA"),
    ],
)
def test_each_kind_of_file_gets_an_answer(file, status, says):
    result = command("inspect", ROOT / file)
    assert (result.exit_code, says in result.stdout) == (status, True)
