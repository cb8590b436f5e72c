import pytest

from marq_assets.project.errors import ProjectError

SETTINGS = 'mask_key = "k"\nsensitive = ["national_id", "*SSN*"]'


@pytest.mark.parametrize(
    "select",
    [
        "select id, national_id as x from t",
        'select id, t."National ID" as x from t',
        "select id, upper(trim(t.Spouse_SSN)) || '-' as x from t",
        "with a as (select id, ssn as b from t), c (id, d) as (select id, b from a) select id, d as x from c",
        "select id, b as x from (select id, ssn from t) as a (id, b)",
        "select id, name as x from t union all select id, ssn from u",
        "select id, x from (select id, name as x from t union all select id, ssn from u) as a",
        "select id, (select max(ssn) from u where u.id = t.id) as x from t",
        "select id, x from t, unnest([ssn]) as u (x)",
        "select id, x from (select * replace (ssn as x) from t) as a",
    ],
)
def test_a_sensitive_column_needs_a_mask_under_any_alias(embedded, select):
    embedded.settings = SETTINGS
    embedded.stage("s.t", select)
    with pytest.raises(ProjectError, match=r"sql/s/t.sql: .* is listed as `sensitive`.* add x = "):
        _ = embedded.project
    embedded.stage("s.t", select, mask={"x": "hash"})
    assert embedded.project.table("s.t").selected == ("id", "x")


def test_a_sensitive_column_may_join_and_filter_and_a_mask_must_be_able_to_work(embedded):
    embedded.settings = SETTINGS
    select = "select id, ssn is null as unknown, name as ssn_holder from t join u using (ssn) where ssn <> ' '"
    embedded.stage("s.t", select)
    assert embedded.project.table("s.t").selected == ("id", "unknown", "ssn_holder")
    for settings, header, told in (
        (SETTINGS, {"mask": {"a": "hash"}}, "as `b`, in the clear"),
        ("", {"mask": {"a": "hash"}}, "needs a key"),
        ("", {"mask": {"a": "last4"}, "year": "a"}, "`year` names `a`, which is masked"),
    ):
        embedded.settings = settings
        embedded.stage("s.t", "select id, ssn as a, ssn as b from t", **header)
        with pytest.raises(ProjectError, match=told):
            _ = embedded.project
