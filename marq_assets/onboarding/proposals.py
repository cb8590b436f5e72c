"""What a column's name and type suggest about it."""

import re
from collections.abc import Sequence

from marq_assets.project.types import Column

_NUMBER = r"(_?(id|no|nbr|num|number))"
_SECRET = re.compile(
    rf"""(^|_)(
        (ssn|nid|[ia]?tin|nino|iban|bban|soc(ial)?_?(sec(urity)?|ins(urance)?)){_NUMBER}*|cv[vc]|pwd|pin
        |(national|tax|taxpayer|passport|visa_?wrkpmt|drivers?_?lic(en[sc]e)?|insurance|alien_?reg){_NUMBER}+
        |national_?id_?msk|ba?nk_?(account|acct){_NUMBER}*|(bnk|dfi)_?id_?(nbr|num)|sort_?code
        |(account|acct|routing|transit|card)_?(nbr|num|number)|(routing|card)_?no
        |(crdcd|cr_?card|(credit|debit)_?card){_NUMBER}*|cc_?(no|nbr|num|number)
        |\w*(password|passwd|pswd)(_?(hash|salt|v2))?|secret|(api|access|private)_?(key|token)
    )(_?(\d+|enc|encrypted|hash|last_?4))?$""",
    re.VERBOSE,
)
_STAMP = re.compile(
    r"last_?upd|upd(ated?)?_?(at|on|dt|ts|date|time)|updated$|modif|last_?change|changed|rowversion|dttm_stamp"
)
_YEAR = re.compile(
    r"((fiscal|fisc|accounting|acct|budget|balance|acad|academic|aid|award|tax|calendar|cal|pay|report)_?)?(year|yr)|fy"
)
_NOT_ITS_OWN_STAMP = re.compile(r"child")  # tracks other tables' rows
_NOT_AN_EVENT = re.compile(r"birth|death|(^|_)dob($|_)")


def is_likely_secret(name: str) -> bool:
    return bool(_SECRET.search(re.sub(r"\W+", "_", name.lower())))


def likely_stamp(columns: Sequence[Column]) -> str | None:
    return next((name for name in _dated(columns) if _STAMP.search(name) and not _NOT_ITS_OWN_STAMP.search(name)), None)


def likely_year(columns: Sequence[Column], key: Sequence[str]) -> str | None:
    """A numbered year; or a date in the key, since a row then never changes year; or the first date of an event."""
    numbers = [column.name for column in columns if column.type.family == "number"]
    dates = [
        name
        for name in _dated(columns)
        if not any(pattern.search(name) for pattern in (_STAMP, _NOT_ITS_OWN_STAMP, _NOT_AN_EVENT))
    ]
    years = [name for name in numbers if _YEAR.fullmatch(re.sub(r"\W+", "_", name))]
    return min([*years, *dates], key=lambda name: name not in key and name not in years, default=None)


def _dated(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns if column.type.is_dated]
