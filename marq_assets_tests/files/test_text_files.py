import csv
import io
import json
import random
from datetime import date
from decimal import Decimal

import pytest

from marq_assets.files import delimited
from marq_assets.sources.base import KEY_HASH, MATCHES, RAW_ROW, ROW_HASH, MissingTableError, TransientError

SELECT = "select id, name, hired, pay from people"
TYPES = {"hired": "date", "pay": "decimal(8,2)"}
CLEAN = 'id,name,hired,pay\n0042,José,2021-03-25,1250.50\n7,"Lee, Ann",2020-11-02,\n'
ROWS = [("0042", "José", date(2021, 3, 25), Decimal("1250.50")), ("7", "Lee, Ann", date(2020, 11, 2), None)]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN.replace("id", '"id"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "title": '"Staff" by name; all, really\nRun by:,name\n\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,,,\n"),
    "headings": CLEAN.replace("id,name", " ID , Name "),
    "other headings": CLEAN.replace("pay\n", "pay,x,X,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("pay,", "pay"),
    "short line": CLEAN.replace(",\n", "\n"),
    "spaced": 'id, name, hired, pay\n0042, José, 2021-03-25, 1250.50\n7, "Lee, Ann", 2020-11-02, \n',
    "spaced but for quotes": 'id, name, hired, pay\n0042, José, 2021-03-25, 1250.50\n7,"Lee, Ann", 2020-11-02,\n',
    "german": 'sep=;\nid;name;hired;pay\n0042;José;25.03.2021;1.250,50\n7;Lee, Ann;02.11.2020;""\n',
    "american": "pay|id|name|hired\n1,250.50|0042|José|3/25/2021 12:00:00 AM\n |7|Lee, Ann|11/2/2020 0:00\n",
    "management studio": "id\tname\thired\tpay\n--\t----\t-----\t---\n0042\tJosé\t2021-03-25 00:00:00.000\t1250.5000\n"
    "7\tLee, Ann\t2020-11-02 00:00:00.000\tNULL\n\n(2 rows affected)\n\nCompletion time: 2024-01-02T03:04:05-06:00",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_rows_however_it_was_saved(extracts, way):
    read = extracts.write(SAVED[way]).read(SELECT, **TYPES)
    assert (read.rows, read.reasons) == (ROWS, [])
    assert read.frame.select(KEY_HASH, ROW_HASH, MATCHES).rows() == [(None, None, 1)] * 2


def test_any_text_survives_any_separator_and_batch_boundary(extracts, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 500)
    dice = random.Random(3)
    rows = [
        (str(n), *("".join(dice.choices('a ,;\t"\r\n\\é\0', k=dice.randint(0, 6))) for _ in "ab")) for n in range(1200)
    ]
    for separator in ",;\t|":
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([("id", "a", "b"), *rows])
        read = extracts.write(text.getvalue()).read("select id, a, b from people")
        assert read.rows == sorted((tuple(cell or None for cell in row) for row in rows), key=repr)


def test_text_stays_as_written(extracts):
    extracts.write('id, name\n1, Ann \n2,NULL\n3,5" disk\n4, \n')
    assert extracts.read("select id, name from people").rows == [
        ("1", " Ann "),
        ("2", "NULL"),
        ("3", '5" disk'),
        ("4", " "),
    ]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_another_encoding_is_a_setting_that_the_error_names(extracts, encoding, line):
    extracts.write(CLEAN.encode(encoding))
    assert f"people.csv, line {line} is not utf-8. Set `encoding`" in extracts.refusal(SELECT)
    assert extracts.read(SELECT, source=f'encoding = "{encoding}"', **TYPES).rows == ROWS
    assert extracts.read(SELECT, f'encoding = "{encoding}"', 'encoding = "ascii"', **TYPES).rows == ROWS


def test_a_separator_can_be_given(extracts):
    assert extracts.write("id~name\n1~a,b\n").read("select id, name from people", 'separator = "~"').rows == [
        ("1", "a,b")
    ]
    assert "one character" in extracts.refusal(header='separator = "~~"')
    assert "unknown" in extracts.refusal(header='encoding = "klingon"')


@pytest.mark.parametrize("rest", ["4,Di\n", '4,"Di"\n'])
def test_a_quote_never_closed_fails_with_its_line(extracts, rest):
    extracts.write('Title\nid,name\n1,"two\nlines"\n3,"Cy\n' + rest)
    assert "people.csv, line 5 has a quote that is not closed" in extracts.refusal()


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("id,name,note\n1,Ann,\n2,Lee, Bo,x\n", ("2",)),
        ("id,name,note\n1,Ann,\n2,Lee, Bo,\n", ("2",)),
        ("name,id,note\nAnn,1,\nLee, Bo,2,x\n", None),
        ("id,name,note\n1,Ann,\nLee, Bo,x,y\n", None),
    ],
)
def test_a_line_with_a_cell_too_many_is_set_aside(extracts, text, key):
    read = extracts.write(text).read("select id, name from people")
    assert (read.rows, read.keys_aside) == ([("1", "Ann")], [key])
    assert read.reasons == ["people.csv, line 3: 4 cells for 3 headings"]
    assert json.loads(read.frame[RAW_ROW].drop_nulls()[0]) == {"cells": text.splitlines()[2].split(",")}


def test_a_file_that_breaks_off_gives_no_ground_for_deletes(extracts):
    read = extracts.write("id,name,pay\n1,Ann,5\n2,B").read("select id, name, pay from people")
    assert (read.rows, read.keys_aside) == ([("1", "Ann", "5")], [None])
    assert "line 3: the file breaks off" in read.reasons[0]


def test_a_value_that_does_not_fit_spoils_only_its_row(extracts):
    read = extracts.write("id,pay\n1,12.345\n2,12.34\nTotal,24.68\n").read(
        "select id, pay from people", id="int", pay="decimal(6,2)"
    )
    assert (read.rows, read.keys_aside) == ([(2, Decimal("12.34"))], [("1",), None])
    assert read.reasons[0] == "pay: '12.345' does not fit decimal(6, 2)"


def test_missing_and_repeated_columns_are_named(extracts):
    extracts.write("id,nme,x,x\n1,a,b,c\n")
    assert "`name`. Did you mean `nme`?" in extracts.refusal("select id, name as name from people")
    assert "`x` more than once" in extracts.refusal("select id, x from people")
    assert "`id`" in extracts.write("1,a\n2,b\n").refusal()


def test_a_file_is_found_in_any_case_and_never_picked_from_two(extracts):
    assert extracts.write("id\n1\n", "People.TXT").read().rows == [("1",)]
    assert "People.TXT, people.csv" in extracts.write("id\n2\n").refusal()
    for name in ('"people.csv"', "people.csv", "'people.csv'"):
        assert extracts.read(f"select people.id from {name}").rows == [("2",)]


def test_a_missing_file_is_a_missing_table_and_an_empty_one_is_not(extracts):
    with pytest.raises(MissingTableError, match=r"Save people\.xls in"):
        extracts.write("<html>", "people.xls").read()
    assert "is empty" in extracts.write("").refusal()
    assert "no headings" in extracts.write("\n\n").refusal()
    assert extracts.write("id,name").read().rows == []


def test_a_file_that_grows_during_the_read_is_worth_another_try(extracts, monkeypatch):
    batches = delimited.DelimitedFile.batches

    def while_it_is_written(self, columns):
        yield from batches(self, columns)
        extracts.write("id\n1\n2\n")

    monkeypatch.setattr(delimited.DelimitedFile, "batches", while_it_is_written)
    with pytest.raises(TransientError, match="changed while it was read"):
        extracts.write("id\n1\n").read()


def test_limits_of_size(extracts, monkeypatch):
    assert "2,001 columns" in extracts.write("id" + ",x" * 2000).refusal()
    assert len(extracts.write("id\n" + "x" * 2_000_000).read().rows[0][0]) == 2_000_000
    monkeypatch.setattr(delimited.DelimitedFile, "most_bytes", 1_000_000)
    assert "has 2 MB, and marq reads at most 1" in extracts.refusal()


def test_the_catalogue_lists_files_and_their_headings(extracts):
    extracts.write("Staff list\n\nID;Full  Name;x;x\n1;a;b;c\n2;a;b;c\n").write("", "~$open.xlsx").write("", "a.pdf")
    source, _ = extracts.open()
    assert source.table_names() == ["people"]
    assert [(c.name, str(c.type)) for c in source.catalogue("PEOPLE").columns] == [
        ("ID", "varchar"),
        ("Full Name", "varchar"),
    ]


def test_a_file_without_headings_gets_them_from_the_settings(extracts):
    extracts.write("Staff; all\n1;a\n2;b;c\n3;d\n", "people.out")
    read = extracts.read("select id, v from people.out", 'headings = ["ID", "v"]\nskip = 1')
    assert (read.rows, read.reasons) == ([("1", "a"), ("3", "d")], ["people.out, line 3: 3 cells for 2 headings"])
    assert extracts.read("select id, v from people.out", "widths = { id = 2, v = 3 }\nskip = 3").rows == [("3;", "d")]


def test_a_pattern_reads_several_files_as_one(extracts):
    extracts.write("id,v\n1,a\n", "p_1.csv").write("v;id\nb;2\nc;3;x\n", "P_2.CSV").write("id\n9\n", "q.csv")
    read = extracts.read('select id, v, filename from "p_*.csv"')
    assert read.rows == [("1", "a", "p_1.csv"), ("2", "b", "P_2.CSV")]
    assert read.reasons == ["p_*.csv, line 3: 3 cells for 2 headings (in P_2.CSV)"]
    assert "q.csv matches `*.csv`, but has no columns `v`" in extracts.refusal('select id, v from "*.csv"')
    assert "no file" in extracts.refusal('select id from "z*.csv"')
