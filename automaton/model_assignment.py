"""Which model fills which role, for loops, tasks and rule agents alike. Pure: what can be called is an argument."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, product

from msgspec import Struct

from automaton.config.models import CHECKER, DEFAULT_CLIS, MAKER, TRIAGE, Model, Roster
from automaton.domain.work_state import Outage

# Locked. A role's model must differ from the model of each role beside it.
MATRIX = {
    "code_review": ("implement",),
    "bug_find": ("implement",),
    "adversarial_bug_find": ("implement", "bug_find"),
    "referee": ("implement", "bug_find", "adversarial_bug_find"),
    CHECKER: (MAKER,),
    "rule-scan": ("implement", "bug_find", "adversarial_bug_find"),
    "rule-review": ("rule-scan",),
}
ADVISORY = (
    "One model both makes and checks here, so it reviews its own work. List a second model in .automaton/models.json, "
    "best from another vendor; `automaton models` shows what is installed. This is said only once."
)
TITLES = {MAKER: "maker", CHECKER: "checker", TRIAGE: "triage"}
MAKERS = (MAKER, "implement")  # the roles that edit
_ALIASES = {"opus", "sonnet", "haiku", "fable"}
_TRIMMINGS = (
    r"^.*/|^([a-z]+\.)?anthropic\.|\[\w+\]|-v\d+:\d+$|[-@]20\d\d-?\d\d-?\d\d|-preview(-\d\d-\d+)?|-1m\b"
    r"|[-:]latest$|:(free|cloud|nitro|floor|online)$|-(thinking|fast)\b"
)
_EFFORTS = {"thinking", "fast", "low", "medium", "high", "xhigh"}

Filled = Mapping[str, Sequence[str]]  # role: the name of each model that has had it


class Conflict(ValueError):
    """The operator named a model that cannot have the role."""


class NoneUsable(ValueError):
    pass


class Clash(Struct):
    role: str
    other: str
    model: str

    def __str__(self) -> str:
        return f"{self.model} is both {TITLES.get(self.other, self.other)} and {TITLES.get(self.role, self.role)}"


class Readiness(Struct, frozen=True):
    problem: str = ""  # why it cannot be called at all
    billing: str = ""
    outage: Outage | None = None  # why not now
    is_free: bool = False


class Wish(Struct, frozen=True):
    roster: Roster
    roles: tuple[str, ...]
    named: dict[str, str] = {}  # by the operator


class Cast(Struct):
    wish: Wish
    models: dict[str, Model]  # by role
    stand_in: bool = False  # whether a model has the role of one that cannot be called

    @property
    def maker(self) -> Model:
        """Where nothing is made, the first model."""
        return self.models[self.maker_role]

    @property
    def maker_role(self) -> str:
        return next(role for role in (*MAKERS, *self.models) if role in self.models)

    @property
    def checker(self) -> Model | None:
        return self.models.get(CHECKER) or self.models.get("referee")

    @property
    def divergent(self) -> bool:
        return mode(self.wish.roster) == "multi"


def mode(roster: Roster) -> str:
    return "multi" if roster.models[1:] else "single"


def advisory(roster: Roster, given_before: bool) -> str | None:
    return ADVISORY if roster.advised and mode(roster) == "single" and not given_before else None


def same(one: str, other: str) -> bool:
    """Whether two names are one model, as different CLIs and gateways spell it, or an alias and one of its family."""
    a, b = _parts(one), _parts(other)
    return a == b or any(len(x) == 1 and x[0] in _ALIASES and x[0] == y[0] for x, y in ((a, b), (b, a)))


def vendor(name: str) -> str:
    """Going by its family's name."""
    return "claude" if (first := _parts(name)[0]) in _ALIASES else first


@cache
def _parts(name: str) -> tuple[str, ...]:
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(_TRIMMINGS, "", name.lower())) or [name]
    words = {part for part in parts if not part.isdigit()} - {"claude", "max", *_EFFORTS}
    if len(words) == 1 and words <= _ALIASES:  # claude-3-opus, Claude 4.5 Opus, opus-4.5-thinking
        return (*words, *(part for part in parts if part.isdigit() and part != "0"))
    return tuple(part for part in parts if parts[0] not in ("gpt", "o") or part not in _EFFORTS)


def opposed(role: str, other: str) -> bool:
    return other in MATRIX.get(role, ()) or role in MATRIX.get(other, ())


def clashes(filled: Filled) -> list[Clash]:
    """Each way in which these roles break the matrix. In single mode it does not apply."""
    return [
        Clash(*((role, other) if other in MATRIX.get(role, ()) else (other, role)), one)
        for role, other in combinations(filled, 2)
        for one, two in product(filled[role], filled[other])
        if opposed(role, other) and same(one, two)
    ]


def breaches(filled: Filled, multi: bool) -> list[Clash]:
    """A record that names several models is held to the matrix, whatever the roster is now."""
    names = [name for each in filled.values() for name in each]
    return clashes(filled) if multi or not all(same(names[0], name) for name in names) else []


def assign(wish: Wish, filled: Filled, barred: Callable[[str, Model], str]) -> dict[str, Model]:
    """A model for each role. It looks ahead, so it refuses only if there is no way to fill them all.

    `barred` says why a model cannot have a role, if it cannot.
    """
    multi = mode(wish.roster) == "multi"
    wanted = {role: _candidates(wish, role) for role in wish.roles}
    if multi:
        _refuse_named(wish, wanted, filled)
    elif not wish.roster.models:  # one CLI serves every role
        provider = next(
            (name for name in DEFAULT_CLIS if not barred(wish.roles[0], Model(name, name))), DEFAULT_CLIS[0]
        )
        wanted = {role: [Model(models[0].name or provider, provider)] for role, models in wanted.items()}

    def fill(done: dict[str, Model], role: str = "", *rest: str) -> Iterator[dict[str, Model]]:
        if not role:
            yield done
            return
        taken = [name for other, names in filled.items() if opposed(role, other) for name in names]
        taken += [model.name for other, model in done.items() if opposed(role, other)]
        for model in wanted[role]:
            if not (multi and any(same(model.name, name) for name in taken)) and not barred(role, model):
                yield from fill(done | {role: model}, *rest)

    # Roles that nothing opposes come last, or each of their choices would be tried against the same dead end.
    order = sorted(wish.roles, key=lambda role: not any(opposed(role, other) for other in wish.roles))
    if found := next(fill({}, *order), None):
        return {role: found[role] for role in wish.roles}
    stuck = next((role for role in order if not next(fill({}, role), None)), None)
    stuck = stuck or next(role for at, role in enumerate(order, 1) if not next(fill({}, *order[:at]), None))
    held: dict[str, list[str]] = {}
    for model in wanted[stuck]:
        if cause := barred(stuck, model):
            held.setdefault(cause, []).append(model.name)
    causes = [f"{' and '.join(names)}: {cause}" for cause, names in held.items()]
    rivals = [TITLES.get(other, other) for other in dict.fromkeys([*filled, *order]) if opposed(stuck, other)]
    lacking = f"It must differ from the {' and '.join(rivals)}, so list another model in models.json"
    raise NoneUsable(f"no model can be the {TITLES.get(stuck, stuck)}. {'; '.join(causes) or lacking}")


def cast(wish: Wish, filled: Filled, readiness: Callable[[Model], Readiness]) -> Cast:
    """Models with an outage are passed over if others can stand in. If none can, the cast has them."""
    first = assign(wish, filled, lambda _, model: readiness(model).problem)
    chosen = first

    def barred(role: str, model: Model) -> str:
        found = readiness(model)
        # What a plan was to pay for never falls to a key.
        dearer = readiness(first[role]).billing == "login" and found.billing == "key"
        return found.problem or ("not now" if found.outage or dearer else "")

    if wish.roster.models and any(readiness(model).outage for model in first.values()):
        try:
            chosen = assign(wish, filled, barred)
        except NoneUsable:
            chosen = first
    usual = assign(wish, filled, lambda *_: "") if wish.roster.models else chosen
    return Cast(wish, chosen, stand_in=chosen != usual)


def _candidates(wish: Wish, role: str) -> list[Model]:
    """In order of preference: the default, then the roster's own order."""
    roster, name = wish.roster, wish.named.get(role) or wish.roster.roles.get(role)
    if not roster.models:
        return [Model(name or "")]
    if not name:
        return sorted(roster.models, key=lambda model: model.name != roster.default)
    if found := [model for model in roster.models if model.name.lower() == name.lower()]:
        return found
    raise Conflict(f"{name} is not in models.json (it lists {', '.join(model.name for model in roster.models)})")


def _refuse_named(wish: Wish, wanted: Mapping[str, list[Model]], filled: Filled) -> None:
    """The default counts as named for the work itself, so that naming it to review does not quietly replace it."""
    named = {role: [models[0].name] for role, models in wanted.items() if role in {*wish.named, *wish.roster.roles}}
    default = {role: [wish.roster.default] for role in MAKERS if wish.roster.default and role in wanted}
    held = {role: [*filled.get(role, ()), *(default | named).get(role, ())] for role in {**filled, **default, **named}}
    for role, (name,) in reversed(named.items()):
        taken = {other: names for other, names in held.items() if opposed(role, other)}
        if found := [clash for clash in clashes({role: [name]} | taken) if role in (clash.role, clash.other)]:
            others = [each for names in taken.values() for each in names]
            free = [model.name for model in wish.roster.models if not any(same(model.name, each) for each in others)]
            raise Conflict(f"{found[0]}, so it would check its own work (free models: {', '.join(free) or 'none'})")
