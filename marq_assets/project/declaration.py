"""The base of everything that users write in TOML, and its errors in plain words."""

import tomllib
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from marq_assets.project.errors import ProjectError, suggestion

Scalar = bool | int | Decimal | datetime | date | time | str
Variable = Scalar | list[Scalar]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _checked_variable(value: object) -> object:
    if not all(isinstance(part, Scalar) for part in (value if isinstance(value, list) else [value])):
        raise ValueError("a variable is a text, number, date, time or boolean, or a list of them")
    return value


Name = Annotated[str, AfterValidator(str.lower)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Variables = dict[Name, Annotated[Any, AfterValidator(_checked_variable)]]


class Declaration(BaseModel):
    """A frozen, validated table of TOML."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_settings(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in given if isinstance(given, Mapping) else ():
            if name not in known:
                cure = suggestion(name, known) or f" The settings here are: {', '.join(known)}."
                raise ValueError(f"unknown setting `{name}`.{cure}")
        return given

    def updated(self, **fields: object) -> Self:
        return self.model_copy(update=fields)


Declared = TypeVar("Declared", bound=Declaration)


def read_text(path: Path, shown_as: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ProjectError(f"{shown_as}: the file is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise ProjectError(f"{shown_as}: cannot be read: {error.strerror}.") from None


def parse_toml(text: str, place: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise ProjectError(f'{place}: not valid TOML: {error}. Settings look like name = "text".') from None


def declare(model: type[Declared], fields: Mapping[str, Any], place: str) -> Declared:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            setting = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                lines.append(f"{place}: `{setting}` is missing. Add it.")
            else:
                lines.append(f"{place}: {setting and f'`{setting}`: '}{fault['msg'].removeprefix('Value error, ')}")
        raise ProjectError("\n".join(lines)) from None
