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
_OPENING_LINES, _OPENING_CHARACTERS = 40, 1 << 18

# Single numbers that have a separator inside them, such as 1,5 or 1 200.
_NUMBER_AROUND = {
    ",": r"[<>=\s]*[-+]?[\d.]+(,\d+)+(\.\d+)?([eE][-+]?\d+)?",
    " ": r"([<>]=? )?[-+]?\d[\d.,]*( \d{3}[\d.,]*)*",
}

Record = Sequence[str]


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    exact_labels: bool = False
    header: bool | None = None
    separator: str | None = None  # one character, or a name such as "tab"
    date_format: str | None = None  # as strptime takes it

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
    """Enough whole lines to find the table in, however long they are."""
    lines = text.split("\n", _OPENING_LINES)[:_OPENING_LINES]
    least = max(sum(map(len, lines)) + _OPENING_LINES - 1, _OPENING_CHARACTERS)
    end = text.find("\n", least)
    return text if end < 0 else text[: end + 1]


def find_separator(text: str, decimal: str | None) -> str:
    """The separator that splits the most rows into equally many cells."""
    best, best_share = "", 0.5
    text = opening(text)
    # Commas come late, since they also stand inside numbers.
    for separator in ("\t", ";", "|", ",", " "):
        top = itertools.islice(records(text, separator), HEAD_ROWS)
        rows = [row for row in top if _filled(row)]
        if not rows:
            continue
        width = _commonest(list(map(len, rows)))
        full = [row for row in rows if len(row) == width]
        if width == 1 or len(full) <= len(rows) / 3:
            continue
        # Spaces are a last resort, and only between numbers.
        if separator == " " and (best or not all(map(_is_number, full[-1]))):
            break
        titles = rows.index(full[0])
        share = len(full) / (len(rows) - titles)
        needed = best_share + 0.1 if best else best_share
        if share > needed and not _split_numbers(rows, full, separator, decimal):
            best, best_share = separator, share
    return best


def _split_numbers(
    rows: list[list[str]], full: list[list[str]], separator: str, decimal: str | None
) -> bool:
    """Whether these are the two halves of single numbers, such as 1,5 or 1 200."""
    pattern = _NUMBER_AROUND.get(separator)
    if pattern is None or not all(re.fullmatch(pattern, separator.join(row)) for row in full):
        return False
    if len(rows[0]) == 1 or decimal == ",":
        return True
    if separator == "," and any(len(row) == 1 for row in rows):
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
    at, named = _table_start(filled, wanted)
    row = rows[at]
    if len(row) > MOST_COLUMNS:
        raise ValueError(f"The file has {len(row):,} columns, and the limit is {MOST_COLUMNS:,}.")
    titles = sum(index < at for index, _ in filled)
    below = [other for index, other in filled if index > at]

    doubtful = present is None and not named and _could_be_data(row, below)
    if present is None:
        present = not (doubtful and _is_likelier_data(row, below))
    if not present:
        names = [str(place + 1) for place in range(len(row))]
        return Header(names, at, titles, doubtful and len(row) > 1)
    names = [" ".join(cell.split()) or f"column {place + 1}" for place, cell in enumerate(row)]
    return Header(names, at + 1, titles, doubtful)


def _table_start(filled: list[tuple[int, Record]], wanted: Sequence[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row names a wanted column."""
    usual = _commonest([_filled(row) for _, row in filled])
    full = [(index, row) for index, row in filled if _filled(row) > usual / 2]
    keys = {name_key(name) for name in wanted if not _is_number(name)}
    for index, row in full[:30]:
        if keys & set(map(name_key, row)):
            return index, True
    if usual == 1:  # one column: its name is the last word before the numbers
        words = list(itertools.takewhile(lambda it: not _is_number("".join(it[1])), filled))
        if 0 < len(words) < min(len(filled), 10):
            return words[-1][0], False
    return full[0][0], False


def _could_be_data(row: Record, below: list[Record]) -> bool:
    """Whether a row has numbers wherever the next has, and is not just the names 0, 1, 2, ..."""
    pairs = zip(row, below[0] if below else row, strict=False)
    numeric = [_is_number(ours) for ours, theirs in pairs if _is_number(theirs)]
    counting = [cell.strip() for cell in row] == list(map(str, range(max(len(row), 2))))
    return bool(numeric) and all(numeric) and not counting


def _is_likelier_data(row: Record, below: list[Record]) -> bool:
    """Beside numbers, a word that comes again below it is data, and one that does not is a name."""
    if any("." in cell for cell in row if _is_number(cell)):
        return True
    return all(
        any(place < len(other) and other[place] == cell for other in below)
        for place, cell in enumerate(row)
        if cell.strip() and not _is_number(cell)
    )


def _commonest(widths: list[int]) -> int:
    """A tie goes to the lower rows, since those above may be titles."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _filled(row: Record) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER_LIKE, cell.strip())) or key_of(cell) in MISSING[1:]
