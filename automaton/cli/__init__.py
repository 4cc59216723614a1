"""The command line."""

from automaton.cli.main import main

__all__ = ["main"]
