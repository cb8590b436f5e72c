"""A real PostgreSQL server that lives for one test session, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

USER = "postgres"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
}


def skip_unless_ci(reason: str) -> None:
    """CI installs every tool, so there a missing one is a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def binaries() -> Path | None:
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in debian), key=lambda folder: float(folder.parent.name), default=None)


class PostgresServer:
    def __init__(self, port: int) -> None:
        self.port = port
        self._numbers = itertools.count(1)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """An empty database that sorts text as English does, so that a missing COLLATE "C" shows."""
        name = f"test_{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"create database {name} template template0 {_english_order(connection)}")
        return self.url(name)


def emptied(url: str) -> str:
    with psycopg.connect(url, autocommit=True) as connection:
        others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        connection.execute(f"select pg_terminate_backend(pid) {others} and backend_type = 'client backend'")
        listing = "select quote_ident(nspname) from pg_namespace where nspname !~ '^pg_|^information_schema$'"
        schemas = ", ".join(name for (name,) in connection.execute(listing))
        connection.execute(f"drop schema {schemas} cascade; create schema public".encode())
    return url


def _english_order(connection: psycopg.Connection) -> str:
    found = connection.execute("select collname from pg_collation where collname in ('en-US-x-icu', 'en_US.utf8')")
    collations = {name for (name,) in found}
    if "en-US-x-icu" in collations and connection.info.server_version >= 150000:
        return "locale_provider icu icu_locale 'en-US'"
    return "lc_collate 'en_US.utf8'" if "en_US.utf8" in collations else ""


@contextmanager
def running_server(programs: Path) -> Iterator[PostgresServer]:
    owner = USER if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="marq-postgres-") as folder, socket.socket() as probe:
        if owner:
            shutil.chown(folder, owner)
        data = Path(folder, "data")

        def run(program: str, *arguments: str) -> None:
            command = [programs / program, "--pgdata", data, *arguments]
            subprocess.run(command, user=owner, cwd=folder, stdout=subprocess.DEVNULL, check=True)

        run("initdb", "--username", USER, "--auth", "trust", "--encoding", "UTF8", "--locale", "C", "--no-sync")
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        with (data / "postgresql.conf").open("a") as configuration:
            configuration.writelines(f"{name} = '{value}'\n" for name, value in {**SETTINGS, "port": port}.items())
        run("pg_ctl", "start", "--wait", "--log", str(Path(folder, "log")))
        try:
            yield PostgresServer(port)
        finally:
            run("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture(scope="session")
def postgres() -> Iterator[PostgresServer]:
    programs = binaries()
    if programs is None:
        skip_unless_ci("PostgreSQL is not installed: no initdb on PATH or under /usr/lib/postgresql")
    with running_server(programs) as server:
        yield server
