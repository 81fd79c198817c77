"""Numbers as people write them: decimal marks, thousands, units and detection limits."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from likeliest._numerics.arrays import Floats
from likeliest.io.tables.cells import MISSING_VALUES, Refuse, as_text

_MINUS, _SPACES = "\u2212", " \u00a0\u202f\u2009"
_CURRENCY = (
    "(?:[A-Z]{0,2}[$¢£¥฿\u20a0-\u20c0]|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY|AED|Rs\.?|kr\.?|zł)"
)
# Only these may touch their number, since 3a, 2nd and 4G are labels.
_MEASURES = (
    "[%‰]|°[CF]?|[kmµμun]?g|[kcmµμn]?m[23²³]?|[mµμn]?s|m?[lL]|lbs?|oz|ft|mi|mph|h|hrs?|min|sec"
    "|yrs?|[kM]?Wh?|[km]V|mA|[kMG]?Hz|[khM]?Pa|psi|bar|ppm|ppb|rpm|[kKMGT]B|k?cal|dB|mmHg"
    "|[a-zA-Zµμ]{1,4}/[a-zA-Z]{1,3}[23²³]?"
)
_SIGNS = rf"[<>≤≥=(+{_MINUS}{_SPACES}'-]*"
_DIGITS = rf"[.,]?\d(?:[\d.,'\u2019{_SPACES}]*[\d.,])?(?:[eE][-+]?\d+)?"
_ENDING = rf"[){_SPACES}-]*"
_BEFORE = rf"^({_SIGNS})(?:({_CURRENCY})[{_SPACES}]*)?({_SIGNS}{_DIGITS}\)?)"
# Wide on purpose: a column of such cells is numeric, so one that cannot be read is an error.
NUMBER_LIKE = rf"{_BEFORE}[{_SPACES}]*({_CURRENCY}|{_MEASURES})?({_ENDING})$"
WITH_A_WORD = rf"{_BEFORE}[{_SPACES}]+([^\s\d.,()+*-]{{2,12}})({_ENDING})$"
MARKED = rf"^[~≈*]?{_SIGNS}{_DIGITS} ?[+*†]*$|^{_SIGNS}\d*[.,]\d+ ?[A-Za-z]{{1,2}}$"
NON_DETECT = (
    r"(?i)^(n\.?/?d\.?|bdl|bql|blq|blo[dq]|<? ?(l?lo[dq]|mdl)|< ?[dr]l|trace|tntc"
    r"|(not |non-?|un)detect(ed)?|below (detection|limit|lo[dq]).*)$"
)
POINTED = r"^\D*[1-9]\d{0,2}\.\d{3}\D*$"  # the point may mark decimals, or thousands
CODE = r"^\s*0\d+(\.\d+)?\s*$"
_MOST_GRADES = 20
_GROUPING = rf"(\d)['\u2019{_SPACES}](\d{{3}})"
_WIDE_DIGITS = {chr(ord(each) + 0xFEE0): each for each in "0123456789.,+-"}
_PLURAL = "^(hour|day|week|month|year|minute|second|mile|hr|yr|lb)s$"
_WHICH_MARK = "may mark decimals or thousands. Give --decimal '.' or --decimal ','"


def holds_numbers(cells: pl.Series) -> bool:
    """Whether a column is one of numbers, perhaps with strays. An empty one counts as numeric."""
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric() or cells.dtype == pl.Null
    if cells.cast(pl.Float64, strict=False).null_count() == cells.null_count():
        return True
    text = as_text(cells, MISSING_VALUES).drop_nulls()
    numeric = text.cast(pl.Float64, strict=False).is_not_null()
    if numeric.all():
        return True
    if not text.str.contains(r"\d").any():
        return False
    numeric |= text.str.contains(NUMBER_LIKE) | text.str.contains(MARKED)
    worded = text.filter(~numeric).str.extract(WITH_A_WORD, 4)
    if worded.drop_nulls().n_unique() <= 3 and text.n_unique() >= 10:
        numeric |= text.str.contains(WITH_A_WORD)
    numbers, words = text.filter(numeric).unique(), text.filter(~numeric).unique()
    # Measurements beside a word or two are measurements, however common the word.
    varied = len(numbers) >= 10 or numbers.str.contains(r"[.,]\d").sum() >= 3
    censored = len(numbers) > 0 and words.str.contains(NON_DETECT).all()
    return bool(2 * numeric.sum() >= len(text) or censored or (varied and len(words) <= 3))


def holds_codes(cells: pl.Series) -> bool:
    """Whether a column of numbers is one of labels: 00501, or a few grades such as <1, 2 and 5+."""
    text = as_text(cells, MISSING_VALUES).drop_nulls()
    bare = text.str.contains(r"^\d+(\.\d+)?$")
    if text.str.contains(CODE).any() and bare.sum() > 0.99 * len(text):
        return True
    if text.n_unique() > _MOST_GRADES or text.filter(bare).str.contains(r"\.").any():
        return False
    open_ended = text.str.contains(r"^[<>≤≥]|\+$")
    words = text.filter(~open_ended & ~text.str.contains(NUMBER_LIKE))
    return open_ended.any() or len(words) > 0


def spelled_as_codes(cells: pl.Series) -> bool:
    """Whether numbers that were typed as text have closing zeros that no number format explains."""
    decimals = cells.drop_nulls().unique().str.extract(r"\.(\d+)\s*$").fill_null("")
    formatted = len(decimals) > _MOST_GRADES and decimals.str.len_bytes().n_unique() == 1
    return decimals.str.ends_with("0").any() and not formatted


def without_words(cells: pl.Series) -> pl.Series:
    """The cells, with null for those that hold letters other than a number's unit."""
    if cells.dtype != pl.String:
        return cells
    text = as_text(cells)
    numeric = text.str.contains(NUMBER_LIKE) | text.str.contains(WITH_A_WORD)
    return cells.set((text.str.contains(r"\p{L}") & ~numeric).fill_null(False), None)


def decimal_evidence(cells: pl.Series) -> str | None:
    """The decimal mark, if some cell could be read in only one way."""
    if cells.dtype != pl.String:
        return None
    marked = cells.filter(cells.str.contains(r"[.,]\d"))
    marked = marked.filter(~marked.str.contains(POINTED))
    if marked.is_empty():
        return None
    digits = marked.str.extract(r"((?:^|[\s+-])[.,]\d+|\d[\d.,'\u2019\s]*)")
    digits = digits.str.replace_all(r"[^\d.,]", "")
    votes = {mark: digits.str.contains(_number(mark)) for mark in ".,"}
    sure = {mark: (votes[mark] & ~votes[other]).sum() for mark, other in (".,", ",.")}
    return max(sure, key=sure.__getitem__) if any(sure.values()) else None


def unit_of(cells: pl.Series) -> str | None:
    """The first unit in a column: "" for bare numbers, and None if it has no values."""
    if cells.dtype != pl.String:
        return "" if cells.count() else None
    text = as_text(cells, MISSING_VALUES).drop_nulls()
    units = _split(text.filter(text.cast(pl.Float64, strict=False).is_null()))[1]
    return next(iter(units.filter(units != "")), "" if len(text) else None)


def limit_signs(cells: pl.Series) -> pl.Series:
    """The sign before each number: "<", "<=", ">", ">=" or null."""
    if cells.dtype != pl.String:
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells.str.extract(r"^\s*([<>]=?|[≤≥])").replace({"≤": "<=", "≥": ">="})


def rough_numbers(cells: pl.Series, mark: str | None) -> pl.Series:
    """The numbers without their units, and null for any other cell."""
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64)
    if mark != ",":
        direct = cells.cast(pl.Float64, strict=False)
        if direct.null_count() == cells.null_count():
            return direct
    return _parsed(_split(as_text(cells, MISSING_VALUES))[0], mark or ".")


@dataclass
class Numbers:
    """Reads one column, batch by batch, and holds every cell to one decimal mark and one unit.

    `mark_elsewhere` is asked for the mark when the cells so far leave it open. Its argument says
    whether the cells cannot be read without an answer.
    """

    mark: str | None
    mark_elsewhere: Callable[[bool], str | None]
    limits: bool = False  # whether a number may be written as <0.5
    maybe_thousands: bool = False  # whether 1.169 may be 1169, as beside 776 or semicolons
    unit: str | None = None
    _refuse_point: Callable[[], None] | None = None  # of the first 1.169 that was read as it is

    def __call__(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        if cells.dtype != pl.String:
            if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
                return self(cells.cast(pl.String), refuse)
            if self.unit != "" and cells.count():
                self._keep_unit(cells.cast(pl.String).str.slice(0, 0), cells, refuse)
            return cells.cast(pl.Float64)
        if self.mark is None:
            whole = cells.cast(pl.Int64, strict=False)
            if (
                self.unit == ""
                and not self._refuse_point
                and whole.null_count() == cells.null_count()
            ):
                return self.plain(whole.cast(pl.Float64).to_numpy())
            self._find_mark(cells, refuse)
        text, direct = cells, cells.cast(pl.Float64, strict=False)
        if direct.null_count() > text.null_count():
            text = as_text(cells, MISSING_VALUES)
            direct = text.cast(pl.Float64, strict=False)
        if self.mark != "," and direct.null_count() == text.null_count():
            return self(direct, refuse)

        text = as_text(text, MISSING_VALUES)
        plain, units = _split(text)
        if not self.limits:
            is_limit = text.str.contains("^[<>≤≥]") & plain.is_not_null()
            remedy = "which only `fit` takes, as its one --column. For labels, give --categorical"
            refuse(is_limit, cells, f"is a limit, {remedy}")
        numbers = _parsed(plain, self.mark or ".")
        endless = direct.is_infinite().fill_null(False)
        unread = text.is_not_null() & numbers.is_null() & ~endless
        if unread.any():
            refuse(unread, cells, self._advice(text.filter(unread)[0]))
        self._keep_unit(units, cells, refuse)
        numbers = direct.zip_with(endless, numbers)
        return numbers / 100 if self.unit == "%" else numbers

    def plain(self, values: Floats) -> pl.Series:
        """A batch of bare numbers that is parsed already."""
        sizes = np.abs(values)
        self.unit, self.maybe_thousands = (
            "",
            self.maybe_thousands or bool(((sizes >= 100) & (sizes < 1000)).any()),
        )
        return pl.Series(values, nan_to_null=True)

    def _find_mark(self, cells: pl.Series, refuse: Refuse) -> None:
        self.maybe_thousands = (
            self.maybe_thousands or cells.str.contains(r"^[^\d.,]*\d{3}[^\d.,]*$").any()
        )
        if self._refuse_point is None and not cells.str.contains("[.,]").any():
            return
        self.mark = decimal_evidence(cells)
        if self.mark == "," and self._refuse_point:
            self._refuse_point()
        if self.mark is not None:
            return
        commas = cells.str.contains(r"^\D*[1-9]\d{0,2},\d{3}\D*$")
        earlier = self._refuse_point
        if earlier is None and (pointed := cells.str.contains(POINTED)).any():
            self._refuse_point = lambda: refuse(pointed, cells, f"has a point that {_WHICH_MARK}")
        needed = commas.any() or (self.maybe_thousands and self._refuse_point is not None)
        if needed or self._refuse_point:
            self.mark = self.mark_elsewhere(needed)
        if self.mark is None:
            refuse(commas, cells, f"has a comma that {_WHICH_MARK}")
        if self._refuse_point and ((needed and not self.mark) or (earlier and self.mark == ",")):
            self._refuse_point()

    def _keep_unit(self, units: pl.Series, cells: pl.Series, refuse: Refuse) -> None:
        for unit in units.drop_nulls().unique(maintain_order=True):
            # Accounts put the currency sign on some rows only.
            either = f"{unit}{self.unit}"
            alike = not (unit and self.unit) and re.fullmatch(_CURRENCY, either)
            if self.unit is None or alike:
                self.unit = self.unit or unit
            elif unit != self.unit:
                above = f"are in {self.unit}" if self.unit else "have none"
                why = f"is in other units than the cells above it, which {above}"
                refuse(units == unit, cells, f"{why}. Write them alike")

    def _advice(self, cell: str) -> str:
        """Emptying a censored value would bias the fit, so that is never the first advice."""
        limit = "such as <0.5, which `fit` takes as censored"
        if re.match(NON_DETECT, cell):
            return f"is not a number. Write a non-detect as its limit, {limit}"
        if re.fullmatch(r"[\d.,]+ ?\+", cell):
            return (
                f"is not a number. For `fit`, write a censored value as >={cell.rstrip('+ ')}; "
                "train takes labels with --categorical"
            )
        if self.limits and re.fullmatch(r"[\d.,]+ ?(-|\u2013|to) ?[\d.,]+", cell):
            return (
                "is a range. Put the lower ends in this column and the upper ends in another, and "
                "name that with --upper"
            )
        expected = "a number with a decimal comma" if self.mark == "," else "a number"
        if self.limits:
            remedy = f"or write NA if it is unknown, or a limit {limit}"
            return f"is not {expected}. Correct it, {remedy}; --family categorical fits labels"
        return f"is not {expected}. Correct it or empty it; train takes labels with --categorical"


def _split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's signed digits in ASCII, and its unit. Both are null if it is no number."""
    text = text.str.replace_many(_WIDE_DIGITS | {_MINUS: "-"})
    if text.str.contains(r"^[<>]?-?[\d.,]+$").all():  # spares most columns the slow patterns
        return text.str.strip_chars_start("<>"), text.str.slice(0, 0)
    parts = text.str.extract_groups(NUMBER_LIKE).struct.unnest()
    if parts["3"].null_count() > text.null_count():
        worded = text.str.extract_groups(WITH_A_WORD).struct.unnest()
        known = parts["3"].is_not_null()
        parts = pl.DataFrame([each.zip_with(known, worded[each.name]) for each in parts])
    plain = (parts["1"] + parts["3"] + parts["5"]).str.replace(r"^([<>]=?|[≤≥])", "")
    plain = plain.str.strip_chars().str.replace(r"^\(\s*(.*?)\s*\)$", "-${1}")
    for _ in range(2):  # matches cannot overlap, so each round joins every other group
        plain = plain.str.replace_all(_GROUPING, "${1}${2}")
    after = parts["4"].str.replace(_PLURAL, "$1")
    units = parts["2"].fill_null("") + after.fill_null("")
    return plain, units.set(plain.is_null(), None)


def _parsed(plain: pl.Series, mark: str) -> pl.Series:
    thousands = "," if mark == "." else "."
    digits = plain.str.replace_all(thousands, "", literal=True).str.replace(",", ".", literal=True)
    formed = plain.str.contains(_number(mark)).fill_null(False)
    return digits.cast(pl.Float64, strict=False).set(~formed, None)


def _number(mark: str) -> str:
    """A pattern for numbers with this decimal mark, whose thousands may be marked by the other."""
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(\d*|[1-9]\d{{0,2}}({thousands}\d{{2,3}})*{thousands}\d{{3}})"
    return rf"^[-+]?{whole}({point}\d*)?([eE][-+]?\d+)?$"
