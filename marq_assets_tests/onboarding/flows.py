"""Builds data flows for tests, with lineage ids, types and ports as the designer saves them."""

from itertools import count
from xml.sax.saxutils import escape, quoteattr

from marq_assets_tests.onboarding.packages import PASSWORD, Designer

designer = Designer(2019)
FAIL, IGNORE, REDIRECT = "FailComponent", "IgnoreFailure", "RedirectRow"
_ids = count(1)


def tag(name_, inside="", **attributes):
    return f"<{name_} {' '.join(f'{k}={quoteattr(str(v))}' for k, v in attributes.items())}>{inside}</{name_}>"


def properties(**values):
    return tag("properties", "".join(tag("property", escape(str(v)), name=k) for k, v in values.items()))


def typed(spec):
    """`wstr 20`, `numeric 9 2` or `i4`."""
    name, *sizes = spec.split()
    return {"dataType": name, **dict(zip(("precision", "scale") if name == "numeric" else ("length",), sizes))}  # noqa: B905


def connection(name, kind, inside="", expression="", **settings):
    changed = tag("DTS:PropertyExpression", escape(expression), Name="ConnectionString") if expression else ""
    data = f"{changed}<DTS:ObjectData>{designer.element('ConnectionManager', inside, **settings)}</DTS:ObjectData>"
    return designer.element("ConnectionManager", data, ObjectName=name, DTSID=f"{{{name}}}", CreationName=kind)


def flat_file(name, path, columns, separator="_x002C_", widths=None, **settings):
    signs = [separator] * (len(columns) - 1) + ["_x000D__x000A_"]
    listed = "".join(
        designer.element("FlatFileColumn", ObjectName=column, ColumnDelimiter=sign, ColumnWidth=str(width))
        for column, sign, width in zip(columns, signs, widths or [0] * len(columns), strict=True)
    )
    usual = {"Format": "Delimited", "ColumnNamesInFirstDataRow": "True", "TextQualifier": "_x003C_none_x003E_"}
    settings = {**usual, "CodePage": "1252", "ConnectionString": path, **settings}
    return connection(name, "FLATFILE", f"<DTS:FlatFileColumns>{listed}</DTS:FlatFileColumns>", **settings)


def task(name, kind, inside="", **settings):
    return designer.task(name, kind, inside, refId=name, **settings)


def sql_task(name, sql, on="DW", inside=""):
    data = tag("SqlTaskData", inside, SqlStatementSource=sql, Connection=f"{{{on}}}")
    return task(name, "ExecuteSQLTask", f"<DTS:ObjectData>{data}</DTS:ObjectData>")


def in_order(*names, **settings):
    pairs = zip(names, names[1:])  # noqa: B905, RUF007
    return "".join(designer.element("PrecedenceConstraint", From=a, To=b, **settings) for a, b in pairs)


def package(*tasks, connections=(), variables=()):
    address = f"Data Source=db;Initial Catalog={{}};Provider=SQLNCLI11.1;Password={PASSWORD};"
    managers = [connection(name, "OLEDB", ConnectionString=address.format(name)) for name in ("SRC", "DW", "OTHER")]
    inside = "".join([*managers, *connections, *variables, *tasks])
    text = designer.element("Executable", inside, ObjectName="Nightly")
    return text.replace("<DTS:Executable", '<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts"', 1)


class Path:
    """An output, with the columns that it carries. Each method attaches a component, and gives its output."""

    def __init__(self, flow, port, columns):
        self.flow, self.port, self.columns = flow, port, columns  # name: (lineage id, type)

    def taken(self, own="", uses=None, externals="", **attributes):
        port = f"in{next(_ids)}"
        self.flow.paths.append(tag("path", startId=self.port, endId=port))
        for name, settings in (uses or {}).items():
            ids = {"refId": f"{port}.{name}", "lineageId": self.columns[name][0], "cachedName": name}
            own += tag("inputColumn", properties(**settings), externalMetadataColumnId=f"x{name}", **ids)
        return tag("input", tag("inputColumns", own) + externals, refId=port, **attributes)

    def spelled(self, expression):
        for name, (lineage, _) in self.columns.items():
            expression = expression.replace(f"`{name}`", f"#{{{lineage}}}")
        return expression

    def derive(self, name="Derived Column", on_error=FAIL, replacing=None, **columns):
        def settings(text):
            return {"Expression": self.spelled(text), "FriendlyExpression": text}

        own = "".join(
            tag("inputColumn", properties(**settings(text)), lineageId=self.columns[column][0], usageType="readWrite")
            for column, text in (replacing or {}).items()
        )
        made = {column: (type_, settings(text)) for column, (type_, text) in columns.items()}
        return self._by_row(name, "DerivedColumn", own, made, on_error)

    def convert(self, name="Data Conversion", on_error=FAIL, **columns):
        made = {new: (t, {"SourceInputColumnLineageID": self.spelled(f"`{old}`")}) for new, (t, old) in columns.items()}
        return self._by_row(name, "DataConvert", "", made, on_error)

    def copy(self, **columns):
        made = {n: (self.columns[old][1], {"copyColumnId": self.spelled(f"`{old}`")}) for n, old in columns.items()}
        return self._by_row("Copy Column", "CopyMap", "", made, FAIL)

    def through(self, kind, **settings):
        xml, path = self.flow.output("Output", {}, self.columns)
        self.flow.add(kind, kind, [self.taken()], [xml], **settings)
        return path

    def _by_row(self, name, kind, own, made, on_error):
        xml, path = self.flow.output("Output", made, self.columns, on_error)
        errors, path.errors = self.flow.output("Error Output", {}, self.columns, isErrorOut="true")
        self.flow.add(name, kind, [self.taken(own)], [xml, errors])
        return path

    def lookup(self, sql, on, copy=None, miss=FAIL, name="Lookup", at="SRC", **settings):
        made = {new: (type_, {"CopyFromReferenceColumn": old}) for new, (type_, old) in (copy or {}).items()}
        match, path = self.flow.output("Lookup Match Output", made, self.columns, errorRowDisposition=miss or FAIL)
        misses, path.misses = self.flow.output("Lookup No Match Output", {}, self.columns)
        taken = self.taken(uses={ours: {"JoinToReferenceColumn": theirs} for ours, theirs in on.items()})
        settings |= {"SqlCommand": sql, "NoMatchBehavior": int(not miss)}
        self.flow.add(name, "Lookup", [taken], [match, misses], at, **settings)
        return path

    def split(self, on_error=FAIL, **cases):
        """The cases' outputs, then the default. They are saved in the reverse of their order."""
        outputs = [
            self.flow.output(
                name, {}, self.columns, errorRowDisposition=on_error,
                own=properties(Expression=self.spelled(text), EvaluationOrder=place),
            )
            for place, (name, text) in enumerate(cases.items())
        ] + [self.flow.output("Rest", {}, self.columns, own=properties(IsDefaultOut="true"))]  # fmt: skip
        self.flow.add("Split", "ConditionalSplit", [self.taken()], [xml for xml, _ in outputs[::-1]])
        return [path for _, path in outputs]

    def sort(self, *keys, unique=False, flags=0):
        places = {key: place for place, key in enumerate(keys, 1)}
        made = {
            name: (type_, {"SortColumnId": f"#{{{lineage}}}"}, {"sortKeyPosition": places.get(name, 0)})
            for name, (lineage, type_) in self.columns.items()
        }
        xml, path = self.flow.output("Sort Output", made)
        uses = {key: {"NewSortKeyPosition": place, "NewComparisonFlags": flags} for key, place in places.items()}
        self.flow.add("Sort", "Sort", [self.taken(uses=uses)], [xml], EliminateDuplicates=str(unique).lower())
        return path

    def aggregate(self, **columns):
        made = {
            new: (type_, {"AggregationType": operation, "AggregationColumnId": self.spelled(f"`{old}`")})
            for new, (type_, operation, old) in columns.items()
        }
        xml, path = self.flow.output("Aggregate Output", made)
        self.flow.add("Aggregate", "Aggregate", [self.taken()], [xml])
        return path

    def union(self, *others):
        """Each other is a path, and the output column for each of its own."""
        xml, path = self.flow.output("Output", {name: (type_, {}) for name, (_, type_) in self.columns.items()})
        inputs = [
            own.taken(uses={a: {"OutputColumnLineageID": path.spelled(f"`{b}`")} for a, b in mapping.items()})
            for own, mapping in ((self, {name: name for name in self.columns}), *others)
        ]
        self.flow.add("Union All", "UnionAll", inputs, [xml])
        return path

    def join(self, right, join_type, **columns):
        inputs = [side.taken(uses={name: {} for name in side.columns}) for side in (self, right)]
        ports = [xml.split('refId="')[1].split('"')[0] for xml in inputs]
        made = {
            new: ((self, right)[side].columns[old][1], {"InputColumnID": f"#{{{ports[side]}.{old}}}"})
            for new, (side, old) in columns.items()
        }
        xml, path = self.flow.output("Merge Join Output", made)
        self.flow.add(
            "Merge Join", "MergeJoin", inputs, [xml], JoinType=join_type, NumKeyColumns=1, TreatNullsAsEqual="true"
        )
        return path

    def wizard(self, current="", **types):
        names = ("Unchanged", "New", "Fixed Attribute", "Changing Attribute Updates", "Historical Attribute Inserts")
        outputs = [self.flow.output(f"{name} Output", {}, self.columns) for name in names]
        taken = self.taken(uses={name: {"ColumnType": type_} for name, type_ in types.items()})
        self.flow.add("Wizard", "SCD", [taken], [xml for xml, _ in outputs], "DW", CurrentRowWhere=current)
        return outputs[1][1], outputs[3][1], outputs[4][1]

    def command(self, sql):
        return self.through("OLEDBCommand", SqlCommand=sql)

    def into(self, table, *same, unfilled=(), file=None, **renamed):
        mapping = {name: name for name in same or (() if renamed else self.columns)} | renamed
        types = {**dict.fromkeys(unfilled, "i4"), **{new: self.columns[old][1] for new, old in mapping.items()}}
        own = "".join(
            tag("inputColumn", lineageId=self.columns[old][0], externalMetadataColumnId=f"x{new}")
            for new, old in mapping.items()
        )
        externals = "".join(tag("externalMetadataColumn", refId=f"x{n}", name=n, **typed(t)) for n, t in types.items())
        taken = [self.taken(own, externals=externals)]
        if file:
            self.flow.add("To file", "FlatFileDestination", taken, [], file, Overwrite="true")
        else:
            self.flow.add(f"To {table}", "OLEDBDestination", taken, [], "DW", AccessMode=3, OpenRowset=table)
        return self.flow


class Flow:
    """With `guids`, classes are given as some releases give them, and tell nothing."""

    def __init__(self, name="Load", guids=False):
        self.name, self.guids, self.components, self.paths = name, guids, [], []

    def __str__(self):
        pipeline = tag("pipeline", tag("components", "".join(self.components)) + tag("paths", "".join(self.paths)))
        return task(self.name, "Pipeline", f"<DTS:ObjectData>{pipeline}</DTS:ObjectData>")

    def add(self, name, kind, inputs, outputs, at="", **settings):
        reached = tag("connections", tag("connection", connectionManagerID=f"{{{at}}}", connectionManagerRefId="[old]"))
        inside = (
            properties(**settings)
            + reached * bool(at)
            + tag("inputs", "".join(inputs))
            + tag("outputs", "".join(outputs))
        )
        class_id = "{00000000-1111-2222-3333-444444444444}" if self.guids else f"Microsoft.{kind}"
        self.components.append(tag("component", inside, name=name, componentClassID=class_id))

    def output(self, name, made, passed=None, on_error=FAIL, own="", **attributes):
        port, columns = f"out{next(_ids)}", dict(passed or {})
        for column, (type_, settings, *more) in made.items():
            columns[column] = (f"{port}.{column}", type_)
            handling = {
                "errorRowDisposition": on_error,
                "truncationRowDisposition": on_error,
                **(more[0] if more else {}),
            }
            own += tag(
                "outputColumn",
                properties(**settings),
                name=column,
                lineageId=f"{port}.{column}",
                **typed(type_),
                **handling,
            )
        attributes |= {"synchronousInputId": "in"} if passed else {}
        return tag("output", own, refId=port, name=name, **attributes), Path(self, port, columns)

    def source(self, sql, columns, kind="OLEDBSource", at="SRC", **settings):
        xml, path = self.output("Output", {name: (type_, {}) for name, type_ in columns.items()})
        if sql:
            settings |= {"AccessMode": 2, "SqlCommand": sql} if " " in sql else {"AccessMode": 0, "OpenRowset": sql}
        self.add(f"Source {len(self.components) + 1}", kind, [], [xml], at, **settings)
        return path

    def file(self, at, columns, retain_nulls=False):
        return self.source("", columns, "FlatFileSource", at, RetainNulls=str(retain_nulls).lower())
