"""Rules on the source itself. The layers are in .importlinter."""

import ast
import graphlib
import re
from pathlib import Path

import automaton

ROOT = Path(automaton.__file__).parent
SOURCES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text() for path in ROOT.rglob("*.py")}


def imports(name):
    body = [node for node in ast.parse(SOURCES[name]).body if "__name__ ==" not in ast.unparse(node)[:20]]
    for node in (inner for each in body for inner in ast.walk(each) if isinstance(inner, ast.ImportFrom)):
        if node.module.startswith("automaton"):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}".removeprefix("automaton.")
                options = (whole, f"{whole}.__init__", whole.rpartition(".")[0], f"{whole.rpartition('.')[0]}.__init__")
                yield next(option for option in options if option in SOURCES)


def test_modules_import_each_other_in_no_cycle():
    graph = {name: set(imports(name)) for name in SOURCES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_only_state_transitions_move_a_cursor():
    assert [name for name, text in SOURCES.items() if re.search(r"\.(first_)?cursor = ", text)] == ["state.transitions"]


def test_there_is_one_door_to_subprocesses():
    doors = {name for name, text in SOURCES.items() if re.search(r"import subprocess|os\.system", text)}
    assert doors == {"process.posix", "process.windows"}


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12, Python mismatches such a pattern or never ends. An atomic group is sound."""
    assert [name for name, text in SOURCES.items() if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", text)] == []
