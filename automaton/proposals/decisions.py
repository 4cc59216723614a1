"""What the operator does with a proposal. The repository changes first; `notice` then records it, as for plain git."""

from msgspec import Struct

from automaton import clock, secrets
from automaton.config.entries import owner
from automaton.delivery import upstream
from automaton.delivery.commit_message import subject_of
from automaton.domain import review_statistics
from automaton.domain.run import Evidence, Rework, Run
from automaton.domain.work_state import Decision, Proposal, Undoing
from automaton.errors import BadInput, Refusal
from automaton.execution.context import Progress
from automaton.git import fast_forward, rewrite
from automaton.git.merge_detection import fingerprint
from automaton.git.user_repository import TRAILER, Branches
from automaton.project import Project
from automaton.proposals import merge
from automaton.proposals.merge_check import checked, desk
from automaton.proposals.reconcile import notice
from automaton.state import plan_progress, suspension
from automaton.text import one_line, some, tail, visible
from automaton.workspace.workspace import Bench

WORDS_LIMIT = 20_000


class Done(Struct):
    work: str
    decision: str
    base: str = ""
    commit: str | None = None
    check: Evidence | None = None  # of the merged result, if that was not what had been checked
    notes: list[str] = []
    pull_request: str | None = None


class Stale(Refusal):
    """The proposal no longer fits its base, and a refresh is queued."""

    def __init__(self, why: str, output: str) -> None:
        super().__init__(why)
        self.output = output


def accept(project: Project, work: str, squash: bool, check: bool, expected: str | None, show: Progress) -> Done:
    """`expected` is the commit that the operator saw, if they named one."""
    repo = project.repo
    with desk(project) as bench:
        proposal, tip, runs = waiting(project, work, expected)
        if runs[-1].on_pull:
            raise Refusal(f"It is made for {proposal.base}. To send it there: automaton accept {work} --pr")
        if proposal.base not in (branches := repo.branches()).tips:
            raise Refusal(f"There is no branch {proposal.base} any more. Merge {proposal.branch} with git.")
        fast_forward.refuse_if_busy(repo, proposal.base)
        at = merge.survey(bench, branches, proposal, tip)
        try:
            merge.build(bench, proposal, runs, at, squash)
        except merge.Misfit as misfit:
            raise conflict(project, proposal, runs, proposal.base, misfit.paths) from None
        done = Done(work, "accepted", proposal.base, notes=at.notes)
        if remains := plan_progress.unfinished(project.journal.state(work)):
            done.notes.append(f"It is unfinished ({remains}), and goes on from there.")
        if at.commit != proposal.tip:
            bench.mirror.fetch(proposal.branch, tip)
            if check:
                done.check = rechecked(bench, proposal, runs, at.floor, at.commit, show)
            repo.receive(bench.mirror.pack(at.commit, at.head, tip))
        if repo.signs():
            merge.sign(bench, at)
        if repo.branches().tips.get(proposal.branch) != tip:
            raise Refusal(f"{proposal.branch} moved while it was being checked, so nothing was changed. Look again.")
        with project.journal.changing(work) as state:
            if state.proposal:
                state.proposal.copies = at.own
        done.commit = at.commit
        fast_forward.fast_forward(repo, proposal.base, at.head, at.commit, f"accept {work}")
    notice(project, branches := repo.branches())
    if proposal.branch not in branches.checked_out and repo.delete(proposal.branch, tip):
        notice(project, repo.branches())
    return done


def reject(project: Project, work: str, why: str, expected: str | None) -> Done:
    repo, journal, why = project.repo, project.journal, _words(why)
    state = notice(project, branches := repo.branches()).get(work)
    if state and state.dropped and why:  # its branch was deleted by hand
        journal.decide(work, "explained", state.dropped.runs, why=why, identity=state.dropped.identity)
        return Done(work, "rejected", state.dropped.base)
    proposal, tip, _ = waiting(project, work, expected)
    if proposal.branch in branches.checked_out:
        raise Refusal(f"{proposal.branch} is checked out. Switch to another branch, then reject it.")
    done = Done(work, "rejected", proposal.base, tip)
    if proposal.edited or tip != proposal.tip:
        kept = f"{proposal.branch}-yours-{tip[:7]}"
        repo.move(kept, tip, tip if kept in branches.tips else None)
        done.notes.append(f"You had changed it, so it is kept on {kept}.")
    if later := [order.id for order in project.control().book.orders if (order.after or "").lower() == work.lower()]:
        done.notes.append(f"What comes after it ({', '.join(later)}) now waits until it is redone.")
    if why and not any((each.runs, each.why) == (proposal.runs, why) for each in journal.decisions(work)[-1:]):
        journal.decide(work, "explained", proposal.runs, why=why, identity=proposal.identity)
    if not repo.delete(proposal.branch, tip):
        raise Refusal(f"Git did not delete {proposal.branch}, which may have just moved. Look again.")
    notice(project, repo.branches())
    return done


def revise(project: Project, work: str, words: str) -> Done:
    """Have the work run again with these words: on top of its proposal, or as the answer to its question."""
    journal = project.journal
    if not (words := _words(words)):
        raise BadInput('Say what should change, as in: automaton revise ID "Keep the old flag as an alias".')
    notice(project, project.repo.branches())
    if not (last := journal.latest_runs(1, work)):
        raise Refusal(f"{work} has not run yet, so there is nothing to revise. Edit its entry instead.")
    if not last[0].maker:
        raise Refusal(f"{work} uses no model, so it cannot take words. Commit to its branch yourself, or reject it.")
    with journal.changing(work) as state:
        asked, runs, earlier = state.question, state.proposal.runs if state.proposal else [], state.rework or Rework()
        said = f"It asked: {one_line(asked, 2000)}\nThe answer: {words}" if asked else words
        kind = "answered" if asked else "revised"
        journal.decide(work, kind, runs, why=said, identity=state.identity, edited=not asked)
        state.rework = Rework(f"{earlier.note}\n\n{said}".strip(), earlier.misfit, earlier.authors)
        state.question, state.failures, state.idle_nights, state.last_run_night = "", 0, 0, None
        plan_progress.reopen(state, journal.fates(work))
    return Done(work, kind, state.base)


def undo(project: Project, work: str, run: int | None, together: bool, why: str) -> Done:
    """Revert that run's change, or else the work's latest. Like `git revert`, it runs no check."""
    repo, journal, why = project.repo, project.journal, _words(why)
    with desk(project) as bench:
        notice(project, branches := repo.branches())
        settled = [
            each for each in review_statistics.reviews(journal.decisions(work)) if run is None or run in each.runs
        ]
        if not (review := next((each for each in reversed(settled) if not each.turned_down), None)):
            raise Refusal(f"{f'run-{run}' if run else work} has no accepted or landed change that is not undone.")
        runs = list(filter(None, map(journal.run, review.runs)))
        if run and runs[1:] and not together:
            names = ", ".join(each.name for each in runs)
            raise Refusal(f"{names} were accepted as one change. To undo them all, add --together.")
        commits, last = review.decision.commits or [each.approved for each in runs if each.approved], runs[-1]
        base = _holder(project, branches, last.base, commits[-1])
        fast_forward.refuse_if_busy(repo, base)
        head = branches.tips[base]
        bench.mirror.fetch(base, head)
        spans = [(review.decision.since or repo.git.line("rev-parse", f"{each}^"), each) for each in commits]
        reverted = _without(bench, head, spans)
        done = Done(work, "undone", base, None, notes=[f"{base} no longer had that change, so it gets no commit."])
        if paths := sorted(bench.mirror.git.differing(head, reverted)):
            said = "\n".join(f"This reverts commit {each}." for each in commits)
            parts = [f'Revert "{subject_of(runs[0])}"', why, said, f"{TRAILER}: {work}"]
            done.commit = bench.mirror.commit(f"{reverted}^{{tree}}", [head], "\n\n".join(filter(None, parts)) + "\n")
            done.notes = [f"It reverts {_some(paths)}."]
            repo.receive(bench.mirror.pack(done.commit, head))
            if repo.signs():
                done.commit = rewrite.signed(repo, rewrite.chain(repo.git, done.commit, head))[done.commit]
        decision = Decision(clock.stamp(), "undone", review.runs, why=why, identity=last.identity, commits=commits)
        decision.patch = fingerprint(repo.git, spans[0][0], commits[-1])
        with journal.db.transaction(durable=True), journal.changing(work) as state:
            state.undoing = Undoing(base, head, done.commit or head, decision)
        if done.commit:
            fast_forward.fast_forward(repo, base, head, done.commit, f"undo {work}")
        notice(project, repo.branches())
    if last.kind == "loop" and (
        hold := suspension.enforce(journal, owner(work), journal.states(), clock.now().date(), False)
    ):
        done.notes += [f"{work}: {hold.why}. `automaton resume {work}` starts it again."] if hold.automatic else []
    return done


def _holder(project: Project, branches: Branches, base: str, commit: str) -> str:
    """The branch on which to revert a commit: its base, or else the default one."""
    for name in (base, branches.default):
        if name and name in branches.tips and project.repo.git.is_ancestor(commit, branches.tips[name]):
            return name
    if any(project.history.is_ancestor(commit, each) for each in upstream.unpulled(project, branches, base)):
        raise Refusal(f"It was merged on the remote, and {base} does not have it yet. Pull, then undo it.")
    raise Refusal(f"{base} no longer holds {commit[:12]}. Find that change, and revert it with git.")


def _without(bench: Bench, head: str, spans: list[tuple[str, str]]) -> str:
    for before, commit in reversed(spans):
        head, conflicts = bench.checkout.merge([commit], head, before)
        if conflicts:
            by_hand = f"git revert {' '.join(f'{a[:12]}..{b[:12]}' for a, b in reversed(spans))}"
            raise Refusal(f"Later commits changed {_some(conflicts)}, so nothing was undone. By hand: {by_hand}")
    return head


def waiting(project: Project, work: str, expected: str | None) -> tuple[Proposal, str, list[Run]]:
    state = notice(project, branches := project.repo.branches()).get(work)
    if not state or not (proposal := state.proposal):
        raise Refusal(f"{work} has no proposal that waits. `automaton inbox` lists those that do.")
    tip = branches.tips[proposal.branch]
    if expected and not tip.startswith(expected):
        raise Refusal(f"{proposal.branch} has moved on from {expected[:12]}. Look at it again: automaton show {work}")
    return proposal, tip, list(filter(None, map(project.journal.run, proposal.runs)))


def rechecked(
    bench: Bench, proposal: Proposal, runs: list[Run], base: str, merged: str, show: Progress
) -> Evidence | None:
    """The check on a merged result, unless that is the very tree that was approved. Raises Stale if it fails."""
    if bench.mirror.git.resolve(f"{merged}^{{tree}}") == bench.project.repo.git.resolve(f"{proposal.tip}^{{tree}}"):
        return None
    found, sound = checked(bench, runs[-1], base, merged, show)
    if found and not sound:
        why = f"`{found.command}` fails on the merged result"
        raise _stale(bench.project, proposal, runs, why, tail(found.output, 2000))
    return found


def conflict(project: Project, proposal: Proposal, runs: list[Run], base: str, paths: list[str]) -> Refusal:
    return _stale(project, proposal, runs, f"{base} has changed {_some(paths)} too", "")


def _stale(project: Project, proposal: Proposal, runs: list[Run], why: str, output: str) -> Refusal:
    """Queue a refresh, unless the work's recipe would throw the operator's own commits away to make one."""
    work, said = runs[-1].work, f"Nothing was changed, because {why}."
    if proposal.edited and not runs[-1].maker:
        return Refusal(f"{said} It holds commits of yours, so merge it with git.\n{output}".strip())
    with project.journal.changing(work) as state:
        authors = sorted({name for run in runs for name in run.answered_as})
        state.rework = Rework(state.rework.note if state.rework else "", f"{why}.\n{output}".strip(), authors)
        state.kept = state.last_run_night = None
    return Stale(said, output)


def _words(text: str) -> str:
    if len(text) > WORDS_LIMIT:
        raise BadInput(f"That is over {WORDS_LIMIT:,} characters. Put the detail in a file, commit it, and name it.")
    return secrets.mask(visible(text.replace("\r\n", "\n")).strip())


def _some(paths: list[str]) -> str:
    return some([one_line(path, 120) for path in paths])
