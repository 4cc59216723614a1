"""Reading credentials and settings from variables and from the agent CLIs' own files."""

import os
import re
import sys
from base64 import urlsafe_b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from math import inf
from pathlib import Path

from msgspec import Struct

from automaton import process
from automaton.errors import Refusal
from automaton.harness.base import BadLogin, Json, json_object
from automaton.text import decode

PLATFORM = sys.platform
KEYCHAIN_TIMEOUT_SECONDS = 10
KEY_COMMAND_TIMEOUT_SECONDS = 60
_KEYCHAIN_ITEM_NOT_FOUND = 44
_CA_VARIABLES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "CODEX_CA_CERTIFICATE")


class Credential(Struct, frozen=True):
    billing: str  # "login" or "key".
    value: str
    variable: str = ""  # That it came from; empty for the CLI's own store.
    expires: float = inf
    is_command: bool = False  # `value` is a shell command that prints the key.


def find_in_variables(variables: Mapping[str, str], billing: str, names: Sequence[str]) -> Credential | None:
    return next((Credential(billing, variables[name].strip(), name) for name in names if variables.get(name)), None)


def list_ca_files(variables: Mapping[str, str]) -> tuple[str, ...]:
    """Return the certificate files that any of the agent CLIs would trust."""
    paths = [variables.get(name, "") for name in _CA_VARIABLES]
    return tuple(dict.fromkeys(path for path in paths if path and os.path.isfile(path)))


def parse_header_lines(text: str) -> dict[str, str]:
    """Parse `Name: Value` lines."""
    pairs = [line.partition(":") for line in text.replace("\\n", "\n").splitlines() if ":" in line]
    return {name.strip(): value.strip() for name, _, value in pairs}


def read_text_file(path: Path) -> str:
    """Return a CLI's file, or "" if there is none.

    An unreadable file raises BadLogin: taken as absent, it would let another account pay.
    """
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise BadLogin(f"{path} cannot be read ({error.strerror}); correct its permissions") from None


def read_json_file(path: Path, fix: str = "log in again") -> Json:
    """Return the object in a CLI's JSON file, which may have comments; {} if there is no file. Do not modify it."""
    if (document := _parse_json_with_comments(read_text_file(path))) is None:
        raise BadLogin(f"{path} is damaged; {fix}")
    return document


@lru_cache(maxsize=16)  # A plan builds dozens of harnesses, and Claude Code's state file can have megabytes.
def _parse_json_with_comments(text: str) -> Json | None:
    if (document := json_object(text.strip() or "{}")) is not None:
        return document
    string = r'("(?:[^"\\]|\\.)*")'
    without_comments = re.sub(rf"(?s){string}|//[^\n]*|/\*.*?\*/", r"\1", text)
    return json_object(re.sub(rf"{string}|,(?=\s*[}}\]])", r"\1", without_comments).strip())


def run_key_command(command: str, variables: Mapping[str, str]) -> str:
    """Return the key that the operator's shell `command` prints. Raise BadLogin if it prints none."""
    shell = ["cmd", "/c"] if sys.platform == "win32" else ["/bin/sh", "-c"]
    try:
        result = process.run([*shell, command], env=variables, cwd=Path.home(), seconds=KEY_COMMAND_TIMEOUT_SECONDS)
    except (Refusal, OSError) as error:
        raise BadLogin(f"the key command failed: {error}") from None
    key = decode(result.out).strip()
    if result.code or len(key.split()) != 1:
        raise BadLogin(f"the key command exited with {result.code} and did not print one key")
    return key


def read_keychain_item(service: str, account: str, fix: str) -> str:
    """Return the macOS Keychain's item, or "" if it has none."""
    value = _query_keychain(service, account) if PLATFORM == "darwin" else ""
    if value is None:
        raise BadLogin(f"the Keychain is locked or refuses, as it does under cron and SSH; {fix}")
    return value


@cache  # Each query can open a dialog.
def _query_keychain(service: str, account: str) -> str | None:
    with suppress(Refusal, OSError):
        argv = ["security", "find-generic-password", "-a", account, "-w", "-s", service]
        result = process.run(argv, env=os.environ, seconds=KEYCHAIN_TIMEOUT_SECONDS)
        return {0: decode(result.out).strip(), _KEYCHAIN_ITEM_NOT_FOUND: ""}.get(result.code)
    return None


def parse_jwt_claims(token: str) -> Json:
    with suppress(IndexError, ValueError):
        return json_object(decode(urlsafe_b64decode(token.split(".")[1] + "=="))) or {}
    return {}


def get_jwt_expiry(token: str) -> float:
    expiry = parse_jwt_claims(token).get("exp")
    return expiry if isinstance(expiry, int | float) else inf
