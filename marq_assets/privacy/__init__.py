"""Erases what marq has stored about a person."""
