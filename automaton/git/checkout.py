"""The private checkout that agents and checks work in. It is kept between runs, so only differences are written.

Git runs on it with the mirror as its directory and an index of its own. The `.git` inside it is a `prop`.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from automaton import files
from automaton.domain.work_state import Edits
from automaton.errors import Refusal
from automaton.git import attributes, ignored, job_index, large_files, lfs, temporary_git_dir
from automaton.git.change_tracker import SCRUB_LIMIT, Traces
from automaton.git.command import GitError
from automaton.git.mirror import Mirror
from automaton.text import decode, one_line

_DEBRIS = b"\n__pycache__/\n*.pyc\n.pytest_cache/\n"


class Checkout:
    def __init__(self, folder: Path, mirror: Mirror) -> None:
        self.path, self.index, self.mirror = folder / "checkout", folder / "index", mirror
        self.path.mkdir(parents=True, exist_ok=True)
        self.git = mirror.git.using(GIT_WORK_TREE=str(self.path), GIT_INDEX_FILE=str(self.index))
        settings = {"core.eol": "lf", "core.safecrlf": "false", **lfs.as_filter(*mirror.lfs.both)}
        self.git = self.git.configured(settings.items())
        self.git.cwd = self.path
        self._converted = mirror.path / "info/converted"  # by which rules the files were written, if by any
        self.commit: str | None = None  # what the index holds, if that is known
        self._touched = True  # whether the files may differ from the index
        self.submodules: Iterable[str] = ()
        self._traces = Traces(self.path, folder / "mark")
        if not self._traces.mark.exists():
            self._traces.begin(None)
        self._excludes = b""
        self._mounted_paths: tuple[str, ...] = ()
        self._mounted_names: tuple[str, ...] = ()
        self._has_job_index = False  # whether `.git/index` began as a copy of the current index
        self.omitted_paths: list[str] = []  # new files that the latest snapshot does not hold

    def exclude(self, folders: Iterable[str], names: Iterable[str]) -> None:
        """Keep these folders, files of these names, and whatever the user ignores, out of snapshots."""
        self._mounted_paths = tuple(folders)
        self._mounted_names = tuple(names)
        patterns = [*(f"/{path}" for path in self._mounted_paths), *self._mounted_names]
        lent = "".join("\n" + re.sub(r"([\\*?\[ #!])", r"\\\1", pattern) for pattern in patterns)
        self._excludes = self.mirror.user.excludes() + _DEBRIS + os.fsencode(lent) + b"\n"
        files.write(self.mirror.path / "info/exclude", self._excludes)

    def reset(self, commit: str) -> None:
        """Make the files exactly this commit."""
        self._has_job_index = False
        if commit != self.commit:
            self._obey(commit)
        try:
            held = self.commit or self._traces.began_at  # an earlier night may have left them untouched
            if (self._touched and self._traces.collect()) or not held or not self.index.exists():
                self._traces.discard_files()  # so that git writes them anew, whatever it can see of their state
                self._read_tree("--reset", commit)
                self._clean()
            elif commit != self.commit:
                self._read_tree("-m", held, commit)
        except (GitError, OSError, RecursionError):
            self._traces.discard_all()
            self.index.unlink(missing_ok=True)
            self.clear_locks()
            self._read_tree("--reset", commit)
        self.commit, self._touched = commit, False

    def clear_locks(self) -> None:
        self.index.with_suffix(".lock").unlink(missing_ok=True)

    def hand_over(self, head: str, writable: bool) -> None:
        """Ready the checkout for a process, whose git sees `head` as the last commit."""
        if writable:
            self.touch()
        self._has_job_index = writable
        temporary_git_dir.make(
            self.path / ".git", self.mirror, head, self.index, self._excludes, self._converted.exists()
        )

    def touch(self) -> None:
        """The files are about to be edited."""
        if not self._touched:
            self._traces.begin(self.commit)
        self._touched = True

    def snapshot(self, start: str) -> str:
        """Commit the files on top of `start`, and remove all that the commit does not hold."""
        self.touch()
        before, self.commit = self.commit or start, None
        index_data = job_index.read_index(self.path) if self._has_job_index else b""
        self._has_job_index = False
        try:
            self._traces.collect()
        except OSError:
            self._traces.unlock()
            self._traces.collect()
        self.omitted_paths = list(self._traces.removed_paths)
        large_files.take_out(self.git, start, self._traces.files)
        self._traces.normalise(lambda name: self.git.blob(start, name) or b"")
        self._traces.has_new_names |= self._has_edited_ignore_rules()
        if self._converted.exists() or self._has_line_ends_to_convert(start):
            snapshot = self._commit_converted(start, before, index_data)
        else:
            if self._traces.has_new_names:
                self._stage_all(before, index_data)
            snapshot = self._commit(start, "--all")
        if self._traces.has_new_names:
            self._clean()
        self.commit, self._touched = snapshot, False
        return snapshot

    def settle(self, changed: Iterable[str]) -> None:
        """After a snapshot that changes these paths, leave the files as a merge of it would."""
        if not self._touched and self._traces.age(changed):
            self.git("update-index", "-q", "--refresh")

    def replay(self, edits: Edits, start: str) -> str | None:
        """Earlier edits as a commit on `start`, or None if they no longer apply."""
        if edits.start == start:
            return edits.snapshot
        self.reset(start)
        self.touch()
        self.commit = None  # applying changes the index too
        patch = self.git("diff-tree", "-p", "--binary", "--full-index", edits.start, edits.snapshot)
        return self.snapshot(start) if self.git.succeeds("apply", "--3way", stdin=patch) else None

    def merge(self, bases: Sequence[str], ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged files as a commit on `ours`, and those that conflict, which have git's markers in it."""
        for commit in (*bases, theirs):
            self.mirror.complete(commit)
        self.reset(ours)
        self.touch()
        self.commit = None
        done = self.git.attempt("merge-recursive", *bases, "--", ours, theirs)
        conflicts = list(dict.fromkeys(row.partition("\t")[2] for row in self.git.names("ls-files", "-uz")))
        if conflicts:
            self.git("add", "--all")
        elif done.code:
            raise GitError(f"git could not merge: {one_line(decode(done.err + done.out))}")
        return self.mirror.commit(self.git.line("write-tree"), [ours], "Merged\n"), conflicts

    def with_files_of(self, other: str, paths: Iterable[str]) -> None:
        """Put in another commit's versions of these files."""
        self.touch()
        self._restore(other, paths)

    def _stage_all(self, previous_commit: str, index_data: bytes) -> None:
        """Stage the files. `index_data` is the agent's index, which shows `git add -f` and `git rm --cached`."""

        def load_job_paths() -> set[str]:
            return job_index.parse_paths(index_data, self.mirror.user.object_format) or set()

        untracked_paths = set[str]()
        if self._has_edited_ignore_rules() and (job_paths := load_job_paths()):
            untracked_paths = ignored.untrack_files(self.git, job_paths)

        def is_excluded(path: str) -> bool:
            return path in untracked_paths or self._is_mounted(path)

        omitted_paths = ignored.stage_all(self.git, previous_commit, is_excluded, load_job_paths)
        self.omitted_paths += ignored.summarise_paths(omitted_paths)

    def _has_edited_ignore_rules(self) -> bool:
        return any(f"/{path}".endswith("/.gitignore") for path in self._traces.files)

    def _is_mounted(self, path: str) -> bool:
        is_inside_mount = any(f"{path}/".startswith(f"{mounted}/") for mounted in self._mounted_paths)
        return is_inside_mount or path.rpartition("/")[2] in self._mounted_names

    def _obey(self, commit: str) -> None:
        """Convert files as this commit asks. Git rewrites none for a new rule or a new LFS object, so then all go."""
        found = self.mirror.survey(commit)
        terms = (found.rules.files, self.mirror.lfs.lacking(found.pointers))
        wanted = sha256(ascii(terms).encode()).digest() if found.rules.converts else b""
        self._set_attributes(found.rules.converts)
        if wanted != (self._converted.read_bytes() if self._converted.exists() else b""):
            self.index.unlink(missing_ok=True)
            self._traces.discard_all()
            if wanted:
                files.write(self._converted, wanted)
            else:
                self._converted.unlink()

    def _set_attributes(self, obeyed: bool) -> None:
        path, wanted = self.mirror.path / "info/attributes", attributes.OBEYED if obeyed else attributes.OVERRULED
        if not path.exists() or path.read_bytes() != wanted:
            files.write(path, wanted)

    def _has_line_ends_to_convert(self, start: str) -> bool:
        paths = [self.path / name for name in self._traces.files] if self.mirror.survey(start).rules.normalises else []
        small = (path for path in paths if not path.is_symlink() and path.stat().st_size < SCRUB_LIMIT)
        return any(b"\r\n" in path.read_bytes() for path in small)

    def _commit_converted(self, parent: str, before: str, index_data: bytes) -> str:
        """As `git add` would. What was touched is then written anew, so that what is checked is what is delivered."""
        self._set_attributes(True)
        self._stage_all(before, index_data)
        # A file that was committed against its own rules looks changed to git, though nobody has changed it.
        differing = self.git.names("diff-index", "--cached", "-z", "--name-only", "--diff-filter=M", before)
        touched = set(self._traces.files)
        if same := [name for name in differing if name not in touched and self._is_as_written(before, name)]:
            self._restore(before, same, "--staged")
        snapshot = self._commit(parent)
        for path in (self.path / name for name in touched):
            if not path.is_symlink():
                os.utime(path, (0, 0))
        self._obey(snapshot)
        self._read_tree("--reset", snapshot)
        return snapshot

    def _is_as_written(self, commit: str, name: str) -> bool:
        with suppress(Refusal):
            path = self.path / name
            return not path.is_symlink() and self.git("cat-file", "--filters", f"{commit}:{name}") == path.read_bytes()
        return False

    def _restore(self, source: str, paths: Iterable[str], *options: str) -> None:
        restore = ("restore", f"--source={source}", *options, "--pathspec-from-file=-", "--pathspec-file-nul")
        self.git("--literal-pathspecs", *restore, stdin=b"\0".join(map(os.fsencode, paths)))

    def _commit(self, parent: str, *options: str) -> str:
        # The mirror's HEAD is detached and means nothing. Through it, one git process does the work of three.
        head = self.mirror.path / "HEAD"
        with head.open("r+", newline="") as file:  # in place, so that a crash cannot leave the mirror without one
            file.write(f"{parent}\n")
        self.git.using(**self.mirror.user.identity())("commit", *options, "--allow-empty", "-qnm", "Candidate")
        return head.read_text().strip()

    def _clean(self) -> None:
        self.git("clean", "-ffdxq")
        for name in self.submodules:  # git does not look inside their folders
            if not files.through_link(self.path, name) and (self.path / name).is_dir():
                files.empty(self.path / name)

    def _read_tree(self, *arguments: str) -> None:
        self.git("-c", "checkout.workers=0", "read-tree", "-u", *arguments)
