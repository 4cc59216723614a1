"""All control files, parsed together."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec import Struct, field

from automaton.config import charter, entries, home_directory, loops, orders, recipe, rules
from automaton.config import models as model_config
from automaton.config.charter import Charter
from automaton.config.loops import Loop
from automaton.config.models import Roster
from automaton.config.project_directory import as_text, read_file
from automaton.config.rules import Rule
from automaton.errors import BadControl, Fault


class Control(Struct):
    charter: Charter = field(default_factory=Charter)
    book: orders.OrderBook = field(default_factory=orders.OrderBook)
    loops: list[Loop] = []
    roster: Roster = field(default_factory=Roster)
    recipes: dict[str, recipe.OwnRecipe] = {}
    rules: list[Rule] = []
    rules_file: str = ""  # the project's, or the full path of the home's
    machine_caps: dict[str, float] = {}
    untrusted: list[str] = []
    charter_vanished: bool = False
    digest: str = ""
    fatal: list[Fault] = []  # these stop every run
    lesser: list[Fault] = []  # these stop none

    @property
    def entries(self) -> list[entries.Entry]:
        return [*self.book.orders, *self.loops]

    @property
    def faults(self) -> list[Fault]:
        owners: list[entries.Entry | recipe.OwnRecipe] = [*self.entries, *self.recipes.values()]
        found = self.fatal + self.lesser + [fault for owner in owners for fault in owner.faults]
        return sorted(found, key=lambda fault: (fault.file, fault.line))

    def sound(self) -> "Control":
        if self.fatal:
            raise BadControl(self.faults)
        return self


def load(contents: Mapping[str, bytes], from_home: Mapping[str, bytes], untrusted: Collection[str] = ()) -> Control:
    """`contents` is the project's folder; `from_home` has the home's fallbacks and config.toml, by full path."""
    control = Control(untrusted=sorted(untrusted))
    for name, data in [*from_home.items(), *contents.items()]:
        if name == rules.FILE or (name in from_home and name.endswith(rules.FILE)):
            if name not in untrusted:
                _take_rules(control, name, data)
            continue
        try:
            faults = _take(control, name, data, contents)
        except BadControl as error:
            faults = error.faults
        # An untrusted file takes no effect, so its faults stop nothing that its being untrusted does not.
        control.fatal += [] if name in untrusted else faults
    if charter.FILE in untrusted:
        control.charter = Charter()
    live = [order for order in control.book.orders if order.tonight and not order.ticked]
    entries.refuse_twins([*control.loops, *live])
    return control


def _take_rules(control: Control, name: str, data: bytes) -> None:
    try:
        control.rules, faults = rules.parse(name, as_text(name, data))
    except BadControl as error:
        faults = error.faults
    control.rules_file = name
    control.lesser += faults


def read_fallbacks(paths: Iterable[Path]) -> dict[str, bytes]:
    return {str(path): read_file(path) for path in paths if os.path.lexists(path)}


def of_home(folder: Path) -> Control:
    """What holds outside a project."""
    return load({}, read_fallbacks([folder / home_directory.CONFIG, folder / model_config.FILE]))


def _take(control: Control, name: str, data: bytes, contents: Mapping[str, bytes]) -> list[Fault]:
    faults: list[Fault] = []
    parts = name.split("/")
    if name == charter.FILE:
        control.charter, faults = charter.parse(as_text(name, data))
    elif name == orders.FILE:
        control.book, faults = orders.parse(as_text(name, data))
    elif name == loops.FILE:
        control.loops, faults = loops.parse(as_text(name, data))
    elif parts[0] == "loops":
        if parts[2:] == ["loop.json"]:
            folder = name.removesuffix("loop.json")
            beside = {path.removeprefix(folder): held for path, held in contents.items() if path.startswith(folder)}
            control.recipes[parts[1].lower()] = recipe.parse(name, as_text(name, data), beside)
    elif parts[-1] == model_config.FILE:
        control.roster, faults = model_config.parse(name, as_text(name, data))
    elif parts[-1] == home_directory.CONFIG:
        control.machine_caps, faults = home_directory.machine_caps(name, as_text(name, data))
        control.lesser += home_directory.notification_settings(name, as_text(name, data))[1]
    return faults
