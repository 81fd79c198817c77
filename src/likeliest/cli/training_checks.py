"""Faults of a training table that would silently spoil a classifier or its evaluation."""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from likeliest.cli.amounts import LINE
from likeliest.wording import counted

FOLDS = 5  # of the calibration, and by default of `evaluate`
_MOST_CLASSES = 10_000
_MANY_LABELS = 20


class ClassCounts:
    """The rows, weight and first line of each class, gathered batch by batch."""

    def __init__(self, target: str, weights: str | None) -> None:
        self._target, self._weights = target, weights
        self._found: dict[str, list[Any]] = {}

    def add(self, batch: pl.DataFrame) -> None:
        """Count a batch of rows that have a class."""
        if len(self._found) > _MOST_CLASSES:
            return
        weight = pl.col(self._weights).sum() if self._weights else pl.len()
        totals = pl.len().alias("\x00rows"), weight.alias("\x00weight"), pl.col(LINE).first()
        for label, rows, total, line in batch.group_by(self._target).agg(totals).iter_rows():
            own = self._found.setdefault(label, [0, 0.0, line])
            own[:2] = own[0] + rows, own[1] + total

    def classes(self, numeric: bool, fewest: int) -> list[str]:
        """The classes, if the target is fit to be one and each has `fewest` rows."""
        found = self._found
        measured = numeric and sum("." in label or "," in label for label in found) > 20
        countless = len(found) > _MOST_CLASSES
        if len(found) < 2:
            why = "a classifier needs at least two"
        elif measured or countless or len(found) > max(20, sum(it[0] for it in found.values()) / 2):
            why = "it looks like a measurement or an identifier"
        else:
            self._refuse_rare(fewest)
            return sorted(found)
        count = f"over {_MOST_CLASSES:,}" if countless else f"{len(found):,}"
        raise ValueError(f"The number of classes in column {self._target!r} is {count}: {why}.")

    def _refuse_rare(self, fewest: int) -> None:
        sizes = {label: max(rows, weight) for label, (rows, weight, _) in self._found.items()}
        rare = sorted((size, self._found[it][2], it) for it, size in sizes.items() if size < fewest)
        # Where all classes are small, a small one is no sign of a slip.
        if not rare or max(sizes.values()) < max(2 * fewest, 10):
            return
        size, line, label = rare[0]
        usual = [each for each, rows in sizes.items() if rows > size]
        hint = "".join(
            f" Did you mean {it!r}?" for it in difflib.get_close_matches(label, usual, 1)
        )
        others = f" So have {', '.join(repr(it[2]) for it in rare[1:10])}." if rare[1:] else ""
        raise ValueError(
            f"In line {line} of column {self._target!r}, the class {label!r} has too few rows to "
            f"be in each of {fewest} folds: {counted(size, 'row')}.{others}{hint} Correct or "
            "remove such rows, or give --keep-rare-classes."
        )


def refuse_group_codes(rows: pl.DataFrame, target: str, names: Iterable[str]) -> None:
    """Stop at a column of many repeated values that each have one class, as patients' codes do.

    A model would learn the class of each code, which says nothing about a new one.
    """
    classes = rows[target].rank("dense").to_numpy().astype(int)
    for name in names:
        column = rows[name]
        numeric = column.dtype.is_numeric()
        if numeric and (np.floor(cells := column.to_numpy()) < cells).any():
            continue
        known = column.is_not_null().to_numpy()
        if not _MANY_LABELS <= column.n_unique() <= known.sum() / 1.5:
            continue
        values = column.to_physical().drop_nulls().to_numpy()
        labels, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        own, width = classes[known], classes.max() + 1
        cells, counts = np.unique(codes * width + own, return_counts=True)
        # Gini's impurity within the labels, against what it would be if they meant nothing.
        within = len(own) - (counts**2 / sizes[cells // width]).sum()
        by_chance = (len(own) - len(labels)) * (1 - ((np.bincount(own) / len(own)) ** 2).sum())
        if by_chance < 10 or within > by_chance / 20 or len(labels) < 2 * len(np.unique(own)):
            continue
        # A measurement may settle the class too, but then by a few thresholds. So do the codes of
        # patients who are numbered class by class, but those count up from 1, one after another.
        few = np.count_nonzero(np.diff(cells % width)) < _MANY_LABELS / 2 + 2 * width
        counts_up = np.array_equal(labels, np.arange(len(labels)) + 1) and (
            np.count_nonzero(np.diff(codes)) < len(labels)
        )
        if numeric and few and not counts_up:
            continue
        flag = "--numeric" if numeric else "--categorical"
        raise ValueError(
            f"Column {name!r} has {len(labels):,} values, and the rows of each share one class, as "
            f"a patient's would. If new rows will have new values, give --group with the column "
            f"that says which rows belong together, such as --group {name!r}. If they will have "
            f"the same values, give {flag} {name!r}."
        )
