"""Asking the model that has a role: reserved, watched and booked, with a stand-in or a repair where one is needed."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from msgspec import Struct, structs

from automaton import model_assignment, process, secrets
from automaton.domain.run import Call, Trouble
from automaton.domain.work_state import Outage
from automaton.execution import model_fallback, response_parser
from automaton.execution.call_monitor import CallMonitor, build_timeout_ending
from automaton.execution.context import CalledOff, Context, Ending
from automaton.execution.prompts import render as prompts
from automaton.gates import paths
from automaton.harness.base import Harness, Json, Reply, Request, Unusable
from automaton.proxy.model_gateway import open_gateway
from automaton.sandbox.base import Job
from automaton.state import model_outages
from automaton.supervisor import budget


class Question(Struct):
    role: str
    prompt: str
    schema: Json
    is_answered: Callable[[Reply], bool]
    files: dict[str, bytes] = {}
    repair: bool = False


def make(ctx: Context, question: Question) -> Reply:
    """Ends the run if the call was cut short, or no model could answer. A crash comes back in the reply."""
    renewed = False
    while True:
        agent = model_fallback.connect(ctx, question.role)
        reply = _once(ctx, agent, question)
        if reply.trouble == Trouble.LOGIN and not renewed and _outlived_its_token(ctx, agent):
            renewed = True
        elif outage := model_outages.note(ctx.journal, agent) or _repair(ctx, agent, question, reply):
            model_fallback.relieve(ctx, question.role, outage)
        else:
            ctx.run.trouble = reply.trouble
            return reply
        if reply.tokens and _edits(ctx, question):
            question = structs.replace(question, prompt=prompts.taking_over(question.prompt))


def _outlived_its_token(ctx: Context, agent: Harness) -> bool:
    """Or the CLI has renewed it meanwhile, for the user or for another project."""
    with suppress(Unusable):
        return agent.expires < time.time() or ctx.project.agent(agent.model).account != agent.account
    return False


def _repair(ctx: Context, first: Harness, question: Question, reply: Reply) -> Outage | None:
    """The same model restates a malformed answer, with nothing else to read. If it fails, the first one stands.

    Returns the outage that kept a checker from doing so. A maker's edits can go on without its words.
    """
    if not reply.text.strip() or reply.failure or question.is_answered(reply):
        return None
    prompt = prompts.for_repair(reply.text, question.schema)
    try:
        agent = ctx.project.agent(first.model)
        agent.prepare_call(0)
        if agent.reply.trouble:
            outage = model_outages.note(ctx.journal, agent)
            return outage if _judges(question) else None
        second = _once(ctx, agent, structs.replace(question, prompt=prompt, files={}, repair=True))
    except (Unusable, Ending) as error:
        if isinstance(error, CalledOff) or process.interrupted.is_set():
            raise
        return None
    if not second.failure and question.is_answered(second):
        response_parser.restate(reply, second)
        ctx.run.flag("repaired-answer")
    outage = model_outages.note(ctx.journal, agent)
    return outage if _judges(question) else None


def _judges(question: Question) -> bool:
    return question.schema is response_parser.CHECKER_SCHEMA


def _edits(ctx: Context, question: Question) -> bool:
    return question.role in model_assignment.MAKERS and not ctx.brief.read_only and not question.repair


def _once(ctx: Context, agent: Harness, question: Question) -> Reply:
    brief, run = ctx.brief, ctx.run
    title, writable = model_assignment.TITLES.get(question.role, question.role), _edits(ctx, question)
    if ctx.call_seconds >= brief.charter.timeout_minutes * 60:
        raise build_timeout_ending(ctx)
    sandbox, prompt, authors = ctx.bench.sandbox(brief, run.start), secrets.mask(question.prompt), run.answered_as
    call = Call(role=title, attempt=run.attempts, model=agent.model.name, reserved=0, cost=0, billing=agent.billing)
    call.repair = question.repair
    if writable:  # before the call, so that it is known who edited even if the supervisor dies
        run.answered_as = sorted({*authors, agent.model.name})
    limit_usd = budget.reserve(ctx, call, agent.route is not None, agent.price)
    effort = brief.entry.effort or agent.model.effort or brief.charter.effort
    request = Request(
        title, prompt, question.schema, writable, brief.charter.sandbox, sandbox.given, sandbox.state, effort
    )
    name = ctx.unused_name(f"{run.attempts}-{title}{'-repair' * question.repair}")
    ctx.keep(f"{name}.prompt.md", prompt)
    reply = agent.reply
    with (ctx.folder / f"{name}.log").open("w", encoding="utf-8", buffering=1) as transcript:
        monitor = CallMonitor(ctx, agent, call, limit_usd, transcript)
        try:
            with ExitStack() as stack:
                if agent.route:
                    gateway = open_gateway(agent.route, monitor.traffic, monitor.refuse_request_past_limit)
                    request.gateway = stack.enter_context(gateway)
                job = _build_job(ctx, agent, question, request)
                ended = ctx.bench.execute(brief, run.start, job, monitor.read_line, monitor.get_stop_reason)
            monitor.finish_call(ended)
        finally:
            monitor.record_call()
    if writable:
        never_began = reply.trouble and reply.cost == 0 and not reply.tokens
        run.answered_as = authors if never_began else sorted({*run.answered_as, *reply.models})
    if ending := monitor.get_run_ending():
        model_outages.note_plan(ctx.journal, agent)
        raise ending
    return reply


def _build_job(ctx: Context, agent: Harness, question: Question, request: Request) -> Job:
    job = agent.build_job(request)
    job.writable = request.writable
    job.files |= question.files
    job.stdin += request.prompt.encode(errors="replace")
    if request.gateway:
        job.hosts = [request.gateway.origin, *agent.model.hosts]
    if request.writable:
        ctx.bench.equip(ctx.brief, job, "maker")
    if _judges(question):  # It gets the maker's guides only as part of the diff.
        job.masked += paths.guides(ctx.changed_paths)
    return job
