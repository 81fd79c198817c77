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
    if (
        len(doubtful) <= 2 < len(rows)
        and doubtful
        and doubtful[0] >= max(len(rows) - _TAIL, len(rows) / 2)
    ):
        raise ValueError(
            f"Line {rows[doubtful[0]][0]} is called a total, but its numbers do not show it to be "
            "one. Delete it if it is, or else move it up."
        )
    last = len(rows) - 1
    if (
        last > 2
        and last not in called
        and not rows[last][1][0].strip()
        and _sums_up(rows, last, called, 1e-9)
    ):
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
        if not math.isnan(value := _number(cell)):
            targets = []
            for first in {0, section}:
                above = [
                    _number(rows[i][1][column])
                    for i in range(first, at)
                    if i not in called and column < len(rows[i][1])
                ]
                if len(above := [each for each in above if not math.isnan(each)]) > 1:
                    targets += [sum(above), *[sum(above) / len(above)] * (at in called)]
            fits.append(
                any(value and math.isclose(value, each, rel_tol=tolerance) for each in targets)
            )
    return any(fits) and 2 * sum(fits) >= len(fits)


def _number(cell: str) -> float:
    """Roughly, which is enough to recognise a sum."""
    digits = re.sub(r"[$€£¥%'\s]", "", cell)
    if re.search(r",(\d{1,2}|\d{4,})$", digits):
        digits = digits.replace(".", "").replace(",", ".")
    try:
        return float(digits.replace(",", ""))
    except ValueError:
        return math.nan
