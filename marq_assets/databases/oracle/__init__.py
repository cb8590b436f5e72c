"""Oracle, as a source."""

from marq_assets.databases.base import Database
from marq_assets.databases.oracle.dialect import OracleDialect
from marq_assets.databases.oracle.samples import SAMPLES
from marq_assets.databases.oracle.source_sql import OracleSourceSql
from marq_assets.sources.sql.session import Address, Session


class Oracle(Database):
    schemes = ("oracle",)
    dialect = OracleDialect()
    source_sql = OracleSourceSql(dialect)
    samples = SAMPLES

    def session(self, address: Address) -> Session:
        from marq_assets.databases.oracle.session import OracleSession

        return OracleSession(address, self.source_sql)
