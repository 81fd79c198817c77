"""A classifier's settings, checked, and the unfitted likelihoods that they call for."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._data.features import Schema
from likeliest._numerics.arrays import Integers
from likeliest.classify.likelihoods.base import ClassLikelihood, LabeledBatch
from likeliest.classify.likelihoods.catalog import CATALOG
from likeliest.classify.likelihoods.categorical import Bins, CategoricalLikelihood, Levels
from likeliest.classify.likelihoods.densities import (
    BY_THE_MEAN,
    ClassDensities,
    OneParameterLikelihood,
)
from likeliest.classify.likelihoods.discriminant import DiscriminantLikelihood
from likeliest.classify.likelihoods.gaussian import AsinhTransform, GaussianLikelihood
from likeliest.classify.likelihoods.missingness import MissingnessLikelihood
from likeliest.classify.likelihoods.multinomial import FORMS, MultinomialLikelihood
from likeliest.classify.selection import choose
from likeliest.classify.shrinkage import CATEGORY_STRENGTH, NUMBER_STRENGTH, covariance_strength
from likeliest.distributions.catalogue import FAMILIES, family_named
from likeliest.distributions.family import Family
from likeliest.errors import unknown
from likeliest.fitting.specs import COVARIANCES, HistogramSpec, leading_family, specified

DENSE_COLUMNS = 500  # under "auto", a wider sparse matrix is taken for counts of words
_BLEND = ("naive", "lda", "t_qda", "mda", "trees")  # what density="auto" stands for
_ADDITIVE = ("normal", "categorical", *FORMS, *BY_THE_MEAN)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierConfig(ABC):
    """The settings that both classifiers have."""

    priors: Any = None
    smoothing: Any = "auto"
    calibrate: bool = True
    texts: Sequence[str] = ()  # columns that are free text, whatever their cells look like

    def __post_init__(self) -> None:
        amount = self.smoothing
        is_rows = isinstance(amount, int | float | np.number) and 0 <= amount < np.inf
        if amount != "auto" and not is_rows:
            raise ValueError(
                f"The smoothing is 'auto' or a number of pseudo-counts, not {amount!r}."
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
    def likelihoods(
        self, schema: Schema, sparse: bool, sample: LabeledBatch | None
    ) -> list[ClassLikelihood]:
        """The likelihoods for a table. There is a sample if the config `chooses`."""

    @property
    def boosts(self) -> bool:
        """Whether trees are added for what the likelihoods leave unexplained."""
        return False

    def beside(self, sample: LabeledBatch) -> list[ClassLikelihood]:
        """Evidence that is no density of the columns, and so needs calibration: text and blanks."""
        found: list[ClassLikelihood] = []
        if len(sample.features.texts):
            from likeliest.classify.likelihoods.free_text import TextLikelihood

            found += map(TextLikelihood, range(len(sample.features.texts)))
        blanks = MissingnessLikelihood.of(sample) if self.calibrate and self.chooses else None
        return found if blanks is None else [*found, blanks]

    def is_label(self, name: Any) -> bool:
        """Whether a column is to be read as categories even if it holds numbers."""
        return False

    def is_count(self, name: Any) -> bool:
        """Whether a column is to be read as numbers even if it holds booleans."""
        return False

    def strength(self, usual: float) -> float:
        """The smoothing, given what "auto" means here."""
        return usual if self.smoothing == "auto" else float(self.smoothing)

    def _categories(self, schema: Schema) -> list[ClassLikelihood]:
        return [self._frequencies(Levels([]))] if len(schema.categorical) else []

    def _frequencies(self, layout: Levels | Bins) -> ClassLikelihood:
        pooled = self.smoothing == "auto"
        return CategoricalLikelihood(layout, self.strength(CATEGORY_STRENGTH), pooled)

    def _normals(self, transform: AsinhTransform) -> ClassLikelihood:
        return GaussianLikelihood(transform, self.strength(NUMBER_STRENGTH))

    def _chosen(
        self, sample: LabeledBatch, columns: Integers, names: Sequence[str]
    ) -> list[ClassLikelihood]:
        """The likelihoods that are chosen from a sample: "naive", and those of the catalog."""
        if sample.features.sparse and len(columns) > DENSE_COLUMNS:
            return [MultinomialLikelihood("multinomial", columns, self.strength(0.1))]
        choice = choose(sample, columns, bounded=self.calibrate)
        likelihoods: list[ClassLikelihood | None] = []
        if "naive" in names and len(choice.normal.columns):
            likelihoods.append(self._normals(choice.normal))
        if "naive" in names and len(choice.bins.columns):
            likelihoods.append(self._frequencies(choice.bins))
        for place, offered in CATALOG.values():
            if wanted := [name for name in offered if name in names]:
                kind = pkgutil.resolve_name(f"likeliest.classify.likelihoods.{place}")
                likelihoods.append(kind.named(wanted, sample, choice.transform))
        return [each for each in likelihoods if each is not None]

    def _densities(self, columns: Integers, density: Any, multivariate: bool) -> ClassLikelihood:
        return ClassDensities(
            columns, density=density, smoothing=self.strength(1), multivariate=multivariate
        )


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

    def likelihoods(
        self, schema: Schema, sparse: bool, sample: LabeledBatch | None
    ) -> list[ClassLikelihood]:
        likelihoods = self._categories(schema)
        for family, columns in self._columns_by_family(schema):
            if family == "auto":
                if sample is None:
                    name = schema.names[schema.numeric[columns[0]]]
                    raise ValueError(
                        f"To learn in batches, give every numeric column a family, also {name!r}."
                    )
                likelihoods += self._chosen(sample, columns, ["naive"])
            elif family == "normal":
                likelihoods.append(self._normals(AsinhTransform.none(columns)))
            elif family in FORMS:
                smoothing = self.strength(0.1 if sparse else 0.5)
                likelihoods.append(MultinomialLikelihood(family, columns, smoothing))
            elif family in BY_THE_MEAN:
                likelihoods.append(OneParameterLikelihood(family, columns, self.strength(1)))
            else:
                likelihoods += [self._densities(one, family, False) for one in columns[:, None]]
        return likelihoods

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
    """Densities of all numeric columns per class. Categories stay independent beside them."""

    density: Any = "auto"
    covariance: str = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariance not in COVARIANCES:
            raise unknown("covariance", self.covariance, COVARIANCES)
        if self.covariance != "full" and not any(map(_is_normal, self._listed)):
            raise ValueError(
                f"covariance={self.covariance!r} goes with density='multivariate_normal'; for a "
                "mixture, give it to mixture()."
            )
        if not self._listed:
            raise ValueError("The list of densities is empty. Name one, or use density='auto'.")
        if not self.calibrate and (len(self._listed) > 1 or self.chooses):
            raise ValueError(
                f"density={self.density!r} is a blend, whose weights need calibrate=True."
            )

    @property
    def chooses(self) -> bool:
        return any(map(_is_chosen, self._listed))

    @property
    def boosts(self) -> bool:
        return "trees" in self._listed

    @property
    def additive(self) -> bool:
        return not self.calibrate and _is_normal(self._listed[0])

    def likelihoods(
        self, schema: Schema, sparse: bool, sample: LabeledBatch | None
    ) -> list[ClassLikelihood]:
        likelihoods = self._categories(schema)
        columns = np.arange(len(schema.numeric))
        if names := list(filter(_is_chosen, self._listed)):
            assert sample is not None
            likelihoods += self._chosen(sample, columns, names)
        given = [each for each in self._listed if not _is_chosen(each) and len(columns)]
        return likelihoods + [self._joint(each, columns) for each in given]

    def _joint(self, density: Any, columns: Integers) -> ClassLikelihood:
        if _is_normal(density):
            smoothing = self.strength(covariance_strength(len(columns)))
            return DiscriminantLikelihood(self.covariance, smoothing)
        density = specified(density)
        leader = leading_family(density)
        is_family = isinstance(leader, type) and issubclass(leader, Family)
        univariate = is_family or isinstance(density, HistogramSpec)
        if univariate and len(columns) > 1:
            raise ValueError(
                f"That density is of one column, and there are {len(columns)}. Use NaiveBayes, or "
                "a multivariate density."
            )
        return self._densities(columns, density, not univariate)

    @property
    def _listed(self) -> list[Any]:
        # Without calibration a blend has no weights, so "auto" is its best single density.
        auto = _BLEND if self.calibrate else ["multivariate_t"]
        given = self.density if isinstance(self.density, list | tuple) else [self.density]
        return [each for one in given for each in (auto if one == "auto" else [one])]


def _is_chosen(density: Any) -> bool:
    return density in ("naive", "trees") or any(density in names for _, names in CATALOG.values())


def _is_normal(density: Any) -> bool:
    return _own_name(density) in ("multivariate_normal", "normal")


def _own_name(family: Any) -> str | None:
    """A family's name, unless it is a user's class, which may be called like one of ours."""
    if isinstance(family, str):
        return family
    name = getattr(family, "name", None)
    return name if name in FAMILIES and family_named(name) is family else None
