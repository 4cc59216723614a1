"""What the title of a plan's heading or item says: its kind, its number, and whether it is done."""

import re

from automaton.text import composed, one_line

MAX_TITLE_LENGTH = 1000  # characters of a title that are matched
_MARKS = r"(?>(?:\[[xX]\]|[\W_])*)"
_NUMBER = r"#?[A-Z]?-?\d+(?:\.\d+)*[a-z]?"
_SPELLED_NUMBER = r"(?<= )(?:(?-i:[A-Z]|[IVX]+)|one|two|three|four|five|six|seven|eight|nine|ten)(?= *(?:[:.)—–-]|$))"
_PHASE_WORDS = "phase|stage|part|milestone"
_TASK = re.compile(rf"(?i){_MARKS}(task|step) *({_NUMBER})\b")
_ITERATION = re.compile(rf"(?i){_MARKS}(iteration) *({_NUMBER})\b")
_PHASE = re.compile(rf"(?i){_MARKS}({_PHASE_WORDS}|task|step|iteration) *({_NUMBER}\b|{_SPELLED_NUMBER})")
_NUMBERED = re.compile(rf"{_MARKS}\d+(?:(?:\.\d+)+\.?|[.):]) ")
# This and _STATUS_WORDS define the stored keys of steps, so what they match must not change.
_LABEL = re.compile(
    rf"(?i)^{_MARKS}(?:(?:task|step|{_PHASE_WORDS}) *{_NUMBER}\b|\d+(?:(?:\.\d+)+|(?=[.):]))|T\d{{3}}\b)[\s*_.:)—–-]*"
)
_STATUS_WORDS = re.compile(r"(?i)\[x\]|[(\[](?:done|completed?)[)\]]|[—–-] +(?:done|completed?)\W*$")
_DONE_MARK = r"(?:\[[x✓✔]\]|[✅✔✓]|[(\[](?:done|completed?)[)\]])"
_DONE_PREFIX = re.compile(rf"(?i)[^\w`\"'“‘]*?{_DONE_MARK}")
_DONE_SUFFIX = re.compile(
    rf"(?i)(?:{_DONE_MARK}(?:\W*(?:done|completed?|finished|merged|shipped)\b.*|\W*\(.*\)|[\W\d]*?[\d*_\ufe0f]|\.?)"
    r"|[—–-] +(?:done|completed?)\W*)$"
)
_TAKES_OBJECT = re.compile(r"(?i)(?:\b(?:an?|the|with|to|as|by|of|for|and|or|shows?|uses?|add|print)\s+|[`\"'“‘])$")
_STRUCK_OUT = re.compile(r"\W*?~~(?:(?!~~).)+~~(?:\W*|\s*[(\[—–:✅-].*|(?i:\s*(?:done|completed?)\b.*))")

_CRITERIA = (
    r"(?:success|acceptance|exit|completion) criteria|definition of done|done when|out of scope|not in scope"
    r"|non[- ]goals|future(?: work| ideas| enhancements| improvements)?|open questions|post[- ]completion"
    r"|manual (?:verification|testing|tests|checks|qa)|what we(?:'re|’re| are) not doing|acceptance"
)
_DESCRIPTION = (
    r"overview|summary|introduction|background|context|motivation|problem(?: statement)?|goals?|objectives?|scope"
    r"|notes?|risks?(?: (?:and|&) mitigations?)?|references?|assumptions|constraints|(?:design |key )?decisions"
    r"|current state(?: analysis)?|rationale|(?:table of )?contents|how it works"
)
_REVIEW = (
    r"(?:\w+[ -]){0,3}(?:verification|validation|checklist|checks?|review|strategy|approach|requirements|criteria"
    r"|notes|commands)|testing|test plan|progress(?: tracking)?|status|prerequisites|dependencies.*|checkpoint.*"
    r"|architecture|design|technical details|rollback(?: plan)?|deliverables|files.*"
)
_WORK = r"(?:[\w-]+ )?(?:tasks|steps|work|plan|to-?dos?|implementation)(?: list| breakdown)?"


def is_task(title: str) -> bool:
    return bool(_TASK.match(title))


def is_iteration(title: str) -> bool:
    return bool(_ITERATION.match(title))


def is_phase(title: str) -> bool:
    """Return whether `title` opens with any word for a unit of work, and a number."""
    return bool(_PHASE.match(title))


def is_numbered(title: str) -> bool:
    return bool(_NUMBERED.match(title))


def parse_label(title: str) -> tuple[str, str] | None:
    """Return the word and the number that `title` opens with, in lower case, as in `("phase", "2")`."""
    match = _PHASE.match(title)
    return (match[1].lower(), match[2].lower()) if match else None


def parse_sequence_number(title: str) -> tuple[str, int] | None:
    """Return the word, which is empty for a bare number, and the whole number that `title` opens with."""
    word, number = parse_label(title) or ("", title.partition(" ")[0].rstrip(".):") if is_numbered(title) else "")
    return (word, int(number)) if re.fullmatch(r"[0-9]{1,9}", number) else None


def is_criteria(title: str) -> bool:
    """Return whether the content under `title` is never work: it is a condition, or is excluded from the plan."""
    return _is_named(title, _CRITERIA)


def is_description(title: str) -> bool:
    """Return whether the content under `title` is work only if it has a box."""
    return _is_named(title, f"{_CRITERIA}|{_DESCRIPTION}")


def is_supporting(title: str) -> bool:
    """Return whether the content under `title` is context in a plan that has its steps elsewhere."""
    return _is_named(title, f"{_CRITERIA}|{_DESCRIPTION}|{_REVIEW}")


def is_file_list(title: str) -> bool:
    """Return whether `title` announces the files that the plan changes."""
    return _is_named(title, r"(?:\w+ )?files(?: (?:to|changed|modified|affected)\b.*)?")


def is_work_list(title: str) -> bool:
    """Return whether `title` says that the plan's steps are under it."""
    return _is_named(title, _WORK) and not is_supporting(title)


def _is_named(title: str, names: str) -> bool:
    return bool(re.fullmatch(rf"(?i)[\W\d_]*+(?:{names})[\s*_:]*(?:\(.*)?\W*", title[:MAX_TITLE_LENGTH]))


def is_struck_out(title: str) -> bool:
    title = title[:MAX_TITLE_LENGTH]
    return bool(_STRUCK_OUT.fullmatch(title) or _STRUCK_OUT.fullmatch(_strip_label(title)))


def is_marked_done(title: str) -> bool:
    """Return whether `title` is struck out, or opens or ends with a done mark. A mark among its words is a word."""
    title = title[:MAX_TITLE_LENGTH]
    if is_struck_out(title) or _DONE_PREFIX.match(title) or _DONE_PREFIX.match(_strip_label(title)):
        return True
    suffix = _DONE_SUFFIX.search(title)
    return bool(suffix and not _TAKES_OBJECT.search(title[: suffix.start()]))


def format_title(title: str) -> str:
    """Return `title` without its label and emphasis."""
    if _strip_label(title) == title and (label := _PHASE.match(title)):  # its number is spelled out
        title = title[label.end() :].lstrip(" *_.:)—–-") or title
    return one_line(re.sub(r"\*\*|__(?!\w)", "", _strip_label(title)) or title, 200)


def strip_status(title: str) -> str:
    return re.sub("[✅✔✓]", "", _STATUS_WORDS.sub("", title[:MAX_TITLE_LENGTH]))


def build_key(title: str) -> str:
    """Return the words of `title` without its label, which stay the same when a step is renumbered."""
    return " ".join(re.findall(r"\w+", composed(_LABEL.sub("", title, count=1).strip() or title).lower()))[:300]


def strip_iteration_label(title: str) -> str:
    match = _ITERATION.match(title)
    return (title[match.end() :].lstrip(" *_.:)—–-") or title) if match else title


def _strip_label(title: str) -> str:
    return _LABEL.sub("", strip_iteration_label(title), count=1)
