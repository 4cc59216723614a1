"""A report on new Dependabot alerts: whether the vulnerable code is used, with each upgrade as a suggested order."""

from automaton.domain.recipe import Detection, Recipe, Scene
from automaton.github import target_context
from automaton.github.target_discovery import Intake
from automaton.recipes.common import beside
from automaton.storage.github import ALERTS, ForgeLog, Seen

AT_ONCE = 10
_SEVERITIES = ("critical", "high", "medium", "low")


def detect(scene: Scene) -> Detection:
    seen = (ForgeLog(scene.project.journal).get(Seen) if scene.project else None) or Seen()
    new = {f"alert-{number}": alert for number, alert in seen.alerts.items() if f"alert-{number}" not in scene.ledger}
    if not new:
        return Detection(skip=True, note="there is no new Dependabot alert")
    taken = sorted(new, key=lambda key: (*_SEVERITIES, new[key]["severity"]).index(new[key]["severity"]))[:AT_ONCE]
    facts = {"alerts": [new[key] for key in taken], "left_for_later_runs": len(new) - len(taken)}
    upgrades = [
        f"Upgrade {it['package']} to {it['patched']} or later in {it['manifest']}, for {it['advisory']}"
        for it in (new[key] for key in taken)
        if it["patched"]
    ]
    return Detection(False, facts, tried=dict.fromkeys(taken, "seen"), observations=upgrades)


INTAKE = Intake(feed=ALERTS)
RECIPE = Recipe(
    name="security-advisory",
    description="Report whether this project uses the code that new Dependabot alerts are about.",
    intake=__name__,
    detect=detect,
    looks_outside=True,
    maker_prompt=f"{beside(__file__, 'maker.md')}\n{target_context.MATERIAL}",
    level="L1",
    only_reports=True,
    entry={
        "title": "Assess Dependabot alerts",
        "scope": "Open Dependabot alerts that have not been assessed.",
        "iteration": "Find out whether the vulnerable code is used here.",
        "cadence": "nightly",
        "budget_per_iteration_usd": "1.50",
        "definition_of_done_per_iteration": "Each alert is said to be reachable, not reachable or unclear, and why.",
        "out_of_scope": "Upgrading, or dismissing an alert.",
    },
)
