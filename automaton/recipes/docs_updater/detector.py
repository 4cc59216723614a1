"""Where docs still speak of what has drifted."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from automaton import secrets
from automaton.domain.recipe import Detection, Scene
from automaton.recipes import file_types
from automaton.recipes.common import capped, from_last_quiet
from automaton.recipes.docs_updater import changed_symbols
from automaton.recipes.docs_updater.changed_symbols import WORD, Drift
from automaton.recipes.tree import Tree
from automaton.text import one_line

NAMES, PLACES = 25, 8
_HISTORY = re.compile(
    r"(?i)deprecat|\bremoved\b|renamed|no longer|formerly|previously|legacy|replaced (by|with)|obsolete"
)
_PATH = re.compile(r"[\w.:@/-]+")
_RUNS = re.compile(r"\s*(\$ +|(\$ +)?(python3?|node|sh|bash|go run) +)")
_RANK = ("flag", "setting", "symbol", "parameter", "default", "file")
Place = tuple[str, int, str]


@from_last_quiet
def detect(scene: Scene) -> Detection:
    if not scene.commits or not (changed := scene.git.differing(scene.since, scene.head)):
        return Detection(skip=True)
    old, new = Tree(scene.git, scene.since), Tree(scene.git, scene.head)
    by_name: dict[str, list[Drift]] = defaultdict(list)
    for each in changed_symbols.between(old, new, changed):
        by_name[each.name].append(each)
    gone = {path: Drift("file", path, path) for path in changed if path in old and path not in new}
    if not by_name and not gone:
        return Detection(skip=True)
    docs = new if scene.start == scene.head else Tree(scene.git, scene.start)
    found: dict[tuple[str, str], tuple[Drift, list[Place]]] = {}
    for path, text in docs.texts(filter(scene.may_change, docs.paths(file_types.is_manual))):
        for each, place in () if file_types.is_generated(text) else _in(path, text, by_name, gone, docs):
            places = found.setdefault((each.name, each.beside), (each, []))[1]
            places += [] if places[-1:] == [place] else [place]
    alive = _alive(new, [each for each, _ in found.values()])
    stale = [pair for pair in found.values() if (pair[0].name, pair[0].beside) not in alive]
    stale.sort(key=lambda pair: (_RANK.index(pair[0].kind), -len(pair[1]), pair[0].name))
    moved = _moves(scene) if any(each.kind == "file" for each, _ in stale) else {}
    facts = [_fact(each, places, moved) for each, places in stale]
    affected = list(dict.fromkeys(place[0] for _, places in stale for place in places))
    result = {"range": f"{scene.since[:12]}..{scene.head[:12]}", **capped("stale", facts, NAMES)}
    listed = "\n".join(f"- {each['name']} ({each['change']}): {each['mentions']}" for each in facts[:NAMES])
    result |= capped("affected_docs", affected, 50)
    return Detection(not stale, result, f"Docs still mention:\n{listed}", finding=listed)


def _in(
    path: str, text: str, by_name: dict[str, list[Drift]], gone: dict[str, Drift], tree: Tree
) -> Iterator[tuple[Drift, Place]]:
    if not gone and by_name.keys().isdisjoint(WORD.findall(text)):
        return
    lines, heading, fenced = text.split("\n"), "", False
    for number, line in enumerate(lines):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        heading = line if line.startswith("#") and not fenced else heading
        hits = [
            each
            for name in by_name.keys() & WORD.findall(line)
            for each in by_name[name]
            if _is_meant(each, lines, number)
        ]
        hits += [gone[each] for each in _paths(path, line, fenced, tree) if each in gone] if gone else []
        if hits and not _HISTORY.search(" ".join([heading, *lines[max(number - 1, 0) : number + 2]])):
            yield from ((each, (path, number + 1, line)) for each in hits)


def _is_meant(each: Drift, lines: list[str], number: int) -> bool:
    line, name = lines[number], re.escape(each.name)
    if each.kind == "parameter":
        call = "\n".join([*lines[max(number - 6, 0) : number], line[: line.rfind(each.name) + len(each.name) + 2]])
        return bool(re.search(rf"\b{each.beside}\((?:[^()]|\([^()]*\))*\b{name} ?=", call))
    if each.kind == "default":
        near = " ".join(lines[number : number + 3])
        return bool(re.search(rf"(?i)default.{{0,60}}(?<![\w.]){re.escape(each.beside)}(?!\w|\.\d)", near))
    return changed_symbols.is_coined(each.name) or bool(re.search(rf"`[\w.]*\.{name}\b|`{name}\(", line))


def _paths(doc: str, line: str, fenced: bool, tree: Tree) -> Iterator[str]:
    """What the line's words would name as paths. Examples are full of paths, so in one only a program counts."""
    for found in _PATH.finditer(line[:2000]):
        word, before = found[0].rstrip(".:"), line[: found.start()]
        is_run = "/" in word and (_RUNS.fullmatch(before) or (word.startswith("./") and not before.strip()))
        is_named = before.endswith(("](", "]: ", 'src="', 'href="', ":: ")) or ("/" in word and before[-1:] in "` ")
        if "://" not in word and (is_run or (is_named and not fenced and not line.startswith("    "))):
            options = [
                posixpath.normpath(posixpath.join(folder, word.lstrip("/"))) for folder in (posixpath.dirname(doc), "")
            ]
            yield from () if any(each in tree for each in options) else options


def _alive(tree: Tree, drifts: list[Drift]) -> set[tuple[str, str]]:
    """The names that some file other than a doc still has. Code may add a flag's dashes or a variable's prefix."""
    names = {each.name for each in drifts if each.kind != "file" and not each.beside}
    bare = {f'"{name[2:]}"': name for name in names if name.startswith("--")}
    bare |= {f'"{name.partition("_")[2]}"': name for name in names if name.isupper() and "_" in name}
    functions = {each.beside for each in drifts if each.kind == "parameter"}
    found, taken = set[str](), set[tuple[str, str]]()
    for path, text in tree.texts(tree.paths(file_types.is_code) if names or functions else []):
        signatures = (
            changed_symbols.signatures(text)
            if functions and path.endswith(".py") and file_types.is_product(path)
            else {}
        )
        taken |= {(name, function) for function in functions & signatures.keys() for name in signatures[function]}
        found |= names.intersection(WORD.findall(text))
        found |= (
            {bare[each] for each in re.findall(r'"[\w-]+"', text.replace("'", '"')) if each in bare} if bare else set()
        )
    return taken | {(name, "") for name in found}


def _moves(scene: Scene) -> dict[str, str]:
    fields = scene.git.names("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", scene.since, scene.head)
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _fact(each: Drift, places: list[Place], moved: dict[str, str]) -> dict[str, Any]:
    change = f"moved to {moved[each.name]}" if each.name in moved else each.change
    mentions = [secrets.mask(f"{path}:{number}: {one_line(line, 160)}") for path, number, line in places]
    return {
        "kind": each.kind,
        "name": each.name,
        "change": change,
        "in": each.path,
        **capped("mentions", mentions, PLACES),
    }
