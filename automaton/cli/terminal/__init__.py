"""Interactive terminal output and input."""
