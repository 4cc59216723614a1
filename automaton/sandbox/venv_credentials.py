"""Removing the credentials that people export in the activation scripts of a virtualenv."""

import os
import re
from pathlib import Path

from automaton import secrets

_USUAL = re.compile(r"VIRTUAL_|^tokens$")  # in the scripts as their makers write them
# As sh, cmd, PowerShell, csh and fish set a variable.
_SETTING = re.compile(
    r"""(?:(?<![\w$-])(\w+)=|env:(\w+) *= *|\b(?:setenv|set +-\w+) +(\w+) +)("[^"]*"|'[^']*'|[^\s;]+)"""
)


def redact_activation_scripts(programs_directory: Path) -> dict[str, bytes]:
    """Return, by name, each activation script that sets a credential, with those values removed."""
    if programs_directory.is_symlink():
        return {}
    redacted = {}
    for path in programs_directory.glob("*[Aa]ctivate*"):
        if not path.is_file() or path.is_symlink():
            continue
        content = path.read_bytes()
        if b"\0" in content:
            continue
        redacted_content = os.fsencode(_without_keys(os.fsdecode(content)))
        if redacted_content != content:
            redacted[path.name] = redacted_content
    return redacted


def _without_keys(script: str) -> str:
    def blank(found: re.Match[str]) -> str:
        name, value = found[1] or found[2] or found[3], found[4]
        is_key = not _USUAL.search(name) and secrets.is_credential(name, value.strip("'\""))
        return f'{found[0].removesuffix(value)}""' if is_key else found[0]

    return secrets.mask(_SETTING.sub(blank, script))
