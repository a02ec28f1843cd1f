"""The rules that keep the package readable, which docs/maintainers.md states."""

import ast
import graphlib
import re
from collections import Counter, defaultdict

from places import ROOT

PACKAGE = ROOT / "autograder"
MODULES = {file: ast.parse(file.read_text()) for file in PACKAGE.rglob("*.py")}
FOLDERS = {path.name for path in PACKAGE.iterdir() if (path / "__init__.py").exists()}


def imported_folders():
    """For each folder of the package, the other folders that it imports."""
    found = defaultdict(set)
    for file, tree in MODULES.items():
        folder = file.relative_to(PACKAGE).parts[0]
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("autograder"):
                names = (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)
                found[folder] |= set(names) & FOLDERS - {folder}
    return found


def test_only_the_entry_points_and_errors_are_at_the_top():
    assert {file.stem for file in PACKAGE.glob("*.py")} == {"__init__", "__main__", "errors"}


def test_folders_import_each_other_in_one_direction():
    imports = imported_folders()
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("judge") < order.index("grading") < order.index("cli")
    assert not imports["judge"] & {"worker", "doctor", "course"}


def test_no_two_classes_share_a_name():
    classes = (
        n for tree in MODULES.values() for n in ast.walk(tree) if isinstance(n, ast.ClassDef)
    )
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_tour_names_at_most_ten_files_and_their_functions_exist():
    guide = (ROOT / "docs/maintainers.md").read_text()
    stops = re.findall(r"(?m)^\d+\. \[`([\w/]+\.py)`\]\(.*?\), `(?:\w+\.)?(\w+)`", guide)
    assert 5 < len(stops) <= 10
    for file, function in stops:
        assert f"def {function}(" in (PACKAGE / file).read_text(), file
