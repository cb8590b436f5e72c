"""What a night's file does to the warehouse."""

import pytest

from marq_assets_tests.harness import Site

TABLE = "hr.people"
FIRST = "id,code,hired,pay\n1,0042,2021-03-25,1250.50\n2,7,2020-11-02,20\n3,8,2019-01-05,30\n"


class Drop(Site):
    def declare(self, **fields):
        types = {"id": "int", "hired": "date", "pay": "decimal(6,2)"}
        self.stage(TABLE, "select id, code, hired, pay from people", types=types, **fields)

    def night(self, content):
        (self.root / "people.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return self.attempt()

    @property
    def pay(self):
        return dict(self.rows("select id, pay from hr.people where stage_deleteflag = 0"))

    @property
    def logged(self):
        return [reason for (reason,) in self.rows("select reason from etl.error_rows order by reason")]


@pytest.fixture
def drop(tmp_path):
    site = Drop(tmp_path)
    site.sources = {"SRC": {"path": ".", "retries": 0}}
    site.declare()
    assert site.night(FIRST).counts(TABLE) == (3, 0, 0)
    return site


def test_saving_the_file_in_another_locale_opens_no_version(drop):
    german = "\ufeffStaff\r\n\r\nPay;ID;Code;Hired\r\n1.250,5;1;0042;25.03.2021\r\n20;2;7;2.11.2020\r\n30;3;8;5.1.2019"
    night = drop.night(german)
    assert (night.errors, night.counts(TABLE), drop.logged) == ("", (0, 0, 0), [])
    assert drop.rows("select code from hr_psa.people order by id") == [("0042",), ("7",), ("8",)]


def test_bad_rows_are_logged_once_and_keep_their_last_good_version(drop):
    bad = "1,0042,2021-03-25,12.345\n2,7,2020-11-02,2,5\n"
    assert drop.night("id,code,hired,pay\n4,9,,40\n" + bad).counts(TABLE) == (1, 0, 1)
    assert drop.night("id,code,hired,pay\n" + bad + "4,9,,40\n").counts(TABLE) == (0, 0, 0)
    assert drop.pay == {1: 1250.5, 2: 20, 4: 40}
    assert drop.logged == ["pay: '12.345' does not fit decimal(6, 2)", "people.csv, line 4: 5 cells for 4 headings"]
    drop.night("id,code,hired,pay\n1,0042,2021-03-25,12.25\n2,7,2020-11-02,2.5\n")
    assert drop.pay == {1: 12.25, 2: 2.5}


@pytest.mark.parametrize("end", ["three,8,2019-01-05,30\n", "3,8,20"])
def test_an_unreadable_key_or_a_file_cut_short_records_no_deletes(drop, end):
    night = drop.night("id,code,hired,pay\n1,0042,2021-03-25,5\n" + end)
    assert (night.errors, drop.pay, len(drop.logged)) == ("", {1: 5, 2: 20, 3: 30}, 1)


def test_a_file_that_cannot_be_read_surely_changes_nothing(drop):
    changed = FIRST.replace("1250.50", "5")
    for content, cause in [
        (changed.replace(",7,", ',"7,'), "line 3"),
        (changed.replace(",7,", ",é,").encode("cp1252"), "`encoding`"),
        (changed.replace("2020-11-02", "06/07/2008"), "date_order"),
        (changed.replace("code", "kode"), "`code`"),
        (changed.replace("\n3,", "\n2,"), "Duplicate key"),
        ("id,code,hired,pay\n", "--allow-deletes"),
    ]:
        assert cause in drop.night(content).errors
    assert drop.pay == {1: 1250.5, 2: 20, 3: 30}


def test_a_missing_file_fails_unless_the_table_is_optional(drop):
    (drop.root / "people.csv").unlink()
    assert "no file `people`" in drop.attempt().errors
    drop.declare(optional=True)
    drop.run()
    assert drop.rows("select status from etl.load_log order by started_at") == [("ok",), ("failed",), ("skipped",)]
    assert len(drop.pay) == 3


def test_a_row_that_stops_matching_where_is_kept_as_it_is(drop):
    drop.declare(where="pay >= 10")
    assert not drop.night(FIRST.replace(",20\n", ",9\n") + "4,9,,1\n").errors
    assert drop.pay == {1: 1250.5, 2: 9, 3: 30}


def test_a_second_reading_is_told_only_by_a_load_that_changes_a_live_row(drop):
    two_ways = FIRST + '4,"a,,\nb,c",,5\n'
    assert drop.night(two_ways).load(TABLE).warnings == ()
    (warning,) = drop.night(two_ways.replace(",30", ",31")).load(TABLE).warnings
    assert "line 5 was read as one row over 2 lines" in warning


def test_rows_that_a_stray_quote_swallows_stay_live_in_a_keyless_table(drop):
    drop.stage("hr.codes", "select code from people", None, keyless=True)
    drop.run()
    night = drop.night(FIRST.replace("0042", '"0042').replace(",7,", ',7",'))
    assert (night.errors, night.counts("hr.codes"), night.counts(TABLE)) == ("", (0, 0, 0), (0, 0, 0))
