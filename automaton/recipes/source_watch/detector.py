"""What is new in the sources, and whether the rows that were made of it keep to the rules."""

import json
import re
from collections.abc import Collection
from typing import Any

from automaton import secrets
from automaton.domain.recipe import Attempt, Detection, Failed, Revision, Scene
from automaton.domain.run import Rejection
from automaton.git import diff
from automaton.project import digest
from automaton.recipes import append_only
from automaton.recipes.source_watch import FILE, fetch, parser
from automaton.text import one_line

WATCHED = 5000  # items of one source
ROOM = 24_000  # characters for all sources
PROPOSED = "proposed"  # in the ledger: the items behind the last proposal, which are new again if it is rejected
_TICKING = re.compile(r"(?i)\b(\d+|an?) (second|minute|hour|day|week|month|year)s? ago\b|\b\d\d?:\d\d:\d\d\b")
_URL = re.compile(r"https?://[^\s|<>\"'`]+")


def detect(scene: Scene) -> Detection:
    urls, file = scene.settings["urls"], scene.settings.get("file", FILE)
    if not scene.may_change(file):
        raise Failed(f"The loop may not write {file}. Put `candidates` in its name, or give the loop an allowlist.")
    sources, failed = list[dict[str, Any]](), list[str]()
    seen = dict.fromkeys(scene.ledger.keys() - set(map(_key, urls)), "")
    waiting = scene.ledger.get(PROPOSED, "").split() if scene.rejected or scene.start != scene.head else []
    again = set(waiting if scene.rejected else ())
    for url in urls:
        try:
            items = parser.items(fetch.get(url, urls))
        except fetch.Unfetched as error:
            failed.append(f"{url} was not read: {one_line(str(error))}")
            continue
        memo = scene.ledger.get(_key(url))
        memo = memo and " ".join(key for key in memo.split() if key not in again)
        facts, shown, seen[_key(url)] = _news(items, memo, ROOM // len(urls))
        waiting += shown
        sources += [{"url": url} | facts] if facts["new"] else []
    if len(failed) == len(urls):
        raise Failed("; ".join(failed))
    seen[PROPOSED] = " ".join(list(dict.fromkeys(waiting))[-WATCHED:])
    if not sources:
        return Detection(skip=True, note="; ".join(["its sources have nothing new", *failed]), settled=seen)
    result = {"file": file, "date": str(scene.today), "sources": sources} | ({"not_read": failed} if failed else {})
    context = json.dumps(sources, indent=1, ensure_ascii=False)
    return Detection(False, result, context, settled=seen, finding=_TICKING.sub("", context))


def _news(items: list[str], memo: str | None, room: int) -> tuple[dict[str, Any], list[str], str]:
    """The facts, their keys, and the next memo. What does not fit waits, unless this is the first look."""
    known, by_key = (memo or "").split(), {_key(_TICKING.sub("", item)): item for item in items[:WATCHED]}
    old = set(known)
    new, shown = [key for key in by_key if key not in old], list[str]()
    for key in new:
        if (room := room - len(by_key[key])) < 0 and shown:
            break
        shown.append(key)
    facts: dict[str, Any] = {"first_look": memo is None, "new": [secrets.mask(by_key[key]) for key in shown]}
    if rest := len(new) - len(shown):
        facts["new_left_out"] = f"{rest} more, " + ("further down" if memo is None else "for the next iteration")
    if items[WATCHED:]:
        facts["not_watched"] = f"all after its first {WATCHED} items"
    # Items that have left the page are kept while there is room, since some pages rotate them.
    kept = [*(by_key if memo is None else shown), *sorted(known, key=lambda key: key not in by_key)]
    return facts, shown, " ".join(kept[:WATCHED]) or "-"


def _key(text: str) -> str:
    return digest(text.encode())[:10]


def verify(attempt: Attempt) -> list[Rejection]:
    file, sources = attempt.detection.result["file"], attempt.detection.result["sources"]
    if strays := append_only.strays(attempt, file):
        return strays
    changes = diff.changes(attempt.git, attempt.start, attempt.snapshot)
    if not set(map(append_only.bare, changes[0].removed)) <= {"", *map(append_only.bare, changes[0].added)}:
        return [Rejection([file], "Existing lines were changed or removed.", "Only add rows.")]
    fetched = " ".join(item for each in sources for item in each["new"])
    return _uncited(changes[0], {each["url"] for each in sources}, fetched)


def verify_revision(revision: Revision) -> list[Rejection]:
    """Nothing is fetched for it, so its links are those that the proposal had."""
    file = revision.settings.get("file", FILE)
    if found := append_only.faults(revision, file.__eq__):
        return found
    urls, earlier = set(revision.settings["urls"]), append_only.text(revision, revision.earlier, file)
    changes = diff.changes(revision.git, revision.fork, revision.snapshot)
    kept = set(map(append_only.bare, earlier.split("\n")))
    return [fault for each in changes if each.path == file for fault in _uncited(each, urls, earlier, kept)]


def _uncited(change: diff.Change, urls: set[str], text: str, kept: Collection[str] = ()) -> list[Rejection]:
    links = urls | {url.rstrip(".,;)") for url in _URL.findall(text)}
    earlier = {"", *map(append_only.bare, change.removed)}
    rows = [line for line in change.added if append_only.bare(line) not in earlier and not line.startswith("#")]
    uncited = [line for line in rows if not any(link in line for link in links)]
    if change.is_new and uncited[:1] == rows[:1] and rows[1:]:  # its header
        uncited = uncited[1:]
    uncited = [line for line in uncited if append_only.bare(line) not in kept]
    issue = "A new row does not give the URL of a fetched source or item"
    return [Rejection([change.path], f"{issue}: {one_line(line, 200)}", "Add it, as given.") for line in uncited[:5]]
