"""Keeps secrets out of messages: each one that marq reads is remembered, and blanked wherever it turns up."""

import json
import re
from urllib.parse import quote, unquote

MASK = "***"
_URL_PASSWORD = re.compile(r"://[^:/@\s]*:(.+)@")
_OPTION_PASSWORD = re.compile(r"(?:password|pwd)(?:=|%3D)((?:(?!%3B)[^&;])+)", re.IGNORECASE)
_SHORT = 4

_secrets: set[str] = set()


def keep_secret(secret: str) -> None:
    _secrets.update(form for form in (secret, unquote(secret), quote(secret, safe="")) if form)


def keep_value_secret(value: str) -> None:
    """For a value that goes into SQL, and so comes back escaped, in another case, or a line at a time."""
    for text in (value, value.upper(), value.lower(), *value.splitlines()):
        for form in (text, text.replace("'", "''"), text.replace("\\", "\\\\").replace("'", "''")):
            if form.strip():
                _secrets.update((form, form.strip(), repr(form)[1:-1], json.dumps(form)[1:-1]))


def keep_url_secret(url: str) -> None:
    for pattern in (_URL_PASSWORD, _OPTION_PASSWORD):
        for password in pattern.findall(url):
            if "${" not in password:
                keep_secret(password)


def without_password(url: str, stand_in: str) -> tuple[str, str | None]:
    """The URL with `stand_in` in the place of its password, and that password."""
    keep_url_secret(url)
    found = _URL_PASSWORD.search(url)
    if not found or "${" in found[1]:
        return url, None
    return url[: found.start(1)] + stand_in + url[found.end(1) :], unquote(found[1])


def scrub(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        # A very short password is also part of ordinary words, which must stay readable.
        pattern = re.escape(secret) if len(secret) > _SHORT else rf"(?<![\w.]){re.escape(secret)}(?![\w.])"
        text = re.sub(pattern, MASK, text)
    return text
