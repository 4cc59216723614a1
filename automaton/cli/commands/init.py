import sys
from pathlib import Path
from string import Template

import click

from automaton import project as projects
from automaton.cli.claude_token import offer_setup_token
from automaton.cli.commands.loop import suggested
from automaton.cli.context import Shell, verb
from automaton.cli.sandbox_setup import offer_install
from automaton.config import charter, default_check, default_format, home_directory, monorepo, project_directory
from automaton.config import models as model_config
from automaton.model_status import first_roster
from automaton.reports.run import OUTPUT_LINES, check_line
from automaton.sandbox import backends
from automaton.supervisor.baseline_check import Proof, prove
from automaton.text import one_line

TEMPLATES = Path(project_directory.__file__).with_name("templates")
NO_CLI = "No agent CLI is installed. `automaton models` says how to get one; then run init again."
NEXT = """Next:
  automaton run "your goal"      # now, while you watch
  automaton order "your goal"    # tonight
  automaton install              # have the system run every night"""


@verb("init")
@click.option("--no-check", is_flag=True, help="Do not run the check.")
@click.option("--take-over", is_flag=True, help="Move the project here from another AUTOMATON_HOME.")
def command(shell: Shell, no_check: bool, take_over: bool) -> None:
    """Set this project up, and run its tests in the sandbox.

    It writes the control files that are missing, with the detected check and a roster of the installed agent CLIs;
    registers the project; tests the sandbox; and suggests the loops that fit. It also restores a charter that has
    vanished.
    """
    if take_over:
        projects.take_over((shell.folder or Path()).absolute(), home_directory.locate())
    project = shell.project
    offer_install(shell)
    offer_setup_token(shell, project.home, project.root)
    inner = monorepo.around(project.repo.here.cwd, project.repo.top, project.repo.ignores)
    tests = default_check.tests(project.root) or (inner.check if inner else None)
    restored, created = _write_missing(shell, tests)
    home_directory.register(project.home, project.root)
    control = project.control().sound()
    check = control.charter.check or tests or charter.NO_CHECK
    lines = [
        f"{'Restored' if name in restored else 'Created'} {project_directory.NAME}/{name}"
        for name in restored | created
    ]
    lines += [f"Git tracks {name}: read it, then run `automaton trust`." for name in control.untrusted]
    lines += [str(fault) for fault in control.faults]
    lines += [f"The check is: {check}" if check != charter.NO_CHECK else "There is no check. Set one in CHARTER.md."]
    names = [model.name for model in control.roster.models]
    lines += [f"The models are: {', '.join(names)}. `automaton models` shows their roles." if names else NO_CLI]
    lines += dict.fromkeys(
        f"{problem}." for model in control.roster.models if (problem := project.readiness(model).problem)
    )
    sandbox = backends.self_test(control.charter.sandbox, project.home)
    lines += [sandbox.message]
    proof = Proof("not-run")
    if not no_check and check != charter.NO_CHECK and sandbox.status not in ("leaks", "unavailable"):
        proof = prove(project, check, lambda base: shell.note(f"Running the check on {base}; --no-check skips that."))
        lines += _told(proof, " in the sandbox" if control.charter.sandbox else "")
    lines += [] if project.repo.branches().tips else ["The repository has no commit. Make one: work starts from it."]
    fitting = suggested(project)
    lines += ["", "Loops that fit:"] if fitting else []
    lines += [f"  automaton loop add {name:<14}  # {why}" for name, why in fitting.items()]
    lines += ["", NEXT]
    done = {"project": str(project.root), "created": list(created), "restored": list(restored), "check": check}
    found = {"models": names, "proof": proof, "suggested_loops": list(fitting), "sandbox": sandbox}
    shell.emit(done | found | {"untrusted": control.untrusted, "faults": control.faults}, "\n".join(lines))
    if sandbox.status == "leaks":
        sys.exit(1)


def _write_missing(shell: Shell, tests: str | None) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The control files that it restored, and those that it created."""
    project = shell.project
    present = project.folder.paths()
    lost = project.control().charter_vanished or not present
    present = {name: path for name, path in present.items() if not (lost and name == charter.FILE)}
    restored = {name: data for name, data in project.copy.read().items() if lost and name not in present}
    linter = default_check.linter(project.root) if tests and charter.FILE not in {*present, *restored} else None
    if linter and prove(project, linter).status == "failed":
        shell.note(f"`{linter}` already fails and would block every run, so it is left out of the check.")
        linter = None
    check = " && ".join(filter(None, [tests, linter]))
    created = {
        path.name: Template(path.read_text("utf-8")).substitute(check=f"`{check}`" if check else "detected").encode()
        for path in sorted(TEMPLATES.iterdir())
        if path.name not in present and path.name not in restored
    }
    if charter.FILE in created and (formatter := default_format.command(project.root)):
        created[charter.FILE] += f"- format: `{formatter}`\n".encode()
        shell.note(f"The formatter is: {formatter}")
    has_roster = model_config.FILE in {*present, *restored} or (project.home / model_config.FILE).exists()
    if not has_roster and (listed := first_roster(project)):
        created[model_config.FILE] = listed
    with project.owed.together():  # or the home's copy would follow a folder that is only half restored
        for name, data in (restored | created).items():
            project.owed.write(name, data)
        project.trust(restored | created)
    return restored, created


def _told(proof: Proof, where: str) -> list[str]:
    if not (found := proof.evidence):
        return [f"The check was not run: {proof.hindrance}"]
    lines = [f"{check_line(found)}{where}."]
    if found.passed:
        return lines
    lines += [f"  Failing: {one_line(name, 200)}" for name in found.failing[:OUTPUT_LINES]]
    lines += [f"  | {one_line(line, 200)}" for line in found.output.splitlines()[-OUTPUT_LINES:]]
    if not (cause := proof.cause):
        fix = "If it fails for you too, repair it or correct `check` in CHARTER.md; if not, see docs/projects.md."
        return [*lines, f"It ran on committed files alone, and nothing in its output points to the sandbox. {fix}"]
    where = f" in {project_directory.NAME}/{charter.FILE}:\n  {cause.line}" if cause.line else "."
    return [*lines, f"Likely cause: {cause.why}.", f"Fix: {cause.fix}{where}", "Then run `automaton init` again."]
