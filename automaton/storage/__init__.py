"""The SQLite record of runs, calls, spend, cursors, proposals and decisions."""
