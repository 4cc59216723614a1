"""The command line. Each verb is a module that is imported only when it is used."""

import gc
import io
import sys
from importlib import import_module

import click

from automaton.cli.context import SECTIONS, VERBS, Shell, common_options
from automaton.config import home_directory

FLAGS = {f"--{name}": [name] for name in ("run-night", "check-gate", "audit", "rule-scan", "rule-review")}
FLAGS |= {"--cleanup": ["cleanup"]}
FLAGS |= {"--transition": ["task", "transition"], "--claim": ["task", "claim"]}
FLAGS |= {f"--install-{job}-schedule": ["install", job] for job in ("night", "rule-scan", "rule-review", "cleanup")}
_OF_SCHEDULE = ("status", "audit", "doctor", "install", "uninstall", "daemon")


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in VERBS:
            from automaton.config.fields import nearest

            near = nearest(cmd_name, VERBS)
            ctx.fail(f"No such command {cmd_name!r}." + (f" Did you mean {near}?" if near else ""))
        name = {"try": "try_"}.get(cmd_name, cmd_name.replace("-", "_"))
        found: click.Command = import_module(f"automaton.cli.commands.{name}").command
        return found

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, VERBS))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), self.get_command(ctx, name).get_short_help_str(80)) for name in names]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in VERBS:
            args = [part for arg in args for part in (arg.split("=", 1) if arg.startswith("--transition=") else [arg])]
            if flag := next((arg for arg in args if arg in FLAGS), None):
                args = [*FLAGS[flag], *(arg for arg in args if arg != flag)]
        return super().parse_args(ctx, args)


@click.group(cls=Verbs, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="automaton-night", prog_name="automaton")
@common_options
@click.pass_context
def automaton(ctx: click.Context) -> None:
    """Coding agents that work overnight: sandboxed, budgeted, tested and reviewed.

    Begin with `automaton try`, then `automaton init` in a repository. There, with no command: status.
    """
    if not ctx.invoked_subcommand:
        if not (ctx.obj.as_json or ctx.obj.current()):
            click.echo(f"{ctx.get_help()}\n")
        ctx.invoke(import_module("automaton.cli.commands.status").command)
    elif ctx.invoked_subcommand not in _OF_SCHEDULE and "--if-due" not in sys.argv:
        ctx.obj.warn_of_schedule()


def main() -> None:
    """The one error boundary."""
    shell = Shell()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    gc.set_threshold(50_000)  # start-up makes many objects and no garbage
    try:
        home_directory.use_proxies(home_directory.locate())
        automaton.main(prog_name="automaton", obj=shell, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        shell.as_json = "--json" in sys.argv
        shell.emit({"error": error.format_message(), "faults": []}, "")
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(1)
    except Exception as error:
        sys.exit(shell.fail(error))
    finally:
        shell.close()
        gc.freeze()  # nor is there any use in collecting on the way out
