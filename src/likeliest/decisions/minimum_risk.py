"""Decisions of least risk around any scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted

from likeliest._data.alignment import in_order_of
from likeliest._data.binding import collected
from likeliest._data.columns import as_frame, as_table
from likeliest._numerics.arrays import Floats
from likeliest.decisions.loss import Capacity, Decisions, Loss, as_loss
from likeliest.decisions.validation import Classifier


class MinimumRisk(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Take the action of least risk, by the probabilities of any classifier.

    Parameters
    ----------
    estimator : classifier
        Ours, or any of scikit-learn's with `predict_proba`.
    loss : Loss, optional
        Columns that it names are read from the rows being decided. By default the actions are the
        classes and every mistake costs 1, which is the MAP rule.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy.

    Examples
    --------
    >>> from likeliest import BayesClassifier, Normal
    >>> known = BayesClassifier.from_distributions({"ok": Normal(0, 1), "sick": Normal(2, 1)})
    >>> loss = Loss({"discharge": {"ok": 0, "sick": 9}, "treat": {"ok": 1, "sick": 0}})
    >>> MinimumRisk(known, loss).fit([[0], [2]], ["ok", "sick"]).predict([[-1], [0]]).tolist()
    ['discharge', 'treat']
    """

    def __init__(self, estimator: Classifier, loss: Loss | None = None) -> None:
        self.estimator = estimator
        self.loss = loss

    def fit(self, X: Any, y: ArrayLike | str, **settings: Any) -> Self:
        """Fit a copy of the classifier.

        Parameters
        ----------
        X, y
            What the classifier takes.
        **settings
            Passed on to its `fit`, such as `sample_weight` or `groups`.

        Returns
        -------
        MinimumRisk
            This object.
        """
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"{self.estimator} gives no probabilities. Wrap it in CalibratedClassifierCV."
            )
        if get_config()["enable_metadata_routing"]:
            settings = process_routing(self, "fit", **settings).estimator.fit
        y = in_order_of(X, y, "labels")
        if "sample_weight" in settings:
            settings["sample_weight"] = in_order_of(X, settings["sample_weight"], "weights", True)
        fitted = clone(self.estimator).fit(X, y, **settings)
        loss = None if self.loss is None else _for_any_rows(as_loss(self.loss, ()), X)
        if loss is not None:  # a loss of other classes is refused now
            loss.for_rows(dict.fromkeys(loss.columns, 0)).matrix(fitted.classes_)
        self.estimator_, self.loss_ = fitted, loss
        return self

    def decide(self, X: Any, capacity: Capacity | None = None) -> Decisions:
        """Give each row's action, with its risk and the risks of the others.

        Parameters
        ----------
        X : table, or dict for one row
            What the classifier takes.
        capacity : dict, optional
            The most rows that may get each of some actions.

        Returns
        -------
        Decisions
        """
        (X,) = collected(as_table(X), {})
        proba = self.predict_proba(X)
        return as_loss(self._loss, self.classes_).decide(proba, self.classes_, X, capacity=capacity)

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the action of least risk for each row.

        Parameters
        ----------
        X : table, or dict for one row
            What the classifier takes.

        Returns
        -------
        ndarray of shape (rows,)
        """
        if self.loss is None:
            best = self.predict_proba(X).argmax(axis=1)
            return np.asarray(self.classes_[best])
        return self.decide(X).actions

    def predict_proba(self, X: Any) -> Floats:
        """Give the classifier's own probabilities.

        Parameters
        ----------
        X : table, or dict for one row
            What the classifier takes.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        check_is_fitted(self)
        proba: Floats = self.estimator_.predict_proba(as_table(X))
        return proba

    def score(
        self, X: Any, y: ArrayLike | str, sample_weight: ArrayLike | str | None = None
    ) -> float:
        """Give minus the mean loss of the actions taken.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
        """
        return _score(self._loss, self, X, y, sample_weight)

    @property
    def _loss(self) -> Loss | None:
        """The loss, with any amounts of the training rows replaced by their columns."""
        return getattr(self, "loss_", self.loss) if _varies(self.loss) else self.loss

    @property
    def classes_(self) -> NDArray[Any]:
        """The classifier's classes."""
        return np.asarray(self.estimator_.classes_)

    @property
    def n_features_in_(self) -> int:
        """The classifier's number of features."""
        return int(self.estimator_.n_features_in_)

    def get_metadata_routing(self) -> Any:
        """`fit` hands on what the classifier requests, and `score` takes what this one requests."""
        to_fit = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=to_fit)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


class RiskScorer:
    """Made by `risk_scorer`. Under metadata routing it requests `sample_weight` by default.

    Parameters
    ----------
    loss : Loss or None
        As for `risk_scorer`.
    """

    def __init__(self, loss: Loss | None) -> None:
        self.loss = loss
        self._weights: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return _score(self.loss, estimator, X, y, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether a search is to pass on the weights, as for scikit-learn's scorers.

        Parameters
        ----------
        sample_weight : bool, str or None
            Whether to take them, or under what name.

        Returns
        -------
        RiskScorer
            This scorer.
        """
        self._weights = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """What a search is to pass on."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self._weights)
        return request

    def _accept_sample_weight(self) -> bool:
        """What a search with several scorers asks of each, where routing is off."""
        return True


def risk_scorer(loss: Loss | None = None) -> RiskScorer:
    """Make a `scoring=` for scikit-learn: minus the mean loss of a classifier's best decisions.

    Parameters
    ----------
    loss : Loss, optional
        Columns that it names are read from the rows being scored. By default a mistake costs 1.

    Returns
    -------
    callable
        A function of `(estimator, X, y, sample_weight=None)`.

    Examples
    --------
    >>> from likeliest import BayesClassifier, Normal
    >>> known = BayesClassifier.from_distributions({"a": Normal(0, 1), "b": Normal(2, 1)})
    >>> risk_scorer()(known, [[0], [2]], ["a", "a"])
    -0.5
    """
    return RiskScorer(loss)


def _score(loss: Loss | None, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    X, y, sample_weight = collected(X, {"labels": y, "weights": sample_weight})
    proba = estimator.predict_proba(X)
    truth = np.ravel(y)
    if loss is None:  # this way, a class that the classifier never saw is just a mistake
        losses = estimator.classes_[proba.argmax(axis=1)] != truth
    else:
        loss = as_loss(loss, ()).for_rows(X)
        losses = loss.incurred(loss.decide(proba, estimator.classes_).actions, truth)
    return -float(np.average(losses, weights=sample_weight))


def _varies(loss: Any) -> bool:
    """Whether a loss holds an array."""
    return loss is not None and any(map(np.ndim, as_loss(loss, ())._amounts()))


def _for_any_rows(loss: Loss, X: Any) -> Loss:
    """Amounts of the training rows must not serve for others, so their column replaces them."""
    if not _varies(loss):
        return loss
    frame = as_frame(X)
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    schema = {} if frame is None else frame.schema
    numeric = [name for name, kind in schema.items() if kind.is_numeric() and isinstance(name, str)]

    def named(amount: Any, action: Any) -> Any:
        if np.shape(amount) != (rows,):
            return amount
        top, found = np.abs(amount).argmax(), []
        for name in numeric:
            values = frame.get_column(name).to_numpy().astype(float)
            factor = float(amount[top] / values[top]) if values[top] else np.nan
            if np.allclose(factor * values, amount, rtol=1e-12, atol=0):
                found.append(f"{factor!r} * {name}")
        if len(found) != 1:
            raise ValueError(
                f"A loss of action {action!r} has an amount for each training row, which says "
                "nothing of new rows. Make it a column of the table, and give its name as the "
                "loss; or call loss.decide with the new rows' amounts."
            )
        return found[0]

    return Loss(loss._mapped(named))
