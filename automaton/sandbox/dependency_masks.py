"""Which files of a virtualenv or a `node_modules` directory belong to the operator, and so must not reach a job.

The top level has a known layout, so everything else there is masked. Below it packages choose the names, so only the
names of credential files and caches are.
"""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from glob import glob
from pathlib import Path

from msgspec import Struct

from automaton import files
from automaton.config.default_check import VENV_PACKAGES, VENV_PROGRAMS
from automaton.sandbox import venv_credentials
from automaton.sandbox.base import Setting

_VIRTUALENV_ENTRIES = {
    *("bin", "Scripts", "lib", "lib64", "Lib", "libs", "DLLs", "include", "Include", "pyvenv.cfg"),
    "src",  # pip clones editable requirements into it.
    *(".gitignore", "CACHEDIR.TAG", ".lock"),
}
# Package managers record here where each package came from, with any login that the URL had.
_NODE_METADATA_FILES = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".pnpm/lock.yaml")
_NODE_DOT_ENTRIES = {
    *(".bin", ".pnpm", ".store", ".bun", ".deno", ".prisma"),
    *(".package-map.json", ".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json"),
    *_NODE_METADATA_FILES,
}
_NODE_MODULE_SUFFIXES = (".js", ".cjs", ".mjs", ".node")
_PRIVATE_NAME = re.compile(
    r"\.env(?!.*\.(example|sample|template|dist)$)(rc|[._-].*)?|\.dev\.vars"
    r"|\.(npmrc|yarnrc|pnpmrc|netrc|pypirc|pgpass|git-credentials|bunfig)([.~].*)?|_netrc|pip\.(conf|ini)"
    r"|\.(git|hg|svn|ssh|aws|azure|docker|gnupg|kube)|id_(rsa|ecdsa|ed25519)"
    r"|\.(cache|vite|vite-temp|vitest|turbo|parcel-cache|eslintcache|mypy_cache|pytest_cache|ruff_cache)",
    re.IGNORECASE,
)
# Packages ship such files in their own directories (certifi's cacert.pem), but not beside programs or modules.
_CREDENTIAL_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".json", ".toml", ".yaml", ".yml", ".ini", ".conf")
_URL_LOGIN = re.compile(rb"""(https?://)[^/\s"']+@""")

# By path in the masked directory: the content that a job sees instead, or None if it sees nothing.
Masks = dict[str, bytes | None]


class _Listing(Struct):
    mtime_ns: int
    private_names: list[str]
    subdirectories: list[str]


_listings: dict[str, _Listing] = {}


def find_masks(directory: Path, read_paths: Collection[Path] = ()) -> Masks:
    """Return the masks for a virtualenv, its directory of programs or a `node_modules`; none for any other path.

    Paths inside `directory` that `read_paths` names are left visible.
    """
    visible_paths = [path for path in read_paths if directory in path.parents]
    masks: Masks = {}
    if (directory / "pyvenv.cfg").is_file():
        visible_paths += _list_installed_data_files(directory)
        origin_records = glob(f"{VENV_PACKAGES}/*.dist-info/direct_url.json", root_dir=directory)
        masks.update(_redact_metadata(directory, origin_records))
        for name, content in venv_credentials.redact_activation_scripts(directory / VENV_PROGRAMS).items():
            masks[f"{VENV_PROGRAMS}/{name}"] = content
        private_paths = _find_private_paths(str(directory), _is_private_in_virtualenv)
    elif directory.name == VENV_PROGRAMS and (directory.parent / "pyvenv.cfg").is_file():
        masks.update(venv_credentials.redact_activation_scripts(directory))
        private_paths = _find_private_paths(str(directory), _is_private_beside_modules)
    elif directory.name == "node_modules":
        masks.update(_redact_metadata(directory, _NODE_METADATA_FILES))
        private_paths = _find_private_paths(str(directory), _is_private_in_node_modules)
    else:
        return masks
    for private_path in private_paths:
        for path in _subtract_paths(Path(private_path), visible_paths):
            masks[path.relative_to(directory).as_posix()] = None
    return masks


def find_mount_masks(setting: Setting, source: Path) -> Masks:
    """Return the masks for mounting `source` in a job. What was built inside the sandbox needs none."""
    if source.is_relative_to(setting.hidden):
        return {}
    return find_masks(source, setting.readable)


def copy_masked(
    source: Path, target: Path, masks: Masks, ignore: Callable[[str, list[str]], list[str]] | None = None
) -> None:
    """Copy the directory `source` to `target` as a job may see it. `ignore` is that of `shutil.copytree`."""
    masked_paths = {str(source / name) for name in masks}

    def list_ignored_names(directory: str, names: list[str]) -> list[str]:
        masked_names = [name for name in names if os.path.join(directory, name) in masked_paths]
        return masked_names + (ignore(directory, names) if ignore else [])

    shutil.copytree(source, target, symlinks=True, ignore=list_ignored_names)
    for name, content in masks.items():
        if content is not None:
            files.write(target / name, content)


def write_overlay_layer(layer: Path, masks: Masks) -> None:
    """Fill `layer` so that it applies `masks` as an overlayfs layer, in which a device 0:0 deletes what is below.

    Raises PermissionError where the kernel or the file system does not let a user create such a device.
    """
    files.empty(layer)
    for name, content in masks.items():
        (layer / name).parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            (layer / name).write_bytes(content)
        elif sys.platform != "win32":
            os.mknod(layer / name, stat.S_IFCHR, 0)


def _find_private_paths(root: str, is_private_in_root: Callable[[os.DirEntry[str]], bool]) -> Iterator[str]:
    pending = [(root, is_private_in_root)]
    while pending:
        directory, is_private = pending.pop()
        try:
            listing = _list_directory(directory, is_private)
        except (FileNotFoundError, NotADirectoryError):  # The operator's package manager is running.
            continue
        except PermissionError:  # Its files may still be readable by name.
            if directory != root:
                yield directory
            continue
        for name in listing.private_names:
            yield f"{directory}{os.sep}{name}"
        for name in listing.subdirectories:
            is_module_directory = name == "site-packages" or (name == VENV_PROGRAMS and directory == root)
            rule = _is_private_beside_modules if is_module_directory else _has_private_name
            pending.append((f"{directory}{os.sep}{name}", rule))


def _list_directory(directory: str, is_private: Callable[[os.DirEntry[str]], bool]) -> _Listing:
    """List `directory`, unless its mtime shows that the names are the same as for an earlier job."""
    mtime_ns = os.stat(directory).st_mtime_ns
    listing = _listings.get(directory)
    if listing and listing.mtime_ns == mtime_ns:
        return listing
    listing = _Listing(mtime_ns, [], [])
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_symlink():  # Its target is masked, or absent, at its own path.
                continue
            if is_private(entry):
                listing.private_names.append(entry.name)
            elif entry.is_dir() and entry.name != "__pycache__":
                listing.subdirectories.append(entry.name)
    _listings[directory] = listing
    return listing


def _has_private_name(entry: os.DirEntry[str]) -> bool:
    return _PRIVATE_NAME.fullmatch(entry.name) is not None or (entry.name.endswith(".env") and entry.is_file())


def _is_private_in_virtualenv(entry: os.DirEntry[str]) -> bool:
    return entry.name not in _VIRTUALENV_ENTRIES


def _is_private_beside_modules(entry: os.DirEntry[str]) -> bool:
    return _has_private_name(entry) or (entry.name.endswith(_CREDENTIAL_SUFFIXES) and entry.is_file())


def _is_private_in_node_modules(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith("."):
        return entry.name not in _NODE_DOT_ENTRIES
    return not entry.is_dir() and not entry.name.endswith(_NODE_MODULE_SUFFIXES)


def _subtract_paths(path: Path, visible_paths: Collection[Path]) -> Iterator[Path]:
    """Yield the fewest paths that cover `path` except for `visible_paths`."""
    inner_paths = [visible for visible in visible_paths if visible.is_relative_to(path)]
    if not inner_paths:
        yield path
    elif path not in inner_paths and path.is_dir():
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _subtract_paths(child, inner_paths)


def _list_installed_data_files(virtualenv: Path) -> list[Path]:
    """Return the files that packages installed outside the usual directories, such as in `share` and `etc`."""
    if set(os.listdir(virtualenv)) <= _VIRTUALENV_ENTRIES:
        return []
    paths: list[Path] = []
    for site_packages in virtualenv.glob(VENV_PACKAGES):
        paths += _read_data_file_records(virtualenv, site_packages, site_packages.stat().st_mtime_ns)
    return paths


@lru_cache(16)
def _read_data_file_records(virtualenv: Path, site_packages: Path, _mtime_ns: int) -> list[Path]:
    prefix = b"../" * len(site_packages.relative_to(virtualenv).parts)
    pattern = re.compile(b"\n" + re.escape(prefix) + rb"([^,\n]+)")
    paths = []
    for record in site_packages.glob("*.dist-info/RECORD"):
        for name in map(os.fsdecode, pattern.findall(b"\n" + record.read_bytes())):
            if name.partition("/")[0] not in _VIRTUALENV_ENTRIES:
                paths.append(virtualenv / name)
    return paths


def _redact_metadata(directory: Path, names: Collection[str]) -> dict[str, bytes]:
    redacted = {}
    for name in names:
        path = directory / name
        if path.is_file() and not files.through_link(directory, name):
            content = _redact_url_logins(path, path.stat().st_mtime_ns)
            if content is not None:
                redacted[name] = content
    return redacted


@lru_cache(64)
def _redact_url_logins(path: Path, _mtime_ns: int) -> bytes | None:
    """Return the content of `path` without the logins in its URLs, or None if it has none."""
    content, login_count = _URL_LOGIN.subn(rb"\1", path.read_bytes())
    return content if login_count else None
