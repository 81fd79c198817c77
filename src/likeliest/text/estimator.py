"""The scikit-learn estimator for raw text."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from likeliest._data.alignment import in_order_of
from likeliest._data.binding import collected
from likeliest._data.columns import is_missing
from likeliest._numerics.arrays import Floats, Integers
from likeliest.decisions.calibration import log_posterior
from likeliest.errors import unknown
from likeliest.text.evidence import TokenContribution
from likeliest.text.models import BernoulliText, EvidenceText, MultinomialText, TextModel

METHODS: dict[str, type[TextModel]] = {
    "evidence": EvidenceText,
    "multinomial": MultinomialText,
    "bernoulli": BernoulliText,
}
MOST_CLASSES = 1000


class TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify raw strings in any script, with calibrated probabilities.

    `method` is "evidence", or the textbook "multinomial" or "bernoulli" naive Bayes on words.
    `smoothing` is the weight of the prior on each token, in texts or words: by default 0.3 for
    "evidence", and 1 for the textbook models.

    >>> texts = ["win cash now", "cash prize to win", "see you at lunch", "lunch at noon?"]
    >>> model = TextClassifier().fit(texts, ["spam", "spam", "ham", "ham"])
    >>> model.predict(["a cash prize", "late for lunch"]).tolist()
    ['spam', 'ham']
    """

    model_: TextModel

    def __init__(self, method: str = "evidence", smoothing: float | str = "auto") -> None:
        self.method = method
        self.smoothing = smoothing

    @property
    def classes_(self) -> NDArray[Any]:
        """The class labels, in the order of the columns of `predict_proba`."""
        return self._fitted().classes

    def fit(self, X: Iterable[str | None], y: ArrayLike) -> Self:
        """Learn these texts and their labels, and nothing else."""
        labels = _labels(in_order_of(X, y, "labels", strict=True))
        return self._teach(self._blank(labels), X, labels)

    def partial_fit(
        self, X: Iterable[str | None], y: ArrayLike, classes: ArrayLike | None = None
    ) -> Self:
        """Learn more. The first call needs `classes`, unless its labels hold them all."""
        labels = _labels(in_order_of(X, y, "labels", strict=True))
        if not hasattr(self, "model_"):
            declared = labels if classes is None else _labels(classes)
            return self._teach(self._blank(declared), X, labels)
        if classes is not None and not np.array_equal(np.unique(_labels(classes)), self.classes_):
            raise ValueError(f"The classes differ from the first call's: {self.classes_.tolist()}.")
        return self._teach(self.model_, X, labels)

    def predict_log_proba(self, X: Iterable[str | None]) -> Floats:
        """The log probability of each class, as [text, class]."""
        return log_posterior(self._fitted().logits(_texts(X)))

    def predict_proba(self, X: Iterable[str | None]) -> Floats:
        """The probability of each class, as [text, class]."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Iterable[str | None]) -> NDArray[Any]:
        """The likeliest class of each text."""
        best: Integers = self._fitted().logits(_texts(X)).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Iterable[str | None], y: ArrayLike, sample_weight: Any = None) -> float:
        """The share of texts whose class is predicted."""
        return float(super().score(*collected(X, {"labels": y, "weights": sample_weight})))

    def explain(
        self, X: Iterable[str | None], top: int | None = 10
    ) -> list[list[TokenContribution]]:
        """For each text, the tokens that did most for its likeliest class against the runner-up."""
        return [self._fitted().clues(text, top) for text in _texts(X)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _fitted(self) -> TextModel:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        return self.model_

    def _blank(self, labels: NDArray[Any]) -> TextModel:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        kind = METHODS[self.method]
        smoothing = kind.default_smoothing if self.smoothing == "auto" else self.smoothing
        if not isinstance(smoothing, Real) or not 0 < float(smoothing) < np.inf:
            raise ValueError(
                f'Smoothing is {smoothing!r}, and must be "auto" or a number above 0. Without it, '
                "one new word would rule a class out."
            )
        classes = np.unique(labels)
        check_classification_targets(classes[:20])
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise ValueError(
                f"A text classifier needs 2 to {MOST_CLASSES:,} classes, and the labels hold "
                f"{len(classes):,}. With `partial_fit`, name them all in `classes`."
            )
        return kind.blank(classes, float(smoothing))

    def _teach(self, model: TextModel, X: Iterable[str | None], labels: NDArray[Any]) -> Self:
        texts = _texts(X)
        if len(texts) != len(labels) or not texts:
            raise ValueError(
                f"There are {len(texts):,} texts and {len(labels):,} labels. Give at least one "
                "text, and one label for each."
            )
        self.model_ = model.taught(texts, _codes(labels, model.classes))
        return self


def _texts(column: Any) -> list[str]:
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        raise ValueError("Give a list or column of texts. For a single one, write [text].")
    shape = getattr(column, "shape", ())
    if len(shape) > 1:
        if shape[1:] != (1,):
            raise ValueError(f"The texts have shape {shape}. Choose one column of them.")
        column = np.asarray(column)[:, 0]
    listing = getattr(column, "to_list", None) or getattr(column, "to_pylist", None)
    cells = listing() if listing else column
    return [cell if isinstance(cell, str) else _empty(cell, row) for row, cell in enumerate(cells)]


def _empty(cell: object, row: int) -> str:
    """The text of a cell that is no string, and so must be missing."""
    if not is_missing(cell):
        raise ValueError(f"Text {row} is of type {type(cell).__name__}. Convert it to a string.")
    return ""


def _labels(y: ArrayLike) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    if labels.dtype.kind in "Of" and any(map(is_missing, set(labels.tolist()))):
        row = [*map(is_missing, labels.tolist())].index(True)
        raise ValueError(f"Label {row} is missing. Leave out the texts that have no label.")
    return labels


def _codes(labels: NDArray[Any], classes: NDArray[Any]) -> Integers:
    position = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([position[label] for label in labels.tolist()], int)
    except KeyError as new:
        raise unknown("class", new.args[0], classes) from None
