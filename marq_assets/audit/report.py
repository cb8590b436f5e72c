"""One HTML page about the warehouse, with no script and nothing to fetch."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined

from marq_assets.audit import figures
from marq_assets.audit.trends import Trends
from marq_assets.engine import Engine, RunOptions
from marq_assets.engine.status import statuses
from marq_assets.project.errors import ProjectError
from marq_assets.project.project import utc_now
from marq_assets.project.secrets import scrub
from marq_assets.state.schema import ERROR_ROWS

_USUAL_NAME = "report.html"
_MARK = b'<meta name="generator" content="marq">'


def write_report(engine: Engine, path: Path | None = None) -> Path:
    """The file appears whole or not at all. The engine may be read-only. Gives the file's full path."""
    path = (path or engine.project.root / _USUAL_NAME).resolve()
    if path.suffix.lower() not in (".html", ".htm"):
        raise ProjectError(f"{path} is not the name of a web page. Give a file that ends in .html.")
    page, unfinished = _page(engine), path.with_name(f".{uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_text(page, encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        raise ProjectError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
    return path


def refresh_report(engine: Engine) -> None:
    """Write the project's own report again, if it has one."""
    path = engine.project.root / _USUAL_NAME
    if path.is_file() and _MARK in path.read_bytes():
        write_report(engine, path)


def _page(engine: Engine) -> str:
    project, tables, has_run = engine.project, statuses(engine, RunOptions()), bool(engine.states())
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"number": _number, "duration": _duration, "scrub": scrub}
    return environment.get_template("report.html.jinja").render(
        name=project.root.name,
        written_at=utc_now(),
        loaded_at=max((table.loaded_at for table in tables if table.loaded_at), default=None),
        tables=tables,
        staged_rows=sum(table.rows or 0 for table in tables if project.tables[table.table].kind.keeps_history),
        set_aside=engine.warehouse.count(str(ERROR_ROWS), "resolved_at is null") if has_run else 0,
        failures=[(table.table, attempt) for table in tables for attempt in table.failures],
        checks=sorted((check for table in tables for check in table.failing), key=lambda check: not check.blocks),
        trends=Trends(engine),
        sections=[figures.loads(engine), *figures.areas(engine)] if has_run else [],
    )


def _number(value: int | float | Decimal) -> str:
    return format(value, ",f" if isinstance(value, Decimal) else ",")


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 90 else f"{seconds / 60:,.1f} min"
