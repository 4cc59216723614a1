from textwrap import indent

import click

from automaton.cli import job_options
from automaton.cli.context import Shell, common_options, verb
from automaton.config import home_directory, rules
from automaton.project import Project
from automaton.rules import model_conflicts, paths
from automaton.rules import proposals as rule_proposals
from automaton.schedule.jobs import JOBS
from automaton.storage.rules import RuleProposal
from automaton.tasks.store import FOLDER
from automaton.text import counted, one_line


def project_of(shell: Shell) -> Project:
    """Outside a project, the one that stands for the home."""
    shell.project = shell.current() or paths.framework(home_directory.locate())
    return shell.project


def run_job(shell: Shell, name: str, if_due: bool, everywhere: bool, step: job_options.Step) -> None:
    def of_home() -> job_options.Said | None:
        in_use = any((home_directory.locate() / name).exists() for name in (FOLDER, rules.FILE))
        return step(paths.framework(home_directory.locate())) if in_use else None

    step = job_options.periodic(JOBS[name], if_due, step)
    if everywhere:
        job_options.sweep(shell, JOBS[name], if_due, step, of_home)
    else:
        job_options.finish(shell, step(project_of(shell)))


def proposed(proposal: RuleProposal) -> str:
    scope = [f"Paths: {', '.join(proposal.paths)}"] if proposal.paths else []
    lines = [proposal.text, *scope, f"Example, from {proposal.source}:", indent(proposal.example, "  ")]
    return f"- {proposal.id} {proposal.title}\n" + indent("\n".join(lines), "  ")


@click.group("rules", invoke_without_command=True)
@common_options
@click.pass_context
def command(ctx: click.Context) -> None:
    """List the rules, and accept or reject proposed ones."""
    if not ctx.invoked_subcommand:
        ctx.invoke(listing)


@verb("list")
def listing(shell: Shell) -> None:
    """Show each rule, how often and when last a checker cited it, and the proposals that wait."""
    project = project_of(shell)
    control = project.control()
    listed, proposals, held = (
        rule_proposals.listed(project),
        rule_proposals.waiting(project),
        model_conflicts.waiting(project),
    )
    faults = [fault for fault in control.faults if fault.file.endswith(rules.FILE)]
    lines = [f"Rules in {control.rules_file}", *map(_line, listed)] if listed else ["There are no rules."]
    lines += [f"{rule_proposals.UNTRUSTED}."] if rules.FILE in control.untrusted else []
    lines += map(str, faults)
    if proposals:
        lines += ["", "Proposed; `automaton rules accept ID` or `reject ID` settles one", *map(proposed, proposals)]
    lines += ["", f"{model_conflicts.summary(held)}."] if held else []
    shell.emit({"rules": listed, "proposals": proposals, "waiting": held, "faults": faults}, "\n".join(lines))


@verb("accept")
@click.argument("name", metavar="ID|TITLE")
def accept(shell: Shell, name: str) -> None:
    """Add a proposed rule to the end of .rules.md."""
    done = rule_proposals.accept(project_of(shell), name)
    shell.emit(done, done.said)


@verb("reject")
@click.argument("name", metavar="ID|TITLE")
@click.option("--why", default="", help="Later scans read this.")
def reject(shell: Shell, name: str, why: str) -> None:
    """Turn a proposed rule down, so that it is not proposed again."""
    done = rule_proposals.reject(project_of(shell), name, one_line(why, 2000))
    shell.emit(done, done.said)


def _line(rule: rule_proposals.Listed) -> str:
    scope = f" ({', '.join(rule.paths)})" if rule.paths else ""
    last = f", last on {rule.last_cited[:10]}" if rule.last_cited else ""
    return f"- {rule.title}{scope}: cited {counted(rule.cited, 'time')}{last}"


for each in (listing, accept, reject):
    command.add_command(each)
