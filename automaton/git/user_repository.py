"""The user's repository. Here it gains objects and automaton/ branches; only `landing` moves another branch."""

import os
from codecs import BOM_UTF8
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.git import discovery, ref_transaction
from automaton.git.command import Git, GitError, quoted, users_environment
from automaton.git.ref_transaction import Guard, Intent
from automaton.text import is_utf8

PREFIX = "automaton/"
TRAILER = "Automaton-Work"  # in each commit that automaton makes
MODELS = "Automaton-Models"
SQUASHED = "Automaton-Squashed"  # names the tip of a proposal that `accept --squash` took


class Branches(Struct):
    tips: dict[str, str] = {}
    checked_out: set[str] = set()
    current: str | None = None
    default: str | None = None
    upstreams: dict[str, tuple[str, str]] = {}  # the remote, and the ref there
    behind: dict[str, str] = {}  # the local tips of those for which `tips` has their upstream's

    def base(self, named: str | None) -> str:
        """What work builds on. Empty if none is named and there is no default branch."""
        return named or self.default or ""


class UserRepo:
    def __init__(self, folder: Path) -> None:
        self.here = Git(folder, users_environment())
        found = discovery.find(self.here)
        self.object_format, self.git_dir, self.root = found.object_format, found.git_dir, found.root
        self.top, self._index = found.top, found.index
        self.git = Git(self.root, self.here.env)

    def branches(self) -> Branches:
        shape = "--format=%(refname)%00%(objectname)%00%(symref)%00%(HEAD)%00%(if)%(worktreepath)%(then)*%(end)"
        shape += "%00%(upstream:remotename)%00%(upstream:remoteref)"
        found, remote_default = Branches(), ""
        for row in self.here.line("for-each-ref", shape, "refs/heads", "refs/remotes/origin/HEAD").split("\n"):
            ref, commit, target, current, checked_out, remote, there = (row or "\0" * 6).split("\0")
            if (name := ref.removeprefix("refs/heads/")) == ref:
                remote_default = target.removeprefix("refs/remotes/origin/")
                continue
            found.tips[name] = commit
            if there and remote != ".":
                found.upstreams[name] = (remote, there)
            found.checked_out |= {name} if checked_out else set()
            found.current = name if current == "*" else found.current
        choices = (remote_default, "main", "master", "trunk", found.current)
        found.default = next((name for name in choices if name in found.tips and is_utf8(name)), None)
        return found

    def tracked(self, folder: str, memo: Path) -> set[str]:
        """What git tracks at or under a folder, in lower case, as a file system that ignores case would see it.

        The answer is kept in `memo` until the index changes, since a large index is slow to read.
        """
        stat = self._index.stat() if self._index.exists() else None
        version = f"{folder} {stat and (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)}\0".encode()
        if not memo.exists() or not (known := memo.read_bytes()).startswith(version):
            files.write(memo, known := version + self.git("ls-files", "-z", "--", f":(icase){folder}"))
        return set(os.fsdecode(known).lower().split("\0")[1:-1])

    def work_tree_of(self, listed: str) -> str:
        """Git takes the main work tree to be where its git directory is, which a separate one is not."""
        is_main = listed and Path(listed) in (self.git_dir, self.git_dir.parent) and self._index.parent == self.git_dir
        return str(self.root) if is_main else listed

    def ignored(self) -> list[str]:
        return self.git.names("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")

    def ignores(self, path: Path) -> bool:
        return self.here.succeeds("check-ignore", "-q", str(path))

    def has_uncommitted_changes(self) -> bool:
        return bool(self.here("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules"))

    @cached_property
    def _settings(self) -> dict[str, str]:
        out = self.git.attempt(
            "config", "-z", "--get-regexp", r"^((user|author|committer)\.(name|email)|core\.excludesfile|lfs\.storage)$"
        ).out
        return dict(entry.partition("\n")[::2] for entry in os.fsdecode(out).split("\0"))

    def identity(self) -> dict[str, str]:
        """The operator's, from where git itself would take it."""
        found, last = {}, {"name": "automaton", "email": os.environ.get("EMAIL") or "automaton@localhost"}
        for who, part in product(("author", "committer"), last):
            configured = self._settings.get(f"{who}.{part}") or self._settings.get(f"user.{part}")
            variable = f"GIT_{who}_{part}".upper()
            found[variable] = os.environ.get(variable) or configured or last[part]
        return found

    def lfs_store(self) -> Path:
        return self.git_dir / (self._settings.get("lfs.storage") or "lfs")

    def signs(self) -> bool:
        return self.git.attempt("config", "--type=bool", "commit.gpgSign").out.strip() == b"true"

    def reading(self, mirror: Path) -> Git:
        """It also sees a mirror's commits. Nothing may be written through it, since git would not store those."""
        if not (objects := mirror / "objects").is_dir():
            return self.git
        return self.git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(objects))

    def excludes(self) -> bytes:
        """The user's ignore rules that are not in the tree."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
        own = self.root / os.path.expanduser(self._settings.get("core.excludesfile", default))
        paths = [own, self.git_dir / "info/exclude"]
        return b"\n".join(path.read_bytes().removeprefix(BOM_UTF8) for path in paths if path.is_file())

    def receive(self, pack: bytes) -> None:
        self.git("-c", "core.fsync=committed", "unpack-objects", "-q", "--strict", stdin=pack)

    def move(self, branch: str, commit: str, expected: str | None) -> None:
        assert branch.startswith(PREFIX)
        update = ("update-ref", "--no-deref", "-m", "automaton: proposed", f"refs/heads/{branch}")
        with self.guard.declared(Intent(os.fsencode(f"refs/heads/{branch}"))):
            self.git.using(**self.identity())(*update, commit, expected or "")

    def delete(self, branch: str, expected: str) -> bool:
        assert branch.startswith(PREFIX)
        with suppress(GitError), self.guard.declared(Intent(os.fsencode(ref := f"refs/heads/{branch}"))):
            self.git("update-ref", "--no-deref", "-d", ref, expected)
            return True
        return False

    @property
    def guard(self) -> Guard:
        return Guard(self.git.using(**self.identity()), self.git_dir, self.work_tree_of)

    def mend(self) -> None:
        if (self.git_dir / ref_transaction.NOTE).exists():
            self.guard.mend()
