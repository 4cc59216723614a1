"""The registries that a project's packages come from. Only the user's own files say, never an agent's."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from automaton.config.default_check import text_of
from automaton.environment import go, manifests, rust
from automaton.environment.toolchain_config import Kit, folder
from automaton.secrets import without_login
from automaton.text import decode

_PUBLIC = {
    "node": ("registry.npmjs.org", "registry.yarnpkg.com"),
    "python": ("pypi.org", "files.pythonhosted.org"),
    "go": ("sum.golang.org", "storage.googleapis.com"),  # Go's proxy sends large modules from there
    "rust": ("index.crates.io", "static.crates.io"),
}
_BY_PROGRAM = {"node": "npm|npx|pnpm|yarn|bun", "python": "pip3?|uv|poetry|pdm|pipenv", "go": "go", "rust": "cargo"}
# Not every address in a lock file: they also list funding pages, and git hosts.
_SOURCE = re.compile(
    r"""(?:resolved|tarball|registry|index|index-url|remote|source(?= = "sparse)|\{ url|^url)"""
    r"""["']?[ :=]+["']?(?:sparse\+)?"""
    r"""(https?://[\w.:-]+)""",
    re.MULTILINE,
)
_GIT_HOSTS = re.compile(r"//(codeload\.)?(github\.com|gitlab\.com|bitbucket\.org)$")
# Wherever a package may come from, git repositories and Go's replacements included.
_ORIGIN = re.compile(
    r"""(?:(?:resolved|tarball|registry|RegistryServer|index|index-url|find-links|remote|\bgit|repo(?=:)"""
    r"""|\{ url|^url|^-[ife]|source(?= = "(?:sparse|git))|[\w\]] ?@)["']?[ :=]*["']?[\w+]+://(?:[^/\s"']*@)?"""
    r"""|=> +(?=[\w-]+\.\w))(?P<host>[\w.:-]+)(?P<repository>(?:/[\w.-]+){0,2})""",
    re.MULTILINE,
)
_DESCRIPTIONS = ("package.json", "setup.py", "setup.cfg")  # their addresses are home pages
_VARIABLES = ("npm_config_registry", "NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")


class Registries(Struct):
    hosts: list[str]
    env: dict[str, str]  # that point package managers to them
    npmrc: str


def of_project(kit: Kit, paths: Collection[str], command: str) -> Registries:
    """`paths` are its manifests. No login comes along."""
    kinds = {manifests.kind(path) for path in paths}
    kinds |= {kind for kind, names in _BY_PROGRAM.items() if re.search(rf"\b({names})\b", command)}
    env = {name: without_login(os.environ[name]) for name in _VARIABLES if os.environ.get(name)}
    if index := env.get("PIP_INDEX_URL") or _pip_index():
        env = {"PIP_INDEX_URL": index} | env
    settings = "\n".join(text_of(place, ".npmrc") for place in (Path.home(), kit.root))
    npmrc = without_login("\n".join(re.findall(r"(?m)^(?:@[\w.-]+:)?registry *=.*", settings)))
    addresses = [*env.values(), *(go.proxies(kit) if "go" in kinds else [])]
    named = [text_of(kit.root, path) for path in paths if not path.endswith((*_DESCRIPTIONS, "Cargo.toml"))]
    named += [npmrc, repr(rust.settings()) if "rust" in kinds else ""]
    named += [f"index={address}" for address in addresses]
    found = [url for url in _SOURCE.findall(without_login("\n".join(named))) if not _GIT_HOSTS.search(url)]
    public = [host for kind, hosts in _PUBLIC.items() if kind in kinds for host in hosts]
    return Registries([*public, *sorted({url for url in found if url.partition("//")[2] not in public})], env, npmrc)


def origins(path: str, data: bytes | None) -> set[str]:
    """The hosts that a file has packages come from; at a git host, the repositories."""
    found = _ORIGIN.findall("" if path.endswith(_DESCRIPTIONS) else decode(data or b""))
    return {host + rest.removesuffix(".git") * bool(_GIT_HOSTS.search(f"//{host}")) for host, rest in found}


def _pip_index() -> str | None:
    places = (folder("XDG_CONFIG_HOME", ".config") / "pip", Path.home() / ".pip", Path("/etc"))
    found = re.search(r"(?m)^index[-_]url *[=:] *(\S+)", "\n".join(text_of(place, "pip.conf") for place in places))
    return without_login(found[1]) if found else None
