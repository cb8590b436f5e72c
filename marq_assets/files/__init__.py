"""A folder of CSV, text, spreadsheet and Parquet files as a source."""

from marq_assets.files.source import FileSource

__all__ = ["FileSource"]
