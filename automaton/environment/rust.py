"""Rust: rustup's toolchains and cargo's downloads are lent, under a cargo home that has no token."""

import os
import tomllib
from pathlib import Path
from typing import Any

from automaton import files
from automaton.environment.toolchain_config import Downloads, Kit, folder
from automaton.errors import Refusal
from automaton.secrets import without_login

# By table, the keys that are kept. Anything else may be a credential, or name a program that is not lent.
_KEPT = {"source": ("replace-with", "registry", "local-registry", "directory"), "registries": ("index", "protocol")}
_FOLDERS = ("local-registry", "directory")


def add(kit: Kit, downloads: Downloads | None, home: Path | None) -> None:
    """`home` is made anew, to serve as cargo's."""
    if not (cargo := kit.find("cargo")):
        return
    users, rustup = folder("CARGO_HOME", ".cargo"), folder("RUSTUP_HOME", ".rustup")
    kit.programs += [cargo, *filter(None, [kit.find("rustc")])]
    kit.lend(users / "bin")
    if (toolchains := rustup / "toolchains").is_dir():
        linked = [path.resolve() for path in toolchains.iterdir() if path.is_symlink()]
        kit.lend(toolchains, rustup / "settings.toml", *linked)
        kit.env |= {"RUSTUP_HOME": str(rustup), "RUSTUP_AUTO_INSTALL": "0"}
        # An override goes by the folder's path, which not every sandbox keeps.
        override = _toml(rustup / "settings.toml").get("overrides", {}).get(str(kit.root))
        kit.env |= {"RUSTUP_TOOLCHAIN": name} if (name := os.environ.get("RUSTUP_TOOLCHAIN") or override) else {}
    kit.caches.append("CARGO_TARGET_DIR")
    if home:
        _make_home(kit, downloads, home, users)


def _make_home(kit: Kit, downloads: Downloads | None, home: Path, users: Path) -> None:
    import tomli_w

    files.empty(home)
    files.write(home / "config.toml", without_login(tomli_w.dumps(config := settings())).encode())
    kit.lend(home, *(Path(its[key]) for its in config["source"].values() for key in _FOLDERS if key in its))
    for name in ("registry", "git"):
        if not (place := downloads.place(f"cargo-{name}") if downloads else None):
            kit.lend(place := users / name)
        elif downloads and downloads.filling:
            place.mkdir(exist_ok=True)
        if place.is_dir():
            files.link_folder(home / name, place)
    kit.env["CARGO_HOME"] = str(home)
    if downloads and downloads.filling:
        kit.env["CARGO_INSTALL_ROOT"] = str(downloads.folder)
    else:
        kit.env["CARGO_NET_OFFLINE"] = "true"


def settings() -> dict[str, Any]:
    """The part of the user's settings that says where crates come from, and the aliases."""
    home = folder("CARGO_HOME", ".cargo")
    given = _toml(home / "config") or _toml(home / "config.toml")
    kept: dict[str, Any] = {
        table: {
            name: {key: str(home.parent / its[key]) if key in _FOLDERS else its[key] for key in keys if key in its}
            for name, its in given.get(table, {}).items()
        }
        for table, keys in _KEPT.items()
    }
    return kept | {"alias": given.get("alias", {})}


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise Refusal(f"{path} is not TOML ({error}). Correct it.") from None
