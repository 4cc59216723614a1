"""Whether there is anything to do, found without a model and without writing any state."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct

from automaton import clock
from automaton.domain.recipe import Detection, Failed, Scene
from automaton.domain.run import Evidence, Reason, Skip
from automaton.domain.run_spec import Brief
from automaton.domain.work_state import WorkState
from automaton.execution import check
from automaton.gates import paths
from automaton.git import history
from automaton.git.command import Git
from automaton.git.merge_detection import overlap
from automaton.git.user_repository import PREFIX, Branches
from automaton.project import digest
from automaton.sandbox import program_mounts
from automaton.sandbox.base import Job
from automaton.state import seen_findings
from automaton.storage.github import ForgeLog
from automaton.text import one_line, tail, visible
from automaton.workspace import commands, dependency_install
from automaton.workspace.workspace import Bench

OUTPUT_LIMIT = 1 << 20
REWRITTEN, LOST = "history-rewritten", "cursor-lost"
MOVED = {
    REWRITTEN: "the branch was rewritten, so it looked from where the old and the new history part",
    LOST: "its cursor is no longer in the repository's history, so it looked ten commits back",
}


class Footing(Struct):
    """The commits that a run stands on."""

    head: str  # the base branch's tip
    start: str
    onto: str | None  # the tip of the work's own branch
    stacked: bool
    since: str | None  # None if no detector is asked
    reworks: bool
    flags: list[str] = []


class Seen(Struct):
    found: Detection | Skip | None  # None for work that has no detector
    settled: dict[str, str] = {}
    tried: dict[str, str] = {}
    quiet: str = ""  # while this view stays the same, so will the answer


def footing(bench: Bench, brief: Brief, state: WorkState, branches: Branches) -> Footing:
    git, head, onto = bench.project.history, branches.tips[brief.base], branches.tips.get(brief.branch)
    waiting = state.proposal if onto else None
    reworks = bool(waiting and state.rework and not brief.read_only)
    under = None if reworks and state.rework and state.rework.misfit else waiting  # a refresh begins at the base again
    since, flags = None, list[str]()
    cursors = (under.cursor if under else None, state.cursor, state.first_cursor, brief.loop.fork if brief.loop else "")
    revised = state.rework and (state.rework.note or state.rework.authors)  # which only a model's work can be
    if brief.recipe.detect and (not reworks or (brief.recipe.make and not revised)):
        since, flags = _since(git, head, next(filter(None, cursors), None))
    fresh = branches.tips.get(PREFIX + brief.after, head) if brief.after else head
    return Footing(head, onto if onto and under else fresh, onto, bool(under), since, reworks, flags)


def _since(git: Git, head: str, cursor: str | None) -> tuple[str, list[str]]:
    """After a force-push, the range begins where the two histories part."""
    if cursor == head:
        return head, []
    if cursor and (shared := git.merge_bases(cursor, head)):
        return (cursor, []) if cursor in shared else (shared[0], [REWRITTEN])
    return history.first_cursor(git, head), [LOST] if cursor else []


def fetch(bench: Bench, brief: Brief, at: Footing) -> None:
    bench.mirror.fetch(brief.base, at.head)
    bench.mirror.fetch(brief.branch, at.onto if at.onto and at.reworks else at.start)
    bench.supplies.heads[at.start] = at.head


def look(bench: Bench, brief: Brief, state: WorkState, at: Footing) -> Seen:
    if held := _held(bench, brief, at):
        return Seen(held)
    recipe = brief.recipe
    if not recipe.detect or not at.since:
        return Seen(None)
    moved = "".join(f"; {MOVED[flag]}" for flag in at.flags)
    nothing = f"its detector finds nothing to do since {at.since[:12]}"
    view = "" if recipe.looks_outside else _view(bench, brief, at)
    if view and view == state.quiet and not brief.manual and not state.rework:
        return Seen(Skip(brief.id, Reason.NO_CHANGES, nothing + moved), quiet=view)
    every = history.between(bench.project.history, at.since, at.head)
    commits = [each for each in every if not each.made_by(brief.owner) and each.sha not in state.own_commits]
    if every and not commits and not recipe.looks_outside:
        return Seen(Skip(brief.id, Reason.NO_CHANGES, "the only new commits are its own"))
    found = recipe.detect(_scene(bench, brief, state, at, commits))
    if found.skip:
        return Seen(Skip(brief.id, Reason.NO_CHANGES, (found.note or nothing) + moved), found.settled, quiet=view)
    if seen_findings.is_known(brief, state, found.finding):
        detail = f"its last run left these same findings alone; `automaton run {brief.id}` tries them again"
        return Seen(Skip(brief.id, Reason.NO_CHANGES, detail), quiet=view)
    return Seen(found, found.settled, found.tried)


def _view(bench: Bench, brief: Brief, at: Footing) -> str:
    news = f" {ForgeLog(bench.project.journal).link().version}" if brief.recipe.intake else ""
    return digest(f"{at.head} {at.start} {at.since} {brief.check} {bench.project.control().digest}{news}".encode())[:16]


def _scene(bench: Bench, brief: Brief, state: WorkState, at: Footing, commits: list[history.Commit]) -> Scene:
    def checked(commit: str) -> Evidence:
        fetch(bench, brief, at)
        dependency_install.set_up(bench, brief, at.start)
        bench.checkout.reset(commit)
        return check.execute(bench, brief, at.start, commit, base=at.head)[0]

    return Scene(
        git=bench.project.history,
        head=at.head,
        start=at.start,
        since=at.since or at.head,
        commits=commits,
        execute=partial(_execute, bench, brief, at),
        check=checked if brief.check else None,
        today=clock.night_of(clock.now(), brief.charter.night_starts),
        branch=brief.base,
        target=(brief.loop and brief.loop.target) or f"integration:{brief.base}",
        again=brief.manual or bool(state.rework),
        has_model=not brief.no_model,
        rejected=bool(state.dropped),
        first=not state.cursor and not state.proposal,
        settings=brief.settings,
        work=brief.id,
        project=bench.project,
        # What is made anew has not been dealt with.
        ledger={} if at.reworks else {key: value for key, value in state.ledger.items() if key != seen_findings.KEY},
        may_change=partial(paths.permits, brief),
    )


def _held(bench: Bench, brief: Brief, at: Footing) -> Skip | None:
    if (
        at.stacked
        and not (brief.read_only or at.reworks or brief.plan)
        and (both := overlap(bench.project.history, at.head, at.start))
    ):
        detail = f"{brief.branch} and {brief.base} have both changed {visible(both[0])}; accept or reject it first"
        return Skip(brief.id, Reason.AWAITING_REVIEW, detail)
    for command in [] if at.reworks else brief.stop_commands:
        fetch(bench, brief, at)
        dependency_install.set_up(bench, brief, at.start)
        bench.checkout.reset(at.start)
        result = commands.run(bench, brief, at.start, commands.sh(command))
        if result.timed_out or result.code in (126, 127):
            raise Failed(f"The stop command could not be run: {tail(result.output, 500)}")
        if result.code == 0:
            return Skip(brief.id, Reason.STOPPED, f"its stop command succeeds: {one_line(command)}")
    return None


def _execute(
    bench: Bench, brief: Brief, at: Footing, argv: Sequence[str], files: Mapping[str, bytes], env: Mapping[str, str]
) -> str:
    """`{given}` in an argument stands for the folder that holds `files`."""
    fetch(bench, brief, at)
    dependency_install.set_up(bench, brief, at.head)
    bench.checkout.reset(at.head)
    given = bench.sandbox(brief, at.head).given.as_posix()
    job = Job(
        argv=[part.replace("{given}", given) for part in argv],
        writable=False,
        files=dict(files),
        env=dict(env),
        programs=program_mounts.named_in([" ".join(argv)], bench.project.root),
    )
    out = bytearray()

    def collect(line: str, is_error: bool) -> None:
        out.extend(b"" if is_error else f"{line}\n".encode())
        if len(out) > OUTPUT_LIMIT:
            raise Failed("The detector printed more than 1 MiB. Make it give fewer facts.")

    result = commands.run(bench, brief, at.head, job, collect)
    if result.code or result.timed_out:
        raise Failed(f"The detector exited with {result.code}: {tail(result.output, 1000)}")
    return out.decode()
