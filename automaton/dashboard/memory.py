"""Giving back what a page needed. The server may stand idle for weeks."""

import ctypes
import gc
import sys
from contextlib import suppress

_ARENA_MAX = -8  # its number in glibc


def prepare() -> None:
    _glibc("mallopt", _ARENA_MAX, 1)  # or each thread keeps a heap as large as its largest page


def drop_young() -> None:
    """A project's facts refer to each other. Freed before the next one's are read, they take no more room."""
    gc.collect(0)


def release() -> None:
    gc.collect()
    _glibc("malloc_trim", 0)


def _glibc(name: str, *values: int) -> None:
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            getattr(ctypes.CDLL(None), name)(*values)
