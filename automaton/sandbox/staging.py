"""What every back end does around a job: its files, its environment and places for what is lent."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from automaton import files
from automaton.config.default_check import VENV_PROGRAMS
from automaton.sandbox import dependency_masks, program_mounts, windows
from automaton.sandbox.base import Cache, Job, Loan, Setting

STDIN = ".stdin"
_MADE = "places"
# Node's tools write these. Where a lent folder cannot be overlaid, they are the only writable places in it.
CACHES = (".vite", ".vite-temp", ".cache", ".tmp")
_ALWAYS = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",  # older macOS has no C.UTF-8
    "CI": "true",
    "UV_NO_SYNC": "1",
    "npm_config_update_notifier": "false",
}
# With no network, pnpm can neither fetch the version that package.json names nor install before it runs a script.
_PNPM = {
    "npm_config_manage_package_manager_versions": "false",
    "pnpm_config_verify_deps_before_run": "false",
    "pnpm_config_pm_on_fail": "ignore",
}


def give(folder: Path, job: Job) -> None:
    files.empty(folder)
    for name, data in {**job.files, STDIN: job.stdin}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        (folder / name).chmod(0o700)


def environment(setting: Setting, job: Job, root: Path, home: Path) -> dict[str, str]:
    """All that a job's environment holds. `root` is where it sees the checkout."""
    venvs = [name for name, loan in setting.loans.items() if "/" not in name and (loan.source / "pyvenv.cfg").exists()]
    folders = [str(root / name / VENV_PROGRAMS) for name in venvs]
    folders += map(str, setting.path)
    folders += [] if files.WINDOWS else program_mounts.search_path(setting.programs + job.programs)
    own = {"HOME": str(home), "PATH": os.pathsep.join(folders)}
    own |= {name: os.environ[name] for name in {"TZ"} & set(os.environ)}
    own |= {} if job.colour else {"NO_COLOR": "1"}
    if setting.import_roots:
        own["PYTHONPATH"] = os.pathsep.join(str(root / name) for name in setting.import_roots)
    own |= _PNPM if any(program.stem == "pnpm" for program in setting.programs) else {}
    return _ALWAYS | own | setting.env | job.env


@contextmanager
def places(setting: Setting, wanted: Mapping[str, Loan]) -> Iterator[list[str]]:
    """Make an empty file or folder in the checkout for each loan, or its copy, and take them away afterwards.

    Yields the names that are still to be filled. What a commit holds is never covered, and no link in it is followed.
    """
    checkout, ready, made = setting.checkout, [], dict[Path, Loan | None]()
    for name, loan in wanted.items():
        above = [*reversed(Path(name).parents)]
        if files.through_link(checkout, name) or any((checkout / path).is_file() for path in (*above, Path(name))):
            continue
        if not (checkout / name).exists():
            made |= {path: None for path in above if not (checkout / path).exists()} | {Path(name): loan}
        elif any((checkout / name).iterdir()):
            continue
        ready += [] if loan.copied else [name]
    if made:  # first, so that after a crash they are not taken for the maker's edits
        (setting.store / _MADE).write_bytes(b"\0".join(map(bytes, made)))
    try:
        for path, its_loan in made.items():
            if not its_loan or its_loan.source.is_dir():
                (checkout / path).mkdir(exist_ok=True)
            else:
                shutil.copy2(its_loan.source, checkout / path) if its_loan.copied else (checkout / path).touch()
        yield ready
    finally:
        clear_places(setting.store, checkout)


@contextmanager
def cache(wanted: Cache | None, copy: bool = True) -> Iterator[None]:
    """Fill a job's cache. What a crash leaves at its path is never taken for its source."""
    if not wanted or not wanted.source:
        if wanted:
            wanted.path.mkdir(parents=True, exist_ok=True)
        yield
        return
    path, source = wanted.path, wanted.source
    files.remove(path)
    if wanted.keep and source.is_dir():
        source.rename(path)
    elif copy and source.is_dir():
        with suppress(shutil.Error):  # a socket or a pipe that a build left
            shutil.copytree(source, path, symlinks=True)
    path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        path.rename(source) if wanted.keep else files.remove(path)


def clear_places(store: Path, checkout: Path) -> None:
    if (record := store / _MADE).exists():
        for name in reversed(os.fsdecode(record.read_bytes()).split("\0")):
            with suppress(OSError):
                if name and not files.through_link(checkout, name):
                    (checkout / name).rmdir() if (checkout / name).is_dir() else (checkout / name).unlink()
        record.unlink()


def private_copy(store: Path, name: str, source: Path, masks: dependency_masks.Masks) -> Path:
    """Return a copy of `source` with `masks` applied. It is made again when either has changed."""
    directory = store / "copies" / name.replace("/", "%")
    version = ascii((source.stat().st_mtime_ns, sorted(masks.items())))
    copy = directory / sha256(version.encode()).hexdigest()[:16]
    if not copy.exists():
        files.remove(directory)
        temporary_path = directory / "draft"
        dependency_masks.copy_masked(source, temporary_path, masks, windows.links_among if files.WINDOWS else None)
        for cache in CACHES:
            if files.is_link(temporary_path / cache) or not (temporary_path / cache).is_dir():
                files.empty(temporary_path / cache)
        temporary_path.rename(copy)
    return copy


def remove_private_copies(store: Path) -> None:
    files.remove(store / "copies")


def list_empty_caches(copy: Path) -> list[str]:
    """Return the cache directories of a private copy, except those that `setup` or `read_paths` has filled."""
    return [cache for cache in CACHES if not any((copy / cache).glob("*"))]
