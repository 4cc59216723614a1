"""Failed workflow runs on GitHub, for the commit that is now the target's tip. Each is looked into once."""

import re
from typing import TYPE_CHECKING, Any

from automaton.config.entries import owner
from automaton.domain.recipe import Detection, Scene
from automaton.domain.run_spec import Brief
from automaton.git.history import Commit
from automaton.github import target_context
from automaton.github.target_discovery import Intake
from automaton.storage.github import RUNS, FailedRun, ForgeLog, Seen
from automaton.text import plain

if TYPE_CHECKING:
    from automaton.github.client import Hub

JOBS, LINES, EXCERPT_LIMIT = 4, 120, 8000
_STAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")


def _applies(brief: Brief) -> bool:
    return bool(brief.settings.get("github", brief.delivery != "branch" or (brief.loop and brief.loop.pr_enabled)))


def detect(scene: Scene) -> Detection:
    """One push may fail many workflows, and they are one piece of work."""
    seen = ForgeLog(scene.project.journal).get(Seen) if scene.project and scene.settings.get("github", True) else None
    here = {number: run for number, run in (seen.failed if seen else {}).items() if run.commit == scene.head}
    if not (new := {number: run for number, run in here.items() if f"workflow-{number}" not in scene.ledger}):
        return Detection(skip=True)
    from automaton.github.api import Unreachable
    from automaton.github.client import Hub

    if Commit(scene.head, scene.git.line("rev-list", "--no-walk", "--format=%B", scene.head)).made_by(
        owner(scene.work)
    ):
        return Detection(skip=True, note="a workflow fails on its own commit, which is left to you")
    assert scene.project
    hub = Hub(scene.project)
    with hub.talking(60):
        try:
            failures = _failures(hub, new)
        except Unreachable as error:
            hub.note(error)
            hub.link.version += 1  # so that it is asked again
            return Detection(skip=True, note=f"the log of a failed workflow could not be fetched. {error}")
    stale = {key: "" for key in scene.ledger if key.startswith("workflow-") and int(key[9:]) not in here}
    logs = "\n\n".join(job.get("log", job["job"]) for each in failures for job in each["jobs"])
    names = ", ".join(run.name for run in new.values())
    context = f"{target_context.MATERIAL}\nThese workflows fail on {scene.branch}: {names}\n{logs}"
    tried = stale | {f"workflow-{number}": "seen" for number in new}
    return Detection(False, {"about": target_context.MATERIAL, "failures": failures}, context, tried=tried)


def _failures(hub: "Hub", runs: dict[int, FailedRun]) -> list[dict[str, Any]]:
    """The first few failed jobs come with their logs."""
    from automaton.github.api import Refused
    from automaton.github.feeds import FAILED
    from automaton.github.schemas import Jobs

    found, logs = [], list[str]()
    for number, run in runs.items():
        pages = hub.api.pages(f"actions/runs/{number}/jobs", Jobs) if len(logs) < JOBS else ()
        jobs = []
        try:
            for job in [job for page, _ in pages for job in page.jobs if job.conclusion in FAILED][: JOBS - len(logs)]:
                steps = [target_context.text(step.name) for step in job.steps if step.conclusion in FAILED]
                jobs.append({"job": target_context.text(job.name), "failed_steps": ", ".join(steps)})
                logs.append(excerpt(hub.api.log(f"actions/jobs/{job.id}/logs")))
                jobs[-1]["log"] = "the same as an earlier job's" if logs[-1] in logs[:-1] else logs[-1]
        except Refused as error:  # as for a log that has expired
            jobs.append({"job": f"The rest could not be read. {error}"})
        found.append({"source": "workflow", "workflow": target_context.text(run.name), "url": run.url, "jobs": jobs})
    return found


def excerpt(log: str) -> str:
    """What leads up to the first error. After it comes the runner's tidying."""
    first = re.search(r"##\[error\].*(?:\n.{0,40}##\[error\].*){0,10}", log)
    lines = log[: first.end() if first else None][-50 * EXCERPT_LIMIT :].splitlines()[-LINES:]
    return target_context.text(_STAMP.sub("", plain("\n".join(lines))), 50 * EXCERPT_LIMIT)[-EXCERPT_LIMIT:]


INTAKE = Intake(feed=RUNS, applies=_applies)
