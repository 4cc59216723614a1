"""A job's writable directory outside the checkout, in which an agent CLI keeps its settings and its session."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from automaton import files
from automaton.sandbox.base import Job


@contextmanager
def create_state_directory(directory: Path, job: Job) -> Iterator[None]:
    """Fill `directory` with the job's initial files, and remove it afterwards."""
    if job.state is None:
        yield
        return
    files.empty(directory)
    for name, data in job.state.items():
        files.write(directory / name, data)
    try:
        yield
    finally:
        files.remove(directory)
