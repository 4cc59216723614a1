"""The `loops: off` line of ORDERS.md."""

import re

from automaton.errors import Fault

_OFF_ANYWHERE = re.compile(r"""(?i)\bloops[*_`"'”’]*\s*[:=|][*_`"'“‘\s]*off(?![\w-]| by\b)""")
_SWITCH_LINE = re.compile(
    r"(?i)[\s>#*_`+-]*(?:loops[*_`]*\s*[:=][*_`\s]*(\w+)(?:\W*|\W*[#(,;—–].*|\s+-.*)"
    r"|(?:\[x\] )?loops?[*_`\s:=>→—–-]+(on|off)\W*|(no) loops(?: tonight)?\W*)"
)
_CODE_SPAN = re.compile(r"(?<!`)(`++)(.+?)\1")


def is_switch(line: str) -> bool:
    """Return whether `line` is the switch, with at most a remark."""
    return bool(_SWITCH_LINE.fullmatch(line) and _SWITCH_LINE.fullmatch(_strip_mentions(line)))


def find_off_line(file: str, lines: list[str]) -> tuple[int, list[Fault]]:
    """Return the value of `OrderBook.loops_off_at` for `lines`, and a fault for each switch with an unknown value."""
    off_lines: list[int] = []
    faults: list[Fault] = []
    for number, line in enumerate(map(_strip_mentions, lines), 1):
        match = _SWITCH_LINE.fullmatch(line)
        value = match[match.lastindex or 0].lower() if match else "on"
        if value in ("off", "no", "false") or _OFF_ANYWHERE.search(line):
            off_lines.append(number)
        elif value not in ("on", "yes", "true") and not line.lstrip().startswith(">"):
            faults.append(Fault(file, number, f"loops: {value!r} is neither on nor off", "write on or off"))
    return min(off_lines, default=0), faults


def _strip_mentions(line: str) -> str:
    """Remove each code span that holds a whole switch, unless `line` has no other words."""
    stripped = _CODE_SPAN.sub(_strip_mention, line)
    return stripped if re.search(r"[^\W_]", stripped) else line


def _strip_mention(span: re.Match[str]) -> str:
    return "" if _OFF_ANYWHERE.search(span[2]) or _SWITCH_LINE.fullmatch(span[2]) else span[0]
