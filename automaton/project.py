"""One project: its repository, its control files, its part of the journal and its folder in the home."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from hashlib import sha256
from math import inf
from pathlib import Path

from msgspec import structs

from automaton import files, harness, model_assignment, ownership
from automaton.config import charter, home_directory, project_directory, rules
from automaton.config import models as model_config
from automaton.config.cache import cached
from automaton.config.loader import Control, load, read_fallbacks
from automaton.domain.run import Trouble
from automaton.domain.work_state import Outage, ProjectState
from automaton.errors import BadInput, Refusal
from automaton.git import discovery
from automaton.git.command import Git
from automaton.git.user_repository import UserRepo
from automaton.harness.base import BadLogin, Harness, Unusable
from automaton.process import orphans
from automaton.state import model_outages
from automaton.storage.database import Database
from automaton.storage.file_outbox import Owed
from automaton.storage.project_store import Journal
from automaton.storage.spend import Spend, spend
from automaton.text import is_utf8

ID_FILE = "automaton-id"
FRAMEWORK = "framework"  # the folder in the home of a project that stands for the home itself


class Busy(Refusal):
    pass


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()


class Project:
    def __init__(self, path: Path, home: Path, database: Database | None = None) -> None:
        self.repo, self.home = UserRepo(path), home
        self.root = self.repo.root
        self.folder = project_directory.Folder(self.root / project_directory.NAME)
        if not is_utf8(f"{self.root}{self.repo.git_dir}{home}"):
            raise Refusal(f"The path of {self.root} or of {home} is not UTF-8. Rename that folder.")
        if self.folder.path == home:
            fix = "Run `git init` in your project's own folder, or set AUTOMATON_HOME to another"
            raise BadInput(
                f"{path} is in the repository at {self.root}, "
                f"whose {project_directory.NAME} is automaton's home. {fix}."
            )
        ownership.validate_owner(self.repo.git_dir, self.root, home)
        self.journal = self._identify(database or Database(home))
        self._settle()
        self.store = home / "projects" / self.journal.project
        self.mirror_path = self.store / "mirror"
        self.copy = project_directory.Folder(self.store / "control")
        self._loaded: tuple[object, Control] | None = None
        self.owed = Owed(self.journal, self.folder)
        self._finish()

    @property
    def history(self) -> Git:
        """The repository, for reading, with the commits of its upstreams that the operator has not pulled."""
        return self.repo.reading(self.mirror_path)

    def control(self) -> Control:
        """The control files as they are now. They are parsed again only if a byte changed."""
        contents = self.folder.read()
        fallbacks = [
            self.home / home_directory.CONFIG,
            *([] if model_config.FILE in contents else [self.home / model_config.FILE]),
        ]
        untrusted = self._untrusted(contents)
        fallbacks += [self.home / rules.FILE] if rules.FILE not in contents or rules.FILE in untrusted else []
        project_directory.refuse_misnamed(self.home, [home_directory.CONFIG, model_config.FILE])
        from_home = read_fallbacks(fallbacks)
        vanished = self._has_lost_charter(contents.get(charter.FILE))
        sources = (contents, from_home, untrusted, vanished)
        if not self._loaded or self._loaded[0] != sources:
            key = digest(repr(sources).encode())
            control = cached(self.store / "control.json", key, lambda: self._take_in(*sources))
            control.charter_vanished, control.digest = vanished, key
            self._loaded = (sources, control)
        return self._loaded[1]

    @property
    def _charter(self) -> charter.Charter:
        """As last read. Choosing models asks for it dozens of times in one step."""
        return (self._loaded[1] if self._loaded else self.control()).charter

    def agent(self, model: model_config.Model) -> Harness:
        """A harness for one call. Raises Unusable, with the fix, if the model cannot be called."""
        return harness.create_harness(model, home_directory.keys(self.home), self._charter.billing, self.root)

    def outage(self, agent: Harness) -> Outage | None:
        return model_outages.known(self.journal, agent, self._charter.plan_floor_percent)

    def readiness(self, model: model_config.Model) -> model_assignment.Readiness:
        try:
            agent = self.agent(model)
        except BadLogin as error:
            return model_assignment.Readiness("", "login", Outage(Trouble.LOGIN, str(error), inf))
        except Unusable as error:
            return model_assignment.Readiness(str(error))
        outage = self.outage(agent)
        return model_assignment.Readiness(
            "", agent.billing, outage if model_outages.holds(outage) else None, agent.price == 0
        )

    def alerts(self) -> list[Outage]:
        """Logins that do not work and unknown models, each once, until a call succeeds or they are replaced."""
        found: dict[str, Outage] = {}
        listed = self.control().roster
        for model in listed.possible:
            try:
                found |= model_outages.to_mend(self.journal, self.agent(model))
            except BadLogin as error:
                found[str(error)] = Outage(Trouble.LOGIN, str(error), inf)
            except Unusable:
                continue
            if not listed.models:  # only the first CLI that is there serves
                break
        return list(found.values())

    def spend(self, night: date, loops: Iterable[str] = (), running: int = 0) -> Spend:
        control = self.control()
        return spend(self.journal, night, control.charter.caps, control.machine_caps, self._is_live, loops, running)

    def _is_live(self, project_id: str, state: ProjectState, has_spent: bool) -> bool:
        """Return whether another project of this home can still run, and is scheduled or has been run by hand."""
        git_dir = Path(state.git_dir)
        with suppress(Refusal, OSError):
            if _id_in(git_dir) != project_id:
                return False
            root = discovery.get_root(git_dir)
            ownership.validate_owner(git_dir, root, self.home)
            return has_spent or root in (path.resolve() for path in home_directory.registered(self.home))
        return False

    def tracked(self) -> set[str]:
        return self.repo.tracked(project_directory.NAME, self.store / "tracked")

    def is_registered(self) -> bool:
        with suppress(Refusal):
            return self.root in (path.resolve() for path in home_directory.registered(self.home))
        return False

    def to_edit(self, name: str) -> bytes | None:
        """A control file that a command adds to. After `git clean -x`, what it had comes back from the home's copy."""
        if self.control().charter_vanished:
            raise Refusal("The control files have vanished. Run `automaton init` to restore them, then try again.")
        return (self.folder.read() or self.copy.read()).get(name)

    def trust(self, contents: Mapping[str, bytes]) -> None:
        with self.journal.changing_own() as own:
            own.trusted |= {name: digest(data) for name, data in contents.items()}

    @contextmanager
    def lock(self, wait: float = 0.2) -> Iterator[None]:
        """Keep other runs out."""
        with orphans.lock(self.store / "lock", wait) as free:
            if not free:
                raise Busy("A run is under way in this project. `automaton status` shows it; try again after it.")
            ownership.validate_owner(self.repo.git_dir, self.root, self.home)
            yield

    def is_locked(self) -> bool:
        with files.lock(self.store / "lock", wait=0) as free:
            return not free

    def _has_lost_charter(self, data: bytes | None) -> bool:
        """A save on a full disk leaves a blank file, and its caps and fence would go with no word."""
        if (data and data.strip()) or not (kept := self.copy.path / charter.FILE).exists():
            return False
        return data is None or bool(kept.read_bytes().strip())

    def _finish(self) -> None:
        """What a crash left half written. Whatever cannot be mended yet holds up only the next change to it."""
        for step in (self.repo.mend, self.owed.pay):
            with suppress(Refusal, OSError):
                step()

    def _take_in(
        self, contents: dict[str, bytes], from_home: dict[str, bytes], untrusted: list[str], vanished: bool
    ) -> Control:
        """Parse files that have changed, keep a copy of them, and tell other projects this one's caps."""
        control = load(contents, from_home, untrusted)
        if contents and not vanished:
            self.copy.mirror(contents, leave=untrusted)
        if not control.fatal and not vanished and self.root != self.home / FRAMEWORK:
            with self.journal.changing_own() as own:
                own.caps = control.charter.caps
        return control

    def _untrusted(self, contents: Mapping[str, bytes]) -> list[str]:
        tracked = self.tracked() if contents else set()
        trusted = self.journal.settings().trusted if tracked else {}

        def is_tracked(name: str) -> bool:  # itself, or through a link or a submodule above it
            parts = [project_directory.NAME, *name.lower().split("/")]
            return any("/".join(parts[: depth + 1]) in tracked for depth in range(len(parts)))

        return [name for name, data in contents.items() if is_tracked(name) and trusted.get(name) != digest(data)]

    def _identify(self, database: Database) -> Journal:
        here = self.repo.git_dir
        journal = Journal(database, _id_in(here))
        if (own := journal.own()) and own.git_dir == str(here):
            return journal
        with database.transaction(durable=True):
            journal = Journal(database, _id_in(here))
            own = journal.own()
            is_copy = own and own.git_dir != str(here) and _id_in(Path(own.git_dir)) == journal.project
            if is_copy or not journal.project:
                journal, own = Journal(database, os.urandom(8).hex()), None
                self._mark(journal.project)
            if own and not Path(own.git_dir).parent.exists():
                self._moved_from(Path(own.git_dir).parent)
            journal.set_own(structs.replace(own, git_dir=str(here)) if own else ProjectState(str(here)))
        return journal

    def _mark(self, name: str) -> None:
        files.write(self.repo.git_dir / ID_FILE, f"{name}\n".encode(), durable=True)

    def _moved_from(self, old: Path) -> None:
        with suppress(Refusal):
            home_directory.follow(self.home, old, self.root)

    def _settle(self) -> None:
        """Like `_mark` and `_moved_from`, a method so that the audit's replica can do without the write."""
        discovery.remember(self.repo.git_dir, self.root)
        if self.root != self.home / FRAMEWORK:  # That repository is part of its home.
            ownership.claim_if_unowned(self.repo.git_dir, self.home)


def take_over(path: Path, home: Path) -> None:
    """Move the project at `path` from the home that owns it to `home`."""
    git_dir = UserRepo(path).git_dir
    ownership.take_over(git_dir, _id_in(git_dir), home)


def every(home: Path, current: Project | None) -> tuple[list[Project], list[tuple[Path, str]]]:
    """The current project and the registered ones; and what is wrong with each that cannot be opened."""
    found, broken = {current.root: current} if current else {}, list[tuple[Path, str]]()
    try:
        roots = home_directory.registered(home)
    except Refusal as error:
        roots, broken = [], [(home, str(error))]
    for root in roots:
        try:
            if root not in found:
                project = Project(root, home, next((each.journal.db for each in found.values()), None))
                found.setdefault(project.root, project)
        except (Refusal, OSError) as error:
            broken.append((root, " ".join(unopened(home, error))))
    return list(found.values()), broken


def unopened(home: Path, error: Exception) -> tuple[str, str]:
    """Why a registered project cannot be opened, and the fix."""
    if isinstance(error, ownership.OwnedByOtherHomeError):
        return str(error), f"To leave it with that home, take it out of {home / home_directory.CONFIG}."
    fix = f"If it has moved, run `automaton init` there; then take it out of {home / home_directory.CONFIG}."
    return str(error).partition(" Give --project")[0], fix


def _id_in(git_dir: Path) -> str:
    path = git_dir / ID_FILE
    name = path.read_text(errors="replace").strip() if path.is_file() else ""
    return name if name.isalnum() else ""
