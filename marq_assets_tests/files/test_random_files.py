"""Files with a known answer, saved and damaged as people do. The rows are exact, or there is a message."""

import random
from collections import Counter

import polars as pl
import pytest

from marq_assets.files.extract import UNKEYED
from marq_assets.files.folder import open_extract
from marq_assets.project.file_options import FileOptions
from marq_assets.sources.base import ERROR, SourceError

WORDS = ["Ann", "Hall", "José", "top floor", "Room 12", "7", "12.5", "2021-03-25", "x", "C:\\new", "O'Neil", "NULL"]
AWKWARD = ['5" disk', 'say "hi"', "Lee, Ann", "a;b", "one\ntwo", "1 High St\r\nLeeds, UK", "end\\", '"']
KEYS = [str, "E{:04}".format, lambda n: "".join(chr(97 + int(digit)) for digit in str(n)), "{0}-{0}".format]


class Export:
    """Lines are kept apart from their ends until the file is written, so that damage can aim at either."""

    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.separator, self.end = dice.choice(",,\t;|"), dice.choice(["\n", "\r\n", "\r\n", "\r"])
        self.style = dice.choice(["minimal", "minimal", "all", "none", "none", "escaped"])
        self.options = {"escape": "\\"} if self.style == "escaped" else {}
        self.names = ["id", *(f"col{n}" for n in range(dice.randint(1, 5)))]
        words = [*WORDS, "", *([] if self.style == "none" or dice.random() < 0.4 else AWKWARD)]
        key = dice.choice(KEYS)
        self.rows = [[key(n), *dice.choices(words, k=len(self.names) - 1)] for n in range(1, dice.randint(3, 14))]
        if dice.random() < 0.25:
            for row in (self.names, *self.rows):
                row.reverse()
        self.above, self.below, self.encoding, self.edits = [], "", "utf-8", []

    def any_cell(self, rows=None):
        number = self.dice.choice(rows or range(len(self.rows)))
        return self.rows[number], self.dice.choice([n for n, name in enumerate(self.names) if name != "id"])

    def spelled(self, text):
        if self.style == "all" or any(character in text for character in f'{self.separator}"\r\n'):
            escaped = text.replace("\\", "\\\\").replace('"', '\\"')
            return '"' + (escaped if self.style == "escaped" else text.replace('"', '""')) + '"'
        return text

    def content(self):
        def line(row):
            return self.separator.join(text if isinstance(text, Raw) else self.spelled(text) for text in row)

        lines = [line(row) + self.end for row in (self.names, *self.rows)]
        for edit in self.edits:
            edit(lines)
        return ("".join([*self.above, *lines]) + self.below).encode(self.encoding)


class Raw(str):
    """A cell that is written as it is, whatever it holds."""


def title(export):
    export.above += [export.dice.choice(["Staff list", '"Staff" by name', "Printed 3/25/2021"]) + export.end * 2]


def byte_order_mark(export):
    export.encoding = "utf-8-sig"


def empty_rows(export):
    blank = export.dice.choice(["", " ", export.separator * (len(export.names) - 1)]) + export.end
    export.edits.append(lambda lines: lines.insert(export.dice.randint(1, len(lines) - 1), blank))


def mixed_line_ends(export):
    def mix(lines):
        lines[:] = [line.removesuffix(export.end) + export.dice.choice(["\n", "\r\n"]) for line in lines]

    export.edits.append(mix)


def end_mark(export):
    export.below = export.dice.choice(["\x1a", "\x1a" * 9, "\x1a" + export.end])


def no_last_line_end(export):
    export.edits.append(lambda lines: lines.append(lines.pop().removesuffix(export.end)))


def repeated_headings(export):
    export.edits.insert(0, lambda lines: lines.insert(export.dice.randint(2, len(lines) - 1), lines[0]))


def stray_quotes(export):
    export.style, export.options = "none", {}
    for row in export.rows:
        row[:] = ["x" if text in AWKWARD else text for text in row]
    first, last = sorted(export.dice.sample(range(len(export.rows)), 2))
    for number, text in [(first, '"Big Hall'), (last, 'pipe 5"')][: export.dice.choice([1, 2, 2, 2])]:
        row, place = export.any_cell([number])
        row[place] = Raw(text)


def bare_line_break(export):
    row, place = export.any_cell()
    parts = export.dice.choices(WORDS, k=export.dice.choice([2, 2, 3]))
    row[place] = Raw(export.dice.choice(["\n", "\r", "\r\n", "\n\n"]).join(parts))


def bare_separator(export):
    row, place = export.any_cell()
    row[place] = Raw(f"Lee{export.separator} Ann")


def undeclared_escape(export):
    row, place = export.any_cell()
    row[place] = export.dice.choice(['say "hi" now', 'pipe 5"'])
    export.style, export.options = "escaped", {}


def another_encoding(export):
    row, place = export.any_cell()
    row[place] = "Zoë"
    export.encoding, export.options["encoding"] = export.dice.choice(
        [("cp1252", "utf-8"), ("utf-16", "utf-8"), ("utf-8", "cp1252")]
    )


def cut_short(export):
    def cut(lines):
        lines[-1] = export.spelled(export.rows[-1][0] or "x")

    export.edits.insert(0, cut)


def sorted_with_headings(export):
    export.edits.insert(0, lambda lines: lines.insert(export.dice.randint(1, len(lines) - 1), lines.pop(0)))


HABITS = [title, byte_order_mark, empty_rows, mixed_line_ends, end_mark, no_last_line_end, repeated_headings]
DAMAGE = [
    *(stray_quotes, bare_line_break) * 2,
    *(bare_separator, undeclared_escape, another_encoding, cut_short, sorted_with_headings),
]


def outcome(folder, seed):
    """With the known answer as the live rows, which a doubt is told for only if one of them would change."""
    export = Export(seed)
    damage = export.dice.choice([*DAMAGE, None, None, None])
    for change in [*export.dice.sample(HABITS, export.dice.randint(0, 2)), *filter(None, [damage])]:
        change(export)
    (path := folder / "people.csv").write_bytes(content := export.content())
    try:
        extract = open_extract(path, FileOptions(**export.options), set(export.names))
        if not set(export.names) <= set(extract.names):
            raise SourceError("A column is missing.")
        frame = pl.concat(extract.batches(export.names))
    except (SourceError, ValueError):  # the latter where no row is left, which the delete guard refuses
        return damage, "refused", content
    truth = Counter(tuple(text or None for text in row) for row in export.rows)
    rows = Counter(frame.filter(pl.col(ERROR).is_null()).select(export.names).rows())
    if frame[ERROR].count() or frame[UNKEYED].any():
        return damage, "set aside", content
    if rows == truth:
        return damage, "exact, with a warning" if extract.warnings else "exact", content
    return damage, "warned" if extract.warnings or (extract.doubts and truth - rows) else "silent", content


def play(folder, seeds):
    outcomes = [outcome(folder, seed) for seed in seeds]
    assert [(damage, content) for damage, result, content in outcomes if result == "silent"] == []
    sound = Counter(result for damage, result, _ in outcomes if not damage)
    assert sound["exact"] > 0.97 * sound.total(), sound
    return outcomes


def test_a_damaged_file_is_never_misread_in_silence(tmp_path):
    play(tmp_path, range(200))


@pytest.mark.slow
def test_many_more_files(tmp_path):
    play(tmp_path, range(5_000, 15_000))
