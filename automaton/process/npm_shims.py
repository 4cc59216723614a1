"""The `.cmd` files that npm and pnpm write for a package's commands. They are read, so that cmd.exe is not needed."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

_HERE = re.compile(r"(?:%dp0%|%~dp0)\\?(.*)")
_SET = re.compile(r'@SET "?(\w+)=(.*?)"?')
_CALL = re.compile(r'(?:endLocal & .*? & (?="%_prog%")|@)?((?:(?:"[^"]+"|[^\s"&|<>^]+) +)+)%\*')
# All else that a shim holds. A file with any other line does more than start its target.
_FRAME = re.compile(
    r"|@ECHO off|GOTO start|:find_dp0|SET dp0=%~dp0|EXIT /b|:start|@?SETLOCAL|CALL :find_dp0"
    r'|@?IF EXIST "[^"]+" \(|@IF NOT DEFINED NODE_PATH \(|\) ELSE \(|\)|@?SET PATHEXT=%PATHEXT:;\.JS;=;%'
)


class Shim(Struct):
    argv: list[str]
    env: dict[str, str]  # values may hold %NAME%


def read(path: Path) -> Shim | None:
    """None for any other batch file."""
    calls, interpreters, env = list[list[str]](), list[str](), dict[str, str]()
    for line in map(str.strip, path.read_text("utf-8", errors="replace").split("\n")):
        if _FRAME.fullmatch(line):
            continue
        if found := re.fullmatch(r'SET "_prog=(.+)"', line):
            interpreters.append(found[1])
        elif found := _SET.fullmatch(line):
            env[found[1].upper()] = found[2]
        elif found := _CALL.fullmatch(line):
            words = [word.strip('"') for word in re.findall(r'"[^"]+"|\S+', found[1])]
            calls += [[each, *words[1:]] for each in interpreters] if words[0] == "%_prog%" else [words]
        else:
            return None
    if not calls or not any(map(_HERE.match, calls[0])) or any(call[1:] != calls[0][1:] for call in calls):
        return None
    # An interpreter beside the shim comes before the one on PATH.
    choices = [[_placed(word, path.parent) for word in call] for call in calls]
    argv = next((each for each in choices if os.path.isfile(each[0])), choices[-1])
    unexpanded = any("%" in _HERE.sub(r"\1", word) for call in calls for word in call)
    return (
        None if unexpanded else Shim([re.sub("^/(usr/)?bin/", "", argv[0]) if calls[1:] else argv[0], *argv[1:]], env)
    )


def variables(shim: Shim, env: Mapping[str, str]) -> dict[str, str]:
    def expanded(value: str) -> str:
        return re.sub(r"%(\w+)%", lambda name: env.get(name[1].upper(), ""), value).rstrip(";")

    return {name: expanded(value) for name, value in shim.env.items()}


def _placed(word: str, folder: Path) -> str:
    found = _HERE.fullmatch(word)
    return os.path.normpath(folder / found[1].replace("\\", "/").lstrip("/")) if found else word
