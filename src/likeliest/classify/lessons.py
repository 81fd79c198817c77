"""Training data: labelled rows that can be passed over, and sampled the same way in any runner."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from likeliest.classify.expert import Labelled
from likeliest.classify.folds import recur_by_chance
from likeliest.classify.frequencies import Levels
from likeliest.classify.plans import Plan
from likeliest.numerics.arrays import Floats, Integers, Mask
from likeliest.numerics.runner import Together, map_blocks
from likeliest.tables.columns import (
    Labels,
    as_array,
    as_floats,
    checked_weights,
    column_named,
    factorise,
    positions,
    union,
)
from likeliest.tables.features import Coded, Features, Schema
from likeliest.tables.sources import InMemory, Partitions, Source, as_source
from likeliest.tables.tally import Tally

Result = TypeVar("Result")

MOST_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Reading:
    """How to get labelled rows from a chunk. `y` and `weights` are data, or name columns."""

    schema: Schema
    y: Any
    weights: Any

    def __call__(self, chunk: Any, first_row: int) -> Labelled:
        features = self.schema.read(chunk, first_row)
        return Labelled(features, *self.labels(chunk, first_row, len(features)))

    def labels(
        self, chunk: Any, first_row: int, rows: int
    ) -> tuple[Integers, Floats | None, Labels]:
        """Each row's class and weight, and the chunk's own classes."""
        classes, codes = factorise(self._column(self.y, chunk, first_row, rows))
        weights = self._column(self.weights, chunk, first_row, rows)
        if weights is not None:
            weights = as_floats(weights, "the weights")
            weights = np.full(rows, weights) if weights.ndim == 0 else weights
        for what, each in (("labels", codes), ("weights", weights)):
            if each is not None and each.shape != (rows,):
                raise ValueError(
                    f"The lengths differ: {rows} rows of features but {each.size} {what}, in shape "
                    f"{each.shape}."
                )
        if rows and codes.min() < 0:
            raise ValueError(
                f"The label of row {first_row + codes.argmin() + 1} is missing (NaN). Leave out "
                "such rows, or give them as unlabeled."
            )
        if classes.dtype.kind == "f" and (classes != np.floor(classes) + 0 * classes).any():
            raise ValueError(
                "Unknown label type: continuous or infinite. Classes are text or whole numbers."
            )
        return (
            codes,
            None if weights is None else checked_weights(weights, first_row),
            _few_enough(classes),
        )

    @staticmethod
    def _column(argument: Any, chunk: Any, first_row: int, rows: int) -> Any:
        if isinstance(argument, _Alongside):
            return argument.values[first_row : first_row + rows]
        return column_named(chunk, argument) if isinstance(argument, str) else argument


@dataclass(frozen=True, eq=False)
class _Alongside:
    """A column in memory, beside features that are streamed."""

    values: Any


@dataclass(frozen=True, eq=False)
class Lessons:
    """All the labelled rows, with the weight and number of rows of each class."""

    source: Source
    reading: Reading
    classes: Labels
    counts: Floats
    rows: Floats
    whole: Labelled | None  # if they are in memory
    scale: float = 1.0  # of the weights

    @classmethod
    def of(
        cls, plan: Plan, x: Any, y: Any, weights: Any, schema: Schema | None = None
    ) -> "Lessons":
        """Read the labels, in one pass."""
        source, y, weights = _aligned(x, y, weights)
        named = [each for each in (y, weights) if isinstance(each, str)]
        schema = schema or Schema.of(source.head(), plan.is_label, plan.is_count, named)
        reading, whole = Reading(schema, y, weights), None
        if isinstance(source, InMemory):
            whole = reading(source.data, 0)
            counts, rows = _tallies(whole.codes, whole.weights, whole.classes)
        else:
            labelled = source.only(named) if named else source
            both = labelled.total(
                lambda chunk, first: Together(_tallies(*reading.labels(chunk, first, len(chunk))))
            )
            counts, rows = both.parts
            for each in (y, weights):
                if isinstance(each, _Alongside) and len(each.values) != source.rows:
                    raise ValueError(
                        f"The lengths differ: {source.rows} rows of features but "
                        f"{len(each.values)} labels or weights."
                    )
        if not len(counts.labels):
            raise ValueError("There are no rows to learn from.")
        if not counts.counts.any():
            raise ValueError("There are no rows to learn from: all sample weights are zero.")
        # Weights such as shares of 1 would be swamped by any smoothing, and mean only proportions.
        scale = 1.0 if plan.additive else max(1.0, rows.counts.sum() / counts.counts.sum())
        return cls(
            source,
            reading,
            _few_enough(counts.labels),
            counts.counts * scale,
            rows.counts,
            whole,
            scale,
        )

    @property
    def schema(self) -> Schema:
        """The feature columns."""
        return self.reading.schema

    def total(self, measure: Callable[[Labelled], Result]) -> Result:
        """One pass: the measures of all chunks, added."""
        reading, classes, scale = self.reading, self.classes, self.scale

        def of_rows(rows: Labelled) -> Result:
            codes = (
                rows.codes
                if len(rows.classes) == len(classes)
                else positions(rows.classes, classes)[rows.codes]
            )
            weights = rows.weights if rows.weights is None or scale == 1 else rows.weights * scale
            with np.errstate(all="ignore"):
                return measure(Labelled(rows.features, codes, weights, classes))

        return (
            of_rows(self.whole)
            if self.whole
            else self.source.total(lambda *chunk: of_rows(reading(*chunk)))
        )

    def sample(self, size: int) -> Labelled:
        """About `size` rows, drawn by row number, with more than their share for rare classes."""
        quota = np.maximum(self.rows * size / self.rows.sum(), size / (4 * len(self.rows)))
        rates = np.minimum(quota / np.maximum(self.rows, 1), 1)
        drawn = _joined(self.total(partial(_draw, rates)))
        if rates.min() == 1:
            return drawn
        weights = drawn.each / rates[drawn.codes] * (rates @ self.rows / self.rows.sum())
        return Labelled(drawn.features, drawn.codes, weights, self.classes)


def distinct(rows: Labelled) -> tuple[Labelled, Mask]:
    """Equal rows as one, with their weights added, in an order that depends on the data alone.

    It also says which of them recur by chance.
    """
    features = rows.features
    if features.sparse:
        # Two fixed random projections tell rows apart, as sorting thousands of columns would.
        keys = list(
            (features.numbers @ np.random.default_rng(0).random((features.numbers.shape[1], 2))).T
        )
    else:
        keys = list(features.columns)
    keys += [] if features.coded is None else list(features.coded.slots().T)
    ranks = np.array(
        map_blocks(lambda key: np.unique(key, return_inverse=True)[1], keys, len(keys) > 50)
    )
    # The columns are put in an order of their own too, by a number that no change of units moves.
    signatures = ranks @ (rows.each * (1 + np.sqrt(rows.codes + 1)))
    table = np.vstack([ranks[np.argsort(signatures, kind="stable")], rows.codes])
    for leading in (table[-4:], table):  # a few columns mostly tell all rows apart
        order = np.lexsort(leading)
        ordered = leading.take(order, axis=1)
        firsts = np.flatnonzero(np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)))
        if len(firsts) == len(order):
            break
    kept = rows.cut(order[firsts])
    weights = np.add.reduceat(rows.each[order], firsts)
    by_chance = recur_by_chance(ranks.take(order[firsts], axis=1), weights)
    return Labelled(kept.features, kept.codes, weights, rows.classes), by_chance


def _tallies(codes: Integers, weights: Floats | None, classes: Labels) -> tuple[Tally, Tally]:
    counts = np.bincount(codes, weights, len(classes)).astype(float)
    rows = (
        counts if weights is None else np.bincount(codes, weights > 0, len(classes)).astype(float)
    )
    return Tally(classes, counts, 0), Tally(classes, rows, 0)


def _few_enough(classes: Labels) -> Labels:
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"There are {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Is the target "
            "an identifier or a measurement?"
        )
    return classes


def _aligned(x: Any, y: Any, weights: Any) -> tuple[Source, Any, Any]:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    source = as_source(x)
    if isinstance(source, InMemory):
        return source, y, weights
    lazy = {
        name: each
        for name, each in (("__y", y), ("__w", weights))
        if isinstance(as_source(each), Partitions)
    }
    if lazy:
        source = Partitions.beside(lazy, x)
    y, weights = (
        name
        if name in lazy
        else each
        if each is None or isinstance(each, str)
        else _Alongside(as_array(each))
        for name, each in (("__y", y), ("__w", weights))
    )
    return source, y, weights


def _draw(rates: Floats, rows: Labelled) -> list[Labelled]:
    chosen = rows.each > 0
    if rates.min() < 1:
        # SplitMix64 of the row's number: uniform, and the same however the rows are split up.
        key = np.arange(
            rows.features.places.start + 1, rows.features.places.stop + 1, dtype=np.uint64
        )
        for factor, shift in (
            (0x9E3779B97F4A7C15, 30),
            (0xBF58476D1CE4E5B9, 27),
            (0x94D049BB133111EB, 31),
        ):
            key *= np.uint64(factor)
            key ^= key >> np.uint64(shift)
        chosen &= key * 2.0**-64 <= rates[rows.codes]
    return [rows.cut(np.flatnonzero(chosen))]


def _joined(pieces: list[Labelled]) -> Labelled:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    features = [piece.features for piece in pieces]
    coded = None
    if first.features.coded is not None:
        own: list[Any] = [each.coded for each in features]
        seen = [
            [
                labels[np.unique(slots[slots > start]) - start - 1]
                for labels, slots, start in zip(
                    each.labels, each.slots().T, each.starts, strict=False
                )
            ]
            for each in own
        ]
        levels = Levels([reduce(union, column) for column in zip(*seen, strict=True)])
        coded = Coded(
            np.concatenate([levels.slots(each) for each in features]) - levels.starts[:-1] - 1,
            levels.labels,
        )
    numbers, places = (
        np.concatenate([getattr(each, name) for each in features]) for name in ("numbers", "places")
    )
    weights = None if first.weights is None else np.concatenate([piece.each for piece in pieces])
    codes = np.concatenate([piece.codes for piece in pieces])
    return Labelled(
        Features(first.features.schema, numbers, coded, places), codes, weights, first.classes
    )
