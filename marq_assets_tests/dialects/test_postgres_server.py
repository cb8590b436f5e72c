import psycopg


def test_databases_do_not_sort_text_by_its_bytes(postgres):
    with psycopg.connect(postgres.new_database()) as connection:
        assert connection.execute("""select 'a' < 'B', 'a' < 'B' collate "C" """).fetchone() == (True, False)
