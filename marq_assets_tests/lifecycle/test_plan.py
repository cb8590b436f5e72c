"""`marq plan`, and the compile step."""

import json
import re
from contextlib import closing
from functools import partial

import pytest

from marq_assets.engine import Engine
from marq_assets.engine.connections import open_in_memory, open_source
from marq_assets.lifecycle.plan import plan
from marq_assets.onboarding.new_project import create_project

STAGED = "select id, name, born, pay from t"


def star(site):
    site.source("""
        create table t (id integer, name varchar(20), born date, pay decimal(9, 2), grade integer);
        insert into t values (1, 'Ann', date '1990-01-01', 10, 3)""")
    site.stage("s.t", STAGED)
    site.model("m.dim_person", "select id, name from s.t", "dimension", key="id")
    site.model("m.ages", "select id, year(born) as born_in, pay from s.t", "view")
    lookups = {"person_key": {"dimension": "m.dim_person", "on": "id"}}
    checks = {"logged": "select table_name from etl.load_log, m.fact where rejected > id"}
    site.model("m.fact", "select * from m.ages", "fact", key="id", lookups=lookups, checks=checks)
    return site


def planned(marq, site, *arguments, status=0):
    ended = marq(site, "plan", "--json", *arguments)
    assert ended.status == status, ended.err
    return {change.pop("table"): change for change in json.loads(ended.out)["tables"]}


def test_an_edit_is_named_with_its_columns_and_what_follows_it(site, marq):
    assert {change["change"] for change in planned(marq, star(site)).values()} == {"new"}
    with site.engine(read_only=True) as engine:
        assert not engine.states()
    site.run()
    assert "No file differs" in marq(site, "plan").out
    site.model("m.ages", "select id, cast(pay as decimal(12, 3)) as pay, born from s.t", "view")
    changes = planned(marq, site)
    columns = {
        "added": {"born": "date"},
        "removed": ["born_in"],
        "retyped": {"pay": ["decimal(9, 2)", "decimal(12, 3)"]},
    }
    assert list(changes) == ["m.ages", "m.fact"]
    assert (columns | {"change": "edited"}).items() <= changes["m.ages"].items()
    assert (columns | {"change": "recomputed", "because": ["m.ages"]}).items() <= changes["m.fact"].items()

    site.stage("s.t", "select id, name, born, pay, grade from t")
    changes = planned(marq, site, "--select", "s.t,m.dim_person")
    assert [(c["change"], c["added"], c["retyped"]) for c in changes.values()] == [
        ("edited", {"grade": "integer"}, {}),
        ("recomputed", {}, {}),
    ]
    site.model("m.ages", "select id, nmae from s.t", "view")
    ended = marq(site, "plan")
    assert ended.status == 2 and re.fullmatch(r"Error: sql/m/ages.sql: [^/]*nmae[^/]*", ended.err)


def test_what_would_fail_is_found_before_the_first_load(embedded, marq):
    site = star(embedded)
    site.model("bad.column", "select id, nmae from s.t", key="id")
    site.model("bad.follower", "select id, year(nmae) as y from bad.column", key="id")
    site.model(
        "bad.masked",
        "select id, date_part('year', x) as y, t.nmae from (select *, born + pay as x from s.t) as q, s.t",
        key="y",
    )
    site.model("bad.check", "select id from s.t", key="id", checks={"odd": "select 1 from bad.check where idd < 0"})
    site.model("bad.grouping", "select id, name from s.t group by id", key="id")
    site.model("typed.year", "select id, year(name) as y from s.t", key="id")
    lookups = {"person_key": {"dimension": "m.dim_person", "on": "name"}}
    site.model("typed.lookup", "select name from s.t", "fact", key="name", lookups=lookups)
    site.stage("typed.staged", "select id, nmae from t")
    site.model("m.numbers", f"select * from (select count(*) as n from read_text('{__file__}')) as q", key="n")
    site.stage("s.optional", "select id from absent", optional=True)
    site.settings = 'mask_key = "${UNSET}"'
    site.stage("s.masked", "select id, name from t", mask={"name": "hash"})

    def failing():
        ended = marq(site, "plan")
        assert ended.status == 2 and "nmae" in ended.err and "idd" in ended.err
        return set(re.findall(r"Error: sql/(\S+)\.sql", ended.err)), ended.err

    by_name = {"bad/column", "bad/masked", "bad/check", "bad/grouping"}
    assert failing()[0] == by_name | {"typed/year", "typed/lookup", "typed/staged"}
    site.sources["SRC"]["url"] = "duckdb:///gone.duckdb"
    files, told = failing()
    assert files == by_name and told.count("SRC was not asked") == 1
    assert sorted(path.name for path in site.root.iterdir()) == ["marq.toml", "sql", "src.duckdb"]


def test_a_dry_run_compiles_too(embedded, marq):
    star(embedded).model("m.wrong", "select id, nmae from s.t", key="id")
    ended = marq(embedded, "run", "--dry-run")
    assert ended.status == 2 and "nmae" in ended.err


def test_a_granted_reader_of_a_protected_table_is_warned_of(embedded, marq):
    site = star(embedded)
    site.warehouse_url = "postgresql://127.0.0.1/unused"
    site.settings = '[grants]\n"m.*" = ["reports"]'
    site.model("sec.logins", "select name as login, id from s.t", key="id")
    site.model(
        "m.pay", "select id, pay from s.t", key="id", row_access={"table": "sec.logins", "login": "login", "on": "id"}
    )
    site.model("m.copy", "select id, pay from m.pay", key="id")
    with closing(open_in_memory(site.project)) as warehouse:
        (warning,) = plan(Engine(site.project, warehouse, print, partial(open_source, site.project))).warnings
    assert "m.copy" in warning and "m.pay" in warning


@pytest.mark.promise
def test_renames_and_what_the_stored_tables_refuse(embedded, marq):
    site = star(embedded)
    site.stage("s.old", "select id, name, grade from t")
    site.stage("s.empty", "select id from t where id < 0")
    site.stage("s.optional", "select id from absent", optional=True)
    site.run()
    (site.root / "sql/s/old.sql").unlink()
    site.stage("s.new", "select id, name, grade from t")
    site.stage("s.other", "select id, pay from t")
    changes = planned(marq, site)
    assert changes["s.old"]["change"] == "no file" and not changes["s.other"]["advice"]
    assert 'renamed_from = "s.old"' in changes["s.new"]["advice"]

    site.stage("s.new", "select id, name, grade as level from t", renamed_from="s.old")
    changes = planned(marq, site)
    assert "s.old" not in changes and 'level = "grade"' in changes["s.new"]["advice"]
    renamed = {"level": "grade", "no": "id"}
    site.stage("s.new", "select id as no, name, grade as level from t", "no", renamed_from="s.old", renamed=renamed)
    change = planned(marq, site)["s.new"]
    assert (change["change"], change["renamed"], change["added"], change["removed"]) == ("renamed", renamed, {}, [])
    site.run()
    assert not planned(marq, site)
    site.stage("s.t", STAGED, checks={"paid": "select id from s.t where pay is null"})
    assert list(planned(marq, site)) == ["s.t"]

    site.stage("s.t", STAGED, key=["id", "born"])
    site.stage("s.other", "select id, cast(pay as varchar) as pay from t")
    site.model("m.dim_person", "select id, name from s.t", "dimension", key="name")
    site.model("s.new", "select 1 as id", key="id")
    ended = marq(site, "plan")
    refused = set(re.findall(r"Error: sql/(\S+)\.sql", ended.err))
    assert ended.status == 2 and refused == {"s/t", "s/other", "m/dim_person", "s/new"}


@pytest.mark.promise
def test_the_shipped_files_compile_with_no_source_and_no_warehouse(embedded, marq):
    create_project(embedded.root, empty=False)
    embedded.settings = "[vars]\npayroll_start = 2020-01-01"
    embedded.sources["SRC"]["serves"] = sorted(embedded.project.unserved)
    assert len(planned(marq, embedded)) == len(list(embedded.root.glob("sql/*/*.sql")))
