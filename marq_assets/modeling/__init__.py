"""Brings one model up to date."""
