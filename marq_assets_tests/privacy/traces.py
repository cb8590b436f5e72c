"""Searches everything that marq has written."""

import re

import duckdb
import polars as pl


def stored_texts(site):
    """Every table of the warehouse, and every export, report and published copy, as text."""
    listing = (
        "select table_schema, table_name from information_schema.tables "
        "where table_schema not in ('information_schema', 'pg_catalog') and table_type <> 'LOCAL TEMPORARY'"
    )
    with site.engine() as engine:
        rows = engine.warehouse.rows
        texts = {f"{s}.{t}": repr(rows(f'select * from "{s}"."{t}"')) for s, t in rows(listing)}
    for path in site.root.rglob("*"):
        if path.suffix in (".csv", ".html") and "extracts" not in path.parts:
            texts[path.name] = path.read_text(encoding="utf-8")
        elif path.suffix == ".parquet":
            texts[path.name] = repr(pl.read_parquet(path).rows())
        elif path.name == "reports.duckdb":
            with duckdb.connect(path, read_only=True) as copy:
                tables = copy.execute(listing).fetchall()
                texts[path.name] = repr([copy.execute(f'from "{s}"."{t}"').fetchall() for s, t in tables])
    return texts


def traces(site, *markers):
    """The tables and files that hold any of these, in any case."""
    pattern = re.compile("|".join(map(re.escape, markers)), re.IGNORECASE)
    return {name for name, text in stored_texts(site).items() if pattern.search(text)}
