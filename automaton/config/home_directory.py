"""$AUTOMATON_HOME: where it is, its config.toml and its keys. Either may be a link into dotfiles, and stays one."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from automaton import files
from automaton.config import value_parsers
from automaton.config.charter import CAP_KEYS
from automaton.config.fields import unknown_key, unseen_in
from automaton.config.project_directory import as_text, read_file
from automaton.errors import BadControl, Fault
from automaton.text import typed

CONFIG, KEYS, NOTIFY = "config.toml", "env", "notifications"
PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy")


class Notifications(msgspec.Struct, forbid_unknown_fields=True):
    desktop: bool = True
    urls: list[str] = []  # apprise's


class _Registered(msgspec.Struct):
    path: Annotated[str, msgspec.Meta(pattern=r"^(~|/|\\|[A-Za-z]:)")]  # a poll may start in any folder


def locate() -> Path:
    return Path(os.environ.get("AUTOMATON_HOME") or "~/.automaton").expanduser().resolve()


def keys(home: Path) -> dict[str, str]:
    """The environment, over the `env` file that holds keys for scheduled runs."""
    return saved_keys(home) | {name: value for name, value in os.environ.items() if value}


def saved_keys(home: Path) -> dict[str, str]:
    text = typed(_text(home, KEYS))
    pairs = re.findall(r"""(?m)^[ \t]*(?:export +)?(\w+) *= *(["']?)(.*?)\2[ \t]*(?: #.*)?$""", text)
    return {name: value for name, _, value in pairs}


def save_keys(home: Path, more: dict[str, str]) -> None:
    """A later line wins, so appending keeps the operator's own."""
    (path := home / KEYS).touch(0o600)
    path.chmod(0o600)
    before = path.read_bytes()
    lines = "".join(f'{name}="{value.strip()}"\n' for name, value in more.items())
    files.write(path.resolve(), before + b"\n" * (before[-1:] not in (b"", b"\n")) + lines.encode())


def use_proxies(home: Path) -> None:
    """A proxy's address may hold a password, and then it is kept with the keys."""
    with suppress(BadControl):  # which is reported when a key is needed, and must not stand in the way of `kill`
        os.environ.update({name: value for name, value in keys(home).items() if name in PROXIES})


def machine_caps(file: str, text: str) -> tuple[dict[str, float], list[Fault]]:
    """The caps that config.toml sets for all projects together, by period."""
    config, faults = _load(file, text)

    def line_of(key: str) -> int:
        return text.count("\n", 0, max(text.find(key), 0)) + 1

    table = config.pop("caps") if isinstance(config.get("caps"), dict) else {}
    periods = {key: period for period, key in CAP_KEYS.items()}
    caps = {}
    for key, value in (config | table).items():
        try:
            if key in periods:
                caps[periods[key]] = value_parsers.money(f"{value:f}" if isinstance(value, float) else str(value))
            elif key not in ("projects", NOTIFY):
                faults.append(unknown_key(file, line_of(key), key, [*periods, "projects", NOTIFY]))
        except value_parsers.Unreadable as error:
            faults.append(Fault(file, line_of(key), f"{key}: {value!r} {error.problem}", error.fix))
    return caps, faults


def notification_settings(file: str, text: str) -> tuple[Notifications, list[Fault]]:
    """A fault here stops nothing, and leaves the desktop on."""
    try:
        return msgspec.convert(_load(file, text)[0].get(NOTIFY, {}), Notifications), []
    except msgspec.ValidationError as error:
        line = text.count("\n", 0, max(text.find(NOTIFY), 0)) + 1
        return Notifications(), [Fault(file, line, f"{NOTIFY}: {error}", 'write desktop = true, and urls = ["..."]')]


def notifications(home: Path) -> Notifications:
    try:
        return notification_settings(CONFIG, _text(home))[0]
    except BadControl:  # which is the very thing that the operator must hear of
        return Notifications()


def registered(home: Path) -> list[Path]:
    config, faults = _load(str(home / CONFIG), _text(home))
    try:
        listed = msgspec.convert(config.get("projects", []), list[_Registered])
    except msgspec.ValidationError as error:
        faults.append(
            Fault(str(home / CONFIG), 1, f"projects: {error}", 'write [[projects]], then path = "/its/full/path"')
        )
    if faults:
        raise BadControl(faults)
    return [Path(os.path.expanduser(each.path)) for each in listed]


def register(home: Path, root: Path) -> None:
    """Add the project to config.toml. Appending keeps the operator's comments."""
    import tomli_w

    path = home / CONFIG
    text = _text(home)
    entry = {"path": str(root)}
    if entry not in _load(str(path), text)[0].get("projects", []):
        text = f"{text}\n[[projects]]\n{tomli_w.dumps(entry)}".lstrip("\n")
        if faults := _load(str(path), text)[1]:
            raise BadControl(faults)
        files.write(path.resolve(), text.encode(), durable=True)


def follow(home: Path, old: Path, new: Path) -> None:
    """A registered project that has moved stays registered."""
    import tomli_w

    before, after = (tomli_w.dumps({"path": str(each)}) for each in (old, new))
    if before in (text := _text(home)) and after not in text:
        files.write((home / CONFIG).resolve(), text.replace(before, after).encode(), durable=True)


def _text(home: Path, name: str = CONFIG) -> str:
    return as_text(str(home / name), read_file(home / name)) if (home / name).exists() else ""


def _load(file: str, text: str) -> tuple[dict[str, Any], list[Fault]]:
    import tomllib

    try:
        return tomllib.loads(text := re.sub(r"\r\n?", "\n", text)), []
    except (ValueError, RecursionError) as error:
        line = int(found[1]) if (found := re.search(r"line (\d+)", str(error))) else 1
        return {}, [Fault(file, line, f"not valid TOML ({error})", unseen_in(text, line) or "correct that line")]
