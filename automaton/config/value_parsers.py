"""Values as people type them. Each parser returns the value or raises Unreadable; none guesses."""

import re
from collections.abc import Callable
from datetime import date, time
from typing import TypeVar

T = TypeVar("T")
MONTHS = "january february march april may june july august september october november december"
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
LARGEST = 1_000_000
_NO_REMARK = re.compile(
    r"(?i)\W*(or\b.*|(in )?(h|hrs?|hours?|s|secs?|seconds?|days?|[ap]\.?m"
    r"|utc|gmt|[cemp][ds]t|ces?t|cents?|eur|euros?|gbp|[kgt]i?b|gigabytes?)\W*)"
)

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’"""


class Unreadable(ValueError):
    def __init__(self, problem: str, fix: str) -> None:
        self.problem, self.fix = problem, fix


def prose(text: str) -> str:
    return " ".join(re.sub(r"[ \t]{2,}# .*", "", text).split())


def word(text: str) -> str:
    """A short value without its comment, its quotes and a closing remark in brackets or after a dash.

    A unit or an alternative is no remark: the value means something else without it.
    """
    text = " ".join(re.sub(r"(^|\s)#.*", "", text).split())
    text = re.sub(r"\s+(\(.*\)|(?:[—–]|--? )\s*[^\W\d].*)$", lambda it: it[0] * bool(_NO_REMARK.fullmatch(it[0])), text)
    return text.rstrip(".").strip("`\"'“”‘’* ")


def optional(parse: Callable[[str], T]) -> Callable[[str], T | None]:
    return lambda text: None if word(text).lower() == "none" else parse(text)


def choice(*options: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        given = re.sub(r"[ -]", "_", word(text).lower())
        for option in options:
            if option.lower() == given:
                return option
        raise Unreadable("is not a known choice", f"write one of {', '.join(options)}")

    return parse


def switch(text: str) -> bool:
    given = word(text).lower()
    if given not in ("yes", "true", "on", "no", "false", "off"):
        raise Unreadable("is neither yes nor no", "write yes or no")
    return given in ("yes", "true", "on")


def _number(text: str, example: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+|[1-9]\d{0,2}(,\d{3}){2,}", text):
        text = text.replace(",", "")
    elif found := re.fullmatch(r"([1-9]\d{0,2})[.,](\d{3})", text):
        decimals = found[2][:2] if found[2].endswith("0") else f"{found[2]}0"
        raise Unreadable("could be thousands or decimals", f"write {found[1]}{found[2]} or {found[1]}.{decimals}")
    if not re.fullmatch(r"\d+([.,]\d+)?|\.\d+", text, re.ASCII) or (number := float(text.replace(",", "."))) > LARGEST:
        raise Unreadable(f"is not a number from 0 to {LARGEST}", f"write one such as {example}")
    return number


def money(text: str) -> float:
    return _number(re.sub(r"(?i)^(us\$|usd|\$)\s*|\s*(usd|dollars?|\$)$", "", word(text)), "5 or 2.50")


def minutes(text: str) -> float:
    if number := _number(re.sub(r"(?i)\s*m(in(ute)?s?)?$", "", word(text)), "30 or 0.5"):
        return number
    raise Unreadable("leaves no time", "write a number of minutes above 0")


def percent(text: str) -> float:
    if (number := _number(word(text).removesuffix("%").strip(), "20")) > 100:
        raise Unreadable("is above 100", "write a percentage from 0 to 100")
    return number


def count(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        found = re.fullmatch(r"\d{1,12}|\d{1,3}([,_ ]\d{3}){1,3}", word(text), re.ASCII)
        if not found or (number := int(re.sub(r"\D", "", found[0]))) < least:
            raise Unreadable(f"is not a whole number of {least} or more", "write one such as 3")
        return number

    return parse


def time_of_day(text: str) -> time:
    given = {"midnight": "0:00", "24:00": "0:00", "noon": "12:00"}.get(word(text).lower(), word(text).lower())
    if found := re.fullmatch(r"(\d\d?)(?:[:.h](\d\d)(?::00)?)?\s*(?:([ap])\.?m)?", given):
        hour, minute, half = int(found[1]), int(found[2] or 0), found[3]
        if minute < 60 and (1 <= hour <= 12 if half else hour < 24 and (found[2] or hour > 12)):
            return time(hour % 12 + 12 * (half == "p") if half else hour, minute)
    raise Unreadable("is not a time of day", "write one such as 22:00")


def day(text: str) -> date:
    given = re.sub(rf"^({'|'.join(WEEKDAYS)})[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\bof\b", "", typed := word(text).lower())
    parts = re.findall(r"[^\s,./‐‑–-]+", re.sub(r"[t ]00:00(:00)?z?$", "", given))
    numbers = [int(part) for part in parts if re.fullmatch(r"\d{1,4}", part, re.ASCII)]
    named = [n for n, month in enumerate(MONTHS.split(), 1) for part in parts if part[2:] and month.startswith(part)]
    readings: set[tuple[int, ...]] = set()
    if len(parts) == 3 and len(numbers) == 2 and len(named) == 1:
        readings = {(max(numbers), named[0], min(numbers))}
    elif len(parts) == len(numbers) == 3:
        a, b, c = numbers
        readings = {(a, b, c)} if a > 31 else {(c, b, a), (c, a, b)}
    days = []
    for reading in sorted(readings):
        try:
            days += [date(*reading)] if reading[0] >= 2000 else []
        except ValueError:
            continue
    if len(days) > 1:
        raise Unreadable("could be day-first or month-first", f"write {days[0]} or {days[1]}")
    if not days:
        raise Unreadable("is not a date with a four-digit year", "write one such as 2027-02-01")
    if typed[:3] in WEEKDAYS and typed[:3] != WEEKDAYS[days[0].weekday()]:
        raise Unreadable(f"names another weekday, for {days[0]} is a {days[0]:%A}", "correct the one or the other")
    return days[0]


def command(text: str) -> str:
    """A shell command: bare, in backticks, or in a fence."""
    if fence := re.fullmatch(r"(```+|~~~+).*\n((?s:.*))\n\1", text):
        return fence[2]
    if "\n\n" in text:
        raise Unreadable("runs over several paragraphs", "put a command of several lines in a ``` fence")
    if span := re.fullmatch(r"`([^`]+)`(\s+#.*|\s+\([^()]*\)\.?|\s+[(—–][^`]*|\.)?", text):
        text = span[1]
    elif text.startswith("`"):  # a shell would run what is in them, and then run its output
        raise Unreadable("goes on after its backticks", "put the whole command in one pair, joined by &&")
    text = re.sub(r"""('[^']*'|"[^"]*")|\s+#\s.*""", lambda found: found[1] or "", text)
    if re.search(r"(?<![&|;\\])\n(?!\s*[-&|])", text):
        raise Unreadable("may be one command or several", "write it on one line, or in a ``` fence")
    return re.sub(r"\s*\\?\n\s*", " ", text).strip()


def listing(text: str) -> list[str]:
    """Items between commas or on lines of their own. One with a space in it must be quoted."""
    found = []
    text = re.sub(r"\s#(\s.*|$)", "", text, flags=re.MULTILINE).strip()
    for quoted, bare in re.findall(rf"({_QUOTED})|([^\s,;][^,;\n]*)", text):
        if bare.startswith(tuple("`\"'“‘")):
            raise Unreadable("has a quote that is never closed", "end it with the same mark")
        if len(bare.split()) > 1:
            raise Unreadable("may be one item or several", "put commas between items, and `backticks` around spaces")
        found.append(quoted[1:-1] or bare.strip())
    return [] if [item.lower() for item in found] == ["none"] else found


def ports(text: str) -> list[int]:
    numbers = [re.sub(r"(?i)^(localhost|127\.0\.0\.1)?:", "", item) for item in listing(re.sub(r"\(.*?\)", "", text))]
    if not all(re.fullmatch(r"\d{4,5}", each, re.ASCII) and 1024 <= int(each) < 1 << 16 for each in numbers):
        raise Unreadable("is not a list of ports from 1024 to 65535", "write some such as 5432, 6379")
    return sorted(set(map(int, numbers)))


def hosts(text: str) -> list[str]:
    found = listing(text)
    shapes = [re.fullmatch(r"(?i)(?:https?://)?(?:\*\.)?[\w.-]+(?::(\d{1,5}))?(?:/\S*)?", item) for item in found]
    if not all(shape and int(shape[1] or 0) < 1 << 16 for shape in shapes):
        raise Unreadable("is not a list of hosts", "write some such as pypi.org, *.example.com, localhost:4873")
    return found


def pattern(text: str) -> str:
    # Markdown formatters escape stars and underscores.
    text = re.sub(r"^(!?)\./", r"\1/", re.sub(r"\\([*_])", r"\1", text))
    if re.search(r"[{}]|\\(\w|$)|\[[^\]]*$|^[!/]*$|^#", text):
        raise Unreadable("is not a gitignore pattern", "use / between folders, and one pattern for each alternative")
    if re.search(r"[“”‘’«»„，、；…]|^!?~/|\.$|^\[[^\]]*[/.*][^\]]*\]|\]\(", text):
        raise Unreadable("would match no path", "give bare paths from the project's root, with only commas between")
    if re.search(r"^!?/(home|Users)/[^/]+/.", text):
        raise Unreadable("looks like a full path", "give it from the project's root, with no / before it")
    if name := re.search(r"(?:^|/)(\[+\.*[^\W\d]{2,}\]+)(?=[/.]|$)", text):
        escaped = re.sub(r"[][]", r"\\\g<0>", name[1])
        raise Unreadable("has brackets, which stand for any one of their letters", f"for that name, write {escaped}")
    return text


def patterns(text: str) -> list[str]:
    return [pattern(item) for item in listing(text)]


def allowed(text: str) -> list[str]:
    found = patterns(text)
    if all(item.startswith("!") for item in found):
        raise Unreadable("allows no path at all", "name what may change, such as src/**, or write everything")
    return ["**" if item.lower() == "everything" else item for item in found]


def variables(text: str) -> dict[str, str]:
    """A value may be quoted, as in a shell."""
    text = re.sub(rf"{_QUOTED}|\b(\w+=)({_QUOTED})", lambda it: it[2][0] + it[1] + it[2][1:] if it[1] else it[0], text)
    if re.search(r";\S", re.sub(_QUOTED, "", text)):
        raise Unreadable("may be one variable or several", "put commas between them, and quotes around a ;")
    pairs = [item.partition("=") for item in listing(text)]
    if not all(name.isidentifier() and equals for name, equals, _ in pairs):
        raise Unreadable("is not a list of variables", "write NAME=value, with commas between them")
    return {name: value for name, _, value in pairs}


def path(text: str) -> str:
    given = word(text.removeprefix("./")).removeprefix("./").rstrip("/")
    if re.search(r"^$|^[/~]|[\\:*\0]|(^|/)(\.\.?|\.git|)(/|$)", given):
        raise Unreadable("names no single path in the project", "give one from its root, with / between folders")
    return given


def branch(text: str) -> str:
    name = word(text).removeprefix("refs/heads/")
    if re.search(r"^$|^-|[\s~^:?*\[\\]|\.\.", name):
        raise Unreadable("is not a branch name", "name a local branch, such as main")
    return name
