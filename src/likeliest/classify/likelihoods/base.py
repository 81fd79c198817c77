"""A class-conditional likelihood scores some of a row's features under each class.

A model adds the terms of its likelihoods. To add a kind, subclass `ClassLikelihood` in a new file
of this package, and give it a line in `catalog.py`. Other modules ask only what is declared here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import Labels
from likeliest._data.features import Features, Schema, View
from likeliest._numerics.arrays import Floats, Integers, Mask, Real, ones_unless, rows_at
from likeliest._numerics.moments import Moments
from likeliest._numerics.runner import row_blocks
from likeliest._stored import Stored
from likeliest.decisions.folds import stratified_fold_weights

# The columns of the table that some distributions cover, and those distributions, one per class.
Densities = list[tuple[Integers, Sequence[Any]]]

UNFITTED: Any = None  # the default of a field that `prepare` or `fit` sets


@dataclass(frozen=True, eq=False)
class LabeledBatch:
    """Rows with their classes and weights."""

    features: Features
    codes: Integers
    weights: Floats | None
    classes: Labels
    groups: Integers | None = None  # a key for each row. Rows with one key share a fold
    divisible: Mask | None = None  # the rows whose weight counts separate cases, and not copies

    def cut(self, rows: Any) -> "LabeledBatch":
        """Some of the rows."""
        weights, groups, divisible = (
            rows_at(each, rows) for each in (self.weights, self.groups, self.divisible)
        )
        features = self.features.cut(rows)
        return LabeledBatch(features, self.codes[rows], weights, self.classes, groups, divisible)

    def fold_weights(self, folds: int, seed: int) -> Floats:
        """Each distinct row's weight in each fold, as [fold, row]."""
        assert self.divisible is not None
        groups = None if self.groups is None else np.unique(self.groups, return_inverse=True)[1]
        return stratified_fold_weights(self.codes, self.each, self.divisible, folds, seed, groups)

    def without(self, weights: Floats) -> "LabeledBatch":
        """The rows that remain when so much of each is held out."""
        rest = replace(self, weights=self.each - weights)
        return rest.cut(np.flatnonzero(rest.each > 1e-9 * self.each))

    def design_effect(self, rows: Integers, weights: Floats, values: Floats) -> float:
        """How many times the groups inflate the variance of a mean over some rows (Kish, 1965)."""
        if self.groups is None or not len(rows):
            return 1.0
        deviations = values - np.average(values, weights=weights)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        by_group = np.bincount(groups, weights * deviations)
        return max(1.0, float(by_group @ by_group / (weights @ deviations**2 + 1e-300)))

    @property
    def cases(self) -> Floats:
        """How many separate cases each distinct row stands for."""
        return np.where(False if self.divisible is None else self.divisible, self.each, 1.0)

    @property
    def each(self) -> Floats:
        """The weights, as an array even if all are 1."""
        return ones_unless(self.weights, len(self.codes))

    @property
    def counts(self) -> Floats:
        """The weight of each class."""
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(float)

    def moments(self, full: bool = False) -> Moments:
        """Each class's moments of all the numeric columns."""
        features = self.features
        if features.sparse:
            return self.moments_of(lambda block: block.columns, features.numbers.shape[1], full)
        return self._finite_moments(features.numbers, full)

    def moments_of(
        self, values: Callable[[Features], Floats], width: int, full: bool = False
    ) -> Moments:
        """Each class's moments of some [column, row] function of a block of features."""
        rows = View((len(self.codes), width), lambda part: values(self.features.cut(part)).T)
        return self._finite_moments(rows, full)

    def _finite_moments(self, rows: Any, full: bool) -> Moments:
        found = Moments.of(rows, self.codes, len(self.classes), self.weights, full)
        if not np.isfinite(found.squares).all():
            for part in row_blocks(*self.features.numbers.shape):
                _ = self.features.cut(part).columns  # which names an infinite cell
            raise ValueError(
                "Some features are so large that their squares overflow. Rescale them."
            )
        return found


class ZeroVarianceError(ValueError):
    """A class has no variance in a numeric column, and there is no smoothing to give it one."""

    def __init__(self, code: int | None, column: int) -> None:
        super().__init__(code, column)
        self.code, self.column = code, column


class ClassLikelihood(Stored, ABC):
    """A frozen dataclass of settings and statistics. `fit` gives a copy that has the statistics."""

    additive: ClassVar[bool] = True  # the fits to two sets of rows add up to the fit to both
    reads_sparse: ClassVar[bool] = False  # it scores sparse rows without making them dense
    overlaps: ClassVar[bool] = False  # it repeats others' evidence, so its weights start small
    own_weights: ClassVar[bool] = False  # no joint term repeats it, as they do the columns
    exact = True  # False where this one fit cannot be added to another, though its kind can

    @classmethod
    def named(cls, names: Sequence[str], sample: LabeledBatch, transform: Any) -> Self | None:
        """The unfitted likelihood for its names in the catalog, or None if no column suits it.

        `transform` is the `AsinhTransform` that brings the numeric columns nearest to normal.
        """
        raise NotImplementedError

    def prepare(self, sample: LabeledBatch) -> Self:
        """A copy in which whatever must be the same for all chunks is settled from a sample."""
        return self

    @abstractmethod
    def fit(self, rows: LabeledBatch) -> Self:
        """The likelihood of these rows."""

    def summarize(self, rows: LabeledBatch) -> Self:
        """The same for one chunk of a pass. If the sum is not `exact`, `fit` gets all the rows."""
        return self.fit(rows)

    @abstractmethod
    def term_names(self, schema: Schema) -> list[str]:
        """The names of the separate pieces of evidence: columns, or blocks of them."""

    @abstractmethod
    def log_likelihoods(self, block: Features) -> Floats:
        """Each term as [term, class, row]. A term whose cells are all missing is 0."""

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        """A function for the weighted sum of the terms, up to a constant per row."""
        return lambda block: np.einsum("t,tkn->kn", weights, self.log_likelihoods(block))

    def n_observed(self, block: Features) -> tuple[Real, int]:
        """How many of the cells that this likelihood reads each row has, and how many it reads."""
        return 0, 0

    @property
    def is_density(self) -> bool:
        """Whether the terms and `log_normalizer` add up to a log density of the columns."""
        return True

    def log_normalizer(self, block: Features) -> Real:
        """What the terms lack, equally in every class, to be a normalized density."""
        return 0.0

    def densities(self, schema: Schema) -> Densities:
        """The fitted distributions."""
        return []

    def fill_dependent(self, table: NDArray[Any], schema: Schema) -> None:
        """In rows drawn from `densities`, fill in the columns that follow from the others."""
        return

    def for_em(self) -> Self | None:
        """A single density that gives unlabeled rows their classes in place of the whole model."""
        return None

    @property
    def known_labels(self) -> Sequence[Labels]:
        """The labels of each categorical column, if this is their likelihood."""
        return ()

    @property
    def min_block_rows(self) -> int:
        """How many rows a block should have, however wide, to be scored at full speed."""
        return 1

    def check(self) -> None:
        """Raise now whatever a prediction would raise."""
        return

    def check_kinds(self, features: Features) -> None:
        """Refuse a column of another kind than in training, where the schema alone cannot tell."""
        return

    def __add__(self, other: Self) -> Self:
        raise NotImplementedError

    def reindex_classes(self, order: Integers) -> Self:
        """The classes in another order, where -1 is a new one with no rows."""
        raise NotImplementedError


def observed_in(block: Features, columns: Integers) -> tuple[Real, int]:
    """`ClassLikelihood.n_observed` for some numeric columns."""
    missing = np.isnan(block.columns[columns]).sum(axis=0) if block.has_missing else 0
    return len(columns) - missing, len(columns)


def column_names(schema: Schema, places: Integers) -> list[str]:
    """What to call some of the table's columns."""
    return [schema.names[place] if schema.named else f"x{place}" for place in places]
