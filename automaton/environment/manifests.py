"""The files that say what a project depends on, and the packages that they name."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from automaton.git import objects
from automaton.git.command import Git
from automaton.text import decode

Packages = dict[str, str]  # how each is asked for; by its name, or by all of that if the name does not say what it is
_SAMPLES = re.compile(r"(^|/)(node_modules|vendor|testdata|_*fixtures?_*)/")
_REQUIREMENTS = re.compile(r"(^|/)([\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.txt$")
_KINDS = {
    "node": "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock",
    "python": "pyproject.toml uv.lock poetry.lock Pipfile Pipfile.lock pdm.lock setup.py setup.cfg",
    "go": "go.mod go.sum go.work go.work.sum",
    "rust": "Cargo.toml Cargo.lock",
    "other": "Gemfile Gemfile.lock composer.json composer.lock mix.exs mix.lock pom.xml build.gradle build.gradle.kts",
}
_KIND = {name: kind for kind, names in _KINDS.items() for name in names.split()}


def kind(path: str) -> str | None:
    found = "python" if _REQUIREMENTS.search(path) else _KIND.get(path.rpartition("/")[2])
    return found if found and not _SAMPLES.search(path) else None


def of_commit(git: Git, commit: str) -> dict[str, str]:
    """Each one's object, by its path."""
    return {path: name for path, name in objects.entries(git, commit, "100").items() if kind(path)}


def packages(path: str, data: bytes | None) -> Packages:
    """None, of a file that cannot be read: its package manager says what is wrong with it."""
    return _read(_requirements if _REQUIREMENTS.search(path) else _READERS.get(os.path.basename(path)), data)


def _read(read: Callable[[str], Packages] | None, data: bytes | None) -> Packages:
    try:
        return read(decode(data).lstrip("\ufeff")) if read and data else {}
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
        return {}


def added(git: Git, old: str, new: str, paths: list[str]) -> list[str]:
    """What these files name and no manifest of the older commit does: first those asked for, then those they bring."""
    found = dict[tuple[str | None, str], str]()
    for path in sorted(filter(kind, paths), key=lambda path: "lock" in os.path.basename(path)):
        for name, how in packages(path, git.blob(new, path)).items():
            found.setdefault((kind(path), name), how)
    for path in sorted(of_commit(git, old), key=lambda path: path not in paths) if found else []:
        data = git.blob(old, path) if found else None
        own = _read(_workspaces, data) if _READERS.get(os.path.basename(path)) is _package_lock else {}
        for name in packages(path, data) | own:
            found.pop((kind(path), name), None)
    return list(found.values())


def is_lock_file(path: str) -> bool:
    return bool(re.search(r"(\.lock|-lock\.(json|yaml)|-shrinkwrap\.json)$", path))


def list_direct_additions(git: Git, old: str, new: str, paths: list[str]) -> list[str]:
    """Return those of `added` that the project itself asks for, and not one of its packages."""
    direct_paths = [path for path in paths if kind(path) and not is_lock_file(path)]
    go_modules = "\n".join(decode(git.blob(new, path) or b"") for path in direct_paths if path.endswith("go.mod"))
    indirect = {f"{name}@{version}" for name, version in re.findall(r"(\S+) (v\S+) +// indirect", go_modules)}
    return [requirement for requirement in added(git, old, new, direct_paths) if requirement not in indirect]


def list_changed_requirements(git: Git, old: str, new: str, paths: list[str]) -> list[str]:
    """Return what the manifests `paths` ask for in commit `new` and not in `old`, and what they no longer ask for."""
    changed = []
    for path in sorted(paths, key=is_lock_file):
        if (new_data := git.blob(new, path)) is None:
            continue
        old_data = git.blob(old, path)
        changed += sorted(_list_requirements(path, new_data) - _list_requirements(path, old_data))
        if not _REQUIREMENTS.search(path):  # pip has no lock file to update, and uninstalls nothing.
            removed = packages(path, old_data).keys() - packages(path, new_data).keys()
            changed += [f"no {name}" for name in sorted(removed)]
    return list(dict.fromkeys(changed))


def list_uninstallable_requirements(git: Git, old: str, new: str, paths: list[str]) -> list[str]:
    """Return the changed Python requirements that neither pip nor uv is given, such as those in setup.py."""
    requirements = []
    for path in paths:
        if kind(path) == "python" and (reader := _VERSION_READERS.get(os.path.basename(path))):
            old_requirements = _read(reader, git.blob(old, path)).values()
            requirements += sorted({*_read(reader, git.blob(new, path)).values()} - {*old_requirements})
    return requirements


def _list_requirements(path: str, data: bytes | None) -> set[str]:
    more_requirements = _read(_VERSION_READERS.get(os.path.basename(path)), data)
    return {*packages(path, data).values(), *more_requirements.values()}


def _read_npm_versions(text: str) -> Packages:
    """Return overrides, and each range of a package that several tables list."""
    data = json.loads(text)
    tables = [table for key, table in data.items() if key.lower().endswith("dependencies")]
    tables += [data.get("overrides"), data.get("resolutions"), data.get("pnpm", {}).get("overrides")]
    pairs = re.findall(r'"([^"]+)": "(?!workspace:)([^"]+)"', json.dumps(tables))
    return {f"{name}@{version}": f"{name}@{version}" for name, version in pairs}


def _read_poetry_versions(text: str) -> Packages:
    tables = _tables(tomllib.loads(text).get("tool", {}).get("poetry", {}))
    return {name: f"{name}@{version}" for name, version in tables.items() if name != "python"}


def _read_python_specifiers(text: str) -> Packages:
    pattern = (
        r"""(?<![\w.-])(?!python_)([A-Za-z][\w.-]*)(?:\[[\w,-]*\])? *(?:= *["'])?((?:[<>=~]=|[<>]) *\d[\w.,*<>=!]*)"""
    )
    return {name + specifier: name + specifier for name, specifier in re.findall(pattern, text)}


def _package_json(text: str) -> Packages:
    data, found = json.loads(text), {}
    tables = [table for key, table in data.items() if key.lower().endswith("dependencies")]
    for name, wanted in (pair for table in tables if isinstance(table, dict) for pair in table.items()):
        if not str(wanted).startswith("workspace:"):
            found[f"{name}@{wanted}" if _is_address(str(wanted)) else name] = f"{name}@{wanted}"
    forced = json.dumps([data.get("overrides"), data.get("resolutions"), data.get("pnpm", {}).get("overrides")])
    swaps = [f"{name}@{wanted}" for name, wanted in re.findall(r'"([^"]+)": "([^"]+)"', forced) if _is_address(wanted)]
    return found | {each: each for each in swaps}


def _is_address(wanted: str) -> bool:
    """An alias, a git repository, a URL or a file, in place of a version."""
    return bool(re.search(r"[:/]|\.tgz$", wanted)) and not wanted.startswith(("catalog:", "workspace:", "$"))


def _package_lock(text: str) -> Packages:
    found = {}
    for path, its in json.loads(text)["packages"].items():
        if "node_modules/" in path and not its.get("link"):
            name = its.get("name") or path.rpartition("node_modules/")[2]
            address = its.get("resolved")
            if address and not re.search(rf"/{re.escape(name)}(/-/|\.tgz$|/\d)", unquote(address)):
                found[address] = f"{name}@{address}"
            else:
                found[name] = f"{name}@{its.get('version')}"
    return found


def _workspaces(text: str) -> Packages:
    """The project's own packages, which npm links and never fetches."""
    linked = (path for path, its in json.loads(text)["packages"].items() if its.get("link"))
    return {path.rpartition("node_modules/")[2]: path for path in linked}


def _matching(pattern: str) -> Callable[[str], Packages]:
    return lambda text: {name: f"{name}@{version}" for name, version in re.findall(pattern, text, re.MULTILINE)}


def _specs(specs: Iterator[str]) -> Packages:
    named = ((re.match(r"[A-Za-z0-9][\w.-]*", spec), spec) for spec in map(str.strip, specs))
    return {spec if re.search("[@/]", spec) else _normal(name[0]): spec for name, spec in named if name}


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements(text: str) -> Packages:
    return _specs(re.sub(r"(^|\s)(#|--hash|\\).*", "", line) for line in text.splitlines())


def _pyproject(text: str) -> Packages:
    data = tomllib.loads(text)
    project, poetry = data.get("project", {}), data.get("tool", {}).get("poetry", {})
    groups = [project.get("dependencies", []), *project.get("optional-dependencies", {}).values()]
    groups += [*data.get("dependency-groups", {}).values(), _tables(poetry).keys() - {"python"}]
    found = _specs(spec for group in groups for spec in group if isinstance(spec, str))
    found.pop(_normal(project.get("name", "")), None)  # one extra may gather others
    return found


def _tables(data: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of every table of dependencies, however deep."""
    found: dict[str, Any] = {}
    for key, table in data.items():
        if isinstance(table, dict):
            found |= table if key.endswith("dependencies") else _tables(table)
    return found


def _cargo(text: str) -> Packages:
    listed = {
        name: its if isinstance(its, dict) else {"version": its} for name, its in _tables(tomllib.loads(text)).items()
    }
    fetched = {name: its for name, its in listed.items() if "path" not in its}
    named = ((its.get("package", name), its.get("version") or its.get("git")) for name, its in fetched.items())
    return {_normal(name): f"{name}@{version}" for name, version in named if version}


def _toml_lock(text: str, having: str = "name") -> Packages:
    listed = [its for its in tomllib.loads(text).get("package", []) if having in its]
    return {_normal(its["name"]): f"{its['name']}@{its.get('version')}" for its in listed}


_READERS: dict[str, Callable[[str], Packages]] = {
    "package.json": _package_json,
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json"), _package_lock),
    "pnpm-lock.yaml": _matching(r"^  ['/]?(@?[^@\s':]+)@([^\s:'(]+)"),
    "yarn.lock": _matching(r'^"?(@?[^@\s"]+)@.*:\r?\n +version:? "?([^"\s]+)'),
    "pyproject.toml": _pyproject,
    "go.mod": _matching(r"^(?:require)?[ \t]+([\w-]+\.\S+) (v\S+)(?: +//.*)?\r?$"),
    "Cargo.toml": _cargo,
    "Cargo.lock": lambda text: _toml_lock(text, having="source"),  # the project's own crates have none
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock"), _toml_lock),
    "Gemfile.lock": _matching(r"^    ([\w-]+) \((\S+)\)"),
}
# Versions that `_READERS` does not give.
_VERSION_READERS: dict[str, Callable[[str], Packages]] = {
    "package.json": _read_npm_versions,
    "pyproject.toml": _read_poetry_versions,
    "composer.json": _matching(r'"([\w.-]+/[\w.-]+)": *"([^"]+)"'),
    "pnpm-workspace.yaml": _matching(r"""^ +['"]?([@\w/.-]+)['"]?: *['"]?([~^]?\d+\.[^\s'"]+)"""),
    **dict.fromkeys(("setup.py", "setup.cfg", "Pipfile"), _read_python_specifiers),
}
