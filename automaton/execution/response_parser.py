"""What agents answer. A maker's words are read generously, and a checker's approval strictly."""

import json
import re
from typing import Any, get_args, get_type_hints

from msgspec import Struct

from automaton import secrets
from automaton.domain.recipe import Answer
from automaton.domain.run import Outcome, Rejection
from automaton.execution.context import Ending
from automaton.harness.base import Json, Reply
from automaton.text import one_line, plain

STATUSES = get_args(get_type_hints(Answer)["status"])
VERDICTS = ("APPROVE", "REJECT")
TEXT_LIMIT, LIST_LIMIT = 20_000, 50
_APPROVING = re.compile(r"(?i)(approved?|accept(ed)?|pass(ed)?|lgtm|ok|yes|true)\W*$")
_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT}


def _record(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _records(**properties: Json) -> Json:
    return {"type": "array", "items": _record(list(properties), **properties)}


MAKER_SCHEMA = _record(
    ["status", "summary"],
    status={**_TEXT, "enum": list(STATUSES)},
    summary=_TEXT,
    subject=_TEXT,
    next=_TEXT,
    observations=_TEXTS,
    question=_TEXT,
)
CHECKER_SCHEMA = _record(
    ["verdict", "reason"],
    verdict={**_TEXT, "enum": list(VERDICTS)},
    reason=_TEXT,
    rejections={"type": "array", "items": _record(["issue"], files=_TEXTS, issue=_TEXT, fix=_TEXT)},
    rules=_TEXTS,
)
SCAN_SCHEMA = _record(
    ["proposals"],
    proposals=_records(title=_TEXT, source=_TEXT, pattern=_TEXT, example=_TEXT, rule=_TEXT, paths=_TEXTS),
)
REVIEW_SCHEMA = _record(
    ["contradictions", "merges", "examples"],
    contradictions=_records(rules=_TEXTS, resolution=_TEXT),
    merges=_records(rules=_TEXTS, text=_TEXT),
    examples=_records(rule=_TEXT, example=_TEXT),
)


class Verdict(Struct):
    verdict: str
    reason: str
    rejections: list[Rejection]
    rules: list[str] = []  # the titles of those that it saw broken


class Entry:
    """One object in a list that a rule agent gave."""

    def __init__(self, given: object) -> None:
        self._given = given if isinstance(given, dict) else {}

    def text(self, key: str) -> str:
        return secrets.mask(_text(self._given.get(key)))

    def texts(self, key: str) -> list[str]:
        return [secrets.mask(each) for each in _texts(self._given.get(key))]


def entries(given: Json, key: str) -> list[Entry]:
    return [Entry(each) for each in _list(given.get(key))]


def maker_schema(resolves: bool, acts: bool) -> Json:
    more: dict[str, Json] = {"resolve": {"type": "boolean"}} if resolves else {}
    more |= {"actions": _records(type=_TEXT, value=_TEXT)} if acts else {}
    return _record(MAKER_SCHEMA["required"], **MAKER_SCHEMA["properties"], **more)


def has_status(reply: Reply) -> bool:
    return _text(_makers(reply).get("status")).lower() in STATUSES


def has_verdict(reply: Reply) -> bool:
    return bool(reply.answers) and reply.answers[-1].get("verdict") in VERDICTS


def restate(reply: Reply, repair: Reply) -> None:
    """Take a repair's answer for the malformed one. It cannot make an approval of one that found fault."""
    verdicts = [each for each in reply.asides if "verdict" in each or "rejections" in each]
    faulted = any(each.get("rejections") or not _APPROVING.match(_text(each.get("verdict"))) for each in verdicts)
    rejecting = [{"verdict": "REJECT"}] if faulted or re.search(r"(?i)\breject(s|ed|ing)?\b", reply.text) else []
    reply.answers, reply.asides = repair.answers, repair.asides + rejecting
    reply.models |= repair.models


def _makers(reply: Reply) -> Json:
    given = reply.answers[-1] if reply.answers else {}
    if "status" in given:
        return given
    # A line about cost must not turn an earlier "blocked" into "done".
    return next((each for each in reversed(reply.asides + reply.answers) if each.get("status") in STATUSES), given)


def of_maker(reply: Reply, is_report: bool) -> Answer:
    if reply.failure:
        raise Ending(Outcome.ERROR, f"The maker {reply.failure}")
    given = _makers(reply)
    status: Any = _text(given.get("status") or "done").lower()
    if status not in STATUSES:
        raise Ending(Outcome.ERROR, f"The maker's status {one_line(status, 60)!r} is none of {', '.join(STATUSES)}.")
    summary, upcoming, question = (_text(given.get(key)) for key in ("summary", "next", "question"))
    summary = summary or _text("\n".join(reply.said) if is_report else "") or _text("" if given else reply.text)
    actions = [{key: each.text(key) for key in ("type", "value")} for each in entries(given, "actions")]
    observations, resolve = _texts(given.get("observations")), _text(given.get("resolve")).lower() in ("true", "yes")
    return Answer(status, summary, upcoming, observations, question, _text(given.get("subject")), resolve, actions)


def of_checker(reply: Reply) -> Verdict:
    def inconclusive(cause: str) -> Ending:
        return Ending(Outcome.INCONCLUSIVE, f"Nothing was delivered, because the checker {cause}")

    if reply.failure:
        raise inconclusive(reply.failure)
    given = reply.answers[-1] if reply.answers else {}
    verdict = given.get("verdict")
    if verdict not in VERDICTS:
        raise inconclusive(f"answered {one_line(_text(verdict), 80)!r}." if verdict else "gave no verdict.")
    if any(answer.get("verdict", verdict) != verdict for answer in reply.answers + reply.asides):
        raise inconclusive("gave two different verdicts.")
    reason, rejections = _text(given.get("reason")), [_rejection(each) for each in _list(given.get("rejections"))]
    if verdict == "APPROVE" and rejections:
        raise inconclusive(f"approved and also listed faults: {one_line(str(rejections[0]))}")
    if verdict == "REJECT" and not rejections:
        rejections = [Rejection(issue=reason or "The checker gave no reason.")]
    rules = [*_texts(given.get("rules")), *(each.text("rule") for each in entries(given, "rejections"))]
    return Verdict(verdict, reason, rejections, rules)


def _rejection(given: object) -> Rejection:
    if not isinstance(given, dict):
        return Rejection(issue=_text(given))
    return Rejection(_texts(given.get("files")), _text(given.get("issue")), _text(given.get("fix")))


def _list(given: object) -> list[object]:
    return given[:LIST_LIMIT] if isinstance(given, list) else [given] if given else []


def _texts(given: object) -> list[str]:
    return [text for each in _list(given) if (text := _text(each))]


def _text(given: object) -> str:
    text = plain(given if isinstance(given, str) else "" if given is None else json.dumps(given)).strip()
    return text if len(text) <= TEXT_LIMIT else f"{text[:TEXT_LIMIT]}… [cut; the transcript has the rest]"
