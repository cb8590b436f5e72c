"""marq: exact, incremental warehouse loads. The public surface is `marq_assets.definitions:defs` and the CLI."""
