"""The one reader of users' tables: columns by name, as clean numbers, labels or text."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from likeliest._data.kinds import IDENTIFIER_NAME
from likeliest._numerics.caching import cached
from likeliest.errors import unknown
from likeliest.io.tables import cells, numbers, times
from likeliest.io.tables.ahead import Ahead
from likeliest.io.tables.cells import Refuse, Warn
from likeliest.io.tables.formats import LateCodeError, explained, open_cells
from likeliest.io.tables.layout import Dialect
from likeliest.io.tables.plain_columns import PlainColumn, plain_columns
from likeliest.io.tables.raw import LINE, Request, is_nested

Kind = Literal["number", "label", "date", "duration"]
# "limits" is a number that may be written as <0.5, and gives a second column of such signs.
# "amount" is a number, or null where the cell holds words.
# "text" is the cell as it stands, and "line" is the number of its line.
CellKind = Literal["number", "label", "date", "duration", "limits", "amount", "text", "line"]
Clean = Callable[[pl.Series, Refuse], pl.Series]

_MOST_NOTES = 20


class TableFile:
    """A file that is read once. Its first values settle each column's kind.

    `wanted` are names that the header should hold, and `say` hears what is skipped or guessed.
    With `every_row`, totals and rows of empty cells are kept.
    """

    def __init__(
        self, path: str, dialect: Dialect, wanted: Sequence[str], say: Warn, every_row: bool = False
    ) -> None:
        self.path = path
        self._dialect, self._wanted = dialect, set(wanted)
        self._said = set[str]()
        self._tell = say
        self._kinds: dict[str, Kind] = {}
        self._usual: dict[str, str] = {}
        self._cleaners: list[tuple[str, Clean]] = []
        self._assumed_numbers = set[str]()  # columns that have shown no leading zero so far
        self._rest = Ahead(())
        with explained(path):
            self._cells = open_cells(path, Request(dialect, wanted, self.say, every_row))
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
        return [
            name
            for i, name in enumerate(self._cells.names)
            if name != f"column {i + 1}" or self.is_nested(name) or self._text(name).count()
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
            # A column that is wanted under its own name is no candidate for another.
            others = [each for each in self.names if each not in self._wanted]
            if name in self._wanted and not others:
                raise ValueError(f"The column {name!r} is needed, and {self.path} lacks it.")
            raise unknown("column", name, others if name in self._wanted else self.names)
        return alike[0]

    def kind(self, name: str) -> Kind:
        """What a column holds."""
        name = self.find(name)
        if name not in self._kinds:
            self._kinds[name] = self._find_kind(name)
        return self._kinds[name]

    def unit(self, name: str) -> str | None:
        """What a column's values are in: "" for nothing, "%", "$", "kg", "date" or "duration".

        It is None if the column has no values.
        """
        name = self.find(name)
        if (kind := self.kind(name)) in ("date", "duration"):
            return kind
        if name in self._plain or self.is_nested(name):
            return ""
        return numbers.unit_of(self._sample(name))

    def notation(self) -> dict[str, str]:
        """The date order ("dm" or "md") or decimal mark that each column was read with."""
        found = (
            (name, getattr(cleaner, "order", None) or getattr(cleaner, "mark", None))
            for name, cleaner in self._cleaners
        )
        return {name: each for name, each in found if each}

    def assume(self, notation: Mapping[str, str]) -> None:
        """Take another file's `notation` wherever this one's cells leave the matter open."""
        self._usual = {self.find(name): each for name, each in notation.items()}

    def first_values(self, name: str) -> list[str]:
        """The cells at the top of a column, less the missing ones."""
        return self._text(self.find(name)).to_list()

    def is_nested(self, name: str) -> bool:
        """Whether its cells are lists, records or bytes, which nothing can be learnt from."""
        return is_nested(self._first(self.find(name)).dtype)

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is numeric."""
        return self.kind(name) == "number"

    def holds_codes(self, name: str) -> bool:
        """Whether its numbers are labels. If not, a later leading zero raises `LateCodeError`."""
        typed_as_text = self._places[name][0] in self._cells.typed_as_text
        if typed_as_text and numbers.spelled_as_codes(self._text(name)):
            return True
        if name not in self._plain:
            return numbers.holds_codes(self._text(name))
        if not self._plain[name].mark:
            self._assumed_numbers.add(name)
        return False

    def holds_prose(self, name: str) -> bool:
        """Whether a column is free text, rather than labels."""
        if name in self._plain:
            return False
        text = self._text(name)
        long = (text.str.count_matches(r"\s+") >= 2) | (text.str.len_bytes() > 40)
        return bool(long.sum() > len(text) / 2 and text.n_unique() > len(text) / 2)

    def holds_identifiers(self, name: str) -> bool:
        """Whether a column names its rows: it is called so, counts them, or never repeats."""
        if name in self._plain and not self._plain[name].may_name_rows:
            return False
        text = self._text(name)
        if len(text) < 5 or text.n_unique() < 0.9 * len(text):
            return False
        if not self.holds_numbers(name):
            return True
        values = text.cast(pl.Float64, strict=False)
        if values.has_nulls() or (values != values.floor()).any():
            return False
        if re.search(IDENTIFIER_NAME, name):
            return True
        return len(text) >= 20 and (values.sort().diff().drop_nulls() == 1).all()

    def batches(
        self,
        columns: Mapping[str, tuple[str, CellKind]],
        labels: Mapping[str, Sequence[str]] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Clean batches. `columns` maps each new name to a column and its kind.

        `labels` are the spellings that a column's labels are expected to have.
        """
        # Every name is looked up first, so that a wrong one is refused before any cell is.
        chosen = {new: (self.find(name), kind) for new, (name, kind) in columns.items()}
        cleaners = {
            new: self._cleaner(name, kind, (labels or {}).get(new, ()))
            for new, (name, kind) in chosen.items()
        }
        self._cleaners = [(chosen[new][0], each) for new, each in cleaners.items()]
        floats = set[int]()
        places = sorted({self._places[name][0] for name, _ in chosen.values()})
        self._rest = Ahead(self._cells.rest(places, floats))
        with explained(self.path):
            for raw in itertools.chain([self._cells.first], self._rest):
                clean = self._cleaned(raw, chosen, cleaners)
                texts = (chosen[new][0] for new, it in cleaners.items() if not _takes_floats(it))
                floats |= set(places) - {self._places[name][0] for name in texts}
                yield clean

    def _find_kind(self, name: str) -> Kind:
        date_format = self._dialect.date_format
        if name in self._plain and not date_format:
            return "number"
        if self.is_nested(name):
            return "label"
        sample = self._sample(name)
        if times.holds_dates(sample, date_format):
            return "date"
        if times.holds_durations(sample):
            return "duration"
        return "number" if numbers.holds_numbers(sample) else "label"

    def _cleaner(self, name: str, kind: CellKind, labels: Sequence[str]) -> Clean:
        """What turns the raw cells of a column into clean ones, batch after batch."""
        if kind in ("text", "line"):
            return lambda given, _: given
        if self.is_nested(name):
            raise ValueError(f"Column {name!r} holds lists, records or bytes, not single values.")
        if kind == "amount":
            as_number = self._cleaner(name, "number", ())
            return lambda given, refuse: as_number(numbers.without_words(given), refuse)
        if kind == "label":
            spellings = cells.Spellings(name, self._dialect.exact_labels, self.say)
            spellings.expect(labels)
            return spellings
        held = kind if kind in ("date", "duration") else self.kind(name)
        if held in ("date", "duration"):
            further = partial(self._first_evidence_ahead, name, times.order_evidence)
            usual = self._assumed(name, ("dm", "md"))
            dates = times.Dates(self._dialect.date_format, lambda: further() or usual)
            read: Clean = dates if held == "date" else times.as_durations
            return read if kind == held else lambda *given: read(*given).to_physical() / 86_400e6
        plain = self._plain.get(name)
        return numbers.Numbers(
            self._dialect.decimal or (plain.mark if plain else None),
            partial(self._mark_elsewhere, name),
            limits=kind == "limits",
            maybe_thousands=self._cells.separator == ";",
        )

    def _cleaned(
        self,
        raw: pl.DataFrame,
        columns: Mapping[str, tuple[str, CellKind]],
        cleaners: Mapping[str, Clean],
    ) -> pl.DataFrame:
        lines, clean = raw.get_column(LINE), {}
        for new, (name, kind) in columns.items():
            given = lines if kind == "line" else raw.get_column(str(self._places[name][0]))
            refuse, cleaner = partial(self._refuse, lines, name), cleaners[new]
            plain = self._plain.get(name) if raw is self._cells.first else None
            if plain and isinstance(cleaner, numbers.Numbers):
                clean[new] = cleaner.plain(plain.values)
            else:
                if name in self._assumed_numbers and kind == "number" and given.dtype == pl.String:
                    _refuse_late_code(name, given, refuse)
                clean[new] = cleaner(given, refuse)
            if kind == "limits":
                clean[signs_of(new)] = numbers.limit_signs(given)
        return pl.DataFrame(clean)

    def _text(self, name: str) -> pl.Series:
        """A column's first values as text."""
        if self.is_nested(name):
            return pl.Series(dtype=pl.String)
        return cells.as_text(self._sample(name)).drop_nulls()

    def _sample(self, name: str) -> pl.Series:
        """The first batch in which a column has values."""
        first = self._first(name)
        if (cells.as_text(first) if first.dtype == pl.String else first).count():
            return first
        with explained(self.path):
            later = self._cells.later_values(self._places[name][0])
        return first if later is None else later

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
        filled = ((name, it) for name, it in named if it and not np.isnan(it.values).all())
        return {name: it for name, it in filled if not (comma and it.mark)}

    @cached
    def _common_mark(self) -> str | None:
        """The decimal mark of the columns that show one, if they agree."""
        if self._cells.unit != "line":
            return None
        names = list(self._places)[:200]
        others = [name for name in names if name not in self._plain]
        numeric = [it for it in map(self._first, others) if numbers.holds_numbers(it)]
        marks = {self._plain[name].mark for name in names if name in self._plain}
        marks = {*marks, *map(numbers.decimal_evidence, numeric)} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _mark_elsewhere(self, name: str, needed: bool) -> str | None:
        """The decimal mark that a column's later cells show, or else the other columns."""
        settled = self._common_mark and not needed
        later = None if settled else self._first_evidence_ahead(name, numbers.decimal_evidence)
        if later is None and self._common_mark and (needed or self._common_mark == ","):
            self.say(
                f"In column {name!r}, {self._common_mark!r} marks decimals as it does in the "
                "others, and the other sign thousands."
            )
        return later or self._common_mark or self._assumed(name, (".", ","))

    def _assumed(self, name: str, among: tuple[str, str]) -> str | None:
        return usual if (usual := self._usual.get(name)) in among else None

    def _first_evidence_ahead(
        self, name: str, evidence: Callable[[pl.Series], str | None]
    ) -> str | None:
        """The first evidence in the batches to come."""
        place = str(self._places[name][0])
        return next(filter(None, (evidence(batch[place]) for batch in self._rest.coming())), None)

    def _refuse(
        self, lines: pl.Series, name: str, bad: pl.Series, values: pl.Series, why: str
    ) -> None:
        if bad.any():
            row = bad.fill_null(False).arg_true()[0]
            raise ValueError(
                f"In {self._cells.unit} {lines[row]} of column {name!r}, {str(values[row])[:60]!r} "
                f"{why}."
            )


def _refuse_late_code(name: str, given: pl.Series, refuse: Refuse) -> None:
    if not given.filter(given < "1").str.contains(numbers.CODE).any():  # quicker than on all cells
        return
    why = "has a leading zero, as a code does. Give --categorical or --numeric"
    try:
        refuse(given.str.contains(numbers.CODE), given, why)
    except ValueError as problem:
        raise LateCodeError(str(problem), name) from None


def _takes_floats(cleaner: Clean) -> bool:
    """Whether a column may come parsed, since its cells' spelling has no more to tell."""
    return isinstance(cleaner, numbers.Numbers) and cleaner.mark == "." and cleaner.unit == ""


def signs_of(name: str) -> str:
    """The name of the column that holds a "limits" column's signs."""
    return f"\x00signs of {name}"
