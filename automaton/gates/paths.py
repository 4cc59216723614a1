"""Which files a change may touch."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from pathspec import GitIgnoreSpec

from automaton.domain.run import Rejection
from automaton.domain.run_spec import Brief
from automaton.git.diff import Change

# The operator's denylist comes after these, so `!pattern` there can lift one.
DENIED = (
    *("**/.env", "**/.env.local", "**/credentials*", "**/secrets*"),
    *("/.github/workflows", "/.github/actions", "/.gitlab-ci.yml", "/.circleci", "/.buildkite", "/.travis.yml"),
    *("/.forgejo/workflows", "/.gitea/workflows", "/azure-pipelines.yml", "/bitbucket-pipelines.yml", "Jenkinsfile"),
    *(".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "/.gitmodules", ".envrc"),
    *(".claude", ".codex", ".cursor", ".gemini", ".opencode", "opencode.json", "opencode.jsonc", ".mcp.json"),
    *("/.github/hooks", "/.github/copilot", ".vscode/mcp.json"),
)
ALWAYS_DENIED = (".automaton",)
_GUIDES = re.compile(
    r"(?i)(^|/)((AGENTS(\.override)?|CLAUDE(\.local)?|GEMINI|CONTEXT|copilot-instructions)\.md|\.cursorrules)$"
)
ON_DENYLIST = "These paths are on the denylist."
_LOOK_ALIKES = str.maketrans("аеіјорсѕухԁһԝкмтнвαειοκνρτυχı\\", "aeijopcsyxdhwkmthbaeiokvptuxi/")
_SHORT_NAME = re.compile(r"(?:^|/)([^/.~]{1,6})~\d+(?=[./]|$)")


def of(changes: Iterable[Change]) -> list[str]:
    return list(dict.fromkeys(path for change in changes for path in (change.old_path, change.path)))


def guides(paths: Iterable[str]) -> list[str]:
    """Those that an agent's CLI obeys, in any folder that it reads."""
    return list(filter(_GUIDES.search, paths))


def inspect(brief: Brief, paths: list[str]) -> list[Rejection]:
    denied = {path: None for path in paths if is_denied(brief, path)}
    allowed = tuple(brief.allowlist)
    outside = [path for path in paths if allowed and path not in denied and not matches(allowed, path)]
    found = [
        Rejection(list(denied), ON_DENYLIST, "Undo your changes to them."),
        Rejection(
            outside, f"These paths are outside the allowlist ({', '.join(allowed)}).", "Undo your changes to them."
        ),
    ]
    return [rejection for rejection in found if rejection.files]


def is_denied(brief: Brief, path: str) -> bool:
    """Under any spelling that a file system, or a reader, would take for a denied one."""
    name = _folded(path)
    for patterns in (_all_folded((*DENIED, *brief.denylist)), ALWAYS_DENIED):
        if matches(patterns, name) or matches(patterns, re.sub(r"(?:[. ]+|:[^/]*)(?=/|$)", "", name)):
            return True
    return any(  # Windows knows .github as GITHUB~1
        part.replace(".", "").startswith(short)
        for short in _SHORT_NAME.findall(name)
        for pattern in _all_folded((*DENIED, *ALWAYS_DENIED, *brief.denylist))
        for part in pattern.split("/")
    )


def leads_to(brief: Brief, folder: str) -> bool:
    """Whether a pattern names something inside it."""
    patterns = _all_folded((*DENIED, *brief.denylist))
    return any(each.lstrip("/").startswith(f"{_folded(folder)}/") for each in patterns)


def _folded(text: str) -> str:
    shown = "".join(each for each in text if unicodedata.category(each) != "Cf") if not text.isascii() else text
    return unicodedata.normalize("NFKC", shown).casefold().translate(_LOOK_ALIKES)


@cache
def _all_folded(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple("\\".join(map(_folded, each.split("\\"))) for each in patterns)  # there, a backslash escapes


def permits(brief: Brief, path: str) -> bool:
    return not inspect(brief, [path])


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return _spec(patterns).match_file(path.replace("\n", "?"))  # `**` would not match across a line break


@cache
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns, backend="simple")
