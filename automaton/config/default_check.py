"""The check that a project most likely uses, going by its files."""

import os
import re
import shlex
from pathlib import Path

import msgspec

from automaton import files, process
from automaton.text import decode

VENVS = (".venv", "venv", "env")
VENV_PROGRAMS = "Scripts" if files.WINDOWS else "bin"
VENV_PACKAGES = "Lib/site-packages" if files.WINDOWS else "lib/python*/site-packages"
_PYTHON, _EXE = ("python", ".exe") if files.WINDOWS else ("python3", "")


class _Package(msgspec.Struct):
    scripts: dict[str, str] = {}


def tests(root: Path) -> str | None:
    if "django" in text_of(root, "manage.py") and not _uses_pytest_django(root):
        venv = _venv_with(root, "python")
        return f"{f'{venv}/{VENV_PROGRAMS}/python' if venv else _PYTHON} manage.py test --noinput"
    if _has_pytest(root):
        if venv := _venv_with(root, "pytest"):
            return f"{venv}/{VENV_PROGRAMS}/python -m pytest -q"
        if (root / "poetry.lock").exists():  # whose environment leads PATH in the sandbox
            return f"{_PYTHON} -m pytest -q"
        runner, python = process.which("pytest"), process.which(_PYTHON)
        apart = runner and os.path.dirname(runner) != os.path.dirname(python or "")
        return "pytest -q" if apart else f"{_PYTHON} -m pytest -q"
    if (script := _script(root, "test")) and "Error: no test specified" not in script:
        return _node_tests(root, script)
    if (root / "pnpm-workspace.yaml").exists():
        return "pnpm -r test"
    if (root / "Cargo.toml").exists():
        return "cargo test --offline"
    if (root / "go.mod").exists():
        return "go test ./..."
    makefile = text_of(root, "Makefile")
    return next((f"make {name}" for name in ("test", "check") if re.search(rf"(?m)^{name}\s*:", makefile)), None)


def linter(root: Path) -> str | None:
    if "[tool.ruff" in text_of(root, "pyproject.toml") or any(root.glob("*ruff.toml")):
        return f"{ruff} check ." if (ruff := program(root, "ruff")) else None
    return f"{_manager(_script(root, 'lint'))} run lint" if _script(root, "lint") else None


def program(root: Path, name: str) -> str | None:
    """How a command names it, if it is installed: in a virtual environment, or else on PATH."""
    venv = _venv_with(root, name)
    return f"{venv}/{VENV_PROGRAMS}/{name}" if venv else name if process.which(name) else None


def text_of(root: Path, name: str) -> str:
    return decode((root / name).read_bytes()).lstrip("\ufeff") if os.path.isfile(root / name) else ""


def _has_pytest(root: Path) -> bool:
    names = ("pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py", "test*/*_test.py", "test*/*/test_*.py")
    settings = "".join(text_of(root, name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    return bool(re.search(r"(?m)^\[(tool[.:])?pytest", settings)) or any(any(root.glob(name)) for name in names)


def _uses_pytest_django(root: Path) -> bool:
    names = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    signs = ("conftest.py", *(f"{venv}/{VENV_PACKAGES}/pytest_django" for venv in VENVS))
    settings = "".join(text_of(root, name) for name in names)
    return any(any(root.glob(sign)) for sign in signs) or bool(re.search("DJANGO_SETTINGS|--ds", settings))


def _venv_with(root: Path, tool: str) -> str | None:
    return next((name for name in VENVS if (root / name / VENV_PROGRAMS / f"{tool}{_EXE}").exists()), None)


def _script(root: Path, name: str) -> str:
    return scripts(root).get(name, "")


def scripts(root: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(text_of(root, "package.json"), type=_Package).scripts
    except msgspec.DecodeError:
        return {}


def _node_tests(root: Path, script: str) -> str:
    """The test script, less a call of the lint script, which `init` adds once it has seen it pass."""

    def with_npm(call: re.Match[str]) -> str:
        return f"npm run {call[1]}" if _script(root, call[1]) else call[0]

    steps = re.sub(r"\b(?:pnpm|yarn) +(?:run +)?([\w:-]+)", with_npm, script).split(" && ")
    rest = " && ".join(step for step in steps if step != "npm run lint") or script
    return f"{_manager(script)} test" if rest == script else f"npm exec -c {shlex.quote(rest)}"


def _manager(script: str) -> str:
    """npm comes with Node and runs any script offline, so another is used only where the script itself calls it."""
    return found[0] if (found := re.search(r"\b(pnpm|yarn|bun)\b", script)) else "npm"
