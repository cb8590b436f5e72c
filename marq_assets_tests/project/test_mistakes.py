"""A mistake in a project names its file, its cause and the likely cure."""

import pytest

from marq_assets.cli.main import main
from marq_assets.project.errors import ProjectError

STAGE = 'kind = "stage"\nsource = "src"\nkey = ["id"]'
TABLE = 'kind = "table"\nkey = ["id"]'
FACT = 'kind = "fact"\nkey = ["id"]\n[lookups]\nk = '
MISTAKES = {
    "a mistyped setting": (f'{STAGE}\nchanged_on = "at"', "select id, at from t", "Did you mean `changed_at`?"),
    "a mistyped kind": ('kind = "dimention"\nkey = ["id"]', "select 1 as id", "Did you mean `dimension`?"),
    "no kind": ('key = ["id"]', "select 1 as id", "`kind` is missing"),
    "no key": ('kind = "stage"\nsource = "src"', "select id from t", "`key` is missing"),
    "a key that is not selected": (STAGE, "select ids from t", "`key` names `id`, which the SELECT does not give"),
    "a star in a staged table": (STAGE, "select * from t", "Name the columns"),
    "an unknown table": (TABLE, "select id from st.peple", "unknown table `st.peple`. Did you mean `st.people`?"),
    "a table with no schema": (TABLE, "select id from people", "Did you mean `st.people`?"),
    "the history of a model": (TABLE, "select id from dm_psa.dim_person", "unknown table `dm_psa.dim_person`"),
    "a table that reads itself": (TABLE, "select id from dw.wrong", "cycle: dw.wrong reads dw.wrong"),
    "broken TOML": ("kind = stage", "select id from t", "not valid TOML"),
    "broken SQL": (TABLE, "select id from st.people where (", "line"),
    "two statements": (TABLE, "select 1 as id; select 2 as id", "one SELECT"),
    "no SELECT": (TABLE, "delete from st.people", "SELECT"),
    "a column with no name": (TABLE, "select id, id + 1 from st.people", "Give it one with AS"),
    "a column twice": (TABLE, "select id, name as id from st.people", "`id` is selected twice"),
    "an unset variable": (TABLE, "select $first_yaer as id", "first_year"),
    "the clock": (TABLE, "select id, now() as at from st.people", "differs on every run"),
    "an unknown type": (f'{STAGE}\n[types]\nid = "numbr"', "select id from t", "not a type that marq stores"),
    "a lookup with no date": (FACT + '{ dimension = "dm.dim_person", on = ["id"] }', "select 1 as id", "needs `at`"),
    "a lookup in a table": (FACT + '{ dimension = "st.people", on = ["id"] }', "select 1 as id", '"dimension"'),
}


@pytest.fixture
def site(embedded):
    embedded.stage("st.people", "select id, name, since from people")
    embedded.model("dm.dim_person", "select id, name, since from st.people", "dimension", key="id", effective="since")
    return embedded


def complaint(site):
    with pytest.raises(ProjectError) as raised:
        site.project  # noqa: B018
    return str(raised.value)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_in_a_table_file(site, mistake):
    header, select, told = MISTAKES[mistake]
    site.write("dw.wrong", header, select)
    assert complaint(site).startswith("sql/dw/wrong.sql")
    assert told in complaint(site)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("refresh_day = 3", "Did you mean `refresh_days`?"),
        ('timezone = "America/Chicgo"', "Did you mean `America/Chicago`?"),
        ('[tables."st.peple"]\nrefresh_days = 3', "Did you mean `st.people`?"),
        ('[tables."st.people"]\nrefresh = 3', "Did you mean `refresh_days`?"),
        ('[sources.NONE]\nschema = "x"', "either `url`"),
        ('[vars]\nwho = "${NOT_SET_ANYWHERE}"', "Set it in the environment or in .env"),
    ],
)
def test_in_the_settings(site, settings, told):
    site.settings = settings
    assert "marq.toml" in complaint(site)
    assert told in complaint(site)


def test_a_cycle_is_spelled_out_and_ends_a_run_with_status_2(site, capsys):
    site.model("dw.a", "select id from dw.b", key="id")
    site.model("dw.b", "select id from dw.a", key="id")
    complaint(site)
    with pytest.raises(SystemExit) as ended:
        main(["run", "--project", str(site.root)])
    told = capsys.readouterr().err
    assert ended.value.code == 2
    assert "dw.a reads dw.b reads dw.a" in told and "Traceback" not in told
    assert not (site.root / "warehouse.duckdb").exists()


def test_an_unserved_system_is_left_out_with_all_that_is_downstream(site):
    site.stage("st.other", "select id from other", source="elsewhere")
    site.model("dw.both", "select id from st.people join st.other using (id)", key="id")
    assert list(map(str, site.project.tables)) == ["st.people", "dm.dim_person"]
    assert list(site.project.unserved) == ["elsewhere"]


def test_a_file_saved_on_windows_reads_the_same(site):
    path = site.root / "sql/st/people.sql"
    before = site.project.table("st.people")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert site.project.table("st.people").version == before.version


def test_a_variable_is_always_a_value(embedded):
    text = "x'); drop table t; -- $first_year"
    embedded.settings = f'[vars]\nwho = "{text}"'
    embedded.model("dw.t", "select $who as who, '$who' as quoted, $first_year as since", key="who")
    embedded.run()
    assert embedded.rows("select who, quoted, since from dw.t") == [(text, "$who", 2020)]
