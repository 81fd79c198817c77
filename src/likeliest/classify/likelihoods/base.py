"""An expert scores some of a row's features under each class. A model adds its experts' scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.features import Features, Schema, View
from likeliest._numerics.arrays import Floats, Integers, Real, ones_unless, rows_at
from likeliest._numerics.moments import Moments
from likeliest._numerics.runner import row_blocks
from likeliest._stored import Stored

# The columns of the table that some distributions cover, and those distributions, one per class.
Densities = list[tuple[Integers, Sequence[Any]]]


@dataclass(frozen=True, eq=False)
class LabeledBatch:
    """Rows with their classes and weights."""

    features: Features
    codes: Integers
    weights: Floats | None
    classes: Labels

    def cut(self, rows: Any) -> "LabeledBatch":
        """Some of the rows."""
        weights = rows_at(self.weights, rows)
        return LabeledBatch(self.features.cut(rows), self.codes[rows], weights, self.classes)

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
    """Most experts are nothing but a summary of the data, and so they add, as summaries do."""

    exact = True

    @property
    def fewest_rows(self) -> int:
        """How many rows a block should have, however wide, to be scored at full speed."""
        return 1

    @abstractmethod
    def parts(self, schema: Schema) -> list[str]:
        """The names of the separate pieces of evidence: columns, or blocks of them."""

    @abstractmethod
    def terms(self, block: Features) -> Floats:
        """The log density of each part as [part, class, row]. A missing part gives 0."""

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        """A function for the weighted sum of the terms, give or take a constant per row."""
        return lambda block: np.tensordot(weights, self.terms(block), 1)

    def cells(self, block: Features) -> tuple[Real, int]:
        """How many of the cells that this expert reads each row has, and how many it reads."""
        return 0, 0

    def common(self, block: Features) -> Real:
        """What the terms lack, equally in every class, to be a normalised density."""
        return 0.0

    def densities(self, schema: Schema) -> Densities:
        """The fitted distributions."""
        return []

    def check(self) -> None:
        """Raise now whatever a prediction would raise."""
        return

    def check_kinds(self, features: Features) -> None:
        """Refuse a column of another kind than in training, where the schema alone cannot tell."""
        return

    def __add__(self, other: Self) -> Self:
        raise NotImplementedError

    def placed(self, order: Integers) -> Self:
        """The classes in another order, where -1 is a new one with no rows."""
        raise NotImplementedError


class Learner(ABC):
    """A recipe for an expert."""

    adds = True  # whether the experts of two sets of rows add up to the expert of both

    @abstractmethod
    def learn(self, rows: LabeledBatch) -> ClassLikelihood:
        """The expert of these rows."""

    def summarize(self, rows: LabeledBatch) -> ClassLikelihood:
        """The same for one chunk of a pass. If the sum is not `exact`, `learn` gets all rows."""
        return self.learn(rows)

    def prepared(self, rows: LabeledBatch) -> "Learner":
        """The recipe, with anything settled that it takes from a sample before its pass."""
        return self


def cells_in(block: Features, columns: Integers) -> tuple[Real, int]:
    """`ClassLikelihood.cells` for some numeric columns."""
    missing = np.isnan(block.columns[columns]).sum(axis=0) if block.has_missing else 0
    return len(columns) - missing, len(columns)


def column_names(schema: Schema, places: Integers) -> list[str]:
    """What to call some of the table's columns."""
    return [schema.names[place] if schema.named else f"x{place}" for place in places]
