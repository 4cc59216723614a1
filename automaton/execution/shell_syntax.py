"""Locate the simple commands in POSIX shell source, with the operators around each."""

import re

from msgspec import Struct

EXPANSION = "\ue000"  # In Word.value, stands for a parameter expansion or a command substitution.
_BLANK = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&?|;&|[;&|\n()]")
_REDIRECTION = re.compile(r"\d*(?:<<<|<<-?|<>|<&|>&|>>|>\||[<>])(?!\()|&>>?")
_PARAMETER = re.compile(r"\$(?:[A-Za-z_]\w*|[\d?@*#$!-])")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=")
_FUNCTION_HEADER = re.compile(r"function[ \t]+[\w:.-]+(?:[ \t]*\(\))?|[\w:.-]+[ \t]*\([ \t]*\)")
_ANSI_STRING = re.compile(r"\$'(?:[^'\\]|\\.)*'", re.DOTALL)
_CONDITIONAL_EXPRESSION = re.compile(r"\[\[\s.*?\s\]\]", re.DOTALL)
_GROUP_START = re.compile(r"[({]\Z|(if|while|until|for|select|case)(\s|\Z)")
_CONDITION_KEYWORDS = ("if", "elif", "while", "until")
_OTHER_KEYWORDS = ("then", "else", "fi", "do", "done", "{", "}", "!", "esac", "case", "for", "select")


class ShellSyntaxError(ValueError):
    """The source is malformed, or uses syntax that the parser does not support."""


class Word(Struct):
    start: int
    end: int
    value: str  # Without quotes.
    expansions: list[str]  # The source of each EXPANSION in `value`.


class Pipe(Struct):
    producer: range  # The offsets of the simple or compound command that writes to it.
    end: int


class Command(Struct):
    start: int
    end: int = 0
    words: list[Word] = []  # Without leading assignments and redirections.
    operator: str = ""  # The operator that follows it, or "" at the end of the source.
    pipe: Pipe | None = None  # That operator, if it is a pipe.
    following: "Command | None" = None
    condition: str | None = None  # The keyword, such as "if", whose condition contains it.
    is_negated: bool = False
    is_substituted: bool = False
    is_in_loop: bool = False  # Whether a loop has begun before it.
    reads_status: bool = False  # Whether it expands $?.

    @property
    def arguments(self) -> list[str]:
        return [word.value for word in self.words]


def parse_commands(source: str) -> list[Command]:
    """Return the simple commands of `source` in source order. Raises ShellSyntaxError."""
    parser = _Parser(source)
    try:
        parser.parse_list(terminator=None, is_substituted=False)
    except RecursionError:
        raise ShellSyntaxError("The source is nested too deeply.") from None
    return sorted((command for command in parser.commands if command.words), key=lambda command: command.start)


def _attach_operator(command: Command, operator: str) -> None:
    """Record `operator` as following `command`, or the group that `command` ends."""
    ends_group = command.operator in (";", "\n", ")") and operator in ("||", "&&", "|", "|&", "&")
    if ends_group or not command.operator:
        command.operator = operator


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.index = 0
        self.commands: list[Command] = []
        self._heredoc_delimiters: list[str] = []
        self._in_backticks = False
        self._has_loop = False

    def parse_list(self, terminator: str | None, is_substituted: bool) -> None:
        """Parse commands up to and including the unmatched `terminator`, or to the end of the source."""
        previous: Command | None = None
        condition: str | None = None
        is_negated = False
        subshell_depth = 0
        group_starts: list[int] = []
        producer_start = self.index
        while self._skip_blanks():
            token_start = self.index
            if terminator and not subshell_depth and self._consume_text(terminator):
                return
            if self.source.startswith("((", self.index):
                self._skip_balanced("(", ")")
            elif operator := self._consume(_OPERATOR):
                subshell_depth += {"(": 1, ")": -1}.get(operator, 0)
                if previous:
                    _attach_operator(previous, operator)
                if previous and operator in ("|", "|&"):
                    previous.pipe = Pipe(range(producer_start, token_start), self.index)
                if operator not in ("|", "|&", "("):
                    is_negated = False
                self._finish_operator(operator)
            elif keyword := self._consume_keyword():
                if keyword in (*_CONDITION_KEYWORDS, "then", "do"):
                    condition = keyword if keyword in _CONDITION_KEYWORDS else None
                is_negated = is_negated or keyword == "!"
            elif not self._consume(_FUNCTION_HEADER):
                command = Command(self.index, condition=condition, is_negated=is_negated, is_substituted=is_substituted)
                self._parse_command(command)
                if not command.words and _REDIRECTION.match(self.source, command.start):
                    continue  # The redirections of a group.
                if previous:
                    previous.following = command
                previous = command
                producer_start = command.start
                continue
            token = self.source[token_start : self.index]
            if _GROUP_START.match(token):
                group_starts.append(token_start)
            elif token in (")", "}", "fi", "done", "esac") and group_starts:
                producer_start = group_starts.pop()
        if terminator or subshell_depth:
            raise ShellSyntaxError("A parenthesis or a backtick is unmatched.")

    def _finish_operator(self, operator: str) -> None:
        if operator == "\n":
            self._skip_heredocs()
        elif operator.startswith((";;", ";&")):
            self._skip_case_pattern()

    def _consume_keyword(self) -> str | None:
        match = re.compile(r"([a-z]+|[{}!])(?=[\s;&|()<>`]|\Z)").match(self.source, self.index)
        if not match or match[0] not in (*_CONDITION_KEYWORDS, *_OTHER_KEYWORDS):
            return None
        self.index = match.end()
        self._has_loop |= match[0] in ("for", "while", "until")
        if match[0] == "case":
            for _ in ("subject", "in"):
                self._skip_blanks()
                self._parse_word()
            self._skip_case_pattern()
        elif match[0] in ("for", "select"):
            while self._skip_blanks() and not self._is_at_operator() and not self._consume(re.compile(r"do\s")):
                self._parse_word()
        return match[0]

    def _skip_case_pattern(self) -> None:
        while self._skip_blanks() and not self.source.startswith("esac", self.index):
            if self._consume_text(")"):
                return
            if not self._consume(re.compile(r"[\n(|]")):
                self._parse_word()

    def _parse_command(self, command: Command) -> None:
        self.commands.append(command)
        if self._consume(_CONDITIONAL_EXPRESSION):
            command.words.append(Word(command.start, self.index, "[[", []))
        command.end = self.index
        while self._skip_blanks():
            if redirection := self._consume(_REDIRECTION):
                self._skip_blanks()
                target = self._parse_word()
                if redirection.lstrip("0123456789") in ("<<", "<<-"):
                    self._heredoc_delimiters.append(target.value)
            elif self._is_at_operator():
                break
            elif not command.words and _ASSIGNMENT.match(self.source, self.index):
                self._parse_word()
            else:
                command.words.append(self._parse_word())
            command.end = self.index
        command.is_in_loop = self._has_loop
        command.reads_status = "$?" in self.source[command.start : command.end]
        if "{" in command.arguments[1:2]:  # Bash's `time { ...; }` or `coproc { ...; }`.
            raise ShellSyntaxError(f"Unsupported compound command at offset {command.start}.")
        if command.end == command.start:
            raise ShellSyntaxError(f"Expected a command at offset {command.start}.")

    def _parse_word(self) -> Word:
        word = Word(self.index, self.index, "", [])
        in_quotes = False
        while self.index < len(self.source):
            character = self.source[self.index]
            if self._parse_expansion(word, in_quotes):
                continue
            if not in_quotes and character in " \t\n;&|()<>`":
                break
            self.index += 1
            if character == '"':
                in_quotes = not in_quotes
            elif character == "'" and not in_quotes:
                word.value += self._read_until("'")
            elif character == "\\" and (not in_quotes or self.source[self.index : self.index + 1] in '$`"\\\n'):
                word.value += self.source[self.index : self.index + 1].strip("\n")
                self.index += 1
            else:
                word.value += character
        if in_quotes or self.index == word.start:
            raise ShellSyntaxError(f"Expected a complete word at offset {word.start}.")
        word.end = self.index
        return word

    def _parse_expansion(self, word: Word, in_quotes: bool) -> bool:
        """Add the expansion at the current index to `word`. Return False if none starts there."""
        start = self.index
        if self.source.startswith("$((", start) or (not in_quotes and self.source.startswith("=(", start)):
            self._skip_balanced("(", ")")
        elif self._consume_text("$(") or (not in_quotes and (self._consume_text("<(") or self._consume_text(">("))):
            self.parse_list(")", is_substituted=True)
        elif self.source.startswith("${", start):
            self._skip_balanced("{", "}")
        elif not self._in_backticks and self._consume_text("`"):
            self._in_backticks = True
            self.parse_list("`", is_substituted=True)
            self._in_backticks = False
        elif not (self._consume(_PARAMETER) or (not in_quotes and self._consume(_ANSI_STRING))):
            return False
        word.value += EXPANSION
        word.expansions.append(self.source[start : self.index])
        return True

    def _skip_balanced(self, opening: str, closing: str) -> None:
        self._read_until(opening)
        depth = 1
        while depth:
            if self.index >= len(self.source):
                raise ShellSyntaxError(f"Expected {closing!r}.")
            depth += {opening: 1, closing: -1}.get(self.source[self.index], 0)
            self.index += 1

    def _skip_heredocs(self) -> None:
        for delimiter in self._heredoc_delimiters:
            end = re.compile(rf"^\t*{re.escape(delimiter)}$\n?", re.MULTILINE).search(self.source, self.index)
            self.index = end.end() if end else len(self.source)
        self._heredoc_delimiters = []

    def _read_until(self, delimiter: str) -> str:
        end = self.source.find(delimiter, self.index)
        if end < 0:
            raise ShellSyntaxError(f"Expected {delimiter!r} after offset {self.index}.")
        text = self.source[self.index : end]
        self.index = end + 1
        return text

    def _is_at_operator(self) -> bool:
        ends_backticks = self._in_backticks and self.source.startswith("`", self.index)
        return ends_backticks or bool(_OPERATOR.match(self.source, self.index))

    def _skip_blanks(self) -> bool:
        """Skip blanks and comments, and return whether any source remains."""
        while self._consume(_BLANK):
            pass
        return self.index < len(self.source)

    def _consume(self, pattern: re.Pattern[str]) -> str | None:
        if not (match := pattern.match(self.source, self.index)):
            return None
        self.index = match.end()
        return match[0]

    def _consume_text(self, text: str) -> bool:
        if not self.source.startswith(text, self.index):
            return False
        self.index += len(text)
        return True
