"""Dependencies that automaton built, by `setup` or for a changed manifest. None changes once it is finished."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from automaton import files
from automaton.environment.package_managers import PNPM_STORE
from automaton.environment.toolchain_config import Downloads
from automaton.sandbox import dependency_masks
from automaton.sandbox.base import Loan

FOLDER = "environments"
KEPT = 6
DRAFT_SECONDS = 86_400
_RECORD = "made.json"
# Made from the base's code, so a check that found them would not be testing the candidate.
_OUTPUT = re.compile(r"(^|/)(dist|build|out|lib|target|\.next|__pycache__|\.env[^/]*|[^/]*\.tsbuildinfo)$")


class Built(msgspec.Struct):
    key: str = ""
    names: list[str] = []  # its paths in a checkout
    lent: list[int] = []  # the version of the user's own dependencies at the time
    folder: str = ""

    @property
    def loans(self) -> dict[str, Loan]:
        paths = {name: Path(self.folder, "tree", name) for name in self.names}
        return {name: Loan(path, path.name == "node_modules", path.is_file()) for name, path in paths.items()}

    def downloads(self) -> Downloads:
        return Downloads(Path(self.folder, "downloads"), filling=not self.key)


class Shelf:
    def __init__(self, store: Path) -> None:
        self.path = store / FOLDER

    def is_empty(self) -> bool:
        return not any(self.path.glob("*"))

    def find(self, key: str) -> Built | None:
        for record in self.path.glob(f"*/{_RECORD}"):
            with suppress(OSError, msgspec.DecodeError):
                built = msgspec.json.decode(record.read_bytes(), type=Built)
                if (built.key, built.folder) == (key, str(record.parent)):  # it holds its own path, so it cannot move
                    os.utime(record.parent)
                    return built
        return None

    @contextmanager
    def draft(self, on: Built | None) -> Iterator[Built]:
        """It stays only if it is finished meanwhile."""
        self.path.mkdir(parents=True, exist_ok=True)
        for path in self.surplus():
            files.remove(path)
        built = Built(folder=tempfile.mkdtemp(dir=self.path, prefix=""))
        try:
            if on:
                shutil.copytree(on.downloads().folder, built.downloads().folder, symlinks=True)
            built.downloads().folder.mkdir(exist_ok=True)
            yield built
        finally:
            if not built.key:
                files.remove(Path(built.folder))

    def surplus(self, unused_since: float = 0) -> list[Path]:
        """All but those used last, and the drafts that a crash left."""
        used = {path: path.lstat().st_mtime for path in self.path.glob("*")}
        done = sorted((path for path in used if (path / _RECORD).exists()), key=used.__getitem__, reverse=True)
        drafts = [path for path in used.keys() - done if used[path] < time.time() - DRAFT_SECONDS]
        return [*drafts, *(path for at, path in enumerate(done) if at >= KEPT or used[path] < unused_since)]


def take(built: Built, checkout: Path, untracked: Iterable[str]) -> None:
    """Move what a job left in the checkout to the shelf. No link is followed."""
    for name in (name.rstrip("/") for name in untracked):
        path = checkout / name
        if not (_OUTPUT.search(name) or files.through_link(checkout, name)) and (path.is_file() or path.is_dir()):
            (place := Path(built.folder, "tree", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, place)
            os.utime(place)  # a copy of a loan is known by its time
            built.names.append(name)
    downloads = built.downloads().folder
    for path in [downloads / PNPM_STORE, *filter(files.is_link, downloads.iterdir())]:
        files.remove(path)


def finish(built: Built, key: str, lent: list[int]) -> None:
    built.key, built.lent = key, lent
    files.write(Path(built.folder, _RECORD), msgspec.json.encode(built))


def copy_in(loans: Mapping[str, Loan], checkout: Path, seen_at: Path, built: Built) -> None:
    """Give a package manager copies of these to add to. `seen_at` is where it will see the checkout."""
    for name, loan in loans.items():
        place = checkout / name
        if files.through_link(checkout, name) or place.exists() or not place.parent.is_dir():
            continue
        if loan.source.is_dir():
            is_built = loan.source.is_relative_to(Path(built.folder).parent)
            masks = {} if is_built else dependency_masks.find_masks(loan.source)
            dependency_masks.copy_masked(loan.source, place, masks)
        else:
            shutil.copy2(loan.source, place)
        if place.name == "node_modules":
            # With another store, pnpm would start afresh, and lose what install scripts have compiled.
            store = os.fsencode((built.downloads().folder / PNPM_STORE).as_posix())
            _edit(place, ".modules.yaml", rb"""(storeDir"?: *["']?).*?(?=/v\d+["',\s])""", store)
        elif (place / "pyvenv.cfg").is_file() and seen_at / name != loan.source:
            for script in place.glob("bin/*"):  # each names its interpreter by a whole path
                own = rb"\A(#!(?:/bin/sh\n'''exec' .)?)%s" % re.escape(bytes(loan.source))
                _edit(place, f"bin/{script.name}", own, bytes(seen_at / name))


def _edit(folder: Path, name: str, pattern: bytes, new: bytes) -> None:
    """Put `new` for what follows the pattern's first group."""
    if files.through_link(folder, name) or not (path := folder / name).is_file():
        return
    if (data := re.sub(pattern, lambda found: found[1] + new, old := path.read_bytes(), count=1)) != old:
        files.write(path, data)
