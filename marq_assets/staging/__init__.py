"""Brings one staged table up to date."""
