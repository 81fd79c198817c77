"""A trained classifier: priors and experts, and everything that follows from their scores."""

import dataclasses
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
from likeliest._optimize.anderson import anderson_accelerate
from likeliest._stored import Stored
from likeliest.classify.calibration import Calibration
from likeliest.classify.likelihoods.base import ClassLikelihood, Densities, ZeroVarianceError
from likeliest.classify.likelihoods.multinomial import MultinomialLikelihood
from likeliest.errors import FitError, unknown


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """Class c scores log P(c) plus its experts' terms, weighted if the model is calibrated."""

    schema: Schema
    classes: Labels
    counts: Floats
    experts: tuple[ClassLikelihood, ...]
    calibration: Calibration | None = None
    given_priors: Any = None

    _state_keys = ("schema", "classes", "counts", "experts", "calibration", "given_priors")

    @cached
    def priors(self) -> Floats:
        """The class probabilities before any feature is seen."""
        given = self.given_priors
        labels = self.classes.tolist()
        if given is None or isinstance(given, str):
            if given not in (None, "uniform"):
                raise unknown("kind of priors", given, ["uniform"])
            shares = self.counts if given is None else np.ones(len(labels))
            return np.asarray(shares / shares.sum())
        if isinstance(given, Mapping):
            given = _in_order(given, labels)
        values = np.asarray(given, dtype=float)
        one_each = values.shape == (len(labels),)
        if not (one_each and (values >= 0).all() and abs(values.sum() - 1) < 1e-6):
            raise ValueError(
                f"The priors of {labels} must be 0 or more and sum to 1, not {values.tolist()}."
            )
        return np.asarray(values / values.sum())

    @cached
    def weights(self) -> Sequence[Floats]:
        """The weight of each part of each expert."""
        if self.calibration is not None:
            return self.calibration.weights
        return [np.ones(len(expert.parts(self.schema))) for expert in self.experts]

    def with_priors(self, priors: Any) -> "Model":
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
            for expert in self.experts:
                expert.check()
        except ZeroVarianceError as problem:
            name = self.schema.names[self.schema.numeric[problem.column]]
            if problem.code is None:
                where = "the classes"
            else:
                where = f"class {self.classes.tolist()[problem.code]!r}"
            raise FitError(
                f"Column {name!r} has no spread of its own within {where}, so its variance has no "
                "maximum-likelihood estimate. Use smoothing='auto', or leave the column out."
            ) from None
        return self

    def for_classes(self, classes: Labels) -> "Model":
        """The same model with more classes, of which it has seen no rows."""
        order = positions(classes, self.classes)[:-1]
        experts = tuple(expert.placed(order) for expert in self.experts)
        counts = padded(self.counts, order)
        return dataclasses.replace(self, classes=classes, counts=counts, experts=experts)

    def merged(self, other: "Model") -> "Model":
        """The model of both models' rows."""
        ours, theirs = self.schema, other.schema
        same_names = list(ours.names) == list(theirs.names)
        same_times = ours.times == theirs.times or None in (ours.kinds, theirs.kinds)
        if not (same_names and same_times and np.array_equal(ours.numeric, theirs.numeric)):
            raise ValueError(
                "The two models have different columns, or read them as different types."
            )
        if not all(expert.exact for expert in (*self.experts, *other.experts)):
            raise ValueError(
                "A joint normal with missing cells cannot be merged exactly. Use fit, or "
                "NaiveBayes."
            )
        classes = union(self.classes, other.classes)
        a, b = self.for_classes(classes), other.for_classes(classes)
        experts = tuple(map(operator.add, a.experts, b.experts))
        return dataclasses.replace(a, counts=a.counts + b.counts, experts=experts)

    def scores(self, block: Features) -> Floats:
        """The log-likelihood of each class as [class, row], give or take a constant per row."""
        scores: Real = 0.0
        for number, scorer in enumerate(self._scorers):
            scores = scores + scorer(block) if number else scorer(block)
        if self.calibration is not None:
            scores += self.bias(block)
        return scores if self.experts else np.zeros((len(self.classes), len(block)))

    def bias(self, block: Features) -> Real:
        """Calibration's correction. It belongs to the evidence, and fades as cells go missing."""
        assert self.calibration is not None
        seen, used = zip(*(expert.cells(block) for expert in self.experts), strict=True)
        return self.calibration.bias[:, None] * (sum(seen) / max(sum(used), 1))

    def map(
        self,
        features: Features,
        finish: Callable[[Features, Floats], Any],
        shape: tuple[int, ...] = (),
        dtype: Any = float,
    ) -> NDArray[Any]:
        """`finish(block, scores)` of every block, as one array with an entry of `shape` per row."""
        rows = features.numbers.shape[0]
        if features.sparse and self._sparse:
            width = features.numbers.nnz // max(rows, 1)
        else:
            width = len(self.schema.names)
        result = np.empty((rows, *shape), dtype)
        for expert in self.experts:
            expert.check_kinds(features)
        _ = self._scorers  # built once, before the threads share them

        def fill(part: slice) -> None:
            block = features.cut(part)
            result[part] = finish(block, self.scores(block))

        with np.errstate(all="ignore"):
            if rows == 1:
                fill(slice(0, 1))
            elif rows:
                width += len(self.classes)
                # A product with a large matrix is slow unless it serves many rows at once.
                cells = max(3 * BLOCK_CELLS, self._fewest_rows * width)
                map_blocks(fill, row_blocks(rows, width, cells))
        return result

    def posterior(self, features: Features) -> Floats:
        """P(class | row), as [row, class]."""

        def finish(block: Features, scores: Floats) -> Floats:
            proba = np.exp(self.relative(block, scores), out=scores)
            proba /= np.add.reduce(proba)
            return proba.T

        return self.map(features, finish, self.classes.shape)

    def log_posterior(self, features: Features) -> Floats:
        """Its log, which stays finite where the probability rounds to 0."""

        def finish(block: Features, scores: Floats) -> Floats:
            logs = self.relative(block, scores)
            # Leaving out the best class's 1 keeps the digits of a probability that is nearly 1.
            others = np.where(logs < 0, np.exp(logs), 0).sum(axis=0) + ((logs == 0).sum(axis=0) - 1)
            return np.asarray((logs - np.log1p(others)).T)

        return self.map(features, finish, self.classes.shape)

    def predict(self, features: Features) -> Labels:
        """The most probable class of each row."""

        def finish(block: Features, scores: Floats) -> Any:
            return self.classes.take(self.relative(block, scores).argmax(axis=0))

        return self.map(features, finish, dtype=self.classes.dtype)

    def log_likelihood_ratio(self, features: Features, of: Any = None) -> Floats:
        """log p(x | 1) - log p(x | 2), where class 1 is `of`, or else the first."""
        if len(self.classes) != 2:
            raise ValueError(
                f"A likelihood ratio is between two classes, and there are {len(self.classes)}."
            )
        first = 0 if of is None else self.code_of(of)

        def finish(block: Features, scores: Floats) -> Real:
            ratio = scores[first] - scores[1 - first]
            self.relative(block, scores)  # which refuses a row that has no posterior
            return ratio

        return self.map(features, finish)

    def log_evidence(self, features: Features) -> Floats:
        """log p(x): the log density of each row over all classes."""
        self.densities("The evidence")

        def finish(block: Features, _: Floats) -> Real:
            joint = sum(each.terms(block).sum(axis=0) + each.common(block) for each in self.experts)
            return special.logsumexp(joint + self._log_priors + np.zeros(len(block)), axis=0)

        return self.map(features, finish)

    def estimate_priors(self, features: Features) -> Floats:
        """The class shares of unlabelled rows, by EM with the class models held fixed."""
        ratios = self.with_priors("uniform").posterior(features)
        if not len(ratios):
            raise ValueError("There are no rows from which to estimate priors.")

        def step(priors: Floats) -> tuple[float, Floats, Floats] | None:
            if not priors.min() >= 0:
                return None
            mixed = ratios @ priors
            updated = priors * (1 / mixed @ ratios) / len(mixed)
            return np.log(mixed).sum(), updated, np.ones(len(priors))

        equal = np.full(len(self.classes), 1 / len(self.classes))
        with np.errstate(all="ignore"):
            found: Floats = anderson_accelerate(step, equal, tolerance=1e-9).point[0]
        return np.asarray(found / found.sum())

    def densities(self, needed_for: str | None = None) -> Densities:
        """The fitted distributions. If `needed_for` something, they must be the whole model."""
        complement = any(
            isinstance(each, MultinomialLikelihood) and each.form == "complement"
            for each in self.experts
        )
        if needed_for and (self.calibration is not None or complement):
            raise ValueError(
                f"{needed_for} needs a model that is a density. Use calibrate=False, and not the "
                "complement form."
            )
        with np.errstate(all="ignore"):
            experts = self.checked().experts
            return [each for expert in experts for each in expert.densities(self.schema)]

    def code_of(self, label: Any) -> int:
        """A class's position."""
        labels = self.classes.tolist()
        if label not in labels:
            raise unknown("class", label, labels)
        return int(labels.index(label))

    def relative(self, block: Features, scores: Floats) -> Floats:
        """Scores and priors as log-odds against each row's best class, in place."""
        scores += self._log_priors
        top = np.maximum.reduce(scores)
        # The sum is the quicker test, but it can overflow where every row is sound.
        if not np.isfinite(np.add.reduce(top)) and not np.isfinite(top).all():
            row = np.isfinite(top).argmin()
            why = "is impossible in every class" if top[row] == -np.inf else "has no finite density"
            raise ValueError(
                f"Row {block.places[row] + 1} {why}, so it has no posterior. Some value lies "
                "outside its family's support, or was never seen and has no smoothing."
            )
        scores -= top
        return scores

    @cached
    def _scorers(self) -> list[Callable[[Features], Floats]]:
        with np.errstate(all="ignore"):
            weighted = zip(self.checked().experts, self.weights, strict=True)
            return [expert.scorer(weights) for expert, weights in weighted]

    @cached
    def _log_priors(self) -> Floats:
        return np.log(self.priors)[:, None]

    @cached
    def _fewest_rows(self) -> int:
        return max((each.fewest_rows for each in self.experts), default=1)

    @cached
    def _sparse(self) -> bool:
        return all(isinstance(each, MultinomialLikelihood) for each in self.experts)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _in_order(priors: Mapping[Any, Any], labels: list[Any]) -> list[Any]:
    """The prior of each class, which may be named by its label or by that label as text."""
    by_text = {str(label): value for label, value in priors.items()}
    covered = all(label in priors or str(label) in by_text for label in labels)
    if len(priors) != len(labels) or not covered:
        raise ValueError(
            f"Give one prior for each of the classes {labels}, not for {list(priors)}."
        )
    return [priors.get(label, by_text.get(str(label))) for label in labels]
