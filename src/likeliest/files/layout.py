"""Find a table in the first rows of a file: its separator, its header and its columns' names."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from likeliest.files.cells import MISSING, NUMBER_LIKE, key_of, name_key
from likeliest.tables.features import MOST_COLUMNS

HEAD_ROWS = 200
_OPENING_CHARACTERS = 1 << 18

Record = Sequence[str]


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    exact_labels: bool = False
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")


@dataclass(frozen=True)
class Header:
    """The columns' names, and how many records come before the data."""

    names: list[str]
    skipped: int
    titles: int  # how many of those hold something, and are not the header
    doubtful: bool = False  # whether the first row could be either names or data


def records(text: str, separator: str) -> Any:
    """The records of some text. A separator of "" means one column, and " " any run of spaces."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    return csv.reader(io.StringIO(text), delimiter=separator or "\x1f", skipinitialspace=True)


def opening(text: str) -> str:
    """Enough whole lines to find the table in: at least 40, however long they are."""
    end = max(sum(map(len, text.split("\n", 40)[:40])) + 39, _OPENING_CHARACTERS)
    return text if (end := text.find("\n", end)) < 0 else text[: end + 1]


def find_separator(text: str, decimal: str | None) -> str:
    """The separator that splits the most rows into equally many cells."""
    best, best_share = "", 0.5
    text = opening(text)
    # Commas come late, since they also stand inside numbers.
    for separator in ("\t", ";", "|", ",", " "):
        rows = [
            row for row in itertools.islice(records(text, separator), HEAD_ROWS) if _filled(row)
        ]
        width, count = Counter(map(len, rows[::-1])).most_common(1)[0] if rows else (0, 0)
        full = [row for row in rows if len(row) == width]
        share = (
            count / max(len(rows) - rows.index(full[0]), 1)
            if width > 1 and count > len(rows) / 3
            else 0
        )
        if separator == " " and (best or not all(map(_is_number, full[-1] if full else ()))):
            break
        if share > best_share + (0.1 if best else 0) and not _split_numbers(
            rows, full, separator, decimal
        ):
            best, best_share = separator, share
    return best


def _split_numbers(
    rows: list[list[str]], full: list[list[str]], separator: str, decimal: str | None
) -> bool:
    """Whether these are the two halves of single numbers, such as 1,5 or 1 200."""
    pattern = (
        r"[<>=\s]*[-+]?[\d.]+(,\d+)+(\.\d+)?([eE][-+]?\d+)?"
        if separator == ","
        else r"([<>]=? )?[-+]?\d[\d.,]*( \d{3}[\d.,]*)*"
    )
    if separator not in (",", " ") or not all(
        re.fullmatch(pattern, separator.join(row)) for row in full
    ):
        return False
    if (
        len(rows[0]) == 1
        or decimal == ","
        or (separator == "," and any(len(row) == 1 for row in rows))
    ):
        return True
    if separator == "," and len(full[0]) == 2 and not any("." in row[0] + row[1] for row in full):
        raise ValueError(
            f"With no header, {','.join(full[0])} could be one number or two. Add a header line, "
            "or give --decimal ','."
        )
    return False


def find_header(rows: Sequence[Record], wanted: Sequence[str], present: bool | None) -> Header:
    """The first row that names a wanted column, or else the first full row that has words."""
    filled = [(index, row) for index, row in enumerate(rows) if _filled(row)]
    if not filled:
        raise ValueError("The file is empty.")
    usual = Counter(_filled(row) for _, row in filled[::-1]).most_common(1)[0][0]
    keys = {name_key(name) for name in wanted if not _is_number(name)}
    full = [(index, row) for index, row in filled if _filled(row) > usual / 2]
    named = [(index, row) for index, row in full[:30] if keys & set(map(name_key, row))]
    at, row = (named or full)[0]
    if not named and usual == 1:  # one column: its name is the last word before the numbers
        leading = list(itertools.takewhile(lambda it: not _is_number("".join(it[1])), filled))
        at, row = leading[-1] if 0 < len(leading) < min(len(filled), 10) else (at, row)
    below = next((other for index, other in filled if index > at), row)
    numeric = [
        _is_number(ours) for ours, theirs in zip(row, below, strict=False) if _is_number(theirs)
    ]
    counting = [cell.strip() for cell in row] == list(map(str, range(max(len(row), 2))))
    titles = sum(index < at for index, _ in filled)
    if len(row) > MOST_COLUMNS:
        raise ValueError(f"The file has {len(row):,} columns, and the limit is {MOST_COLUMNS:,}.")
    # Beside numbers, a word that comes again below it is data, and one that does not is a name.
    words = [
        (place, cell) for place, cell in enumerate(row) if cell.strip() and not _is_number(cell)
    ]
    again = all(
        any(other[place : place + 1] == [cell] for index, other in filled if index > at)
        for place, cell in words
    )
    fractions = any("." in cell for cell in row if _is_number(cell))
    doubtful = bool(not named and numeric and all(numeric) and not counting)
    if (doubtful and (again or fractions)) if present is None else not present:
        names = [str(place + 1) for place in range(len(row))]
        return Header(names, at, titles, doubtful=present is None and len(row) > 1)
    names = [" ".join(cell.split()) or f"column {place + 1}" for place, cell in enumerate(row)]
    return Header(names, at + 1, titles, doubtful=present is None and doubtful)


def _filled(row: Record) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER_LIKE, cell.strip())) or key_of(cell) in MISSING[1:]
