"""Which dependencies a commit is given: those resolved for its manifests, else those of `setup`, else the user's."""

import re
from pathlib import Path

from automaton.config.charter import Charter
from automaton.environment import manifests
from automaton.environment.dependency_cache import Built, Shelf
from automaton.git.mirror import Mirror
from automaton.project import Project, digest
from automaton.sandbox import backends, dependency_mounts, program_mounts
from automaton.sandbox.base import Loan


class Supplies:
    def __init__(self, project: Project, store: Path, mirror: Mirror, users: dict[str, Loan]) -> None:
        self.project, self.store, self.mirror, self.users = project, store, mirror, users
        self._manifests: dict[str, dict[str, str]] = {}
        self.heads: dict[str, str] = {}  # by the commit that a run begins at, its base's tip
        self._grounds: dict[tuple[str, str], str] = {}

    def ground(self, start: str) -> str:
        """The base's last commit under waiting work. `setup` runs scripts, so it gets no commit of an agent's."""
        pair = (start, self.heads.get(start, start))
        if pair[1] != start and pair not in self._grounds:
            self._grounds[pair] = next(iter(self.mirror.git.merge_bases(*pair)), pair[1])
        return self._grounds.get(pair, start)

    def seen_at(self, charter: Charter) -> Path:
        """Where jobs see the checkout."""
        back_end = backends.chosen(charter.sandbox)
        return self.store / "checkout" if back_end and back_end.moved else self.project.root

    def shelf(self, charter: Charter) -> Shelf:
        """What is built holds whole paths, so only benches whose jobs see the same ones can share it."""
        return Shelf(self.project.store if self.seen_at(charter) == self.project.root else self.store)

    def manifests(self, commit: str) -> dict[str, str]:
        if commit not in self._manifests:
            self._manifests[commit] = manifests.of_commit(self.mirror.git, commit)
        return self._manifests[commit]

    def changed_manifests(self, start: str, commit: str) -> list[str]:
        old, new = self.manifests(start), self.manifests(commit)
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    def setup_key(self, charter: Charter, commit: str) -> str:
        """It covers the files that the command names, such as its script, and the programs."""
        command = charter.setup or ""
        named = [*re.findall(r"\w[\w./-]*", command), *(["Makefile"] if "make " in command else [])]
        scripts = self.mirror.texts(commit, tuple(named))
        programs = [path.resolve() for path in program_mounts.named_in([command], self.project.root)]
        return digest(repr((self.resolved_key(charter, commit), scripts, programs, charter.env)).encode())

    def resolved_key(self, charter: Charter, commit: str) -> str:
        return digest(repr((self.manifests(commit), charter.setup, self.seen_at(charter))).encode())

    def resolved(self, charter: Charter, commit: str) -> Built | None:
        """What was fetched for these manifests, until the user has taken them and has dependencies for them too."""
        shelf = self.shelf(charter)
        if shelf.is_empty() or not (built := shelf.find(self.resolved_key(charter, commit))):
            return None
        if not charter.setup and built.lent == dependency_mounts.version(self.users.values()):
            return built
        root, texts = self.project.root, self.mirror.texts(commit, tuple(self.manifests(commit)))
        taken = all((root / name).is_file() and (root / name).read_bytes() == data for name, data in texts.items())
        return None if taken else built

    def built(self, charter: Charter, start: str, held: str | None = None) -> Built | None:
        """The dependencies for the commit that the checkout holds, if they are not the user's."""
        found = (self.resolved(charter, held) if held else None) or self.resolved(charter, start)
        if found or (not charter.setup and self.shelf(charter).is_empty()):
            return found
        found = self.resolved(charter, ground := self.ground(start))
        return found or (self.shelf(charter).find(self.setup_key(charter, ground)) if charter.setup else None)

    def lent(self, built: Built | None) -> dict[str, Loan]:
        """What is built for a language takes the place of all that the user has for it."""
        own = built.loans if built else {}
        replaced = set(map(dependency_mounts.kind, own.values())) - {None}
        return {
            name: loan for name, loan in self.users.items() if not own or dependency_mounts.kind(loan) not in replaced
        } | own
