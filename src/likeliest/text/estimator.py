"""The scikit-learn estimator for raw text."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from likeliest._data.alignment import in_order_of
from likeliest._data.binding import read_weights
from likeliest._data.columns import is_missing, positions
from likeliest._progress import progress
from likeliest.decisions.base import BayesRuleClassifier
from likeliest.decisions.bayes_rule import Priors
from likeliest.errors import unknown
from likeliest.text.evidence import TokenContribution
from likeliest.text.models import METHODS, TextModel

Texts: TypeAlias = Iterable[str | None]


class TextClassifier(BayesRuleClassifier[Texts, TextModel]):
    """Classify raw strings in any script, with calibrated probabilities.

    Parameters
    ----------
    method : {"evidence", "multinomial", "bernoulli"}, default "evidence"
        Calibrated word evidence, or a textbook naive Bayes model on words.
    smoothing : float or "auto", default "auto"
        The pseudo-count of each token: by default 0.3 for "evidence", and 1 for the others.
    priors : dict, array-like or "uniform", optional
        The probability of each class. By default, its share of the training texts.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in sorted order.
    priors_ : dict
        The priors in use, by class.

    Examples
    --------
    >>> texts = ["win cash now", "cash prize to win", "see you at lunch", "lunch at noon?"]
    >>> model = TextClassifier().fit(texts, ["spam", "spam", "ham", "ham"])
    >>> model.predict(["a cash prize", "late for lunch"]).tolist()
    ['spam', 'ham']
    """

    def __init__(
        self,
        method: Literal["evidence", "multinomial", "bernoulli"] = "evidence",
        smoothing: float | Literal["auto"] = "auto",
        priors: Priors = None,
    ) -> None:
        self.method = method
        self.smoothing = smoothing
        self.priors = priors

    def fit(self, X: Texts, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn these texts and their labels, and nothing else.

        Parameters
        ----------
        X : list, array or column of str
            The texts. A missing cell is an empty text.
        y : array-like
            The class of each text.
        sample_weight : array-like, optional
            How many times each text occurred.

        Returns
        -------
        TextClassifier
            This classifier.
        """
        labels = _labels(in_order_of(X, y, "labels"))
        return self._learn(self._empty(labels), X, labels, sample_weight)

    def partial_fit(
        self,
        X: Texts,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn one more batch. The result equals one `fit` on all the batches.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes : array-like, optional
            All the classes. The first call needs them, unless its labels hold them all.

        Returns
        -------
        TextClassifier
            This classifier.
        """
        labels = _labels(in_order_of(X, y, "labels"))
        if "model_" not in vars(self):
            declared = labels if classes is None else _labels(classes)
            return self._learn(self._empty(declared), X, labels, sample_weight)
        if classes is not None and not np.array_equal(np.unique(_labels(classes)), self.classes_):
            raise ValueError(f"The classes differ from the first call's: {self.classes_.tolist()}.")
        return self._learn(self.model_, X, labels, sample_weight)

    def explain(self, X: Texts, top: int | None = 10) -> list[list[TokenContribution]]:
        """Find the tokens that did most for each text's likeliest class against the runner-up.

        Parameters
        ----------
        X : list, array or column of str
            The texts.
        top : int or None, default 10
            How many tokens to give for each text. None gives all.

        Returns
        -------
        list of list of TokenContribution
            For each text, its tokens by the size of their share of the log-odds.
        """
        model, texts = self._model, self._read(X)
        pairs = np.argsort(-model.log_posterior(texts), axis=1, kind="stable")[:, :2]
        return [model.top_tokens(text, top, *pair) for text, pair in zip(texts, pairs, strict=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _read(self, X: Any) -> list[str]:
        if isinstance(X, str | bytes) or not isinstance(X, Iterable):
            raise ValueError("Give a list or column of texts. For a single one, write [text].")
        shape = getattr(X, "shape", ())
        if len(shape) > 1:
            if shape[1:] != (1,):
                raise ValueError(f"The texts have shape {shape}. Choose one column of them.")
            X = np.asarray(X)[:, 0]
        listing = getattr(X, "to_list", None) or getattr(X, "to_pylist", None)
        cells = enumerate(listing() if listing else X)
        return [cell if isinstance(cell, str) else _missing(cell, row) for row, cell in cells]

    def _empty(self, labels: NDArray[Any]) -> TextModel:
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
        return kind.empty(classes, float(smoothing)).with_priors(self.priors)

    @progress("Training")
    def _learn(
        self, model: TextModel, X: Texts, labels: NDArray[Any], sample_weight: ArrayLike | None
    ) -> Self:
        texts = self._read(X)
        if len(texts) != len(labels) or not texts:
            raise ValueError(
                f"There are {len(texts):,} texts and {len(labels):,} labels. Give at least one "
                "text, and one label for each."
            )
        codes = positions(labels, model.classes)[:-1]
        if codes.min() < 0:
            raise unknown("class", labels.tolist()[codes.argmin()], model.classes)
        given = in_order_of(X, sample_weight, "weights")
        self.model_ = model.updated(texts, codes, read_weights(given, None, 0, len(texts)))
        return self


def _missing(cell: object, row: int) -> str:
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
