"""Choosing which parts of a plan are its steps, and finding work that the choice would leave out."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from automaton.config import plan_titles
from automaton.config.plan_tree import ListItem, PlanTree, Section
from automaton.errors import Fault
from automaton.text import counted, one_line

Node = Section | ListItem
_FENCED_STEP = re.compile(r"(?m)^ *(?:#{2,6} +(?P<title>.*)|[-*+] +\[ \])")


class Reading(Struct):
    """One way to divide a plan into steps."""

    noun: str
    nodes: Sequence[Node]

    def describe(self) -> str:
        examples = [f"{one_line(node.title, 50)!r} on line {node.start + 1}" for node in self.nodes[:3]]
        if len(self.nodes) > len(examples):
            examples.append("…")
        return f"{counted(len(self.nodes), self.noun)} ({', '.join(examples)})"


def choose_reading(tree: PlanTree) -> Reading:
    """Return the first kind of step that `tree` has. Ticks have no part in the choice, so they never change it."""
    if tasks := _select_sections(tree, lambda section: plan_titles.is_task(section.title)):
        return Reading("task heading", tasks)
    if iterations := _select_sections(tree, lambda section: plan_titles.is_iteration(section.title)):
        return Reading("iteration heading", iterations)
    boxes = _select_boxes(tree)
    work_boxes = [box for box in boxes if not _is_under(box, plan_titles.is_criteria)]
    parts = _select_sections(tree, lambda section: _is_phase(section) or _is_numbered_part(section))
    boxes_support_phases = any(map(_is_phase, parts)) and all(
        _is_under(box, plan_titles.is_supporting) for box in work_boxes
    )
    if parts and (boxes_support_phases or not work_boxes):
        return Reading("phase heading", parts)
    if work_boxes:
        return Reading("checklist item", work_boxes)
    numbered = [item for item in tree.items if _is_numbered_item(item)]
    if work_items := [item for item in numbered if not _is_under(item, plan_titles.is_description)]:
        return Reading("numbered item", _exclude_file_lists(work_items))
    return Reading("checklist item", boxes) if boxes else Reading("numbered item", numbered)


def _exclude_file_lists(items: list[ListItem]) -> list[ListItem]:
    """Return `items` without those that only list files, if a heading declares others to be the steps."""
    other_items = [item for item in items if not _is_under(item, plan_titles.is_file_list)]
    return other_items if any(_is_under(item, plan_titles.is_work_list) for item in other_items) else items


def _select_sections(tree: PlanTree, is_step: Callable[[Section], bool]) -> list[Section]:
    """Return the outermost sections that satisfy `is_step`."""
    selected: list[Section] = []
    for section in tree.sections:
        if (not selected or section.start >= selected[-1].end) and is_step(section):
            selected.append(section)
    return selected


def _select_boxes(tree: PlanTree) -> list[ListItem]:
    """Return the checklist items, except those that are part of an open one."""
    boxes = [item for item in tree.items if item.has_box and item.paragraph]
    return [box for box in boxes if not any(_is_open_box(parent) for parent in box.parents)]


def _is_open_box(item: ListItem) -> bool:
    return item.has_box and bool(item.paragraph) and not item.is_ticked


def _is_phase(section: Section) -> bool:
    return plan_titles.is_phase(section.title) and not _is_under(section, plan_titles.is_criteria)


def _is_numbered_part(section: Section) -> bool:
    titles = (*section.ancestor_titles, section.title)
    return plan_titles.is_numbered(section.title) and not any(map(plan_titles.is_description, titles))


def _is_numbered_item(item: ListItem) -> bool:
    return item.is_numbered and not item.has_box and item.indent <= 1 and bool(item.title)


def _is_under(node: Node, predicate: Callable[[str], bool]) -> bool:
    return any(map(predicate, node.ancestor_titles if isinstance(node, Section) else node.context_titles))


class Coverage:
    """Which nodes of a plan are in, or hold, a step of one reading."""

    def __init__(self, reading: Reading) -> None:
        self._starts = [node.start for node in reading.nodes]
        self._lines = {index for node in reading.nodes for index in range(node.start, node.end)}

    def is_in_step(self, node: Node) -> bool:
        return node.start in self._lines

    def is_outside(self, node: Node) -> bool:
        index = bisect_left(self._starts, node.start)
        holds_step = index < len(self._starts) and self._starts[index] < node.end
        return not self.is_in_step(node) and not holds_step


def list_unused_boxes(tree: PlanTree, reading: Reading) -> list[ListItem]:
    """Return the open checklist items that are in no step of `reading`."""
    coverage = Coverage(reading)
    return [box for box in _select_boxes(tree) if not box.is_ticked and not coverage.is_in_step(box)]


def find_rival(tree: PlanTree, reading: Reading) -> Reading | None:
    """Return open parts of `tree` that read as steps too, and that `reading` would leave undone."""
    coverage = Coverage(reading)
    sections = [section for section in tree.sections if coverage.is_outside(section) and _is_open(section)]
    items = [item for item in tree.items if coverage.is_outside(item) and _is_open(item)]
    used = [node for node in (*tree.sections, *reading.nodes) if not coverage.is_outside(node)]
    labels = {plan_titles.parse_label(node.title) for node in used} - {None}
    keys = {plan_titles.build_key(node.title) for node in used}

    def is_other_work(node: Node) -> bool:
        """Return whether `node` is neither supporting text nor the repetition of a step in an index."""
        is_repeated = plan_titles.parse_label(node.title) in labels or plan_titles.build_key(node.title) in keys
        return not is_repeated and not _is_under(node, plan_titles.is_supporting)

    phases = [part for part in sections if _is_phase(part) and plan_titles.parse_label(part.title) not in labels]
    rivals = [
        Reading("phase heading", phases),
        Reading("checklist item", [box for box in list_unused_boxes(tree, reading) if is_other_work(box)]),
        Reading("numbered item", _find_numbered_siblings(reading, items)),
    ]
    if not _is_declared(reading):
        parts = [part for part in sections if _is_numbered_part(part) and not plan_titles.is_supporting(part.title)]
        numbered = [item for item in items if _is_numbered_item(item) and is_other_work(item)]
        rivals.append(Reading("numbered heading", [part for part in parts if is_other_work(part)]))
        rivals.append(Reading("numbered item", numbered if len(numbered) >= len(reading.nodes) else []))
    return next((rival for rival in rivals if rival.nodes), None)


def _is_open(node: Node) -> bool:
    return not plan_titles.is_marked_done(node.title)


def _is_declared(reading: Reading) -> bool:
    """Return whether the plan calls the nodes of `reading` its steps, so that mere numbering is no rival."""
    return any(
        (isinstance(node, Section) and plan_titles.is_phase(node.title))
        or _is_under(node, lambda title: plan_titles.is_work_list(title) or plan_titles.is_phase(title))
        for node in reading.nodes
    )


def _find_numbered_siblings(reading: Reading, items: list[ListItem]) -> list[ListItem]:
    """Return the `items` that lack a box in a numbered list whose other items are, or hold, steps."""
    boxes = [node for node in reading.nodes if isinstance(node, ListItem) and node.has_box]
    roots = [box.parents[0] if box.parents else box for box in boxes]
    edges = {index for root in roots if root.is_numbered for index in (root.start, root.end)}
    return [item for item in items if _is_numbered_item(item) and (item.start in edges or item.end in edges)]


def find_fenced_steps(file: str, tree: PlanTree, reading: Reading) -> Iterator[Fault]:
    """Yield a fault for each code fence that seems to hide steps by accident."""
    labels = {plan_titles.parse_sequence_number(section.title) for section in tree.sections}
    step_labels = filter(None, (plan_titles.parse_sequence_number(node.title) for node in reading.nodes))
    next_labels = {(word, number + 1) for word, number in step_labels}
    for fence in tree.fences if reading.nodes else []:
        for match in _FENCED_STEP.finditer(fence.text):
            label = plan_titles.parse_sequence_number(match["title"] or "")
            if fence.is_unclosed_fence and (label or not match["title"]):
                message = "this code fence is never closed, and hides the steps below it"
                yield Fault(file, fence.start + 1, message, f"end it with {fence.markup}")
                break
            if not fence.info and label in next_labels and label not in labels:
                message = f"this code fence hides {one_line(match['title'], 50)!r}, which may be a step"
                fix = "give a fence that holds other fences more backticks, or mark an example as ```markdown"
                yield Fault(file, fence.start + 1, message, fix)
                break
