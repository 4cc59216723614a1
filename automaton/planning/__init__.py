"""Decides what a night runs."""
