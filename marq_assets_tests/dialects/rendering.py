"""Rendering for an engine that a test names."""

from marq_assets.databases import dialect_named


def render(query, dialect, *arguments, **options):
    return dialect_named(dialect).render(query, *arguments, **options)


def refuse_unsupported(query, dialect, place):
    dialect_named(dialect).refuse_unsupported(query, place)
