"""Coding agents that work overnight, unattended and safely."""
