"""One package of a monorepo: what work that is asked for in its folder is held to."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from automaton.config import default_check
from automaton.config.charter import Charter

MANIFESTS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod")


class Package(Struct):
    name: str  # its folder, from the root
    check: str | None

    def goal(self, text: str) -> str:
        first, _, rest = text.partition("\n")
        return f"{first} (in `{self.name}`)\n{rest}".strip()

    def terms(self, charter: Charter, root: Path) -> tuple[list[str], str | None]:
        """An allowlist and a check, where the project has none of its own. Neither may loosen the charter."""
        usual = charter.check or default_check.tests(root)
        other = re.match(r"cd ('[^']*'|\S+) && ", usual or "")
        is_anothers = other and usual == _check(root, other[1].strip("'")) and usual != self.check
        return [] if charter.allowlist else [f"/{self.name}/"], self.check if not usual or is_anothers else None


def around(folder: Path, top: Path, is_ignored: Callable[[Path], bool]) -> Package | None:
    """The nearest one at or above a folder, short of the top of its work tree. No work can change an ignored one."""
    folder = folder.resolve()
    for each in (folder, *folder.parents):
        manifests = (each / name for name in MANIFESTS if top in each.parents)
        if any(path.is_file() and not is_ignored(path) for path in manifests):
            name = each.relative_to(top).as_posix()
            # Any other name would mean something else in a pattern, in Markdown or to a shell.
            return Package(name, _check(top, name)) if re.fullmatch(r"[\w@.][\w@./+ -]*", name) else None
    return None


def _check(root: Path, name: str) -> str | None:
    tests = default_check.tests(root / name)
    return tests and f"cd {shlex.quote(name)} && {tests}"
