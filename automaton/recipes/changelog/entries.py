"""A conventional commit as a changelog entry."""

import re

from msgspec import Struct

from automaton import secrets
from automaton.git.history import Commit
from automaton.text import inert

SECTIONS = {
    **dict.fromkeys(("feat", "feature"), "Added"),
    **dict.fromkeys(("perf", "revert"), "Changed"),
    "deprecate": "Deprecated",
    "remove": "Removed",
    **dict.fromkeys(("fix", "bugfix", "hotfix"), "Fixed"),
    "security": "Security",
}
UNNOTICED = ("build", "chore", "ci", "deps", "doc", "docs", "refactor", "release", "style", "test", "tests")
SHORT = 7
_SUBJECT = re.compile(r"(?P<type>[A-Za-z]+)(?:\((?P<scope>[^()]*)\))?(?P<breaking>!)?: *(?P<text>\S.*)")


class Entry(Struct):
    sha: str
    section: str
    words: str
    line: str


def of_all(commits: list[Commit]) -> list[Entry]:
    return [entry for commit in commits if (entry := _of(commit))]


def is_conventional(message: str) -> bool:
    found = _SUBJECT.match(message.removeprefix('Revert "'))
    return bool(found and found["type"].lower() in (*SECTIONS, *UNNOTICED))


def standing(commits: list[Commit]) -> list[Commit]:
    """A commit and its revert cancel out."""
    left = {commit.sha: commit for commit in commits}
    for commit in reversed(commits):
        undone = re.search(r"This reverts commit (\w+)", commit.message)
        if undone and commit.sha in left and left.pop(undone[1], None):
            del left[commit.sha]
    return list(left.values())


def _of(commit: Commit) -> Entry | None:
    """None for a commit that users would not notice, or that is not conventional."""
    subject, _, body = secrets.mask(commit.message).partition("\n")
    if (undone := re.fullmatch(r'Revert "(.*)"', subject)) and (inner := _of(Commit(commit.sha, undone[1]))):
        return Entry(commit.sha, "Changed", f"Revert {inner.words}", f"- Revert {inner.words} ({commit.sha[:SHORT]})")
    if not (found := _SUBJECT.match(subject)):
        return None
    breaking = found["breaking"] or re.search(r"(?m)^BREAKING[ -]CHANGE: ", body)
    if not (section := "Changed" if breaking else SECTIONS.get(found["type"].lower())):
        return None
    words = inert(found["text"]).rstrip(".")
    words = f"Revert {words}" if found["type"].lower() == "revert" else words
    prefix = ("**Breaking:** " if breaking else "") + (f"**{inert(found['scope'])}:** " if found["scope"] else "")
    return Entry(commit.sha, section, prefix + words, f"- {prefix}{words} ({commit.sha[:SHORT]})")


def not_in(text: str, unreleased: str, entries: list[Entry]) -> list[Entry]:
    """Without those whose commit the file names, or whose words are under Unreleased already."""
    named = {sha[:SHORT] for sha in re.findall(r"\b[0-9a-f]{7,64}\b", text)}
    seen = {key(line) for line in unreleased.split("\n")}
    new = []
    for entry in entries:
        if entry.sha[:SHORT] not in named and key(entry.words) not in seen:
            seen.add(key(entry.words))
            new.append(entry)
    return new


def key(line: str) -> str:
    return " ".join(re.findall(r"\w+", re.sub(r"\([0-9a-f]{7,64}\)\s*$", "", line).lower()))
