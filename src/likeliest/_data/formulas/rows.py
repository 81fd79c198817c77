"""Observations together with their covariates, read from memory or from a stream."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.binding import per_row, resolve
from likeliest._data.columns import Labels, factorize, positions, union
from likeliest._data.formulas.expressions import Coded, Variables
from likeliest._data.kinds import Contents, Kind, as_measurements, storage_of
from likeliest._data.observations import Columns, DataSpec
from likeliest._data.partition import GATHERED_CELLS
from likeliest._data.sources import InMemory, Mapped, Source
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.runner import TupleSum
from likeliest._numerics.selection import grouped_order
from likeliest.errors import FitError


@dataclass(frozen=True, eq=False)
class CovariateRows:
    """One chunk of rows."""

    data: Columns
    variables: Variables
    left_out: int = 0  # for a missing value or covariate
    gaps: Counter[Any] = field(default_factory=Counter)  # how many of those lack each covariate

    @classmethod
    def joined(cls, pieces: Sequence["CovariateRows"]) -> "CovariateRows":
        """The rows of several chunks."""
        if len(pieces) == 1:
            return pieces[0]
        variables = {it: _joined([p.variables[it] for p in pieces]) for it in pieces[0].variables}
        return cls(Columns.joined([piece.data.numbered() for piece in pieces]), variables)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: Any) -> "CovariateRows":
        """Some of the rows, which remember their numbers."""
        variables = {name: column[rows] for name, column in self.variables.items()}
        return CovariateRows(self.data.numbered().take(rows), variables)

    def complete(self) -> "CovariateRows":
        """The rows that count. Their values and weights are copies, which no caller can change."""
        data = self.data
        exists = np.True_ if data.weights is None else data.weights > 0
        lower = data.lower.astype(float)
        known = lower == lower if data.upper is None else (lower > -np.inf) | (data.upper < np.inf)
        gaps = Counter[Any]()
        for name, column in self.variables.items():
            absent = column.codes < 0 if isinstance(column, Coded) else np.isnan(column)
            if absent.any():
                gaps[name] = int(np.count_nonzero(absent & exists))
                known &= ~absent
        if (used := known & exists).all():
            weights = None if data.weights is None else data.weights.copy()
            return replace(self, data=replace(data, lower=lower, weights=weights, groups=None))
        left_out = int(np.count_nonzero(~known & exists))
        return replace(self.take(np.flatnonzero(used)), left_out=left_out, gaps=gaps)

    def require(self, sound: Mask, rule: str, values: Floats) -> None:
        """Refuse the rows unless all are `sound`, naming the first that is not."""
        if not sound.all():
            row = int(sound.argmin())
            raise FitError(f"{rule}, but is {values[row]:g} in row {self.data.row_number(row)}.")


def kinds_of(data_spec: DataSpec, source: Source) -> dict[Any, Kind]:
    """What each covariate holds. Only those of text or objects need a look at their cells."""
    variables, head = data_spec.variables, source.head()
    stored = {name: storage_of(resolve(each, head, 0)) for name, each in variables.items()}
    if unsure := [name for name, storage in stored.items() if storage in ("text", "object")]:

        def contents(chunk: Any, first_row: int) -> TupleSum:
            columns = (resolve(variables[name], chunk, first_row) for name in unsure)
            return TupleSum(tuple(map(Contents.of, columns, unsure)))

        for name, found in zip(unsure, source.total(contents).parts, strict=True):
            stored[name] = found.settled(name, "number")
    kinds: dict[Any, Any] = {
        name: "number" if it == "boolean" else it for name, it in stored.items()
    }
    return kinds


def read_variable(column: Any, name: Any, kind: Kind) -> Floats | Coded:
    """A column as labels or as numbers. Dates and durations count in days."""
    if kind == "label":
        return Coded(*factorize(column))
    values, found = as_measurements(column, f'column "{name}"')
    if found != kind and not np.isnan(values).all():
        raise ValueError(f'Column "{name}" held {kind}s in the fit, but now holds {found}s.')
    return values.astype(float, copy=False)


def complete_rows(data_spec: DataSpec, source: Source, kinds: Mapping[Any, Kind]) -> Source:
    """A source whose chunks are the `CovariateRows` that count."""
    read = partial(_read, data_spec, kinds)
    return Mapped.of(source, lambda *chunk: read(*chunk)[0].complete())


def rows_by_group(
    data_spec: DataSpec, source: Source, kinds: Mapping[Any, Kind]
) -> tuple[Labels, list[Source], int]:
    """The labels, such a source for each group, and the number of rows that have no group."""
    read = partial(_read, data_spec, kinds)
    if isinstance(source, InMemory):
        rows, labels = read(source.data, 0)
        assert labels is not None
        return labels, *_split(replace(rows, data=rows.data.numbered()), len(labels))

    def sizes(chunk: Any, first_row: int) -> Integers:
        data = read(chunk, first_row)[0].data
        return np.array([len(data), np.sum(data.groups == -1)])

    def of_group(group: int, chunk: Any, first_row: int) -> CovariateRows:
        rows = read(chunk, first_row)[0]
        return rows.take(rows.data.groups == group).complete()

    labels, (count, strays) = data_spec.labels, source.total(sizes)
    assert labels is not None
    if count * (len(kinds) + 3) > GATHERED_CELLS:
        return (
            labels,
            [Mapped.of(source, partial(of_group, i)) for i in range(len(labels))],
            int(strays),
        )
    pieces = source.total(lambda *chunk: [read(*chunk)[0]])
    rows, groups = CovariateRows.joined(pieces), np.concatenate([it.data.groups for it in pieces])
    return labels, *_split(
        replace(rows, data=replace(rows.data.numbered(), groups=groups)), len(labels)
    )


def subsample(source: Source, size: int) -> CovariateRows:
    """At most so many rows of such a source, the same ones in every runner."""
    return CovariateRows.joined(source.pieces_of_subsample(lambda chunk, _: chunk, size))


def _read(
    data_spec: DataSpec, kinds: Mapping[Any, Kind], chunk: Any, first_row: int
) -> tuple[CovariateRows, Labels | None]:
    data, labels = data_spec.columns(chunk, first_row)
    variables: dict[Any, Floats | Coded] = {}
    for name, argument in data_spec.variables.items():
        column = read_variable(resolve(argument, chunk, first_row), name, kinds[name])
        cells = column.codes if isinstance(column, Coded) else column
        cells = per_row(cells, len(data), f"values of {name}")
        variables[name] = column if isinstance(column, Coded) else cells
    return CovariateRows(data, variables), labels


def _split(rows: CovariateRows, count: int) -> tuple[list[Source], int]:
    """The rows of each group, and the number that have none."""
    assert rows.data.groups is not None
    slots = rows.data.groups + 1
    ends = np.bincount(slots, minlength=count + 1).cumsum()
    unlabeled, *groups = np.split(grouped_order(slots, count + 1), ends[:-1])
    return [InMemory(rows.take(each).complete()) for each in groups], len(unlabeled)


def _joined(columns: list[Any]) -> Floats | Coded:
    if not isinstance(columns[0], Coded):
        return np.concatenate(columns)
    labels = columns[0].labels
    for column in columns[1:]:
        labels = union(labels, column.labels)
    return Coded(labels, np.concatenate([positions(it.labels, labels)[it.codes] for it in columns]))
