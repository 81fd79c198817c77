"""Numbers, users' text and small tables as they are shown to people."""

import html
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

_FIGURE = re.compile(r"-?\d[\d,.e+-]*%?")


def printable(text: str) -> str:
    r"""Text with its control codes and direction overrides written out as escapes.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shown(value: object) -> str:
    """One cell: a number to six digits, nothing for `None`, anything else as safe text.

    >>> shown(2 / 3), shown(1234567.8), shown(None)
    ('0.666667', '1234568', '')
    """
    if value is None:
        return ""
    if isinstance(value, float) or (isinstance(value, Real) and not isinstance(value, Integral)):
        return f"{float(value):.0f}" if 1e6 <= abs(float(value)) < 1e12 else f"{float(value):.6g}"
    return printable(str(value))


def rounded(
    value: float, error: float | None = None, to_whole: Callable[[float], int] = round
) -> str:
    """A figure to its error's first digit (second, if that is below 4), or else to three digits.

    >>> rounded(26296.8, 12251), rounded(1.05845, 0.268), rounded(0.0123456), rounded(2.5e-9, 1e-9)
    ('26,000', '1.06', '0.0123', '2.5e-09')
    """
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if error is None or not 0 < error < math.inf:
        if value == round(value) and abs(value) < 1000:
            return f"{value + 0.0:.0f}"
        error = 0.04 * abs(value)
    place = math.floor(
        math.log10(max(error / 4, 1e-15 * abs(value), 1e-300))
    )  # of the last digit that is kept
    value = to_whole(value / 10.0**place) * 10.0**place
    if value and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{max(math.floor(math.log10(abs(value))) - place, 0)}e}"
    return f"{value:,.{max(-place, 0)}f}"


def rounded_interval(value: float, low: float, high: float) -> tuple[str, str, str]:
    """An estimate and its ends, `rounded` by the distances between them.

    >>> rounded_interval(3137.24, 1420.2, 53200.5), rounded_interval(0.52, 0.0031, math.inf)
    (('3,100', '1,400', '53,000'), ('0.5', '0.0031', 'infinity'))
    """
    error = min((gap for gap in (value - low, high - value) if gap > 0), default=math.inf)

    def one(at: float) -> str:
        coarse = max(error, abs(at - value) / 4)  # a far end needs fewer digits
        return rounded(at, 0.4 * at if low > 0 and at < coarse / 2 else coarse)  # and never to 0

    return one(value), one(low), one(high)


def percent(share: float, error: float | None = None) -> str:
    """A share as a percentage, `rounded`."""
    return f"{rounded(100 * share, error and 100 * error)}%"


def listed(items: Iterable[object], most: int = 5) -> str:
    """The first few, as in a sentence.

    >>> listed("abc"), listed("abcd", most=2)
    ('a, b and c', 'a, b and 2 others')
    """
    words = list(map(str, items))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,.12g} {noun if count == 1 else plural or noun + 's'}"


def group_name(group: object) -> str:
    """A group's label, or its labels in several columns."""
    return ", ".join(map(str, group)) if isinstance(group, tuple) else str(group)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, with numbers on the right.

    >>> print(text_table(["parameter", "estimate"], [["rate", 0.25]]))
    parameter  estimate
    rate           0.25
    """
    lines: list[Sequence[object]] = [header, *rows]
    columns = []
    for column in zip(*lines, strict=True):
        cells = [shown(cell) for cell in column]
        widest = max(map(_width, cells))
        gaps = [" " * (widest - _width(cell)) for cell in cells]
        numeric = any(isinstance(cell, Real) for cell in column)
        pairs = zip(gaps, cells, strict=True)
        columns.append([gap + cell if numeric else cell + gap for gap, cell in pairs])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The same table for a notebook or a page, with every cell escaped."""
    rows = list(rows)
    # Words stand on the left, and figures on the right even where they are already text.
    aligned = [
        "" if any(_FIGURE.fullmatch(shown(row[at])) for row in rows) else ' style="text-align:left"'
        for at in range(len(header))
    ]

    def line(cells: Sequence[object], tag: str) -> str:
        pairs = zip(aligned, map(html.escape, map(shown, cells)), strict=True)
        return f"<tr>{''.join(f'<{tag}{style}>{cell}</{tag}>' for style, cell in pairs)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


@dataclass(frozen=True)
class Table:
    """Rows under a header, for the terminal or a page.

    Attributes
    ----------
    header : sequence of str
        The names of the columns.
    rows : sequence of sequence
        The cells.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Page(str):
    """Lines and tables: plain text when printed, and HTML in a notebook.

    Attributes
    ----------
    parts : tuple of str or Table
        The lines and tables.
    """

    parts: tuple[str | Table, ...]

    @classmethod
    def of(cls, *parts: str | Table) -> "Page":
        """Make a page.

        Parameters
        ----------
        *parts : str or Table
            Lines and tables, which stand one under another.

        Returns
        -------
        Page
        """
        lines = [
            printable(p) if isinstance(p, str) else f"\n{text_table(p.header, p.rows)}\n"
            for p in parts
        ]
        page = cls("\n".join(lines).strip("\n").replace("\n\n\n", "\n\n"))
        page.parts = parts
        return page

    @property
    def html(self) -> str:
        """The same as HTML, with all text escaped."""
        return "".join(
            f"<p>{html.escape(printable(p))}</p>"
            if isinstance(p, str)
            else html_table(p.header, p.rows)
            for p in self.parts
        )

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class HasSummary(ABC):
    """A result that shows itself as its summary, in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Page:
        """The result in words and tables."""

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().html
