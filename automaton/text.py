"""Text from people and agents, made fit to show."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
SLUG_LENGTH = 48


def decode(data: bytes) -> str:
    return data.decode(errors="replace")


def is_utf8(name: str) -> bool:
    """Whether a name from the system can be written in a record or a control file."""
    return not re.search("[\ud800-\udfff]", name)


def visible(text: str) -> str:
    """Spell out whatever could steer a terminal or reorder a line, and hide nothing."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def plain(text: str) -> str:
    """A program's output without its colours."""
    return visible(_ESCAPES.sub("", text).replace("\r\n", "\n"))


def typed(text: str) -> str:
    """A file's text without what an editor, a web page or a terminal adds to it unseen."""
    return plain(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))).replace("\xa0", " ").replace("\u200b", "")


def composed(text: str) -> str:
    """For comparing: an accent is the same whether it was saved with its letter or after it."""
    return unicodedata.normalize("NFC", text)


def one_line(text: str, limit: int = 400) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    text = text.rstrip()
    return text if len(text) <= limit else f"[the first {len(text) - limit} characters are left out]\n{text[-limit:]}"


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in the text can close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def unclosing(text: str) -> str:
    """A forge closes an issue that follows one of these words, in a commit message too."""
    closing = (
        r"(?i)(?<![a-z])((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_:\s]*)(?=[*_\[<]*(?:[\w./-]*#\d|GH-\d|https?://))"
    )
    return re.sub(closing, lambda found: f"{found[1].rstrip()} issue ", text)


def slug(text: str) -> str:
    """A name that is safe in a branch and in a path. One that had to be cut ends in a checksum, to stay distinct."""
    name = "-".join(re.findall(r"[^\W_]+", (text := composed(text)).lower()))
    if name and len(name) <= SLUG_LENGTH:
        return name
    return f"{name[: SLUG_LENGTH - 7].rpartition('-')[0] or 'order'}-{zlib.crc32(text.encode()) >> 8:06x}"


def usd(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{seconds:.1f}s"


def period(seconds: int) -> str:
    size, name = next(
        each for each in ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")) if not seconds % each[0]
    )
    return name if seconds == size else counted(seconds // size, name)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int = 5) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")


def cost(amount: float, estimated: bool) -> str:
    return f"{usd(amount)} (an estimate)" if estimated else usd(amount)


def table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """In Markdown, with cells that stay text."""
    cells = ([inert(cell, 200).replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def extended(before: bytes, text: str) -> bytes:
    """After a blank line, in the file's own line endings, and with no byte of it changed."""
    ending = b"\r\n" if b"\r\n" in before else b"\n"
    gap = b"" if not before or before.endswith(ending * 2) else ending if before.endswith(b"\n") else ending * 2
    return before + gap + text.encode().replace(b"\n", ending)


def inert(text: str, limit: int = 400) -> str:
    """One line that Markdown shows as it is: no HTML, links or images. Code spans stay."""
    marks = r"(?<![`\\])(`[^`]+`)(?!`)|[<`\\]|(?<=\])[(\[:]"
    return re.sub(marks, lambda found: found[1] or f"\\{found[0]}", one_line(text, limit))
