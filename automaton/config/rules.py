""".rules.md: each `##` section is a rule, with an optional `paths:` line."""

import re
from itertools import takewhile

from msgspec import Struct

from automaton.config import markdown, value_parsers
from automaton.errors import Fault
from automaton.text import composed

FILE = ".rules.md"
_BULLET = re.compile(r"\s*[-*+] +")
_EVERYWHERE = ("all", "any", "everything", "everywhere", "all files")


class Rule(Struct):
    title: str
    text: str
    paths: list[str] = []  # gitignore patterns; none means everywhere
    line: int = 0

    @property
    def key(self) -> str:
        return gist(self.title)

    @property
    def heading(self) -> str:
        return self.title + (f" (for {', '.join(self.paths)})" if self.paths else "")

    def __str__(self) -> str:
        return f"### {self.heading}\n{self.text}".strip()


def gist(text: str) -> str:
    """Its words, without case or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", composed(text).casefold()))


def named(rules: list[Rule], title: str) -> Rule | None:
    wanted = {gist(title), gist(title).removeprefix("rule ")}
    return next((rule for rule in rules if wanted & {rule.key, gist(rule.heading)}), None)


def parse(file: str, text: str) -> tuple[list[Rule], list[Fault]]:
    found = markdown.outline(file, text)
    faults = [fault for fault in found.faults if "never closed" in fault.message]  # a rule may well hold indented code
    heads = [section for section in found.sections if section.level in (1, 2)]
    if any(line.lstrip().startswith("## ") for line in found.lines):  # then --- is a separator, and makes no heading
        heads = [head for head in heads if found.lines[head.line - 1].lstrip().startswith("#")]
    ends = [*(each.line - 1 for each in heads[1:]), len(found.lines)]
    rules = [
        _rule(file, head, end, found, faults)
        for head, end in zip(heads, ends, strict=False)
        if head.level == 2 and gist(head.title)
    ]
    if not rules and any(each.items or each.prose or each.level > 2 for each in found.sections):
        faults.append(Fault(file, 1, "this has text but no rule", "begin each rule with a line such as ## Its title"))
    return rules, faults


def _rule(file: str, head: markdown.Section, end: int, found: markdown.Outline, faults: list[Fault]) -> Rule:
    rule, body = Rule(head.title, "", line=head.line), {at: found.uncommented[at] for at in range(head.line, end)}
    for at in list(body):
        key, value = markdown.field(_unlisted(found.lines[at])) or ("", "")
        if key not in ("paths", "path"):
            continue
        below = [] if value else list(takewhile(lambda each: _BULLET.match(found.lines[each]), range(at + 1, end)))
        value = value or ", ".join(_unlisted(found.lines[each]) for each in below)
        try:
            rule.paths += [] if gist(value) in _EVERYWHERE and "/" not in value else value_parsers.allowed(value)
        except value_parsers.Unreadable as error:  # it may be a sentence, so it stays in the text
            faults.append(Fault(file, at + 1, f"paths {error.problem}", error.fix))
            continue
        for each in (at, *below):
            body.pop(each, None)
    rule.text = re.sub(r"\A\s*-{3,}\n|\n-{3,}\s*\Z", "", "\n".join(body.values())).strip()
    return rule


def _unlisted(line: str) -> str:
    return line[bullet.end() :] if (bullet := _BULLET.match(line)) else line.strip()
