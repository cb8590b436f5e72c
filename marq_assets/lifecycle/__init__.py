"""Changes a project safely: plans, environments, tests, undo, rekey, drop and upgrade."""
