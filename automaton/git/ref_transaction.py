"""Changing a ref in the user's repository so that a git that dies, or fills the disk, leaves nothing half done.

What is about to happen is noted in the git directory. Whoever finds a note with no holder takes away that git's lock
files, and then either puts the files back or, if they were all written, moves the branch after them.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from automaton import files
from automaton.errors import Refusal
from automaton.git.command import NO_LIMIT, Git, GitError
from automaton.process import orphans

NOTE, GUARD = "automaton-intent", "automaton-guard"
WAIT_SECONDS = 120
BLOCK = 512  # a write that is cut short ends on a multiple of this
CLOCK_SLACK = 2  # seconds by which a process's start may be misjudged
_SHARED_LOCKS = ("packed-refs.lock", "packed-refs.new", "reftable/tables.list.lock")
_WORK_TREES_LOCKS = ("index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock", "reftable/tables.list.lock")
Stamp = tuple[int, int, int] | None


class Intent(Struct):
    ref: bytes
    old: str = ""
    new: str = ""
    why: str = ""
    stamps: dict[bytes, Stamp] = {}  # where the branch is checked out: each file that is to change, as it was
    folders: list[bytes] = []  # and those that git is to make, the innermost first


def of_move(there: Git | None, ref: str, old: str, new: str, why: str) -> Intent:
    found = Intent(os.fsencode(ref), old, new, why)
    if there:
        names = there.differing(old, new)
        found.stamps = {os.fsencode(name): _stamp(there.cwd, name) for name in names}
        folders = {folder for name in names for folder in Path(name).parents[:-1]}
        found.folders = [bytes(each) for each in sorted(folders, reverse=True) if not _is_folder(there.cwd, each)]
    return found


class Guard:
    def __init__(self, git: Git, git_dir: Path, work_tree_of: Callable[[str], str]) -> None:
        self.git, self.git_dir, self._work_tree_of = git, git_dir, work_tree_of

    def place_of(self, ref: str) -> tuple[str, Git | None]:
        """A branch's tip, and the work tree that has it checked out."""
        tip, _, place = self.git.line("for-each-ref", "--format=%(objectname) %(worktreepath)", ref).partition(" ")
        place = self._work_tree_of(place)
        return tip, Git(Path(place), self.git.env) if os.path.isdir(place) else None

    @contextmanager
    def declared(self, intent: Intent) -> Iterator[None]:
        """An error inside is mended at once. If that fails too, GitError says so, and the note stays."""
        with orphans.lock(self.git_dir / GUARD, WAIT_SECONDS) as free:
            if not free:
                raise GitError("Another command is moving a branch of this repository. Try again after it.")
            self._mend()
            files.write(self.git_dir / NOTE, msgpack.encode(intent), durable=True)
            try:
                yield
            except Refusal:
                self._mend()
                raise
            (self.git_dir / NOTE).unlink()

    def mend(self) -> None:
        with orphans.lock(self.git_dir / GUARD, 0) as free:
            if free:
                self._mend()

    def _mend(self) -> None:
        if not (note := self.git_dir / NOTE).exists():
            return
        with suppress(DecodeError):
            intent = msgpack.decode(note.read_bytes(), type=Intent)
            ref = os.fsdecode(intent.ref)
            try:
                tip, there = self.place_of(ref)
                _unlock(self.git, self.git_dir, _locks(self.git_dir, ref, there), note.stat().st_mtime)
                if intent.stamps and there and tip == intent.old:
                    _settle(there, ref, intent)
            except (GitError, OSError) as error:
                cut = f"A move of {ref.removeprefix('refs/heads/')} was cut short, and cannot be mended yet"
                raise GitError(f"{cut}: {str(error).rstrip('.')}. The next command tries again.") from None
        note.unlink()


def _locks(git_dir: Path, ref: str, there: Git | None) -> list[Path]:
    """Those that a move of this ref takes. No other work tree's are among them."""
    found = [git_dir / name for name in (f"{ref}.lock", *_SHARED_LOCKS)]
    if there:
        own = Path(there.line("rev-parse", "--absolute-git-dir"))
        found += [own / name for name in _WORK_TREES_LOCKS]
    return found


def _unlock(git: Git, git_dir: Path, locks: list[Path], since: float) -> None:
    """A lock file does not say whose it is. One is taken for ours if it is new enough and no live git can own it."""
    for path in locks:
        with suppress(FileNotFoundError, NotADirectoryError):
            if (made := path.stat().st_mtime) >= since:
                if pid := _git_at_work(git, git_dir, made):
                    raise GitError(f"{path} may belong to the git with process id {pid}")
                path.unlink()


def _git_at_work(git: Git, git_dir: Path, by: float) -> int | None:
    import psutil

    listed = git.line("worktree", "list", "--porcelain").split("\n")
    roots = [git_dir, git.cwd, *(Path(row.removeprefix("worktree ")) for row in listed if row.startswith("worktree "))]
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            may_own = each.name().removesuffix(".exe") == "git" and each.create_time() <= by + CLOCK_SLACK
            if may_own and any(map(Path(each.cwd()).is_relative_to, roots)):
                return each.pid
    return None


def _settle(git: Git, ref: str, intent: Intent) -> None:
    """Git writes the files, then the index, then the ref."""
    before = {os.fsdecode(name): stamp for name, stamp in intent.stamps.items()}
    touched = [name for name, stamp in before.items() if _stamp(git.cwd, name) != stamp]
    behind, staged = (
        before.keys() & git.names("diff-index", "--cached", "-z", "--name-only", "--no-renames", commit, "--")
        for commit in (intent.new, intent.old)
    )
    if not behind or (staged == before.keys() and set(touched) - behind):  # the user may have staged more since
        git("update-ref", "-m", f"automaton {intent.why}", ref, intent.new, intent.old)
    else:
        _put_back(git, intent, before, [name for name in touched if name not in staged])


def _put_back(git: Git, intent: Intent, before: dict[str, Stamp], touched: list[str]) -> None:
    """Remove what git wrote and the folders that it made, then write the old files where nothing is in the way."""
    for name in touched:
        if _stamp(git.cwd, name) and _is_gits(git, name, intent):
            files.remove(git.cwd / name)
    for folder in map(os.fsdecode, intent.folders):
        with suppress(OSError):
            if _is_folder(git.cwd, Path(folder)):
                (git.cwd / folder).rmdir()
    lost = [name for name in touched if before[name] and not _stamp(git.cwd, name) and _has_room(git.cwd, name)]
    if lost := sorted(set(lost).intersection(git.names("ls-files", "-z"))):
        git("checkout-index", "-z", "--stdin", stdin=b"\0".join(map(os.fsencode, lost)))


def _is_gits(git: Git, name: str, intent: Intent) -> bool:
    """Whether a file holds the new version, or either one torn. Anything else is the user's, from after the crash."""
    path = git.cwd / name
    is_link = path.is_symlink()
    data = os.readlink(bytes(path)) if is_link else path.read_bytes()
    for commit in (intent.new, intent.old):
        whole = git.attempt("cat-file", "blob" if is_link else "--filters", f"{commit}:{name}", limit=NO_LIMIT)
        is_torn = len(data) % BLOCK == 0 and len(data) < len(whole.out) and whole.out.startswith(data)
        if not whole.code and (is_torn or (commit, whole.out) == (intent.new, data)):
            return True
    return False


def _is_folder(root: Path, name: Path) -> bool:
    return os.path.isdir(root / name) and not files.through_link(root, str(name))


def _has_room(root: Path, name: str) -> bool:
    return not os.path.lexists(root / name) and not any(_stamp(root, str(each)) for each in Path(name).parents[:-1])


def _stamp(root: Path, name: str) -> Stamp:
    """None where there is no file or link."""
    with suppress(OSError):
        found = (root / name).lstat()
        if not stat.S_ISDIR(found.st_mode) and not files.through_link(root, str(Path(name).parent)):
            return found.st_ino, found.st_size, found.st_ctime_ns
    return None
