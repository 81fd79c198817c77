"""A table of features as numbers and coded labels, read without copying it whole."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from likeliest._data.columns import (
    Labels,
    as_array,
    as_frame,
    as_table,
    factorize,
    is_missing,
    library_of,
)
from likeliest._data.kinds import (
    Contents,
    Kind,
    Storage,
    as_measurements,
    as_texts,
    number_matrix,
    storage_of,
)
from likeliest._data.sources import Source
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import by_columns
from likeliest._numerics.runner import BLOCK_CELLS, TupleSum, map_blocks, row_blocks
from likeliest._stored import Stored

MOST_COLUMNS = 50_000  # of a dense table
_EAGER = ("pandas", "polars")
_LABEL_TYPES = {str: object, type(None): object, bool: bool, int: None, float: float}
_COPIED_CELLS = 1 << 21  # a frame of numbers up to this size is read as one matrix


@dataclass(frozen=True, eq=False)
class View:
    """A matrix whose rows are made when they are asked for."""

    shape: tuple[int, int]
    fetch: Callable[[Any], Any]

    @classmethod
    def of_columns(cls, columns: Sequence[Any], rows: int, dtype: Any) -> "View":
        """Vectors side by side."""
        if not columns:
            return cls((rows, 0), lambda part: np.empty((rows, 0), dtype)[part])
        shape = rows, len(columns)
        return cls(shape, lambda part: np.array([each[part] for each in columns], dtype).T)

    @property
    def size(self) -> int:
        """The number of cells."""
        return self.shape[0] * self.shape[1]

    def __getitem__(self, rows: Any) -> Any:
        return self.fetch(rows)


@dataclass(frozen=True, eq=False)
class Coded:
    """Columns of labels. In column j, the cell `low + i` stands for `labels[j][i]`."""

    cells: Any
    labels: Sequence[Labels]
    low: int = 0  # the cell `low - 1` is missing
    cache: dict[Any, Any] = field(default_factory=dict)

    @cached
    def starts(self) -> Integers:
        """Where each column's slots begin: first one for missing, then one per label."""
        return np.array([0, *accumulate(len(labels) + 1 for labels in self.labels)])

    def slots(self, rows: Any = np.s_[:]) -> Integers:
        """Each cell's slot, as [row, column]."""
        slots: Integers = np.add(self.cells[rows], self._shifts, dtype=np.intp, casting="unsafe")
        return slots

    @cached
    def _shifts(self) -> Integers:
        return self.starts[:-1] + (1 - self.low)

    def cut(self, rows: Any) -> "Coded":
        """Some of the rows."""
        part = Coded(self.cells[rows], self.labels, self.low, self.cache)
        vars(part)["starts"] = self.starts
        return part


@dataclass(frozen=True, eq=False)
class Features:
    """Rows of features. `numbers` is a dense or sparse matrix or a `View`; NaN is missing."""

    schema: "Schema"
    numbers: Any
    coded: Coded | None = None
    places: Any = None  # each row's number in the whole table, from 0
    texts: tuple[Labels, ...] = ()  # a column of strings for each of `schema.texts`
    hidden: Mask | None = None  # [table column, row]: missing cells that are not blanks

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    @property
    def sparse(self) -> bool:
        """Whether the numbers are a SciPy sparse matrix."""
        return hasattr(self.numbers, "indptr")

    def cut(self, rows: Any) -> "Features":
        """Some of the rows, in memory."""
        numbers = sparse_rows(self.numbers, rows) if self.sparse else self.numbers[rows]
        if isinstance(rows, slice):
            places = self.places[rows]
        elif isinstance(self.places, range):
            places = rows + self.places.start
        else:
            places = np.take(self.places, rows)
        coded = None if self.coded is None else self.coded.cut(rows)
        texts = tuple(each[rows] for each in self.texts)
        hidden = None if self.hidden is None else self.hidden[:, rows]
        return Features(self.schema, numbers, coded, places, texts, hidden)

    def hiding(self, hidden: Mask) -> "Features":
        """A block in which some cells, as [table column, row], are unknown.

        Unlike a blank, an unknown cell is never evidence.
        """
        schema, coded = self.schema, self.coded
        hidden = np.broadcast_to(hidden, (len(schema.names), len(self)))
        numbers = np.where(hidden[schema.numeric], np.nan, self.columns).T
        if coded is not None:
            codes = np.where(hidden[schema.categorical].T, 0, coded.slots() - coded.starts[:-1])
            coded = Coded(codes - 1, coded.labels, 0, coded.cache)
        by_text = zip(schema.texts, self.texts, strict=True)
        texts = tuple(np.where(hidden[place], "", each) for place, each in by_text)
        hidden = hidden if self.hidden is None else hidden | self.hidden
        return Features(schema, numbers, coded, self.places, texts, hidden)

    @cached
    def absent(self) -> Mask:
        """Which cells of a block are blank or hidden, as [table column, row]."""
        schema = self.schema
        absent = np.zeros((len(schema.names), len(self)), bool)
        if self.has_missing:
            absent[schema.numeric] = np.isnan(self.columns)
        if self.coded is not None:
            absent[schema.categorical] = (self.coded.slots() == self.coded.starts[:-1]).T
        for place, texts in zip(schema.texts, self.texts, strict=True):
            absent[place] = texts == ""
        return absent

    @property
    def blank(self) -> Mask:
        """Which of those were left blank in the table."""
        return self.absent if self.hidden is None else self.absent & ~self.hidden

    @cached
    def unchecked(self) -> Floats:
        """The numbers of a block as [column, row], for work that would show a NaN or infinity."""
        return by_columns(self.numbers.toarray() if self.sparse else self.numbers[:])

    @cached
    def has_missing(self) -> bool:
        """Whether they may hold NaN. Infinity is refused."""
        cells = self.unchecked.ravel("K")
        has_missing = not cells.dot(cells) < np.inf  # the quickest full read
        if has_missing:
            bad = np.isinf(self.unchecked)
            self.refuse(bad, self.unchecked, "a feature must be finite, or missing")
        return has_missing

    @cached
    def columns(self) -> Floats:
        """The same numbers, once they have been checked."""
        _ = self.has_missing
        return self.unchecked

    def some_columns(self, wanted: Integers) -> Floats:
        """`columns`, for some of the numeric columns, in order."""
        return self.columns if len(wanted) == self.numbers.shape[1] else self.columns[wanted]

    def refuse(self, bad: Any, values: Floats, why: str, wanted: Any = np.s_[:]) -> None:
        """Stop at the first of some [column, row] cells that is bad, if any is."""
        if bad.any():
            row, column = np.argwhere(bad.T)[0]
            name = self.schema.names[self.schema.numeric[wanted][column]]
            raise ValueError(
                f"Row {self.places[row] + 1} of column {name!r} is {values[column, row]:g}, but "
                f"{why}."
            )


@dataclass(frozen=True, eq=False)
class Schema(Stored):
    """A table's columns, and what each holds. Unnamed columns go by their positions."""

    names: Sequence[Any]
    numeric: Integers
    categorical: Integers
    named: bool
    kinds: Sequence[Kind] | None = None  # a model saved by 0.1.0 has none
    units: Mapping[Any, str] | None = None  # such as "%", by name, if a file showed them

    _state_keys = ("names", "numeric", "categorical", "named", "kinds", "units")

    @classmethod
    def of(
        cls,
        source: Source,
        as_labels: Callable[[Any], bool],
        as_counts: Callable[[Any], bool],
        leave_out: Sequence[Any],
    ) -> "Schema":
        """Text, categories and booleans are labels, unless the tests of a name say otherwise."""
        data = source.head()
        if (frame := as_frame(data)) is not None:
            names: Sequence[Any] = [name for name in frame.columns if name not in leave_out]
        else:
            data = _matrix(data)
            names = range(data.shape[1])
            if hasattr(data, "indptr") and (len(names) > 500 or not any(map(as_labels, names))):
                return cls(names, np.arange(len(names)), np.arange(0), False)
        if not names:
            shape = np.shape(data)[0], 0
            raise ValueError(
                f"There are 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        if len(names) > MOST_COLUMNS:
            raise ValueError(
                f"A table may have {MOST_COLUMNS:,} feature columns, and this has {len(names):,}. "
                "Give wide counts as a sparse matrix."
            )
        found = _storages(source, data, [name for name in names if not as_labels(name)])
        kinds: list[Any] = [found.get(name, "label") for name in names]
        for place, name in enumerate(names):
            if kinds[place] == "boolean":
                kinds[place] = "number" if as_counts(name) else "label"
        is_label = np.array(kinds) == "label"
        named = frame is not None and all(isinstance(name, str) for name in names)
        return cls(names, np.flatnonzero(~is_label), np.flatnonzero(is_label), named, kinds)

    @cached
    def times(self) -> dict[int, Kind]:
        """The places and kinds of the columns that hold dates or durations."""
        kinds = enumerate(self.kinds or ())
        return {place: kind for place, kind in kinds if kind in ("date", "duration")}

    @cached
    def tabular(self) -> Integers:
        """The places of the numeric columns, and then of the categorical ones."""
        return np.concatenate([self.numeric, self.categorical])

    @cached
    def texts(self) -> Integers:
        """The places of the columns of free text."""
        return np.flatnonzero([kind == "prose" for kind in self.kinds or ()])

    @cached
    def used(self) -> list[Any]:
        """The names of the columns that are read: all but identifiers."""
        kinds = self.kinds or ["number"] * len(self.names)
        return [name for name, kind in zip(self.names, kinds, strict=True) if kind != "identifier"]

    def with_kinds(self, changed: Mapping[int, Kind]) -> "Schema":
        """The schema in which the columns at some places are prose or identifiers."""
        assert self.kinds is not None
        kinds = [changed.get(place, kind) for place, kind in enumerate(self.kinds)]
        numeric, categorical = (
            places[~np.isin(places, list(changed))] for places in (self.numeric, self.categorical)
        )
        return replace(self, numeric=numeric, categorical=categorical, kinds=kinds)

    @cached
    def _all_numbers(self) -> bool:
        return len(self.numeric) == len(self.names) and not self.times

    def check_units(self, units: Mapping[Any, str]) -> None:
        """Refuse a column whose unit ("" for none) is not the one that the model was trained on."""
        if self.units is None:
            return
        for name, unit in units.items():
            if name in self.names and unit != (trained := self.units.get(name, "")):
                now, then = (
                    f"numbers in {it!r}" if it else "plain numbers" for it in (unit, trained)
                )
                raise unlike_training(name, now, then)

    def read(self, data: Any, first_row: int = 0) -> Features:
        """Features from a frame, by name, or from a matrix, by position."""
        row = _one_row(data) if self.named and self.kinds and not self.times else None
        if row is not None and (features := self._read_row(row, first_row)) is not None:
            return features
        frame = None if type(data) is np.ndarray else as_frame(data := as_table(data))
        if frame is None:
            return self._read_matrix(_matrix(data), first_row)
        return self._read_frame(data, frame, first_row)

    def _read_row(self, row: Mapping[Any, Any], first_row: int) -> Features | None:
        """One row of plain cells, much faster than by columns. None if a cell is not plain."""
        cells = [row.get(name, ...) for name in self.names]
        numbers, labels, texts = (
            [cells[place] for place in places.tolist()]
            for places in (self.numeric, self.categorical, self.texts)
        )
        plain = {type(None), bool, int, float}
        if {*map(type, numbers)} - plain or {*map(type, labels + texts)} - plain - {str}:
            return None
        if np.inf in labels or -np.inf in labels:
            return None
        seen = [np.array([] if is_missing(it) else [it], _LABEL_TYPES[type(it)]) for it in labels]
        coded = Coded(np.array([[len(each) - 1 for each in seen]]), seen) if seen else None
        places = range(first_row, first_row + 1)
        strings = tuple(as_texts([cell]) for cell in texts)
        return Features(self, np.array([numbers], float), coded, places, strings)

    def _read_matrix(self, table: Any, first_row: int) -> Features:
        self._check_width(table.shape[1])
        places = range(first_row, first_row + table.shape[0])
        all_numbers = table.dtype.kind in "biuf"
        if all_numbers and self._all_numbers:
            return Features(self, table, None, places)

        def column(j: int) -> Any:
            return table[:, [j]].toarray()[:, 0] if hasattr(table, "indptr") else table[:, j]

        coded = None
        if all_numbers and type(table) is np.ndarray and len(self.categorical) == len(self.names):
            coded = _small_integers(table)
        return self._read_columns(column, places, coded)

    def _read_frame(self, native: Any, frame: Any, first_row: int) -> Features:
        names = self._names_in(frame.columns)
        places = range(first_row, first_row + len(frame))
        if len(frame) * len(names) <= _COPIED_CELLS and self._all_numbers:
            if frame.columns != names:
                native = frame[:, _places(names, frame.columns)].to_native()
            # A model of 0.1.0 may have been trained on the ticks that Polars makes of its times.
            whole = number_matrix(native) if self.kinds else np.asarray(native)
            if whole is not None and whole.dtype.kind in "iuf":
                return Features(self, whole, None, places)
        return self._read_columns(lambda j: native[names[j]], places)

    def _read_columns(
        self, column: Callable[[int], Any], places: range, coded: Coded | None = None
    ) -> Features:
        """Features from one column at a time. The labels may be `coded` already."""
        numbers = [self._measurements(column(j), j) for j in self.numeric]
        if coded is None and len(self.categorical):
            factors = [_compact(*factorize(column(j))) for j in self.categorical]
            labels, codes = zip(*factors, strict=True)
            coded = Coded(View.of_columns(codes, len(places), np.intp), labels)
        texts = tuple(as_texts(column(j)) for j in self.texts)
        return Features(self, View.of_columns(numbers, len(places), float), coded, places, texts)

    def _measurements(self, column: Any, place: int) -> Any:
        name = self.names[place]
        values, kind = as_measurements(column, f"column {name!r}")
        if self.kinds and kind != self.kinds[place] and not np.isnan(values).all():
            raise unlike_training(name, f"{kind}s", f"{self.kinds[place]}s")
        return values

    def _names_in(self, available: list[Any]) -> list[Any]:
        if not self.named:
            if set(self.names) <= set(available):
                available = list(self.names)
            self._check_width(len(available))
            return available
        if absent := sorted(set(self.used) - set(available))[:10]:
            raise ValueError(
                "The table lacks columns that the model was trained on: "
                f"{', '.join(map(repr, absent))}."
            )
        return list(self.names)

    def _check_width(self, width: int) -> None:
        if width != len(self.names):
            raise ValueError(
                f"X has {width} features, but the model is expecting {len(self.names)} features as "
                "input."
            )


def sparse_rows(matrix: Any, rows: Any) -> Any:
    """Rows of a CSR matrix. A run of rows shares its memory."""
    if not isinstance(rows, slice):
        return matrix[rows]
    pointers = matrix.indptr[rows.start : None if rows.stop is None else rows.stop + 1]
    part = type(matrix)((len(pointers) - 1, matrix.shape[1]), dtype=matrix.dtype)
    cells = slice(pointers[0], pointers[-1])
    part.data = matrix.data[cells]
    part.indices = matrix.indices[cells]
    part.indptr = pointers - pointers[0]
    return part


def unlike_training(name: Any, now: str, then: str) -> ValueError:
    """The error for a column that holds something other than it did in training."""
    return ValueError(
        f"Column {name!r} holds {now}, but the model was trained on {then}. Give it as it was in "
        "training."
    )


def _one_row(data: Any) -> Mapping[Any, Any] | None:
    """The cells by name, if this is a dict or a pandas or Polars frame of one row."""
    if type(data) is dict:
        return data
    if type(data).__name__ != "DataFrame" or (library := library_of(data)) not in _EAGER:
        return None
    if len(data) != 1:
        return None
    if library == "polars":
        return dict(zip(data.columns, data.row(0), strict=True))
    row = dict(zip(data.columns.tolist(), data.to_numpy(object)[0].tolist(), strict=True))
    return row if len(row) == data.shape[1] else None


def _storages(source: Source, head: Any, names: list[Any]) -> dict[Any, Storage]:
    """What some columns hold. Text and objects take a pass, as any cell may decide."""
    is_frame = as_frame(head) is not None
    found = {name: storage_of(head[name] if is_frame else head) for name in names}
    unsettled = [name for name in names if found[name] in ("text", "object")]

    def contents(chunk: Any, _: int) -> TupleSum:
        table = chunk if is_frame else _matrix(chunk).T
        columns = [table[name] for name in unsettled]
        return TupleSum(tuple(map(Contents.of, columns, unsettled)))

    if unsettled:
        seen = (source.only(unsettled) if is_frame else source).total(contents).parts
        for name, each in zip(unsettled, seen, strict=True):
            found[name] = each.settled(name, blank="label" if is_frame else "number")
    return found


def _places(names: list[Any], available: list[Any]) -> list[int]:
    place = {name: index for index, name in enumerate(available)}
    return [place[name] for name in names]


def _matrix(data: Any) -> Any:
    if type(data) is not np.ndarray:
        sparse = sys.modules.get("scipy.sparse")
        if sparse is not None and sparse.issparse(data) and data.ndim == 2:
            return data.tocsr()
        data = as_array(data)
    if data.ndim != 2:
        raise ValueError(
            f"Expected a table, with a row per case and a column per feature, but got shape "
            f"{data.shape}. Reshape your data: one feature is x.reshape(-1, 1), and one row [x]."
        )
    if data.dtype.kind == "c":
        raise ValueError("Complex data not supported: features are real numbers or labels.")
    return data


def _compact(labels: Labels, codes: Integers) -> tuple[Labels, Any]:
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("A column of categories holds infinity, which is not a label.")
    return labels, codes.astype(np.min_scalar_type(-len(labels) - 1))


def _small_integers(table: Any) -> Coded | None:
    """Whole numbers in a short range are their own codes."""

    def extent(part: slice) -> tuple[float, float]:
        block = table[part]
        whole = block.dtype.kind != "f" or (block == np.floor(block)).all()
        return (float(block.min()), float(block.max())) if whole else (-np.inf, np.inf)

    if not table.size:
        return None
    ends = np.array(map_blocks(extent, row_blocks(len(table), table.shape[1], 4 * BLOCK_CELLS)))
    low, high = ends.min(), ends.max()
    if not (high - low < 4096 and abs(low) < 1e15):
        return None
    labels = np.arange(int(low), int(high) + 1).astype(table.dtype)
    return Coded(table, [labels] * table.shape[1], int(low))
