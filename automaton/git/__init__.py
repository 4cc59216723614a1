"""Git: the user's repository, the private mirror and its checkout."""
