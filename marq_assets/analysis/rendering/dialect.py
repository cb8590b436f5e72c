"""An engine's SQL: how it quotes, and how a parsed query becomes the text that it runs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from marq_assets.analysis.rendering.constructs import Constructs, check_constructs
from marq_assets.analysis.rendering.equivalents import simplify
from marq_assets.analysis.rendering.reach import refuse_out_of_reach
from marq_assets.analysis.rendering.reshaping import reshape
from marq_assets.analysis.rendering.resolution import resolved
from marq_assets.analysis.rendering.synonyms import replace_synonyms
from marq_assets.analysis.rendering.writer import STAND_IN, Writer
from marq_assets.analysis.trees import Names, Unsupported, branches
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import TableName
from marq_assets.project.queries import DUCKDB, parse_query, table_references
from marq_assets.project.types import Column

# Conversions, which sqlglot also puts around the arguments of date functions.
_PLAIN = (exp.Cast, exp.Convert, exp.Collate, exp.TimeStrToTime, exp.TsOrDsToDate)


@dataclass(frozen=True)
class Rendered:
    """A SELECT as text."""

    ctes: str  # definitions without the word WITH, where the engine wants them at the start of the statement
    body: str  # a SELECT that may stand in parentheses

    @property
    def sql(self) -> str:
        return f"WITH {self.ctes} {self.body}" if self.ctes else self.body


class Dialect:
    """Standard SQL, which each engine overrides where it differs. Needs no driver."""

    name: str  # sqlglot's
    product: str
    writer: type[Writer] | None = None  # with none, DuckDB's SQL is sent as it is
    constructs: Constructs = {}  # what the writer renders faithfully
    hoists_ctes = False  # WITH may stand only at the start of a statement
    reserved_words: Collection[str] = ()
    cuts_names_at: int | None = None  # bytes, with no error

    def quote(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def faults(self, node: exp.Expr) -> Iterator[str]:
        """What this engine, unlike others, cannot do with one of its constructs."""
        return iter(())

    def binds(self, query: str) -> bool:
        """Whether the engine takes a query that reads no stored table; true where only a server could tell."""
        return True

    def unlisted(self, query: str) -> list[str]:
        """In the engine's own SQL, the functions and variables that are not known to be deterministic."""
        calls = parse_query(query, "The SELECT", self.name).find_all(exp.Func, exp.Parameter, exp.SessionParameter)
        unknown = (call for call in calls if type(call) not in self.constructs and not isinstance(call, _PLAIN))
        return list(dict.fromkeys(call.sql(self.name, comments=False) for call in unknown))

    def holds_upper_case(self, *, at_source: bool) -> bool:
        """Whether a name without quotes is to be written in upper case."""
        return False

    def render(
        self,
        query: exp.Query,
        columns: Mapping[TableName, Sequence[Column]] = {},
        read: Callable[[exp.Table], str] | None = None,
        written_in: str = DUCKDB,
    ) -> Rendered:
        """The query with its output columns in lower case. The query itself is left as it is.

        `columns` are those of the stored tables. `read` gives the SQL that stands in for each reference to one.
        Raises ProjectError for what cannot be rendered; that message names no file.
        """
        query = query.copy()
        upper_case = written_in == DUCKDB and self.holds_upper_case(at_source=not columns)
        for table in table_references(query):
            if upper_case and not table.this.quoted:
                table.this.set("this", table.name.upper())
            if read:
                table.meta[STAND_IN] = read(table)
        if written_in not in (self.name, DUCKDB):
            raise ProjectError(
                f'This SELECT has `dialect = "{written_in}"`, so it cannot run on {self.product}. '
                "Write it in DuckDB's SQL, and remove `dialect`."
            )
        if written_in == self.name or not self.writer:
            return self._as_written(query)
        try:
            self._check(query)
            return self._translated(query, self.writer, columns, upper_case)
        except Unsupported as construct:
            raise ProjectError(self._refusal(construct)) from None
        except RecursionError:
            raise ProjectError("An expression of this SELECT is nested too deeply. Compute it in steps.") from None

    def refuse_unsupported(self, query: exp.Expr, place: str) -> None:
        """Raises ProjectError for a construct that marq does not render for this engine. Needs no types."""
        try:
            if self.writer:
                self._check(exp.Paren(this=query.copy()))  # so that the whole can be replaced too
        except Unsupported as construct:
            raise ProjectError(f"{place}: {self._refusal(construct)}") from None

    def refuse_long_names(self, names: Iterable[str]) -> None:
        if name := next((name for name in names if self._cut(name) != name.encode()), None):
            raise ProjectError(f"{self.product} would cut the name `{name}` to {self.cuts_names_at} bytes. Shorten it.")

    def _cut(self, name: str) -> bytes:
        return name.encode()[: self.cuts_names_at]

    def _check(self, query: exp.Expr) -> None:
        whole: dict[bytes, str] = {}
        for name in (identifier.name.lower() for identifier in query.find_all(exp.Identifier)):
            if (other := whole.setdefault(self._cut(name), name)) != name:
                raise Unsupported(f"the names `{other}` and `{name}` (it keeps {self.cuts_names_at} bytes of each)")
        replace_synonyms(query)
        check_constructs(query, self.constructs, self.faults)

    def _refusal(self, construct: Unsupported) -> str:
        return (
            f"marq cannot render {construct} faithfully for {self.product}. Say it with the constructs in docs/sql.md, "
            f'or set `dialect = "{self.name}"` and write the SELECT in {self.product}\'s own SQL.'
        )

    def _translated(
        self, query: exp.Query, kind: type[Writer], columns: Mapping[TableName, Sequence[Column]], upper_case: bool
    ) -> Rendered:
        names = Names(query)
        select = resolved(query, columns, names)
        refuse_out_of_reach(select, columns)
        reshape(select, names)
        simplify(select)
        writer = kind(select, columns, self.name, self.text, upper_case)
        if not self.hoists_ctes:
            return Rendered("", writer.sql(select))
        ctes = ", ".join(map(writer.sql, select.ctes))
        select.set("with_", None)
        return Rendered(ctes, writer.sql(select))

    def _as_written(self, query: exp.Query) -> Rendered:
        _put_in_stand_ins(query)
        _lower_output_names(query)
        ctes = ""
        if self.hoists_ctes:
            ctes = ", ".join(cte.sql(self.name, comments=False) for cte in query.ctes)
            query.set("with_", None)
            if query.args.get("order") and not (query.args.get("limit") or query.args.get("offset")):
                query.offset(0, copy=False)
        return Rendered(ctes, query.sql(self.name, comments=False, copy=False))


def _put_in_stand_ins(query: exp.Query) -> None:
    replaced = [table for table in query.find_all(exp.Table) if STAND_IN in table.meta]
    for table in replaced:
        table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
        for part, value in {"this": exp.Var(this=table.meta[STAND_IN]), "db": None, "catalog": None}.items():
            table.set(part, value)
    aliases = {table.alias.lower() for table in replaced}
    for column in query.find_all(exp.Column):
        if column.db and column.table.lower() in aliases:
            column.set("db", None)
            column.set("catalog", None)


def _lower_output_names(query: exp.Query) -> None:
    select = next(branches(query), None)
    names = set()
    for projection in select.selects if select else ():
        if isinstance(projection, exp.Alias | exp.Column) and not projection.is_star:
            names.add(name := projection.alias_or_name.lower())
            projection.replace(exp.alias_(projection.unalias().copy(), name, quoted=True, copy=False))
    for ordered in order.expressions if (order := query.args.get("order")) else ():
        key = ordered.this
        if isinstance(key, exp.Column) and not key.table and key.name.lower() in names:
            key.set("this", exp.to_identifier(key.name.lower(), quoted=True))
