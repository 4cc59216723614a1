"""Real nights in two small projects, with scripted models. The tests and the screenshots both show it."""

import json

from automaton.config import home_directory
from tests.support.project_fixture import World, loop, say

MODELS = ("sonnet", "opus", "haiku", "codex")
PARSER = '''"""Read durations as people write them."""

import re

UNITS = {"s": 1, "m": 60, "h": 3600}


def parse_duration(text: str) -> int:
    """The number of seconds in a text such as 90s."""
    found = re.fullmatch(r"(\\d+)([smh])", text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a duration")
    return int(found[1]) * UNITS[found[2]]
'''
BETTER = PARSER.partition('    """The number')[0] + (
    '''    """The number of seconds in a text such as 90s or 1h30m."""
    if not re.fullmatch(r"(\\d+[smh])+", text := text.strip()):
        raise ValueError(f"{text!r} is not a duration")
    parts = re.findall(r"(\\d+)([smh])", text)
    return sum(int(count) * UNITS[unit] for count, unit in parts)
'''
)
TEST = """import unittest

from durations import parse_duration


class Parsing(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual(parse_duration("{text}"), {seconds})
"""
RULE = {
    "title": "Name the unit in every error",
    "source": "tasks/error-messages/VERDICT.md",
    "pattern": "Errors that give a bare number.",
    "example": "The error says 90, with no unit",
    "rule": "An error that quotes an amount also gives its unit.",
    "paths": ["*.py"],
}


def _file(name, text):
    return f"cat > {name} <<'FILE'\n{text}FILE\n"


def _step(said, command, output):
    """As Claude Code tells of it."""
    blocks = [
        {"type": "text", "text": said},
        {"type": "tool_use", "name": "Bash", "input": {"command": command}},
        {"type": "tool_result", "content": output},
    ]
    return "".join(say(type="assistant", message={"content": [block]}) for block in blocks)


def _done(summary, cost, **more):
    return say(**{"status": "done", "summary": summary, "cost_usd": cost} | more)


MAKER = {
    "accept 1h30m": _step("I will read the parser first.", "cat durations.py", PARSER)
    + _file("durations.py", BETTER)
    + 'case $prompt in *"no test"*)\n'
    + _file("test_parts.py", TEST.format(name="several_parts", text="1h30m", seconds=5400))
    + ";; esac\n"
    + _step("It takes one part only, so I have it sum them all.", "git diff --stat", "durations.py | 8 ++++----")
    + _done(
        "`parse_duration` now adds up any number of parts, so 1h30m is 5400 seconds.",
        0.52,
        observations=["Accept days, as in 2d12h"],
    ),
    "fractions": _done("", 0.21, status="blocked", question="Should 1.5s round to whole seconds, or return a float?"),
    "broken links": "echo '[Guide](guide.md)' >> notes.txt\n" + _done("Mended the link to the guide.", 0.38),
    "one example": "date +%N >> examples.txt\n"
    + """echo "{\\"status\\": \\"done\\", \\"summary\\": \\"Added an example.\\", \\"cost_usd\\": $cost}"\n""",
    "dead code": 'echo "Nothing is unused."\n' + say(status="watch", summary="Nothing is unused."),
}
UNTESTED = say(verdict="REJECT", reason="Untested.", rejections=[{"issue": "There is no test for it."}], cost_usd=0.14)
CHECKER = (
    f"if grep -q 1h30m durations.py && [ ! -e test_parts.py ]; then\n{UNTESTED}elif [ -e test_parts.py ]; then\n"
    + say(verdict="APPROVE", reason="Old inputs read as before, and the new test fails without it.", cost_usd=0.16)
    + f"else\n{say(verdict='APPROVE', reason='It is correct, and within its scope.', cost_usd=0.12)}fi\n"
)


def _cast(world, cost=0.5):
    makers = "".join(f'*"{words}"*)\n{body};;\n' for words, body in MAKER.items())
    roles = f"checker)\n{CHECKER};;\nrule-scan)\n{say(proposals=[RULE], cost_usd=0.09)};;\n"
    roles += f"*) case $prompt in\n{makers}esac;;\n"
    script = f"#!/bin/sh\nprompt=$(cat)\ncost={cost}\ncase $AUTOMATON_ROLE in\n{roles}esac\n"
    world.write({"agents/any": script}, world.folder)
    listed = [{"name": name, "provider": "command", "command": [str(world.folder / "agents/any")]} for name in MODELS]
    world.control("models.json", json.dumps({"default": MODELS[0], "models": listed}))


def _loop(name, title, iteration, **more):
    return loop(name, iteration=iteration, **more).replace("Keep notes", title)


def task(world, name, phase, goal="", **filled):
    contents = {".state": f"{phase}\n", ".state.models": json.dumps(filled), "TASK.md": f"# {name}\n\n{goal}\n"}
    contents |= {"VERDICT.md": f"{RULE['example']}.\nVerdict: PASS\n"} if phase == "complete" else {}
    world.write(contents, world.root / ".automaton/tasks" / name)


def register(*worlds):
    for world in worlds:
        home_directory.register(world.home, world.root)


def build(folder, check="test -s durations.py", nights=3):
    """Returns the first project, on the morning after its last night."""
    world, other = World(folder, "durations"), World(folder, "handbook")
    world.commit(
        "feat: parse", {"durations.py": PARSER, "test_one.py": TEST.format(name="one", text="2m", seconds=120)}
    )
    world.commit("chore: ignore caches", {".gitignore": "__pycache__/\n"})
    world.charter(check=check, night_orders_per_night=5, cost_cap_per_night_usd=6, order_budget_usd=2)
    other.charter(check="test -s notes.txt", cost_cap_per_night_usd=4)
    world.loops(
        _loop("L-01", "Grow the examples", "Add one example.", budget_per_iteration_usd=2, level="L3"),
        _loop("L-02", "Look for dead code", "Report dead code.", cadence="every-2nd-night", review_by="2027-03-30"),
    )
    register(world, other)
    for night in range(1, nights):
        _cast(world, cost=0.4 + night * 7 % 5 / 5)
        world.at(night).night()
        world.cli(*(["reject", "L-01", "--why", "Too like the last."] if night == 4 else ["accept", "L-01"]))
    _cast(world), _cast(other)
    world.orders("N-01 Make parse_duration accept 1h30m", "N-02 Support fractions, as in 1.5s", budget_usd=2)
    other.orders("N-07 Mend the broken links in the guide", budget_usd=2)
    for each, work, hour in ((world, "N-01", "22:05"), (world, "N-02", "22:50"), (other, "N-07", "23:20")):
        each.at(f"2027-03-{nights:02}T{hour}").cli("run", work)
    world.at(f"2027-03-{nights + 1:02}T00:40").night()
    task(world, "error-messages", "complete", "Say what was expected.", implement="sonnet", referee="codex")
    world.cli("rule-scan")
    task(world, "locales", "design", "Read unit names in other languages.", research="sonnet", design="opus")
    task(
        world,
        "formatting",
        "bug_find",
        "Write durations too.",
        implement="sonnet",
        code_review="opus",
        bug_find="haiku",
    )
    task(other, "search", "code_review", "Add a search page.", implement="opus", code_review="opus")
    return world.at(f"2027-03-{nights + 1:02}T07:30")
