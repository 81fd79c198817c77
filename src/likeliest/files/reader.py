"""The one reader of users' tables: columns by name, as clean numbers, labels or text."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from likeliest.errors import unknown
from likeliest.files import cells
from likeliest.files.cells import Say
from likeliest.files.formats import explained, open_cells
from likeliest.files.layout import Dialect
from likeliest.files.plain_columns import POINTED, PlainColumn, plain_columns
from likeliest.files.raw import LINE
from likeliest.numerics.caching import cached

# "limits" is a number that may be written as <0.5, and gives a second column of such signs.
CellKind = Literal["number", "limits", "event", "label", "text", "date", "duration", "line"]
Kind = Literal["number", "label", "date", "duration"]

_MOST_NOTES = 20
_WHICH_POINT = "has a point that may mark decimals or thousands. Give --decimal '.' or ','"
_IDENTIFIER_NAME = (
    r"(?i)(^|[\W_])(id|key|index|uuid|serial|row|no|nr|number)\.?$|(?-i:[a-z]I[dD]$)"
    r"|^(__index_level_\d+__|#|column 1|unnamed: 0)$"
)


@dataclass
class _Column:
    """How one column is read, as the first batch has settled it."""

    name: str
    kind: CellKind
    place: int
    spellings: cells.Spellings | None = None  # of labels
    mark: str | None = None  # of decimals
    dated: bool = False
    unsure: bool = False  # whole numbers so far: a later 1.234 must be looked at, not parsed

    @property
    def needs_text(self) -> bool:
        """Whether its cells must come as they are written, and not parsed as floats."""
        return (
            self.kind in ("label", "text", "date") or self.mark == "," or self.dated or self.unsure
        )


class TableFile:
    """A file that is read once. Its first batch settles each column's type and format.

    `wanted` are names that the header should hold, and `say` is told of every liberty taken.
    """

    def __init__(
        self, path: str, dialect: Dialect, wanted: Sequence[str], say: Say, every_row: bool = False
    ) -> None:
        self.path = path
        self._dialect = dialect
        self._said = set[str]()
        self._tell = say
        with explained(path):
            self._cells = open_cells(path, dialect, wanted, self.say)
            if not len(self._cells.first):
                raise ValueError("It has no rows.")

    def say(self, note: str) -> None:
        """Pass on a note, once, and no more than a screenful of them."""
        if note not in self._said and len(self._said) < _MOST_NOTES:
            self._said.add(note)
            self._tell(note)

    @cached
    def names(self) -> list[str]:
        """The columns, less any that have neither a name nor a value."""
        first = self._cells.first
        return [
            name
            for i, name in enumerate(self._cells.names)
            if name != f"column {i + 1}" or cells.as_text(first[str(i)]).count()
        ]

    def find(self, name: str) -> str:
        """The column of this name, or else the one that has it in another case or spacing."""
        if name in self._places:
            alike = [name] * len(self._places[name])
        else:
            alike = [each for each in self.names if cells.name_key(each) == cells.name_key(name)]
        if len(alike) > 1:
            raise ValueError(
                f"{len(alike)} columns of {self.path} are called {name!r}. Rename them."
            )
        if not alike:
            raise unknown("column", name, self.names)
        return alike[0]

    def kind(self, name: str) -> Kind:
        """What a column holds."""
        name = self.find(name)
        if self._first(name).dtype == pl.Duration:
            return "duration"
        if self.holds_dates(name):
            return "date"
        return "number" if self.holds_numbers(name) else "label"

    def unit(self, name: str) -> str | None:
        """The unit that a column's numbers are written with, such as "%", "$" or "kg"."""
        if (kind := self.kind(name)) in ("date", "duration"):
            return kind
        text = cells.as_text(self._first(self.find(name)))
        return next(iter(text.str.extract("([%$€£¥])").drop_nulls()), "" if text.count() else None)

    def is_nested(self, name: str) -> bool:
        """Whether its cells are lists, records or bytes, which nothing can be learnt from."""
        dtype = self._first(self.find(name)).dtype
        return dtype.is_nested() or dtype == pl.Binary

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is numeric."""
        return name in self._plain or cells.holds_numbers(self._first(name))

    def holds_dates(self, name: str) -> bool:
        """Whether a column is dates that can be read in only one way. They count in days."""
        name = self.find(name)
        return name not in self._plain and cells.holds_dates(self._first(name))

    def holds_local_dates(self, name: str) -> bool:
        """Whether it is dates such as 01/02/2024, in which day and month cannot be told apart."""
        return self._most_match(name, r"^\d{1,2}[./-]\d{1,2}[./-](\d\d|\d{4})( |$)", 0.5)

    def holds_codes(self, name: str) -> bool:
        """Whether its numbers are names, as leading zeros show."""
        return self._most_match(name, r"^0\d+$", 0) and self._most_match(name, r"^\d+$", 0.99)

    def holds_prose(self, name: str) -> bool:
        """Whether a column is free text, rather than labels."""
        if name in self._plain:
            return False
        text = cells.as_text(self._first(name)).drop_nulls()
        long = (text.str.count_matches(r"\s+") >= 2) | (text.str.len_bytes() > 40)
        return bool(long.sum() > len(text) / 2 and text.n_unique() > len(text) / 2)

    def holds_identifiers(self, name: str) -> bool:
        """Whether a column names its rows: it is called so, counts them, or never repeats."""
        if name in self._plain and not self._plain[name].may_name_rows:
            return False
        text = cells.as_text(self._first(name)).drop_nulls()
        if len(text) < 5 or text.n_unique() < 0.9 * len(text):
            return False
        if not self.holds_numbers(name):
            return True
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.has_nulls() or (numbers != numbers.floor()).any():
            return False
        if re.search(_IDENTIFIER_NAME, name):
            return True
        return len(text) >= 20 and (numbers.sort().diff().drop_nulls() == 1).all()

    def batches(
        self,
        columns: Mapping[str, tuple[str, CellKind]],
        labels: Mapping[str, Sequence[str]] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Clean batches. `columns` maps each new name to a column and its kind.

        `labels` are the spellings that a column's labels are expected to have.
        """
        # Every name is looked up first, so that a wrong one is refused before any cell is.
        chosen = {
            new: _Column(name, kind, self._places[self.find(name)][0])
            for new, (name, kind) in columns.items()
        }
        for new, column in chosen.items():
            self._settle(column, labels.get(new, ()) if labels else ())
        places = {column.place for column in chosen.values()}
        texts = {column.place for column in chosen.values() if column.needs_text}
        rest = self._cells.rest(sorted(places), sorted(places - texts))
        with explained(self.path):
            for number, raw in enumerate(itertools.chain([self._cells.first], rest)):
                yield self._cleaned(raw, chosen, is_first=number == 0)

    def _settle(self, column: _Column, labels: Sequence[str]) -> None:
        """Decide from the first batch how a column is written."""
        if column.kind == "label":
            column.spellings = cells.Spellings(column.name, self._dialect.exact_labels, self.say)
            column.spellings.expect(labels)
        elif column.kind != "text":
            column.mark = self._decimal_mark(column.name)
            column.dated = column.kind == "number" and self.holds_dates(column.name)
            column.unsure = column.mark is None and self._cells.separator == ";"

    def _cleaned(
        self, raw: pl.DataFrame, columns: Mapping[str, _Column], is_first: bool
    ) -> pl.DataFrame:
        lines = raw.get_column(LINE)
        clean = {}
        for new, column in columns.items():
            given = raw.get_column(str(column.place))
            refuse = partial(self._refuse, lines, column.name)
            if given.dtype.is_nested() or given.dtype == pl.Binary:
                raise ValueError(f"Column {column.name!r} holds {given.dtype}, not single values.")
            if column.kind == "text":
                clean[new] = given
            elif column.spellings is not None:
                clean[new] = column.spellings(given, refuse)
            elif column.kind == "line":
                clean[new] = lines
            elif column.kind == "duration":
                clean[new] = given.cast(pl.Duration("us"))
            elif column.kind == "date":
                clean[new] = cells.as_moments(given, refuse)
            elif column.dated:
                clean[new] = cells.as_moments(given, refuse).dt.epoch("us") / 86_400e6
            else:
                if is_first and (plain := self._plain.get(self.find(column.name))):
                    clean[new] = pl.Series(plain.values, nan_to_null=True)
                else:
                    if column.unsure:
                        refuse(given.str.contains(POINTED), given, _WHICH_POINT)
                    digits = cells.as_events(given) if column.kind == "event" else given
                    limits = column.kind == "limits"
                    clean[new] = cells.as_numbers(digits, column.mark, refuse, limits)
                if is_first:
                    self._refuse_bare_total(clean[new], given, refuse)
                if column.kind == "limits":
                    clean[signs_of(new)] = cells.limit_signs(given)
        return pl.DataFrame(clean)

    def _most_match(self, name: str, pattern: str, share: float) -> bool:
        if name in self._plain:
            return False
        text = cells.as_text(self._first(name)).drop_nulls()
        return bool(text.str.contains(pattern).sum() > share * len(text))

    def _first(self, name: str) -> pl.Series:
        return self._cells.first.get_column(str(self._places[name][0]))

    @cached
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self._cells.names):
            places.setdefault(name, []).append(place)
        return places

    @cached
    def _plain(self) -> dict[str, PlainColumn]:
        found = plain_columns(self._cells.first)
        named = ((name, found.get(str(places[0]))) for name, places in self._places.items())
        comma = self._dialect.decimal == ","
        return {name: it for name, it in named if it is not None and not (comma and it.mark)}

    def _decimal_mark(self, name: str) -> str | None:
        """The user's word, or the column's own evidence, or that of the other columns."""
        name = self.find(name)
        if name in self._plain:
            return self._dialect.decimal or self._plain[name].mark
        column = self._first(name)
        mark = self._dialect.decimal or cells.decimal_evidence(column)
        if mark or self._cells.unit != "line" or not column.str.contains("[.,]").any():
            return mark
        numeric = [each for each in self.names[:200] if self.holds_numbers(each)]
        others = {cells.decimal_evidence(self._first(each)) for each in numeric} - {None}
        if len(others) == 1:
            mark = others.pop()
            if column.str.contains("," if mark == "." else r"\.").any():
                self.say(
                    f"In column {name!r}, {mark!r} marks decimals as it does in the others, and "
                    "the other sign thousands."
                )
        elif column.str.contains(r"^\s*\d{3}\s*$").any():  # beside 776, 1.169 may well be 1169
            with explained(self.path):
                lines = self._cells.first[LINE]
                self._refuse(lines, name, column.str.contains(POINTED), column, _WHICH_POINT)
        return mark

    def _refuse(
        self, lines: pl.Series, name: str, bad: pl.Series, values: pl.Series, why: str
    ) -> None:
        if bad.any():
            row = bad.fill_null(False).arg_true()[0]
            raise ValueError(
                f"In {self._cells.unit} {lines[row]} of column {name!r}, {str(values[row])[:60]!r} "
                f"{why}."
            )

    @staticmethod
    def _refuse_bare_total(numbers: pl.Series, given: pl.Series, refuse: cells.Refuse) -> None:
        values = numbers.to_numpy()
        above, total = values[:-1], values[-1]
        with np.errstate(invalid="ignore", over="ignore"):
            adds_up = abs(np.nansum(above) - total) < 1e-9 * abs(total)
        if adds_up and np.count_nonzero(above > 0) >= 5:
            last = pl.int_range(len(numbers), eager=True) == len(numbers) - 1
            remedy = "Delete it if it is a total, or else move it up"
            refuse(last, given, f"is the sum of the values above it. {remedy}")


def signs_of(name: str) -> str:
    """The name of the column that holds a "limits" column's signs."""
    return f"\x00signs of {name}"
