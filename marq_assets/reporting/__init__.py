"""Proving the numbers: verify, freeze, diff, history, forget and the report."""
