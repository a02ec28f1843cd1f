import pytest

from autograder.errors import UsageError
from autograder.judge.plan import check_problems
from autograder.settings import config_file

DEFAULT = config_file.default_path().read_text()


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "grading.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        config = config_file.load(path)
        check_problems(path, config)
        return config

    return load


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("version: 1", "version: 2", "version: should be 1"),
        ("  rounds:", "  round:", "timing.round: no such key"),
        ("rounds: 5", "rounds: many", "timing.rounds: should be a valid integer"),
        ("rounds: 5", "rounds: 5\n  rounds: 6", "`rounds` appears twice"),
        ("rounds: 5", "rounds: !!bool 10", r"line \d+: '10' cannot be read as YAML's bool"),
        ("wide: 6", "wide: -6", "problems.softmax.groups.wide: should be greater"),
        ("wide: 6", "wide: yes", "problems.softmax.groups.wide: should be a number"),
        ("wide: 6", "wide: .nan", "problems.softmax.groups.wide"),
        ("wide: 6", "wide: 6:5", r"line \d+: 6:5 should be a plain number"),
        ("points: 20", "points: 2:0.5", "2:0.5 should be a plain number"),
        ("wide: 6", "wode: 6", "groups.wode: no such group. Did you mean wide"),
        ("wide: 6, ", "", "problems.softmax.groups.wide: is missing"),
        ("  gemm:", "  gem:", "problems.gem: no such problem. Did you mean gemm"),
        ("[4096, 4096, 4096]", "[4096, 4096]", "gemm.speed.shapes.0.shape: needs 3 sizes"),
        ("[32768, 3000]", "[4, 20000]", "past the contract's limit of 16384"),
        ("16384, 128]", "16384, 96]", "attention.speed.shapes.1.shape: D is 96, and must be 32, "),
        ("64], dtype: float16", "64], dtype: float32", "2.dtype: the dtype is float32, and must"),
        ("dtype: bfloat16", "dtype: int8", "softmax.speed.shapes.1.dtype"),
        ("required_problems: 1", "required_problems: 4", "required_problems: only 3"),
        ("id: analysis", "id: mapping", "rubric: two items"),
        ("  rounds:", "\trounds:", r"line \d+"),
    ],
)
def test_a_mistake_names_its_key(load, old, new, says):
    assert old in DEFAULT
    with pytest.raises(UsageError, match=says):
        load(DEFAULT.replace(old, new, 1))


@pytest.mark.parametrize(
    ("content", "says"),
    [(b"", "keys and values"), (b"version: \xe9", "UTF-8"), (b"#" * (2**20 + 1), "1 MiB")],
    ids=["empty", "latin-1", "too large"],
)
def test_a_file_that_is_no_configuration_is_refused(load, content, says):
    with pytest.raises(UsageError, match=says):
        load(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(load, config, encoding):
    assert load(DEFAULT.replace("\n", "\r\n").encode(encoding)) == config


@pytest.mark.parametrize(
    ("old", "new", "measuring", "scoring"),
    [
        ("wide: 6", "wide: 7", False, True),
        ("full_marks_at: 0.90", "full_marks_at: 0.5", False, True),
        ("rounds: 5", "rounds: 21", True, False),
        ("[4096, 4096, 4096]", "[4096, 4096, 2048]", True, False),
        ("  import_seconds: 60\n", "", False, False),
    ],
)
def test_each_hash_follows_its_own_settings(load, config, old, new, measuring, scoring):
    assert old in DEFAULT
    changed = load(DEFAULT.replace(old, new, 1))
    assert (changed.measuring_hash() != config.measuring_hash()) == measuring
    assert (changed.scoring_hash() != config.scoring_hash()) == scoring


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("points: 20", "points: 020"),
        ("points: 10", "points: +0_10"),
        ("[32768, 3000]", "[032_768, 0xBB8]"),
        ("round_ms: 12", "round_ms: !!int 012"),
        ("patience_seconds: 120", "patience_seconds: 2:00"),
    ],
)
def test_a_number_means_what_it_looks_like(load, config, old, new):
    assert old in DEFAULT
    assert load(DEFAULT.replace(old, new, 1)) == config
