import pytest

from marq_assets_tests.harness import Site


@pytest.fixture(params=["duckdb", pytest.param("postgres", marks=pytest.mark.promise)])
def legacy(request, tmp_path):
    if request.param == "duckdb":
        return Site(tmp_path)
    return Site(tmp_path, warehouse=request.getfixturevalue("postgres").new_database())


def test_an_external_tables_file_comes_from_the_warehouses_catalogue(legacy, marq):
    legacy.edit('create schema old; create table old."Budget" ("Dept" text, "order" int, ssn text)')
    legacy.edit("""insert into old."Budget" values ('D', 5, '1'); create table old."a b" (id int)""")
    legacy.model("old.mine", "select 1 as id", key="id")
    legacy.run()
    assert marq(legacy, "add", "warehouse", "old.mine").status == 2
    ended = marq(legacy, "add", "warehouse", "OLD.*")
    assert ended.status == 1 and "old.a b cannot be a file's name" in ended.out
    assert legacy.project.table("old.budget").selected == ("dept", "order")
    legacy.model("dm.total", 'select dept, sum("order") as total from old.budget group by dept', key="dept")
    assert marq(legacy, "plan").status == 0
    legacy.run()
    assert legacy.rows("select dept, total from dm.total") == [("D", 5)]
