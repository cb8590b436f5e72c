"""A simulated university, and a project over it."""
