"""The fixtures for real servers, as far as they can be tried without one."""

from marq_assets_tests.servers import MirroredSite


def test_a_mirrored_source_follows_a_tests_statements(postgres, tmp_path):
    site = MirroredSite(tmp_path, postgres.new_database())
    site.source("create table t as select n::int as id, 1.5::decimal(4, 1) as val from range(3) as g (n)")
    site.stage("st.t", "select id, val from t")
    assert site.run().counts("st.t") == (3, 0, 0)
    site.source("update t set val = 2 where id = 0; delete from t where id = 1")
    assert site.run().counts("st.t") == (0, 1, 1)
    site.clear()
    assert "does not exist" in site.attempt().errors
