"""One SQL for every engine: DuckDB's, rendered so that it means the same elsewhere, or refused by name."""

from marq_assets.dialects.rendering import Rendered, refuse_unsupported, render

__all__ = ["Rendered", "refuse_unsupported", "render"]
