"""The formatter that a project is set up for, going by its files. Only one that is installed is named."""

import re
from pathlib import Path

from automaton import process
from automaton.config.default_check import program
from automaton.text import decode


def command(root: Path) -> str | None:
    """One for each of its languages."""
    go = "gofmt -w ." if (root / "go.mod").exists() and process.which("gofmt") else None
    rust = "cargo fmt" if (root / "Cargo.toml").exists() and process.which("cargo-fmt") else None
    return " && ".join(filter(None, [_python(root), _node(root), go, rust])) or None


def _python(root: Path) -> str | None:
    """Ruff may be there only to lint, so it takes a sign that it formats."""
    names = ("pyproject.toml", "ruff.toml", ".ruff.toml", ".pre-commit-config.yaml", "Makefile", "tox.ini", "justfile")
    settings = _text(root, *names, "noxfile.py", "scripts/lint*", "scripts/format*", ".github/workflows/*")
    if re.search(r"(?m)ruff[ .-]format\b|^\[format\]", settings) and (ruff := program(root, "ruff")):
        return f"{ruff} format ."
    if re.search(r"\[tool\.black\]|\bid: *black\b|\bblack +(--check|\.)", settings) and (it := program(root, "black")):
        return f"{it} -q ."
    return None


def _node(root: Path) -> str | None:
    tools = "node_modules/.bin"
    if _text(root, "biome.json*") and (root / tools / "biome").exists():
        return f"{tools}/biome format --write ."
    wanted = _text(root, ".prettierrc*", "prettier.config.*") or re.search(
        r'"prettier[" ]', _text(root, "package.json")
    )
    return f"{tools}/prettier --write ." if wanted and (root / tools / "prettier").exists() else None


def _text(root: Path, *patterns: str) -> str:
    return "".join(f"{decode(path.read_bytes())}\n" for each in patterns for path in root.glob(each) if path.is_file())
