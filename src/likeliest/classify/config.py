"""A classifier's settings, checked, and the learners that they call for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._data.features import Schema
from likeliest._numerics.arrays import Integers
from likeliest.classify.likelihoods.base import LabeledBatch, Learner
from likeliest.classify.likelihoods.categorical import Bins, FrequenciesLearner
from likeliest.classify.likelihoods.densities import (
    BY_THE_MEAN,
    ColumnLearner,
    JointLearner,
    MeanColumnsLearner,
)
from likeliest.classify.likelihoods.discriminant import JointNormalLearner, usual_strength
from likeliest.classify.likelihoods.gaussian import AsinhTransform, NormalColumnsLearner
from likeliest.classify.likelihoods.mixture_discriminant import ShapesLearner
from likeliest.classify.likelihoods.multinomial import FORMS, WordCountsLearner
from likeliest.classify.selection import CATEGORY_STRENGTH, NUMBER_STRENGTH, choose, embed
from likeliest.distributions.catalogue import FAMILIES, family_named
from likeliest.distributions.family import Family
from likeliest.errors import unknown
from likeliest.fitting.specs import COVARIANCES, HistogramSpec, leading_family, specified

_DENSE_COLUMNS = 500  # under "auto", a wider sparse matrix is taken for counts of words
_ADDITIVE = ("normal", "categorical", *FORMS, *BY_THE_MEAN)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierConfig(ABC):
    """The settings that both classifiers have."""

    priors: Any = None
    smoothing: Any = "auto"
    calibrate: bool = True

    def __post_init__(self) -> None:
        amount = self.smoothing
        is_rows = isinstance(amount, int | float | np.number) and 0 <= amount < np.inf
        if amount != "auto" and not is_rows:
            raise ValueError(
                f"The smoothing is 'auto' or a number of imaginary rows, not {amount!r}."
            )

    @property
    @abstractmethod
    def chooses(self) -> bool:
        """Whether anything is chosen from a sample of the rows."""

    @property
    @abstractmethod
    def additive(self) -> bool:
        """Whether models of separate rows can be merged into exactly the model of all."""

    @abstractmethod
    def learners(self, schema: Schema, sparse: bool, sample: LabeledBatch | None) -> list[Learner]:
        """The learners for a table. There is a sample if the plan `chooses`."""

    def is_label(self, name: Any) -> bool:
        """Whether a column is to be read as categories even if it holds numbers."""
        return False

    def is_count(self, name: Any) -> bool:
        """Whether a column is to be read as numbers even if it holds booleans."""
        return False

    def strength(self, usual: float) -> float:
        """The smoothing, given what "auto" means here."""
        return usual if self.smoothing == "auto" else float(self.smoothing)

    def _categories(self, schema: Schema) -> list[Learner]:
        return [self._frequencies(None)] if len(schema.categorical) else []

    def _frequencies(self, bins: Bins | None) -> Learner:
        pooled = self.smoothing == "auto"
        return FrequenciesLearner(bins, self.strength(CATEGORY_STRENGTH), pooled)

    def _normals(self, warp: AsinhTransform) -> Learner:
        return NormalColumnsLearner(warp, self.strength(NUMBER_STRENGTH))

    def _chosen(self, sample: LabeledBatch, columns: Integers, joint: bool) -> list[Learner]:
        if sample.features.sparse and len(columns) > _DENSE_COLUMNS:
            return [WordCountsLearner("multinomial", columns, self.strength(0.1))]
        choice = choose(sample, columns, bounded=self.calibrate)
        learners: list[Learner] = []
        if len(choice.normal.columns):
            learners.append(self._normals(choice.normal))
        if len(choice.bins.columns):
            learners.append(self._frequencies(choice.bins))
        if joint and (embedding := embed(sample, choice.warp)):
            learners.append(ShapesLearner(embedding))
        return learners


@dataclass(frozen=True, eq=False, kw_only=True)
class NaiveConfig(ClassifierConfig):
    """Independent columns. One family covers the numeric columns; a dict names columns singly."""

    families: Any = "auto"

    @property
    def chooses(self) -> bool:
        return isinstance(self.families, Mapping) or self.families == "auto"

    @property
    def additive(self) -> bool:
        given = self.families.values() if isinstance(self.families, Mapping) else [self.families]
        return not self.calibrate and all(_own_name(each) in _ADDITIVE for each in given)

    def is_label(self, name: Any) -> bool:
        return bool(self._family(name) == "categorical")

    def is_count(self, name: Any) -> bool:
        return self._family(name) not in ("categorical", "auto", "normal")

    def learners(self, schema: Schema, sparse: bool, sample: LabeledBatch | None) -> list[Learner]:
        learners = self._categories(schema)
        for family, columns in self._columns_by_family(schema):
            if family == "auto":
                if sample is None:
                    name = schema.names[schema.numeric[columns[0]]]
                    raise ValueError(
                        f"To learn in batches, give every numeric column a family, also {name!r}."
                    )
                learners += self._chosen(sample, columns, joint=False)
            elif family == "normal":
                learners.append(self._normals(AsinhTransform.none(columns)))
            elif family in FORMS:
                smoothing = self.strength(0.1 if sparse else 0.5)
                learners.append(WordCountsLearner(family, columns, smoothing))
            elif family in BY_THE_MEAN:
                learners.append(MeanColumnsLearner(family, columns, self.strength(1)))
            else:
                learners += [ColumnLearner(column, family, self.strength(1)) for column in columns]
        return learners

    def _columns_by_family(self, schema: Schema) -> list[tuple[Any, Integers]]:
        """The numeric columns of each family."""
        if not isinstance(self.families, Mapping):
            width = len(schema.numeric)
            return [(self._family(None), np.arange(width))] if width else []
        if strangers := self.families.keys() - set(schema.names):
            raise unknown("column", next(iter(strangers)), schema.names)
        for place in schema.categorical:
            name = schema.names[place]
            family = self._family(name)
            if family not in ("auto", "categorical"):
                raise ValueError(f"Column {name!r} holds labels, so it cannot be {family}.")
        # A spec may hold lists, and so be no key. Such columns are learned singly in any case.
        groups: dict[str | int, tuple[Any, list[int]]] = {}
        for column, place in enumerate(schema.numeric):
            family = self._family(schema.names[place])
            key = family if isinstance(family, str) else column
            groups.setdefault(key, (family, []))[1].append(column)
        return [(family, np.asarray(columns)) for family, columns in groups.values()]

    def _family(self, name: Any) -> Any:
        given = self.families
        if isinstance(given, Mapping):
            given = given.get(name, "auto")
        if isinstance(given, str) and given in ("auto", *_ADDITIVE):
            return given
        family = specified(given)
        return name if (name := _own_name(family)) in _ADDITIVE else family


@dataclass(frozen=True, eq=False, kw_only=True)
class JointConfig(ClassifierConfig):
    """One density of all numeric columns per class. Categories stay independent beside it."""

    density: Any = "auto"
    covariance: str = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance not in COVARIANCES:
            raise unknown("covariance", self.covariance, COVARIANCES)
        if self.covariance != "full" and not self._normal:
            raise ValueError(
                f"covariance={self.covariance!r} goes with density='multivariate_normal'; for a "
                "mixture, give it to mixture()."
            )

    @property
    def chooses(self) -> bool:
        return self.density == "auto" and self.calibrate

    @property
    def additive(self) -> bool:
        return not self.calibrate and self._normal

    def learners(self, schema: Schema, sparse: bool, sample: LabeledBatch | None) -> list[Learner]:
        learners = self._categories(schema)
        width = len(schema.numeric)
        if self.chooses:
            assert sample is not None
            return learners + self._chosen(sample, np.arange(width), joint=True)
        if not width:
            return learners
        if self._normal:
            smoothing = self.strength(usual_strength(width))
            return [*learners, JointNormalLearner(self.covariance, smoothing)]
        # Without calibration a blend has no weights, so "auto" is its best single density.
        density = specified("multivariate_t" if self.density == "auto" else self.density)
        leader = leading_family(density)
        univariate = isinstance(leader, type) and issubclass(leader, Family)
        if not (univariate or isinstance(density, HistogramSpec)):
            return [*learners, JointLearner(density, self.strength(1))]
        if width > 1:
            raise ValueError(
                f"That density is of one column, and there are {width}. Use NaiveBayes, or a "
                "multivariate density."
            )
        return [*learners, ColumnLearner(0, density, self.strength(1))]

    @property
    def _normal(self) -> bool:
        return _own_name(self.density) in ("multivariate_normal", "normal")


def _own_name(family: Any) -> str | None:
    """A family's name, unless it is a user's class, which may be called like one of ours."""
    if isinstance(family, str):
        return family
    name = getattr(family, "name", None)
    return name if name in FAMILIES and family_named(name) is family else None
