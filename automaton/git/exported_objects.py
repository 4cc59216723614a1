"""The git objects that a job may read: the history of its own commit, and nothing else of the mirror.

The mirror keeps earlier snapshots and all that they were built on, which includes commits that the operator has since
purged. A job's git therefore reads a second object store. It has one layer of packs for each base commit, each on top
of its ancestor, so a base that has advanced costs only its new objects.
"""

import os
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from automaton import files
from automaton.git import object_transfer
from automaton.git.command import Git

DIRECTORY = "exported"
_LAYERS_FILE = "layers.json"


class _Layer(msgspec.Struct):
    commit: str
    packs: list[str]


class ExportedObjects:
    def __init__(self, mirror: Git, is_partial: bool) -> None:
        self._mirror = mirror
        self._is_partial = is_partial
        self.path = mirror.cwd / DIRECTORY / "objects"
        self._pack_directory = self.path / "pack"
        self._layers_path = mirror.cwd / DIRECTORY / _LAYERS_FILE
        self._exported: tuple[str, set[str]] | None = None

    def link_first_packs(self, commit: str, packs: list[str]) -> None:
        """Share the mirror's packs that hold exactly the history of `commit`, which saves packing it again."""
        if self._is_partial or self._read_layers():
            return
        self._pack_directory.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # Without hard links, `update` packs it.
            for path in (path for name in packs for path in self._mirror.cwd.glob(f"objects/pack/pack-{name}.*")):
                os.link(path, self._pack_directory / path.name)
            self._write_layers([_Layer(commit, packs)])

    def update(self, base_commit: str, candidate_commits: Collection[str]) -> list[str]:
        """Make the store hold exactly what these commits reach. Return the earlier base commits that it has lost."""
        candidates = set(candidate_commits) - {base_commit}
        if self._exported == (base_commit, candidates):
            return []
        self._exported = None
        old_layers = self._read_layers()
        layers = self._select_ancestors(old_layers, base_commit)
        lost_commits = [layer.commit for layer in old_layers[len(layers) :]]
        if lost_commits:  # First, so that after a crash the record names no pack that is missing.
            self._write_layers(layers)
        self._remove_other_packs(layers)
        if not layers or layers[-1].commit != base_commit:
            exclusions = [f"^{layer.commit}" for layer in layers[-1:]]
            layers.append(_Layer(base_commit, self._pack([base_commit, *exclusions])))
            self._write_layers(layers)
        if candidates:
            self._pack([*candidates, f"^{base_commit}"])
        self._exported = (base_commit, candidates)
        return lost_commits

    def _select_ancestors(self, layers: list[_Layer], commit: str) -> list[_Layer]:
        def is_unreachable(layer: _Layer) -> bool:
            return layer.commit != commit and not self._mirror.is_ancestor(layer.commit, commit)

        if layers and is_unreachable(layers[-1]):
            return layers[: bisect_left(layers, True, hi=len(layers) - 1, key=is_unreachable)]
        return list(layers)

    def _pack(self, revisions: list[str]) -> list[str]:
        return object_transfer.pack(self._mirror, revisions, self._is_partial, self._pack_directory)

    def _remove_other_packs(self, layers: list[_Layer]) -> None:
        kept_names = {f"pack-{name}" for layer in layers for name in layer.packs}
        self._pack_directory.mkdir(parents=True, exist_ok=True)
        for path in self._pack_directory.iterdir():
            if path.stem not in kept_names:
                files.remove(path)

    def _read_layers(self) -> list[_Layer]:
        try:
            return msgspec.json.decode(self._layers_path.read_bytes(), type=list[_Layer])
        except (FileNotFoundError, msgspec.DecodeError):
            return []

    def _write_layers(self, layers: list[_Layer]) -> None:
        files.write(self._layers_path, msgspec.json.encode(layers))


def remove(mirror: Path) -> None:
    """Delete the store, which the next job makes anew. The record goes first, so that it names no missing pack."""
    files.remove(mirror / DIRECTORY / _LAYERS_FILE)
    files.remove(mirror / DIRECTORY)
