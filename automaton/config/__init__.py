"""The operator's files: reading them, and saying exactly what is wrong with them."""
