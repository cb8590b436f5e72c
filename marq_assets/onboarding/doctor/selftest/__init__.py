"""`marq doctor --selftest`: tries what marq assumes on a site's own servers, with made-up values alone."""

import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from marq_assets.onboarding.doctor.diagnosis import Diagnosis, ok
from marq_assets.onboarding.doctor.selftest.nights import WarehouseTrial
from marq_assets.onboarding.doctor.selftest.source import try_source
from marq_assets.project.errors import MarqError
from marq_assets.project.project import Project
from marq_assets.project.secrets import MASK, scrub
from marq_assets.project.settings import read_settings

_PACKAGES = ("marq", "duckdb", "polars", "pyarrow", "sqlglot", "oracledb", "psycopg", "pyodbc", "arrow-odbc")
_NAMING_OPTIONS = ("service_name", "host", "dsn", "odbc_connect", "user", "uid", "server", "database", "dbname")
_IP_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}"


def selftest(root: Path) -> Iterator[Diagnosis]:
    """The project's table files play no part, so it runs before there are any."""
    project = Project(root, read_settings(root), {}, {}, {})
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    yield ok("versions", f"Python {platform.python_version()} on {platform.system()}, {packages}.")
    private = _private_words(project)
    with TemporaryDirectory(prefix="marq-selftest-") as folder:
        trials = [try_source(project, name, Path(folder, "sources")) for name in project.settings.sources]
        for trial in (*trials, WarehouseTrial(project, Path(folder, "warehouse")).findings()):
            for finding in trial:
                yield (
                    finding
                    if finding.level == "ok"
                    else replace(finding, message=private.sub(MASK, scrub(finding.message)))
                )


def _private_words(project: Project) -> re.Pattern[str]:
    """A server's errors may name the host, the login or the database, and the report is meant to be passed on."""
    settings, words = project.settings, {str(project.root)}
    for written in filter(None, (settings.warehouse.url, *(source.url for source in settings.sources.values()))):
        with suppress(MarqError, ArgumentError, ValueError):
            url = make_url(project.environment.expand_url(written))
            named = (str(value) for name, value in url.query.items() if name.lower() in _NAMING_OPTIONS)
            parts = (part for value in named for part in (value, *re.findall(r"=\{?([^;=(){}]+)", value)))
            words.update(filter(None, (url.host, url.username, url.database, *parts)))
    choices = "|".join([*map(re.escape, sorted(words, key=len, reverse=True)), _IP_ADDRESS])
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)", re.IGNORECASE)
