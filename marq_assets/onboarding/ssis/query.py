"""From a package's query to a staged table's SELECT."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count

from sqlglot import exp

from marq_assets.onboarding.draft import column_name, identifier, named
from marq_assets.onboarding.ssis.expressions import UNKNOWN
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.project.errors import ProjectError
from marq_assets.project.queries import parse_query

_SIGNS_IN = re.compile(r"\b(openrowset|opendatasource)\s*\(|'[^']*\b(pwd|password)\s*=\s*[^\s']", re.IGNORECASE)
_ABOUT_A_PASSWORD = re.compile(r"pwd|passw|pswd", re.IGNORECASE)
_APPENDED_FILTER = re.compile(rf"(\b1\s*=\s*1)\s*({UNKNOWN})")  # WHERE 1=1 is there for a run to add to
_CLOCKS = (exp.CurrentDate, exp.CurrentTimestamp, exp.Systimestamp)
_CLOCK_NAMES = {"sysdate", "systimestamp", "getutcdate", "sysutcdatetime", "sysdatetime"}
_QUESTION_MARK = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'|"[^"]*"|\[[^\][]*\]|\?""", re.DOTALL)
_RANGES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_ARITHMETIC = (exp.Sub, exp.Add, exp.DateAdd, exp.DateSub, exp.AddMonths)
# What means the same in every engine's SQL.
_PORTABLE = (
    *(exp.Select, exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Distinct, exp.Subquery, exp.Union),
    *(exp.Table, exp.TableAlias, exp.Column, exp.Identifier, exp.Alias, exp.Star, exp.Literal, exp.Null, exp.Paren),
    *(exp.And, exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Is, exp.Between),
    *(exp.Exists, exp.Max, exp.Min, exp.Count, exp.Sum),
)
_PSEUDOCOLUMNS = {"rowid", "rownum", "ora_rowscn", "level", "user", *_CLOCK_NAMES}


class PackageQuery:
    """A source's or a Lookup's query, without what belongs to one night."""

    def __init__(self, sql: str, dialects: Iterable[str], values: Mapping[str, exp.Expr]) -> None:
        """`values` has those of the parameters that are fixed: `?` by its place from 0, and `@name` by its name."""
        if sql.strip() in ("", UNKNOWN):
            raise UnreadableError("its query is only known while the package runs.")
        self.tree, self.dialect = _parsed(_APPENDED_FILTER.sub(r"\1 and \2", _numbered(sql)), dialects)
        if _SIGNS_IN.search(self.tree.sql(self.dialect, comments=False)):
            raise UnreadableError("its query signs in to another server. Make that server a source of its own.")
        self.notes: list[str] = []
        self.stamps: list[exp.Expr] = []  # what the package compared, to read only recent rows
        self.lost_filters: list[str] = []  # those left out that are no window of time
        self.order: list[exp.Ordered] = []
        self._bind(values)
        for node in self.tree.walk():
            node.comments = [text for text in node.comments or () if not _ABOUT_A_PASSWORD.search(text)]
        self._widen()
        self._drop_what_only_a_package_needs()

    @property
    def is_portable(self) -> bool:
        return all(
            type(node) in _PORTABLE
            and not node.args.get("join_mark")
            and not (isinstance(node, exp.Column) and node.name.lower() in _PSEUDOCOLUMNS)
            for node in self.tree.walk()
        )

    def names_of_columns(self) -> dict[str, str]:
        """For each source column that is selected as it is, its name in the result."""
        plain = (column for column in self.tree.selects if isinstance(column.unalias(), exp.Column))
        return {column.unalias().name.lower(): column.alias_or_name.lower() for column in reversed(list(plain))}

    def output_of(self, value: exp.Expr) -> str | None:
        """The selected column that has just this value. Another table's column of the same name has not."""
        for column in self.tree.selects:
            own = column.unalias()
            if isinstance(own, exp.Column) and isinstance(value, exp.Column):
                tables = {own.table.lower(), value.table.lower()} - {""}
                if own.name.lower() == value.name.lower() and len(tables) < 2:
                    return column.alias_or_name.lower()
            elif own.sql(comments=False).lower() == value.sql(comments=False).lower():
                return column.alias_or_name.lower()
        return None

    @property
    def clock_columns(self) -> list[str]:
        """Those that give the time of the run, and nothing else."""
        return [
            column.alias_or_name.lower()
            for column in self.tree.selects
            if _reads_clock(column.walk()) and all(_reads_clock([named]) for named in column.find_all(exp.Column))
        ]

    @property
    def own_key(self) -> tuple[str, ...]:
        """The columns that its DISTINCT or GROUP BY makes unique."""
        names = tuple(column.alias_or_name.lower() for column in self.tree.selects)
        if not isinstance(self.tree, exp.Select):
            return ()
        group = self.tree.args.get("group")
        grouped = [self.output_of(value) or "" for value in group.expressions] if group else []
        if group and grouped and all(grouped) and not group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
            return tuple(grouped)
        return names if self.tree.args.get("distinct") else ()

    def read_the_date_for_the_clock(self) -> None:
        """A model may not read the clock."""
        for node in [node for node in self.tree.walk() if _reads_clock([node])]:
            node.replace(exp.CurrentDate())
            self.notes.append("The query takes the run's date for the clock, with no time of day.")

    def ordering(self) -> list[tuple[str, bool]]:
        """The columns of its ORDER BY, and whether each descends. Those that it does not select are added."""
        found = []
        for number, ordered in enumerate(self.order, 1):
            value, names = ordered.this, [column.alias_or_name.lower() for column in self.tree.selects]
            if value.is_int and 0 < int(value.name) <= len(names):
                name: str | None = names[int(value.name) - 1]
            else:
                is_alias = isinstance(value, exp.Column) and not value.table and value.name.lower() in names
                name = value.name.lower() if is_alias else self.output_of(value)
            if not name:
                is_free = isinstance(value, exp.Column) and value.name.lower() not in names
                name = value.name.lower() if is_free else f"sort_{number}"
                self.tree.select(named(value.copy(), name), copy=False)
            found.append((name, bool(ordered.args.get("desc"))))
        return found

    def tidy_names(self, schema: str | None) -> None:
        """Names as a person would write them, and without the source's own schema."""
        for name in [name for part in (self.tree, *self.order, *self.stamps) for name in part.find_all(exp.Identifier)]:
            tidy = identifier(name.name, self.dialect if name.quoted else None)
            if name.quoted or not tidy.quoted:
                name.set("this", tidy.name)
                name.set("quoted", tidy.quoted)
        for node in self.tree.find_all(exp.Table, exp.Column):
            if schema and not node.text("catalog") and node.text("db").lower() == schema.lower():
                node.set("db", None)

    def name_columns(self, given: Sequence[exp.Identifier]) -> None:
        """Spell out a star, and name unnamed columns, by the columns that the query is known to give."""
        columns = self.tree.selects
        stars = [place for place, column in enumerate(columns) if column.is_star]
        if stars and len(given) < len(columns):
            raise UnreadableError("it selects *, and neither the package nor the source tells the columns.")
        if len(stars) > 1 or (stars and isinstance(self.tree, exp.SetOperation)):
            self.tree, stars = exp.select("*").from_(self.tree.subquery("source_rows")), [0]
            columns = self.tree.selects
        if stars:
            others = {column.alias_or_name.lower() for column in columns}
            table = columns[stars[0]].args.get("table")
            columns[stars[0] : stars[0] + 1] = [
                exp.Column(this=name.copy(), table=table and table.copy())
                for name in given
                if name.name.lower() not in others
            ]
            self.tree.set("expressions", columns)
            return
        unnamed = [column for column in columns if not isinstance(column, exp.Alias | exp.Column)]
        taken = {column.alias_or_name.lower() for column in columns if column not in unnamed}
        spare = [name.name.lower() for name in given if name.name.lower() not in taken]
        for column, name in zip(unnamed, spare, strict=True) if len(unnamed) == len(spare) else ():
            column.replace(named(column.copy(), name))

    def choose_columns(self, mapping: Mapping[str, str]) -> None:
        """Give these columns alone: each key is a column's new name, and its value the present one."""
        mapping = {column_name(new): old.lower() for new, old in mapping.items()}
        columns = {column.alias_or_name.lower(): column for column in self.tree.selects}
        if len(columns) < len(self.tree.selects):
            raise UnreadableError("its query gives two columns one name, or none. Name each with AS in the package.")
        if missing := [old for old in mapping.values() if old not in columns]:
            raise UnreadableError(f"the destination takes `{missing[0]}`, which the query does not give.")
        if mapping == {name: name for name in columns}:
            return
        if isinstance(self.tree, exp.SetOperation) or any(map(self.tree.args.get, ("distinct", "order"))):
            # Every column counts there, or may be named.
            columns = {name: exp.Column(this=(c.args.get("alias") or c.this).copy()) for name, c in columns.items()}
            self.tree = exp.Select().from_(self.tree.subquery("source_rows"))
        chosen = [(old, named(columns[old].unalias().copy(), new)) for new, old in mapping.items()]
        self.tree.set("expressions", [column for old in columns for was, column in chosen if was == old])

    def _bind(self, values: Mapping[str, exp.Expr]) -> None:
        """A saved value that bounds a range is where some night began, so it is not put in."""
        for parameter in list(self.tree.find_all(exp.Placeholder, exp.Parameter, exp.Column)):
            name = parameter.name.lower()
            is_named = isinstance(parameter, exp.Parameter)
            value = values.get(f"@{name}" if is_named else name.partition(f"{UNKNOWN}_")[2])
            if value and not isinstance(parameter.find_ancestor(exp.Predicate), _RANGES):
                parameter.replace(value.copy())
                self.notes.append(f"A parameter of the query has its saved value, {value.sql(self.dialect)}.")

    def _widen(self) -> None:
        """A row that leaves a staged table's SELECT counts as deleted, so a night's window must not stay in it."""
        for where in list(self.tree.find_all(exp.Where)):
            kept = []
            for condition in _conjuncts(where.this):
                recent = list(_recent_columns(condition))
                if recent or any(map(_is_unknown, _own_nodes(condition))):
                    shown = condition.sql(self.dialect, comments=False)
                    shown = re.sub(rf"{UNKNOWN}(_\d+)?", "?", shown)
                    self.notes.append(f"Left out the filter {shown}, which changes from run to run.")
                    self.stamps += recent if where.parent is self.tree else []
                    if not (recent or isinstance(condition.unnest(), (*_RANGES, exp.Column))):
                        self.lost_filters.append(shown)
                elif condition.sql(comments=False) != "1 = 1":
                    kept.append(condition)
            if kept:
                where.set("this", exp.and_(*kept, copy=False))
            else:
                where.pop()

    def _drop_what_only_a_package_needs(self) -> None:
        if order := self.tree.args.get("order"):
            self.order = [ordered.copy() for ordered in order.expressions]
            if not self.tree.args.get("limit"):
                self.tree.set("order", None)
        for hint in list(self.tree.find_all(exp.WithTableHint)):
            self.notes.append(f"Left out the hint {hint.sql(self.dialect)}.")
            hint.pop()

    def refuse_run_time_values(self) -> None:
        if any(map(_is_unknown, self.tree.walk())):
            raise UnreadableError("its query needs a value that is only known while the package runs.")


def holds_a_secret(sql: str) -> bool:
    return bool(_SIGNS_IN.search(sql) or _ABOUT_A_PASSWORD.search(sql) or re.search(r"(?i)secret|identified\s+by", sql))


def _numbered(sql: str) -> str:
    """Each `?` as a name that tells its place."""
    places = count()
    return _QUESTION_MARK.sub(lambda found: f" {UNKNOWN}_{next(places)} " if found[0] == "?" else found[0], sql)


def _parsed(sql: str, dialects: Iterable[str]) -> tuple[exp.Query, str]:
    """In the dialect that gives it back with most of its words, since another would respell types and functions."""
    readings = []
    for dialect in dialects:
        with suppress(ProjectError):
            readings.append((parse_query(sql, "", dialect), dialect))
            if not _words(sql) - _words(readings[-1][0].sql(dialect)):
                break
    if not readings:
        raise UnreadableError("its query is not a single SELECT that marq can read. Write the table's file by hand.")
    return min(readings, key=lambda reading: (_words(sql) - _words(reading[0].sql(reading[1]))).total())


def _words(sql: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", sql.lower()))


def _reads_clock(nodes: Iterable[exp.Expr]) -> bool:
    return any(
        isinstance(node, _CLOCKS) or (isinstance(node, exp.Func | exp.Column) and node.name.lower() in _CLOCK_NAMES)
        for node in nodes
    )


def _conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    inner = condition.unnest()
    if not isinstance(inner, exp.And):
        return [condition]
    return [part for side in inner.flatten(unnest=False) for part in _conjuncts(side)]


def _own_nodes(condition: exp.Expr) -> Iterator[exp.Expr]:
    return condition.walk(prune=lambda node: isinstance(node, exp.Select))


def _is_unknown(node: exp.Expr) -> bool:
    is_word = isinstance(node, exp.Identifier | exp.Literal)
    return isinstance(node, exp.Placeholder | exp.Parameter) or (is_word and UNKNOWN in node.name)


def _is_a_moving_bound(value: exp.Expr) -> bool:
    """A parameter, or some time before now. Now itself, as in `effdt <= sysdate`, is a rule of the data."""
    nodes = list(_own_nodes(value))
    return any(map(_is_unknown, nodes)) or (
        _reads_clock(nodes) and any(isinstance(node, _ARITHMETIC) for node in nodes)
    )


def _recent_columns(condition: exp.Expr) -> Iterator[exp.Expr]:
    for node in _own_nodes(condition):
        if isinstance(node, exp.GT | exp.GTE):
            later, bound = node.left, node.right
        elif isinstance(node, exp.LT | exp.LTE):
            later, bound = node.right, node.left
        elif isinstance(node, exp.Between):
            later, bound = node.this, node.args["low"]
        else:
            continue
        if _is_a_moving_bound(bound) and (read := list(later.find_all(exp.Column))):
            yield (read[0] if len(read) == 1 else later).copy()
