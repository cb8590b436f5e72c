"""From a URL to python-oracledb's arguments, so that every option takes effect or is refused."""

import inspect
from typing import Any

import oracledb
from sqlalchemy import URL
from sqlalchemy.exc import InvalidRequestError

from marq_assets.databases.urls import driver_arguments
from marq_assets.project.errors import suggestion
from marq_assets.sources.base import SourceError

_KEEPALIVE_MINUTES = 2  # a firewall would drop the connection while the server hashes in silence
_OPTIONS = {"dsn", *inspect.signature(oracledb.ConnectParams).parameters}
# A TNS name or a `dsn` has its own, which win.
_OF_AN_ADDRESS = {"host", "port", "protocol", "https_proxy", "https_proxy_port", "sid", "instance_name"}


def connect_arguments(url: URL) -> dict[str, Any]:
    for name in sorted(url.query.keys() - _OPTIONS):
        raise SourceError(f"Oracle's driver has no option `{name}`, which the `url` gives.{suggestion(name, _OPTIONS)}")
    try:
        options = {"expire_time": _KEEPALIVE_MINUTES, **driver_arguments(url, "oracle+oracledb", oracledb)[1]}
        service = {"sid": url.database or None, "service_name": url.query.get("service_name")}
        if any(service.values()):  # SQLAlchemy's own descriptor says TCP, whatever the URL asks for
            del options["dsn"]
            address = {"host": url.host, "port": url.port} | service
            options["dsn"] = oracledb.ConnectParams(**address | options).get_connect_string()
    except (InvalidRequestError, AttributeError, TypeError, ValueError) as error:
        raise SourceError(f"an option in the `url` cannot be used: {error}. Correct it in marq.toml.") from None
    given = {*url.query, *(["port"] if url.port else ())}
    if any(service.values()) or url.host:
        overruled = given & ({"dsn"} if any(service.values()) else {"dsn", *_OF_AN_ADDRESS})
    else:
        overruled = given & _OF_AN_ADDRESS if "dsn" in given else set()
    for name in sorted(overruled):
        raise SourceError(
            f"`{name}` in the `url` would have no effect. Give either a host and `service_name`, with any options, "
            "or a TNS name or `dsn` that holds the whole address."
        )
    return options
