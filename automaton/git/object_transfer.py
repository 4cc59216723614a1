"""Copying a commit and its history into a mirror.

The mirror's own git packs them from the other repository's objects. No transport is involved, so none of the user's
settings for one can get in the way, and a partial clone is taken as it is.
"""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from automaton import files
from automaton.errors import Refusal
from automaton.git.command import NO_LIMIT, Git, GitError, lines, quoted
from automaton.text import one_line

_NAME = re.compile(r"(?m)^[0-9a-f]{40,64}$")


def names_in(path: Path) -> list[str]:
    """The objects that a ref or a list of shallow commits names."""
    return _NAME.findall(path.read_text(errors="replace")) if path.is_file() else []


def is_partial(git_dir: Path) -> bool:
    return any(git_dir.glob("objects/pack/*.promisor"))


def history(mirror: Git, sources: Sequence[Path], commit: str) -> list[str]:
    """Copy all that `commit` reaches and the mirror's refs do not.

    Return the names of the new packs if they hold its whole history, and none otherwise.
    """
    held = {name for ref in mirror.cwd.glob("refs/fetched/[0-9a-f]*") for name in names_in(ref)}
    edges = {name for source in sources for name in names_in(source / "shallow")}
    stores = os.pathsep.join(quoted(each / "objects") for each in sources if each.is_dir())
    seeing, revisions = mirror.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=stores), [commit, *(f"^{tip}" for tip in held)]
    if edges:  # until the pack is there, the mirror's own list may not name them
        files.write(draft := mirror.cwd / "shallow.new", lines([*edges, *names_in(mirror.cwd / "shallow")]))
        seeing = seeing.using(GIT_SHALLOW_FILE=str(draft))
    packs = pack(seeing, revisions, is_partial(sources[0]))
    known = names_in(mirror.cwd / "shallow")
    if reached := present(mirror, edges - {*known}):
        files.write(mirror.cwd / "shallow", lines([*known, *reached]))
    return [] if held else packs


def present(mirror: Git, names: Collection[str]) -> list[str]:
    """The objects that these commits or refs name, as far as the mirror has them."""
    return _NAME.findall(mirror.line("cat-file", "--batch-check=%(objectname)", stdin=lines(names))) if names else []


def pack(mirror: Git, revisions: Iterable[str], partial: bool, directory: Path | None = None) -> list[str]:
    """Add packs of all that these reach or, if `partial`, of as much as is there. Returns their names.

    They are written to `directory`, by default the mirror's own.
    """
    asked, options = lines(revisions), ["-q", "--delta-base-offset", "--non-empty", *["--revs"] * (not partial)]
    if partial:  # pack-objects can do without a file, but not without a folder
        asked = mirror("rev-list", "--objects", "--missing=allow-any", "--stdin", stdin=asked, limit=NO_LIMIT)
    prefix = (directory or mirror.cwd / "objects/pack") / "pack"
    return mirror.line("pack-objects", *options, str(prefix), stdin=asked).split()


def files_of(mirror: Git, user: Git, commit: str) -> None:
    """What a partial clone has left out of this commit. The user's git gets it, as it would for a checkout."""
    listing, before = ("rev-list", "--objects", "--no-walk", "--missing=print", commit), None
    while missing := re.findall(r"(?m)^\?(\w+)", mirror.line(*listing)):
        try:
            if missing == before:
                raise GitError("it did not send them")
            pack = user("pack-objects", "-q", "--stdout", "--window=0", stdin=lines(missing), limit=NO_LIMIT)
        except GitError as error:
            said = one_line(str(error), 200)
            lack = f"This partial clone lacks files of {commit[:12]}, and its remote did not give them ({said})"
            raise Refusal(f"{lack}. With the remote in reach, run: git archive {commit[:12]} > {os.devnull}") from None
        mirror("index-pack", "--stdin", stdin=pack)
        before = missing
