"""Renders nights, runs and metrics for the operator."""
