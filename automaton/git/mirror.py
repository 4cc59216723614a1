"""The private mirror: the needed branches of the user's repository, and every snapshot.

It is filled with copies of what they reach, never with links, so stashes and staged files stay out. Git never
garbage-collects it: the journal, not refs, names the snapshots that are still wanted, and `garbage` removes the rest.
"""

import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.errors import Refusal
from automaton.git import attributes, commit_style, lfs, object_transfer, objects
from automaton.git.command import NO_LIMIT, Git, lines, private_environment
from automaton.git.diff import SUBMODULE, Change
from automaton.git.exported_objects import ExportedObjects
from automaton.git.user_repository import UserRepo


class Survey(Struct):
    """What a commit needs beyond its own blobs."""

    submodules: dict[str, str]
    rules: attributes.Rules
    pointers: dict[str, lfs.Pointer]


def fetched_ref(branch: str) -> str:
    return f"refs/fetched/{zlib.crc32(os.fsencode(branch)):08x}"


def upstream_ref(branch: str) -> str:
    return f"{fetched_ref(branch)}-upstream"


class Mirror:
    def __init__(self, path: Path, user: UserRepo, nights: Path | None = None) -> None:
        """`nights` is the mirror that nights use, which alone has the upstreams' commits."""
        self.path, self.user, self._nights = path, user, nights
        if not path.exists():
            draft = path.with_name(f"{path.name}.new")
            files.remove(draft)
            draft.mkdir(parents=True)
            options = ("--bare", "--template=", "--initial-branch=main", f"--object-format={user.object_format}")
            Git(draft, private_environment(draft))("init", "-q", *options)
            files.write(draft / "info/attributes", attributes.OVERRULED)
            draft.rename(path)
        self.git = Git(path, private_environment(path))
        self._fetched: set[str] = set()
        self._texts: dict[tuple[str, tuple[str, ...]], dict[str, bytes]] = {}
        self._surveys: dict[str, Survey] = {}
        self.style = cache(partial(commit_style.of, self.git))

    @cached_property
    def exported(self) -> ExportedObjects:
        return ExportedObjects(self.git, object_transfer.is_partial(self.user.git_dir))

    @cached_property
    def lfs(self) -> lfs.Stores:
        return lfs.Stores(self.git, self.user.lfs_store())

    def fetch(self, branch: str, commit: str) -> None:
        ref = self.path / fetched_ref(branch)
        if commit not in self._fetched:
            if object_transfer.names_in(ref) != [commit]:
                nights = [self._nights] if self._nights and self._nights != self.path else []
                if packs := object_transfer.history(self.git, [self.user.git_dir, *nights], commit):
                    self.exported.link_first_packs(commit, packs)
                files.write(ref, f"{commit}\n".encode())
            with suppress(Refusal):  # whatever needs the files asks again, and says why they are not here
                self.complete(commit)
        self._fetched.add(commit)

    def complete(self, commit: str) -> None:
        """In a partial clone, the history has come without its files."""
        if object_transfer.is_partial(self.user.git_dir):
            object_transfer.files_of(self.git, self.user.git, commit)

    def has_change(self, start_commit: str, commit: str) -> bool:
        """Return whether both commits and the objects between them are here. A power cut can lose recent ones."""
        return self.git.succeeds("rev-list", "--quiet", "--objects", commit, f"^{start_commit}")

    def clear_locks(self) -> None:
        """Remove what a killed git left. Only the holder of the project's lock may call this."""
        for lock in [*self.path.glob("*.lock"), *self.path.glob("refs/fetched/*.lock")]:
            lock.unlink()

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        arguments = ("commit-tree", *(part for parent in parents for part in ("-p", parent)), tree)
        self._fetched.add(made := self.git.using(**self.user.identity()).line(*arguments, stdin=message.encode()))
        return made

    def pack(self, commit: str, *known: str) -> bytes:
        arguments = ("pack-objects", "-q", "--revs", "--stdout", "--window=0")
        return self.git(*arguments, stdin=lines([commit, *(f"^{each}" for each in known)]), limit=NO_LIMIT)

    def reveal_lfs(self, changes: list[Change]) -> list[str]:
        return self.lfs.reveal(changes) if (self.path / lfs.FOLDER).is_dir() else []

    def give_lfs_objects(self, commit: str) -> None:
        if (self.path / lfs.FOLDER).is_dir():
            self.lfs.hand_over(commit)

    def texts(self, commit: str, names: tuple[str, ...]) -> dict[str, bytes]:
        """Those of these files that the commit has. Links within the tree are followed."""
        if (commit, names) not in self._texts:
            found = zip(names, objects.read(self.git, [f"{commit}:{name}" for name in names]), strict=True)
            self._texts[commit, names] = {name: data for name, data in found if data is not None}
        return self._texts[commit, names]

    def survey(self, commit: str) -> Survey:
        if commit not in self._surveys:
            self.complete(commit)
            rules = attributes.Rules(self.git, commit)
            pointers = lfs.pointers(self.git, commit) if rules.lfs else {}
            self._surveys[commit] = Survey(objects.entries(self.git, commit, SUBMODULE), rules, pointers)
        return self._surveys[commit]
