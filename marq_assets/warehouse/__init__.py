"""What marq asks of a warehouse: a connection, and a few roles that each engine fills."""
