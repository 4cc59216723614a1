"""What `sandbox: off` needs besides on Windows."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from automaton import files
from automaton.sandbox.base import Setting

_FOLDERS = {"APPDATA": "AppData/Roaming", "LOCALAPPDATA": "AppData/Local", "TEMP": "Temp", "TMP": "Temp"}


def profile(home: Path) -> dict[str, str]:
    """Make the empty home a profile: programs look for these folders, not for HOME."""
    for folder in _FOLDERS.values():
        (home / folder).mkdir(parents=True, exist_ok=True)
    folders = {name: str(home / folder) for name, folder in _FOLDERS.items()}
    # Python would write to a pipe in the local code page.
    user = {"USERPROFILE": str(home), "USERNAME": os.environ.get("USERNAME", "automaton"), "PYTHONIOENCODING": "utf-8"}
    return folders | user


def links_among(folder: str, names: list[str]) -> list[str]:
    """Those that a copy leaves out for `relink`."""
    return [name for name in names if files.is_link(path := Path(folder, name)) and path.is_dir()]


def relink(setting: Setting) -> None:
    """A workspace's junctions hold whole paths into the project. In a lent copy they must lead into the checkout."""
    for name, loan in setting.loans.items():
        for link in _links(loan.source, loan.source.stat().st_mtime_ns) if loan.scratch else ():
            place, to = setting.checkout / name / link.relative_to(loan.source), link.resolve()
            to = setting.checkout / to.relative_to(setting.project) if to.is_relative_to(setting.project) else to
            reachable = not files.through_link(setting.checkout, str(place.relative_to(setting.checkout)))
            if reachable and place.parent.is_dir() and to.is_dir() and not place.exists():
                files.link_folder(place, to)


@cache
def _links(source: Path, _version: int) -> list[Path]:
    return list(_walk(source))


def _walk(source: Path) -> Iterator[Path]:
    for folder, inner, _ in os.walk(source):
        for name in links_among(folder, inner):
            inner.remove(name)
            yield Path(folder, name)
