import pytest


@pytest.mark.parametrize(
    "sql",
    [
        "select a > 1 as b from t",
        "select a from t limit 1",
        "select greatest(a, b) from t",
        "select datetrunc(month, d) from t",
        "select true",
        "select * from a asof join b on a.t >= b.t",
    ],
)
def test_what_sql_server_2019_lacks_is_reported(scriptdom, sql):
    assert scriptdom(sql)


def test_parameters_and_names_before_parentheses_pass(scriptdom):
    sql = "create table t (a nvarchar(5)); insert into dbo.t (a) values (?); select len('? true'), [true] from t"
    assert scriptdom(sql) == []
