"""The whole examination. All but a live call works on a copy of the journal, so a running night is not disturbed."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct, structs

from automaton import secrets
from automaton.audit.finding import DAMAGE
from automaton.audit.project_snapshot import Replica, journal_copy
from automaton.config import home_directory
from automaton.doctor import baseline, config, forecast, github, live_call, machine
from automaton.doctor.agents import Agents
from automaton.doctor.errors import AGAIN, guarded
from automaton.doctor.result import Check, Diagnosis, Forecast
from automaton.errors import Refusal
from automaton.execution.context import Progress
from automaton.git.user_repository import UserRepo
from automaton.planning.input_loader import Gatherer
from automaton.project import Project, unopened
from automaton.rules.paths import framework
from automaton.schedule import job_status
from automaton.schedule.jobs import DAEMON, NIGHT
from automaton.storage.database import Database
from automaton.text import one_line


class Wanted(Struct, kw_only=True):
    root: Path | None  # the current project
    every: bool
    live: Progress | None
    until: date | None
    note: baseline.Note


def examine(home: Path, wanted: Wanted) -> Diagnosis:
    checks, forecasts = guarded("git", "git", machine.git()), list[Forecast]()
    if checks[0].status == "ok":
        checks += guarded("home", str(home), Examination(home, wanted, forecasts).checks())
    checks = [structs.replace(each, message=secrets.mask(each.message)) for each in dict.fromkeys(checks)]
    return Diagnosis(all(each.status != "failed" for each in checks), checks, forecasts)


class Examination:
    def __init__(self, home: Path, wanted: Wanted, forecasts: list[Forecast]) -> None:
        self.home, self.wanted, self.forecasts = home, wanted, forecasts
        self.registered: list[Path] | None = None  # None if config.toml cannot say
        self.night: job_status.JobStatus | None = None

    @property
    def roots(self) -> list[Path]:
        others = self.registered if self.wanted.every else None
        return list(dict.fromkeys([*filter(None, [self.wanted.root]), *(others or [])]))

    @property
    def places(self) -> Sequence[Path | None]:
        """None stands for the machine alone."""
        return [*self.roots] or [None]

    def checks(self) -> Iterator[Check]:
        home, wanted = self.home, self.wanted
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield from guarded("control", str(home), self._register())
        yield from guarded("disk", str(home), machine.disk([home, *self.roots]))
        yield from guarded("keys", str(home / home_directory.KEYS), machine.keys(home))
        yield from guarded("schedule", NIGHT.name, self._schedule())
        called = list(self._live(wanted.live)) if wanted.live else []  # first, since it clears a login that is mended
        with journal_copy(home) as (database, harm):
            if harm:
                yield Check("journal", harm.subject, "failed", harm.message, harm.fix)
            replicas: dict[Path | None, Project] = {}
            for root in self.places:
                yield from guarded("control", str(root or home), self._open(root, database, replicas))
            yield from self._projects(list(replicas.values()))
            yield from called
            if wanted.until:
                yield from guarded("forecast", str(wanted.until), self._forecast(database, replicas, wanted.until))
        if wanted.until:
            yield from guarded("notification", str(home), forecast.notification(home, wanted.until))

    def _register(self) -> Iterator[Check]:
        found = []
        for path in home_directory.registered(self.home):
            try:
                found.append(UserRepo(path).root)
            except (Refusal, OSError) as error:
                message, fix = (text.removesuffix(".") for text in unopened(self.home, error))
                if self.wanted.every:
                    yield Check("control", str(path), "failed", message, fix)
        self.registered = found

    def _schedule(self) -> Iterator[Check]:
        jobs = job_status.of_home(self.home, thorough=True)
        self.night = next((job for job in jobs if job.kind == NIGHT.name and job.status != job_status.DISABLED), None)
        yield from machine.schedule(jobs)
        if self.night and self.registered is not None:
            yield from (config.unregistered(root) for root in self.roots if root not in self.registered)

    def _live(self, show: Progress) -> Iterator[Check]:
        calls = live_call.Calls(self.home, show)
        for root in self.places:
            yield from guarded("live", str(root or self.home), calls.of(root))

    def _open(self, root: Path | None, database: Database, replicas: dict[Path | None, Project]) -> Iterator[Check]:
        """With no project, an empty one stands for the machine: it has the home's settings."""
        if root:
            replica = Replica(root, self.home, database)
        else:
            blank = framework(database.home / "machine")
            blank.journal.db.connection.close()
            replica = Replica(blank.root, self.home, database)
        replica.control()
        replicas[root] = replica
        yield from () if root else config.of_machine(self.home)

    def _projects(self, replicas: list[Project]) -> Iterator[Check]:
        if not replicas or any(each.control().charter.sandbox for each in replicas):
            yield from guarded("sandbox", "this system", machine.sandbox(self.home))
        sound = [each for each in replicas if config.in_force(each.control())]
        agents, whose = Agents(bool(self.night and self.night.scheduler != DAEMON)), dict[Check, dict[str, None]]()
        for replica in sound:
            for check in guarded("cli", str(replica.root), agents.of(replica)):
                whose.setdefault(check, {})[str(replica.root)] = None
            yield from guarded("github", str(replica.root), github.of(replica))
        for check, roots in whose.items():
            only = f" in {', '.join(roots)}" if len(roots) < len(sound) else ""
            yield structs.replace(check, subject=check.subject + only)
        for replica in replicas if self.roots else []:
            yield from guarded("control", str(replica.root), config.of_project(replica))
            if replica in sound:
                yield from guarded("check", str(replica.root), baseline.of_project(replica, self.wanted.note))

    def _forecast(self, database: Database, replicas: dict[Path | None, Project], last: date) -> Iterator[Check]:
        """Registered projects that were not asked about still spend under the machine's caps."""
        if not self.roots:
            fix = "run this in a project, or add --all" if self.registered else "run `automaton init` in a project"
            yield Check("forecast", str(last), "warning", "there is no project to look ahead for", fix)
            return
        playing = []
        for root in dict.fromkeys([*(self.registered or []), *self.roots]):
            try:
                replica = replicas.get(root) or Replica(root, self.home, database)
                Gatherer(replica, last).facts()  # so that one which cannot be read stops no other's forecast
                playing.append(replica)
            except (Refusal, OSError, *DAMAGE) as error:
                message = f"it could not be looked ahead for ({one_line(str(error))})"
                if root in self.roots:
                    yield Check("forecast", str(root), "failed", message, AGAIN)
        self.forecasts += [each for each in forecast.forecasts(playing, last) if Path(each.project) in self.roots]
