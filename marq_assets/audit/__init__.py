"""Answers questions about the warehouse, and changes no live table."""
