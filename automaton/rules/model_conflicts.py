"""Which model may read which evidence, and what the rule agents did against the matrix. It changes nothing."""

from collections.abc import Iterable

from msgspec import Struct

from automaton import model_assignment
from automaton.config.models import RULE_ROLES, Roster
from automaton.errors import Refusal
from automaton.project import Project
from automaton.reports.action_items import Need
from automaton.rules import evidence
from automaton.rules.evidence import Case
from automaton.storage.rules import RuleLog
from automaton.text import counted, some

SCAN, REVIEW = RULE_ROLES


class Waiting(Struct):
    source: str
    why: str


def wish(roster: Roster, role: str, model: str | None) -> model_assignment.Wish:
    return model_assignment.Wish(roster, (role,), {role: model} if model else {})


def opposed_to_scan(roster: Roster, cases: Iterable[Case]) -> dict[str, list[str]]:
    """The models that worked on these, and the one that is bound to review."""
    found: dict[str, set[str]] = {REVIEW: {roster.roles[REVIEW]}} if REVIEW in roster.roles else {}
    for case in cases:
        for role in model_assignment.MATRIX[SCAN]:
            found.setdefault(role, set()).update(case.filled.get(role, ()))
    return {role: sorted(names) for role, names in found.items() if names}


class Scanners:
    """Whether any model is free for a case. Most cases share their answer."""

    def __init__(self, roster: Roster, model: str | None = None) -> None:
        self._wish = wish(roster, SCAN, model)
        self._known: dict[str, str] = {}

    def why_none(self, case: Case) -> str:
        filled = opposed_to_scan(self._wish.roster, [case])
        if (key := repr(filled)) not in self._known:
            try:
                model_assignment.assign(self._wish, filled, lambda *_: "")
                self._known[key] = ""
            except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
                self._known[key] = str(error)
        return self._known[key]


def waiting(project: Project) -> list[Waiting]:
    """Evidence that the next scan must leave, since every model that could read it had a hand in it."""
    control = project.control()
    if control.fatal or model_assignment.mode(control.roster) != "multi":
        return []
    scanners = Scanners(control.roster)
    barred = ((case, why) for case in evidence.unscanned(project) if (why := scanners.why_none(case)))
    return [Waiting(case.name, why) for case, why in barred if _has_text(case)]


def summary(found: list[Waiting]) -> str:
    names = some([each.source for each in found])
    verb = "wait" if found[1:] else "waits"
    return f"{counted(len(found), 'piece')} of evidence {verb} for a free model ({names}): {found[0].why}"


def needs(project: Project) -> list[Need]:
    return [Need("rule-evidence", "", summary(held))] if (held := waiting(project)) else []


def problems(project: Project) -> list[tuple[str, str, str, str]]:
    """Each is a category, a subject, a message and a fix."""
    roster, found = project.control().roster, list[tuple[str, str, str, str]]()
    if model_assignment.mode(roster) != "multi":
        return []
    bound = {role: [roster.roles[role]] for role in RULE_ROLES if role in roster.roles}
    for clash in model_assignment.clashes(bound):
        found.append(("model_divergence", REVIEW, f"in models.json, {clash}", "bind one of them to another model"))
    latest = {job.role: job for job in RuleLog(project.journal).jobs()}
    for job in latest.values():
        for clash in model_assignment.clashes(job.opposed | {job.role: job.models}):
            if job.role in (clash.role, clash.other):
                fix = (
                    f"weigh its answer as a self-review; the next `automaton {job.role}` that calls a model clears this"
                )
                found.append(("model_divergence", job.role, f"in run-{job.run}, {clash}", fix))
    fix = f"list another model in models.json, or name a free one with `automaton {SCAN} --model`"
    return found + [
        ("rule_evidence", each.source, f"it waits for a free model: {each.why}", fix) for each in waiting(project)
    ]


def _has_text(case: Case) -> bool:
    try:
        return bool(case.sources)
    except Refusal:
        return False
