"""Parsed control files and plans, cached so that a poll or `status` need not load a Markdown parser."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from automaton import files
from automaton.config.loader import Control

T = TypeVar("T")


def cached(path: Path, digest: str, load: Callable[[], Control]) -> Control:
    return load_cached(path, digest, load, Control)


def load_cached(path: Path, digest: str, load: Callable[[], T], result_type: type[T]) -> T:
    """`digest` covers all that `load` reads. An upgrade, which rewrites the parsers' files, also starts afresh."""
    key = f"{digest} {_parsers()}\n".encode()
    with suppress(OSError, msgspec.DecodeError):
        if (data := path.read_bytes()).startswith(key):
            return msgspec.json.decode(data[len(key) :], type=result_type)
    result = load()
    with suppress(UnicodeEncodeError):  # a file's name that is not text
        files.write(path, key + msgspec.json.encode(result))
    return result


@cache
def _parsers() -> int:
    return max(entry.stat().st_mtime_ns for entry in os.scandir(Path(__file__).parent) if entry.is_file())
