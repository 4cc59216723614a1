"""Adding lines under Unreleased. Every byte that was in the file stays."""

import re

ORDER = ("Added", "Changed", "Deprecated", "Removed", "Fixed", "Security")
BOM = "\ufeff"
PREAMBLE = "# Changelog\n\nNotable changes, in [Keep a Changelog](https://keepachangelog.com/en/1.1.0/) form.\n"
_UNDERLINE = r"\n(?:-{3,}|={3,})[ \r]*$"
_UNRELEASED = re.compile(rf"(?im)^(#{{1,3}}) +\W*unreleased\b.*$|^\[?unreleased\b.*{_UNDERLINE}")
_VERSION = r"(?:\S+ )?[^\w\n]*v?\d+[.-]\d.*"
_RELEASE_OR_LINKS = rf"^(?:#{{1,3}} +{_VERSION}|(?![-*+] ){_VERSION}{_UNDERLINE}|\[[^\]\n]+\]: )"
_NOT_STRUCTURE = re.compile(r"(?ms)<!--.*?-->|^```.*?^```")


def unreleased(text: str) -> str:
    span = _span(text.removeprefix(BOM))
    return text.removeprefix(BOM)[span[0] : span[1]] if span else ""


def bullet(text: str) -> str:
    found = re.search(r"(?m)^ {0,3}([-*+]) +\S", _shape(text))
    return found[1] if found else "-"


def has_own_style(text: str) -> bool:
    """Whether several releases show that it does not sort entries as Keep a Changelog does."""
    releases = re.findall(rf"(?m)^#{{1,3}} +{_VERSION}|^{_VERSION}{_UNDERLINE}", text := _shape(text))
    return len(releases) >= 3 and not re.search(rf"(?mi)^#+ +\W*({'|'.join(ORDER)})\W*$", text)


def with_entries(text: str, entries: list[tuple[str, str]]) -> str:
    """`entries` are sections with their lines."""
    if text.startswith(BOM):
        return BOM + with_entries(text[1:], entries)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text if text.strip() else PREAMBLE
    if not _span(text):
        first = re.search(rf"(?m)^## |{_RELEASE_OR_LINKS}", _shape(text))
        text = _insert(text, first.start() if first else len(text), ["## [Unreleased]"], newline, apart=True)
    for index, section in enumerate(ORDER):
        if not (lines := [line for its_section, line in entries if its_section == section]):
            continue
        start, end, level = _span(text) or (0, 0, 2)
        headings = {m[1].title(): m for m in re.compile(r"(?m)^#+ +\W*(\w+).*$").finditer(_shape(text), start, end)}
        if own := headings.get(section):
            stop = min((other.start() for other in headings.values() if other.start() > own.start()), default=end)
            text = _insert(text, stop, lines, newline, apart=not text[own.end() : stop].strip())
        else:
            stop = min((headings[later].start() for later in ORDER[index + 1 :] if later in headings), default=end)
            text = _insert(text, stop, [f"{'#' * (level + 1)} {section}", "", *lines], newline, apart=True)
    return text


def _shape(text: str) -> str:
    """Of the same length, with nothing in comments and fences that could pass for a heading."""
    return _NOT_STRUCTURE.sub(lambda found: re.sub(r"[^\r\n]", "x", found[0]), text)


def _span(text: str) -> tuple[int, int, int] | None:
    """Where the body of Unreleased starts and ends, and its heading's level."""
    if not (heading := _UNRELEASED.search(text := _shape(text))):
        return None
    level = len(heading[1] or "##")
    end = re.compile(rf"(?m)^#{{1,{level}}} |{_RELEASE_OR_LINKS}").search(text, heading.end())
    return heading.end(), end.start() if end else len(text), level


def _insert(text: str, before: int, lines: list[str], newline: str, apart: bool) -> str:
    """Put lines after the last text that comes before this offset."""
    end = text.find("\n", len(text[:before].rstrip()), before) + 1
    head, rest = (text[:end], text[end:]) if end else (text[:before] + newline * bool(before), text[before:])
    above, below = [""] if apart and head else [], [""] if rest.partition("\n")[0].strip() else []
    return head + "".join(line + newline for line in (*above, *lines, *below)) + rest
