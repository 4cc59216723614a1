"""Disarm text that a forge, a CI service or a release tool would obey in a commit message."""

import re

from automaton.text import unclosing

# (pattern, replacement). Each replacement keeps the words and changes the punctuation that tools match.
_DIRECTIVES = (
    (r"(?i)\[\s*((?:skip|no)[ _-][\w -]{1,30}|[\w -]{1,30}[ _-]skip|ci[ _:-][\w -]{1,30})\]", r"(\1)"),
    (r"(?i)(?<!\w)\[((?:force[ _-])?(?:deploy|release|publish)(?:[ :][\w -]{1,30})?|major|minor|patch)\]", r"(\1)"),
    (r"(?i)\*\*\*NO_CI\*\*\*", "NO_CI"),
    (r"(?i)\b(skip-checks|release-as)\s*:", r"\1 ="),
    (r"(?i)\+(semver)\s*:", r"\1"),
    (r"(?i)(?<![\w/])#(major|minor|patch|none|close|resolve|done|comment|time)\b", r"\1"),
    (r"BREAKING[ -]CHANGES?\b:?", "Incompatible change:"),
    (r"(?i)\bbreaking[ -](changes?)\b", r"incompatible \1"),
    (r"(?i)\b(closing|fixing|resolving|implement(?:s|ed|ing)?):?\s+(?=[\w./-]*#\d|https?://)", r"\1 issue "),
    (r"^(fixup|squash|amend)! *", r"\1 "),
)
_BODY_DIRECTIVES = (
    (r"(?i)\b([a-z]+(?:-[a-z]+){0,3}-by|change-id|depends-on|automaton-[a-z]+)[ \t]*:", r"\1"),  # Trailers.
    (r"This reverts commit", "This undoes commit"),
)


def disarm_directives(text: str) -> str:
    """Return `text` without markers that skip CI, close an issue or choose a release."""
    return unclosing(_substitute(_DIRECTIVES, text))


def disarm_trailers(text: str) -> str:
    """Return `text` without trailers that attest to a review, an author or a revert."""
    return _substitute(_BODY_DIRECTIVES, text)


def _substitute(rules: tuple[tuple[str, str], ...], text: str) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text
