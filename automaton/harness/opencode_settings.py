"""The operator's own OpenCode installation: its version, its saved credentials and its provider settings."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from automaton import process
from automaton.errors import Refusal
from automaton.harness import credentials
from automaton.harness.base import BadLogin, Json, json_object
from automaton.text import decode

VERSION_TIMEOUT_SECONDS = 60


@cache
def get_major_version(program: Path) -> int:
    """Return the major version of `program`. If it prints none, return 1: the call will then show what is wrong."""
    with tempfile.TemporaryDirectory(prefix="automaton-") as home, suppress(Refusal, OSError):
        env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        env |= {"HOME": home, "USERPROFILE": home}
        result = process.run([str(program), "--version"], env=env, cwd=Path(home), seconds=VERSION_TIMEOUT_SECONDS)
        if match := re.search(r"(\d+)\.\d+\.\d+", decode(result.out)):
            return int(match[1])
    return 1


def load_saved_credentials(data_directory: Path) -> dict[str, Json]:
    """Return the saved credentials by vendor id: OpenCode 2's from its database, over OpenCode 1's from auth.json."""
    saved = dict(credentials.read_json_file(data_directory / "auth.json"))
    database_path = data_directory / "opencode.db"
    if not database_path.exists():
        return saved
    try:
        with closing(sqlite3.connect(f"{database_path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            columns = {row[1] for row in connection.execute("PRAGMA table_info(credential)")}
            if {"integration_id", "value", "active", "time_updated"} <= columns:
                query = "SELECT integration_id, value FROM credential ORDER BY active, time_updated"
                saved |= {vendor_id: json_object(value) or {} for vendor_id, value in connection.execute(query)}
    except sqlite3.Error as error:
        raise BadLogin(f"{database_path} cannot be read ({error}); run `opencode auth list` to check it") from None
    return saved


def load_provider_options(keys: Mapping[str, str], vendor_id: str) -> Json:
    """Return a vendor's options, such as baseURL and apiKey, from the operator's global configuration."""
    config_directory = Path(keys.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    paths = [config_directory / name for name in ("config.json", "opencode.json", "opencode.jsonc")]
    if keys.get("OPENCODE_CONFIG"):
        paths.append(Path(keys["OPENCODE_CONFIG"]))
    options: Json = {}
    for path in paths:
        config = credentials.read_json_file(path, "correct its JSON")
        version_1_options = config.get("provider", {}).get(vendor_id, {}).get("options", {})
        version_2_options = config.get("providers", {}).get(vendor_id, {}).get("settings", {})
        for name, value in (version_1_options | version_2_options).items():
            if name in ("baseURL", "apiKey"):
                options[name] = _substitute_references(value, keys, path.parent)
    return options


def _substitute_references(value: str, keys: Mapping[str, str], directory: Path) -> str:
    """Replace OpenCode's {env:NAME} and {file:PATH} references."""
    value = re.sub(r"\{env:([^}]+)\}", lambda match: keys.get(match[1], ""), value)
    return re.sub(
        r"\{file:([^}]+)\}",
        lambda match: credentials.read_text_file(directory / Path(match[1]).expanduser()).strip(),
        value,
    )
