"""One module per warehouse engine, behind one small interface."""
