"""Tables and columns that take over an old name, and tables that are someone else's."""

import pytest

from marq_assets.project.errors import ProjectError


def star(site, staged="st.dept", name="name", dimension="dm.dim_dept", **renames):
    for file in site.root.glob("sql/*/*.sql"):
        file.unlink()
    renamed = {name: "name"} if name != "name" else None
    site.stage(staged, f"select id, name as {name} from dept", renamed=renamed, renamed_from=renames.get("was"))
    site.model(
        dimension,
        f"select id, {name} from {staged}",
        "dimension",
        key="id",
        renamed=renamed,
        renamed_from=renames.get("dim"),
    )
    site.model(
        "dm.fact", f"select id from {staged}", "fact", key="id", lookups={"k": {"dimension": dimension, "on": "id"}}
    )
    return site


def test_history_and_numbers_follow_a_rename_and_no_version_opens(site):
    site.source("create table dept (id integer, name varchar); insert into dept values (5, 'a'), (6, 'gone')")
    star(site).run()
    site.source(
        "insert into dept values (1, 'b'); update dept set name = 'A' where id = 5; delete from dept where id = 6"
    )
    site.run()
    history = site.bag("select id, name, psa_valid_from, psa_valid_to from st_psa.dept")
    members = site.bag("select dept_key, id, name, deleted_at from dm.dim_dept")

    for _ in range(2):
        night = star(site, "hr.unit", "title", "org.dim_unit", was="st.dept", dim="dm.dim_dept").run()
        assert {night.counts(table) for table in night} == {(0, 0, 0)}
        assert site.bag("select id, title, psa_valid_from, psa_valid_to from hr_psa.unit") == history
        assert site.bag("select unit_key, id, title, deleted_at from org.dim_unit") == members
    assert site.rows("select table_name from etl.deleted_keys") == [("hr.unit",)]
    with site.engine() as engine:
        assert set(map(str, engine.states())) == {"hr.unit", "org.dim_unit", "dm.fact"}
    site.source("update dept set name = 'c' where id = 1")
    assert site.run().counts("hr.unit") == (0, 1, 0)


def test_a_rename_that_comes_too_late_is_refused_and_status_names_the_stranded_table(embedded, marq):
    site = embedded
    site.source("create table dept as select 1 as id, 'a' as name")
    star(site).run()
    star(site, "st.unit").run()
    assert "st.dept is stored, but has no file" in marq(site, "status").err
    assert "marq drop st.unit" in star(site, "st.unit", was="st.dept").attempt().errors
    assert site.value("select count(*) from st_psa.dept") == 1


def test_any_change_in_an_external_table_reaches_its_readers(site):
    site.edit('create schema ext; create table ext.rate ("Code" varchar(9), rate decimal(6, 2), other integer)')
    site.edit("insert into ext.rate values ('a', 1, 0), ('b', 2, 0)")
    site.model("ext.rate", "select code, rate from ext.rate", "external", key="code")
    site.model("dw.r", "select code, rate * 2 as twice from ext.rate", key="code", slice="code")
    site.run()
    site.edit("update ext.rate set other = 1")
    assert site.run().load("dw.r").method == "none"
    site.edit("update ext.rate set rate = 3 - rate")
    site.run("dw.r")
    assert site.rows("select code, twice from dw.r order by code") == [("a", 4), ("b", 2)]

    site.model("ext.rate", "select code, rat from ext.rate", "external")
    site.model("dw.r", "select code from ext.rate", key="code")
    assert "Did you mean `rate`?" in site.attempt().errors
    site.model("ext.rate", "select 'x' as code", key="code")
    assert "marq did not create it" in site.attempt().errors
    assert site.value("select count(*) from ext.rate") == 2


def test_an_external_file_only_lists_columns(embedded):
    embedded.model("ext.rate", "select code from ext.rate where code > 1", "external")
    with pytest.raises(ProjectError, match="only lists its columns"):
        embedded.run()


def test_a_column_may_go_back_and_forth_and_its_old_name_be_used_again(embedded):
    site = embedded
    site.source("create table t as select 1 as id, 5 as x, 6 as y")
    site.stage("st.new", "select id, x as b, y as a from t", renamed={"b": "a"})
    for name, old in (("a", None), ("b", "a"), ("a", "b"), ("b", "a")):
        site.stage("st.t", f"select id, x as {name} from t", renamed=old and {name: old})
        site.run()
    assert site.rows("select id, b from st_psa.t") == site.rows("select id, b from st_psa.new") == [(1, 5)]


def test_a_late_mask_and_forget_reach_what_was_frozen_under_old_names(embedded, marq):
    site = embedded
    site.source("create table t as select 'E' || i as id, 'SECRET' || i as ssn from range(1, 4) r (i)")
    site.stage("st.t", "select id, ssn from t")
    site.model("dm.dim_p", "select id, ssn from st.t", "dimension", key="id")
    site.run()
    assert marq(site, "freeze", "fall", "--as-of", site.now).status == 0
    site.source("delete from t where id = 'E1'")
    site.run()
    (site.root / "sql/dm/dim_p.sql").unlink()
    renamed = {"pid": "id", "nid": "ssn"}
    site.stage("st.t", "select id as pid, ssn as nid from t", key="pid", renamed=renamed, mask={"nid": "last4"})
    site.model(
        "dm.dim_q", "select pid, nid from st.t", "dimension", key="pid", renamed=renamed, renamed_from="dm.dim_p"
    )
    site.run()
    assert site.rows("select nid from dm.dim_q where pid = 'E1'") == [("RET1",)]
    marq(site, "forget", "--column", "pid", "E1", "--yes")
    assert site.rows("select id, ssn from fall_dm.dim_p where id is not null order by id") == [
        ("E2", "RET2"),
        ("E3", "RET3"),
    ]
