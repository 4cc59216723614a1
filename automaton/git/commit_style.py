"""How a repository words the first lines of its commit messages."""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from automaton.git.command import Git
from automaton.git.directives import disarm_directives
from automaton.git.user_repository import TRAILER
from automaton.text import decode, one_line

SUBJECT_LIMIT, SAMPLE, LEAST = 72, 30, 3
_TYPED = re.compile(r"(?:feat|fix|docs?|style|refactor|perf|tests?|build|ci|chore|revert|deps)(?:\([^()]*\))?!?: +")
_TYPES = {
    "fix": r"fix|repair|correct|stop|prevent|handle",
    "refactor": r"refactor|rename|move|extract|split|simplify|inline|tidy|clean",
    "perf": r"speed|optimi[sz]e",
    "build": r"bump|upgrade|pin",
    "feat": r"add|make|implement|support|allow|let|create|build|introduce",
}
_BY_PATH = {"docs": r"(^|/)docs?/|\.(md|rst|adoc)$", "test": r"(^|/)(__)?tests?(__)?[/_]|[._](test|spec)\."}
_LINT_CONFIGS = ("commitlint.config.*", ".commitlintrc*", ".gitlint", ".pre-commit-config.yaml", "package.json")
_CONVENTIONAL_LINTERS = r"config-conventional|conventional-pre-commit|id: commitizen|contrib-title-conventional-commits"
_CONVENTIONAL_TYPES = ["chore", "fix", "feat", "docs", "style", "refactor", "perf", "test", "build", "ci", "revert"]


class Style(Struct):
    examples: list[str]
    conventional: bool = False
    capital: bool | None = None  # None where there is no habit
    full_stop: bool | None = None
    allowed_types: list[str] = []  # empty unless a linter restricts them
    max_subject_length: int = SUBJECT_LIMIT

    def subject(self, title: str, offered: str, paths: Sequence[str]) -> str:
        """The maker's own if it offers one, which can follow habits that no rule here knows; or else the title."""
        text = disarm_directives(one_line(offered or title, 1000))
        match = _TYPED.match(text) or re.match(
            rf"(?:{'|'.join(self.allowed_types) or '(?!)'})(?:\([^()]*\))?!?: +", text
        )
        kind = match[0] if match else ""
        text = text.removeprefix(kind)
        if self.conventional and not kind:
            kind = f"{_type(text, paths)}: "
        if self.allowed_types and re.split(r"[(!:]", kind)[0] not in self.allowed_types:
            kind = f"{'chore' if 'chore' in self.allowed_types else self.allowed_types[0]}: "
        if self.capital is not None and re.match(r"[A-Za-z][a-z]*( |$)", text):  # a name or an acronym stays
            text = (text[0].upper() if self.capital else text[0].lower()) + text[1:]
        if self.full_stop is not None:
            text = text.rstrip(".") + "." * self.full_stop
        return one_line(kind + text, self.max_subject_length)


def of(git: Git, head: str) -> Style:
    """Return the style of the latest commits that people made, within the rules of the commit message linter."""
    style = _infer_style(git, head)
    config = decode(git.attempt("grep", "-Ih", "--no-color", "-e", "", head, "--", *_LINT_CONFIGS).out)
    if re.search(_CONVENTIONAL_LINTERS, config):
        style.conventional = True
        style.full_stop = False
        style.allowed_types = _CONVENTIONAL_TYPES
    if "config-conventional" in config and "subject-case" not in config:
        style.capital = False
    if types := re.search(r"type-enum\W+2\W+always\W*?\[([^\]]+)\]", config):
        style.conventional = True
        style.allowed_types = re.findall(r"\w[\w-]*", re.sub(r"(//|#).*", "", types[1]))
    if length := re.search(
        r"(?:header-max-length\W+2\W+always\W+|title-max-length\]\s*line-length\W+)(\d\d)\b", config
    ):
        style.max_subject_length = min(int(length[1]), SUBJECT_LIMIT)
    return style


def _infer_style(git: Git, head: str) -> Style:
    theirs = ("--no-merges", "--invert-grep", f"--grep=^{TRAILER}: ", f"--max-count={SAMPLE}")
    rows = decode(git("log", *theirs, "--encoding=UTF-8", "--format=%s", head, "--")).split("\n")
    subjects = [one_line(row, 120) for row in rows if row.strip()]
    if len(subjects) < LEAST:
        return Style([])

    def habit(has: Callable[[str], object]) -> bool | None:
        share = sum(bool(has(each)) for each in subjects) / len(subjects)
        return True if share >= 2 / 3 else False if share <= 1 / 3 else None

    conventional = bool(habit(_TYPED.match))
    capital = habit(lambda each: _TYPED.sub("", each, count=1)[:1].isupper())
    if capital is False and not habit(lambda each: re.match(r"[a-z]+( |$)", _TYPED.sub("", each, count=1))):
        capital = None  # they open with a tag or an area
    return Style(subjects[:8], conventional, capital, habit(lambda each: each.endswith(".")))


def _type(text: str, paths: Sequence[str]) -> str:
    by_path = (kind for kind, shape in _BY_PATH.items() if paths and all(re.search(shape, path) for path in paths))
    by_verb = (kind for kind, verbs in _TYPES.items() if re.match(rf"(?i)({verbs})\b", text))
    return next(by_path, None) or next(by_verb, "chore")
