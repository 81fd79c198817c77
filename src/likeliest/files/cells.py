"""Cells as people type them: missing marks, number formats, detection limits and labels."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

MISSING = ("", "na", "n/a", "nan", "#n/a")
_MISSING_NUMBERS = (
    *MISSING,
    "null",
    "none",
    "-",
    "?",
    ".",
    "<na>",
)  # as labels, these may be meant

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
    numbers = (
        text.str.contains(rf"^{NUMBER_LIKE}( [^\s\d]{{1,5}})?$")
        | text.cast(pl.Float64, strict=False).is_not_null()
    )
    return bool(2 * numbers.sum() >= len(text))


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
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return cells.cast(pl.Float64)
    text = as_text(cells, _MISSING_NUMBERS)
    if (
        mark != ","
        and (direct := text.cast(pl.Float64, strict=False)).null_count() == text.null_count()
    ):
        return direct
    plain = (
        text.str.replace_many(_WIDE_DIGITS)
        .str.replace_all(_MINUS, "-", literal=True)
        .str.replace_all(rf"[{_CURRENCY}]", "")
    )
    if limits:
        plain = plain.str.replace(r"^([<>]=?|[≤≥])", "")
    plain = plain.str.strip_chars().str.replace(r"^\((.*)\)$", "-${1}")
    for _ in range(2):  # matches cannot overlap, so each round joins every other group
        plain = plain.str.replace_all(_GROUPING, "${1}${2}")
    if mark is None:
        refuse(
            plain.str.contains(_number(".", signed=True)) & plain.str.contains(","),
            cells,
            "has a comma that may mark decimals or thousands. Give --decimal ',' or --decimal '.'",
        )
    mark = mark or "."
    formed = plain.str.contains(_number(mark, signed=True))
    numbers = plain.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(
        ",", ".", literal=True
    )
    numbers = numbers.cast(pl.Float64, strict=False)
    unread = text.is_not_null() & (numbers.is_null() | (~formed & numbers.is_finite()))
    comma = " with a decimal comma" * (mark == ",")
    refuse(
        unread,
        cells,
        f"is not a number{comma}. Correct it or empty it; a column of labels is named with "
        "--categorical",
    )
    return numbers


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
    say: Callable[[str], None]
    usual: dict[str, str] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)

    def expect(self, labels: Iterable[str]) -> None:
        """Spellings that are settled already, such as those that a model has learnt."""
        self.known.update(labels)
        self.usual |= {key_of(label): label for label in self.known}

    def __call__(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        """The labels of one batch."""
        text = cells.cast(pl.String)
        counts = (
            text.rename("label")
            .drop_nulls()
            .value_counts()
            .sort("count", "label", descending=[True, False])
        )
        if len(counts) > _MOST_SPELLINGS:  # identifiers, which nobody has typed
            return as_text(text)
        changes: dict[str, str | None] = {}
        for given, trimmed in zip(
            counts["label"],
            as_text(counts["label"]).str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}"),
            strict=True,
        ):
            settled = trimmed is None or self.exact or trimmed in self.known
            changes[given] = usual = (
                trimmed if settled else self.usual.setdefault(key_of(trimmed), trimmed)
            )
            if usual != trimmed:
                # In a short code, such as the genotypes AA and Aa, case may be the whole point.
                if len(trimmed) < 3 and key_of(trimmed) not in _EVENTS and not self.known:
                    refuse(
                        text == given,
                        cells,
                        f"differs from {usual!r} only in case. Spell them alike, or give "
                        "--exact-labels",
                    )
                self.say(
                    f"In column {self.column!r}, {trimmed!r} is read as {usual!r}; --exact-labels "
                    "keeps them apart."
                )
        changes = {old: new for old, new in changes.items() if old != new}
        return text.replace(changes) if changes else text


def _number(mark: str, signed: bool = False) -> str:
    """A pattern for numbers with this decimal mark, whose thousands may be marked by the other."""
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[-+]?{whole}({point}\d*)?([eE][-+]?\d+)?$" if signed else rf"^{whole}({point}\d*)?$"
