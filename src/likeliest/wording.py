"""Numbers, users' text and small tables as they are shown to people."""

import html
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real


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
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):.0f}" if 1e6 <= abs(float(value)) < 1e12 else f"{float(value):.6g}"
    return printable(str(value))


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{count:,.12g} {noun if count == 1 else plural or noun + 's'}"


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

    def line(cells: Sequence[object], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(shown(c))}</{tag}>' for c in cells)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


@dataclass(frozen=True)
class Table:
    """Rows under a header, for the terminal or a page."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Page(str):
    """Lines and tables: plain text when printed, and HTML in a notebook."""

    html: str

    @classmethod
    def of(cls, *parts: str | Table) -> "Page":
        """The parts, one under another."""
        lines = [
            printable(p) if isinstance(p, str) else f"\n{text_table(p.header, p.rows)}\n"
            for p in parts
        ]
        page = cls("\n".join(lines).strip("\n").replace("\n\n\n", "\n\n"))
        page.html = "".join(
            f"<p>{html.escape(printable(p))}</p>"
            if isinstance(p, str)
            else html_table(p.header, p.rows)
            for p in parts
        )
        return page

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
