"""Match a repository's tags to the releases that its changelog describes."""

import re

_TAG = re.compile(r"(?P<prefix>.*?)[-_/@]?[vV]?(?P<version>\d+[._]\d[\w.+-]*)")
_HEADING = re.compile(
    r"(?im)^(?:#+ +[^\w\n]*(?:(?P<prefix>[a-z][\w/-]*?)[-_/@ ])?|(?:#+ )?[^\w\n]*)(?:(?:version|release) )?"
    r"v?(?P<version>\d+\.\d[\w.+-]*)"
)


def find_release_series(tags: list[str], changelog: str) -> list[list[str]]:
    """Return the tags of the releases in `changelog`, as one list for each tag prefix that may be its package's.

    In a monorepo, another package's tag can have the same version. A tag without a prefix is preferred, then a prefix
    that a heading names, then the most frequent. The caller counts a commit as released only if it is in every list.
    """
    headings = list(_HEADING.finditer(changelog))
    versions = {_normalise_version(heading["version"]) for heading in headings}
    named_prefixes = {heading["prefix"].lower() for heading in headings if heading["prefix"]}
    series: dict[str, list[str]] = {}
    for tag in tags:
        if (match := _TAG.fullmatch(tag)) and _normalise_version(match["version"]) in versions:
            series.setdefault(match["prefix"].lstrip("@").lower(), []).append(tag)
    plain_tags = series.pop("", [])
    plain_versions = {_parse_version(tag) for tag in plain_tags}
    ranked = []
    for prefix, prefixed_tags in series.items():
        # A project that changed its tag format has releases in both.
        own_tags = [tag for tag in prefixed_tags if _parse_version(tag) not in plain_versions]
        ranked.append(((prefix in named_prefixes, len(own_tags)), [*plain_tags, *own_tags]))
    best_rank = max((rank for rank, _ in ranked), default=None)
    return [series_tags for rank, series_tags in ranked if rank == best_rank] or [plain_tags]


def _parse_version(tag: str) -> str:
    match = _TAG.fullmatch(tag)
    assert match
    return _normalise_version(match["version"])


def _normalise_version(version: str) -> str:
    """Return one spelling for 2.1, 2.1.0 and 2_1_0."""
    return re.sub(r"^(\d+\.\d+)\.0$", r"\1", version.replace("_", ".").rstrip("."))
