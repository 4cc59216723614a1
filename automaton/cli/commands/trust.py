from automaton import files
from automaton.cli.context import Shell, verb
from automaton.config import charter


@verb("trust")
def command(shell: Shell) -> None:
    """Let control files that git tracks take effect as they are."""
    project = shell.project
    control, contents = project.control(), project.folder.read()
    project.trust(contents)
    if control.charter_vanished:
        files.remove(project.copy.path / charter.FILE)
    faults = project.control().sound().faults
    lines = [f"Trusted {name}" for name in control.untrusted]
    lines += ["There is no CHARTER.md, so the defaults apply."] if control.charter_vanished else []
    text = "\n".join([*(lines or ["Nothing needed trusting."]), *map(str, faults)])
    shell.emit({"trusted": control.untrusted, "faults": faults}, text)
