"""The two Bayes classifiers, as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from likeliest._data.binding import collected
from likeliest._data.columns import Labels
from likeliest._data.features import Features
from likeliest._data.sources import as_source
from likeliest.classify import risk
from likeliest.classify.config import ClassifierConfig, JointConfig, NaiveConfig
from likeliest.classify.explanation import Explanation, explain
from likeliest.classify.model import Model
from likeliest.classify.training import from_distributions, train, train_more
from likeliest.decisions.base import BayesRuleClassifier
from likeliest.decisions.loss import Loss

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


class NotExactError(ValueError, AttributeError):
    """These settings cannot learn in batches. As an AttributeError, it also tells `hasattr` so."""


class _Classifier(BayesRuleClassifier[Any, Model]):
    """Everything but the settings. The whole fitted state is `model_`."""

    plan_type: type[ClassifierConfig]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, unlabeled: Any = None) -> Self:
        """Learn from a table. `y` and the frequencies `sample_weight` may name its columns.

        Rows in `unlabeled` are learnt from too, by EM.
        """
        self.model_ = train(self._plan, X, _as_vector(y), sample_weight, unlabeled)
        return self

    @property
    def partial_fit(self) -> Callable[..., Any]:
        """`partial_fit(X, y, classes=None, sample_weight=None)`: learn one more batch, exactly."""
        self._require_additive("partial_fit")

        def partial_fit(X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Any:
            known = vars(self).get("model_")
            if known is not None:
                self._check_width(X)
            self.model_ = train_more(self._plan, known, X, _as_vector(y), sample_weight, classes)
            return self

        return partial_fit

    def log_evidence(self, X: Any) -> Any:
        """log p(x), where the model is a density."""
        return self._apply(self._model.log_evidence, X)

    def explain(self, X: Any, of: Any = None, against: Any = None) -> Explanation:
        """The share of the prior and of each feature or block in each row's log-odds."""
        return explain(self._model, self._read(X), of, against)

    def bayes_risk(
        self, loss: Loss | None = None, draws: int = 200_000, seed: int = 0
    ) -> risk.Risk:
        """The mean loss of the best decisions, with its `se`. With no loss, the Bayes error."""
        return risk.bayes_risk(self._model, loss, draws, seed)

    def sample(self, n: int, seed: int | None = None) -> tuple[Any, Labels]:
        """Draw rows and their classes, where the model is a density."""
        return risk.sample(self._model, n, seed)

    def plot(
        self,
        X: Any,
        y: Any = None,
        loss: Loss | None = None,
        columns: Any = None,
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
    ) -> "Figure":
        """The decision regions in one or two numeric columns, with the others missing."""
        from likeliest.classify.plots import regions_figure

        X, y = collected(X, {"labels": y})
        return regions_figure(self._model, X, y, loss, columns, path, ax)

    @property
    def distributions_(self) -> dict[Any, dict[Any, Any]]:
        """The fitted distributions, by class and then by column or tuple of columns."""
        names = self._model.schema.names
        by_columns = {}
        for places, members in self._model.densities():
            columns = tuple(names[place] for place in places)
            by_columns[columns[0] if len(columns) == 1 else columns] = members
        return {
            label: {columns: members[code] for columns, members in by_columns.items()}
            for code, label in enumerate(self.classes_.tolist())
        }

    @property
    def weights_(self) -> dict[str, float]:
        """How much each piece of evidence counts. All are 1 unless the model is calibrated."""
        model = self._model
        names = [name for expert in model.experts for name in expert.parts(model.schema)]
        weights = [float(weight) for of_expert in model.weights for weight in of_expert]
        return dict(zip(names, weights, strict=True))

    @property
    def n_features_in_(self) -> int:
        """The number of feature columns."""
        return len(self._model.schema.names)

    @property
    def feature_names_in_(self) -> Labels:
        """Their names, if they were fitted with names."""
        if not self._model.schema.named:
            raise AttributeError("The features were fitted without names.")
        return np.array(self._model.schema.names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _plan(self) -> ClassifierConfig:
        return self.plan_type(**self.get_params(deep=False))

    def _read(self, X: Any) -> Features:
        return self._model.schema.read(as_source(X).collected())

    def _check_merges(self) -> None:
        self._require_additive("merge")

    def _apply(self, function: Callable[[Features], Any], X: Any) -> Any:
        schema = self.model_.schema
        self._check_width(X)
        if type(X) is np.ndarray:
            return function(schema.read(X))
        return as_source(X).map(lambda chunk, first_row: function(schema.read(chunk, first_row)))

    def _check_width(self, X: Any) -> None:
        """In scikit-learn's words, which its tools look for."""
        width = len(self.model_.schema.names)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != width:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {width} "
                "features as input."
            )

    def _require_additive(self, what: str) -> None:
        try:
            additive = self._plan.additive
        except ValueError as problem:
            raise NotExactError(str(problem)) from None
        if not additive:
            raise NotExactError(
                f"{what} equals one fit only with calibrate=False, and with normal, categorical, "
                "multinomial, complement, bernoulli, poisson, geometric or exponential columns or "
                "a multivariate_normal density. Otherwise give fit a Polars LazyFrame or Dask data."
            )


class NaiveBayes(_Classifier):
    """Features that are independent within each class.

    families: "auto" (each column's family by BIC), one family for all numeric columns, or
        {column: family}. Text, categories and booleans are categorical.
    priors: None for the classes' frequencies, "uniform", or {class: probability}.
    smoothing: "auto", or a number of imaginary rows; 0 is plain maximum likelihood.
    calibrate: weight each feature so that held-out probabilities are right.

    >>> model = NaiveBayes("normal", smoothing=0, calibrate=False)
    >>> model.fit([[1.0], [3.0], [7.0], [9.0]], ["a", "a", "b", "b"]).predict_proba([[5.0]])
    array([[0.5, 0.5]])
    """

    plan_type = NaiveConfig

    def __init__(
        self,
        families: Any = "auto",
        priors: Any = None,
        smoothing: Any = "auto",
        calibrate: bool = True,
    ) -> None:
        self.families = families
        self.priors = priors
        self.smoothing = smoothing
        self.calibrate = calibrate


class BayesClassifier(_Classifier):
    """A joint density of the numeric features in each class.

    density: "auto" (a calibrated blend of naive Bayes and three joint views),
        "multivariate_normal", "multivariate_t", `mixture(...)`, "kde", or a family of one column.
    covariance: for the normal, "full" (QDA), "shared" (LDA), "diagonal" or "spherical".
    The other settings are those of `NaiveBayes`.
    """

    plan_type = JointConfig

    def __init__(
        self,
        density: Any = "auto",
        covariance: str = "full",
        priors: Any = None,
        smoothing: Any = "auto",
        calibrate: bool = True,
    ) -> None:
        self.density = density
        self.covariance = covariance
        self.priors = priors
        self.smoothing = smoothing
        self.calibrate = calibrate

    @classmethod
    def from_distributions(cls, distributions: Mapping[Any, Any], priors: Any = None) -> Self:
        """The Bayes classifier of known class densities. Priors default to equal.

        >>> from likeliest import Normal
        >>> known = BayesClassifier.from_distributions({"a": Normal(0, 1), "b": Normal(2, 1)})
        >>> round(known.bayes_risk(), 6)
        0.158655
        """
        return cls(priors=priors, calibrate=False)._with(from_distributions(distributions, priors))


def _as_vector(y: Any) -> Any:
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=3,
        )
        return y.iloc[:, 0] if hasattr(y, "iloc") else np.asarray(y)[:, 0]
    return y
