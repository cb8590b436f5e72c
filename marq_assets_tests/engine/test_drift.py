"""Columns that come, go and grow."""

import pytest

from marq_assets.project.names import TableName


@pytest.fixture
def loaded(site):
    site.source(
        "create table t (id int, code varchar(3), note text, day date); "
        "insert into t values (1, 'a', 'kept', '2020-01-01'), (2, 'b', null, '2023-01-01')"
    )
    site.stage("st.t", "select id, code, day from t", compare="keys", year="day", indexes=[["code"]])
    site.model("dw.all", "select * from st.t", key="id", slice="id")
    site.run()
    return site


def restage(site, columns, **header):
    site.stage("st.t", f"select {columns} from t", **{"compare": "keys", "year": "day", "indexes": [["id"]]} | header)
    return site.attempt()


def test_an_added_column_is_filled_and_null_opens_no_version(loaded):
    night = restage(loaded, "id, code, day, note")
    assert (night.errors, night.counts("st.t")) == ("", (0, 1, 0))
    assert "`note` was added" in night.check("st.t", "schema_drift").finding.message
    assert loaded.rows("select id, note from dw.all order by 1") == [(1, "kept"), (2, None)]
    assert loaded.run().check("st.t", "schema_drift").passed


def test_an_added_column_waits_for_the_years_that_were_not_run(loaded):
    loaded.stage("st.t", "select id, code, day, note from t", compare="keys", year="day")
    assert loaded.run(years=2023).counts("st.t") == (0, 0, 0)
    assert loaded.run().counts("st.t") == (0, 1, 0)


def test_removing_and_reordering_open_no_version_and_drop_no_history(loaded):
    assert restage(loaded, "day, id").counts("st.t") == (0, 0, 0)
    loaded.source("update t set day = '2021-01-01' where id = 1")
    loaded.run(full=True)
    assert loaded.rows("select id, code from st_psa.t order by id, psa_valid_from") == [(1, "a"), (1, None), (2, "b")]
    assert restage(loaded, "code, day, id").counts("st.t") == (0, 1, 0)


def test_a_widened_type_is_followed_with_indexes_in_place(loaded):
    loaded.edit("create index mine on st.t (id); create view st.report as select id, code from st.t")
    loaded.source(
        "alter table t alter id type bigint; alter table t alter code type varchar(60); alter table t alter "
        "day type timestamp; "
        "insert into t values (5000000000, 'much longer', null, '2024-01-01 10:00')"
    )
    assert loaded.run().counts("st.t") == (1, 0, 0)
    loaded.source("delete from t where id > 2")
    loaded.run()
    assert loaded.rows("select id, code from st_psa.t where psa_deleted_at is not null") == [
        (5_000_000_000, "much longer")
    ]
    assert loaded.value("select count(*) from st.report") == 3
    with loaded.engine() as engine:
        indexes = engine.warehouse.catalogue.index_names(TableName("st", "t"))
    assert "mine" in indexes and any(name.startswith("marq_") for name in indexes)


@pytest.mark.parametrize(
    ("columns", "header", "words"),
    [
        ("id, day as code, day", {}, ["`code`", "[types]"]),
        ("id, code, day", {"key": ["id", "code"]}, ["`key`", "marq rekey"]),
    ],
)
def test_another_type_or_key_is_refused_with_a_way_forward(loaded, columns, header, words):
    history = loaded.rows("select * from st_psa.t order by id")
    errors = restage(loaded, columns, **header).errors
    assert all(word in errors for word in words), errors
    assert restage(loaded, "id, code, day").errors == ""
    assert loaded.rows("select * from st_psa.t order by id") == history


def test_a_big_change_keeps_the_declared_index(embedded):
    embedded.source("create table t as select n as id, 0 as val from range(110000) as g (n)")
    embedded.stage("st.t", "select id, val from t", indexes=[["val"]])
    embedded.run()
    embedded.source("update t set val = 1")
    assert embedded.run().counts("st.t") == (0, 110_000, 0)
    assert embedded.rows("select expressions from duckdb_indexes() where table_name = 't'") == [("[val]",)]
