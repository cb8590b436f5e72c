"""SQL Server through pyodbc: connecting, its errors and its types. Importing this loads the driver."""

import re
from typing import Any

from sqlalchemy import URL

from marq_assets.databases.urls import driver_arguments
from marq_assets.project.types import Kind, SqlType

try:
    import pyodbc
except ImportError as error:
    raise ImportError(f"{error}. Install unixODBC and Microsoft's ODBC Driver 18 for SQL Server") from None

__all__ = ["ERRORS", "connect", "described_type", "error_codes", "explain", "pyodbc"]

ERRORS = (pyodbc.Error, UnicodeError)
_KINDS = {
    **dict.fromkeys(("char", "varchar", "nchar", "nvarchar", "text", "ntext", "xml", "uniqueidentifier"), Kind.TEXT),
    **dict.fromkeys(("binary", "varbinary", "image", "timestamp"), Kind.BINARY),  # timestamp is rowversion
    **dict.fromkeys(("decimal", "numeric", "money", "smallmoney"), Kind.DECIMAL),
    **dict.fromkeys(("datetime", "datetime2", "smalldatetime"), Kind.TIMESTAMP),
    **dict.fromkeys(("tinyint", "smallint"), Kind.SMALLINT),
    "bit": Kind.BOOLEAN,
    "int": Kind.INTEGER,
    "bigint": Kind.BIGINT,
    "real": Kind.REAL,
    "float": Kind.DOUBLE,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "datetimeoffset": Kind.INSTANT,
}
_UUID_CHARACTERS = 36
LOGIN_SECONDS = 20
_ERROR_NUMBER = re.compile(r"\((\d+)\)(?= \(SQL|;|$)")  # the server's number is only in the message


def connection_string(url: URL) -> str:
    return str(driver_arguments(url, "mssql+pyodbc", pyodbc)[0][0])


def connect(url: URL) -> pyodbc.Connection:
    pyodbc.pooling = False  # or a closed connection stays signed in, with its locks
    (text,), options = driver_arguments(url, "mssql+pyodbc", pyodbc)
    return pyodbc.connect(text, **{"timeout": LOGIN_SECONDS, **options, "autocommit": True})


def explain(error: Exception) -> str:
    return str(error.args[-1] if isinstance(error, pyodbc.Error) else error)


def error_codes(error: Exception) -> set[str]:
    """The SQLSTATE and the server's own numbers."""
    return {str(error.args[0]), *_ERROR_NUMBER.findall(explain(error))}


def described_type(described: Any) -> tuple[str, SqlType | None]:
    """From a row of sp_describe_first_result_set: the server's name for the type, and marq's type if it has one."""
    native, _, size = (described.system_type_name or "clr").rstrip(")").partition("(")
    kind = _KINDS.get(native)
    if kind is Kind.DECIMAL:
        return native, SqlType(kind, described.precision, described.scale)
    if kind is Kind.TEXT:
        characters = _UUID_CHARACTERS if native == "uniqueidentifier" else int(size) if size.isdigit() else None
        return native, SqlType(kind, characters)
    return native, SqlType(kind) if kind else None


def stored_type(described: Any) -> SqlType:
    native, type_ = described_type(described)
    return type_ or SqlType.native(described.user_type_name or native)
