"""Reading a table that an imported flow loads, in place of the one that SSIS loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from marq_assets.onboarding.draft import identifier, in_house_style
from marq_assets.onboarding.ssis.connections import Place
from marq_assets.onboarding.ssis.formulas import TODAY
from marq_assets.onboarding.ssis.query import PackageQuery
from marq_assets.onboarding.ssis.reads import FlowRead, plain_table
from marq_assets.onboarding.ssis.relations import FlowRelation, Members, table_sql
from marq_assets.onboarding.ssis.row_steps import FROM_THE_CLOCK
from marq_assets.onboarding.ssis.rows import PathColumn, Select, aliased
from marq_assets.onboarding.ssis.values import UNTYPED, name_sql
from marq_assets.project.names import UNKNOWN_MEMBER, VERSION_COLUMN_NAMES
from marq_assets.project.queries import DUCKDB, table_references
from marq_assets.project.tables import Dimension, Table
from marq_assets.project.types import BIGINT, Kind

_GIVE_TEXT = (exp.DPipe, exp.National, exp.Upper, exp.Lower, exp.Trim, exp.Left, exp.Right, exp.Substring, exp.Replace)
VERSION_COLUMN = "marq's dimension has effective_from, effective_to and is_current"


@dataclass(frozen=True)
class Loaded:
    """An imported table, as its readers see it."""

    relation: FlowRelation
    gap: str = ""  # why it cannot be read


def members_only(dimension: Members) -> tuple[str, ...]:
    """SSIS's table had no unknown member, and its Lookups mean the current version."""
    return f"{name_sql(dimension.surrogate)} <> {UNKNOWN_MEMBER}", *["is_current = 1"] * dimension.has_versions


def as_in_project(table: Table, expected: Mapping[str, PathColumn]) -> Loaded:
    """A file that the project has already. `expected` has the columns that the packages know."""
    columns = {name: column for name, column in expected.items() if column.name in table.columns or column.omitted}
    history = table_sql(table.name.history) * table.kind.keeps_history
    relation = FlowRelation(table_sql(table.name), columns, history=history)
    if not isinstance(table, Dimension):
        return Loaded(relation)
    numbers = [name for name, column in expected.items() if column.type.is_integer or column.type == UNTYPED]
    identities = [name for name in numbers if name not in columns and name.endswith(("key", "sk", "id"))]
    columns |= {name: PathColumn(table.surrogate_key, BIGINT) for name in identities[:1]}
    types = {column.name: column.type for column in expected.values()}
    key = {name: types.get(name, UNTYPED) for name in table.key}
    members = Members(table.name, key, table.surrogate_key, bool(table.header.effective))
    return Loaded(replace(relation, key=table.key, filters=members_only(members), dimension=members))


def over_loaded(read: FlowRead, tables: Mapping[Place, Loaded], select: Select, ordered: bool) -> FlowRelation:
    """A query that reads only such tables, moved into the warehouse."""
    select.gaps += [loaded.gap for loaded in tables.values() if loaded.gap]
    query = read.query()
    query.tidy_names(None)
    query.name_columns([identifier(name) for name in read.saved])
    order = query.ordering() if ordered else []
    query.refuse_run_time_values()
    clocks = query.clock_columns
    query.read_the_date_for_the_clock()
    _join_texts(query, tables)
    for name in query.tree.find_all(exp.Identifier):
        name.set("this", name.name.lower())
    select.notes += query.notes
    select.gaps += [f"the filter {shown} has its value only while the package runs." for shown in query.lost_filters]
    if not query.is_portable:
        wrong = any(query.tree.find_all(exp.Div, exp.Avg))
        said = f"{read.component.described()} has a query that was translated from {query.dialect}. Check it"
        (select.gaps if wrong else select.notes).append(
            said + ": whole numbers now divide with a fraction" * wrong + "."
        )
    if query.tree.find(exp.Where, exp.Join, exp.Group, exp.Distinct):
        select.notes.append(f'The query of "{read.component.name}" now runs in the warehouse, where case counts.')
    if plain_table(query.tree):
        relation = _narrowed(query, next(iter(tables.values())).relation, select)
    else:
        relation = _subquery(read, query, tables, select)
        stamps = {name: PathColumn(name, omitted=FROM_THE_CLOCK, stand_in=TODAY) for name in clocks}
        relation = replace(
            relation,
            columns={**relation.columns, **stamps},
            key=tuple(name for name in query.own_key if name not in clocks),
        )
    first = "nulls first"
    sort = [f"{name_sql(relation.column(name).name)} {'desc' if descends else first}" for name, descends in order]
    return replace(relation, order=tuple(sort))


def _join_texts(query: PackageQuery, tables: Mapping[Place, Loaded]) -> None:
    """T-SQL joins texts with `+`."""
    columns = {name: column for table in tables.values() for name, column in table.relation.columns.items()}

    def is_text(node: exp.Expr) -> bool:
        node = node.unnest()
        if isinstance(node, exp.Column):
            return node.name in columns and columns[node.name].type.kind is Kind.TEXT
        if isinstance(node, exp.Coalesce):
            return is_text(node.this)
        is_cast = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEXT_TYPES)
        return is_cast or node.is_string or isinstance(node, _GIVE_TEXT)

    for node in reversed(list(query.tree.find_all(exp.Add))):
        if is_text(node.left) and is_text(node.right):
            node.replace(exp.DPipe(this=node.left, expression=node.right))


def _narrowed(query: PackageQuery, table: FlowRelation, select: Select) -> FlowRelation:
    columns = {column.alias_or_name: table.column(column.unalias().name) for column in query.tree.selects}
    if not (clause := query.tree.args.get("where")):
        return replace(table, columns=columns)
    used = {column: table.column(column.name) for column in clause.find_all(exp.Column)}
    has_versions = bool(table.dimension and table.dimension.has_versions)
    if (
        used
        and table.dimension
        and all(
            own.omitted == VERSION_COLUMN or (has_versions and (own.gap or own.name in VERSION_COLUMN_NAMES))
            for own in used.values()
        )
    ):
        select.notes.append(f"The filter {clause.this.sql(DUCKDB)} is taken to mean the current version.")
        return replace(table, columns=columns)
    if clause.find(exp.Select):
        select.gaps.append(f"the filter {clause.this.sql(DUCKDB)} has a subquery. Give it the project's tables.")
    for column in list(clause.find_all(exp.Column)):
        own = table.column(column.name)
        select.value(replace(own, stand_in=None))
        column.replace(exp.Column(this=identifier(own.name)))
    condition = in_house_style(exp.select("1").where(clause.this), DUCKDB).partition("where")[2].strip()
    return replace(table, columns=columns, filters=(*table.filters, f"({condition})"), dimension=None)


def _subquery(read: FlowRead, query: PackageQuery, tables: Mapping[Place, Loaded], select: Select) -> FlowRelation:
    used = {column.name for column in query.tree.find_all(exp.Column) if not column.is_star}
    aliases = query.tree.find_all(exp.Alias)
    known = {alias.alias for alias in aliases if all(own.name != alias.alias for own in alias.find_all(exp.Column))}
    known |= {name.name for alias in query.tree.find_all(exp.TableAlias) for name in alias.columns}
    if unknown := sorted(used.difference(known, *(table.relation.columns for table in tables.values()))):
        select.gaps.append(f"{read.component.described()} reads {', '.join(unknown)}, which no imported flow fills.")
    for reference in table_references(query.tree):
        table = tables[read.component.connection.place(reference)].relation
        for name in used & table.columns.keys():
            select.value(replace(table.columns[name], stand_in=None))
        renamed = {name: own.name for name, own in table.columns.items() if own.is_real and own.name != name}
        sql = table.sql
        if renamed or table.filters:
            listed = [aliased(name_sql(own.name), name) for name, own in table.columns.items() if own.is_real]
            sql = f"(select {', '.join(listed)} from {sql} where {' and '.join(table.filters) or 'true'})"
        stand_in = exp.maybe_parse(f"from {sql} as {name_sql(reference.alias_or_name)}", into=exp.From, dialect=DUCKDB)
        reference.replace(stand_in.this)
    for column in query.tree.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    saved = {name.lower(): type_ for name, type_ in read.saved.items()}
    columns = {name: PathColumn(name, saved.get(name, UNTYPED)) for name in query.tree.named_selects}
    return FlowRelation(select.add(f"{read.component.name} query", in_house_style(query.tree, DUCKDB)), columns)
