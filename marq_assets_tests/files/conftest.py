import json
from dataclasses import dataclass

import polars as pl
import pytest

from marq_assets.files import FileSource
from marq_assets.project.loader import load_project
from marq_assets.sources.base import ERROR, KEY_UNREADABLE, RAW_KEY, Hashes, Rows, SourceError


@dataclass
class Read:
    frame: pl.DataFrame
    types: dict
    warnings: str
    doubts: str

    @property
    def rows(self):
        return sorted(self.frame.filter(pl.col(ERROR).is_null()).select(list(self.types)).rows(), key=repr)

    @property
    def reasons(self):
        return self.frame[ERROR].drop_nulls().to_list()

    @property
    def keys_aside(self):
        """The key of each row set aside, as written; None where it cannot be trusted."""
        aside = self.frame.filter(pl.col(ERROR).is_not_null()).select(RAW_KEY, KEY_UNREADABLE)
        return [None if unreadable else tuple(json.loads(key).values()) for key, unreadable in aside.rows()]


class Extracts:
    """A project with one staged table over a folder of files."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "extracts"
        self.folder.mkdir()
        (root / "sql" / "hr").mkdir(parents=True)

    def write(self, content, name="people.csv"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def open(self, select="select id from people", header="", source="", key="id", **types):
        (self.root / "marq.toml").write_text(
            f'first_year = 2020\nwarehouse.url = "duckdb:///w.duckdb"\n[sources.FILES]\npath = "extracts"\n{source}'
        )
        typed = "".join(f'{name} = "{type_}"\n' for name, type_ in types.items())
        text = f'/*\nkind = "stage"\nsource = "files"\nkey = {json.dumps(key)}\n{header}\n[types]\n{typed}*/\n{select}'
        (self.root / "sql" / "hr" / "people.sql").write_text(text, encoding="utf-8")
        project = load_project(self.root)
        return FileSource("FILES", project.settings.sources["FILES"], self.folder), project.table("hr.people")

    def read(self, *arguments, **settings):
        source, table = self.open(*arguments, **settings)
        with source.read(table) as reader:
            batches = list(reader.rows(Rows(), Hashes.NONE))
            types = {column.name: str(column.type) for column in reader.columns}
        frame = pl.concat(batches) if batches else pl.DataFrame(schema=[*types, ERROR, RAW_KEY, KEY_UNREADABLE])
        return Read(frame, types, " ".join(reader.warnings), " ".join(reader.doubts))

    def refusal(self, *arguments, **settings):
        with pytest.raises(SourceError) as caught:
            self.read(*arguments, **settings)
        return str(caught.value)


@pytest.fixture
def extracts(tmp_path):
    return Extracts(tmp_path)
