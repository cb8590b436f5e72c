"""Builds SSIS packages for tests, with the structure that the 2008 and the later designer save."""

from dataclasses import dataclass, field
from itertools import pairwise
from xml.sax.saxutils import escape, quoteattr

PASSWORD = "s3cret-Passw0rd"
ORACLE = f"Data Source=HRPRD;User ID=etl;Password={PASSWORD};Provider=OraOLEDB.Oracle.1;"
SQL_SERVER = "Data Source=db;Provider=SQLNCLI11.1;"


def _properties(values):
    tags = "".join(f'<property name="{name}">{escape(str(value))}</property>' for name, value in values.items())
    return f"<properties>{tags}</properties>"


@dataclass
class Part:
    name: str
    class_id: str
    properties: dict = field(default_factory=dict)
    takes: dict | None = None  # the name in the database: the lineage id
    gives: dict | None = None  # the lineage id, which is also the name: its properties

    def xml(self, id_):
        def externals(names):
            tags = "".join(f'<externalMetadataColumn {id_}="x{self.name}{name}" name="{name}"/>' for name in names)
            return f"<externalMetadataColumns>{tags}</externalMetadataColumns>"

        ports = ""
        if self.takes is not None:
            columns = "".join(
                f'<inputColumn lineageId="{lineage}" externalMetadataColumnId="x{self.name}{name}"/>'
                for name, lineage in self.takes.items()
            )
            ports += f'<inputs><input {id_}="{self.name} in"><inputColumns>{columns}</inputColumns>'
            ports += f"{externals(self.takes)}</input></inputs>"
        ports += "<outputs>"
        if self.gives is not None:
            columns = "".join(
                f'<outputColumn name="{name}" lineageId="{name}" externalMetadataColumnId="x{self.name}{name}">'
                f"{_properties(properties)}</outputColumn>"
                for name, properties in self.gives.items()
            )
            ports += f'<output {id_}="{self.name} out"><outputColumns>{columns}</outputColumns>'
            ports += f"{externals(self.gives)}</output>"
        ports += f'<output {id_}="{self.name} errors" isErrorOut="true"/></outputs>'
        return (
            f'<component {id_}="{self.name}" name="{self.name}" componentClassID="{self.class_id}">'
            f'{_properties(self.properties)}<connections><connection connectionManagerID="{{C0}}"/></connections>'
            f"{ports}</component>"
        )


def source(columns=(), class_id="Microsoft.OLEDBSource", name="Source", **properties):
    return Part(name, class_id, properties, gives={column: {} for column in columns})


def query(sql, columns=(), **more):
    return source(columns, AccessMode=2, OpenRowset="stale_table", SqlCommand=sql, **more)


def destination(table="[ps_cdc].[ps_job]", takes=(), name="Destination"):
    takes = takes if isinstance(takes, dict) else {column: column for column in takes}
    return Part(name, "{5A0B62E8-D91D-49F5-94A5-7BE58DE508F0}", {"AccessMode": 3, "OpenRowset": table}, takes)


def derived(name, *columns):
    return Part(name, "Microsoft.DerivedColumn", takes={}, gives={c: {"Expression": "GETDATE()"} for c in columns})


class Designer:
    def __init__(self, year):
        self.old = year == 2008

    def element(self, tag, inside="", **settings):
        if self.old:
            held = "".join(f'<DTS:Property DTS:Name="{k}">{escape(v)}</DTS:Property>' for k, v in settings.items())
            return f"<DTS:{tag}>{held}{inside}</DTS:{tag}>"
        return f"<DTS:{tag} {' '.join(f'DTS:{k}={quoteattr(v)}' for k, v in settings.items())}>{inside}</DTS:{tag}>"

    def listed(self, tag, elements):
        return "".join(elements) if self.old else f"<DTS:{tag}>{''.join(elements)}</DTS:{tag}>"

    def variable(self, name, value="", expression=""):
        computed = {"EvaluateAsExpression": "-1" if self.old else "True", "Expression": expression}
        held = f"<DTS:VariableValue>{escape(value)}</DTS:VariableValue>"
        return self.element("Variable", held, Namespace="User", ObjectName=name, **(computed if expression else {}))

    def task(self, name, kind, inside="", **settings):
        kind = f"Microsoft.SqlServer.Dts.Tasks.{kind}.{kind}, Version=10.0.0.0" if self.old else f"Microsoft.{kind}"
        return self.element("Executable", inside, ObjectName=name, CreationName=kind, **settings)

    def sql_task(self, name, sql, result=""):
        binding = f'<S:ResultBinding S:DtsVariableName="{result}"/>' if result else ""
        data = f'<S:SqlTaskData xmlns:S="sqltask" S:SqlStatementSource={quoteattr(sql)}>{binding}</S:SqlTaskData>'
        return self.task(name, "ExecuteSQLTask", f"<DTS:ObjectData>{data}</DTS:ObjectData>")

    def sequence(self, *tasks):
        inside = self.listed("Executables", tasks)
        return self.element("Executable", inside, ObjectName="Steps", CreationName="STOCK:SEQUENCE")

    def flow(self, *parts, paths=None, expressions=None, **settings):
        paths = paths or [(f"{start.name} out", f"{end.name} in") for start, end in pairwise(parts)]
        inside = "".join(
            f'<DTS:PropertyExpression DTS:Name="{name}">{escape(text)}</DTS:PropertyExpression>'
            for name, text in (expressions or {}).items()
        )
        components = "".join(part.xml("id" if self.old else "refId") for part in parts)
        links = "".join(f'<path startId="{start}" endId="{end}"/>' for start, end in paths)
        pipeline = f"<pipeline><components>{components}</components><paths>{links}</paths></pipeline>"
        return self.task("Load Data", "Pipeline", f"{inside}<DTS:ObjectData>{pipeline}</DTS:ObjectData>", **settings)

    def package(self, *tasks, variables=(), connection=ORACLE):
        address = f"<DTS:ObjectData>{self.element('ConnectionManager', ConnectionString=connection)}</DTS:ObjectData>"
        manager = self.element("ConnectionManager", address, ObjectName="PS", DTSID="{C0}", CreationName="OLEDB")
        lists = {"ConnectionManagers": [manager], "Variables": variables, "Executables": tasks}
        text = self.element("Executable", "".join(self.listed(*item) for item in lists.items()), ObjectName="Package")
        return text.replace("<DTS:Executable", '<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts"', 1)
