"""Any program: the prompt on stdin, the answer as the last JSON line."""

from collections.abc import Mapping
from math import inf
from pathlib import Path

from automaton import secrets
from automaton.config.models import Model
from automaton.config.project_directory import NAME
from automaton.harness.base import NotInstalled, Reply, Request, json_object, parse_cost_usd
from automaton.proxy.route import Route
from automaton.sandbox import program_mounts
from automaton.sandbox.base import Job

ANSWER_LIMIT = 1000


class Command:
    expires, account = inf, ""
    route: Route | None = None
    vendor: str | None = None
    default_model_names: tuple[str, ...] = ()

    def __init__(self, model: Model, keys: Mapping[str, str], billing: str, project: Path) -> None:
        self.model, self.project = model, project
        self.argv = [part.replace("{model}", model.name) for part in model.command]
        if not (program := program_mounts.find(self.argv[0], project)):
            raise NotInstalled(f"{self.argv[0]} is not installed or not executable; correct its command in models.json")
        self.program = program
        self.env = {name: keys[name] for name in model.env if name in keys}
        credentials = [value for name, value in self.env.items() if secrets.is_credential(name, value)]
        for value in credentials:
            secrets.remember(value)
        self.billing, self.price = "key" if credentials else "", model.cost_per_call_usd
        self._quoted: set[str] = set()
        self._block: list[str] = []
        self.reply = Reply(cost=model.cost_per_call_usd)

    def prepare_call(self, call_seconds: float) -> None:
        """Its credentials are its own affair."""

    def describe_login_fix(self) -> str:
        return "correct the variables in its env"

    def build_job(self, request: Request) -> Job:
        # A program that echoes its prompt must not answer with a line of the diff.
        self._quoted = {line.strip() for line in request.prompt.split("\n") if line.lstrip().startswith("{")}
        return Job(
            argv=[str(self.program), *self.argv[1:]],
            env=self.env | {"AUTOMATON_ROLE": request.role},
            programs=[self.program, *self._files()],
            hosts=[*self.model.hosts, *filter(None, [self.model.url])],
        )

    def read_line(self, line: str, is_error: bool) -> bool:
        reply = self.reply
        if is_error:
            return True
        if (answer := json_object(line)) is None or line.strip() in self._quoted:
            self._read_block(line.rstrip())
            reply.action = line.strip() or reply.action
            reply.said[:] = [*reply.said[-200:], line[:1000]]
            return True
        reply.finished = "status" in answer or "verdict" in answer
        if len(reply.answers) > ANSWER_LIMIT:  # an event stream: only its verdicts and its last line matter
            reply.answers = list({str(each["verdict"]): each for each in reply.answers if "verdict" in each}.values())
        reply.answers.append(answer)
        if (cost := parse_cost_usd(answer.get("cost_usd"))) is not None:
            reply.cost = max(cost, reply.cost or 0)
        return True

    def finish_reply(self, exit_code: int) -> None:
        if exit_code:
            self.reply.failure = f"exited with {exit_code}"

    def _read_block(self, line: str) -> None:
        """An object over several lines is no answer. But it can contradict one, or say that the maker is blocked."""
        if line == "{" or (self._block and len(self._block) < ANSWER_LIMIT):
            self._block = [line] if line == "{" else [*self._block, line]
        if line == "}" and (found := json_object("".join(self._block))):
            self.reply.asides.append(found)

    def _files(self) -> list[Path]:
        """The files that its arguments name. Of those in the user's home, only the first: an interpreter's script."""
        named = [
            self.project / part for part in self.argv[1:] if part.startswith(("/", f"{NAME}/")) and len(part) < 999
        ]
        found = [path for path in named if path.is_file()]
        return found[:1] + [path for path in found[1:] if not path.is_relative_to(Path.home())]
