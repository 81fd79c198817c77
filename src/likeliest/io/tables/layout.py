"""Find a table in the first rows of a file: its separator, its header and its columns' names."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from likeliest._data.features import MOST_COLUMNS
from likeliest.io.tables.cells import MISSING, name_key
from likeliest.io.tables.numbers import MARKED, NON_DETECT, NUMBER_LIKE, WITH_A_WORD
from likeliest.io.tables.records import Splitter
from likeliest.io.tables.times import is_time

HEAD_ROWS = 200
_OPENING_LINES, _OPENING_CHARACTERS = 40, 1 << 18
_OPENING = re.compile(rf"(?:.*\n){{0,{_OPENING_LINES}}}")
_SAMPLE_COLUMNS = 50  # enough to tell names from data

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SEPARATOR_NAMES |= {"bar": "|", "pipe": "|", "none": ""}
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
    quotes: bool | None = None  # whether quotation marks enclose cells

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"A date format is written like %d/%m/%Y, not {self.date_format!r}.")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) > 1 or separator in ('"', "\n", "\r"):
                raise ValueError(
                    f"The separator is one character, or tab, space or none, not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)


@dataclass(frozen=True)
class Header:
    """The columns' names, and how many records come before the data."""

    names: list[str]
    skipped: int
    titles: int  # how many of those hold something, and are not the header
    present: bool = True
    doubtful: bool = False  # whether the first row could be either names or data


def find_separator(text: str, dialect: Dialect, wanted: Sequence[str]) -> str:
    """The separator that lays bare the wanted names, and then leaves the fewest rows out."""
    lines = text.split("\n", _OPENING_LINES)[:_OPENING_LINES]
    stop = opening_end(text, 0)
    ranks: dict[str, tuple[int, int, float]] = {}
    _, alone = _most_named(([line.strip('"')] for line in lines), wanted)
    # In a tie commas come late, since they also stand inside numbers.
    for separator in ("\t", ";", "|", ",", " "):
        if text.find(separator, 0, stop) < 0 or (separator == " " and ranks):
            continue
        top = Splitter(separator, dialect.quotes is not False).records(text, 0, stop)
        rows = [row for row, _ in itertools.islice(top, HEAD_ROWS) if _filled(row)]
        # Lines of one cell may be titles or footnotes, however many there are.
        width = _commonest([len(row) for row in rows if len(row) > 1] or [0])
        places = [index for index, row in enumerate(rows) if len(row) == width]
        if not places:
            continue
        full = [rows[index] for index in places]
        strays = places[-1] + 1 - places[0] - len(full)
        numbers = sum(map(_is_value, full[-1][:_SAMPLE_COLUMNS])) / min(width, _SAMPLE_COLUMNS)
        _, named = _most_named((it for it in rows[:_OPENING_LINES] if it[1:]), wanted)
        if named > alone or _is_table(rows, full, strays, separator, dialect.decimal):
            ranks[separator] = named, len(full) - strays, numbers
    ranks[""] = alone, 0, 0.0
    return max(ranks, key=ranks.__getitem__)


def opening_end(text: str, start: int) -> int:
    """Where the stretch ends in which a header is looked for: few lines, if they are long."""
    lines = next(_OPENING.finditer(text, start))
    return max(lines.end(), min(start + _OPENING_CHARACTERS, len(text)))


def named_in(row: Record, wanted: Sequence[str]) -> int:
    """How many of the wanted names a row holds."""
    return _most_named([row], wanted)[1]


def _most_named(rows: Iterable[Record], wanted: Sequence[str]) -> tuple[int, int]:
    """The place of the first row that holds the most wanted names, and how many it holds."""
    keys, best = _keys(tuple(wanted)), (0, 0)
    for place, row in enumerate(rows):
        if best[1] == len(keys):
            break
        if (count := len(keys.intersection(map(name_key, row)))) > best[1]:
            best = place, count
    return best


@lru_cache(1)
def _keys(wanted: tuple[str, ...]) -> frozenset[str]:
    """Numbers are no evidence of a header."""
    return frozenset(key for key in map(name_key, wanted) if not _is_value(key))


def _is_table(
    rows: list[list[str]], full: list[list[str]], strays: int, separator: str, decimal: str | None
) -> bool:
    """Whether the rows that a separator splits alike are a table, and not cells of one column."""
    if len(full) <= max(strays, len(rows) / 3):
        return False
    joined = [separator.join(row) for row in full]
    if separator == " ":
        values = [list(map(_is_value, row[:_SAMPLE_COLUMNS])) for row in full]
        numeric = any(map(all, zip(*values[1:] or values, strict=True)))
        starts = len(full[0]) - len(rows[0]) in (0, len(rows[0]) > 1) or len(set(values[0])) == 1
        with_units = not all(values[-1]) and all(map(_is_value, joined[1:] or joined))
        with_units |= len(full[0]) == 2 and len({row[1] for row in full}) == 1 and not values[0][1]
        if strays or not numeric or not starts or with_units:
            return False
    elif len(rows[0]) == 1 and not any(_is_value(cell) for row in full[-20:] for cell in row):
        return False  # a name above cells such as a;b
    pattern = _NUMBER_AROUND.get(separator)
    if separator == "," and all(_is_value(each) and _unit(each) for each in joined[-20:]):
        return False  # $1,200 and 1,5 kg
    if separator == "," and all(map(is_time, joined)):
        return False
    if pattern is None or not all(re.fullmatch(pattern, each) for each in joined):
        return True
    if len(rows[0]) == 1 or decimal == ",":
        return False
    if separator == "," and any(len(row) == 1 for row in rows):
        return False
    halves = full[0] is rows[0] and len(full[0]) == 2 and "." not in "".join(joined)
    if separator == "," and halves:
        raise ValueError(
            f"With no header, {joined[0]} could be one number or two. Give --decimal ',' for one, "
            "or --separator ',' for two."
        )
    return True


def find_header(rows: Sequence[Record], wanted: Sequence[str], present: bool | None) -> Header:
    """The row that names the most wanted columns, or else the fullest one above the data."""
    filled = {index: row for index, row in enumerate(rows) if _filled(row)}
    if not filled:
        raise ValueError("The file is empty.")
    if (width := max(map(len, filled.values()))) > MOST_COLUMNS:
        raise ValueError(f"The file has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")
    at, named = _table_start(filled, wanted)
    row = rows[at]
    titles = sum(index < at for index in filled)
    below = [other for index, other in filled.items() if index > at]

    doubtful = present is None and not named and _could_be_data(row, below)
    if present is None:
        present = not (doubtful and _is_likelier_data(row, below))
    if not present:
        names = [str(place + 1) for place in range(len(row))]
        return Header(names, at, titles, False, doubtful and len(row) > 1)
    if not row[-1].strip() and below and all(len(each) == len(row) - 1 for each in below):
        row = row[:-1]
    if _lacks_row_names(row, below):
        row = ["", *row]
    # The files of the US Geological Survey give each column's width and type, as in 15s.
    formats = len(row) > 1 and below and all(re.fullmatch(r"\d+[sdn]", it) for it in below[0])
    formats = formats and not any(re.fullmatch(r"\d+[sdn]", it[0]) for it in below[1:2] or below)
    return Header(column_names(row), at + 1 + bool(formats), titles, True, doubtful)


def column_names(row: Record) -> list[str]:
    """A header's cells, tidied. A column with no name is called by its place."""
    return [" ".join(cell.split()) or f"column {place + 1}" for place, cell in enumerate(row)]


def _table_start(filled: dict[int, Record], wanted: Sequence[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row names a wanted column."""
    rows = list(filled.values())
    width = _commonest([len(row) for row in rows if len(row) > 1] or [1])
    usual = _commonest([_filled(row) for row in rows if _filled(row) > 1] or [1])

    def fullness(row: Record) -> int:
        """pandas leaves the name of its index empty."""
        return len(row) if _filled(row) == len(row) - 1 and not row[0].strip() else _filled(row)

    full = [i for i, row in filled.items() if fullness(row) > usual / 2 or len(row) == width > 1]
    place, named = _most_named((filled[index] for index in full[:_OPENING_LINES]), wanted)
    if named:
        return full[place], True

    lower = [filled[index][:_SAMPLE_COLUMNS] for index in full[len(full) // 2 :][:20]]
    numeric = [
        place
        for place, cells in enumerate(itertools.zip_longest(*lower, fillvalue=""))
        if 2 * sum(map(_is_value, cells)) > _filled(cells)
    ]

    def is_data(row: Record) -> bool:
        if not any(place < len(row) and _is_value(row[place]) for place in numeric):
            return False
        return fullness(row) > usual / 2 or all(_is_value(cell) for cell in row if cell.strip())

    def rank(index: int) -> tuple[bool, int, bool]:
        """A title has fewer cells than the table, or more, or an empty line below it."""
        return _filled(filled[index]) <= width, fullness(filled[index]), index + 1 in filled

    wide = [index for index, row in filled.items() if fullness(row) > usual / 2]
    data = next((index for index, row in filled.items() if is_data(row)), None)
    if data is None:
        return wide[0], False
    return max((index for index in wide if index < data), key=rank, default=data), False


def _lacks_row_names(row: Record, below: list[Record]) -> bool:
    """R numbers the rows in a first column, for which it writes no cell in the header."""
    numbered = (len(each) == len(row) + 1 and each[0].isdigit() for each in below)
    if len(below) < 2 or not all(numbered) or not any(each[-1].strip() for each in below):
        return False
    return [int(each[0]) for each in below] == list(range(1, len(below) + 1)) and len(row) > 1


def _could_be_data(row: Record, below: list[Record]) -> bool:
    """Whether a row has values wherever the next has, and is not just the names 0, 1, 2, ..."""
    pairs = zip(row[:_SAMPLE_COLUMNS], below[0] if below else row, strict=False)
    alike = [
        _unit(ours) == _unit(theirs) if _unit(ours) else _is_value(ours)
        for ours, theirs in pairs
        if (_is_value(theirs) or _unit(theirs)) and (ours.strip() or "" not in row[:1])
    ]
    names = [cell.strip() for cell in row]
    counting = list(map(str, range(max(len(row), 2))))
    return bool(alike) and all(alike) and names not in (counting, ["", *counting[:-1]])


def _is_likelier_data(row: Record, below: list[Record]) -> bool:
    """Beside numbers, a word that comes again below it is data, and one that does not is a name."""
    if any("." in cell for cell in row if _is_value(cell)):
        return True
    index = [other[0].strip() for other in below]
    if not row[0].strip() and all(index) and len(set(index)) == len(index):  # as pandas writes it
        return False
    return all(
        any(place < len(other) and other[place] == cell for other in below)
        for place, cell in enumerate(row)
        if cell.strip() and not (_is_value(cell) or _unit(cell))
    )


def _commonest(widths: list[int]) -> int:
    """A tie goes to the lower rows, since those above may be titles."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _filled(row: Record) -> int:
    return sum(map(bool, map(str.strip, row)))


def _unit(cell: str) -> str:
    found = re.match(NUMBER_LIKE, cell.strip()) or re.match(WITH_A_WORD, cell.strip())
    return (found[2] or found[4] or "") if found else ""


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, a date, or a mark that stands in for one."""
    cell = cell.strip()
    if len(cell) > 60:
        return False
    if cell.lower() in (*MISSING[1:], "inf", "-inf") or re.match(NUMBER_LIKE, cell):
        return True
    return bool(re.match(NON_DETECT, cell) or re.match(MARKED, cell)) or is_time(cell)
