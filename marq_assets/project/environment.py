"""`${NAME}` in marq.toml, taken from the environment or the project's .env."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from dotenv import dotenv_values

from marq_assets.project.errors import ProjectError
from marq_assets.project.secrets import keep_url_secret, keep_value_secret

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SIGN_IN = re.compile(r"(?<=://).*(?=@)")


@dataclass(frozen=True)
class EnvironmentVariables:
    """The process's variables, and those of the project's .env."""

    root: Path

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(lambda reference: self._value(reference[1]), text)

    def expand_secret(self, text: str) -> str:
        """The values put in are hidden in messages from now on."""
        self.keep_secrets_of(text)
        return self.expand(text)

    def keep_secrets_of(self, text: str) -> None:
        for name in _REFERENCE.findall(text):
            with suppress(ProjectError):  # one that is not set is reported where it is used
                keep_value_secret(self._value(name))

    def expand_url(self, url: str) -> str:
        """Values in the user and password places are escaped, so a password may hold any character."""

        def escaped(sign_in: re.Match[str]) -> str:
            return _REFERENCE.sub(lambda reference: quote(self._value(reference[1]), safe=""), sign_in[0])

        expanded = self.expand(_SIGN_IN.sub(escaped, url))
        keep_url_secret(expanded)
        return expanded

    def scheme_of(self, url: str) -> str:
        """Needs no password to be set, unless the whole URL is a variable."""
        return self.expand(url.partition("://")[0]).partition("://")[0]

    def _value(self, name: str) -> str:
        value = os.environ.get(name)
        if value is None:
            value = dotenv_values(self.root / ".env", encoding="utf-8-sig", interpolate=False).get(name)
        if value is None:
            raise ProjectError(f"marq.toml uses ${{{name}}}, which is not set. Set it in the environment or in .env.")
        return value
