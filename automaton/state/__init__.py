"""Changes the state of orders, loops and plans."""
