"""The private mirror, checkout and sandbox in which a run executes."""
