"""Decisions of least risk around any scikit-learn classifier."""

from typing import Any, Self

import numpy as np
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
from likeliest.decisions.loss import Decisions, Loss


class MinimumRisk(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """`predict` gives the action of least risk, and `score` minus the mean loss.

    With no loss, the actions are the classes and every mistake costs 1: the MAP rule.
    """

    def __init__(self, estimator: Any, loss: Loss | None = None) -> None:
        self.estimator = estimator
        self.loss = loss

    def fit(self, X: Any, y: Any, **settings: Any) -> Self:
        """Fit a copy of the classifier. Keywords such as `sample_weight` are passed on to it."""
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"{self.estimator} gives no probabilities. Wrap it in CalibratedClassifierCV."
            )
        if get_config()["enable_metadata_routing"]:
            settings = process_routing(self, "fit", **settings).estimator.fit
        y = in_order_of(X, y, "labels", strict=True)
        if "sample_weight" in settings:
            settings["sample_weight"] = in_order_of(X, settings["sample_weight"], "weights", True)
        fitted = clone(self.estimator).fit(X, y, **settings)
        _as_loss(self.loss, fitted).matrix(fitted.classes_)  # which refuses a loss of other classes
        self.estimator_ = fitted
        return self

    def decide(self, X: Any) -> Decisions:
        """Each row's action, with its risk and the risks of the others."""
        return _as_loss(self.loss, self).decide(self.predict_proba(X), self.classes_)

    def predict(self, X: Any) -> Any:
        """The action of least risk for each row."""
        if self.loss is None:
            best = self.predict_proba(X).argmax(axis=1)
            return self.classes_[best]
        return self.decide(X).actions

    def predict_proba(self, X: Any) -> Any:
        """The classifier's own probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean loss of the actions taken."""
        return _score(self.loss, self, X, y, sample_weight)

    @property
    def classes_(self) -> Any:
        """The classifier's classes."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        """The classifier's number of features."""
        return self.estimator_.n_features_in_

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
    """Made by `risk_scorer`. Under metadata routing it requests `sample_weight` by default."""

    def __init__(self, loss: Loss | None) -> None:
        self.loss = loss
        self._weights: bool | str | None = True

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return _score(self.loss, estimator, X, y, sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Whether to take the weights, or under what name, as for scikit-learn's scorers."""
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
    """For `scoring=` in a search: minus the mean loss of a classifier's best decisions."""
    return RiskScorer(loss)


def _score(loss: Loss | None, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    X, y, sample_weight = collected(X, {"labels": y, "weights": sample_weight})
    proba = estimator.predict_proba(X)
    truth = np.ravel(y)
    if loss is None:  # this way, a class that the classifier never saw is just a mistake
        losses = estimator.classes_[proba.argmax(axis=1)] != truth
    else:
        loss = _as_loss(loss, estimator)
        losses = loss.incurred(loss.decide(proba, estimator.classes_).actions, truth)
    return -float(np.average(losses, weights=sample_weight))


def _as_loss(loss: Any, estimator: Any) -> Loss:
    if loss is None:
        return Loss.zero_one(estimator.classes_)
    return loss if isinstance(loss, Loss) else Loss(loss)
