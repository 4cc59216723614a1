"""Rewrite a check so that it reports the exit statuses that its shell syntax would discard.

Each relevant command is wrapped in a group that logs its status and then returns it, so control flow is unchanged.
The same is done in `sh -c` strings, shell scripts, package scripts and make recipes. No file of the checkout changes.
"""

import posixpath
import re
import shlex
from bisect import bisect_left
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.execution import check_scripts
from automaton.execution.check_commands import (
    PACKAGE_MANAGERS,
    SHELLS,
    Kind,
    Policy,
    Program,
    assign_policies,
    identify_program,
)
from automaton.execution.shell_syntax import EXPANSION, Command, ShellSyntaxError, Word, parse_commands

STATUS_PREFIX = "[automaton status] "
MAX_DEPTH = 6
MAX_SCRIPT_BYTES = 256 << 10
MAX_SCRIPT_COUNT = 500
_OUTER_EXPANSION = 0xE001  # Plus the depth: the character that stands for an expansion by an enclosing shell.
_FUNCTIONS = """\
_automaton_log() { echo "$2 $3" >>"${AUTOMATON_CHECK:-/nonexistent}/statuses" || :; return "$1"; } 2>/dev/null
_automaton_start() { _automaton_log "$?" "$1" started; }
_automaton_end() { _automaton_log "$?" "$1" "$?"; }
_automaton_drain() { cat 2>/dev/null || cat >/dev/null; }
"""
_LAUNCHER = f"""\
AUTOMATON_CHECK=$(mktemp -d "${{TMPDIR:-/tmp}}/check.XXXXXX") || exit
export AUTOMATON_CHECK
: >"$AUTOMATON_CHECK/statuses"
if [ -n "$2" ]; then
  cp "$2" "$AUTOMATON_CHECK/sh" && chmod 755 "$AUTOMATON_CHECK/sh" || exit
  export npm_config_script_shell="$AUTOMATON_CHECK/sh" pnpm_config_script_shell="$AUTOMATON_CHECK/sh"
fi
/bin/sh -c "$1"
status=$?
echo
sed 's/^/{STATUS_PREFIX}/' "$AUTOMATON_CHECK/statuses" || status=1
rm -rf "$AUTOMATON_CHECK"
exit $status
"""


class Probe(Struct):
    """A command whose exit status is logged."""

    source: str
    program: Program
    policy: Policy

    @property
    def may_be_function(self) -> bool:
        """A shell function can call `exit`, after which no status is logged."""
        return self.program.kind != Kind.RUNNER and bool(re.fullmatch(r"\w+", self.source))


class Scope(Struct, frozen=True):
    directory: str = ""
    depth: int = 0
    runs_tests: bool = True
    continues: bool = False  # Whether execution goes on after a command fails.


class Edit(Struct):
    start: int
    end: int
    text: str


class InstrumentedCheck:
    """`argv` and `files` for a job, and the `probes` whose indexes its status lines give.

    With `continues`, a failing command returns 0, so that the commands after it run too.
    """

    def __init__(
        self,
        command: str,
        checkout: Path,
        files_directory: Path,
        list_manifests: Callable[[], Iterable[str]] = tuple,
        continues: bool = False,
    ) -> None:
        self.probes: list[Probe] = []
        self.files: dict[str, bytes] = {}
        self.programs: list[Program] = []  # Those that were not resolved to further shell source.
        self.expects_failure = False  # Whether a test command is negated.
        self.is_parsed = True
        self._checkout = checkout
        self._files_directory = files_directory
        self._list_manifests = list_manifests
        self._replacements: dict[str, str] = {}  # By the source that npm or make passes to `sh -c`.
        self._script_count = 0
        source = self._rewrite(command, Scope(continues=continues))
        self.argv = ["/bin/sh", "-c", command]
        if self.probes:
            self.files["check-functions"] = _FUNCTIONS.encode()
            self.argv = ["/bin/sh", "-c", _LAUNCHER, "check", source, self._add_shell_shim()]

    def _rewrite(self, source: str, scope: Scope, is_status_discarded: bool = False) -> str:
        self._script_count += 1
        try:
            if scope.depth > MAX_DEPTH or self._script_count > MAX_SCRIPT_COUNT:
                raise ShellSyntaxError("The check runs too many scripts.")
            commands = parse_commands(source)
        except ShellSyntaxError:
            self.is_parsed = False
            return source
        needs_probes = scope.continues or is_status_discarded or _can_discard_status(commands)
        directory = scope.directory
        edits = []
        policies = assign_policies(commands, scope.runs_tests)
        for command, policy in zip(commands, policies, strict=True):
            program = identify_program(command.arguments)
            if program.name == "cd" and EXPANSION not in command.arguments[-1]:
                directory = posixpath.join(directory, command.arguments[-1])
            self.expects_failure |= program.is_test and command.is_negated and not command.condition
            if policy == Policy.IGNORED:
                self.programs.append(program)
                continue
            continues = scope.continues and not command.condition and command.operator != "||"
            inner_scope = Scope(directory, scope.depth + 1, policy == Policy.REQUIRED, continues)
            script_count = self._script_count
            nested_edits = self._rewrite_nested(command, program, inner_scope)
            if self._script_count == script_count:
                self.programs.append(program)
            command_source = source[command.start : command.end]
            reads_pipe_status = not program.is_test and "PIPESTATUS" in command_source  # A probe would overwrite it.
            if needs_probes and command.arguments[0] != "exec" and not reads_pipe_status:
                probe = Probe(command_source, program, policy)
                edits += self._add_probe(command, probe, continues, nested_edits)
            else:
                edits += nested_edits
        if not edits:
            return source
        if "PIPESTATUS" not in source:  # A further command in a pipeline would shift its indexes.
            edits += _build_drain_edits(commands, policies)
        return f". {self._quote_path('check-functions')}; {_apply_edits(source, edits)}"

    def _add_probe(self, command: Command, probe: Probe, continues: bool, nested_edits: list[Edit]) -> list[Edit]:
        """Return `nested_edits` between the edits that wrap `command`."""
        index = len(self.probes)
        self.probes.append(probe)
        # `&& :` keeps $? for the command without triggering `set -e`.
        prefix = f"{{ _automaton_start {index} && :; "
        suffix = f"; _automaton_end {index}; }}"
        edits = list(nested_edits)
        if continues and probe.program.kind != Kind.ASSERTION:
            prefix = f"{{ {prefix}"
            suffix += " || :; }"
            arguments = command.arguments[probe.program.index :]
            if arguments[:2] == ["cargo", "test"] and "--no-fail-fast" not in arguments:
                offset = command.words[probe.program.index + 1].end
                edits.append(Edit(offset, offset, " --no-fail-fast"))
        return [Edit(command.start, command.start, prefix), *edits, Edit(command.end, command.end, suffix)]

    def _rewrite_nested(self, command: Command, program: Program, scope: Scope) -> list[Edit]:
        """Instrument the shell source that `command` runs, and return the edits that make `command` use it."""
        words = command.words[program.index :]
        arguments = command.arguments[program.index :]
        name = posixpath.basename(arguments[0])
        if name in PACKAGE_MANAGERS and not files.WINDOWS:
            self._add_replacements(
                check_scripts.list_package_scripts(arguments, scope.directory, self._read_file, self._list_manifests),
                scope,
            )
            return []
        if name == "make" and not files.WINDOWS:
            recipes = check_scripts.list_make_recipes(arguments, scope.directory, self._read_file)
            if not self._add_replacements(recipes, scope):
                return []
            return [Edit(words[0].end, words[0].end, ' SHELL="$AUTOMATON_CHECK/sh"')]
        if name == "eval":
            return self._rewrite_string(words[1], scope) if len(words) == 2 else []
        if name not in SHELLS:
            return self._rewrite_file([], words[0], scope) if "/" in arguments[0] else []
        for index, word in enumerate(words[1:], 1):
            if word.value.startswith("-") or re.fullmatch(r"-\w*o", arguments[index - 1]):
                continue
            if any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in arguments[1:index]):
                return self._rewrite_string(word, scope)
            return self._rewrite_file(words[:index], word, scope)
        return []

    def _rewrite_string(self, word: Word, scope: Scope) -> list[Edit]:
        if any(expansion.startswith(("$(", "`", "$'", "$@")) for expansion in word.expansions):
            self.is_parsed = False
            return []
        placeholder = chr(_OUTER_EXPANSION + scope.depth)
        source = word.value.replace(EXPANSION, placeholder)
        if (rewritten := self._rewrite(source, scope)) == source:
            return []
        quoted = shlex.quote(rewritten)
        for expansion in word.expansions:
            quoted = quoted.replace(placeholder, f"'\"{expansion}\"'", 1)
        return [Edit(word.start, word.end, quoted)]

    def _rewrite_file(self, shell_words: list[Word], path: Word, scope: Scope) -> list[Edit]:
        """Return the edit that runs an instrumented copy of the script `path`, with its own $0."""
        original = self._read_file(posixpath.join(scope.directory, path.value)) or self._read_file(path.value)
        if not original or any(word.expansions for word in shell_words):
            return []
        shell = shlex.join(word.value for word in shell_words)
        shebang = re.match(rf"#! *((?:\S*/env +|\S*/)(?:{'|'.join(SHELLS)})(?: +-[a-z]+)?) *\n", original)
        interpreter = shell or (shebang[1] if shebang else None)
        if not interpreter:
            return []
        source = re.sub(r"\$\{BASH_SOURCE(?:\[0\])?(?!\[)|\$(BASH_SOURCE)\b", _replace_bash_source, original)
        if (rewritten := self._rewrite(source, scope)) == source:
            return []
        name = f"check-script-{len(self.files)}"
        load = shlex.quote(f". {self._quote_path(f'{name}.sh')}")
        # The directory is only inferred, so the wrapper verifies that "$1" is the file that was instrumented.
        is_same = f'[ "$(cat "$1" 2>/dev/null)" = {shlex.quote(original.rstrip(chr(10)))} ]'
        is_runnable = "true" if shell else '[ -x "$1" ]'
        wrapper = f'{is_same} && {is_runnable} && exec {interpreter} -c {load} "$@"\nexec {shell} "$@"\n'
        self.files[name] = wrapper.encode()
        self.files[f"{name}.sh"] = rewritten.encode()
        start = shell_words[0].start if shell_words else path.start
        return [Edit(start, path.start, f"/bin/sh {self._quote_path(name)} ")]

    def _add_replacements(self, scripts: list[check_scripts.Script], scope: Scope) -> bool:
        """Instrument `scripts` for the shell shim, and return whether any of them needs it."""
        for script in scripts:
            if script.source in self._replacements:
                continue
            self._replacements[script.source] = script.source  # Ends the recursion of a script that calls itself.
            script_scope = Scope(script.directory, scope.depth, scope.runs_tests and script.is_main, scope.continues)
            self._replacements[script.source] = self._rewrite(script.source, script_scope, script.ignores_errors)
        return any(self._replacements[script.source] != script.source for script in scripts)

    def _add_shell_shim(self) -> str:
        """Add the shell that npm and make run in place of /bin/sh. Return its path, or "" for the launcher."""
        cases = [
            f"{shlex.quote(original)}) exec /bin/sh -c {shlex.quote(rewritten)};;\n"
            for original, rewritten in self._replacements.items()
            if rewritten != original
        ]
        if not cases:
            return ""
        shim = f'#!/bin/sh\nfor source; do :; done\ncase $source in\n{"".join(cases)}esac\nexec /bin/sh "$@"\n'
        self.files["check-shell"] = shim.encode(errors="replace")
        return (self._files_directory / "check-shell").as_posix()

    def _quote_path(self, name: str) -> str:
        return shlex.quote((self._files_directory / name).as_posix())

    def _read_file(self, name: str) -> str | None:
        """Return the text of a regular UTF-8 file inside the checkout, or None."""
        name = posixpath.normpath(name)
        path = self._checkout / name
        try:
            if name.startswith(("/", "..")) or files.through_link(self._checkout, name) or not path.is_file():
                return None
            return path.read_bytes().decode() if path.stat().st_size <= MAX_SCRIPT_BYTES else None
        except (OSError, ValueError):
            return None


def _apply_edits(source: str, edits: list[Edit]) -> str:
    parts = []
    offset = 0
    for edit in sorted(edits, key=lambda edit: edit.start):  # Edits at one offset keep their order.
        parts += [source[offset : edit.start], edit.text]
        offset = edit.end
    return "".join(parts) + source[offset:]


def _build_drain_edits(commands: list[Command], policies: list[Policy]) -> list[Edit]:
    """Return edits that read a test's output to its end, since `| head` would stop the test with SIGPIPE."""
    required_offsets = [
        command.start for command, policy in zip(commands, policies, strict=True) if policy == Policy.REQUIRED
    ]
    pipes = (command.pipe for command in commands if command.pipe)
    return [
        Edit(pipe.end, pipe.end, " _automaton_drain |")
        for pipe in pipes
        if bisect_left(required_offsets, pipe.producer.start) < bisect_left(required_offsets, pipe.producer.stop)
    ]


def _replace_bash_source(match: re.Match[str]) -> str:
    return "${0}" if match[1] else "${0"


def _can_discard_status(commands: list[Command]) -> bool:
    """Return False for a single command or a plain `&&` chain, whose status is that of the first failure."""
    if any(command.condition or command.is_substituted or command.is_in_loop for command in commands):
        return True
    followed = (command for command in commands if command.following or command.operator == "&")
    return any(command.operator != "&&" for command in followed)
