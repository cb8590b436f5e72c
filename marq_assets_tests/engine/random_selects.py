"""Random SELECTs. Each gives the integers k, j and v, and has one right answer: no tie is left to the engine."""

from itertools import count

COLUMNS = ("k", "j", "v")
VALUES = range(2020, 2024)  # so that any column can be a year
_SIDES = ["", "", "inner", "left", "left", "left", "right", "full", "semi", "anti"]
_AGGREGATES = ["min({})", "max({})", "max({})", "count({}) + 2019", "sum({}) % 4 + 2020", "count(distinct {}) + 2020"]


class Selects:
    """`portable` keeps to what marq renders for other engines. `models` grows, and later SELECTs read them."""

    def __init__(self, dice, tables, portable):
        self.dice, self.tables, self.portable, self.models = dice, tables, portable, []
        self._numbers, self._ctes = count(), []

    def query(self, depth):
        forms = [self._plain, self._grouped, self._window, self._set, self._cte, self._star, self._subquery]
        forms += [self._join, self._join, self._join, self._asof, self._picked]
        forms += [] if self.portable else [self._duckdbs_own] * 2
        return self.dice.choice(forms)(depth - 1)

    def _any(self, *choices):
        return self.dice.choice(choices)

    def _column(self, alias=""):
        return f"{alias}{alias and '.'}{self._any('k', 'k', 'k', 'j', 'v')}"

    def _columns(self, least=1):
        return self._any(*[["k"], ["k"], ["k", "j"], ["j", "k"], ["j"], ["v", "k"], ["j", "v"], []][: 8 - least])

    def _name(self):
        return f"x{next(self._numbers)}"

    def _source(self, depth):
        """With the columns k, j and v and no others."""
        if depth > 0 and self.dice.random() < 0.6:
            return f"({self.query(depth)})"
        return self.dice.choice(self._any(*filter(None, (self.models, self._ctes, self._ctes, *[self.tables] * 3))))

    def _value(self, column, aliases):
        own, other = (f"{self.dice.choice(aliases)}.{name}" for name in (column, self.dice.choice(COLUMNS)))
        if self.dice.random() < (0.8 if column == "k" else 0.6):
            return f"{aliases[0]}.{column}" if column == "k" and self.dice.random() < 0.6 else own
        computed = [f"coalesce({own}, {other})", f"nullif({own}, 2021)", f"{own} + 1", f"greatest({own}, {other})"]
        return self._any(other, other, f"({own})", "2021", f"case when {other} > 2021 then {own} end", *computed)

    def _outputs(self, aliases, **given):
        return ", ".join(f"{given.get(name) or self._value(name, aliases)} as {name}" for name in COLUMNS)

    def _condition(self, left, right, side=""):
        if side == "full" and self.portable:  # PostgreSQL needs an equality there
            return f"{self._column(left)} = {self._column(right)}"

        def term():
            one, other = (f"{left}.k", f"{right}.k") if self.dice.random() < 0.6 else map(self._column, (left, right))
            tests = ["{} = {}"] * 8 + ["{} is not distinct from {}", "{} <= {}", "{} <> {}", "not ({} = {})"]
            tests += [] if self.portable else ["'0' || {} = {}", "{}::double = {}"]
            return self.dice.choice(tests).format(*self.dice.sample([one, other], 2))

        return self._any(
            term(), term(), term(), f"{term()} and {term()}", f"({term()}) and {term()}", f"({term()} or {term()})"
        )

    def _where(self, aliases):
        one, other = self.dice.choice(aliases), self.dice.choice(aliases)
        tests = [self._condition(one, other), f"{self._column(one)} is null", f"{self._column(one)} > 2020"]
        return f" where {self.dice.choice(tests)}" if self.dice.random() < 0.3 else ""

    def _plain(self, depth):
        a = self._name()
        distinct = self._any("", "", "distinct ")
        return f"select {distinct}{self._outputs([a])} from {self._source(depth)} {a}{self._where([a])}"

    def _join(self, depth):
        aliases = [self._name()]
        joined, shared = f"{self._source(depth)} {aliases[0]}", []
        for _ in range(self._any(1, 1, 2)):
            b, side, way = (
                self._name(),
                self.dice.choice(_SIDES),
                self._any("on", "on", "on", "using", "using", "other"),
            )
            right, shared = f"{self._source(depth)} {b}", self._columns() if way == "using" else []
            if way == "other":
                side = self._any("", "left")
                joined += self._any(f", {right}", f" cross join {right}", f" natural {side} join {right}")
            else:
                condition = self._condition(self.dice.choice(aliases), b, side)
                on = f"using ({', '.join(shared)})" if shared else f"on {condition}"
                joined += f" {side} join {right} {on}"
            aliases += [] if side in ("semi", "anti") else [b]
        merged = {name: name for name in shared if self.dice.random() < 0.7}
        return f"select {self._outputs(aliases, **merged)} from {joined}{self._where(aliases)}"

    def _asof(self, depth):
        a, b, (equal, time, rest) = self._name(), self._name(), self._any("kjv", "kjv", "jkv", "vkj")
        right = f"(select {equal}, {time}, max({rest}) as {rest} from {self._source(depth)} {b} group by all)"
        nearest = f"{a}.{time} {self._any('>=', '>', '<=')} {b}.{time}"
        on = f"on {a}.{self._any(equal, equal, rest)} = {b}.{equal} and {nearest}"
        on = self._any(on, f"using ({equal}, {time})")
        joined = f"{self._source(depth)} {a} asof {self._any('', 'left')} join {right} {b} {on}"
        return f"select {self._outputs([a, b])} from {joined}{self._where([a, b])}"

    def _grouped(self, depth):
        a, keys = self._name(), self._columns(0)
        values = {name: name if name in keys else self.dice.choice(_AGGREGATES).format(name) for name in COLUMNS}
        listed = ", ".join(keys)
        ways = [listed, listed, "all", ", ".join(str(COLUMNS.index(key) + 1) for key in keys)]
        ways += [f"rollup ({listed})", f"cube ({listed})", f"grouping sets (({listed}), ({''.join(keys[:1])}))"]
        group = f" group by {self.dice.choice(ways)}{self._any('', '', ' having count(*) > 1')}" if keys else ""
        return f"select {self._outputs([a], **values)} from {self._source(depth)} {a}{self._where([a])}{group}"

    def _window(self, depth):
        a, keys = self._name(), self._columns(0)
        window = f"partition by {', '.join(f'{a}.{key}' for key in keys)}" if keys else ""
        ordered = f"{window} order by {a}.v {self._any('', 'desc')}, {a}.j, {a}.k"
        rows = f"{self._source(depth)} {a}{self._where([a])}"
        calls = [f"max({a}.v) over ({window})", f"rank() over ({ordered}) + 2019", f"lag({a}.j) over ({ordered})"]
        return self._any(
            f"select {self._outputs([a], v=self.dice.choice(calls))} from {rows}",
            f"select {self._outputs([a], v=f'min({a}.j) over w')} from {rows} window w as ({window})",
            f"select {self._outputs([a])} from {rows} qualify row_number() over ({ordered}) <= 2",
        )

    def _picked(self, depth):
        a, keys = self._name(), ", ".join(self._columns())
        rows = f"k, j, v from {self._source(depth)} {a}"
        return self._any(
            f"select distinct on ({keys}) {rows} order by {keys}, v, j, k", f"select {rows} order by all limit 5"
        )

    def _set(self, depth):
        ways = ["union all"] * 3 + ["union", "except", "intersect", "except all", "intersect all"]
        left, right = (f"({self.query(depth)})" if depth > 0 else self._plain(0) for _ in "lr")
        return f"{left} {self.dice.choice(ways + ['union all by name'] * (not self.portable))} {right}"

    def _cte(self, depth):
        name, body = self._any(self._name(), "c"), self.query(depth)
        self._ctes.append(name)
        reader = self._any(self._join, self._subquery, self._grouped, self._set)(depth)
        self._ctes.pop()
        return f"with {name}{self._any('', '', ' (j, k, v)')} as ({body}) {reader}"

    def _star(self, depth):
        a, b, one, other = self._name(), self._name(), self._source(depth), self._source(depth)
        side = self._any("", "left", "right", "full")
        return self._any(
            f"select * from {one} {a}",
            f"select * replace ({self._any('j as k', 'k as j', 'v + 1 as v')}) from {one} {a}",
            f"select {a}.* exclude (v), {b}.v from {one} {a} {side} join {other} {b} on {self._condition(a, b, side)}",
            f"select * from (select k, j from {one} {a}) {a} {side} join (select k, v from {other} {b}) {b} using (k)",
            f"select * from (select j, k, v from {one} {a}) {a} (k, j, v)",
        )

    def _subquery(self, depth):
        a, b = self._name(), self._name()
        outer, inner = f"{self._source(depth)} {a}", f"from {self._source(depth)} {b}"
        tied, no = f"{inner} where {self._condition(a, b)}", self._any("", "not ")
        rows = self._any(tied, tied, inner)
        scalar = f"(select {self.dice.choice(_AGGREGATES).format(f'{b}.v')} {rows})"
        return self._any(
            f"select {self._outputs([a], v=scalar)} from {outer}",
            f"select {self._outputs([a])} from {outer} where {no}exists (select 1 {tied})",
            f"select {self._outputs([a])} from {outer} where {self._column(a)} {no}in (select {b}.j {rows})",
        )

    def _duckdbs_own(self, depth):
        a, b, one, other = self._name(), self._name(), self._source(depth), self._source(depth)
        beside = f"(select max({b}.v) as v from {other} {b} where {self._condition(a, b)})"
        return self._any(
            f'select k, "2020" as j, "2021" as v from {one} pivot (max(v) for j in (2020, 2021))',
            f'select k, "2020" as j, "2021" as v from (pivot {one} on j in (2020, 2021) using min(v) group by k)',
            f"select k, length(q) + 2020 as j, n as v from {one} unpivot (n for q in (j, v))",
            f"select 0 as k, 0 as j, 0 as v union all select columns('^(k|j)$'), {self._column()} from {one}",
            f"select k, max(columns(* exclude (k))) from {one} group by k",
            f"select k, j, v from (select * rename (k as j, j as k) from {one})",
            f"select {a}.k, {a}.j, z.v from {one} {a}, {self._any('', 'lateral')} {beside} z",
            f"select k, j, unnest([v, j]) as v from {one}",
            f"from {one} select j as k, k as j, v",
            f"select x.k, x.j, z.v from {one} x, (select v from {other}) y natural join (select k, v from {one}) z",
            f"select k::int as k, j, v from (select '0' || k as k, j, v from {one} union all from {other})",
        )
