"""A Markdown plan. Each block is part of a step, context for all steps, or the subject of a fault."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from automaton.config import plan_readings, plan_titles
from automaton.config.plan_readings import Node, Reading
from automaton.config.plan_tree import ListItem, PlanTree, Section, parse_tree
from automaton.errors import Fault
from automaton.text import one_line


class PlanStep(Struct):
    key: str  # what it is under, and its words: it stays when the step is numbered anew or annotated below
    title: str
    text: str
    ticked: bool


class Plan(Struct):
    file: str
    title: str
    text: str  # the whole file, which every maker and checker gets
    steps: list[PlanStep]
    faults: list[Fault] = []  # with any, the plan must not run
    context_box_lines: list[int] = []  # of the open checklist items that are context, and no steps


def parse(file: str, text: str) -> Plan:
    tree = parse_tree(file, text)
    reading = plan_readings.choose_reading(tree)
    faults = [*tree.faults, *plan_readings.find_fenced_steps(file, tree, reading)]
    if rival := plan_readings.find_rival(tree, reading):
        message = f"its steps may be {reading.describe()}, which would leave out {rival.describe()}"
        fix = "write every step in one form, such as `## Task 1: ...`, and put what is no step under `## Notes`"
        faults.append(Fault(file, rival.nodes[0].start + 1, message, fix))
    return Plan(
        file=file,
        title=one_line(tree.title, 200),
        text="\n".join(tree.lines),
        steps=list(_build_steps(tree, reading)),
        faults=faults,
        context_box_lines=[box.start + 1 for box in plan_readings.list_unused_boxes(tree, reading)],
    )


def _build_steps(tree: PlanTree, reading: Reading) -> Iterator[PlanStep]:
    key_counts: Counter[str] = Counter()
    boxes = [item for item in tree.items if item.has_box and item.paragraph]
    for node in reading.nodes:
        text = "\n".join(tree.lines[node.start : node.end]).strip()
        if isinstance(node, ListItem) and node.has_box:
            location = _format_location(node)
            key = f"{plan_titles.build_key(location)}: {plan_titles.build_key(node.paragraph)}".removeprefix(": ")
            text = f"Under {location}:\n{text}" if location else text
            title = node.title or node.paragraph
        else:
            key = plan_titles.build_key(plan_titles.strip_iteration_label(plan_titles.strip_status(node.title)))
            title = node.title
        key_counts[key] += 1
        unique_key = key if key_counts[key] == 1 else f"{key} #{key_counts[key]}"
        yield PlanStep(unique_key, plan_titles.format_title(title), text, _is_done(node, boxes))


def _format_location(item: ListItem) -> str:
    names = [item.heading, *(parent.title for parent in item.parents if not parent.has_box)]
    return " > ".join(filter(None, names))


def _is_done(node: Node, boxes: list[ListItem]) -> bool:
    if isinstance(node, Section):
        first, end = (bisect_left(boxes, index, key=lambda box: box.start) for index in (node.start, node.end))
        is_all_ticked = first < end and all(box.is_ticked for box in boxes[first:end])
        return is_all_ticked or plan_titles.is_marked_done(node.title)
    if node.has_box:
        return node.is_ticked or plan_titles.is_struck_out(node.paragraph)
    return plan_titles.is_marked_done(node.title)
