"""The rules that a change must pass before a model reviews it."""
