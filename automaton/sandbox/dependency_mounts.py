"""Which of the user's ignored files a checkout needs to build. Nothing else that is ignored is ever lent."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path
from urllib.parse import unquote

from automaton import files
from automaton.config.default_check import VENV_PACKAGES, VENVS
from automaton.sandbox.base import Loan

_BUILT = re.compile(r"(^|/)(_version\.py|Cargo\.lock)$|\.(so|pyd)$")


def loans(root: Path, ignored: Iterable[str]) -> dict[str, Loan]:
    found: dict[str, Loan] = {}
    for name in sorted({*VENVS, "node_modules", *(name.rstrip("/") for name in ignored)}):
        path = root / name
        if any(parent.as_posix() in found for parent in Path(name).parents):
            continue
        if path.name == "node_modules" and path.is_dir():
            found[name] = Loan(path, scratch=True)
        elif (path / "pyvenv.cfg").is_file():
            found[name] = Loan(path)
        elif _BUILT.search(name) and path.is_file() and not path.is_symlink():
            found[name] = Loan(path, copied=True)
    return found


def kind(loan: Loan) -> str | None:
    """Whose dependencies it holds."""
    by_name = {"node_modules": "node", "Cargo.lock": "rust"}.get(loan.source.name)
    return by_name or ("python" if (loan.source / "pyvenv.cfg").exists() else None)


def import_roots(root: Path, lent: Iterable[Loan], moved: bool) -> list[str]:
    """Where the project's own modules are, if an installed copy of them could be imported in their place.

    In a checkout that is `moved` from the project's path, an editable install is such a copy too.
    """
    sites = [site for loan in lent for site in loan.source.glob(VENV_PACKAGES)]
    installed = {name for site in sites for name in os.listdir(site)}
    packages = dict.fromkeys([Path(), *_installed_from(root, sites, installed)])
    return [(each / name).as_posix() for each in packages for name in _source_folders(root / each, installed, moved)]


def _installed_from(root: Path, sites: list[Path], installed: set[str]) -> Iterator[Path]:
    """The folders of the project, such as a monorepo's packages, that an installer has noted as an origin."""
    records = sorted(site / name / "direct_url.json" for site in sites for name in installed if name.endswith("-info"))
    for record in records:
        with suppress(OSError, ValueError, LookupError, TypeError):
            path = unquote(json.loads(record.read_bytes())["url"]).removeprefix(
                "file:///" if files.WINDOWS else "file://"
            )
            if os.path.isabs(path) and os.path.isdir(path):
                yield Path(path).resolve().relative_to(root)


def _source_folders(root: Path, installed: set[str], moved: bool) -> list[str]:
    packaged = any((root / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    found = []
    for name in ("src", "lib", ".") if installed or moved else ("src",):
        sources = [path.partition(os.sep) for form in ("*.py", "*/*.py") for path in glob(form, root_dir=root / name)]
        copied = {top for top, _, _ in sources} & installed - {"tests", "docs"}
        likely = (moved and name != "lib") or (packaged and name == "src")
        # With an __init__.py, or a module named like a standard one, the folder is imported from above.
        modules = {top.removesuffix(".py") for top, _, inner in sources if inner in ("", "__init__.py")}
        if (copied or (sources and likely)) and not modules & {"__init__", *sys.stdlib_module_names}:
            found.append(name)
    return found


def interpreters(lent: Iterable[Loan]) -> list[Path]:
    return [python for loan in lent if (python := loan.source / "bin/python").exists()]


def version(lent: Iterable[Loan]) -> list[int]:
    """Changes when a package is installed or removed."""
    paths = [path for loan in lent for path in (loan.source, *loan.source.glob(VENV_PACKAGES))]
    return [path.stat().st_mtime_ns for path in paths]
