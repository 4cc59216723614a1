"""Whether a model's program works in the sandbox. It gets no credential and reaches no vendor, so it cannot spend."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from automaton import harness
from automaton.config.models import Model
from automaton.doctor import responder
from automaton.doctor.result import Check
from automaton.harness import claude
from automaton.harness.base import Harness, Request, Unusable
from automaton.harness.base_cli import Cli
from automaton.project import Project
from automaton.proxy.model_gateway import open_gateway
from automaton.proxy.traffic import Traffic
from automaton.sandbox import backends, program_mounts
from automaton.sandbox.base import Job, NoSandbox, Sandbox, Setting
from automaton.text import one_line
from automaton.workspace.workspace import read_paths

START_SECONDS = 60
_TEST_KEY_VARIABLE = "AUTOMATON_TEST_KEY"
_TEST_ANSWER = {"ready": True}
_TEST_SCHEMA = {"type": "object", "properties": {"ready": {"type": "boolean"}}, "required": ["ready"]}
_LOOK_UP = 'for each; do test -x "$(command -v "$each")" || { echo "$each: not found"; exit 127; }; done'


def find_program(project: Project, model: Model) -> Path | None:
    kind = harness.get_harness_class(model.provider)
    name = kind.program_name if issubclass(kind, Cli) else model.command[0].replace("{model}", model.name)
    return program_mounts.find(name, project.root)


def check_program(project: Project, model: Model, program: Path) -> Check:
    """Start an agent CLI for real. An operator's own command is only looked up: any run of it might be a paid one."""
    subject = str(program)
    location = "in the sandbox" if project.control().charter.sandbox else "with a cleared environment"
    is_cli = model.provider != "command"
    interpreter = program_mounts.interpreter(program)
    argv = [subject, "--version"]
    if not is_cli:
        argv = ["/bin/sh", "-c", _LOOK_UP, "sh", program.as_posix(), *filter(None, [interpreter])]
    try:
        with _open_empty_sandbox(project) as sandbox:
            exit_code, lines = _run_job(sandbox, Job(argv=argv, programs=[program]))
            call_error = _make_test_call(project, model, sandbox) if is_cli and exit_code == 0 else None
    except NoSandbox as error:
        return Check("cli", subject, "warning", "it was not started, for lack of a sandbox", str(error).rstrip("."))

    if exit_code != 0:
        fix = "reinstall it, or list the folders that it needs under read_paths in CHARTER.md"
        if interpreter and not program_mounts.find(interpreter, project.root):
            fix = f"install {interpreter}, and put its folder on PATH"
        return Check(
            "cli", subject, "failed", f"it does not start {location} ({_describe_exit(exit_code, lines)})", fix
        )
    if not is_cli:
        return Check("cli", subject, "ok", f"it is within reach {location}")
    version_match = re.search(r"\d+(\.\d+)+[\w+-]*", "\n".join(lines))
    version = version_match[0] if version_match else "unknown"
    if call_error:
        message = f"version {version} starts, but fails a test call to a local responder ({call_error})"
        fix = "upgrade automaton, or install a version of the CLI that docs/models.md lists as tested"
        return Check("cli", subject, "failed", message, fix)
    return Check("cli", subject, "ok", f"version {version} starts {location}")


def _make_test_call(project: Project, model: Model, sandbox: Sandbox) -> str | None:
    """Run the CLI as a night would, but against a local responder. Return what went wrong, or None."""
    charter = project.control().charter
    with responder.serve_fixed_answer(_TEST_ANSWER) as url:
        try:
            agent = _build_test_agent(project, model, url)
        except Unusable:  # The login check reports it.
            return None
        if not agent.route:
            return None
        effort = model.effort or charter.effort
        traffic = Traffic()
        with open_gateway(agent.route, traffic, lambda: None) as gateway:
            request = Request(
                "doctor", "", _TEST_SCHEMA, True, charter.sandbox, sandbox.given, sandbox.state, effort, gateway
            )
            job = agent.build_job(request)
            job.stdin += b"This is a test of the connection."
            job.hosts = [gateway.origin]
            exit_code, error_lines = _run_job(sandbox, job, agent)
    if exit_code is None:
        return _describe_exit(exit_code, error_lines)
    agent.finish_reply(exit_code)
    if agent.reply.failure:
        return one_line(" ".join([agent.reply.failure.removeprefix("failed: "), *error_lines[-3:]]))
    if not traffic.usage_by_request:
        return "it sent no request through the model gateway"
    if _TEST_ANSWER not in agent.reply.answers:
        return "its output does not contain the model's answer"
    return None


def _build_test_agent(project: Project, model: Model, url: str) -> Harness:
    """Return a harness for `model` that calls `url`, with a made-up credential of the kind that a night would use."""
    test_model = structs.replace(model, location=url, env=(_TEST_KEY_VARIABLE,))
    keys = {_TEST_KEY_VARIABLE: "made-up-credential", claude.TOKEN_VARIABLE: "made-up-credential"}
    billing = "key"
    with suppress(Unusable):
        if model.provider == "claude":  # Its subscription token takes another way into the sandbox.
            billing = project.agent(model).billing
    return harness.create_harness(test_model, keys, billing, project.root)


def _describe_exit(exit_code: int | None, lines: list[str]) -> str:
    if exit_code is None:
        return f"no answer in {START_SECONDS} seconds"
    return one_line(" ".join(lines[-3:])) or f"exit {exit_code}"


def _run_job(sandbox: Sandbox, job: Job, agent: Harness | None = None) -> tuple[int | None, list[str]]:
    """Return the job's exit code, or None after a timeout; and its output, but for the stdout that `agent` reads."""
    lines: list[str] = []
    deadline = time.monotonic() + START_SECONDS

    def read_line(line: str, is_error: bool) -> None:
        if agent:
            agent.read_line(line, is_error)
        if is_error or not agent:
            lines.append(line)

    ended = sandbox.run(job, read_line, lambda _: "timeout" if time.monotonic() > deadline else None)
    return None if ended.stopped else ended.code, lines


@contextmanager
def _open_empty_sandbox(project: Project) -> Iterator[Sandbox]:
    """Yield a sandbox on an empty checkout, which takes no time however large the repository is."""
    charter = project.control().charter
    with TemporaryDirectory(prefix="bench-", dir=project.home) as directory:
        setting = Setting(
            project=project.root,
            checkout=Path(directory, "checkout"),
            store=Path(directory),
            hidden=project.home,
            readable=read_paths(project.root, charter),
            programs=program_mounts.named_in([], project.root),
            env=charter.env,
        )
        setting.checkout.mkdir()
        yield backends.trusted(charter.sandbox, project.home).make(setting)
