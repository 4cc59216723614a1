from automaton.cli.commands.install import choosing
from automaton.cli.context import Shell, verb
from automaton.config import home_directory
from automaton.project import every
from automaton.schedule import jobs
from automaton.schedule.install import uninstall
from automaton.schedule.jobs import DAEMON, JOBS, NIGHT


@verb("uninstall")
@choosing
def command(shell: Shell, job: str | None, scheduler: str | None) -> None:
    """Take the jobs out of the system's scheduler.

    It takes all, or only the one that you name. Projects, history and logs stay.
    """
    home = home_directory.locate()
    removed = {name: had for name in ([job] if job else JOBS) if (had := uninstall(home, JOBS[name], scheduler))}
    if not job and jobs.installed(home, DAEMON) and not jobs.is_locked(home, DAEMON):
        jobs.record(home, DAEMON, None)
        removed = dict.fromkeys(JOBS, DAEMON) | removed
    if job in (None, NIGHT.name) and not any(jobs.installed(home, name) for name in (NIGHT.name, DAEMON)):
        for project in every(home, None)[0]:
            with project.journal.changing_own() as own:
                own.first_poll = None  # no night is owed any more
    lines = [f"Removed {name} from {had}." for name, had in removed.items()] or ["Nothing was installed."]
    lines += ["`automaton daemon` polls for as long as it runs."] if jobs.daemon_runs(home) else []
    shell.emit({"removed": [{"job": name, "scheduler": had} for name, had in removed.items()]}, "\n".join(lines))
