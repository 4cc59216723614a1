"""A night: recover, plan, run each, report."""
