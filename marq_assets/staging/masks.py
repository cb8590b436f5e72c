"""What each mask makes of a value."""

import hmac
from dataclasses import dataclass, field

import polars as pl
import polars_hash as plh

from marq_assets.project.errors import ProjectError, TableError
from marq_assets.project.project import Project
from marq_assets.project.secrets import keep_secret, keep_value_secret
from marq_assets.project.types import Column, Kind, SqlType
from marq_assets.sources.fitting import shown

_TYPES = {"hash": SqlType(Kind.TEXT, 64), "last4": SqlType(Kind.TEXT, 4)}


def masked_type(mask: str | None, type_: SqlType) -> SqlType:
    return _TYPES.get(mask or "", type_)


def masked_column(mask: str | None, column: Column, file: str) -> Column:
    if mask == "year" and not column.type.is_dated:
        raise TableError(
            f'The mask "year" needs a date, and `{column.name}` is {column.type}. '
            f'Add {column.name} = "date" under [types] in {file}.'
        )
    return Column(column.name, masked_type(mask, column.type))


@dataclass(frozen=True)
class Masker:
    """Masks values under the project's key, which is empty where it has none."""

    key: str = field(repr=False)

    @classmethod
    def of(cls, project: Project) -> "Masker":
        setting = project.settings.mask_key
        key = project.environment.expand(setting or "")
        if setting and not key.strip():
            raise ProjectError(f"marq.toml: `mask_key` is blank. Give {setting} a long random text.")
        keep_value_secret(key)
        return cls(key)

    @property
    def check(self) -> str:
        """Tells one key from another."""
        return self._derived("check")[:16]

    @property
    def salt(self) -> str:
        """For a source's own hashes of rows. The source sees it, so it is not the key."""
        keep_secret(salt := self._derived("salt")[:32])
        return salt

    def masked(self, mask: str, values: pl.Series) -> pl.Series:
        if mask == "year":
            return values.dt.truncate("1y")
        text = _spelled(values)
        if mask == "last4":
            return text.str.tail(4)
        return text.to_frame("text").select(plh.col("text").chash.hmac_sha256(key=self.key))["text"].alias(values.name)

    def hashed(self, text: str) -> str:
        return hmac.digest(self.key.encode(), text.encode(), "sha256").hex()

    def _derived(self, purpose: str) -> str:
        """No text has the byte 0xff, so no value's mask is the same."""
        return hmac.digest(self.key.encode(), b"\xff" + purpose.encode(), "sha256").hex()


def _spelled(values: pl.Series) -> pl.Series:
    """Alike for equal values of any type: 7, 7.00 and '7'; a date and its midnight."""
    text = shown(values)
    if values.dtype.is_decimal() or values.dtype.is_float():
        return text.str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    return text.str.strip_suffix(" 00:00:00") if values.dtype == pl.Datetime else text
