"""Dates and durations as people write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from likeliest._data.dates import iso_moments
from likeliest.io.tables.cells import MISSING_VALUES, Refuse, as_text

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: str(number) for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_NAME = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r"(?P<zone> ?(?:Z|UTC|GMT)? ?(?:[-+][\d:]+)?))?$"
)
_WEEKDAY = r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# The first form leaves open which number is the day. It leaves out versions, such as 1.2.10.
_FORMS = [
    _WEEKDAY + form + _CLOCK
    for form in (
        rf"(?P<day>\d\d?)[./-](?P<month>\d\d?)[./-]{_YEAR}",
        rf"(?P<year>\d{{4}})[./-](?P<month>\d\d?)[./-]{_DAY}",
        rf"{_DAY}[ ./-]*{_NAME}[ ,/-]*{_YEAR}",
        rf"{_NAME}[ /-]{_DAY}[ ,/-]+{_YEAR}",
        rf"(?P<year>\d{{4}})[ /-]{_NAME}[ /-]{_DAY}",
    )
]
_VERSION = r"^(\d\.\d+|\d+\.\d)\.\d\d$"
_DURATION = r"^(?:(-?\d+) days?,? \+?)?(-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$"
_SAMPLE = 2000  # cells, spread over a batch, that show whether it holds dates


def is_time(cell: str) -> bool:
    """Whether a cell is written like a date or a duration."""
    if len(cell) > 60 or not re.search(r"\d.*[ ./:-].*\d", cell):
        return False
    return any(re.match(form, cell) for form in (*_FORMS, _DURATION))


def holds_dates(cells: pl.Series, date_format: str | None) -> bool:
    """Whether a column is typed as dates, or most of its cells are written as dates."""
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    text = _sample(cells)
    if not date_format and 2 * text.str.contains(r"\d.*[ a-zA-Z./-].*\d\d").sum() <= len(text):
        return False
    return any(2 * _moments(text, order, date_format).count() > len(text) for order in ("dm", "md"))


def holds_durations(cells: pl.Series) -> bool:
    """Whether a column is typed as durations, or mostly written like 26:30:00."""
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Duration, pl.Time)
    text = _sample(cells)
    return bool(2 * text.str.contains(_DURATION).sum() > len(text))


def as_durations(cells: pl.Series, refuse: Refuse) -> pl.Series:
    """Lengths of time. A time of day is the time since midnight."""
    if cells.dtype in (pl.Duration, pl.Time):
        return cells.cast(pl.Duration("us"))
    text = as_text(cells, MISSING_VALUES)
    parts = text.str.extract_groups(_DURATION).struct.unnest()
    refuse(text.is_not_null() & parts["3"].is_null(), cells, "is not a duration such as 26:30:00")
    days, hours, minutes, seconds = (parts[each].cast(pl.Float64) for each in "1345")
    sign = 1 - 2 * parts["2"].is_not_null().cast(pl.Int8)
    total = 86_400 * days.fill_null(0) + sign * (3600 * hours + 60 * minutes + seconds)
    return (total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def order_evidence(cells: pl.Series) -> str | None:
    """The order of day and month, "dm" or "md", if some cell can be read in only one."""
    parts = (
        as_text(cells, MISSING_VALUES)
        .unique(maintain_order=True)
        .str.extract_groups(_FORMS[0])
        .struct
    )
    first, second = (
        parts.field(each).cast(pl.Int8, strict=False) > 12 for each in ("day", "month")
    )
    return next(("dm" if each else "md" for each in first.filter(first ^ second)), None)


@dataclass
class Dates:
    """Reads one column, batch by batch. `further` reads ahead for the order of day and month."""

    date_format: str | None
    further: Callable[[], str | None]
    order: str | None = None

    def __call__(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        """Dates and times, in UTC where they have a zone."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.epoch("us").cast(pl.Datetime("us"))
        text = as_text(cells, MISSING_VALUES)
        if self.date_format and (found := re.search("%([dm]).%([dm]).%[Yy]", self.date_format)):
            self.order = found[1] + found[2]
        moments = _moments(text, self.order or "dm", self.date_format)
        if self.order is None and text.str.contains(_FORMS[0]).any():
            other = _moments(text, "md", self.date_format)
            if (swapped := moments.ne_missing(other)).any():
                self.order = order_evidence(text) or self.further()
                if self.order is None:
                    remedy = "Give --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'"
                    refuse(swapped, cells, f"may have its day or its month first. {remedy}")
                moments = other if self.order == "md" else moments
        like = {"dm": "with its day first", "md": "with its month first"}.get(self.order or "")
        why = f"is not a date {like or 'such as 2024-01-31 09:30'}"
        unread = text.is_not_null() & moments.is_null()
        refuse(unread, cells, f"{why}. Correct it, or give --date-format")
        return moments


def _sample(cells: pl.Series) -> pl.Series:
    text = as_text(cells, MISSING_VALUES).drop_nulls()
    return text.gather_every(len(text) // _SAMPLE + 1)


def _moments(text: pl.Series, order: str, date_format: str | None) -> pl.Series:
    """Each cell by the first form that fits it, or null."""
    moments = iso_moments(text)
    if date_format:
        chrono = date_format.replace(".%f", "%.f")
        given = text.str.to_datetime(chrono, time_unit="us", strict=False)
        moments = given.dt.replace_time_zone(None).fill_null(moments)
    for form in _FORMS:
        left = text.filter(moments.is_null()).drop_nulls().unique()
        left = left.filter(left.str.contains(form) & ~left.str.contains(_VERSION))
        if len(left):
            parts = left.str.extract_groups(form).struct.unnest()
            if order == "md" and form == _FORMS[0]:
                parts = parts.rename({"day": "month", "month": "day"})
            found = iso_moments(_in_iso(parts))
            moments = moments.fill_null(text.replace_strict(left, found, default=None))
    return moments


def _in_iso(parts: pl.DataFrame) -> pl.Series:
    year, hour = (pl.col(each).cast(pl.Int32, strict=False) for each in ("year", "hour"))
    century = pl.when(year < 69).then(2000).when(year < 100).then(1900).otherwise(0)  # as POSIX
    month = pl.col("month").str.to_lowercase().replace(_MONTH_NUMBERS)
    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = (hour % 12 + 12 * afternoon.cast(pl.Int32)).fill_null(hour)
    day = pl.format("{}-{}-{}", year + century, month.str.zfill(2), pl.col("day").str.zfill(2))
    clock = pl.format(" {}{}{}", hour, "rest", pl.col("zone").str.to_uppercase())
    return parts.select(day + clock.fill_null("")).to_series()
