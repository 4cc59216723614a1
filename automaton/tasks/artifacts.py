"""What a phase is given to read, and the artifact that the supervisor writes from its answer."""

import tomllib
from functools import cache
from pathlib import Path

from automaton import secrets
from automaton.domain.run import Rejection, Run
from automaton.tasks import phases
from automaton.tasks.phases import ARTIFACTS, IMPLEMENT, PLANNING, REFEREE, REVIEWS
from automaton.tasks.store import ROUNDS, TaskFolder
from automaton.text import fenced, inert

QUOTED_LIMIT = 20_000  # characters of one artifact


def briefing(task: TaskFolder, phase: str, with_reviews: bool) -> str:
    """No reviewer gets IMPLEMENTATION.md, which is the maker's own account; and most get no other review."""
    reading = [each for each in phases.before(task.settings().track, phase) if each in PLANNING]
    if phase == "adversarial_bug_find":
        reading.append("bug_find")
    elif phase == REFEREE:
        reading += [each for each in REVIEWS if each != phase]
    names = [ARTIFACTS[each] for each in reading if task.has(each)]
    if phase == IMPLEMENT and with_reviews:
        last = (f"{ROUNDS}/{task.rounds()}/{ARTIFACTS[each]}" for each in REVIEWS)
        names += [name for name in last if task.text(name) and not phases.passed(task.text(name))]
    parts = [f"## Your phase of this task: {phase}", _duties()[phase]]
    for name in names:
        text = task.text(name)
        cut = "\n[the rest is left out]" if text[QUOTED_LIMIT:] else ""
        parts += [f"## {name}", fenced(text[:QUOTED_LIMIT] + cut)]
    return "\n\n".join(parts)


def of_plan(text: str) -> str:
    return fenced(text or "The model gave no text.", "markdown")


def of_change(run: Run) -> str:
    files = "\n".join(f"- {inert(each.path)} +{each.added} -{each.removed}" for each in run.files)
    check = (
        f"The check, {inert(run.check.command)}, exited with {run.check.exit_code}." if run.check else "No check ran."
    )
    return "\n\n".join([fenced(run.summary or "The model gave no summary."), files, check])


def of_review(reason: str, rejections: list[Rejection]) -> str:
    """Each of the model's texts is one line behind a label, so that none can pose as a verdict."""
    faults = "\n".join(f"- Fault: {inert(str(each), QUOTED_LIMIT)}" for each in rejections)
    parts = [
        f"Verdict: {'FAIL' if rejections else 'PASS'}",
        reason and f"Reason: {inert(reason, QUOTED_LIMIT)}",
        faults,
    ]
    return "\n\n".join(filter(None, parts))


def leave(task: TaskFolder, phase: str, model: str, run: Run, body: str) -> None:
    head = f"# {task.name}: {phase.replace('_', ' ')}\n\nBy {inert(model)}, in {run.name}."
    task.write(ARTIFACTS[phase], secrets.mask(f"{head}\n\n{body}\n"))


@cache
def _duties() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("phases.toml").read_text("utf-8"))
