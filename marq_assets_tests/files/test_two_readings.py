"""Quotes, line breaks, end marks and fixed widths: exact rows, or a message."""

import pytest

from marq_assets.files import delimited

TWO, THREE = "select id, v from people", "select id, v, w from people"
STRAY = 'id\tv\n1\t"Big Hall\n2\tb\n3\tpipe 5"\n4\td\n'


def test_a_quoted_cell_that_swallows_rows_is_not_trusted_unless_the_setting_says(extracts):
    read = extracts.write(STRAY).read(TWO)
    assert (read.rows, read.keys_aside) == ([("4", "d")], [None])
    assert "line 2" in read.warnings and 'quote = ""' in read.warnings
    assert extracts.read(TWO, 'quote = ""').rows == [("1", '"Big Hall'), ("2", "b"), ("3", 'pipe 5"'), ("4", "d")]
    assert extracts.read(TWO, "quote = '\"'").rows == [("1", "Big Hall\n2\tb\n3\tpipe 5"), ("4", "d")]
    assert 'quote = ""' in extracts.write('id\tv\n1\t"Big" Hall\n').refusal(TWO)
    assert "line 1" in extracts.write('id,v,"w\n1,a,b\n2,c,5"\n3,d,e\n').refusal(TWO)
    assert extracts.write("id,v\n1,'a,''b'\n").read(TWO, 'quote = "\'"').rows == [("1", "a,'b")]


def test_a_real_cell_with_line_breaks_loads_without_a_warning(extracts):
    read = extracts.write('id,v\n1,"one\ntwo"\n2,"1 High St\nLeeds, UK"\n3,c\n').read(TWO)
    assert (read.rows, read.warnings) == ([("1", "one\ntwo"), ("2", "1 High St\nLeeds, UK"), ("3", "c")], "")
    assert "line 4" in read.doubts


def test_an_escape_works_on_quotes_and_itself_and_leaves_paths_alone(extracts):
    extracts.write('id,v\n1,"say \\"hi\\" now"\n2,"a\\\\b\n\\"c\\\\"\n3,\\\\host\\new\n4,"C:\\new ""x"""\n5,\\"e\n')
    assert "escape" in extracts.refusal(TWO)
    values = [v for _, v in extracts.read(TWO, r"escape = '\'").rows]
    assert values == ['say "hi" now', 'a\\b\n"c\\', "\\\\host\\new", 'C:\\new "x"', '"e']
    extracts.write('id,v\n1,"a\\,b\n2,C:\\new\\\nline\n')
    assert extracts.read(TWO, "escape = '\\'\nquote = ''").rows == [("1", '"a,b'), ("2", "C:\\new\nline")]


@pytest.mark.parametrize(
    "broken", ["1,top\nfloor,x", "1,top\r7,x", "1,top\r\nfloor,x", "1,x,top\nfloor", "1,1 High St\nLeeds, UK,x"]
)
def test_the_pieces_of_a_row_with_a_bare_line_break_are_set_aside(extracts, broken):
    read = extracts.write(f"id,v,w\r\n{broken}\r\n2,b,y\r\n").read(THREE)
    assert (read.rows, read.keys_aside) == ([("2", "b", "y")], [None, None])


def test_a_piece_in_the_next_batch_still_holds_back_its_row(extracts, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_ROWS", 500)
    rows = "".join(f"{n},a\n" for n in range(500))
    assert len(extracts.write(f"id,v\n{rows}floor\n500,a\n").read(TWO).rows) == 500


def test_short_rows_that_could_be_one_load_with_a_warning(extracts):
    read = extracts.write("id,v,w\n1,a\n2,b\n3,c,z\n").read(THREE)
    assert read.rows == [("1", "a", None), ("2", "b", None), ("3", "c", "z")]
    assert "line 2 and the next" in read.warnings
    assert extracts.write("id,v\n1,a\nEOF\n").read(f"{TWO} where id <> 'EOF'").rows == [("1", "a")]


@pytest.mark.parametrize("end", ["b\r\n\x1a", "b\r\n\x1a\r\n", "b\x1a", '"b"\x1a\x1a'])
def test_an_end_mark_is_passed_over(extracts, end):
    read = extracts.write(f"id,v\r\n1,a\x1az\r\n2,{end}").read(TWO)
    assert (read.rows, read.reasons, read.warnings + read.doubts) == ([("1", "a\x1az"), ("2", "b")], [], "")


def test_files_joined_sorted_or_saved_in_another_encoding_are_noticed(extracts):
    assert extracts.write("id,v\n1,a\n\x1a\ufeffid,v\n2,b\n").read(TWO).rows == [("1", "a"), ("2", "b")]
    assert "line 3 has other headings" in extracts.write("id,v\n1,a\nv,id\nb,2\n").refusal(TWO)
    assert "above the headings" in extracts.write("1,a\n2,b\nid,v\n3,c\n").read(TWO).warnings
    assert "looks like UTF-8" in extracts.write("id,v\n1,é\n").read(TWO, 'encoding = "cp1252"').warnings
    assert "decimal_mark" in extracts.write("id,v\n1,1.250\n").read(TWO, v="decimal(9,3)").doubts


WIDTHS = "widths = { id = 4, V = 6, w = 3 }"


@pytest.mark.parametrize(
    "text",
    [
        '0001José    7\n0002"a,b     \n',
        'Staff\n\nID  V     W\n---- ----- --\n0001José    7\r\n\r\nID  V     W\n0002"a,b\n\x1a',
        '0001José    70002"a,b     ',
    ],
)
def test_fixed_width_text_with_or_without_headings_or_line_ends(extracts, text):
    read = extracts.write(text, "people.dat").read(THREE, WIDTHS, w="int")
    assert (read.rows, read.reasons, read.warnings) == ([("0001", "José", 7), ("0002", '"a,b', None)], [], "")


@pytest.mark.parametrize("line", ["0002too long  7\n", "0002José 123\n", "0002b"])
def test_a_fixed_width_line_whose_cells_are_out_of_place_is_set_aside(extracts, line):
    read = extracts.write(f"0001a       7\n{line}").read(THREE, WIDTHS)
    assert (read.rows, read.keys_aside) == ([("0001", "a", "7")], [None])
