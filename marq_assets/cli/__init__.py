"""Parses arguments, calls downward and prints."""
