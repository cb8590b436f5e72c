import subprocess
import sys

import duckdb
import pytest

from marq_assets.engine.publishing import published_tables
from marq_assets.project.errors import ProjectError

READER = """
import duckdb, sys
copy = duckdb.connect(sys.argv[1], read_only=True)
for _ in sys.stdin:
    print(copy.execute("select n from dm.total").fetchone()[0], flush=True)
"""


def publishing(site, **setting):
    site.warehouse_settings = {"publish": {"path": "bi/reports.duckdb", "tables": ["dm.*"]} | setting}
    site.stage("s.t", "select id from t")
    site.stage("s.other", "select id from other")
    site.model(
        "dm.t", "select id from s.t", key="id", checks={"c": {"sql": "from dm.t where id = 13", "severity": "error"}}
    )
    site.model("dm.total", "select count(*) as n from dm.t", "view")
    return site


def test_a_reader_holds_one_whole_night_while_the_next_is_loaded(embedded):
    site, path = publishing(embedded), embedded.root / "bi/reports.duckdb"
    site.source("create table t as select 1 as id; create table other as select 1 as id")

    def published():
        with duckdb.connect(path, read_only=True) as copy:
            assert copy.execute("select table_name from duckdb_tables() order by 1").fetchall() == [("t",), ("total",)]
            return copy.execute("select n from dm.total").fetchone()[0]

    site.run()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", READER, path], **pipes) as reader:
        reader.stdin.write("\n")
        assert reader.stdout.readline() == "1\n"
        site.source("insert into t values (2); drop table other")
        assert "s.other" in site.attempt().errors
        assert (reader.communicate("\n")[0], published()) == ("1\n", 2)

    site.source("insert into t values (13); create table other as select 1 as id")
    assert "dm.t" in site.attempt().errors
    site.run("s.other")
    assert published() == 2
    site.source("update t set id = 3 where id = 13")
    site.run()
    assert (published(), [file.name for file in path.parent.iterdir()]) == (3, [path.name])


def test_publish_overwrites_nothing_else(embedded):
    for setting, told in (
        ({"path": "warehouse.duckdb"}, "overwrite the warehouse"),
        ({"path": "./src.duckdb"}, "or a source"),
        ({"path": "marq.toml"}, "which is no database"),
        ({"tables": ["dm.totl"]}, "Did you mean `dm.total`"),
        ({"tables": ["dm"]}, "for a whole schema"),
    ):
        with pytest.raises(ProjectError, match=told):
            published_tables(publishing(embedded, **setting).project)
