"""marq.toml and the table files as frozen, validated declarations, and their graph. Opens no connection."""
