"""Delivers an approved commit to the operator's repository."""
