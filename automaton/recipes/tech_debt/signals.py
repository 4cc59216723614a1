"""The signs of debt in one commit."""

import re
from collections import Counter, defaultdict
from datetime import UTC, date, datetime

from msgspec import Struct

from automaton.git.command import Git
from automaton.project import digest
from automaton.recipes import file_types, function_metrics
from automaton.recipes.tree import Tree, churn
from automaton.text import decode

BLAMED, MEASURED = 200, 2000  # files; those that change most come first
HOT = 3  # commits
_TODO = re.compile(r"(?:(?:^|\s)(?:#+|//+|/\*+)|^\s*\*)\s*@?((?:TODO|FIXME|HACK|XXX)\b.*)")
# Only skips that always apply. One that depends on the platform or on a tool is no debt.
_SKIPPED = re.compile(
    r"\s*(?:@(?:pytest\.mark\.(?:skip|xfail)|unittest\.(?:skip|expectedFailure)|Disabled|Ignore)\b(?!\((?!reason|['\")]))"
    r"|(?:(?:it|test|describe|suite)\.(?:skip|todo)|xit|xtest|xdescribe)\(|#\[ignore\b"
    r"|.*['\"`],\s*\{\s*skip:\s*(?:true|['\"]))|\tt\.Skip(?:f|Now)?\(| {4}pytest\.skip\("
)


class Signal(Struct):
    kind: str  # todo, skipped or complex
    path: str
    line: int
    text: str
    key: str = ""  # it stays while the line moves
    since: date | None = None
    lines: int = 0
    complexity: int = 0


class Hotspot(Struct):
    path: str
    commits: int
    complexity: int  # of all its functions


class Survey(Struct):
    signals: list[Signal]
    hotspots: list[Hotspot]
    unmeasured: int  # files


def survey(git: Git, tree: Tree, head: str) -> Survey:
    changes, signals, complexity = churn(git, head), list[Signal](), Counter[str]()
    paths = sorted(tree.paths(file_types.is_code), key=lambda path: -changes[path])
    product = list(filter(file_types.is_product, paths))
    measured = set(product[:MEASURED])
    for path, text in tree.texts(paths):
        if file_types.is_generated(text):
            continue
        tests = file_types.is_test(path) or path.endswith(".rs")
        for number, line in enumerate(text.split("\n"), 1):
            if todo := _TODO.search(line := line[:500]):
                signals.append(Signal("todo", path, number, todo[1].removesuffix("*/").strip()))
            if tests and _SKIPPED.match(line):
                signals.append(Signal("skipped", path, number, line.strip()))
        for unit in function_metrics.of([(path, text)] if path in measured else []):
            complexity[path] += unit.complexity
            if unit.is_oversized():
                signals.append(Signal("complex", path, unit.line, unit.name, "", None, unit.lines, unit.complexity))
    seen = Counter[tuple[str, ...]]()
    for signal in signals:
        seen[name := (signal.kind, signal.path, signal.text)] += 1
        signal.key = digest(repr((name, seen[name])).encode())[:7]
    hot = [Hotspot(path, changes[path], total) for path, total in complexity.items() if changes[path] >= HOT]
    return Survey(signals, sorted(hot, key=lambda each: -each.commits * each.complexity), len(product) - len(measured))


def date_them(git: Git, commit: str, signals: list[Signal]) -> None:
    """When each line was last changed."""
    by_path: dict[str, dict[int, Signal]] = defaultdict(dict)
    for signal in signals:
        by_path[signal.path][signal.line] = signal
    for path, its in list(by_path.items())[:BLAMED]:
        ranges = [f"-L{line},{line}" for line in list(its)[:200]]
        options = ("--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file")
        out = decode(git.attempt("blame", *options, *ranges, commit, "--", path).out)
        for line, seconds in re.findall(r"(?m)^[0-9a-f]{40,} \d+ (\d+).*\n.*\n.*\nauthor-time (\d{1,10})$", out):
            its[int(line)].since = datetime.fromtimestamp(int(seconds), UTC).date()
