"""The checks that follow a load."""
