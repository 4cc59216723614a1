"""A scheduler of our own. All work is done by child processes, so that the one that stays is small."""
