"""Numbers, dates and times as people and their programs write them.

Each function gives the spelling that `fit` takes under one convention, or NULL where the text cannot be read so.
"""

import polars as pl

_TEXT = pl.first()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name.replace("september", "sept"))
}
_DAY = r"(?<first>[0-9]{1,4}|[a-z]+)[-/. ]+(?<second>[0-9]{1,2}|[a-z]+)[-/., ]+(?<third>[0-9]{1,4})"
_CLOCK = (
    r"(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})(?:[:.](?<seconds>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r"\s?(?<half>[ap]m)?"
)
_ZONE = r" ?(?<zone>z|utc|[+-][0-9]{2}(?::?[0-9]{2})?)"
_COMPACT_DAY = r"^((?:19|20|99)[0-9]{2})([0-9]{2})([0-9]{2})$"
_BLANKS_AND_APOSTROPHES = " \u00a0\u202f'\u2019"


def number(text: pl.Series, mark: str, exact: bool) -> pl.Series:
    if mark == "." and text.str.contains(r"^-?[0-9]*\.?[0-9]+$").all():
        return text
    groups = f"[{',' if mark == '.' else '.'}{_BLANKS_AND_APOSTROPHES}]"
    whole = f"([0-9]*|[1-9][0-9]{{0,2}}({groups}[0-9]{{3}})+)"
    # Excel writes a number of twelve digits or more as 1.23457E+11, which has lost the rest of them.
    exponent = r"(-[0-9]+|\+?0*([0-9]|10))" if exact else "[+-]?[0-9]+"
    signed = text.str.replace("\u2212", "-", literal=True).str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    readable = _TEXT.str.contains(f"(?i)^[+-]?({whole}([{mark}][0-9]*)?(e{exponent})?|nan|inf|infinity)$")
    plain = _TEXT.str.replace_all(groups, "").str.replace(mark, ".", literal=True)
    return signed.to_frame().select(pl.when(readable).then(plain)).to_series()


def date_parts(text: pl.Series) -> pl.DataFrame:
    text = text.str.to_lowercase().str.replace(_COMPACT_DAY, "$1-$2-$3")
    return text.str.extract_groups(f"^{_DAY}(?:[-t, ]+{_CLOCK}(?:{_ZONE})?)?$").struct.unnest()


def moment(parts: pl.DataFrame, order: str, earliest_year: int) -> pl.Series:
    """`order` applies only where neither a four-digit year in front nor a month's name shows another."""
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    short_year = third.str.len_bytes() <= 2
    shown_order = (
        pl.when(first.is_in(list(_MONTHS)))
        .then(pl.lit("mdy"))
        .when((first.str.len_bytes() == 4) | (short_year & (order == "ymd")))
        .then(pl.lit("ymd"))
        .when(second.is_in(list(_MONTHS)))
        .then(pl.lit("dmy"))
        .otherwise(pl.lit(None if order == "ymd" else order, pl.String))
    )
    year, month, day = pl.col("year"), pl.col("month"), pl.col("day")
    named = parts.with_columns(order=shown_order).with_columns(
        year=pl.when(order="ymd").then(first).when(pl.col("order").is_not_null()).then(third),
        month=pl.when(order="mdy").then(first).otherwise(second).replace(_MONTHS),
        day=pl.when(order="ymd").then(third).when(order="mdy").then(second).otherwise(first),
    )
    in_window = (year.cast(pl.Int32, strict=False) - earliest_year) % 100 + earliest_year
    full_year = pl.when(year.str.len_bytes() == 4).then(year).when(year.str.len_bytes() == 2).then(in_window.cast(str))
    iso_day = pl.concat_str(full_year, month.str.zfill(2), day.str.zfill(2), separator="-")
    zone = pl.col("zone").replace({"z": "Z", "utc": "Z"}).fill_null("")
    clock = pl.when(pl.col("hour").is_null()).then(pl.lit("")).otherwise(" " + _clock() + zone)
    return named.select(
        pl.when(iso_day.str.to_date("%F", strict=False).is_not_null()).then(iso_day + clock)
    ).to_series()


def lacks_century(parts: pl.DataFrame) -> pl.Series:
    return (parts["first"].str.len_bytes() != 4) & (parts["third"].str.len_bytes() != 4)


def time_of_day(text: pl.Series) -> pl.Series:
    parts = text.str.to_lowercase().str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    is_decimal = text.str.contains(r"^[0-9]+\.[0-9]+$")  # 8.50 may be half past eight
    return parts.select(pl.when(~is_decimal).then(_clock())).to_series()


def _clock() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int32), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "pm").cast(pl.Int32) * 12)
    seconds = pl.col("seconds").fill_null("00") + ("." + pl.col("fraction")).fill_null("")
    return pl.concat_str(hour.cast(pl.String).str.zfill(2), pl.col("minute"), seconds, separator=":")
