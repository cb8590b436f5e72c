"""Finds packages and scripts in files, folders and .ispac archives, and parses them safely."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile, ZipFile

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from marq_assets.project.errors import MarqError, ProjectError

MAX_FILE_MB = 32
MAX_ARCHIVE_MB = 1024
_MB = 2**20
_PACKAGE, _ARCHIVE, _SCRIPT = ".dtsx", ".ispac", ".sql"
_OF_THE_PROJECT = (".params", ".conmgr")
_BUILD_FOLDERS = {"bin", "obj"}  # Visual Studio keeps copies of every package there


class UnreadableError(MarqError):
    """A package, or a part of one, that cannot be carried over."""


@dataclass(frozen=True)
class File:
    name: str
    open: Callable[[], IO[bytes]]
    project_files: Sequence["File"] = ()  # the parameters and connection managers that lie beside a package

    def read(self) -> bytes:
        try:
            with self.open() as stream:
                content = stream.read(MAX_FILE_MB * _MB + 1)
        except (OSError, BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise UnreadableError(f"it cannot be read: {error}") from None
        if len(content) > MAX_FILE_MB * _MB:
            raise UnreadableError(f"it is larger than the limit of {MAX_FILE_MB} MB. Split it.")
        return content

    def xml(self) -> Element:
        """The document without its namespaces, which differ between versions of SSIS."""
        try:
            root: Element = fromstring(self.read(), forbid_dtd=True)
        except DefusedXmlException:
            raise UnreadableError("it declares a DTD or entities, which no SSIS package does.") from None
        except (ParseError, ValueError, LookupError) as error:
            raise UnreadableError(f"it is not well-formed XML ({error}). Save it again from Visual Studio.") from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
        return root


@dataclass(frozen=True)
class GivenFiles:
    packages: list[Path]  # and archives
    scripts: list[File]


def find_inputs(paths: Sequence[Path]) -> GivenFiles:
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise ProjectError(f"There is no file or folder {path}.")
        if not path.is_dir() and _suffix(path) not in (_PACKAGE, _ARCHIVE, _SCRIPT):
            raise ProjectError(f"{path} is not a {_PACKAGE} package, an {_ARCHIVE} archive or a {_SCRIPT} script.")
        for file in _files_in(path) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    packages = [path for path in found.values() if _suffix(path) in (_PACKAGE, _ARCHIVE)]
    if not packages:
        raise ProjectError(f"There is no {_PACKAGE} or {_ARCHIVE} file in {', '.join(map(str, paths))}.")
    return GivenFiles(packages, [_on_disk(path) for path in found.values() if _suffix(path) == _SCRIPT])


def packages_in(path: Path) -> Iterator[File]:
    """The package itself, or each one in an archive. Nothing is unpacked to the disk."""
    if _suffix(path) == _PACKAGE:
        beside = [_on_disk(other) for other in sorted(path.parent.iterdir()) if _suffix(other) in _OF_THE_PROJECT]
        yield _on_disk(path, beside)
        return
    try:
        archive = ZipFile(path)
    except (OSError, BadZipFile) as error:
        raise UnreadableError(f"it is not a readable archive ({error}). Build or export the project again.") from None
    with archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_ARCHIVE_MB * _MB:
            raise UnreadableError(f"it unpacks to more than the limit of {MAX_ARCHIVE_MB} MB. Split it.")
        opens = {f"{path}:{unquote(member.filename)}": partial(archive.open, member) for member in members}
        beside = [File(name, opens[name]) for name in opens if _suffix(name) in _OF_THE_PROJECT]
        if not (names := [name for name in opens if _suffix(name) == _PACKAGE]):
            raise UnreadableError("it holds no package.")
        yield from (File(name, opens[name], beside) for name in names)


def _files_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    own = [path for path in files if _BUILD_FOLDERS.isdisjoint(path.relative_to(folder).parts)]
    return own if any(_suffix(path) == _PACKAGE for path in own) else files


def _on_disk(path: Path, project_files: Sequence[File] = ()) -> File:
    return File(str(path), lambda: path.open("rb"), project_files)


def _suffix(path: Path | str) -> str:
    return Path(path).suffix.lower()
