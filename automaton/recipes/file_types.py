"""What kind of file a path names."""

import re

from automaton.gates.test_changes import is_test as is_test

_LANGUAGES = "py|[cm]?[jt]sx?|go|rs|java|kt|scala|swift|cs|c|h|cc|cpp|hpp|rb|php|lua|vue|zig"
_CODE = re.compile(rf"\.({_LANGUAGES})$")
_DOC = re.compile(r"(?i)\.(md|mdx|markdown|rst|adoc)$|(^|/)(readme|docs?/.*\.txt)$")
_FOREIGN = re.compile(
    r"(?i)(^|/)(_?vendor(ed)?|third[_-]?party|node_modules|site-packages|dist|generated|\.yarn|\.automaton)/"
    r"|[.-](min|bundle|pb|gen|generated)\.\w+$|_pb2(_grpc)?\.py$|\.d\.ts$|(^|/)zz_generated"
)
_ASIDE = re.compile(
    r"(?i)(^|/)(_?examples?|samples?|demos?|bench(marks?)?|docs?|docs_src|website|fixtures?|migrations|e2e)/"
)
_GENERATED = re.compile(
    r"(?i)do not (edit|modify)|@generated|(auto-?|automatically |code |file (is |was )?)generated\b"
)
_RECORD = re.compile(
    r"(?i)(^|/)[^/]*(change-?log|migrat|upgrad|deprecat|release[-_ ]?notes|whats-?new|breaking|compatib|legacy)"
    r"|(^|/)(changes|history|news|releases?|blog|_?posts|adrs?|rfcs?|proposals|decisions|archive|tech-debt)[/.]"
    r"|(^|/)(versioned_docs|\.changeset|v\d[\d.x]*)/|(^|/)v?\d+\.\d[^/]*$"
)


def is_foreign(path: str) -> bool:
    """Vendored or built."""
    return bool(_FOREIGN.search(path))


def is_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not is_foreign(path)


def is_aside(path: str) -> bool:
    return bool(_ASIDE.search(path))


def is_product(path: str) -> bool:
    """Code that is neither a test nor an example."""
    return is_code(path) and not is_test(path) and not is_aside(path)


def is_doc(path: str) -> bool:
    return bool(_DOC.search(path))


def is_manual(path: str) -> bool:
    """A doc that is meant to describe the present, as a changelog or an upgrade guide is not."""
    return is_doc(path) and not (is_foreign(path) or is_test(path) or _RECORD.search(path))


def is_generated(text: str) -> bool:
    return bool(_GENERATED.search(text[:600])) or len(text) > 200 * (text.count("\n") + 10)
