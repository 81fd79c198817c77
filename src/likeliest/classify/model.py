"""A trained classifier: priors and likelihoods, and everything that follows from their scores."""

import dataclasses
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from likeliest._data.columns import Labels, positions, union
from likeliest._data.features import Features, Schema
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.moments import padded
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest._stored import Stored
from likeliest.classify.calibration import Calibration, observed_share
from likeliest.classify.likelihoods.base import ClassLikelihood, Densities, ZeroVarianceError
from likeliest.classify.typicality import Typicality
from likeliest.decisions.bayes_rule import BayesRule, Priors, class_priors
from likeliest.errors import FitError


@dataclass(frozen=True, eq=False)
class Model(BayesRule[Features], Stored):
    """Class c scores log P(c) plus its likelihoods' terms, weighted if the model is calibrated."""

    schema: Schema
    classes: Labels
    counts: Floats
    likelihoods: tuple[ClassLikelihood, ...]
    calibration: Calibration | None = None
    given_priors: Priors = None
    typicality: Typicality | None = None

    _state_keys = (
        *("schema", "classes", "counts", "likelihoods"),
        *("calibration", "given_priors", "typicality"),
    )

    @cached
    def priors(self) -> Floats:
        """The class probabilities before any feature is seen."""
        return class_priors(self.given_priors, self.classes, self.counts)

    @cached
    def weights(self) -> Sequence[Floats]:
        """The weight of each term of each likelihood."""
        if self.calibration is not None:
            return self.calibration.weights
        return [np.ones(len(likelihood.term_names(self.schema))) for likelihood in self.likelihoods]

    @property
    def term_weights(self) -> dict[str, float]:
        """The same by name. A name that recurs is numbered."""
        found: dict[str, float] = {}
        for likelihood, weights in zip(self.likelihoods, self.weights, strict=True):
            for name, weight in zip(likelihood.term_names(self.schema), weights, strict=True):
                found[f"{name} ({len(found) + 1})" if name in found else name] = float(weight)
        return found

    @property
    def known_labels(self) -> Sequence[Labels]:
        """The labels that training showed in each categorical column."""
        return next((each.known_labels for each in self.likelihoods if each.known_labels), ())

    def with_priors(self, priors: Priors) -> "Model":
        """The same class models under other priors."""
        model = dataclasses.replace(self, given_priors=priors)
        _ = model.priors  # which refuses bad ones now, and not at the first prediction
        return model

    def with_units(self, units: Mapping[Any, str]) -> "Model":
        """The same model, knowing the unit of each column that is not of plain numbers."""
        marked = {name: unit for name, unit in units.items() if unit}
        return dataclasses.replace(self, schema=dataclasses.replace(self.schema, units=marked))

    def checked(self) -> "Model":
        """This model, if it can predict."""
        try:
            for likelihood in self.likelihoods:
                likelihood.check()
        except ZeroVarianceError as problem:
            name = self.schema.names[self.schema.numeric[problem.column]]
            if problem.code is None:
                where = "the classes"
            else:
                where = f"class {self.classes.tolist()[problem.code]!r}"
            raise FitError(
                f"Column {name!r} has no spread of its own within {where}, so its variance has no "
                "maximum-likelihood estimate. Leave the column out, or use smoothing='auto' "
                "(in a command, --model auto)."
            ) from None
        return self

    def for_classes(self, classes: Labels) -> "Model":
        """The same model with more classes, of which it has seen no rows."""
        order = positions(classes, self.classes)[:-1]
        likelihoods = tuple(likelihood.reindex_classes(order) for likelihood in self.likelihoods)
        counts = padded(self.counts, order)
        return dataclasses.replace(self, classes=classes, counts=counts, likelihoods=likelihoods)

    def merged(self, other: "Model") -> "Model":
        """The model of both models' rows."""
        ours, theirs = self.schema, other.schema
        same_names = list(ours.names) == list(theirs.names)
        same_times = ours.times == theirs.times or None in (ours.kinds, theirs.kinds)
        if not (same_names and same_times and np.array_equal(ours.numeric, theirs.numeric)):
            raise ValueError(
                "The two models have different columns, or read them as different types."
            )
        if not all(likelihood.exact for likelihood in (*self.likelihoods, *other.likelihoods)):
            raise ValueError(
                "A joint normal with missing cells cannot be merged exactly. Use fit, or "
                "NaiveBayes."
            )
        classes = union(self.classes, other.classes)
        a, b = self.for_classes(classes), other.for_classes(classes)
        likelihoods = tuple(map(operator.add, a.likelihoods, b.likelihoods))
        counts = a.counts + b.counts
        return dataclasses.replace(a, counts=counts, likelihoods=likelihoods, typicality=None)

    def scores(self, block: Features) -> Floats:
        """The log-likelihood of each class as [class, row], up to a constant per row."""
        first, *others = self._scorers or [lambda _: np.zeros((len(self.classes), len(block)))]
        scores = first(block)
        for scorer in others:
            scores = scores + scorer(block)
        if self.calibration is not None:
            scores += self.bias(block)
        return scores

    def bias(self, block: Features) -> Real:
        """Calibration's correction. It belongs to the evidence, and fades as cells go missing."""
        assert self.calibration is not None
        return self.calibration.bias[:, None] * observed_share(self.likelihoods, block)

    def map_joint(self, rows: Features, finish: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        return self.map(rows, lambda block: finish(self._joint(block)))

    def map(self, features: Features, function: Callable[[Features], NDArray[Any]]) -> NDArray[Any]:
        """`function(block)` of every block, as one array with an entry per row."""
        for likelihood in self.likelihoods:
            likelihood.check_kinds(features)
        _ = self._scorers  # built once, before the threads share them
        with np.errstate(all="ignore"):
            return function(features) if len(features) <= 1 else self._by_block(features, function)

    def _by_block(
        self, features: Features, function: Callable[[Features], NDArray[Any]]
    ) -> NDArray[Any]:
        rows, width = len(features), len(self.schema.names)
        if features.sparse and self._sparse:
            width = features.numbers.nnz // rows
        width += len(self.classes)

        def of_part(part: slice) -> NDArray[Any]:
            return function(features.cut(part))

        # A product with a large matrix is slow unless it serves many rows at once.
        parts = row_blocks(rows, width, max(3 * BLOCK_CELLS, self._min_block_rows * width))
        if len(parts) == 1:
            return np.ascontiguousarray(map_blocks(of_part, parts)[0])
        entry = of_part(slice(0, 1))  # its shape lets the threads write in place
        whole = np.empty((rows, *entry.shape[1:]), entry.dtype)
        map_blocks(lambda part: np.copyto(whole[part], of_part(part)), parts)
        return whole

    def log_evidence(self, features: Features) -> Floats:
        """log p(x): the log density of each row over all classes."""
        self.densities("The evidence")

        def finish(block: Features) -> Real:
            joint = sum(
                each.log_likelihoods(block).sum(axis=0) + each.log_normalizer(block)
                for each in self.likelihoods
            )
            return special.logsumexp(joint + self._log_priors + np.zeros(len(block)), axis=0)

        return self.map(features, finish)

    def densities(self, needed_for: str | None = None) -> Densities:
        """The fitted distributions. If `needed_for` something, they must be the whole model."""
        is_density = all(each.is_density for each in self.likelihoods)
        if needed_for and (self.calibration is not None or not is_density):
            raise ValueError(
                f"{needed_for} needs a model that is a density. Use calibrate=False, and not the "
                "complement form."
            )
        with np.errstate(all="ignore"):
            likelihoods = self.checked().likelihoods
            return [
                each for likelihood in likelihoods for each in likelihood.densities(self.schema)
            ]

    def _joint(self, block: Features) -> Floats:
        """The joint log-likelihoods, as [class, row]. A row with no posterior is refused."""
        if not len(block):
            return np.zeros((len(self.classes), 0))
        scores = self.scores(block)
        scores += self._log_priors
        if math.isfinite(np.add.reduce(scores, axis=None)):
            return scores
        top = np.maximum.reduce(scores)
        if not np.isfinite(top).all():
            row = np.isfinite(top).argmin()
            why = "is impossible in every class" if top[row] == -np.inf else "has no finite density"
            raise ValueError(
                f"Row {block.places[row] + 1} {why}, so it has no posterior. Some value lies "
                "outside its family's support, or was never seen and has no smoothing."
            )
        return scores

    @cached
    def _scorers(self) -> list[Callable[[Features], Floats]]:
        with np.errstate(all="ignore"):
            weighted = zip(self.checked().likelihoods, self.weights, strict=True)
            return [likelihood.scorer(weights) for likelihood, weights in weighted]

    @cached
    def _log_priors(self) -> Floats:
        return np.log(self.priors)[:, None]

    @cached
    def _min_block_rows(self) -> int:
        return max((each.min_block_rows for each in self.likelihoods), default=1)

    @cached
    def _sparse(self) -> bool:
        return all(each.reads_sparse for each in self.likelihoods)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
