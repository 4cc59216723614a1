"""Choosing the one item that an iteration takes from its loop's work source."""

from msgspec import structs

from automaton import secrets
from automaton.domain.recipe import Detection, Failed
from automaton.domain.run import Reason, Skip, WorkItem
from automaton.domain.work_state import WorkState
from automaton.execution.context import Context
from automaton.execution.detector import Footing
from automaton.state import seen_findings, transitions
from automaton.text import plain
from automaton.work import backlog

TEXT_LIMIT = 8000


def choose(ctx: Context, at: Footing, found: Detection | Skip | None, forget: bool = True) -> Detection | Skip | None:
    """What the detector found, if there is one, with the item added."""
    if not ctx.brief.recipe.source or isinstance(found, Skip):
        return found
    if at.reworks and ctx.state.proposal:  # it goes over its proposal again, and takes nothing new
        runs = filter(None, map(ctx.journal.run, ctx.state.proposal.runs))
        return _with(found, "\n\n".join(dict.fromkeys(run.item.text for run in runs if run.item)))
    items, why = _listed(ctx, at)
    if items is not None and forget:
        transitions.forget(ctx.journal, ctx.brief.id, {item.key for item in items})

    def finding(item: WorkItem) -> str:
        return "" if found else f"{at.head} {at.start} {item.text}"

    def waits(item: WorkItem) -> bool:
        return ctx.state.items.get(item.key) is False and seen_findings.is_known(ctx.brief, ctx.state, finding(item))

    if not (item := _next([each for each in items or [] if not waits(each)], ctx.state)):
        put_off = "each item that is left was put off, and neither it nor the branch has changed since"
        return Skip(ctx.brief.id, Reason.NO_CHANGES, put_off if any(map(waits, items or [])) else why)
    ctx.run.item = structs.replace(item, text=secrets.mask(plain(item.text))[:TEXT_LIMIT])
    if item.key != ctx.state.item:  # what the last item left behind is not this one's
        ctx.state.kept, ctx.state.rejections = None, []
    return structs.replace(_with(found, ctx.run.item.text), finding=finding(item))


def _listed(ctx: Context, at: Footing) -> tuple[list[WorkItem] | None, str]:
    """The items, and what to say if none is left."""
    brief, source = ctx.brief, ctx.brief.recipe.source
    if source and source.kind == "backlog":
        found = backlog.read(ctx.project, source.path, at.head)
        return found.items, found.used_up(ctx.state.items) or ""
    if not brief.audit:
        raise Failed("A loop that works from the audit runs only with `automaton run` or `automaton run-night`.")
    fit = "" if brief.read_only else " that a maker can act on; at level L1 it would report on the others"
    return brief.audit(ctx.project, brief.id, brief.read_only), f"the audit has no new finding{fit}"


def _next(items: list[WorkItem], state: WorkState) -> WorkItem | None:
    """The last one if it is unfinished or was sent back; then new ones; then the one that was put off longest ago."""
    by_key = {item.key: item for item in reversed(items)}
    last = [state.item] if state.rework or state.item not in state.items else []
    new = [item.key for item in items if item.key not in state.items]
    put_off = [key for key, done in state.items.items() if not done]
    return next((by_key[key] for key in (*last, *new, *put_off) if key in by_key), None)


def _with(found: Detection | None, text: str) -> Detection:
    found = found or Detection(skip=False)
    result = {"work_item": text} | ({} if found.result is None else {"detector": found.result})
    context = f"The work item:\n{text}\n\n{found.verifier_context or ''}".strip()
    return structs.replace(found, result=result, verifier_context=context)
