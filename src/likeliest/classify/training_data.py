"""Training data: labeled rows that can be passed over, and sampled the same way in any runner."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likeliest._data.binding import (
    Named,
    bind,
    name_of,
    names_in,
    per_row,
    read_labels,
    read_weights,
)
from likeliest._data.columns import Labels, positions
from likeliest._data.features import Schema
from likeliest._data.sources import InMemory, Source
from likeliest._data.tally import Tally
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import TupleSum
from likeliest.classify.config import ClassifierConfig
from likeliest.classify.leakage import refuse_target_as_feature
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.sampling import draw, joined

Result = TypeVar("Result")

MOST_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class BatchReader:
    """How to get labeled rows from a chunk. The last three are bound arguments."""

    schema: Schema
    y: Any
    weights: Any
    groups: Any

    def __call__(self, chunk: Any, first_row: int) -> LabeledBatch:
        features = self.schema.read(chunk, first_row)
        groups = None if self.groups is None else self._group_keys(chunk, first_row, len(features))
        return LabeledBatch(features, *self.labels(chunk, first_row, len(features)), groups)

    def _group_keys(self, chunk: Any, first_row: int, rows: int) -> Integers:
        """A hash of each row's group, which is the same in every chunk."""
        labels, codes = read_labels(self.groups, chunk, first_row)
        per_row(codes, rows, "groups")
        if rows and codes.min() < 0:
            raise ValueError(
                f"The group of row {first_row + codes.argmin() + 1} is missing. Give it one, if "
                "need be of its own."
            )
        texts = (str(label).encode(errors="replace") for label in labels.tolist())
        digests = b"".join(hashlib.blake2s(text, digest_size=8).digest() for text in texts)
        return np.frombuffer(digests, "<i8")[codes]

    def labels(
        self, chunk: Any, first_row: int, rows: int
    ) -> tuple[Integers, Floats | None, Labels]:
        """Each row's class and weight, and the chunk's own classes."""
        classes, codes = read_labels(self.y, chunk, first_row)
        per_row(codes, rows, "labels")
        weights = read_weights(self.weights, chunk, first_row, rows)
        if rows and codes.min() < 0:
            raise ValueError(
                f"The label of row {first_row + codes.argmin() + 1} is missing (NaN). Leave out "
                "such rows, or give them as unlabeled."
            )
        # Adding 0 times a label turns infinity into NaN, which equals nothing.
        if classes.dtype.kind == "f" and (classes != np.floor(classes) + 0 * classes).any():
            raise ValueError(
                "Unknown label type: continuous or infinite. Classes are text or whole numbers."
            )
        return codes, weights, _few_enough(classes)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All the labeled rows, with the weight and number of rows of each class."""

    source: Source
    reader: BatchReader
    classes: Labels
    counts: Floats
    rows: Floats
    whole: LabeledBatch | None  # if they are in memory
    scale: float = 1.0  # of the weights

    @classmethod
    def of(
        cls,
        config: ClassifierConfig,
        x: Any,
        y: Any,
        weights: Any,
        groups: Any = None,
        schema: Schema | None = None,
    ) -> "TrainingData":
        """Read the labels, in one pass."""
        if y is None:
            raise ValueError("A classifier requires y to be passed, but the target y is None.")
        arguments = {"labels": y, "weights": weights, "groups": groups}
        source, bound = bind(x, arguments, several=["groups"])
        title, (y, weights, groups) = name_of(y), bound.values()
        named = names_in(y, weights)
        is_new = schema is None
        schema = schema or Schema.of(
            source, config.is_label, config.is_count, names_in(*bound.values())
        )
        reader, whole = BatchReader(schema, y, weights, groups), None
        if isinstance(source, InMemory):
            whole = reader(source.data, 0)
            counts, rows = _tallies(whole.codes, whole.weights, whole.classes)
        else:
            counts, rows = _streamed_tallies(source, reader, named)
        if not len(counts.labels):
            raise ValueError("There are no rows to learn from.")
        if not counts.counts.any():
            raise ValueError("There are no rows to learn from: all sample weights are zero.")
        if is_new and (title is not None or not isinstance(y, Named)):
            refuse_target_as_feature(source, schema, y, title)
        # Weights such as shares of 1 would be swamped by any smoothing, and mean only proportions.
        scale = 1.0 if config.additive else max(1.0, rows.counts.sum() / counts.counts.sum())
        classes = _few_enough(counts.labels)
        return cls(source, reader, classes, counts.counts * scale, rows.counts, whole, scale)

    @property
    def schema(self) -> Schema:
        """The feature columns."""
        return self.reader.schema

    def with_schema(self, schema: Schema) -> "TrainingData":
        """The same rows, read by another schema."""
        reader = replace(self.reader, schema=schema)
        return replace(self, reader=reader, whole=self.whole and reader(self.source.head(), 0))

    @property
    def sparse(self) -> bool:
        """Whether the features are a sparse matrix."""
        return self.whole is not None and self.whole.features.sparse

    def total(self, measure: Callable[[LabeledBatch], Result]) -> Result:
        """One pass: the measures of all chunks, added."""
        reader, classes, scale = self.reader, self.classes, self.scale

        def of_rows(rows: LabeledBatch) -> Result:
            codes = rows.codes
            if len(rows.classes) != len(classes):
                codes = positions(rows.classes, classes)[codes]
            weights = rows.weights if rows.weights is None or scale == 1 else rows.weights * scale
            with np.errstate(all="ignore"):
                return measure(replace(rows, codes=codes, weights=weights, classes=classes))

        if self.whole:
            return of_rows(self.whole)
        return self.source.total(lambda chunk, first_row: of_rows(reader(chunk, first_row)))

    def sample(self, size: int) -> LabeledBatch:
        """About `size` rows, drawn by row number, with more than their share for rare classes."""
        quota = np.maximum(self.rows * size / self.rows.sum(), size / (4 * len(self.rows)))
        rates = np.minimum(quota / np.maximum(self.rows, 1), 1)
        drawn = joined(self.total(partial(draw, rates)))
        if rates.min() == 1:
            return drawn
        weights = drawn.each / rates[drawn.codes] * (rates @ self.rows / self.rows.sum())
        return replace(drawn, weights=weights)


def _tallies(codes: Integers, weights: Floats | None, classes: Labels) -> tuple[Tally, Tally]:
    """Each class's weight, and its number of rows that have any."""
    counts = rows = np.bincount(codes, weights, len(classes)).astype(float)
    if weights is not None:
        rows = np.bincount(codes, weights > 0, len(classes)).astype(float)
    return Tally(classes, counts, 0), Tally(classes, rows, 0)


def _streamed_tallies(source: Source, reader: BatchReader, named: list[str]) -> tuple[Tally, Tally]:
    """The same by a pass, which reads only the `named` columns if there are any."""

    def of_chunk(chunk: Any, first_row: int) -> TupleSum:
        return TupleSum(_tallies(*reader.labels(chunk, first_row, len(chunk))))

    labeled = source.only(named) if named else source
    counts, rows = labeled.total(of_chunk).parts
    return counts, rows


def _few_enough(classes: Labels) -> Labels:
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"There are {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Is the target "
            "an identifier or a measurement?"
        )
    return classes
