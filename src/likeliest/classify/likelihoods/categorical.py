"""Columns of categories, and numeric columns cut into bins: tables of frequencies by class."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from likeliest._data.columns import Labels, union
from likeliest._data.features import Coded, Features, Schema, unlike_training
from likeliest._data.kinds import key_of
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import padded
from likeliest._numerics.one_hot import summed_rows
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks
from likeliest._stored import Stored
from likeliest.classify.likelihoods.base import (
    UNFITTED,
    ClassLikelihood,
    Densities,
    LabeledBatch,
    column_names,
    observed_in,
)
from likeliest.classify.shrinkage import CONCENTRATIONS, dirichlet_concentration
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.histogram import Histogram

MOST_CATEGORIES = 1_000_000
_MOST_CELLS = 100_000_000  # categories times classes
_TYPED = {**dict.fromkeys("iuf", "numbers"), "b": "booleans", "M": "dates", "m": "durations"}
_VALUE_AS_TEXT = re.compile(r"\d|^(true|false)$", re.IGNORECASE)

_Columns = TypeVar("_Columns", Coded, "Levels")


@dataclass(frozen=True, eq=False)
class Levels(Stored):
    """The known labels of each categorical column. Slots are laid out as in `Coded`."""

    labels: Sequence[Labels]

    _state_keys = ("labels",)

    @cached
    def starts(self) -> Integers:
        """Each column's first slot, which stands for missing or unseen."""
        return Coded(None, self.labels).starts

    def slots(self, block: Features) -> Integers:
        """Each cell's slot, as [row, column]."""
        assert block.coded is not None
        return self.translation(block.coded).take(block.coded.slots())

    def translation(self, coded: Coded) -> Integers:
        """Our slot for each slot of some coded columns."""
        if self not in coded.cache:
            slots: list[int] = []
            for column, start in enumerate(self.starts[:-1].tolist()):
                slots.append(start)
                slots += [start + 1 + at for at in self._matched(coded.labels[column], column)]
            coded.cache[self] = np.array(slots)
        found: Integers = coded.cache[self]
        return found

    def _matched(self, labels: Labels, column: int) -> list[int]:
        """Positions among a column's labels, or -1. A label may be written in another way."""
        exact = self._positions[column]
        places = [exact.get(label, -1) for label in labels.tolist()]
        if -1 not in places:
            return places
        loose = self._loose_positions[column]
        pairs = zip(labels.tolist(), places, strict=True)
        return [place if place >= 0 else loose.get(_key(label), -1) for label, place in pairs]

    @cached
    def _positions(self) -> list[dict[Any, int]]:
        return [{label: at for at, label in enumerate(each.tolist())} for each in self.labels]

    @cached
    def _loose_positions(self) -> list[dict[str, int]]:
        """By `_key`. One that two labels share matches neither."""
        found: list[dict[str, int]] = [{} for _ in self.labels]
        for loose, exact in zip(found, self._positions, strict=True):
            for label, place in exact.items():
                key = _key(label)
                loose[key] = -1 if key in loose else place
        return found


@dataclass(frozen=True, eq=False)
class Bins(Stored):
    """Edges for some numeric columns. A value beyond the ends counts as in the nearest bin."""

    columns: Integers
    edges: Sequence[Floats]

    _state_keys = ("columns", "edges")

    @cached
    def starts(self) -> Integers:
        """Each column's first slot, which stands for missing."""
        return np.cumsum([0, *map(len, self.edges)])

    @cached
    def _inner_edges(self) -> Floats:
        """As [edge, column, 1], with infinity for those that a column lacks."""
        table = np.full((max(map(len, self.edges)) - 2, len(self.edges), 1), np.inf)
        for column, edges in enumerate(self.edges):
            table[: len(edges) - 2, column, 0] = edges[1:-1]
        return table

    @cached
    def log_widths(self) -> Floats:
        """By slot, with 0 for missing."""
        return np.concatenate([np.log(np.append(1, np.diff(each))) for each in self.edges])

    def slots(self, block: Features) -> Integers:
        """Each cell's slot, as [row, column]."""
        values = block.some_columns(self.columns)
        # Comparing with every edge beats a binary search, as there are few and no branches.
        places: Any = 1
        for some in row_blocks(len(self._inner_edges), values.size, 4 * BLOCK_CELLS):
            places += np.add.reduce((values >= self._inner_edges[some]).view("u1"), dtype="u1")
        if block.has_missing:
            places[np.isnan(values)] = 0
        slots: Integers = places.T + self.starts[:-1]
        return slots


@dataclass(frozen=True, eq=False)
class CategoricalLikelihood(ClassLikelihood):
    """Independent columns of labels or bins. With `Levels`, `fit` finds the labels itself.

    Smoothing adds a pseudo-count to every slot alike, or if `pooled` in proportion to the slot's
    share of all classes.
    """

    layout: Levels | Bins
    smoothing: float
    pooled: bool
    counts: Floats = UNFITTED  # [slot, class]
    concentrations: tuple[float, ...] = CONCENTRATIONS

    _state_keys = ("layout", "smoothing", "pooled", "counts", "concentrations")

    def fit(self, rows: LabeledBatch) -> Self:
        classes = len(rows.classes)
        bins = self.layout if isinstance(self.layout, Bins) else None
        coded: Any = rows.features.coded
        starts = bins.starts if bins else _checked(coded, classes).starts
        table_size = classes * starts[-1]

        def count(part: slice) -> Floats:
            slots = bins.slots(rows.features.cut(part)) if bins else coded.slots(part)
            slots += (rows.codes[part] * starts[-1])[:, None]
            weights = None if rows.weights is None else rows.weights[part].repeat(slots.shape[1])
            cells = slots.ravel("K" if weights is None else "C")
            return np.bincount(cells, weights, table_size).astype(float)

        parts = row_blocks(len(rows.codes), len(starts) - 1, max(2 * BLOCK_CELLS, 4 * table_size))
        counts = add_blocks(count, parts).reshape(classes, -1).T
        if bins:
            return dataclasses.replace(self, counts=counts)
        # A label that occurs only at weight 0 was never seen.
        seen = counts.sum(axis=1) > 0
        seen[starts[:-1]] = True
        by_column = zip(coded.labels, np.split(seen, starts[1:-1]), strict=True)
        labels = [each[kept[1:]] for each, kept in by_column]
        return dataclasses.replace(self, layout=Levels(labels), counts=counts[seen])

    def term_names(self, schema: Schema) -> list[str]:
        return column_names(schema, self._places(schema))

    def log_likelihoods(self, block: Features) -> Floats:
        return self._logs[self.layout.slots(block).T].transpose(0, 2, 1)

    @property
    def known_labels(self) -> Sequence[Labels]:
        return self.layout.labels if isinstance(self.layout, Levels) else ()

    def check_kinds(self, features: Features) -> None:
        schema, coded = features.schema, features.coded
        if coded is None or schema.kinds is None or not isinstance(self.layout, Levels):
            return
        columns = zip(schema.categorical.tolist(), coded.labels, self.layout.labels, strict=True)
        for place, labels, known in columns:
            typed = _TYPED.get(labels.dtype.kind)
            if typed and len(labels) and _all_words(known):
                raise unlike_training(schema.names[place], typed, f"labels such as {known[0]!r}")

    def training_loglik(self) -> Floats:
        """The log-likelihood of the counted rows, by binned column."""
        assert isinstance(self.layout, Bins)
        logs = self._logs - self.layout.log_widths[:, None]
        return np.add.reduceat(np.vecdot(self.counts, logs), self.layout.starts[:-1])

    def n_observed(self, block: Features) -> tuple[Real, int]:
        if isinstance(self.layout, Bins):
            return observed_in(block, self.layout.columns)
        counted, columns = self._counted
        return np.add.reduce(counted.take(self.layout.slots(block).T)), columns

    def log_normalizer(self, block: Features) -> Real:
        if isinstance(self.layout, Levels):
            return 0.0
        edges = self.layout.edges
        values = block.some_columns(self.layout.columns)
        low, high = np.array([each[[0, -1]] for each in edges]).T[:, :, None]
        outside = ((values < low) | (values > high)).any(axis=0)
        log_widths = self.layout.log_widths[self.layout.slots(block)].sum(axis=1)
        return np.where(outside, -np.inf, -log_widths)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        layout = self.layout
        table = self._logs * weights.repeat(np.diff(layout.starts))[:, None]

        def score(block: Features) -> Floats:
            if isinstance(layout, Bins):
                return np.ascontiguousarray(summed_rows(table, layout.slots(block)).T)
            # Putting the table in the block's own order is less work than the reverse.
            coded = block.coded
            assert coded is not None
            theirs = coded.cache.get(score)
            if theirs is None:
                theirs = coded.cache[score] = table[layout.translation(coded)]
            return np.ascontiguousarray(summed_rows(theirs, coded.slots()).T)

        return score

    def densities(self, schema: Schema) -> Densities:
        layout = self.layout
        found: Densities = []
        for j, probs in enumerate(np.split(np.exp(self._logs), layout.starts[1:-1])):
            by_class = probs[1:].T
            if isinstance(layout, Bins):
                distributions: list[Any] = [Histogram(layout.edges[j], each) for each in by_class]
            elif len(layout.labels[j]):
                distributions = [Categorical._over(layout.labels[j], each) for each in by_class]
            else:  # every cell was missing
                continue
            found.append((self._places(schema)[[j]], distributions))
        return found

    def __add__(self, other: Self) -> Self:
        ours, theirs = self.layout, other.layout
        if isinstance(ours, Bins) or isinstance(theirs, Bins):
            return dataclasses.replace(self, counts=self.counts + other.counts)
        classes = self.counts.shape[1]
        levels = _checked(Levels(list(map(union, ours.labels, theirs.labels))), classes)
        counts = np.zeros((levels.starts[-1], classes))
        for each, labels in ((self, ours.labels), (other, theirs.labels)):
            counts[levels.translation(Coded(None, labels))] += each.counts
        return dataclasses.replace(self, layout=levels, counts=counts)

    def reindex_classes(self, order: Integers) -> Self:
        return dataclasses.replace(self, counts=padded(self.counts.T, order).T)

    def _places(self, schema: Schema) -> Integers:
        layout = self.layout
        return schema.categorical if isinstance(layout, Levels) else schema.numeric[layout.columns]

    @cached
    def _counted(self) -> tuple[Floats, int]:
        """1 for each slot that is a label of a column that varies, and the number of those."""
        sizes = np.diff(self.layout.starts)
        counted = np.repeat(1.0 * (sizes > 2), sizes)
        counted[self.layout.starts[:-1]] = 0
        return counted, int(np.count_nonzero(sizes > 2))

    @cached
    def _logs(self) -> Floats:
        starts = self.layout.starts[:-1]
        counts = self.counts.copy()
        counts[starts] = 0

        def by_column(values: Floats) -> Floats:
            return np.add.reduceat(values, starts).repeat(np.diff(self.layout.starts), axis=0)

        overall = counts.sum(axis=1, keepdims=True)
        shares = overall / by_column(overall)
        pseudo_counts: Real = 1
        if self.pooled:
            strength = dirichlet_concentration(counts, shares, self.concentrations, by_column)
            pseudo_counts = shares * strength
        counts += self.smoothing * pseudo_counts
        counts[starts] = 0
        logs = np.log(np.where(by_column(counts) > 0, counts / by_column(counts), shares))
        logs[overall[:, 0] == 0] = 0  # missing, or a bin that no row fell in
        return logs


def label_weights(rows: LabeledBatch) -> tuple[Levels, Floats]:
    """The labels of the categorical columns, and the weight of each slot."""
    table = CategoricalLikelihood(Levels([]), 0, pooled=False).fit(rows)
    return Levels(table.known_labels), table.counts.sum(axis=1)


def _checked(columns: _Columns, classes: int) -> _Columns:
    most = max(map(len, columns.labels))
    if most > MOST_CATEGORIES or columns.starts[-1] * classes > _MOST_CELLS:
        raise ValueError(
            f"A column has {most:,} categories. The limit is {MOST_CATEGORIES:,} in a column, and "
            f"{_MOST_CELLS:,} for all categories times classes. Leave out identifiers."
        )
    return columns


def _all_words(labels: Labels) -> bool:
    """Whether there are labels, and none could be a number, date or boolean written as text."""
    words = (isinstance(label, str) and not _VALUE_AS_TEXT.search(label) for label in labels)
    return len(labels) > 0 and all(words)


def _key(label: Any) -> str:
    """A label without its type, letter case and spacing: codes that were saved as text match."""
    return f"{label:.15g}" if isinstance(label, float) else key_of(str(label))
