"""Classify the commands of a check, to decide whose exit status counts although the shell discards it."""

import re
from enum import Enum, auto
from itertools import pairwise

from msgspec import Struct

from automaton.execution.shell_syntax import EXPANSION, Command

SHELLS = ("sh", "bash", "dash")
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn")
_RUNNERS = re.compile(
    r"pytest|py\.test|unittest|doctest|nose2|jest|vitest|mocha|ava|tap|tape|jasmine|uvu|rspec|phpunit|pest|ctest|bats"
    r"|prove|gotestsum"
)
_TASK_RUNNERS = re.compile(
    r"npm|pnpm|yarn|bun|deno|g?make|just|task|rake|rails|mvnw?|gradlew?|sbt|dotnet|mix|swift|zig|dart|flutter|composer"
    r"|meson|ninja|bazel|turbo|lerna|nx|hatch|pdm|poe|manage\.py|setup\.py|django|django-admin|playwright|react-scripts"
)
_INTERPRETERS = re.compile(r"(python|pypy|ruby|perl|php|lua)[\d.]*|node|tsx|ts-node|sh|bash|dash|zsh")
_LAUNCHERS = re.compile(r"env|exec|time|timeout|nice|nohup|stdbuf|xvfb-run|xargs|npx|bunx|uvx|cross-env|c8|nyc")
_LAUNCHER_SUBCOMMANDS = re.compile(r"(uv|poetry|pipenv|coverage|conda) run|(bundle|npm|pnpm|yarn|mise) exec")
_TEST_NAME = re.compile(r"(?i)(^|[_.:-])(run|unit|self)?(tests?|specs?)($|[_.:-])")
_CHECK_NAME = re.compile(r"(?i)(run[_-]?)?(checks?|verify|validate|ci)(\.\w+)?")
_SUPPORT_NAME = re.compile(r"(?i)setup(?!\.py)|teardown|clean|prepare|generate|start|stop|lint|format|(has|is|should)_")
_SERVER_NAME = re.compile(r"(?i)serve|daemon")
_ASSERTIONS = re.compile(r"test|\[\[?|false|cmp|diff")
_UTILITIES = re.compile(
    r"[.:]|alias|awk|basename|break|cat|cd|chmod|command|continue|cp|cut|date|declare|dirname|du|echo|exit|export"
    r"|expr|find|getopts|git|[ef]?grep|hash|head|jq|kill|killall|let|ln|local|ls|mkdir|mktemp|mv|pgrep|pkill|popd"
    r"|printf|pushd|pwd|read|readonly|return|rg|rm|rmdir|sed|seq|set|shift|shopt|sleep|sort|source|tail|tee|touch|tput"
    r"|tr|trap|true|type|ulimit|umask|uniq|unset|wait|wc|which|xargs|yes"
)


class Kind(Enum):
    RUNNER = auto()  # A test runner whose exit status is known to reflect its tests.
    TEST = auto()  # A script or a task that is named as a test.
    SCRIPT = auto()  # Any other script or task. It may run tests.
    TOOL = auto()  # Any other program, such as a linter.
    ASSERTION = auto()
    UTILITY = auto()


_PROGRAM_KINDS = (Kind.SCRIPT, Kind.TOOL)


class Policy(Enum):
    REQUIRED = auto()  # A non-zero status fails the check.
    COMPARED = auto()  # A non-zero status fails the check, unless the command also fails on the base.
    IGNORED = auto()


class Program(Struct):
    kind: Kind
    name: str
    index: int  # In Command.words, after launchers such as `env` and `uv run`.

    @property
    def is_test(self) -> bool:
        return self.kind in (Kind.RUNNER, Kind.TEST)


def identify_program(arguments: list[str]) -> Program:
    """Return the program that the simple command `arguments` runs."""
    index = _skip_launchers(arguments)
    path, *options = arguments[index:]
    name = _get_basename(path)
    if _ASSERTIONS.fullmatch(path) or (name == "grep" and _has_flag(options, "q")):
        return Program(Kind.ASSERTION, name, index)
    is_dynamic_eval = name == "eval" and all(option == EXPANSION for option in options)  # As in eval "$(tool init)".
    if _UTILITIES.fullmatch(name) or name == "exec" or is_dynamic_eval:
        return Program(Kind.UTILITY, name, index)
    if options[-1:] in (["--version"], ["--help"]) and "--" not in options:  # Only a probe for the program.
        return Program(Kind.TOOL, name, index)
    if name == "node" and "--test" in options:
        return Program(Kind.RUNNER, name, index)
    if name in ("go", "cargo") and {"test", "nextest"} & set(options[:2]):
        return Program(Kind.RUNNER, name, index)
    is_interpreted = bool(_INTERPRETERS.fullmatch(name)) or not name
    if is_interpreted and {"-c", "-e"} & set(options[:1]) and name not in SHELLS:
        return Program(Kind.TEST if "assert" in "".join(options) else Kind.SCRIPT, name, index)
    modules = [module for option, module in pairwise(options) if option == "-m" and _RUNNERS.fullmatch(module)]
    if is_interpreted and modules:
        return Program(Kind.RUNNER, modules[0], index)
    if is_interpreted and (operands := [option for option in options if not option.startswith("-")]):
        path, *options = operands
        name = _get_basename(path)
    if _RUNNERS.fullmatch(name):
        return Program(Kind.RUNNER, name, index)
    if _TASK_RUNNERS.fullmatch(name):
        is_test = any(option in ("t", "check", "verify") or _is_test_name(option) for option in options)
        return Program(Kind.TEST if is_test else Kind.SCRIPT, name, index)
    if name in ("tox", "nox") or (" " not in path and (_is_test_name(name) or _CHECK_NAME.fullmatch(name))):
        return Program(Kind.TEST, name, index)
    is_script = is_interpreted or ("/" in path and "bin/" not in path)
    return Program(Kind.SCRIPT if is_script else Kind.TOOL, name, index)


def assign_policies(commands: list[Command], runs_tests: bool) -> list[Policy]:
    """Return a policy for each of `commands`, which are those of one script.

    If the script `runs_tests` and no command is recognised as a test, its last program or assertion is the test.
    """
    programs = [identify_program(command.arguments) for command in commands]
    policies = [_choose_policy(command, program) for command, program in zip(commands, programs, strict=True)]
    if not runs_tests or any(program.is_test for program in programs):
        return policies
    consumer_offsets = {
        command.following.start
        for command, program in zip(commands, programs, strict=True)
        if command.pipe and command.following and program.kind != Kind.UTILITY
    }
    candidates = [
        index
        for index, command in enumerate(commands)
        if not _is_status_handled(command) and command.start not in consumer_offsets
    ]
    program_indexes = [index for index in candidates if programs[index].kind in _PROGRAM_KINDS]
    assertion_indexes = [
        index for index in candidates if programs[index].kind == Kind.ASSERTION and not _is_guard(commands[index])
    ]
    if indexes := program_indexes or assertion_indexes:
        policies[indexes[-1]] = Policy.REQUIRED
    return policies


def _choose_policy(command: Command, program: Program) -> Policy:
    if program.is_test:
        return _choose_test_policy(command, program)
    if program.kind == Kind.UTILITY or _is_status_handled(command) or command.operator == "||":
        return Policy.IGNORED
    if program.kind == Kind.ASSERTION and command.operator == "&&":
        return Policy.IGNORED
    # A script fails with a broken pipe if its consumer exits early.
    may_exit_early = any(arguments[0] in ("head", "sed", "awk") for arguments in _list_consumers(command))
    return Policy.IGNORED if program.kind == Kind.SCRIPT and may_exit_early else Policy.COMPARED


def _choose_test_policy(command: Command, program: Program) -> Policy:
    if command.condition in ("while", "until") or (command.is_negated and not command.condition):
        return Policy.IGNORED
    if command.operator == "&" and program.kind == Kind.TEST and _SERVER_NAME.search(" ".join(command.arguments)):
        return Policy.COMPARED  # A server for the tests, which the script kills.
    if command.operator == "||" and command.following and command.following.words:
        fallback = identify_program(command.following.arguments)
        if fallback.kind == Kind.RUNNER and fallback.name == program.name:  # A retry.
            return Policy.IGNORED
        if fallback.is_test:  # The first runner may not be installed.
            return Policy.COMPARED
    return Policy.REQUIRED


def _is_status_handled(command: Command) -> bool:
    """Return whether the script expects that `command` may fail, or judges it by its output."""
    if command.condition or command.is_negated or command.is_substituted or command.operator == "&":
        return True
    if following := command.following:
        if following.reads_status and following.arguments[:1] != ["echo"]:
            return True
        if (
            command.operator == "||"
            and following.words
            and identify_program(following.arguments).kind in _PROGRAM_KINDS
        ):
            return True
    return any(arguments[0] == "grep" and not _has_flag(arguments, "v") for arguments in _list_consumers(command))


def _is_guard(command: Command) -> bool:
    """Return whether the assertion `command` only selects whether the next command runs."""
    if command.operator == "||" and command.following:
        return command.following.arguments not in (["true"], [":"])
    return command.operator == "&&"


def _list_consumers(command: Command) -> list[list[str]]:
    consumers = []
    while command.pipe and command.following:
        command = command.following
        if command.words:
            consumers.append(command.arguments)
    return consumers


def _skip_launchers(arguments: list[str]) -> int:
    index = 0
    while index < len(arguments):
        name = _get_basename(arguments[index])
        if _LAUNCHER_SUBCOMMANDS.fullmatch(" ".join([name, *arguments[index + 1 : index + 2]])):
            following = index + 2
        elif _LAUNCHERS.fullmatch(name):
            following = index + 1
        else:
            break
        while following < len(arguments) and re.match(r"-|\d|\w+=", arguments[following]):
            takes_value = arguments[following] in ("--with", "--extra", "--group", "--python", "--source", "-u", "-s")
            following += 2 if takes_value else 1
        if following >= len(arguments):
            break
        index = following
    return index


def _get_basename(path: str) -> str:
    return path.rpartition("/")[2].rpartition(EXPANSION)[2]


def _is_test_name(name: str) -> bool:
    return bool(_TEST_NAME.search(name)) and not _SUPPORT_NAME.match(name)


def _has_flag(options: list[str], letter: str) -> bool:
    return any(re.fullmatch(rf"-[A-Za-z]*{letter}[A-Za-z]*", option) for option in options)
