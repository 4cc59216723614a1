"""JSON control files, read so that every fault has a line."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import msgspec

from automaton.config.fields import unknown_key, unseen_in
from automaton.errors import Fault

S = TypeVar("S", bound=msgspec.Struct)
Place = tuple[str | int, ...]
_TOKEN = re.compile(r'(?P<key>"(?:[^"\\]|\\.)*")\s*:|"(?:[^"\\]|\\.)*"|[\[\]{},\n]')


class JsonFile:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.faults: list[Fault] = []
        self.lines: dict[Place, int] = {}
        self.data: Any = {}
        try:
            self.data = json.loads(text)
        except (ValueError, RecursionError) as error:
            fix = "correct it; JSON has double quotes, no comments and no comma before a closing bracket"
            line = getattr(error, "lineno", 1)
            self.faults.append(Fault(file, line, f"not valid JSON ({error})", unseen_in(text, line) or fix))
            return
        for place, line in _places(text):
            if place in self.lines:
                self.faults.append(Fault(file, line, f"{place[-1]} is given twice", "keep one of the two"))
            self.lines[place] = line

    def fault(self, place: Place, message: str, fix: str) -> None:
        line = next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), 1)
        self.faults.append(Fault(self.file, line, message, fix))

    def read(self, kind: type[S], data: Any, place: Place, nested: Mapping[str, Any] | None = None) -> S:
        """The object as a `kind`, less its faulty keys. `nested` holds values that the caller has read already."""
        types = {field.name: field.type for field in msgspec.structs.fields(kind)}
        if not isinstance(data, dict):
            self.fault(place, f"{'.'.join(map(str, place)) or 'the file'} is not an object", 'write {"key": value}')
            data = {}
        found = dict(nested or {})
        for key, value in data.items():
            if key not in types:
                self.faults.append(unknown_key(self.file, self.lines.get((*place, key), 1), key, types))
            elif key not in found and value is not None:
                try:
                    if isinstance(types[key], type) and issubclass(types[key], msgspec.Struct):
                        found[key] = self.read(types[key], value, (*place, key))
                    else:
                        found[key] = msgspec.convert(value, types[key], strict=False)
                except msgspec.ValidationError as error:
                    self.fault((*place, key), f"{key}: {error}", "give it a value of that kind")
        return kind(**found)


def _places(text: str) -> Iterator[tuple[Place, int]]:
    """The line of each key, and of each object in a list."""
    path: list[str | int] = []
    line = 1
    for token in _TOKEN.finditer(text):
        if token["key"]:
            path[-1] = json.loads(token["key"])
            yield tuple(path), line
        elif token[0] in "[{":
            if path and isinstance(path[-1], int):
                yield tuple(path), line
            path.append(0 if token[0] == "[" else "")
        elif token[0] in "]}":
            path.pop()
        elif token[0] == "," and isinstance(path[-1], int):
            path[-1] += 1
        line += token[0].count("\n")
