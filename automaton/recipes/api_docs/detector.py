"""Which changes in an OpenAPI file concern which docs. Each hit costs a model call, so a doubtful one is none."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from automaton.domain.recipe import Detection, Failed, Scene
from automaton.recipes import file_types
from automaton.recipes.api_docs import sections, spec
from automaton.recipes.api_docs.sections import Mention, plain
from automaton.recipes.common import capped, from_last_quiet
from automaton.recipes.tree import Tree

LARGEST = 32 << 20
CHANGES, DETAILS = 40, 12
FEWEST = 3  # operations, for a page to be a reference
_ORDER = ("removed", "changed", "added")
Lags = list[tuple[str, str]]  # a page, and what it has wrong


@from_last_quiet
def detect(scene: Scene) -> Detection:
    changed = scene.git.differing(scene.since, scene.head) if scene.commits else ()
    paths = [path for path in sorted(changed) if path.endswith((".json", ".yaml", ".yml"))]
    if not (paths := [path for path in paths if not file_types.is_foreign(path) and not file_types.is_test(path)]):
        return Detection(skip=True)
    before, after = (
        {path: text for path, text in Tree(scene.git, commit).texts(paths, LARGEST) if spec.is_spec(text)}
        for commit in (scene.since, scene.head)
    )
    docs, facts, differs = _Docs(scene), dict[tuple[str, str], dict[str, Any]](), False
    moved = [text for path, text in before.items() if path not in after]
    parsed = {path: spec.parse(path, text) for path, text in after.items()}
    living = {plain(name) for each in parsed.values() for kind, name in each if kind != "schema"}
    for path, new in parsed.items():
        try:
            old = spec.parse(path, before.get(path) or next(iter(moved), after[path]))  # a new file changes no API
        except Failed:  # the range repairs it
            old = new
        pair = _Pair(docs, old, new, living)
        for change in spec.compare(old, new):
            differs = True
            said = (change.name, change.change)  # a file may be kept as both JSON and YAML
            if said not in facts and (lags := list(dict.fromkeys(pair.lags(change)))):
                fact = {"spec": path, "kind": change.kind, "name": change.name, "change": change.change}
                fact |= capped("docs", list(dict(lags)), 5) | capped("why", [" ".join(each) for each in lags], DETAILS)
                facts[said] = fact | capped("details", change.details, DETAILS)
    if not facts:
        return Detection(skip=True, note="the API changed, but no doc is plainly behind" if differs else "")
    ranked = sorted(facts.values(), key=lambda fact: (_ORDER.index(fact["change"]), fact["kind"]))
    listed = "\n".join(
        f"- {each['spec']}: {each['name']} {each['change']} {each['why']} {each['details']}"
        for each in ranked[:CHANGES]
    )
    result = {"since": scene.since, **capped("changes", ranked, CHANGES)}
    return Detection(False, result, f"The API changed:\n{listed}", finding=listed)


class _Docs:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.named = scene, scene.settings.get("docs")

    @cached_property
    def index(self) -> tuple[dict[str, list[Mention]], set[str]]:
        """The operations that they give, and the routes that they have with or without a method."""
        tree, found, routes = Tree(self.scene.git, self.scene.start), defaultdict(list), set[str]()
        for path, text in tree.texts(filter(self.scene.may_change, tree.paths(file_types.is_manual))):
            if not file_types.is_generated(text):
                routes.update(map(plain, set(sections.ROUTE.findall(text))))
                for each in sections.mentions(path, text):
                    found[each.operation].append(each)
        return found, routes


class _Pair:
    """Two versions of one file, held against the docs."""

    def __init__(self, docs: _Docs, old: spec.Api, new: spec.Api, living: set[str]) -> None:
        self.docs, self.old, self.new, self.living = docs, old, new, living
        self.users, self.base = spec.users(old | new), " ".join(old.get(spec.BASE, {}).values())
        self.operations = [name for kind, name in old if kind == "operation"]
        self.known = {plain(each) for name in self.operations for each in (name, name.split(" ", 1)[1])}

    def lags(self, change: spec.Change) -> Lags:
        if change.change == "changed":
            return self._changed(change)
        if change.kind != "operation":  # a schema that comes or goes shows in whatever uses it
            return []
        route = change.name.split(" ", 1)[1]
        if change.change == "added":
            return [(page, "lacks it") for page in self._lacking(change.name, plain(route))]
        if self.living & {plain(change.name), plain(route)}:  # it has only moved, or a parameter has a new name
            return []
        return [(it.section.page, "still has it") for it in self._mentions(change.name) if not it.section.is_history]

    def _mentions(self, operation: str) -> list[Mention]:
        version = sections.version(f"{self.base} {operation}")
        found = self.docs.index[0].get(plain(operation), ())
        return [each for each in found if not version or each.version in ("", version)]

    @cached_property
    def _listing(self) -> dict[str, list[set[str]]]:
        """The pages that list each operation: of all under "", and by the first part of the route."""
        found = defaultdict(list)
        for name in self.operations:
            pages = {each.section.page for each in self._mentions(name) if not each.in_example}
            for group in {"", _group(name)}:
                found[group].append(pages)
        return found

    @cached_property
    def _references(self) -> dict[str, list[str]]:
        """The pages that list nearly all of each group."""
        found = {}
        for group, each in self._listing.items():
            counts = Counter(page for pages in each for page in sorted(pages))
            pages = [page for page, count in counts.most_common(2) if group or count >= FEWEST]
            found[group] = pages if 4 * sum(map(bool, each)) >= 3 * len(each) else []
        return found

    def _lacking(self, operation: str, route: str) -> list[str]:
        is_there = self._mentions(operation) or (route not in self.known and route in self.docs.index[1])
        if is_there or plain(operation) in self.known:
            return []
        whole = self._references.get("", [])
        return [self.docs.named] if self.docs.named else whole and self._references.get(_group(operation), whole)

    def _changed(self, change: spec.Change) -> Lags:
        keys = {(change.kind, change.name): None}
        waiting = list(keys)
        while waiting:
            found = [key for key in self.users.get(waiting.pop()[1], ()) if key not in keys]
            keys |= dict.fromkeys(found)
            waiting += found
        return [
            (each.section.page, f"({key[1]}) {lag}")
            for key in keys
            if key[0] == "operation"
            for each in self._mentions(key[1])
            for field in change.fields
            if (lag := each.section.lag(field)) and not self._has_only_moved(key, field)
        ]

    def _has_only_moved(self, operation: tuple[str, str], field: spec.Field) -> bool:
        other = {"added": self.old, "removed": self.new}.get(field.change)
        return other is not None and spec.may_have(other, operation, field.name)


def _group(operation: str) -> str:
    return "".join(plain(operation).split("/")[1:2])
