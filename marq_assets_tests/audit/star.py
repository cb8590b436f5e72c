"""A small project with a table of each kind, and ways to see all that its warehouse holds."""

from collections import Counter

from marq_assets.project.names import TableName
from marq_assets.warehouse.syntax import relation


def build(site):
    site.source(
        "create table person (emplid text, effdt date, name text, boss text); "
        "create table pay (id int, emplid text, paid_on date, amount decimal(10, 2)); "
        "insert into person values ('E1', '2020-01-01', 'Ada', null), ('E2', '2020-01-01', 'Bob', 'E1'), "
        "('E2', '2023-01-01', 'Rob', 'E1'), ('E3', '2020-01-01', 'Cy', 'E2'), ('E3', '2024-06-03', 'Cyd', 'E2'); "
        "insert into pay values (1, 'E1', '2022-05-01', 10), (2, 'E2', '2022-05-01', 20), (3, 'E2', '2024-05-01', 30), "
        "(4, 'E3', '2024-05-01', 40), (null, 'E1', null, null)"
    )
    site.stage("st.person", "select emplid, effdt, name, boss from person", ["emplid", "effdt"])
    site.stage("st.pay", "select id, emplid, paid_on, amount from pay", year="paid_on")
    site.model(
        "dm.dim_person",
        "select emplid, effdt, name, boss from st.person",
        "dimension",
        key="emplid",
        effective="effdt",
        slice="emplid",
    )
    site.model(
        "dm.fact_pay",
        "select id, emplid, paid_on, amount from st.pay",
        "fact",
        key="id",
        year="paid_on",
        slice="emplid",
        lookups={"person_key": {"dimension": "dm.dim_person", "on": ["emplid"], "at": "paid_on"}},
    )
    site.model(
        "olap.total",
        "select emplid as payee, sum(amount) as amount, current_date as stated_on from dm.fact_pay group by emplid",
        key="payee",
        export="out/total.csv",
    )
    site.model("olap.names", "select emplid, name from dm.dim_person where is_current = 1", "view")
    return site


def everything(site):
    """The rows of every table and view, marq's own bookkeeping too."""
    own = "table_schema not in ('information_schema', 'pg_catalog', 'public', 'sys') and table_type not like '%TEMP%'"
    with site.engine() as engine:
        rows = lambda query: engine.warehouse.rows(*site.spelled(query))  # noqa: E731
        names = rows(f"select table_schema, table_name from information_schema.tables where {own}")
        return {
            f"{schema}.{table}": Counter(rows(f"select * from {relation(TableName(schema, table))}"))
            for schema, table in names
        }


def models(site, prefix=""):
    """Each model's rows, less who loaded them and when."""
    with site.engine() as engine:
        found = {}
        for name, table in engine.project.tables.items():
            if table.kind not in ("stage", "procedure"):
                columns = ", ".join(f'"{c}"' for c in table.columns if c not in ("last_loaded", "modified_by_user"))
                found[str(name)] = Counter(
                    engine.warehouse.rows(*site.spelled(f"select {columns} from {prefix}{name}"))
                )
        return found
