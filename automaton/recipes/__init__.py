"""Recipes: the built-in ones, one folder each, and the operator's own."""

from importlib import import_module
from pathlib import Path

from automaton.config.loader import Control
from automaton.config.value_parsers import Unreadable
from automaton.domain.recipe import Recipe
from automaton.recipes import custom


def built_in() -> list[str]:
    return sorted(path.parent.name.replace("_", "-") for path in Path(__file__).parent.glob("*/__init__.py"))


def names(control: Control) -> list[str]:
    return sorted({*built_in(), *control.recipes})


def find(name: str, control: Control) -> Recipe:
    """The operator's recipe of this name, or else the built-in one. Raises Unreadable."""
    name = name.lower()
    if mine := control.recipes.get(name):
        extends = mine.settings.extends
        return custom.adjust(_built_in(extends.lower(), built_in()) if extends else Recipe(), name, mine)
    return _built_in(name, names(control))


def _built_in(name: str, known: list[str]) -> Recipe:
    if name not in known:
        raise Unreadable(
            f"there is no recipe {name!r}", f"name one of {', '.join(known)}, or write loops/{name}/loop.json"
        )
    recipe: Recipe = import_module(f"{__name__}.{name.replace('-', '_')}").RECIPE
    return recipe
