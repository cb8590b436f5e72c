"""Finds the file that a name in a SELECT stands for."""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile
from zlib import error as ZlibError

import fastexcel
import pyarrow as pa

from marq_assets.files.delimited import DelimitedFile
from marq_assets.files.extract import Extract
from marq_assets.files.parquet import ParquetFile
from marq_assets.files.workbook import Workbook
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
_HIDDEN = (".", "~$")  # Excel leaves ~$name.xlsx beside an open workbook


def table_names(folder: Path) -> list[str]:
    return sorted({path.stem for path in _files(folder) if path.suffix.lower() in _FORMATS})


def find(folder: Path, name: str) -> Path:
    """By its name in any case, with or without the ending."""
    files = _files(folder)
    named = [path for path in files if name.lower() in (path.stem.lower(), path.name.lower())]
    readable = [path for path in named if path.suffix.lower() in _FORMATS]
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
    with reading(path):
        return _FORMATS[path.suffix.lower()](path, options, wanted)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns what the libraries raise about a file into the source's errors."""
    try:
        yield
    except (OSError, BadZipFile, ZlibError, fastexcel.FastExcelError, pa.ArrowException) as error:
        if isinstance(error, OSError) and error.errno:
            raise TransientError(
                f"{path} cannot be read: {error.strerror}. Check its permissions, and close any program that holds it."
            ) from None
        raise SourceError(
            f"{path.name} is damaged, has a password, or is not a {path.suffix} file. Export it again. "
            f"({str(error).splitlines()[0]})"
        ) from None


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise MissingTableError(f"There is no folder {folder}. Correct the source's `path`.")
    with reading(folder):
        return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith(_HIDDEN))
