"""What a process touched in the checkout, including all that git does not see: modes, times, pipes, nested `.git`."""

import os
import stat
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from automaton import files, process, secrets
from automaton.git import directory_listing
from automaton.text import decode, one_line

GIT_FOLDERS = ("objects/info", "refs", "info")
SCRUB_LIMIT = 64 << 20  # a larger file is left to the gates


class Traces:
    def __init__(self, root: Path, mark: Path) -> None:
        self.root, self.mark = root, mark
        self._listing = mark.with_name("listing")
        self.files: list[str] = []
        self.removed_paths: list[str] = []  # what `collect` removed because git cannot hold it
        self.has_new_names = True  # or lost ones

    @cached_property
    def _allowed(self) -> int:
        """What the umask leaves. `os.umask` reads it only by setting it, for every thread."""
        (probe := self.mark.with_name("mode")).unlink(missing_ok=True)
        probe.touch(0o777)
        mode = probe.stat().st_mode
        probe.unlink()
        return mode & 0o777

    @property
    def began_at(self) -> str | None:
        return self.mark.read_text().partition(" ")[0] or None

    def begin(self, commit: str | None) -> None:
        """From now on, with the files at this commit.

        The mark is timed by the file system's own clock, and counts its own tick as later.
        """
        self.mark.unlink(missing_ok=True)  # some file systems flush a file that is cut short
        if files.WINDOWS:
            directory_listing.record(self.root, self._listing)
        self.mark.write_text(f"{commit or ''} {self._top()}")
        before = self.mark.stat().st_mtime_ns - 1
        os.utime(self.mark, ns=(before, before))
        if self.mark.stat().st_mtime_ns > before:  # a file system with coarse times rounded it up
            os.utime(self.mark, ns=(before - 2 * 10**9,) * 2)

    def collect(self) -> bool:
        """Returns whether anything was touched. Removes what git cannot hold, and gives folders their usual mode."""
        self.root.chmod(self._allowed | stat.S_IRWXU)
        files.empty(self.root / ".git", GIT_FOLDERS)
        found = self._changed()
        self.removed_paths = []
        self.files, self.has_new_names = [], not self.mark.read_text().endswith(f" {self._top()}")
        for name in found:
            if name == ".git" or "/.git/" in f"/{name}":
                continue
            mode = os.lstat(path := f"{self.root}/{name}").st_mode
            if name.endswith("/.git") or not (stat.S_ISDIR(mode) or stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                files.remove(Path(path))
                self.removed_paths.append(name)
            elif stat.S_ISDIR(mode):
                os.chmod(path, self._allowed | stat.S_IRWXU)
                self.has_new_names = True
            else:
                self.files.append(name)
        return bool(self.files or self.has_new_names)

    def unlock(self) -> None:
        """Give the owner back the rights that a process took away. No link is followed."""
        if files.WINDOWS:
            files.unlock(self.root)
        else:
            _system("chmod", "-R", "u+rwX", str(self.root), cwd=self.root.parent)

    def discard_all(self) -> None:
        """However deep or locked."""
        self.unlock()
        if files.WINDOWS:
            files.remove(self.root)
        else:
            _system("rm", "-rf", str(self.root), cwd=self.root.parent)
        self.root.mkdir()

    def discard_files(self) -> None:
        for name in self.files:
            (self.root / name).unlink()

    def normalise(self, original: Callable[[str], bytes]) -> None:
        """Make the touched files as git would write them, and take out lent credentials that their originals lack."""
        since = self.mark.stat().st_mtime_ns
        for name in self.files:
            if not stat.S_ISREG((found := (path := self.root / name).lstat()).st_mode):
                continue
            mode = self._allowed & (0o777 if found.st_mode & stat.S_IXUSR else 0o666)
            if stat.S_IMODE(found.st_mode) != mode:
                path.chmod(mode)
            if not since - 10**9 < found.st_mtime_ns <= time.time_ns():
                os.utime(path)
            if (
                secrets.any_lent()
                and found.st_size < SCRUB_LIMIT
                and (held := secrets.lent_in(data := path.read_bytes()))
            ):
                for value in (value for value in held if value not in original(name)):
                    path.write_bytes(data := data.replace(value, secrets.REMOVED.encode()))

    def age(self, changed: Iterable[str]) -> bool:
        """A file that was touched but not changed must not look newer than the changes, or a build could skip it."""
        changed = set(changed)
        if not (same := [self.root / name for name in self.files if name not in changed]):
            return False
        edited = [self.root / name for name in changed if not files.through_link(self.root, name)]
        first = min((path.stat().st_mtime_ns for path in edited if path.is_file()), default=None)
        newer = [path for path in same if first and os.path.lexists(path) and path.lstat().st_mtime_ns >= first]
        for path in newer:
            os.utime(path, ns=((first or 0) - 10**9,) * 2, follow_symlinks=files.WINDOWS)  # it has no other way
        return bool(newer)

    def _changed(self) -> list[str]:
        if files.WINDOWS:
            return directory_listing.changed(self.root, self._listing)
        # A process can set a file's modification time, but not its change time.
        found = _system("find", ".", "-mindepth", "1", "-cnewer", str(self.mark), "-print0", cwd=self.root)
        return [os.fsdecode(each[2:]) for each in found.split(b"\0")[:-1]]

    def _top(self) -> str:
        """The root's own time says nothing, since mount points come and go in it."""
        with os.scandir(self.root) as entries:
            names = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries if entry.name != ".git"]
        return sha256(repr(sorted(names)).encode()).hexdigest()


def _system(*argv: str, cwd: Path) -> bytes:
    done = process.run(argv, env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}, cwd=cwd)
    if done.code:
        raise OSError(one_line(decode(done.err)))
    return done.out
