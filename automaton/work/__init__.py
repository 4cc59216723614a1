"""Turns orders, loops, plans and their targets into run specifications."""
