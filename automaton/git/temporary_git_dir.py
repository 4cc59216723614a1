"""The `.git` that a process finds in the checkout. It is made anew for each one; see also `job_index`."""

import os
import shutil
from pathlib import Path

from automaton import files
from automaton.git import attributes
from automaton.git.change_tracker import GIT_FOLDERS
from automaton.git.command import quoted
from automaton.git.mirror import Mirror


def make(folder: Path, mirror: Mirror, head: str, index: Path, excludes: bytes, converts: bool) -> None:
    """`converts` says whether the files were written by the rules of `.gitattributes`."""
    files.empty(folder, GIT_FOLDERS)
    (folder / "config").write_bytes(_config(mirror.user.object_format, converts).encode())
    (folder / "HEAD").write_bytes(f"{head}\n".encode())
    (folder / "objects/info/alternates").write_bytes(os.fsencode(quoted(mirror.exported.path)) + b"\n")
    (folder / "info/attributes").write_bytes(attributes.OBEYED if converts else attributes.OVERRULED)
    (folder / "info/exclude").write_bytes(excludes)
    shutil.copy2(index, folder / "index")
    if converts:  # or its git would doubt files that are as young as the index
        os.utime(folder / "index", (index.stat().st_mtime + 1,) * 2)
    if (shallow := mirror.path / "shallow").exists():
        shutil.copy(shallow, folder)


def _config(object_format: str, converts: bool) -> str:
    config = "[core]\neol = lf\n[user]\nname = automaton\nemail = automaton@localhost\n[gc]\nauto = 0\n"
    if object_format != "sha1":
        config += f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {object_format}\n"
    if converts:  # with no LFS filter it must go by sizes and times, and not by owners
        config += "[core]\ncheckStat = minimal\n"
    if files.WINDOWS:
        config += "[core]\nfileMode = false\nlongpaths = true\n"
    return config
