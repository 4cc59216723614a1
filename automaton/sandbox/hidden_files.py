"""Taking a repository's agent settings out of the checkout for one job, for CLIs that cannot be told to ignore them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from automaton import files

_FOLDER = "masked"


@contextmanager
def hiding(store: Path, checkout: Path, names: Sequence[str]) -> Iterator[None]:
    """Whatever the job puts in the place of one is lost."""
    present = [name for name in dict.fromkeys(names) if _in_reach(checkout, name) and os.path.lexists(checkout / name)]
    try:
        for name in present:
            (store / _FOLDER).mkdir(exist_ok=True)
            (checkout / name).rename(store / _FOLDER / quote(os.fsencode(name), safe=""))
        yield
    finally:
        if present:
            restore(store, checkout)


def restore(store: Path, checkout: Path) -> None:
    """Also after a crash, so that the files are not taken to be deleted by the maker."""
    if (folder := store / _FOLDER).is_dir():
        checkout.chmod(checkout.stat().st_mode | 0o700)
        for path in list(folder.iterdir()):
            if _in_reach(checkout, name := os.fsdecode(unquote_to_bytes(path.name))):
                files.remove(checkout / name)
                path.rename(checkout / name)
        files.remove(folder)


def _in_reach(checkout: Path, name: str) -> bool:
    return (checkout / name).parent.is_dir() and not files.through_link(checkout, str(Path(name).parent))
