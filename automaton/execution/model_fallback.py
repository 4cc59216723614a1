"""Getting a model for a role ready, or another in its place when it cannot answer."""

from contextlib import suppress
from datetime import datetime

from msgspec import structs

from automaton import model_assignment
from automaton.config.models import CHECKER, MAKER
from automaton.domain.run import Outcome, Trouble
from automaton.domain.work_state import Outage
from automaton.execution.context import Context, Ending
from automaton.harness.base import Harness, Unusable
from automaton.state import model_outages


def connect(ctx: Context, role: str) -> Harness:
    """Ends the run if no model can have the role now."""
    while True:
        assert ctx.brief.cast
        model = ctx.brief.cast.models[role]
        try:
            agent = ctx.project.agent(model)
        except Unusable as error:
            ctx.run.trouble = Trouble.LOGIN
            raise Ending(Outcome.DEFERRED, f"{model.name} cannot be called: {error}.") from None
        if not model_outages.holds(outage := ctx.project.outage(agent)):
            agent.prepare_call(ctx.brief.charter.timeout_minutes * 60 - ctx.call_seconds)
            outage = model_outages.note(ctx.journal, agent) if agent.reply.trouble else None
        if not outage:
            return agent
        relieve(ctx, role, outage)


def relieve(ctx: Context, role: str, outage: Outage) -> None:
    """Give the role to another model that keeps the matrix, or else end the run, with nothing held against the work."""
    run, cast = ctx.run, ctx.brief.cast
    assert cast
    # A new maker may need a new checker. A new checker does not need the maker to be there.
    roles = tuple(each for each in cast.wish.roles if each == role or (role, each) == (MAKER, CHECKER))
    filled = {each: list(names) for each, names in ctx.brief.filled.items()}
    filled.setdefault(cast.maker_role, []).extend(run.answered_as)
    for each in cast.models.keys() - set(roles):
        filled.setdefault(each, []).append(cast.models[each].name)
    with suppress(model_assignment.Conflict, model_assignment.NoneUsable):
        others = model_assignment.cast(structs.replace(cast.wish, roles=roles), filled, ctx.project.readiness).models
        if others[role] != cast.models[role] and not ctx.project.readiness(others[role]).outage:
            ctx.brief.cast = cast = structs.replace(cast, models=cast.models | others)
            run.maker, run.checker = cast.maker.name, cast.checker.name if cast.checker else None
            run.flag("stand-in")
            return
    run.trouble, why = outage.trouble, f"The {model_assignment.TITLES.get(role, role)} cannot work: {outage.message}."
    if outage.trouble == Trouble.UNKNOWN:
        raise Ending(Outcome.ERROR, why)
    if outage.trouble == Trouble.LIMIT:
        run.retry_at = outage.until
        why += f" It is tried again from {datetime.fromtimestamp(outage.until):%Y-%m-%d %H:%M}."
    raise Ending(Outcome.DEFERRED, why)


def checks_itself(cast: model_assignment.Cast, authors: list[str]) -> bool:
    """Whether its checker is one of the models that made the edits."""
    return bool(cast.checker and model_assignment.clashes({MAKER: authors, CHECKER: [cast.checker.name]}))
