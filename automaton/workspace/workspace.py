"""The mirror, the checkout and the sandbox that a night's runs use in turn. Each is made when first needed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from msgspec import structs

from automaton import files
from automaton.config.charter import Charter
from automaton.domain.run_spec import Brief
from automaton.environment import build_cache, services, toolchains
from automaton.environment.dependency_cache import Built
from automaton.environment.toolchain_config import Kit
from automaton.errors import Refusal
from automaton.git import submodules
from automaton.git.checkout import Checkout
from automaton.git.command import lines
from automaton.git.mirror import Mirror
from automaton.git.user_repository import PREFIX, TRAILER
from automaton.project import Project
from automaton.sandbox import backends, dependency_mounts, hidden_files, program_mounts, staging
from automaton.sandbox.base import Ended, Job, LimitKey, Loan, MustStop, OnLine, ResourceLimits, Sandbox, Setting
from automaton.workspace.dependency_lookup import Supplies


@contextmanager
def temporary(project: Project) -> Iterator["Bench"]:
    """For a command that holds no lock: the night's own checkout may be in use."""
    store = Path(tempfile.mkdtemp(prefix="bench-", dir=project.home))
    try:
        yield Bench(project, store)
    finally:
        files.remove(store)


def read_paths(root: Path, charter: Charter) -> list[Path]:
    readable = [root / Path(path).expanduser() for path in charter.read_paths]
    if missing := [str(path) for path in readable if not path.exists()]:
        raise Refusal(f"read_paths names {', '.join(missing)}, which does not exist. Correct CHARTER.md.")
    return readable


def _is_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def _commands(brief: Brief) -> list[str]:
    charter = brief.charter
    return [*filter(None, [brief.check, charter.format, charter.setup, charter.services]), *brief.stop_commands]


class Bench:
    def __init__(self, project: Project, store: Path) -> None:
        self.project, self.store = project, store
        self._sandbox: tuple[object, Sandbox] | None = None
        self._kit: tuple[list[str], Kit] | None = None
        self._building: tuple[Built, str] | None = None
        self._excluded: Built | None = None
        self._measured = False

    @cached_property
    def mirror(self) -> Mirror:
        mirror = Mirror(self.store / "mirror", self.project.repo, self.project.mirror_path)
        mirror.clear_locks()
        return mirror

    @cached_property
    def loans(self) -> dict[str, Loan]:
        return dependency_mounts.loans(self.project.root, self.project.repo.ignored())

    @cached_property
    def checkout(self) -> Checkout:
        checkout = Checkout(self.store, self.mirror)
        checkout.clear_locks()
        staging.clear_places(self.store, checkout.path)
        hidden_files.restore(self.store, checkout.path)
        self._exclude(checkout, None)
        return checkout

    def _exclude(self, checkout: Checkout, built: Built | None) -> None:
        copied = [loan.source.name for loan in self.loans.values() if loan.copied]  # wherever a maker moves them
        checkout.exclude([*self.loans, *(built.names if built else [])], copied)
        self._excluded = built and structs.replace(built)

    @cached_property
    def supplies(self) -> Supplies:
        return Supplies(self.project, self.store, self.mirror, self.loans)

    @contextmanager
    def building(self, built: Built, command: str) -> Iterator[None]:
        """Meanwhile jobs are lent no dependencies, and may fill this."""
        self._building = (built, command)
        try:
            yield
        finally:
            self._building = None

    def kit(self, brief: Brief) -> Kit:
        """The user's toolchains, to ask about. A sandbox has a kit of its own."""
        if not self._kit or self._kit[0] != _commands(brief):
            self._kit = (_commands(brief), toolchains.kit(self.project.root, _commands(brief)))
        return self._kit[1]

    def is_cold(self, brief: Brief) -> bool:
        """Whether checks have a build cache to start from that is still to be filled."""
        return bool(self.kit(brief).caches) and build_cache.is_cold(self.store)

    def equip(self, brief: Brief, job: Job, user: build_cache.User) -> None:
        """Give a maker or a check its test servers, ports and build cache."""
        services.start_before(job, brief.charter, needed=user != "maker")
        job.ports = brief.charter.local_ports
        if variables := [name for name in self.kit(brief).caches if name not in brief.charter.env]:
            for path in [] if self._measured else build_cache.overgrown(self.store):
                files.remove(path)
            job.cache, self._measured = build_cache.of(self.store, user), True
            job.env = job.env | {name: str(job.cache.path / name.lower()) for name in variables}

    def sandbox(self, brief: Brief, start: str) -> Sandbox:
        """Raises Refusal, with the fix, if this commit cannot be worked on here."""
        charter = brief.charter
        built, command = self._building or (self.supplies.built(charter, start, self.checkout.commit), "")
        terms = (charter, [*_commands(brief), *filter(None, [command])], start, built)
        if not self._sandbox or self._sandbox[0] != terms:
            back_end = backends.trusted(charter.sandbox, self.project.home)
            if charter.services and back_end.no_services:
                raise Refusal(f"`services` cannot be used here. Remove it from CHARTER.md: {back_end.no_services}.")
            self._sandbox = (terms, back_end.make(self._setting(*terms, back_end.moved)))
        return self._sandbox[1]

    def _setting(self, charter: Charter, commands: list[str], start: str, built: Built | None, moved: bool) -> Setting:
        root = self.project.root
        survey = self.mirror.survey(start)
        self.checkout.submodules = survey.submodules
        directories = submodules.export_all(
            self.project.repo.git, self.mirror.git, start, survey.submodules, self.store / "submodules"
        )
        exported = {path: Loan(directory) for path, directory in directories.items()}
        if built != self._excluded:
            self._exclude(self.checkout, built)
        loans, readable = {} if self._building else self.supplies.lent(built), read_paths(root, charter)
        kit = toolchains.kit(root, commands, built.downloads() if built else None, self.store)
        # What was built never decides what is mounted: an install script could point it at any file.
        programs = [*dependency_mounts.interpreters(self.loans.values()), *kit.programs, *filter(_is_program, readable)]
        withheld = [loan.source for name, loan in self.loans.items() if loans.get(name) != loan]
        return Setting(
            project=root,
            checkout=self.checkout.path,
            store=self.store,
            hidden=self.project.home,
            loans=exported | loans,
            readable=[
                *(path for path in readable if not _is_program(path)),
                *kit.readable,
                self.mirror.exported.path,
            ],
            programs=program_mounts.outside(programs, withheld),
            path=kit.path,
            import_roots=dependency_mounts.import_roots(root, loans.values(), moved),
            env=kit.env | charter.env,
            limits=ResourceLimits(charter.memory_limit_mb, charter.process_limit, charter.disk_limit_mb),
        )

    def execute(
        self, brief: Brief, start: str, job: Job, on_line: OnLine, must_stop: MustStop, head: str | None = None
    ) -> Ended:
        """Run a job on the checkout as it is. Its git sees `head`, or else `start`, as the last commit."""
        sandbox = self.sandbox(brief, start)
        self._export_history(start, head or start)
        self.checkout.hand_over(head or start, job.writable or not brief.charter.sandbox)
        with hidden_files.hiding(self.store, self.checkout.path, job.masked):
            ended = sandbox.run(job, on_line, must_stop)
        if ended.violation and ended.violation.key == LimitKey.DISK:  # No snapshot may store what the job wrote.
            files.remove(self.checkout.path / ".git")
            self.checkout.reset(self.checkout.commit or start)
        return ended

    def _export_history(self, start: str, head: str) -> None:
        """Limit the git objects that jobs can read to those that `start`, `head` and the checkout reach."""
        lost_commits = self.mirror.exported.update(start, {head, self.checkout.commit or head})
        # A build cache holds the compiled form of the files that it was filled from.
        if lost_commits and (self.store / build_cache.FOLDER).exists() and self._has_purged_commit(lost_commits):
            files.remove(self.store / build_cache.FOLDER)

    def _has_purged_commit(self, commits: list[str]) -> bool:
        """Return whether one of `commits`, other than a run's own, is on none of the operator's branches any more."""
        tips = [tip for name, tip in self.project.repo.branches().tips.items() if not name.startswith(PREFIX)]
        revisions = lines([*commits, *(f"^{tip}" for tip in tips)])
        options = ("--max-count=1", "--invert-grep", f"--grep=^{TRAILER}: ", "--ignore-missing", "--stdin")
        return bool(self.project.history("rev-list", *options, stdin=revisions))
