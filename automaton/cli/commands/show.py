import sys

import click

from automaton.cli.context import Shell, verb
from automaton.cli.id_arguments import run_or_work
from automaton.domain.run import Call, Run
from automaton.errors import Refusal
from automaton.project import Project
from automaton.proposals.reconcile import notice
from automaton.queries import run_artifacts
from automaton.reports import revisions, run_view
from automaton.reports import run as run_report
from automaton.reports.run_view import log_entry
from automaton.text import usd, visible


@verb("show")
@click.argument("name", metavar="ID")
@click.option("--patch", is_flag=True, help="Print only the diff, for git apply.")
def command(shell: Shell, name: str, patch: bool) -> None:
    """Show a run with its evidence and diff.

    ID is a run's, such as run-7, or a work's for its waiting proposal or else its last run.
    """
    project = shell.project
    (*earlier, run), start = _runs(project, name)
    folder = project.store / "runs" / str(run.id)
    pruned = project.journal.is_pruned(run)
    gone = f"{run.name} was pruned by `automaton cleanup`: its transcripts and its diff are no longer kept."
    if pruned and patch:
        raise Refusal(gone)
    changes = "" if pruned else run_artifacts.changes(project, start, run, patch)
    if patch and not shell.as_json:
        out = sys.stdout.buffer
        out.write((visible(changes) if out.isatty() else changes).encode(errors="surrogateescape"))
        return
    data = log_entry(project.journal, run)
    parts = run_report.render_runs([run_view.of_run(project.journal, each) for each in [*earlier, run]])
    state = project.journal.state(run.work)
    is_proposal_tip = bool(state.proposal and state.proposal.runs[-1] == run.id)
    if is_proposal_tip and (failure := revisions.describe_failed_revisions(project.journal, run.work, state)):
        data["failed_revision"] = failure
        parts.append(failure)
    calls = [_call(c) for c in data["calls"]]
    parts += ["\n".join(["Calls", *calls])] if calls else []
    parts += [f"The end of the check's output\n{run.check.output}"] if run.check and run.check.output else []
    parts += [gone] if pruned else [f"Prompts, transcripts and check output: {folder}"] if folder.exists() else []
    data |= {"diff": changes, "folder": str(folder), "pruned": pruned}
    shell.emit(data, "\n\n".join([*parts, changes.replace("\r\n", "\n")]))


def _call(call: Call) -> str:
    names = ", ".join(name for name in call.answered_as if name != call.model)
    notes = ["a repair" if call.repair else "", call.billing, call.trouble or ""]
    cost = ", ".join(filter(None, [f"{'~' * call.estimated}{usd(call.cost)}", *notes]))
    return f"- {call.role} {call.attempt}, {call.model}{f' as {names}' if names else ''}: {cost}"


def _runs(project: Project, name: str) -> tuple[list[Run], str]:
    """The runs, and the commit from which their diff begins."""
    journal, states = project.journal, notice(project, project.repo.branches())
    work, run = run_or_work(project, name)
    if proposal := states[work].proposal if work in states and not run else None:
        return list(filter(None, map(journal.run, proposal.runs))), proposal.start
    if not (runs := [run] if run else journal.latest_runs(1, work)):
        raise Refusal(f"{work} has not run yet. `automaton run {work}` runs it now.")
    return runs, runs[0].start
