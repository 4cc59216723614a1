"""What a range of commits took out of the code, or changed in it, by the names that docs would use."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from automaton.recipes import file_types
from automaton.recipes.tree import Tree

WORD = re.compile(r"--[a-zA-Z][\w-]*\w|[A-Za-z_]\w*")
_SYMBOLS = re.compile(
    r"(?m)^(?:[ \t]{0,4}(?:async )?def|class|func(?: \([^)\n]*\))?|type|[ \t]*pub (?:async )?(?:fn|struct|enum|trait)"
    r"|(?:export )?(?:default )?(?:async )?(?:function\*?|class|interface|enum)|export (?:const|let|type)) +(\w+)"
    r"|^(?:module\.)?exports\.(\w+) *=|^\w+\.prototype\.(\w+) *="
    r"|^(?: {2}| {4}|\t)(?:(?:static|async|get|public) )*(\w+) ?\([^()\n]*\)(?:: [^{\n]+)? \{$"
    r"|^\t([A-Z]\w+) +[\w*\[\]][^=:\n]*$|^([A-Z]\w+) *(?::[^=\n]+)?= "
)
_FLAGS = re.compile(r"""["'`](?:-\w,? )?(--[a-zA-Z][\w-]*\w)(?:[ =][<\[][^"'\n]*)?["'`/]""")
_DECLARES = re.compile(r"(?i)option|add_?argument|flag")
_GO_FLAGS = re.compile(
    r"""(?i)flag(?:s\(\)|s|set)?\.(?:bool|string|u?int|float|duration|count)\w*\((?:&[\w.]+, *)?"([\w-]+)\""""
)
_VARIABLES = re.compile(r"""(?:(?i:env)\w*(?:\.get)?[(\[=] *["']|process\.env\.)([A-Z][A-Z0-9]*_[A-Z0-9_]+)""")
_SYSTEMS = re.compile(r"(LC|XDG|LD|SSL|NODE|GIT|GITHUB)_|\w+_PROXY$")
_KEYS = re.compile(
    r"""\b(?:yaml|toml|json|mapstructure):"([\w-]+)|\b(?:opts|options|config|settings)(?:\.get\(["']|\[["']|\.)([a-z]\w+)"""
)
_SIGNATURE = re.compile(r"(?m)^[ \t]{0,4}(?:async )?def (\w+)\(((?s:.){0,4000}?)\)(?: *->[^\n]*)?:")
_PARAMETER = re.compile(r"(?:^|,)\s*(\w+)(?=\s*(?:[:=,]|$))")
_LITERAL = r"""(\d[\d_.]*|"[^"\n]{1,60}"|'[^'\n]{1,60}')"""
_DEFAULT = re.compile(rf"(?m)^[ \t]*(?:(?:export )?(?:const|var) )?(\w+) *(?:: *[\w.\[\] |]+=|[:=]) *{_LITERAL}[,;]?$")
_FLAG_DEFAULT = re.compile(rf"""["'](--[\w-]+)["'][^()]{{0,300}}?\bdefault={_LITERAL}""")


class Drift(Struct):
    kind: str  # file, symbol, flag, setting, parameter or default
    name: str
    path: str
    change: str = "removed"
    beside: str = ""  # a mention counts only where this stands near it


def between(old: Tree, new: Tree, changed: Iterable[str]) -> list[Drift]:
    """A name that is still somewhere in the code is weeded out later, and only if a doc has it."""
    paths = sorted(filter(file_types.is_product, changed))
    after, found = dict(new.texts(paths)), list[Drift]()
    for path, before in old.texts(paths):
        if not file_types.is_generated(before):
            now = after.get(path, "")
            left = set(WORD.findall(now))
            found += [each for each in _names(path, before) if each.name not in left]
            found += _parameters(path, before, now) if path.endswith(".py") else ()
            found += _defaults(path, before, now)
    return found


def is_coined(name: str) -> bool:
    """Whether it could not be a plain word."""
    return bool(re.search(r"^--|[^\W_][_-][^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}", name))


def _names(path: str, text: str) -> Iterator[Drift]:
    for found in _SYMBOLS.finditer(text):
        if not (name := found[found.lastindex or 0]).startswith("_") and not (
            path.endswith(".go") and name[0].islower()
        ):
            yield Drift("symbol", name, path)
    for found in _FLAGS.finditer(text):  # not those that it passes to another program
        if _DECLARES.search(text, max(found.start() - 60, 0), found.start()):
            yield Drift("flag", found[1], path)
    yield from (Drift("flag", f"--{name}", path) for name in _GO_FLAGS.findall(text) if f'"{name}"' in text)
    yield from (Drift("setting", name, path) for name in _VARIABLES.findall(text) if not _SYSTEMS.match(name))
    yield from (Drift("setting", tag or key, path) for tag, key in _KEYS.findall(text))


def _parameters(path: str, before: str, after: str) -> Iterator[Drift]:
    """Python's, which callers name."""
    now = signatures(after)
    for function, names in signatures(before).items():
        if function in now and "**" not in now[function] and not function.startswith("_"):
            for name in sorted(names - now[function] - {"self", "cls", "**"}):
                yield Drift("parameter", name, path, f"{function}() no longer takes it", beside=function)


def signatures(text: str) -> dict[str, set[str]]:
    classes = {found.start(): found[1] for found in re.finditer(r"(?m)^class (\w+)", text)}
    found: dict[str, set[str]] = {}
    for each in _SIGNATURE.finditer(text):
        name = classes.get(text.rfind("\nclass ", 0, each.start()) + 1, "_") if each[1] == "__init__" else each[1]
        listed = re.sub(r"\[[^=\n]*\]|\([^()]*\)|#.*", "", each[2])
        found.setdefault(name, set()).update(_PARAMETER.findall(listed), ["**"] * ("**" in listed))
    return found


def _defaults(path: str, before: str, after: str) -> Iterator[Drift]:
    now = _values(after)
    for name, was in _values(before).items():
        if len(was) == len(now.get(name, ())) == 1 and was != now[name] and is_coined(name):
            (old,), (new,) = was, now[name]
            yield Drift("default", name, path, f"was {old}, is {new}", beside=old)


def _values(text: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name, value in (*_DEFAULT.findall(text), *_FLAG_DEFAULT.findall(text)):
        found.setdefault(name, set()).add(value.strip("\"'"))
    return found
