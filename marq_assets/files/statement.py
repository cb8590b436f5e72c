"""A table's SELECT, rewritten to run over the scratch database."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlglot import exp
from sqlglot.optimizer.qualify import qualify

from marq_assets.analysis.lineage import Lineage
from marq_assets.files.extract import Extract
from marq_assets.files.folder import find
from marq_assets.project.errors import suggestion
from marq_assets.project.queries import DUCKDB, parse_condition, table_references
from marq_assets.project.tables import StagedTable
from marq_assets.sources.base import MATCHES, SourceError


class Statement:
    """A table's SELECT, and the files that it names."""

    def __init__(self, table: StagedTable, folder: Path) -> None:
        if table.dialect != DUCKDB:
            raise SourceError(f"Files are read by DuckDB, not in {table.dialect}. Remove `dialect` from {table.file}.")
        self.query = _with_matches(table)
        self.files: dict[Path, str] = {}  # and their scratch tables
        for reference in table_references(self.query):
            path = find(folder, ".".join(part.name for part in reference.parts))
            if not reference.alias:
                reference.set("alias", exp.TableAlias(this=exp.to_identifier(path.stem, quoted=True)))
            reference.set("this", exp.to_identifier(self.files.setdefault(path, f"sys_file_{len(self.files)}")))
            reference.set("db", None)
            reference.set("catalog", None)
        joined_on = [name for join in self.query.find_all(exp.Join) for name in join.args.get("using") or ()]
        self.names = {node.name.lower() for node in (*self.query.find_all(exp.Column), *joined_on)} - {"*"}

    @property
    def sql(self) -> str:
        return self.query.sql(DUCKDB, comments=False)

    def lineage(self, columns: Mapping[str, Sequence[str]]) -> Lineage:
        """With stars, aliases and USING spelled out, so that each use of a column shows. Raises SqlglotError."""
        schema: dict[str, object] = {file: dict.fromkeys(names, "unknown") for file, names in columns.items() if names}
        query = qualify(self.query.copy(), dialect=DUCKDB, schema=schema, validate_qualify_columns=False)
        return Lineage(query, lambda name: columns.get(name.table))

    def columns_in(self, extract: Extract) -> list[str]:
        """Those that the SELECT can reach."""
        names = extract.names
        if repeated := sorted(name for name in self.names if names.count(name) > 1):
            raise SourceError(f"{extract.name} has the heading `{repeated[0]}` more than once. Rename all but one.")
        stars = any(not isinstance(star.parent, exp.Count) for star in self.query.find_all(exp.Star, exp.Columns))
        takes_all = stars or any(join.method == "NATURAL" for join in self.query.find_all(exp.Join))
        return [name for name in names if name in self.names or (takes_all and name and names.count(name) == 1)]

    def refusal(self, error: Exception, extracts: Mapping[str, Extract]) -> SourceError:
        """Why the SELECT does not fit the files."""
        headings = [name for extract in extracts.values() for name in extract.names]
        aliases = {a.alias.lower() for a in self.query.find_all(exp.Alias) if a.alias.lower() != a.this.name.lower()}
        aliases |= {name.name.lower() for alias in self.query.find_all(exp.TableAlias) for name in alias.columns}
        found = " ".join(f"{e.name} has: {', '.join(filter(None, e.names))[:500]}." for e in extracts.values())
        if missing := sorted(self.names - aliases - set(headings)):
            listed = ", ".join(f"`{name}`" for name in missing)
            cure = (
                suggestion(missing[0], headings) or " Correct the SELECT or the file, or set `separator` or `headings`."
            )
            return SourceError(f"No file has a column {listed}.{cure} {found}")
        return SourceError(
            f"The SELECT cannot run: {str(error).splitlines()[0].rstrip('.')}. "
            f"A file's cells are text unless [types] or a cast says otherwise. {found}"
        )


def _with_matches(table: StagedTable) -> exp.Query:
    query = table.query.unnest().copy()
    if table.where is None:
        assert isinstance(query, exp.Query)
        return query
    matches = exp.case().when(parse_condition(table.where, table.file), "1").else_("0").as_(MATCHES)
    if isinstance(query, exp.Select):
        return query.select(matches)
    outputs = (exp.column(name, quoted=True) for name in table.selected)
    return exp.select(*outputs, matches).from_(table.query.subquery("selected"))
