"""Hashes of the grader's code, which show whether a change can affect a stored report.

The files are read and never imported, because a gradebook is made on machines with no PyTorch.
"""

import ast
import contextlib
import functools
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from autograder.report.schema import Fingerprint, PartHashes
from autograder.settings.config import Config
from autograder.settings.problem_folders import IN_THE_PACKAGE
from autograder.system import cache

ROOT = Path(__file__).parents[2]
PROBLEMS, REFERENCES = "autograder/problems/", ("reference_cuda/", "reference_triton/")
# These cannot change a result. Every other file is hashed, so that a new one cannot be forgotten.
LEFT_OUT = (
    "autograder/__main__.py",
    "autograder/checkout/",  # A wheel has this. The problems in it are hashed as a course's own.
    "autograder/cli/",
    "autograder/course/",
    "autograder/diagnosis/page/",
    "autograder/doctor/",
    "autograder/github/",
    "autograder/grading.yaml",  # A wheel has this copy, and the settings have their own hashes.
    "autograder/inspection/",
    "autograder/report/markdown.py",
    "autograder/report/out_folder.py",
    "autograder/report/records.py",
    "autograder/report/replay.py",
    "autograder/report/requirements.py",
    "autograder/report/standing.py",
    "autograder/report/terminal.py",
    "autograder/report/view_faults.py",
    "autograder/report/wording.py",
    "autograder/writeup/",
)
# No grading reads a page, a problem's stub, or what Python and editors leave beside a file.
CLUTTER = re.compile(r"/__pycache__/|/[.#]|~$|\.md$|/stub\.py$")
# A string is matched as a whole, because what looks like a comment inside it is not one.
CUDA_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'\\?.')|//[^\n]*|/\*.*?\*/""", re.DOTALL)


@dataclass(frozen=True)
class CodeHashes:
    shared: str
    # By problem, the hash of the files that only gradings of that problem use.
    problems: dict[str, str]
    # By problem, the function that a submission must define, where the module plainly names it.
    functions: dict[str, str | None]


@dataclass(frozen=True)
class SourceFile:
    digest: str
    # The paths that it imports or includes. A module's path has no suffix here.
    uses: frozenset[str] = frozenset()
    # The `extern "C"` functions that it defines, and the words by which it could call one.
    launchers: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    # The expression that it assigns to PROBLEM.
    problem: ast.expr | None = None


def fingerprint(config: Config) -> Fingerprint:
    code = code_hashes()
    problems = {
        name: PartHashes(code=_problem_hash(config, name), settings=config.shapes_hash(name))
        for name in config.problems
    }
    shared = PartHashes(code=code.shared, settings=config.shared_measuring_hash())
    return Fingerprint(shared=shared, problems=problems)


def _problem_hash(config: Config, name: str) -> str:
    """A course's own folder counts beside what the package has under that name."""
    in_package = code_hashes().problems.get(name, "")
    if all(folder.parent == IN_THE_PACKAGE for folder in config.folders.of(name)):
        return in_package
    files = {f"{PROBLEMS}{name}/{n}": file for n, file in config.folders.files(name).items()}
    digests = {
        p: _parse(p, f.read_bytes()).digest for p, f in files.items() if not CLUTTER.search(p)
    }
    return _hash([in_package, digests])


def grader_hash() -> str:
    return _hash([code_hashes().shared, code_hashes().problems])


@functools.cache
def code_hashes() -> CodeHashes:
    """Parsing the files takes half a second, so the result is kept under a hash of their bytes."""
    sources = read_sources(ROOT)
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in sources.items()}
    stored = cache.folder("fingerprints") / f"{_hash([sys.version, digests])}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return CodeHashes(**json.loads(stored.read_bytes()))
    hashes = hash_sources(sources)
    with contextlib.suppress(OSError):
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(vars(hashes)))
    return hashes


def read_sources(root: Path) -> dict[str, bytes]:
    """Every file that can change a result, by its path below `root`."""
    found = (file for name in ("autograder", *REFERENCES) for file in (root / name).rglob("*"))
    files = {file.relative_to(root).as_posix(): file for file in found if file.is_file()}
    kept = (path for path in files if not path.startswith(LEFT_OUT) and not CLUTTER.search(path))
    return {path: files[path].read_bytes() for path in kept}


def hash_sources(sources: Mapping[str, bytes]) -> CodeHashes:
    """A problem has its own files, its references, and what they use. All the rest is shared."""
    files = {path: _parse(path, content) for path, content in sources.items()}

    def hash_of(paths: Iterable[str]) -> str:
        return _hash({path: files[path].digest for path in paths})

    owned, functions = {}, {}
    for path, file in files.items():
        name = _module(path).removeprefix(PROBLEMS)
        if path.startswith(PROBLEMS) and file.problem and "/" not in name:
            references = (f"{package}{name}.py" for package in REFERENCES)
            folder = (other for other in files if other.startswith(f"{PROBLEMS}{name}/"))
            owned[name] = _with_what_they_use({path, *folder, *references} & files.keys(), files)
            functions[name] = _function(file.problem)
    shared = _with_what_they_use(set(files).difference(*owned.values()), files)
    problems = {name: hash_of(paths - shared) for name, paths in owned.items()}
    return CodeHashes(hash_of(shared), problems, functions)


def _with_what_they_use(paths: set[str], files: Mapping[str, SourceFile]) -> set[str]:
    candidates = {path: files[path] for path in files if path.startswith((PROBLEMS, *REFERENCES))}
    found, waiting = set(paths), [files[path] for path in paths]
    while waiting:
        user = waiting.pop()
        for path, file in candidates.items():
            if path not in found and (_module(path) in user.uses or file.launchers & user.words):
                found.add(path)
                waiting.append(file)
    return found


@functools.cache
def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def _function(problem: ast.expr) -> str | None:
    match problem:
        case ast.Call(func=ast.Name("Problem" | "simple_problem"), keywords=keywords):
            for keyword in keywords:
                if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
                    return f"triton_{keyword.value.value!s}"
    match problem:
        case ast.Call(func=ast.Name("simple_problem"), args=[ast.Name(name)]):
            return f"triton_{name}"
    return None


@functools.cache
def _parse(path: str, content: bytes) -> SourceFile:
    try:
        if path.endswith(".py"):
            return _parse_python(path, ast.parse(content))
        if path.endswith((".cu", ".cuh")):
            return _parse_cuda(path, content.decode())
    except (SyntaxError, ValueError):
        pass  # A half-written file must not stop a gradebook, so it is hashed as it is.
    return SourceFile(hashlib.sha256(content).hexdigest())


def _parse_python(path: str, tree: ast.Module) -> SourceFile:
    # A new version number changes no result.
    tree.body = [node for node in tree.body if not _assigned(node, "__version__")]
    imports: list[ast.Import | ast.ImportFrom] = []
    plain = _plain(tree, imports)
    # A reference package imports every problem's module, but only to offer their functions.
    is_index = f"{_module(path)}/" in REFERENCES
    return SourceFile(
        digest=_hash(plain),
        uses=frozenset(() if is_index else _imported_paths(path, imports)),
        words=frozenset(re.findall(r"\w+", plain) if path.startswith(REFERENCES) else ()),
        problem=next(filter(None, (_assigned(node, "PROBLEM") for node in tree.body)), None),
    )


def _assigned(node: ast.stmt, name: str) -> ast.expr | None:
    match node:
        case ast.Assign(targets=[ast.Name(target)]) | ast.AnnAssign(target=ast.Name(target)):
            return node.value if target == name else None
    return None


def _imported_paths(path: str, imports: list[ast.Import | ast.ImportFrom]) -> Iterator[str]:
    for node in imports:
        if isinstance(node, ast.Import):
            yield from (alias.name.replace(".", "/") for alias in node.names)
        else:
            base = PurePosixPath(path).parents[node.level - 1] if node.level else PurePosixPath()
            module = base / (node.module or "").replace(".", "/")
            yield from (str(module), *(str(module / alias.name) for alias in node.names))


def _plain(node: Any, imports: list[ast.Import | ast.ImportFrom]) -> str:
    """The syntax without its docstrings. Unlike `ast.dump`, it is the same in every Python.

    It adds each import that it meets to `imports`, since a second walk would slow every grading.
    """
    kind = type(node)
    if kind is ast.Name:
        return node.id
    if kind is list:
        return f"[{','.join([_plain(each, imports) for each in node if not _is_docstring(each)])}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.JoinedStr):  # Some versions put empty strings between the parts.
        node.values = [p for p in node.values if not isinstance(p, ast.Constant) or p.value]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        imports.append(node)
    # Newer versions add fields, which older syntax leaves empty.
    fields = [(name, getattr(node, name)) for name in node._fields]
    filled = [f"{name}={_plain(v, imports)}" for name, v in fields if v is not None and v != []]
    return f"{kind.__name__}({','.join(filled)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _parse_cuda(path: str, text: str) -> SourceFile:
    code = CUDA_STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text)
    # The lines are kept apart, because the end of one ends a preprocessor directive.
    lines = [re.findall(r'"(?:\\.|[^"\\])*"|\S+', line) for line in code.splitlines()]
    included = re.findall(r'#\s*include\s*"(.*?)"', code)
    return SourceFile(
        digest=_hash(list(filter(None, lines))),
        uses=frozenset(os.path.normpath(f"{path}/../{name}") for name in included),
        launchers=frozenset(re.findall(r'extern\s+"C"[^(){};]*?(\w+)\s*\(', code)),
        words=frozenset(re.findall(r"\w+", code)),
    )


def _hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
