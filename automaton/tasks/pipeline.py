"""Driving a task's phases unattended, within one run."""

from contextlib import suppress

from msgspec import structs

from automaton import model_assignment
from automaton.config.task import MARK
from automaton.delivery import local
from automaton.domain.recipe import Answer
from automaton.domain.run import Outcome, Rejection
from automaton.errors import BadControl
from automaton.execution import agent_call, attempt, response_parser
from automaton.execution.attempt import Candidate
from automaton.execution.context import Context, Ending
from automaton.execution.prompts import render as prompts
from automaton.project import Project, digest
from automaton.serialization import StoredRepr
from automaton.tasks import artifacts, phases
from automaton.tasks import queue as task_queue
from automaton.tasks import transitions as task_transitions
from automaton.tasks.phases import COMPLETE, HUMAN, IMPLEMENT, PLANNING, REFEREE, REVIEWS
from automaton.tasks.store import Shelf, TaskFolder
from automaton.text import counted, one_line


def conduct(ctx: Context) -> None:
    """Returns with a commit approved by the referee. Every other way out is an Ending, and keeps the phase."""
    task = Shelf(ctx.project.folder.path).find(ctx.run.work)
    with task.lock():
        try:
            _Conductor(ctx, task).until_passed()
            local.approve(ctx)
        except Ending:
            if ctx.run.question:
                task_transitions.move(task, HUMAN)
            raise
        finally:
            if ctx.run.approved:
                _complete(ctx.project, task)


def complete_approved(project: Project) -> None:
    """The tasks whose run was cut short between its approval and their last move."""
    journal = project.journal
    waiting = (journal.run(state.undelivered) for state in journal.states().values() if state.undelivered)
    for run in (*journal.open_runs(), *filter(None, waiting)):
        if run.kind == "task" and run.approved and (task := Shelf(project.folder.path).exact(run.work)):
            with suppress(BadControl), task.lock():  # the plan names a fault in its files
                if task.phase() == REFEREE and run.identity == MARK + task.settings().made:
                    _complete(project, task)


def _complete(project: Project, task: TaskFolder) -> None:
    task_queue.set_queued(project, task.name, False)
    task_transitions.move(task, COMPLETE)


class _Conductor:
    def __init__(self, ctx: Context, task: TaskFolder) -> None:
        self.ctx, self.run, self.task = ctx, ctx.run, task
        self.track = task.settings().track
        self.candidate: Candidate | None = None

    def until_passed(self) -> None:
        task, phase = self.task, self._first()
        while phase != COMPLETE:
            if phase != task.phase():
                task_transitions.move(task, phase)
            if rejections := self._do(phase):
                self._count(phase, rejections)
                phase = IMPLEMENT
            else:
                phase = phases.after(self.track, phase) or COMPLETE
        self.run.rejections = []

    def _first(self) -> str:
        """A review is gone on from only if the edits are here, are what is asked for now, and had the earlier ones."""
        task, phase, cast = self.task, task_queue.resumption(self.task), self.ctx.brief.cast
        if phase not in REVIEWS:
            return phase
        if not self.run.snapshot or task.settings().heard != self._asked():
            return IMPLEMENT
        unfit = {clash.role for clash in model_assignment.clashes(task.filled())} if cast and cast.divergent else set()
        done = [each for each in phases.before(self.track, phase) if each in REVIEWS]
        return next((each for each in done if each in unfit or not task.has(each)), phase)

    def _asked(self) -> str:
        rework = StoredRepr("Rework", self.run.rework) if self.run.rework else None
        return digest(repr((self.ctx.brief.wording, rework)).encode())[:16]

    def _do(self, phase: str) -> list[Rejection]:
        assert self.ctx.brief.cast
        if phase not in self.ctx.brief.cast.models:
            return []
        self.ctx.briefing = artifacts.briefing(self.task, phase, with_reviews=not self.run.rejections)
        if phase == IMPLEMENT:
            return self._implement()
        self.run.triaged = True  # so that a run that implements nothing still takes its turn
        return self._plan(phase) if phase in PLANNING else self._review(phase)

    def _plan(self, phase: str) -> list[Rejection]:
        ctx = self.ctx
        ctx.refresh()
        ctx.bench.checkout.reset(self.run.start)
        ctx.enter(phase)
        reply = agent_call.make(
            ctx,
            agent_call.Question(
                phase, prompts.for_planner(ctx), response_parser.MAKER_SCHEMA, response_parser.has_status
            ),
        )
        answer = response_parser.of_maker(reply, is_report=True)
        if answer.status == "blocked":
            self.run.question = answer.question or answer.summary or f"The {phase} stopped and did not say why."
            raise Ending(Outcome.BLOCKED, f"The {phase} asks: {self.run.question}")
        self._leave(phase, artifacts.of_plan(answer.summary))
        return []

    def _implement(self) -> list[Rejection]:
        self._note(unused="", heard=self._asked())
        try:
            answer, refusals = attempt.make(self.ctx)
        finally:
            assert self.ctx.brief.cast
            listed = {model.name for model in self.ctx.brief.cast.wish.roster.models}
            task_transitions.record(self.task, IMPLEMENT, [name for name in self.run.answered_as if name in listed])
        if rejections := self._examine(answer, refusals):
            return rejections
        if answer.status == "progress":
            return [Rejection(issue="The maker said that more remains.", fix=answer.next or "Finish the task.")]
        self._leave(IMPLEMENT, artifacts.of_change(self.run))
        return []

    def _examine(self, answer: Answer, refusals: list[str]) -> list[Rejection]:
        found = attempt.examine(self.ctx, answer, refusals)
        self.candidate, rejections = (found, []) if isinstance(found, Candidate) else (None, found)
        return rejections

    def _review(self, phase: str) -> list[Rejection]:
        if not self.candidate and (rejections := self._take_up()):
            return rejections
        assert self.candidate
        earlier = phases.before(self.track, phase)
        self.ctx.reviewers = {role: names for role, names in self.task.settings().answered.items() if role in earlier}
        rejections = attempt.review(self.ctx, self.candidate, phase)
        self._note(answered=self.ctx.reviewers)
        self._leave(phase, artifacts.of_review(self.run.verdict_reason, rejections))
        if phase != REFEREE and not rejections:  # a run's verdict is the referee's
            self.run.verdict, self.run.verdict_reason = None, ""
        return rejections

    def _take_up(self) -> list[Rejection]:
        """Edits that an earlier run left in review face the gates and the check again, on the base as it is now."""
        ctx, run = self.ctx, self.run
        assert run.snapshot
        earlier = (each for each in ctx.journal.latest_runs(20, run.work) if each.identity == run.identity)
        if made := next((each for each in earlier if each.summary), None):
            run.summary, run.maker = made.summary, made.maker
        run.status = "done"
        ctx.bench.checkout.reset(run.snapshot)
        return self._examine(Answer("done", run.summary), [])

    def _leave(self, phase: str, body: str) -> None:
        assert self.ctx.brief.cast
        model = self.ctx.brief.cast.models[phase].name
        task_transitions.record(self.task, phase, [model])
        artifacts.leave(self.task, phase, model, self.run, body)

    def _note(self, **changes: object) -> None:
        self.task.set_settings(structs.replace(self.task.settings(), **changes))

    def _count(self, phase: str, rejections: list[Rejection]) -> None:
        """The count is the task's and not the run's, so that no crash or new night gives it more tries."""
        run, settings = self.run, self.task.settings()
        run.rejections, why = rejections, f"{phase}: {one_line(' '.join(map(str, rejections)), 600)}"
        settings.failures += 1
        self.task.set_settings(settings)
        if settings.failures >= self.ctx.brief.max_attempts:
            run.question = f"It failed {counted(settings.failures, 'time')}, last in {why} How should it go on?"
            raise Ending(Outcome.BLOCKED, f"It needs you ({HUMAN}). {run.question}")
        run.earlier.append(why)
