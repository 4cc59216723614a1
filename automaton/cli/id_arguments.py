"""What an ID on the command line stands for."""

import re

from automaton.domain.run import Run
from automaton.errors import Refusal
from automaton.project import Project
from automaton.tasks.store import Shelf


def work_named(project: Project, name: str) -> str:
    known = [*project.journal.states(), *(entry.id for entry in project.control().entries)]
    known += project.journal.every_work()
    wanted = name.lower().removeprefix("automaton/")
    if found := next((work for work in known if work.lower() == wanted), None):
        return found
    if task := Shelf(project.folder.path).get(wanted):
        return task.name
    raise Refusal(f"There is no work {name}. `automaton status` and `automaton log` list the ids.")


def run_or_work(project: Project, name: str) -> tuple[str, Run | None]:
    if (numbered := re.fullmatch(r"(?i)(?:run-)?(\d{1,12})", name)) and (run := project.journal.run(int(numbered[1]))):
        return run.work, run
    return work_named(project, name), None


def proposal_named(project: Project, name: str) -> tuple[str, str | None]:
    """The work; and for a run's id its commit, so that later runs on the same branch are not taken unseen."""
    work, run = run_or_work(project, name)
    if run and not run.branch:
        raise Refusal(
            f"{run.name} made no proposal ({run.outcome or 'it is running'}). See `automaton show {run.name}`."
        )
    return work, run.approved if run else None
