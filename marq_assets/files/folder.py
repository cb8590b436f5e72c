"""Finds the file that a name in a SELECT stands for."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from zipfile import BadZipFile

import polars as pl
import pyarrow as pa

from marq_assets.files.delimited import DelimitedFile
from marq_assets.files.extract import Extract
from marq_assets.files.fixed_width import FixedWidthFile
from marq_assets.files.parquet import ParquetFile
from marq_assets.files.several import SeveralFiles
from marq_assets.files.workbook import UnreadableSheetError, Workbook
from marq_assets.project.errors import suggestion
from marq_assets.project.file_options import FileOptions
from marq_assets.sources.base import MissingTableError, SourceError, TransientError

_FORMATS: dict[str, type[Extract]] = {
    ".csv": DelimitedFile,
    ".tsv": DelimitedFile,
    ".txt": DelimitedFile,
    ".xlsx": Workbook,
    ".parquet": ParquetFile,
}
_OTHER_TEXT = (".dat", ".prn", ".psv", ".tab")  # read where there is no file of the formats above
_UNREAD = (".xls", ".xlsb", ".xlsm", ".ods", ".zip", ".gz", ".pdf", ".json", ".xml")
_HIDDEN = (".", "~$")  # Excel leaves ~$name.xlsx beside an open workbook


def table_names(folder: Path) -> list[str]:
    return sorted({path.stem for path in _files(folder) if path.suffix.lower() in (*_FORMATS, *_OTHER_TEXT)})


def find(folder: Path, name: str) -> Path:
    """By its name in any case, with or without the ending. A pattern stays one, if it matches any."""
    if _matching(folder, name):
        return folder / name
    files = _files(folder)
    named = [path for path in files if name.lower() in (path.stem.lower(), path.name.lower())]
    readable = [path for path in named if path.suffix.lower() in _FORMATS]
    readable = readable or [path for path in named if path.suffix.lower() in _OTHER_TEXT]
    readable = readable or [path for path in named if path.name.lower() == name.lower() and _can_be_read(path)]
    if len(readable) > 1:
        raise SourceError(
            f"`{name}` could be any of {', '.join(path.name for path in readable)} in {folder}. "
            f'Remove all but one, or name it in full: from "{readable[0].name}".'
        )
    if readable:
        return readable[0]
    near = suggestion(name, [path.stem.lower() for path in files]) or " Put it there, or correct the source's `path`."
    cure = f" Save {named[0].name} in one of those formats." if named else near
    raise MissingTableError(f"There is no file `{name}` ({', '.join(_FORMATS)}) in {folder}.{cure}")


def open_extract(path: Path, options: FileOptions, wanted: Set[str]) -> Extract:
    if paths := _matching(path.parent, path.name):
        return SeveralFiles(path, [_open_one(part, options, wanted) for part in paths], reading)
    return _open_one(path, options, wanted)


def _open_one(path: Path, options: FileOptions, wanted: Set[str]) -> Extract:
    format_ = _FORMATS.get(path.suffix.lower(), DelimitedFile)
    with reading(path):
        return (FixedWidthFile if format_ is DelimitedFile and options.widths else format_)(path, options, wanted)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what the libraries raise about a file into the source's errors."""
    try:
        yield
    except (OSError, BadZipFile, UnreadableSheetError, pa.ArrowException, pl.exceptions.PanicException) as error:
        if isinstance(error, OSError) and error.errno:
            raise TransientError(
                f"{path} cannot be read: {error.strerror}. Check its permissions, and close any program that holds it."
            ) from None
        cause = str(error).partition("\n")[0]
        raise SourceError(
            f"{path.name} is damaged, has a password, or is not a {path.suffix} file. Export it again. ({cause})"
        ) from None


def _matching(folder: Path, name: str) -> list[Path]:
    if not {"*", "?"} & set(name):
        return []
    pattern = name.lower().replace("[", "[[]")
    return [path for path in _files(folder) if fnmatchcase(path.name.lower(), pattern) and _can_be_read(path)]


def _can_be_read(path: Path) -> bool:
    return path.suffix.lower() not in _UNREAD


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise MissingTableError(f"There is no folder {folder}. Correct the source's `path`.")
    with reading(folder):
        return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith(_HIDDEN))
