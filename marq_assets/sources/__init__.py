"""One module per source engine, behind one small interface."""
