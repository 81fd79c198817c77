"""Rows that sum up the others, as spreadsheets put them under a table."""

import math
import re
from collections.abc import Sequence

from likeliest.files.cells import key_of

_WORDS = re.compile(r"((grand|sub)[ -]?)?totals?|sum|average|mean")
_TAIL = 6  # rows at the end, where such a word is more likely a total than a label

Rows = Sequence[tuple[int, Sequence[str]]]  # each with its line


def is_called_total(row: Sequence[str]) -> bool:
    """Whether a row's first word says that it sums up the others."""
    first = next((cell for cell in row if cell.strip() and math.isnan(_number(cell))), "")
    return len(first) < 20 and bool(_WORDS.fullmatch(key_of(first).rstrip(":")))


def summing_lines(rows: Rows) -> list[int]:
    """The lines that are called a total and are one. At the end, either alone is refused."""
    called = [
        i
        for i, (_, row) in enumerate(rows)
        if _WORDS.search("".join(row).lower()) and is_called_total(row)
    ]
    if len(called) > 200:  # a label like any other
        return []
    summing = [i for i in called if _sums_up(rows, i, called)]
    doubtful = [i for i in called if i not in summing]
    tail = max(len(rows) - _TAIL, len(rows) / 2)
    if len(rows) > 2 and 1 <= len(doubtful) <= 2 and doubtful[0] >= tail:
        raise ValueError(
            f"Line {rows[doubtful[0]][0]} is called a total, but its numbers do not show it to be "
            "one. Delete it if it is, or else move it up."
        )
    last = len(rows) - 1
    nameless = last > 2 and last not in called and not rows[last][1][0].strip()
    if nameless and _sums_up(rows, last, called, tolerance=1e-9):
        raise ValueError(
            f"Line {rows[last][0]} has no name, and is the sum of the values above it. Delete it "
            "if it is a total, or else move it up."
        )
    return [rows[i][0] for i in summing]


def _sums_up(rows: Rows, at: int, called: list[int], tolerance: float = 2e-3) -> bool:
    """Whether most of a row's numbers are sums or means of all above, or of its section."""
    section = max((i for i in called if i < at), default=-1) + 1
    fits = []
    for column, cell in enumerate(rows[at][1]):
        value = _number(cell)
        if math.isnan(value):
            continue
        targets = []
        for first in {0, section}:
            above = _numbers_in(column, [rows[i][1] for i in range(first, at) if i not in called])
            if len(above) > 1:
                targets.append(sum(above))
                if at in called:  # a row with no name is not taken for a mean
                    targets.append(sum(above) / len(above))
        close = any(math.isclose(value, each, rel_tol=tolerance) for each in targets)
        fits.append(close and value != 0)
    return any(fits) and 2 * sum(fits) >= len(fits)


def _numbers_in(column: int, rows: list[Sequence[str]]) -> list[float]:
    values = [_number(row[column]) for row in rows if column < len(row)]
    return [value for value in values if not math.isnan(value)]


def _number(cell: str) -> float:
    """Roughly, which is enough to recognise a sum."""
    digits = re.sub(r"[$€£¥%'\s]", "", cell)
    if re.search(r",(\d{1,2}|\d{4,})$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        return float(digits.replace(",", ""))
    except ValueError:
        return math.nan
