"""GitHub. Only the supervisor talks to it, through the operator's `gh`."""
