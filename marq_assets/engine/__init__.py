"""One table's turn in a run: lock, load, check, export."""
