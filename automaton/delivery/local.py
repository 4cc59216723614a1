"""Putting an approved commit on the work's branch in the user's repository, or at L3 on its base."""

from automaton import error_handler, secrets
from automaton.delivery import commit_message
from automaton.domain.run import Outcome, Reason, Rework, Run, Skip
from automaton.domain.run_spec import Brief
from automaton.errors import Refusal
from automaton.execution.context import CalledOff, Context, Ending
from automaton.execution.detector import Footing
from automaton.gates import runner as gates
from automaton.git import fast_forward
from automaton.git.command import GitError
from automaton.git.user_repository import PREFIX, Branches
from automaton.project import Project
from automaton.workspace.workspace import Bench


def claim_branch(ctx: Context, at: Footing, branches: Branches) -> None:
    """Ends the run, before any spend, if its branch could not be written or holds someone else's commits."""
    branch = ctx.brief.branch
    for name in branches.tips:
        if branch.startswith(f"{name}/") or name.startswith(f"{branch}/"):
            raise Ending(Outcome.BLOCKED, f"Git cannot have both {name} and {branch}. Rename {name}.")
    spare = not at.onto or at.stacked or at.reworks or at.onto == ctx.state.settled_tip
    if at.onto and not spare and not ctx.project.history.is_ancestor(at.onto, at.head):
        raise Ending(Outcome.BLOCKED, f"{branch} holds commits that no run here proposed. Merge, rename or delete it.")


def approve(ctx: Context) -> None:
    """Journal the commit to deliver, so that a crash from here on costs nothing."""
    run, mirror = ctx.run, ctx.bench.mirror
    assert run.snapshot
    held = None
    try:
        ctx.refresh()
    except CalledOff as ending:
        held = ending.why
    if refused := refusal(run, held or ctx.brief, ctx.changed_paths):
        raise refused
    # A refresh takes its proposal's place. If that holds the operator's commits, it is merged in and not replaced.
    replaced = ctx.state.proposal if run.refreshes else None
    kept = [run.onto] if replaced and run.onto and (replaced.edited or run.onto != replaced.tip) else []
    run.subject = secrets.mask(
        mirror.style(ctx.head).subject(commit_message.title_of(run), run.subject, ctx.changed_paths)
    )
    unchanged = run.snapshot == run.start  # a plan's last review found nothing to mend
    run.approved = (
        run.start
        if unchanged
        else mirror.commit(f"{run.snapshot}^{{tree}}", [run.start, *kept], commit_message.of_commit(run))
    )
    run.delivery = ctx.brief.delivery
    run.phase, run.lands = "deliver", ctx.brief.lands and not (run.flags or run.stacked or run.reworks)
    with ctx.journal.db.transaction(durable=True):
        ctx.journal.save(run)
    if held:
        raise waiting(held)


def refusal(run: Run, terms: Brief | Skip, paths: list[str]) -> Ending | None:
    """Why the control files, as they are now, rule out delivering an approved change at all."""
    if isinstance(terms, Skip):
        return CalledOff(terms) if terms.reason == Reason.INACTIVE else None
    run.rejections = gates.paths.inspect(terms, paths)
    return Ending(Outcome.REJECTED, f"Its paths have been narrowed: {run.rejections[0]}") if run.rejections else None


def waiting(held: Skip) -> Ending:
    return Ending(Outcome.DEFERRED, f"Approved. Delivery waits ({held.reason}): {held.detail}")


def deliver(bench: Bench, run: Run) -> Ending:
    """Safe to repeat. While `run.approved` stays set and there is no `run.branch`, it will be tried again."""
    assert run.approved
    repo, branch = bench.project.repo, PREFIX + run.work
    branches = repo.branches()
    tip = branches.tips.get(branch)
    arrived = tip != run.onto and any(
        each and repo.git.is_ancestor(run.approved, each) for each in (tip, branches.tips.get(run.base))
    )
    base = branches.tips.get(run.base)
    if run.stacked and not tip and base and repo.git.is_ancestor(run.start, base):
        run.stacked = False  # what it stands on was merged, and that branch tidied away
    if not arrived and tip == run.onto and not has_landed(bench, run, base) and is_start_lost(bench.project, run, base):
        cause = f"{run.base} no longer has {run.start[:12]}, which this run built on"
        return discard_approval(bench, run, f"{cause}. Its edits are moved to the new base.")
    why = ""
    try:
        if run.lands and run.delivery == "branch" and tip == run.onto and not (why := _land(bench, run, base)):
            return Ending(Outcome.LANDED, "")
    except (GitError, OSError) as error:
        return _undelivered(error)
    if not arrived:
        if tip != run.onto and (tip or run.stacked or run.reworks):
            run.approved = None
            return Ending(Outcome.BLOCKED, f"{branch} was moved or deleted while this ran, so it was left alone.")
        if branch in branches.checked_out:
            return Ending(Outcome.DEFERRED, f"Approved. Delivery waits until {branch} is no longer checked out.")
        try:
            _hand_over(bench, run)
            repo.move(branch, run.approved, tip)
        except (GitError, OSError) as error:
            return _undelivered(error)
    run.branch = branch
    return Ending(Outcome.PROPOSED, why)


def is_start_lost(project: Project, run: Run, base: str | None) -> bool:
    """Return whether the commit that `run` built on has been taken out of the history, as by a reset or an amend.

    Delivering on it would bring it back, or fail for good once git has pruned it.
    """
    if run.start == base:
        return False
    if run.behind:  # It came from the upstream, so the repository need not have it.
        return False
    if base and not run.stacked and not run.after:
        return not project.repo.git.is_ancestor(run.start, base)
    return not project.repo.git.resolve(f"{run.start}^{{commit}}")


def discard_approval(bench: Bench, run: Run, reason: str) -> Ending:
    """End `run` so that its work is done again. The next run applies its snapshot, if any, to the base as it is now."""
    run.approved = None
    if run.kind == "task":  # It is complete by now, and only a revision request opens it again.
        with bench.project.journal.changing(run.work, run.identity) as state:
            state.rework = state.rework or Rework(reason)
    return Ending(Outcome.DEFERRED, reason)


def _undelivered(error: GitError | OSError) -> Ending:
    said = str(error).rstrip(".")
    return Ending(Outcome.ERROR, f"Approved, but not delivered: {said}. The next night tries again for free.")


def has_landed(bench: Bench, run: Run, base: str | None) -> bool:
    return bool(run.lands and run.approved and base and bench.project.repo.git.is_ancestor(run.approved, base))


def _land(bench: Bench, run: Run, base: str | None) -> str:
    """Returns why it did not land, if so. Only the very commit that was checked may, so never a merge."""
    assert run.approved
    try:
        if has_landed(bench, run, base):
            return ""
        if not base or base not in (run.start, run.behind):
            raise Refusal(f"{run.base} moved while it ran.")
        if bench.project.repo.signs():
            raise Refusal("You sign your commits, and a night cannot.")
        _hand_over(bench, run)
        fast_forward.fast_forward(bench.project.repo, run.base, base, run.approved, f"land {run.work}")
    except Refusal as error:
        if isinstance(error, GitError) or error_handler.full_disk(error, bench.project.root):  # it may yet land
            raise GitError(str(error)) from None
        run.lands = False
        run.flag("not-landed")
        return f"It waits for you instead of landing. {error}"
    return ""


def _hand_over(bench: Bench, run: Run) -> None:
    """With the upstream's commits under it, if the operator lacks those."""
    assert run.approved
    repo = bench.project.repo
    known_commit: str | None = run.start
    if run.behind:  # Read again, since the operator may have purged the commit that the base was at.
        known_commit = repo.git.resolve(f"refs/heads/{run.base}") or repo.git.resolve(f"{run.behind}^{{commit}}")
        if known_commit:
            bench.mirror.fetch(f"{run.base} as the operator has it", known_commit)
    bench.mirror.give_lfs_objects(run.approved)
    repo.receive(bench.mirror.pack(run.approved, *filter(None, [known_commit])))
