"""Changes to how the tests are run, which could make any check pass."""

import ast
import json
import posixpath
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from automaton.config.monorepo import MANIFESTS
from automaton.domain.run import Rejection
from automaton.gates import test_changes, test_parser
from automaton.gates.file_versions import Versions
from automaton.git.diff import Change

Read = Callable[[str], str]  # a file's text in one commit; empty if it is not there
_A_TEST = re.compile(r"^tests?[_.-]|[_.-](test|spec)\.")
_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|(jest|vitest|playwright|ava|karma)\.(config|conf|workspace|setup)\.\w+|\.mocharc\.\w+"
    r"|\.npmrc|\.rspec|\.cargo/config(\.toml)?|(site|user)customize(\.pyc?|/.*)|[^/]+\.(dist|egg)-info/entry_points\.txt)$"
    r"|^(src/)?(_?pytest|unittest|pluggy)(/.*)?\.(py[cd]?|so)$|^node_modules/"  # loaded instead of the runner
)
_TOOLS = {
    "just": r"[Jj]ustfile",
    "tox": r"tox\.ini",
    "nox": r"noxfile\.py",
    "ruff": r"\.?ruff\.toml",
    "mypy": r"\.?mypy\.ini",
    "jest": r"babel\.config\.\w+|\.babelrc.*",
    "eslint": r"eslint\.config\.\w+|\.eslintrc.*",
}
_SCRIPT = re.compile(
    r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:(?:\S*/)?(?:(?:ba)?sh|python[\d.]*|node)\s+(?:-(?!n\b)\w+\s+)*)?(\S+)"
)
_CD = re.compile(r"""(?:^|[;&|(\n])\s*cd +('[^']+'|"[^"]+"|[^\s;&|)]+)""")
_SOURCED = re.compile(r"(?m)^\s*(?:\.|source)\s+(\S+)")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_LOADED_FIRST = {*sys.stdlib_module_names, "iniconfig", "packaging", "pygments", "py", "exceptiongroup", "tomli"}
_JS_SETTINGS = (
    "package.json",
    *(f"{tool}.config.{kind}" for tool in ("jest", "vitest", "vite") for kind in ("js", "ts", "mjs")),
)
_RUNS_TESTS = re.compile(r"\.(ba)?sh$|(^|[/_.-])(run|tests?|checks?|ci|verify|lint)([/_.-]|$)")
_OF_A_PACKAGE = re.compile(
    r"(.+)/(package\.json|pyproject\.toml|setup\.cfg|(pytest|tox)\.ini|(jest|vitest|vite)\.config\.\w+)"
)


def changed(changes: list[Change], check: str, old: Read, new: Read) -> list[str]:
    found = []
    for folder in folders(check):
        commands, scripts = _with_what_it_calls(check, folder, old)
        words = set(re.findall(r"[\w:-]+", commands))
        for change in changes:
            for path in (change.old_path, change.path):
                if _takes_part(change, path, folder, words, scripts) or _is_set_anew(change, path, words, old, new):
                    found.append(path)
    return list(dict.fromkeys(found))


def rejections(settings: list[str], changes: list[Change], versions: Versions) -> list[Rejection]:
    """For these changed settings, but those of a package in a new folder, if no old test can have gone there."""
    left = (each.old_path for each in changes if each.is_deleted or each.path != each.old_path)
    tests_stay = not any(map(test_changes.is_test, left))

    def is_of_new_package(path: str) -> bool:
        found = _OF_A_PACKAGE.fullmatch(path)
        if not found or "node_modules/" in path or not any(versions.new(f"{found[1]}/{it}") for it in MANIFESTS):
            return False
        return not versions.git.resolve(f"{versions.start}:{found[1]}")

    named = [path for path in settings if not (tests_stay and is_of_new_package(path))]
    fix = "Undo that. If the goal needs it, answer blocked and ask for may_change_tests."
    return [Rejection(named, "This changes how the tests are run.", fix)] if named else []


def folders(check: str) -> list[str]:
    """Where its commands run, as what goes before a path there: the root, and a monorepo's package after `cd`."""
    named = (posixpath.normpath(name.strip("'\"")) for name in _CD.findall(check))
    return ["", *(f"{name}/" for name in dict.fromkeys(named) if name != ".")]


def _takes_part(change: Change, path: str, folder: str, words: set[str], scripts: set[str]) -> bool:
    """Whether any change to this file bears on a check that runs in that folder."""
    name, inner = path.rpartition("/")[2], path.removeprefix(folder)
    is_of_tool = any(re.fullmatch(pattern, name) for tool, pattern in _TOOLS.items() if tool in words)
    # A script that is itself a test may grow; its old version is run too.
    is_script = path in scripts and not change.is_new and ("run" in name or not _A_TEST.search(name))
    arrives = path == change.path and (change.is_new or path != change.old_path)
    module = re.sub(r"(/__init__)?\.pyc?$", "", inner, count=1)
    shadows = arrives and "pytest" in words and module in _LOADED_FIRST - {inner}
    return bool(_SETTINGS.search(inner)) or is_of_tool or is_script or shadows


def _is_set_anew(change: Change, path: str, words: set[str], old: Read, new: Read) -> bool:
    """Of a file in which only a part says how tests are run: whether that part differs."""
    name = path.rpartition("/")[2]
    if name in _MAKEFILES:
        return _differs(_makefile, _included(old, path), _included(new, path), words)
    if name.endswith(".mk"):
        above = (f"{folder}/Makefile".removeprefix("./") for folder in PurePosixPath(path).parents)
        return any(_differs(_makefile, _included(old, whole), _included(new, whole), words) for whole in above)
    if name.endswith("_test.go"):
        return _drops_result(new(path)) and not _drops_result(old(change.old_path))
    if name == "Cargo.toml" and (change.is_new or change.is_deleted or change.path != change.old_path):
        return False
    part = _PARTS.get(re.sub(r"^vite\.config\..*", "vite.config", name))
    return bool(part and _differs(part, old(path), new(path), words))


def prepares_tests(path: str, check: str, read: Read) -> bool:
    """Whether jest or vitest is set to load this file before the tests. Vite's settings can swap any module."""
    if not re.search(r"\.[cm]?[jt]sx?$", path) or not check:
        return False
    for folder in filter(path.startswith, folders(check)):
        settings, module = "\n".join(read(folder + name) for name in _JS_SETTINGS), path[len(folder) : path.rfind(".")]
        if module == "vite.config" and "vitest" in check + settings:
            return True
        named = re.findall(r"(?:setupFiles\w*|globalSetup)\W?\s*:\s*(\[[^\]]*|.*)", settings)
        if any(re.search(rf"[/'\"]{re.escape(module)}[.'\"]", each) for each in named):
            return True
    return False


def _with_what_it_calls(check: str, folder: str, read: Read) -> tuple[str, set[str]]:
    """All the commands that the check comes to, and the project's scripts among them."""
    called, scripts, ahead = dict[str, None](), set[str](), [check]
    while ahead:
        if (text := ahead.pop()) in called:
            continue
        called[text], words = None, set(re.findall(r"[\w:-]+", text))
        if words & {"npm", "pnpm", "yarn", "bun"}:
            with suppress(ValueError, AttributeError):
                ahead += map(str, _scripts(json.loads(read(f"{folder}package.json")), words).values())
        if "make" in words:
            rules = _makefile(_included(read, f"{folder}Makefile"), words)
            ahead += [re.sub(r"(?m)^\t[@+-]*", "", rule) for rule in rules]
        named = [*filter(_RUNS_TESTS.search, _SCRIPT.findall(text)), *_SOURCED.findall(text)]
        paths = {posixpath.normpath(folder + name.strip("'\"")) for name in named if "/" in name or "." in name}
        for path in paths - scripts:
            scripts.add(path)
            is_shell = path.endswith("sh") or re.match(r"#!.*sh\b", read(path))
            ahead += [re.sub(r"(?m)^\s*#.*", "", read(path))] if is_shell else []
    return "\n".join(called), scripts


def _included(read: Read, path: str) -> str:
    """A makefile, and the files that it includes."""
    names = " ".join(re.findall(r"(?m)^[-s]?include\s+(.*)", text := read(path))).split()
    return "\n".join([text, *(read(path[: path.rfind("/") + 1] + name) for name in names)])


def _drops_result(text: str) -> bool:
    """Whether it has a TestMain that never runs the tests, or ends well whatever they did."""
    if not (found := re.search(r"(?ms)^func TestMain\((\w+) [^{]*\{([^\n]*\}$|.*?^\})", test_parser.code(".go", text))):
        return False
    used = re.search(rf"\b{found[1]}\b", found[2])
    return not used or "Exit(0)" in found[2][used.end() :]


def _cargo(text: str, _: set[str]) -> object:
    """The switches that keep tests from being built or run."""
    import tomllib

    data = tomllib.loads(text)
    targets = [data.get("package", {}), data.get("lib", {}), *data.get("test", [])]
    switches = ("autotests", "test", "doctest", "harness")
    return [key for its in targets for key in switches if its.get(key) is False], data.get("profile", {}).get("test")


def _differs(part: Callable[[str, set[str]], object], before: str, after: str, words: set[str]) -> bool:
    try:
        return part(before, words) != part(after, words)
    except (ValueError, TypeError, SyntaxError, AttributeError, RecursionError):
        return True


def _pyproject(text: str, words: set[str]) -> object:
    import tomllib

    data = tomllib.loads(text)
    tools = {name: table for name, table in data.get("tool", {}).items() if name in {"pytest", *(words & set(_TOOLS))}}
    return tools, data.get("project", {}).get("entry-points", {}).get("pytest11")


def _ini(text: str, _: set[str]) -> object:
    return [section.split() for section in re.findall(r"(?ms)^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", text)]


def _package(text: str, words: set[str]) -> object:
    data = json.loads(text or "{}")
    return _scripts(data, words), [data.get(runner) for runner in ("jest", "mocha", "ava", "vitest")]


def _scripts(package: dict[str, Any], words: set[str]) -> dict[str, object]:
    scripts, used = package.get("scripts", {}), {"test", *words}
    for _ in scripts:  # scripts call scripts
        used |= {word for name in used & set(scripts) for word in re.findall(r"[\w:-]+", str(scripts[name]))}
    return {name: body for name, body in scripts.items() if {name, re.sub("^(pre|post)", "", name)} & used}


def _makefile(text: str, words: set[str]) -> list[str]:
    """The rules that run tests, the variables in their commands, and what makes make ignore failures."""
    if "make" not in words:
        return []
    rules = re.findall(r"(?m)^(([^\s:=#][^:=\n]*):(?!=).*(?:\n+\t.*)*)", text)
    wanted = [
        rule for rule, names in rules if any(n in words or _RUNS_TESTS.fullmatch(n) for n in {*names.split()} - {"run"})
    ]
    # What such a rule is built from may change, unless that runs tests too.
    wanted = [re.sub(r"\A.*", lambda head: " ".join(filter(_is_phony_test, head[0].split())), rule) for rule in wanted]
    used = re.findall(r"\$[({](\w+)", "\n".join(re.findall(r"(?m)^\t.*", "\n".join(wanted))))
    names = "|".join(["MAKEFLAGS", "SHELL", r"\.SHELLFLAGS", r"\.IGNORE", r"\.ONESHELL", *used])
    settings = re.findall(rf"(?m)^(?:export |override )?(?:{names})\b.*", text)
    return [
        *wanted,
        *(re.sub(r"\s+\w[\w/-]*\.(c|h|o|cc|cpp)\b", "", each) for each in settings),
    ]  # sources may be added


def _is_phony_test(word: str) -> bool:
    return "." not in word and bool(_RUNS_TESTS.search(word.rstrip(":")))


def _vite(text: str, _: set[str]) -> object:
    """The value of each `test:` key."""
    found = []
    for key in re.finditer(r"\btest\s*:", text):
        depth = 0
        for mark in re.finditer(r"[{}]|\Z", text[key.end() :]):
            if (depth := depth + (1 if mark[0] == "{" else -1)) <= 0:
                found.append(text[key.end() : key.end() + mark.end()])
                break
        else:
            found.append(text[key.end() :])
    return found


def _conftest(text: str, _: set[str]) -> object:
    """All but what acts only on the tests that ask for it: imports, helpers, constants and plain fixtures."""
    return [ast.dump(node) for node in ast.parse(text).body if not _is_passive(node, text)]


def _is_passive(node: ast.stmt, text: str) -> bool:
    source = ast.unparse(node)
    if isinstance(node, ast.Import | ast.ImportFrom):  # one that is never used is there for what importing it does
        names = [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
        used = all(len(re.findall(rf"\b{re.escape(name)}\b", text)) > 1 for name in names)
        is_known = source.split()[1].partition(".")[0] in {"pytest", *sys.stdlib_module_names}
        # A module such as pytest_asyncio is no hook, but any other name like it may be one.
        bound = names if isinstance(node, ast.ImportFrom) else [alias.asname or "" for alias in node.names]
        return not any(name.startswith(("pytest_", "*")) for name in bound) and (used or is_known)
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        marks = [ast.unparse(mark) for mark in node.decorator_list]
        plain = all(re.match(r"(\w+\.)?(fixture|contextmanager|dataclass)\b", m) and "autouse" not in m for m in marks)
        return plain and not re.search(r"def pytest_", source)
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        acts = r"|exit|setattr|patch|exec|eval|__import__" * any(isinstance(it, ast.Call) for it in ast.walk(node))
        reaches_out = re.search(f"pytest|collect_ignore{acts}", source)
        return all(isinstance(target, ast.Name) for target in targets) and not reaches_out
    if isinstance(node, ast.If):
        return ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING") and not node.orelse
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


_PARTS: dict[str, Callable[[str, set[str]], object]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _ini,
    "tox.ini": _ini,
    "package.json": _package,
    "Cargo.toml": _cargo,
    "vite.config": _vite,
    "conftest.py": _conftest,
}
