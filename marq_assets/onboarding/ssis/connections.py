"""Connection managers, and the tables that they reach. Nothing that signs in is taken from them."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from sqlglot import exp
from sqlglot.errors import SqlglotError

from marq_assets.onboarding.draft import table_name
from marq_assets.onboarding.ssis.elements import property_expressions, setting
from marq_assets.onboarding.ssis.expressions import UNKNOWN, Evaluation
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.project.names import LANDING_SUFFIX, TableName

DEFAULT_SCHEMA = "dbo"
_PROVIDERS = {
    "oracle": r"oracle|oraoledb|msdaora|msora",
    "tsql": r"sqlncli|sqloledb|msoledbsql|sqlclient|sql server",
    "postgres": r"postgres|npgsql",
}
_THIS_SERVER = (".", "(local)", "localhost", "127.0.0.1")


@dataclass(frozen=True)
class Place:
    """A table in one of the packages' databases."""

    server: str
    database: str
    schema: str
    table: str

    @property
    def name(self) -> TableName:
        """What marq would call it. A landing table stands for the table that it is merged into."""
        return table_name(self.schema.removesuffix(LANDING_SUFFIX), self.table)

    def is_same(self, other: "Place") -> bool:
        """One server goes by many names, so where both databases have a name, that decides."""
        same = self.database == other.database and (bool(self.database) or self.server == other.server)
        return same and (self.schema, self.table) == (other.schema, other.table)

    def may_be(self, other: "Place") -> bool:
        """Where a database has no name, it is enough that the server, or a schema of the site's own, agrees."""
        if self.database and other.database:
            return self.is_same(other)
        is_untold = not (self.server or self.database) or not (other.server or other.database)
        is_near = is_untold or self.server == other.server or self.schema != DEFAULT_SCHEMA
        return is_near and (self.schema, self.table) == (other.schema, other.table)


class Connection:
    """A connection manager. One that the package does not define has no settings."""

    def __init__(self, element: Element | None = None) -> None:
        self.element = Element("ConnectionManager") if element is None else element
        self.name = setting(self.element, "ObjectName")
        self.kind = setting(self.element, "CreationName").lower()
        inner = self.element.find("ObjectData/*")
        self.details = self.element if inner is None else inner

    def value(self, name: str, evaluation: Evaluation) -> str:
        """A setting, or what an expression puts in its place."""
        expression = property_expressions(self.element).get(name)
        return evaluation.expression(expression, self.name) if expression else setting(self.details, name)

    def part(self, names: str, address: str | None = None) -> str:
        """One `name=value` of the connection string."""
        found = re.search(
            rf"(?i)(?:^|;)\s*(?:{names})\s*=([^;]*)", address or setting(self.details, "ConnectionString")
        )
        return found[1].strip(" \"'") if found else ""

    @property
    def dialect(self) -> str | None:
        spelled = f"{self.kind} {self.part('provider|driver')}".lower()
        return next((dialect for dialect, signs in _PROVIDERS.items() if re.search(signs, spelled)), None)

    @property
    def database(self) -> tuple[str, str]:
        """Its server and its name, as far as the package tells them."""
        server = self.part("data source|server|dsn").lower() or self.name.lower()
        return "" if server in _THIS_SERVER else server, self.part("initial catalog|database").lower()

    def place(self, table: exp.Table) -> Place:
        server, database = self.database
        schema = (table.db or DEFAULT_SCHEMA).lower()
        return Place(server, table.catalog.lower() or database, schema, table.name.lower())

    def place_named(self, text: str) -> Place:
        try:
            if text.strip() and UNKNOWN not in text:
                return self.place(exp.to_table(text, dialect="tsql"))
        except SqlglotError:
            pass
        raise UnreadableError("the destination's table is not named, or only while the package runs.")
