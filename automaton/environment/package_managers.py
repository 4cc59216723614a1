"""How each package manager is told to fetch what a changed manifest asks for, and to run none of it."""

import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath

from automaton.config.default_check import VENV_PROGRAMS, VENVS, text_of
from automaton.environment import manifests
from automaton.errors import Refusal

# They could make a manager run a program or ask another registry, so an agent's versions are not used.
SETTINGS = re.compile(
    r"(^|/)(\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.[cm]?js|uv\.toml|\.cargo/config(\.toml)?|rust-toolchain(\.toml)?)$"
    r"|(^|/)(\.yarn|node_modules|\.?venv)/"
)
PNPM_STORE = "pnpm-store"
_LOCKS = {
    "node": ("pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json"),
    "python": ("uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock"),
    "go": ("go.mod",),
    "rust": ("Cargo.lock",),
}
# Before npm 11, a linked package's `prepare` script is run even with --ignore-scripts.
_NPM = "npm install --ignore-scripts --script-shell=true --git=false --no-audit --no-fund"
_PNPM = "pnpm install --ignore-scripts --ignore-pnpmfile --no-frozen-lockfile --reporter=append-only"
_BY_LOCK = {
    **dict.fromkeys(("pnpm-lock.yaml", "pnpm-workspace.yaml"), f'{_PNPM} --store-dir "$AUTOMATON_DEPS/{PNPM_STORE}"'),
    "yarn.lock": "yarn install --ignore-scripts --non-interactive",
    "package-lock.json": _NPM,
    "uv.lock": "uv sync --inexact --no-build --no-install-workspace",
}
_FIRST_TIME = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "package.json": "npm install",
    "uv.lock": "uv sync --frozen",
    "requirements.txt": "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest",
    "pyproject.toml": "python3 -m venv .venv && .venv/bin/pip install -e . pytest",
    "go.mod": "go mod download",
    "Cargo.toml": "cargo fetch",
}


class Unresolvable(Refusal):
    pass


def is_withheld(path: str) -> bool:
    """Whether resolving must do without an agent's version of this file.

    The result is known by its manifests alone, so an archive or a patch would live on in it after it had left the
    change. Go and cargo need the sources, and only read them.
    """
    needed = manifests.kind(path) or path.endswith((".go", ".rs"))
    return bool(SETTINGS.search(path)) or not needed or path.endswith("setup.py")


def usual_setup(root: Path, kind: str) -> str | None:
    return next(
        (line for name, line in _FIRST_TIME.items() if manifests.kind(name) == kind and (root / name).exists()), None
    )


def resolving(checkout: Path, changed: Collection[str], wanted: Callable[[str], list[str]], has_uv: bool) -> str:
    """The shell command. `wanted` gives the packages that a manifest asks for anew."""
    groups: dict[tuple[str, PurePosixPath, str], list[str]] = {}
    for path in changed:
        kind, above = manifests.kind(path) or "", PurePosixPath(path).parents
        if kind not in _LOCKS:
            raise Unresolvable(f"automaton cannot resolve {path}: only npm, pnpm, Yarn 1, uv, pip, Go and cargo.")
        locks = ((place, name) for place in above for name in _LOCKS[kind] if (checkout / place / name).is_file())
        place, lock = next(locks, (next((each for each in above if _is_top(checkout / each, kind)), above[0]), ""))
        if (checkout / place).is_dir():
            groups.setdefault((kind, place, lock), []).extend([] if manifests.is_lock_file(path) else wanted(path))
    steps = [
        f"(cd ./{shlex.quote(str(place))} && {_step(checkout / place, kind, lock, packages, has_uv)})"
        for (kind, place, lock), packages in groups.items()
    ]
    return " && ".join(steps) or ":"


def _is_top(folder: Path, kind: str) -> bool:
    """Of a project with no lock file."""
    return (
        bool(_venv(folder))
        if kind == "python"
        else kind == "node" and '"workspaces"' in text_of(folder, "package.json")
    )


def _venv(folder: Path) -> str | None:
    return next((name for name in VENVS if (folder / name / "pyvenv.cfg").is_file()), None)


def _step(folder: Path, kind: str, lock: str, packages: list[str], has_uv: bool) -> str:
    if kind == "rust":
        return "cargo fetch"
    if kind == "go":
        got = [f"go get {shlex.join(packages)}"] if packages else []
        return " && ".join([*got, "go mod download", "go list -mod=mod -e -deps -test ./... >/dev/null"])
    if (lock and lock not in _BY_LOCK) or (lock == "yarn.lock" and (folder / ".yarnrc.yml").exists()):
        raise Unresolvable(f"automaton cannot update this {lock}: only those of npm, pnpm, Yarn 1, uv, Go and cargo.")
    if kind == "node":
        return _BY_LOCK.get(lock) or f"{_NPM} --no-package-lock"
    if not (venv := _venv(folder)):
        raise Unresolvable("The project has no virtual environment in its folder to add packages to.")
    if by_address := [each for each in packages if re.search("[@/]", each)]:
        raise Unresolvable(f"{by_address[0]} is not from a registry.")
    python = f"{venv}/{VENV_PROGRAMS}/python"
    install = f"uv pip install --no-build -p {python}" if has_uv else f"{python} -I -m pip install --only-binary :all:"
    steps = [f"UV_PROJECT_ENVIRONMENT={venv} {_BY_LOCK[lock]}"] if lock else []
    # A lock file's sync leaves out the optional groups.
    return " && ".join([*steps, *([f"{install} {shlex.join(packages)}"] if packages else [])]) or ":"
