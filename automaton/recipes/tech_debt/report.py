"""Whether a report is due, and its text."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from automaton import files, secrets
from automaton.domain.recipe import Answer, Attempt, Detection, Failed, Revision, Scene
from automaton.domain.run import Rejection
from automaton.project import digest
from automaton.recipes import append_only
from automaton.recipes.common import capped
from automaton.recipes.tech_debt import FOLDER, signals
from automaton.recipes.tech_debt.signals import Signal, Survey
from automaton.recipes.tree import Tree
from automaton.text import counted, table

ROWS, HOTSPOTS, FACTS = 50, 10, 15
NOUNS = {"todo": "TODO", "complex": "complex function", "skipped": "skipped test"}
_MEMO = re.compile(r"(?m)^<!-- (todo|complex|skipped):([ 0-9a-f]*)-->$")
_ASSESSMENT = re.compile(r"(?ms)^## Assessment.*?(?=^## |^<!-- |\Z)")


def detect(scene: Scene) -> Detection:
    if not (scene.commits or scene.first or scene.again):
        return Detection(skip=True)
    tree, folder = Tree(scene.git, scene.start), scene.settings.get("folder", FOLDER)
    if not scene.may_change(file := f"{folder}/{scene.today}.md"):
        raise Failed(f"The loop may not write {file}. Give it an allowlist that has that folder.")
    reports = tree.paths(re.compile(rf"{re.escape(folder)}/\d{{4}}-\d\d-\d\d\.md").fullmatch)
    last, text = next(tree.texts(sorted(reports)[-1:], 8 << 20), ("", ""))
    before = {key: kind for kind, keys in _MEMO.findall(text) for key in keys.split()}
    found = signals.survey(scene.git, tree, scene.head)
    now = {signal.key: signal.kind for signal in found.signals}
    memo = digest(repr(sorted(now)).encode())[:16]
    if now == before or (memo == scene.ledger.get("reported") and not (scene.again and scene.rejected)):
        return Detection(skip=True, note="its signals are those of the last report" if now else "it finds no debt")
    signals.date_them(scene.git, scene.start, [each for each in found.signals if each.kind != "complex"])
    found.signals.sort(key=lambda each: (-each.complexity, each.since or date.max))
    counts, gone = Counter(now.values()), Counter(kind for key, kind in before.items() if key not in now)
    new = [signal for signal in found.signals if signal.key not in before] if last else []
    summary = ", ".join(counted(counts[kind], noun) for kind, noun in NOUNS.items()) + "."
    summary += f" Since {Path(last).stem}: {len(new)} new, {gone.total()} gone." if last else ""
    result = {"file": file, "summary": summary, "previous_report": last or None}
    for kind in NOUNS:
        result |= capped(kind, [_fact(each) for each in found.signals if each.kind == kind], FACTS)
    result |= capped("hotspots", [each.path for each in found.hotspots], HOTSPOTS)
    page = _page(scene, found, summary, new, gone if last else None)
    classify = scene.settings.get("classify", False)
    return Detection(
        False, result, summary, needs_model=classify, settled={"reported": memo}, finding=memo, private=page
    )


def make(root: Path, found: Detection) -> Answer:
    file = found.result["file"]
    if files.through_link(root, file) or (root / file).is_dir():
        raise Failed(f"{file} is behind a link, or is a folder. Choose another folder for the reports.")
    files.write(root / file, found.private.encode())
    return Answer(summary=found.result["summary"])


def verify(attempt: Attempt) -> list[Rejection]:
    file = attempt.detection.result["file"]
    return append_only.strays(attempt, file) or _lost(
        file, attempt.detection.private, append_only.text(attempt, attempt.snapshot, file)
    )


def verify_revision(revision: Revision) -> list[Rejection]:
    folder = revision.settings.get("folder", FOLDER)
    found = append_only.faults(revision, lambda path: path.startswith(f"{folder}/"))
    for file in sorted(revision.git.differing(revision.start, revision.snapshot)):
        earlier, now = (append_only.text(revision, commit, file) for commit in (revision.earlier, revision.snapshot))
        found += _lost(file, _ASSESSMENT.sub("", earlier), now)
    return found


def _lost(file: str, measured: str, written: str) -> list[Rejection]:
    if lost := _words(measured) - _words(written):
        return [Rejection([file], f"Measured facts were changed or removed ({next(iter(lost))}).", "Only add to it.")]
    return []


def _words(text: str) -> Counter[str]:
    """Not its lines, which the project's formatter may lay out anew."""
    return Counter(re.findall(r"[^\W_]+", text))


def _fact(signal: Signal) -> str:
    return secrets.mask(f"{signal.path}:{signal.line} {signal.text[:160]}")


def _page(scene: Scene, found: Survey, summary: str, new: list[Signal], gone: Counter[str] | None) -> str:
    def place(signal: Signal) -> str:
        return f"{signal.path}:{signal.line}"

    def aged(kind: str) -> list[Sequence[object]]:
        return [(place(s), s.text, max((scene.today - s.since).days, 0) if s.since else "") for s in by_kind[kind]]

    by_kind = {kind: [each for each in found.signals if each.kind == kind] for kind in NOUNS}
    totals = [
        (f"{NOUNS[k]}s", len(its), sum(s.kind == k for s in new), gone[k] if gone else 0) for k, its in by_kind.items()
    ]
    complex_ones = [(place(each), each.text, each.lines, each.complexity) for each in by_kind["complex"]]
    hot = [(each.path, each.commits, each.complexity) for each in found.hotspots[:HOTSPOTS]]
    parts = [
        f"# Technical debt, {scene.today}",
        f"At {scene.head[:12]}: {summary}",
        f"Functions were not measured in the {found.unmeasured} files that change least." if found.unmeasured else "",
        _table("Since the last report", ("Signal", "Now", "New", "Gone"), totals if gone is not None else []),
        _table("New", ("Where", "Signal", "What"), [(place(each), NOUNS[each.kind], each.text) for each in new]),
        _table("Hotspots", ("File", "Recent commits", "Complexity"), hot),
        _table("Complex functions", ("Where", "Function", "Lines", "Complexity"), complex_ones),
        _table("TODOs", ("Where", "Note", "Age in days"), aged("todo")),
        _table("Skipped tests", ("Where", "Test", "Age in days"), aged("skipped")),
        "<!-- The next report is compared with these. -->",
        *(f"<!-- {kind}: {' '.join(each.key for each in its)} -->" for kind, its in by_kind.items() if its),
    ]
    return secrets.mask("\n\n".join(filter(None, parts))) + "\n"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    shown = table(header, ([secrets.mask(str(cell)) for cell in row] for row in rows[:ROWS]))
    more = [f"\n{len(rows) - ROWS} more are left out."] if rows[ROWS:] else []
    return "\n".join([f"## {title}\n", shown, *more]) if rows else ""
