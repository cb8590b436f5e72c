"""Source columns that may be staged only under a mask."""

import re
from collections.abc import Callable, Iterator

from sqlglot import exp

from marq_assets.project.errors import ProjectError
from marq_assets.project.settings import SETTINGS_FILE, Settings, matches
from marq_assets.project.tables import StagedTable, Table


def is_sensitive(column: str, settings: Settings) -> bool:
    """By a source column's own name, in any case. A file's heading `National ID` counts as national_id."""
    return any(matches(name, settings.sensitive) for name in (column, re.sub(r"\W+", "_", column.strip())))


def unmasked_sensitive(table: StagedTable, settings: Settings) -> dict[str, str]:
    """Each column that needs a mask and has none, with a sensitive source column that it is made from."""
    made_from = source_columns(table) if settings.sensitive else {}
    return {
        name: origin
        for name, origins in made_from.items()
        for origin in sorted(origins, reverse=True)
        if name not in table.header.mask and is_sensitive(origin, settings)
    }


def refuse_sensitive(table: Table, settings: Settings) -> None:
    """Raises ProjectError, also for a mask that cannot work."""
    if not isinstance(table, StagedTable):
        return
    for name, origin in unmasked_sensitive(table, settings).items():
        under = f", as `{name}`," if name != origin else ""
        raise ProjectError(
            f"{table.file}: `{origin}` is listed as `sensitive` in {SETTINGS_FILE}, and would be staged{under} in the "
            f'clear. Leave it out, or add {name} = "hash" under [mask].'
        )
    header = table.header
    for name, mask in header.mask.items():
        if mask == "hash" and not settings.mask_key:
            raise ProjectError(
                f'{table.file}: the mask of `{name}` needs a key. Put mask_key = "${{MASK_KEY}}" at the top of '
                f"{SETTINGS_FILE}, and a long random text as MASK_KEY in .env."
            )
        if name in header.changed_at or (name == header.year and mask != "year"):
            setting = "changed_at" if name in header.changed_at else "year"
            raise ProjectError(f"{table.file}: `{setting}` names `{name}`, which is masked. Choose another column.")


def source_columns(table: StagedTable) -> dict[str, set[str]]:
    """For each output, the names of all columns that its value may be made from.

    The source's tables are not known here, so aliases are followed by name alone, which errs towards too many.
    """
    aliases: dict[str, set[str]] = {}
    for query in table.query.find_all(exp.Query):
        holder = query.parent if isinstance(query.parent, exp.CTE) else query
        for names in (query.named_selects, holder.alias_column_names):
            for name, read in zip(names, _read_by_place(query), strict=False):
                aliases.setdefault(name.lower(), set()).update(read)
    for alias in table.query.find_all(exp.Alias):
        aliases.setdefault(alias.alias.lower(), set()).update(_read(alias.this))
    for given in table.query.find_all(exp.TableAlias):  # of a table function
        if given.parent and not isinstance(given.parent, exp.CTE | exp.Subquery):
            for part in (given, *given.columns):
                aliases.setdefault(part.name.lower(), set()).update(_read(given.parent))
    outputs = zip(table.selected, _read_by_place(table.query), strict=False)
    return {name: _closure(read, lambda alias: aliases.get(alias, set())) for name, read in outputs}


def _read_by_place(query: exp.Expr) -> list[set[str]]:
    query = query.unnest()
    if isinstance(query, exp.Union):
        left, right = _read_by_place(query.left), _read_by_place(query.right)
        if query.args.get("by_name"):
            named = dict(zip(query.right.named_selects, right, strict=False))
            right = [named.get(name, set()) for name in query.left.named_selects]
        return [read.union(*right[place : place + 1]) for place, read in enumerate(left)]
    return [set(_read(column)) for column in query.selects] if isinstance(query, exp.Query) else []


def _read(node: exp.Expr) -> Iterator[str]:
    """To count a value, test it for NULL or partition by it does not show it."""
    if isinstance(node, exp.Column):
        yield node.name.lower()
    elif isinstance(node, exp.Query):
        yield from set[str]().union(*_read_by_place(node))
    elif isinstance(node, exp.Window):
        yield from _read(node.this)
    elif not isinstance(node, exp.Count | exp.Exists | exp.Is):
        for part in node.iter_expressions():
            yield from _read(part)


def _closure(start: set[str], further: Callable[[str], set[str]]) -> set[str]:
    seen, front = set[str](), start
    while front:
        seen |= front
        front = set[str]().union(*map(further, front)) - seen
    return seen
