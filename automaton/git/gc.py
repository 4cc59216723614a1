"""Giving back the disk space of snapshots that are no longer wanted. Only the holder of a mirror's lock may."""

import os
from collections.abc import Collection
from pathlib import Path

from automaton import files
from automaton.git import exported_objects, lfs, object_transfer
from automaton.git.command import Git, private_environment
from automaton.git.mirror import fetched_ref, upstream_ref


def collect(mirror: Path, commits: Collection[str], branches: Collection[str]) -> None:
    """Leave only these commits, and these branches as they were last fetched.

    Git only adds a pack, and all removing is done here. A `git gc` would outlive a killed supervisor and its lock,
    and then take the next run's snapshots, which no ref names, for garbage.
    """
    git, objects = Git(mirror, private_environment(mirror)), mirror / "objects"
    refs = {*map(fetched_ref, branches), *map(upstream_ref, branches)}
    # A fetch takes each commit that `shallow` names to be here.
    roots = object_transfer.present(git, {*commits, *refs, *object_transfer.names_in(mirror / "shallow")})
    packs = {f"pack-{name}" for name in object_transfer.pack(git, roots, partial=True)}
    lfs.prune(git, roots)
    files.write(mirror / "HEAD", b"ref: refs/heads/main\n")
    files.remove(mirror / "logs")
    exported_objects.remove(mirror)  # Its hard links would keep the old packs on the disk.
    for ref in list(mirror.glob("refs/fetched/*")):
        if ref.relative_to(mirror).as_posix() not in refs:
            files.remove(ref)
    # An index goes before its pack, which git then no longer sees.
    for path in sorted((objects / "pack").iterdir(), key=lambda path: path.suffix != ".idx"):
        if path.stem not in packs:
            files.remove(path)
    for name in set(os.listdir(objects)) - {"pack", "info"}:
        files.remove(objects / name)
