"""The operations and schemas of an OpenAPI or Swagger file, and how two versions differ."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import yaml
from msgspec import Struct

from automaton.domain.recipe import Failed

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
NODES = 2_000_000  # YAML aliases can make a small file endless
_MARK = re.compile(r"""(?m)(^|[{,]\s*)["']?(openapi|swagger)["']?\s*:\s*["']?[23]""")
_PROSE = ("description", "summary", "title", "example", "examples", "externalDocs", "tags", "operationId", "xml")
_SHARED = ("schemas", "definitions", "parameters", "responses", "requestBodies", "headers", "securitySchemes")
_NAMING = ("properties", "parameters", "responses", "enum", "required", "headers")
_FIGURES = ("default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "type")
BASE = ("server", "")  # its key for what comes before every route
Flat = dict[tuple[str, ...], str]
Api = dict[tuple[str, str], Flat]


class Field(Struct):
    """A parameter, property or value that a change concerns."""

    name: str
    change: str
    siblings: set[str]
    need: str = ""  # required or optional, if that has changed
    values: list[tuple[str, str]] = []  # its type, default and limits: before, and now


class Change(Struct):
    kind: str  # operation or schema
    name: str
    change: str  # added, removed or changed
    details: list[str] = []
    fields: list[Field] = []


def is_spec(text: str) -> bool:
    return bool(_MARK.search(text))


def parse(path: str, text: str) -> Api:
    """Each operation and schema, as its leaves. Prose and order are left out, since they change no behaviour."""
    try:
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every scalar stays text, and no tag is acted on
        data = json.loads(text) if path.endswith(".json") else yaml.load(text, loader)
        budget, found = count(), dict[tuple[str, str], Any]()
        servers = _table(data).get("servers") or [{"url": _table(data).get("basePath", "")}]
        found[BASE] = {"url": _table(next(iter(servers))).get("url", "")}
        for route, item in _table(_table(data).get("paths")).items():
            found |= {("elsewhere", route): {}} if "$ref" in _table(item) else {}
            for method, operation in _table(item).items():
                if method in METHODS:
                    both = [*(item.get("parameters") or ()), *(_table(operation).get("parameters") or ())]
                    found["operation", f"{method.upper()} {route}"] = _table(operation) | {"parameters": both}
        for section in _SHARED:
            for name, value in _table((_table(data) | _table(_table(data).get("components"))).get(section)).items():
                found["schema", name if section in _SHARED[:2] else f"{section}/{name}"] = value
        return {key: dict(_leaves(value, (), budget)) for key, value in found.items()}
    except (ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise Failed(f"{path} cannot be read as OpenAPI: {error}") from None


def compare(old: Api, new: Api) -> list[Change]:
    found = [Change(*key, "removed") for key in old if key not in new]
    for key, now in new.items():
        if key not in old:
            found.append(Change(*key, "added"))
        elif key != BASE and (was := old[key]) != now:
            was, now = _inlined(was, now, old), _inlined(now, was, new)
            places = [place for place in {**was, **now} if was.get(place) != now.get(place)]
            details = [f"{'.'.join(at)}: {was.get(at, 'absent')} -> {now.get(at, 'absent')}" for at in places]
            found += [Change(*key, "changed", details, _fields(was, now, places))] if places else []
    return found


def _inlined(own: Flat, other: Flat, spec: Api) -> Flat:
    """With each reference that the other version lacks replaced by what it names. Moving a schema changes no API."""
    for _ in range(3):  # references within references; a schema may refer to itself
        moved = {at: name for at, name in own.items() if at[-1:] == ("$ref",) and other.get(at) != name}
        named = {at: spec["schema", name] for at, name in moved.items() if ("schema", name) in spec}
        own = {at: value for at, value in own.items() if at not in named}
        for at, leaves in named.items():
            under = (*at[:-2], leaves.get(("name",), at[-2])) if at[-3:-2] == ("parameters",) else at[:-1]
            own |= {(*under, *place): value for place, value in leaves.items()}
    return own


def _fields(was: Flat, now: Flat, places: list[tuple[str, ...]]) -> list[Field]:
    def named(place: tuple[str, ...]) -> tuple[str, ...]:
        ends = [at + 2 for at, part in enumerate(place[:-1]) if part in _NAMING and place[at + 1] not in _NAMING]
        return tuple("properties" if part == "required" else part for part in place[: max(ends, default=0)])

    old, new = set(map(named, was)), set(map(named, now))
    siblings: dict[tuple[str, ...], set[str]] = {}
    for each in filter(None, old):
        siblings.setdefault(each[:-1], set()).add(each[-1])
    found: dict[tuple[str, ...], Field] = {}
    for place in filter(named, places):
        change = "added" if (each := named(place)) not in old else "changed" if each in new else "removed"
        field = found.setdefault(each, Field(each[-1], change, siblings.get(each[:-1], set())))
        if "required" in place[-2:]:
            field.need = "required" if place in now else "optional"
        elif place[-1] in _FIGURES and was.get(place) and now.get(place) and place[-2] != "items":
            field.values += [] if {was[place], now[place]} == {"integer", "number"} else [(was[place], now[place])]
    # Files gain and lose stock status codes far more often than APIs do.
    return [field for each, field in found.items() if each[-2] != "responses"]


def may_have(api: Api, key: tuple[str, str], name: str) -> bool:
    """Whether it has this name, itself or through a reference; or that cannot be told from this file."""
    seen, waiting = {key}, [key]
    while waiting:
        if (leaves := api.get(waiting.pop())) is None or any(name in place for place in leaves):
            return True
        found = {("schema", value) for place, value in leaves.items() if place[-1:] == ("$ref",)} - seen
        seen |= found
        waiting += found
    return False


def users(spec: Api) -> dict[str, list[tuple[str, str]]]:
    """By a schema's name, the operations and schemas that refer to it."""
    found: dict[str, list[tuple[str, str]]] = {}
    for key, leaves in spec.items():
        for name in {value for place, value in leaves.items() if place[-1:] == ("$ref",)}:
            found.setdefault(name, []).append(key)
    return found


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _leaves(value: Any, at: tuple[str, ...], budget: Iterator[int]) -> Iterator[tuple[tuple[str, ...], str]]:
    if next(budget) > NODES:
        raise ValueError("it is too large")
    if isinstance(value, dict):
        are_names = at[-1:] in (("properties",), ("headers",)) and at[-2:-1] != ("properties",)
        for key, inner in value.items():
            if are_names or not (key in _PROSE or key.startswith("x-")):
                yield from [((*at, key), "present")] if are_names or at[-1:] == ("responses",) else []
                yield from _leaves(inner, (*at, key), budget)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            if isinstance(inner, dict | list):
                name = _table(inner).get("name") or _table(inner).get("$ref") or index
                yield from _leaves(inner, (*at, str(name).rpartition("/")[2]), budget)
            else:
                yield (*at, str(inner)), "listed"
    elif at[-1:] == ("$ref",):
        yield at, re.sub(r"^#/(components/)?(schemas/|definitions/)?", "", str(value))
    elif (text := json.dumps(value) if not isinstance(value, str) else value) != "false" or at[-1:] != ("required",):
        yield at, text[:100]
