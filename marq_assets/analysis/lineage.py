"""Resolves a SELECT's names by DuckDB's rules: what each column stands for, and where each output comes from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from marq_assets.analysis.trees import is_comma
from marq_assets.project.names import TableName
from marq_assets.project.queries import cte_of, name_of

_ALIASES_FIRST = ("order", "distinct", "qualify", "having")  # or it depends on the engine and the place
_BOUND_APART = ("with_", "from_", "joins", "expressions")


class Origin(NamedTuple):
    """A column of a stored table, or of a file."""

    table: TableName
    column: str


@dataclass(frozen=True, eq=False)
class Field:
    """A column of a query, or of something in FROM. It is stored, or computed, or one of `same_as`."""

    name: str
    origin: Origin | None = None
    value: exp.Expr | None = None
    same_as: tuple["Field", ...] = ()  # through a subquery, a star, a union or a full join's USING
    source: exp.Expr | None = None  # what offers it in FROM
    place: int = 0  # among that source's columns


@dataclass(frozen=True)
class Relation:
    """Columns in their order."""

    fields: Sequence[Field] = ()
    certain: bool = False  # these are all of them, each in its true place


@dataclass
class _Scope:
    outer: "_Scope | None"
    sources: list[tuple[exp.Expr, Relation]] = field(default_factory=list)
    star: list[Field] = field(default_factory=list)
    aliases: dict[str, Field] = field(default_factory=dict)
    certain: bool = True
    before_comma: int = 0  # so many of `star` are out of a join's reach, since JOIN binds tighter than a comma


class Lineage:
    """One query, resolved once. Where it cannot tell, it answers None or `certain = False`, and never guesses."""

    def __init__(self, query: exp.Query, columns_of: Callable[[TableName], Sequence[str] | None]) -> None:
        self.query, self._columns_of = query, columns_of
        self._bound: dict[int, Field | None] = {}
        self._relations: dict[int, Relation] = {}
        self._using: dict[int, list[tuple[Field, Field]]] = {}
        self.outputs = {output.name: output for output in reversed(self._query(query, None).fields)}

    def relation(self, query: exp.Expr) -> Relation:
        return self._relations.get(id(query), Relation())

    def using(self, join: exp.Join) -> list[tuple[Field, Field]]:
        """The left and right columns that USING or NATURAL makes equal."""
        return self._using.get(id(join), [])

    def field(self, node: exp.Expr) -> Field | None:
        """What a bare column names."""
        return self._bound.get(id(node.unnest() if isinstance(node, exp.Paren) else node))

    def in_from(self, own: Field | None) -> Field | None:
        """The column in its SELECT's FROM that a field is, past stars and aliases."""
        while own and not own.source:
            own = self.field(own.value) if own.value else own.same_as[0] if len(own.same_as) == 1 else None
        return own

    def ends(self, own: Field) -> Iterator[Field]:
        """What it is in the end, past aliases, CTEs and unions: stored columns and computations."""
        further = own.same_as or ([named] if own.value and (named := self.field(own.value)) else [])
        yield from (end for part in further for end in self.ends(part)) if further else [own]

    def origins(self, own: Field) -> set[Origin]:
        """Every stored column that its value is made from."""
        seen, front = {own}, [own]
        while front:
            reached = set(self._parts(front.pop())) - seen
            seen |= reached
            front += reached
        return {part.origin for part in seen if part.origin}

    def _parts(self, own: Field) -> Iterator[Field]:
        yield from own.same_as
        for node in own.value.walk(prune=lambda node: isinstance(node, exp.Query)) if own.value else ():
            yield from self.relation(node).fields
            named = (column for window in named_windows(node) for column in window.find_all(exp.Column))
            yield from filter(None, map(self.field, (node, *named)))

    def _query(self, query: exp.Expr, outer: _Scope | None) -> Relation:
        for cte in query.ctes if isinstance(query, exp.Query) else ():
            self._relations[id(cte)] = _renamed(self._query(cte.this, outer), cte)
        if isinstance(query, exp.Select):
            found = self._select(query, _Scope(outer))
        elif isinstance(query, exp.SetOperation):
            found = _combined(query, self._query(query.this, outer), self._query(query.expression, outer))
        elif isinstance(query, exp.Subquery | exp.Lateral):
            found = self._query(query.this, outer)
        elif isinstance(query, exp.Table) and isinstance(query.this, exp.Identifier):
            found = self.relation(named) if (named := cte_of(query)) else self._stored(name_of(query))
        else:  # VALUES, a table function or a PIVOT statement
            self._bind(query, outer or _Scope(None))
            found = Relation()
        self._relations[id(query)] = Relation(found.fields) if query.args.get("pivots") else found
        return self._relations[id(query)]

    def _stored(self, name: TableName) -> Relation:
        columns = self._columns_of(name)
        return Relation([Field(column, Origin(name, column)) for column in columns or ()], columns is not None)

    def _select(self, select: exp.Select, scope: _Scope) -> Relation:
        if first := select.args.get("from_"):
            scope.star += self._enter(first.this, scope)
        for join in select.args.get("joins") or ():
            self._join(join, scope)
        fields, certain = list[Field](), True
        for projection in select.selects:
            if projection.is_star and isinstance(projection, exp.Star | exp.Column):
                starred = self._starred(projection, scope)
                fields, certain = [*fields, *starred.fields], certain and starred.certain
                continue
            self._bind(projection, scope)
            certain &= not projection.find(exp.Columns, exp.Explode, exp.Unnest, exp.Aliases) and not _stars(projection)
            certain &= not any(call.name.lower() == "unlist" for call in projection.find_all(exp.Anonymous))
            is_named = isinstance(projection, exp.Column) or projection.alias
            name = projection.alias_or_name.lower() if is_named else ""
            fields.append(Field(name, value=projection.unalias()))
            scope.aliases[projection.alias.lower()] = fields[-1]
        for clause in select.iter_expressions():
            if clause.arg_key not in _BOUND_APART:
                self._bind(clause, scope, aliases_first=clause.arg_key in _ALIASES_FIRST)
        return Relation(fields, certain)

    def _enter(self, source: exp.Expr, scope: _Scope) -> list[Field]:
        """A subquery in FROM sees the sources before it."""
        inner = _renamed(self._query(source, scope), source)
        fields = [Field(own.name, same_as=(own,), source=source, place=n) for n, own in enumerate(inner.fields)]
        scope.sources.append((source, Relation(fields, inner.certain)))
        scope.certain &= inner.certain
        for join in source.args.get("joins") or ():  # joins within a join
            self._join(join, scope)
            scope.certain = False
        return fields

    def _join(self, join: exp.Join, scope: _Scope) -> None:
        if is_comma(join):
            scope.before_comma = len(scope.star)
        before, right = list(scope.star), self._enter(join.this, scope)
        left = before[scope.before_comma :]
        names = [name.name.lower() for name in join.args.get("using") or ()]
        if join.method == "NATURAL":
            names = [own.name for own in right if _named(left, own.name)]
        sides = [(_named(left, name), _named(right, name)) for name in names]
        pairs = [(one, other) for one, other in sides if one and other]
        scope.certain &= len(pairs) == len(sides)
        if scope.certain:
            self._using[id(join)] = pairs[:-1] if join.method == "ASOF" else pairs  # whose last is an inequality
        scope.star += right
        if on := join.args.get("on"):
            self._bind(on, scope)
        if join.is_semi_or_anti_join:
            scope.star, scope.sources = before, scope.sources[:-1]
            return
        for one, other in pairs:
            merged = {"RIGHT": other, "FULL": Field(one.name, same_as=(one, other))}.get(join.side, one)
            scope.star = [merged if own is one else own for own in scope.star if own is not other]

    def _starred(self, projection: exp.Expr, scope: _Scope) -> Relation:
        star, table = projection.find(exp.Star), projection.text("table").lower()
        assert star
        given = _aliased(scope, projection) if table else Relation(scope.star, scope.certain)
        dropped, replacements = star.args.get("except_") or [], star.args.get("replace") or []
        for replacement in replacements:
            self._bind(replacement, scope)
        replaced = {new.alias.lower(): Field(new.alias.lower(), value=new.unalias()) for new in replacements}
        kept = [own for own in (given or Relation()).fields if own.name not in {x.name.lower() for x in dropped}]
        is_plain = {part for part, value in star.args.items() if value} <= {"except_", "replace"}
        is_plain &= not any(column.args.get("table") for column in dropped)
        is_plain &= all(_named(kept, name) for name in replaced)
        fields = [replaced.get(own.name) or Field(own.name, same_as=(own,)) for own in kept]
        return Relation(fields, bool(given and given.certain and is_plain))

    def _bind(self, clause: exp.Expr, scope: _Scope, *, aliases_first: bool = False) -> None:
        for node in clause.walk(prune=lambda node: isinstance(node, exp.Query)):
            if isinstance(node, exp.Query):
                self._query(node, scope)
            elif isinstance(node, exp.Column):
                found, alias = _looked_up(node, scope), None if node.table else scope.aliases.get(node.name.lower())
                is_ambiguous = aliases_first and alias and found is not alias and self.in_from(alias) is not found
                self._bound[id(node)] = None if is_ambiguous else found


def named_windows(node: exp.Expr) -> Iterator[exp.Window]:
    """The definitions in WINDOW that a window builds on, nearest first."""
    select = node.parent_select if isinstance(node, exp.Window) and node.alias else None
    unused = {window.name.lower(): window for window in (select and select.args.get("windows")) or ()}
    while base := unused.pop(node.alias.lower(), None):
        yield (node := base)


def _looked_up(column: exp.Column, scope: _Scope | None) -> Field | None:
    name = column.name.lower()
    while scope:
        offered = _aliased(scope, column) if column.table else Relation(scope.star)
        if matches := [own for own in offered.fields if own.name == name] if offered else []:
            return None if matches[1:] else matches[0]
        if not scope.certain or (column.table and _named(scope.star, column.table.lower())):  # or a struct's field
            return None
        if not column.table and name in scope.aliases:
            return scope.aliases[name]
        scope = scope.outer
    return None


def _aliased(scope: _Scope, column: exp.Expr) -> Relation | None:
    table, schema = column.text("table").lower(), column.text("db").lower()
    found = [
        relation
        for source, relation in scope.sources
        if source.alias_or_name.lower() == table and schema in ("", source.text("db").lower())
    ]
    return Relation([own for part in found for own in part.fields], all(p.certain for p in found)) if found else None


def _named(fields: Sequence[Field], name: str) -> Field | None:
    found = [own for own in fields if own.name == name]
    return found[0] if len(found) == 1 else None


def _stars(projection: exp.Expr) -> bool:
    """Within an expression, where they stand for any number of columns."""
    own = projection.walk(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count) for node in own)


def _combined(operation: exp.SetOperation, left: Relation, right: Relation) -> Relation:
    if operation.args.get("by_name"):
        both = [*left.fields, *right.fields]
        names = dict.fromkeys(own.name for own in both)
        return Relation([Field(name, same_as=tuple(own for own in both if own.name == name)) for name in names])
    added = right.fields if isinstance(operation, exp.Union) else ()
    fields = [Field(own.name, same_as=(own, *added[place : place + 1])) for place, own in enumerate(left.fields)]
    return Relation(fields, left.certain and right.certain)


def _renamed(relation: Relation, holder: exp.Expr) -> Relation:
    """By the names after its alias. DuckDB numbers a name that is taken."""
    given, fields = [name.lower() for name in holder.alias_column_names], dict[str, Field]()
    for place in range(max(len(given), len(relation.fields))):
        own = relation.fields[place : place + 1]
        wanted = given[place] if place < len(given) else own[0].name
        name = next(name for n in count() if (name := f"{wanted}_{n}" if n else wanted) not in fields)
        fields[name] = Field(name, same_as=tuple(own))
    return Relation(list(fields.values()), relation.certain)
