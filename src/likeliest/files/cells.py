"""Cells as people type them: missing marks, number formats, detection limits and labels."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from likeliest.tables.dates import iso_moments

MISSING = ("", "na", "n/a", "nan", "#n/a")
# As labels, these further marks may be meant.
_MISSING_NUMBERS = (*MISSING, "null", "none", "-", "?", ".", "<na>")

_CURRENCY = "$€£¥"
_MINUS, _SPACES = "\u2212", " \u00a0\u202f\u2009"
_GROUPING = rf"(\d)['\u2019{_SPACES}](\d{{3}})"
# Wide on purpose: a column of such cells is numeric, so one that cannot be read is an error.
NUMBER_LIKE = (
    rf"[<>≤≥=({_CURRENCY}+{_MINUS}{_SPACES}'-]*"
    rf"[.,]?\d[\d.,'\u2019{_SPACES}]*([eE][-+]?\d+)?"
    rf"[)%{_CURRENCY}{_SPACES}-]*"
)
_WIDE_DIGITS = {chr(ord(each) + 0xFEE0): each for each in "0123456789.,+-"}
_EVENTS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_MOST_SPELLINGS = 2000

Say = Callable[[str], None]  # tells the user of a liberty taken
Refuse = Callable[[pl.Series, pl.Series, str], None]  # which cells, all cells, and why


def key_of(text: str) -> str:
    """Text without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_key(name: str) -> str:
    """The same for a column's name, in which an underscore is a space."""
    return key_of(name.replace("_", " "))


def as_text(cells: pl.Series, marks: Iterable[str] = MISSING) -> pl.Series:
    """Trimmed text, with null for what is missing."""
    text = cells.cast(pl.String).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(list(marks)), None) if len(text) else text


def holds_numbers(cells: pl.Series) -> bool:
    """Whether most of a column's cells are numbers. An empty column counts as numeric."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric() or cells.dtype == pl.Null
    text = as_text(cells, _MISSING_NUMBERS).drop_nulls()
    maybe_with_unit = rf"^{NUMBER_LIKE}( [^\s\d]{{1,5}})?$"
    numbers = text.str.contains(maybe_with_unit) | text.cast(pl.Float64, strict=False).is_not_null()
    # Many measurements beside a word or two, such as ND, are measurements however common the word.
    varied = text.filter(numbers).n_unique() >= 10 and text.filter(~numbers).n_unique() <= 3
    return bool(2 * numbers.sum() >= len(text)) or varied


def holds_dates(cells: pl.Series) -> bool:
    """Whether a column is typed as dates, or mostly written like 2024-01-31."""
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime)
    text = as_text(cells).drop_nulls()
    return bool(2 * text.str.contains(r"^\d{4}-\d\d-\d\d([ T]|$)").sum() > len(text))


def as_moments(cells: pl.Series, refuse: Refuse) -> pl.Series:
    """Dates and times, in UTC where they have a zone."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us").cast(pl.Datetime("us"))
    text = as_text(cells)
    moments = iso_moments(text)
    refuse(text.is_not_null() & moments.is_null(), cells, "is not a date such as 2024-01-31 09:30")
    return moments


def decimal_evidence(cells: pl.Series) -> str | None:
    """The decimal mark, if some cell could be read in only one way."""
    if cells.dtype != pl.String:
        return None
    digits = cells.str.replace_all(r"[eE][-+]?\d+|[^\d.,]", "")
    votes = {mark: digits.str.contains(_number(mark)) for mark in ".,"}
    sure = {mark: (votes[mark] & ~votes[other]).sum() for mark, other in (".,", ",.")}
    return max(sure, key=sure.__getitem__) if any(sure.values()) else None


def as_numbers(
    cells: pl.Series, mark: str | None, refuse: Refuse, limits: bool = False
) -> pl.Series:
    """Numbers with this decimal mark. With none, a comma is refused as ambiguous."""
    if cells.dtype == pl.Float64:
        return cells
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64)
    text = as_text(cells, _MISSING_NUMBERS)
    if mark != ",":
        direct = text.cast(pl.Float64, strict=False)
        if direct.null_count() == text.null_count():
            return direct

    percent = _in_percent(text, cells, refuse)
    plain = _undecorated(text, limits)
    if mark is None:
        ambiguous = plain.str.contains(_number(".", signed=True)) & plain.str.contains(",")
        remedy = "Give --decimal ',' or --decimal '.'"
        refuse(ambiguous, cells, f"has a comma that may mark decimals or thousands. {remedy}")
        mark = "."
    thousands = "," if mark == "." else "."
    digits = plain.str.replace_all(thousands, "", literal=True).str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)

    is_limit = plain.str.contains("^[<>≤≥]")
    refuse(is_limit, cells, "is a limit, which only `fit` takes, as its one --column")
    formed = plain.str.contains(_number(mark, signed=True))
    unread = text.is_not_null() & (numbers.is_null() | (~formed & numbers.is_finite()))
    expected = "a number with a decimal comma" if mark == "," else "a number"
    remedy = "Correct it or empty it; train takes labels with --categorical"
    refuse(unread, cells, f"is not {expected}. {remedy}")
    return numbers / 100 if percent else numbers


def _in_percent(text: pl.Series, cells: pl.Series, refuse: Refuse) -> bool:
    """Whether the numbers are percentages. A mix of units is refused."""
    units = text.str.extract(rf"([%{_CURRENCY}])")
    percent = (units == "%").any()
    if percent:  # a bare number is then in other units too
        units = units.fill_null("").zip_with(text.is_not_null(), units)
    if units.drop_nulls().n_unique() > 1:
        refuse(units != units.drop_nulls()[0], cells, "is in other units than the cells above it")
    return percent


def _undecorated(text: pl.Series, limits: bool) -> pl.Series:
    """Numbers in ASCII, without units, brackets for minus, or spaces between thousands."""
    plain = text.str.replace_many(_WIDE_DIGITS | {_MINUS: "-"})
    plain = plain.str.replace_all(rf"[%{_CURRENCY}]", "")
    if limits:
        plain = plain.str.replace(r"^([<>]=?|[≤≥])", "")
    plain = plain.str.strip_chars().str.replace(r"^\((.*)\)$", "-${1}")
    for _ in range(2):  # matches cannot overlap, so each round joins every other group
        plain = plain.str.replace_all(_GROUPING, "${1}${2}")
    return plain


def limit_signs(cells: pl.Series) -> pl.Series:
    """The sign before each number: "<", "<=", ">", ">=" or null."""
    if cells.dtype != pl.String:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.str.extract(r"^\s*([<>]=?|[≤≥])").replace({"≤": "<=", "≥": ">="})


def as_events(cells: pl.Series) -> pl.Series:
    """Yes and no, or true and false, as the digits 1 and 0."""
    return as_text(cells).str.to_lowercase().replace(_EVENTS) if cells.dtype == pl.String else cells


@dataclass
class Spellings:
    """Gives labels that differ only in case or spacing their first, most common spelling."""

    column: str
    exact: bool
    say: Say
    usual: dict[str, str] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)
    stranger: str = ""  # the first label that was not among the known ones

    def expect(self, labels: Iterable[str]) -> None:
        """Spellings that are settled already, such as those that a model has learnt."""
        self.known.update(labels)
        self.usual |= {key_of(label): label for label in self.known}

    def __call__(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        """The labels of one batch."""
        text = cells.cast(pl.String)
        counts = text.rename("label").drop_nulls().value_counts()
        labels = counts.sort("count", "label", descending=[True, False])["label"]
        if len(labels) > _MOST_SPELLINGS:  # identifiers, which nobody has typed
            return as_text(text)
        tidy = as_text(labels, [""] if self.exact else MISSING)
        tidy = tidy.str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}")  # 2.0 is the label 2
        changes: dict[str, str | None] = {}
        for given, trimmed in zip(labels, tidy, strict=True):
            usual = None if trimmed is None else self._usual_spelling(trimmed)
            if usual != given:
                changes[given] = usual
            if usual == trimmed:
                continue
            # In a short code, such as the genotypes AA and Aa, case may be the whole point.
            if len(trimmed) < 3 and key_of(trimmed) not in _EVENTS and not self.known:
                remedy = "Spell them alike, or give --exact-labels"
                refuse(text == given, cells, f"differs from {usual!r} only in case. {remedy}")
            self.say(
                f"In column {self.column!r}, {trimmed!r} is read as {usual!r}; --exact-labels "
                "keeps them apart."
            )
        return text.replace(changes) if changes else text

    def _usual_spelling(self, label: str) -> str:
        if not self.exact and label not in self.known:
            label = self.usual.setdefault(key_of(label), label)
        if self.known and label not in self.known and not self.stranger:
            self.stranger = label
            self.say(
                f"Column {self.column!r} has labels that the model has not seen, such as "
                f"{label!r}; they count as missing."
            )
        return label


def _number(mark: str, signed: bool = False) -> str:
    """A pattern for numbers with this decimal mark, whose thousands may be marked by the other."""
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[-+]?{whole}({point}\d*)?([eE][-+]?\d+)?$" if signed else rf"^{whole}({point}\d*)?$"
