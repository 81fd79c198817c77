"""The scikit-learn methods that the classifiers of tables and of text share."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from likeliest._data.binding import collected
from likeliest._numerics.arrays import Floats
from likeliest.decisions.bayes_rule import BayesRule, Priors

Data = TypeVar("Data")  # what users pass as X
Fitted = TypeVar("Fitted", bound=BayesRule[Any])


class BayesRuleClassifier(ClassifierMixin, BaseEstimator, Generic[Data, Fitted]):  # type: ignore[misc]
    """A subclass has a `priors` setting, a `fit` that sets `model_`, and `_read`.

    The whole fitted state is `model_`.
    """

    priors: Priors
    model_: Fitted

    def predict(self, X: Data) -> NDArray[Any]:
        """Give the most probable class of each row.

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took. Dask data give a Dask array.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._apply(self._model.predict, X)

    def predict_proba(self, X: Data) -> Floats:
        """Give P(class | row).

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took. Dask data give a Dask array.

        Returns
        -------
        ndarray of shape (rows, classes)
            The columns are in the order of `classes_`.
        """
        return self._apply(self._model.posterior, X)

    def predict_log_proba(self, X: Data) -> Floats:
        """Give the log of `predict_proba`, exact even where that rounds to 0 or 1.

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took.

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return self._apply(self._model.log_posterior, X)

    def error_probability(self, X: Data) -> Floats:
        """Give the probability that `predict` is wrong about each row.

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._apply(self._model.error_probability, X)

    def log_likelihood_ratio(self, X: Data, of: Hashable | None = None) -> Floats:
        """Give log p(x | one class) - log p(x | the other), where there are two.

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took.
        of : label, optional
            The class in the numerator. By default, `classes_[0]`.

        Returns
        -------
        ndarray of shape (rows,)
        """
        model = self._model
        return self._apply(lambda rows: model.log_likelihood_ratio(rows, of), X)

    def score(
        self, X: Data, y: ArrayLike | str, sample_weight: ArrayLike | str | None = None
    ) -> float:
        """Give the share of rows whose class is predicted.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
        """
        return float(super().score(*collected(X, {"labels": y, "weights": sample_weight})))

    def with_priors(self, priors: Priors) -> Self:
        """Adapt to a population with other class shares, without fitting again.

        Parameters
        ----------
        priors : dict, array-like, "uniform" or None
            The probability of each class. None stands for the shares in training.

        Returns
        -------
        classifier
            A new one. This one is unchanged.
        """
        changed = self._with(self._model.with_priors(priors))
        changed.priors = priors
        return changed

    def estimate_priors(self, X: Data) -> dict[Any, float]:
        """Estimate the class shares of a batch of unlabeled rows, by EM.

        Parameters
        ----------
        X : table or texts
            Rows of the kind that `fit` took.

        Returns
        -------
        dict
            The share of each class, which `with_priors` takes.
        """
        return self._by_class(self._model.estimate_priors(self._read(X)))

    def merge(self, other: Self) -> Self:
        """Combine two classifiers that were fitted on separate rows.

        Parameters
        ----------
        other : classifier
            One of the same type and settings.

        Returns
        -------
        classifier
            A new one, which has learned the rows of both.
        """
        self._check_merges()
        if type(other) is not type(self) or repr(other.get_params()) != repr(self.get_params()):
            raise ValueError(
                f"Only classifiers with the same settings merge, not {self} and {other}."
            )
        return self._with(self._model.merged(other._model))

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes, in sorted order."""
        return self._model.classes

    @property
    def priors_(self) -> dict[Any, float]:
        """The priors in use, by class."""
        return self._by_class(self._model.priors)

    def _read(self, X: Data) -> Any:
        """All of X, as the rows that the model takes."""
        raise NotImplementedError

    def _apply(self, function: Callable[[Any], NDArray[Any]], X: Data) -> NDArray[Any]:
        """A function of the model's rows, of all of X. A subclass may go chunk by chunk."""
        return function(self._read(X))

    def _check_merges(self) -> None:
        """Raise if models with these settings cannot be merged."""

    @property
    def _model(self) -> Fitted:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _with(self, model: Fitted) -> Self:
        changed = copy.copy(self)
        changed.model_ = model
        return changed

    def _by_class(self, values: Floats) -> dict[Any, float]:
        return dict(zip(self.classes_.tolist(), np.asarray(values).tolist(), strict=True))
