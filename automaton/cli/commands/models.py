from automaton.cli.context import Shell, verb
from automaton.model_assignment import TITLES
from automaton.model_status import GROUPS, Lineup, Standing, lineup

_MODES = {"single": "one model makes and checks", "multi": "no model reviews its own work"}
_WAYS = {"login": "logged in", "key": "paid by key", "local": "local and free"}
_NO_ROSTER = "There is no models.json, so the first CLI that works serves. `automaton init` writes one."
_UNPRICED = "It has no known price, so each call books its whole limit; give it price_per_million_usd"


@verb("models")
def command(shell: Shell) -> None:
    """Show the models, their roles and their logins.

    It renews an expired login, and calls no model.
    """
    found = lineup(shell.project)
    shell.emit(found, lambda: _render(found))
    shell.advise()


def _render(found: Lineup) -> str:
    def filling(group: str) -> str:
        titles = [TITLES.get(role, role) for role in GROUPS[group]]
        why = found.unfilled.get(group, "")
        listed_above = any(each.problem and each.problem in why for each in (*found.models, *found.clis))
        return ("too few models work" if listed_above else why) or ", ".join(
            f"{title}: {found.roles[title]}" for title in titles
        )

    def named(model: Standing) -> str:
        return f"{model.name} ({model.provider}{', the default' if model.name == found.default else ''})"

    parts = {
        "Roster": [f"- {named(each)}: {_state(each)}" for each in found.models] or [_NO_ROSTER],
        "Roles": [f"- For {group}, {filling(group)}" for group in GROUPS],
        "CLIs": [f"- {each.provider}: {_state(each)}" for each in found.clis],
    }
    sections = ["\n".join([title, *lines]) for title, lines in parts.items()]
    return "\n\n".join([f"Mode: {found.mode} ({_MODES[found.mode]})", *sections])


def _state(model: Standing) -> str:
    if not model.installed:
        return f"not installed. {model.problem}"
    notes = ["installed", _WAYS.get(model.billing or "", "") if model.logged_in else "not logged in"]
    notes += [f"{model.plan_left_percent:g}% of the plan left"] if model.plan_left_percent is not None else []
    unpriced = _UNPRICED if model.priced is False else ""
    return ". ".join(filter(None, [", ".join(filter(None, notes)), model.problem, unpriced]))
