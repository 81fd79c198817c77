"""The two Bayes classifiers, as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import DataConversionWarning

from likeliest._data.binding import collected
from likeliest._data.columns import Labels
from likeliest._data.features import Features
from likeliest._data.sources import as_source
from likeliest._numerics.arrays import Floats
from likeliest.classify import risk
from likeliest.classify.config import ClassifierConfig, JointConfig, NaiveConfig
from likeliest.classify.explanation import Explanation, explain, importance
from likeliest.classify.model import Model
from likeliest.classify.training import from_distributions, train, train_more
from likeliest.classify.typicality import why_none
from likeliest.decisions.base import BayesRuleClassifier
from likeliest.decisions.bayes_rule import Priors
from likeliest.decisions.loss import Loss
from likeliest.distributions.base import Distribution
from likeliest.fitting.specs import HistogramSpec, KernelSpec, MixtureSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


class _Frame(Protocol):
    @property
    def columns(self) -> object: ...


class _Matrix(Protocol):
    @property
    def shape(self) -> object: ...


Table: TypeAlias = _Frame | _Matrix | ArrayLike  # frames, lazy or not, and sparse matrices too
Column: TypeAlias = ArrayLike | str  # a value per row, or the name of a column of the table
Density: TypeAlias = str | type[Distribution] | MixtureSpec | KernelSpec | HistogramSpec
Smoothing: TypeAlias = float | Literal["auto"]


class NotExactError(ValueError, AttributeError):
    """These settings cannot learn in batches. As an AttributeError, it also tells `hasattr` so."""


class _Classifier(BayesRuleClassifier[Table, Model]):
    """Everything but the settings. The whole fitted state is `model_`."""

    _config_type: type[ClassifierConfig]

    def fit(
        self,
        X: Table,
        y: Column,
        sample_weight: Column | None = None,
        unlabeled: Table | None = None,
        groups: Column | None = None,
    ) -> Self:
        """Learn from a table.

        Parameters
        ----------
        X : table
            A pandas, Polars, Arrow or Dask frame, a Polars LazyFrame, or a dense or sparse matrix.
        y : array-like or str
            The class of each row, or the name of the column of `X` that holds it.
        sample_weight : array-like or str, optional
            Frequencies: a weight of 2 is the same as the row twice.
        unlabeled : table, optional
            More rows, without classes, to learn from by EM.
        groups : array-like or str, optional
            What each row belongs to, such as a patient. A group is held out whole, so that the
            probabilities and `bayes_risk` are right for new groups.

        Returns
        -------
        self
        """
        if isinstance(known := getattr(self, "density", None), Mapping):
            self.model_ = from_distributions(known, self.priors)
        else:
            self.model_ = train(self._config, X, _as_vector(y), sample_weight, unlabeled, groups)
        return self

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """Learn one more batch: `partial_fit(X, y, classes=None, sample_weight=None)`.

        The arguments are those of `fit`, and `classes` may declare all classes in advance. The
        method exists only for settings under which it equals one `fit` to all the batches.
        """
        self._require_additive("partial_fit")

        def partial_fit(
            X: Table,
            y: Column,
            classes: ArrayLike | None = None,
            sample_weight: Column | None = None,
        ) -> Any:
            known = vars(self).get("model_")
            if known is not None:
                self._check_width(X)
            self.model_ = train_more(self._config, known, X, _as_vector(y), sample_weight, classes)
            return self

        return partial_fit

    def log_evidence(self, X: Table) -> Floats:
        """Give log p(x), over all classes. The model must be a density: `calibrate=False`.

        Parameters
        ----------
        X : table
            Rows with the columns of training.

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._apply(self._model.log_evidence, X)

    def explain(
        self, X: Table, of: Hashable | None = None, against: Hashable | None = None
    ) -> Explanation:
        """Split each row's log-odds into the shares of the prior, each column and the bias.

        Evidence from several columns at once is divided among them by Shapley values.

        Parameters
        ----------
        X : table
            Rows with the columns of training.
        of, against : label, optional
            The classes to compare. By default, each row's most probable and its runner-up.

        Returns
        -------
        Explanation
        """
        return explain(self._model, self._read(X), of, against)

    def importance(self, X: Table) -> dict[Hashable, float]:
        """Rank the columns by how far they move the log-odds of these rows.

        Parameters
        ----------
        X : table
            Rows with the columns of training. Of more than 2,000, a seeded sample is used.

        Returns
        -------
        dict
            Each column's mean absolute share in `explain`, largest first.
        """
        return importance(self._model, self._read(X))

    def typicality(self, X: Table) -> Floats:
        """Give the share of training-like rows that are at least as unusual as each row.

        It is uniform on rows like the training rows. Near 0, the row has a value far out, an
        unseen label or an unheard-of combination, and its probabilities deserve little trust.

        Parameters
        ----------
        X : table
            Rows with the columns of training.

        Returns
        -------
        ndarray of shape (rows,)
        """
        if self._model.typicality is None:
            raise ValueError(why_none(self._model.schema))
        return self._apply(self._model.typicality, X)

    def bayes_risk(
        self, loss: Loss | None = None, draws: int = 200_000, seed: int = 0
    ) -> risk.Risk:
        """Give the mean loss of the best decisions. With no loss, it is the Bayes error.

        Parameters
        ----------
        loss : Loss, optional
            By default, 1 for each mistake.
        draws, seed : int
            For Monte Carlo, which serves an uncalibrated model of several columns. A calibrated
            model is judged on the rows that it held out.

        Returns
        -------
        Risk
            A float with a standard error `se`.
        """
        return risk.bayes_risk(self._model, loss, draws, seed)

    def sample(self, n: int, seed: int | None = None) -> tuple[Any, Labels]:
        """Draw rows and their classes. The model must be a density: `calibrate=False`.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int, optional
            For repeatable draws.

        Returns
        -------
        X : polars.DataFrame or ndarray
            A frame if the columns have names.
        y : ndarray of shape (n,)
        """
        return risk.sample(self._model, n, seed)

    def plot(
        self,
        X: Table,
        y: Column | None = None,
        loss: Loss | None = None,
        columns: Sequence[str | int] | None = None,
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
    ) -> "Figure":
        """Draw the decision regions in one or two numeric columns, with the others unknown.

        Parameters
        ----------
        X : table
            Rows to show, which also set the ranges.
        y : array-like or str, optional
            Their classes.
        loss : Loss, optional
            By default, the regions are those of the most probable class.
        columns : list, optional
            One or two names or positions.
        path : path-like, optional
            Where to save the figure.
        ax : matplotlib.axes.Axes, optional
            Axes to draw on.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.classify.plots import regions_figure

        rows, labels = collected(X, {"labels": y})
        return regions_figure(self._model, rows, labels, loss, columns, path, ax)

    @property
    def distributions_(self) -> dict[Any, dict[Any, Any]]:
        """The fitted distributions, by class and then by column or tuple of columns."""
        names = self._model.schema.names
        by_columns = {}
        for places, distributions in self._model.densities():
            columns = tuple(names[place] for place in places)
            by_columns[columns[0] if len(columns) == 1 else columns] = distributions
        return {
            label: {columns: distributions[code] for columns, distributions in by_columns.items()}
            for code, label in enumerate(self.classes_.tolist())
        }

    @property
    def weights_(self) -> dict[str, float]:
        """How much each piece of evidence counts. All are 1 unless the model is calibrated."""
        return self._model.term_weights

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
    def _config(self) -> ClassifierConfig:
        return self._config_type(**self.get_params(deep=False))

    def _read(self, X: Table) -> Features:
        return self._model.schema.read(as_source(X).collected())

    def _check_merges(self) -> None:
        self._require_additive("merge")

    def _apply(self, function: Callable[[Features], NDArray[Any]], X: Table) -> NDArray[Any]:
        schema = self.model_.schema
        self._check_width(X)
        if type(X) is np.ndarray:
            return function(schema.read(X))
        found: NDArray[Any] = as_source(X).map(lambda *chunk: function(schema.read(*chunk)))
        return found

    def _check_width(self, X: Table) -> None:
        """In scikit-learn's words, which its tools look for."""
        width = len(self.model_.schema.names)
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != width:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {width} "
                "features as input."
            )

    def _require_additive(self, what: str) -> None:
        try:
            additive = self._config.additive
        except ValueError as problem:
            raise NotExactError(str(problem)) from None
        if not additive:
            raise NotExactError(
                f"{what} equals one fit only with calibrate=False, and with normal, categorical, "
                "multinomial, complement, bernoulli, poisson, geometric or exponential columns or "
                "a multivariate_normal density. Otherwise give fit a Polars LazyFrame or Dask data."
            )


class NaiveBayes(_Classifier):
    """A Bayes classifier whose columns are independent within each class.

    Parameters
    ----------
    families : str, family or dict, default "auto"
        "auto" chooses each numeric column's family by BIC. Or give one family for all of them, or
        {column: family}. "multinomial", "complement" and "bernoulli" take a block of counts.
        Labels and booleans are categorical.
    priors : dict, array-like or "uniform", optional
        The probability of each class. By default, its share of the rows.
    smoothing : float or "auto", default "auto"
        The prior sample size that draws each class towards all classes. 0 is maximum likelihood.
    calibrate : bool, default True
        Weight each piece of evidence so that the probabilities of held-out rows are right.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in sorted order.
    priors_ : dict
        The priors in use.
    distributions_ : dict
        The fitted distributions, by class and then by column.
    weights_ : dict
        How much each piece of evidence counts.
    n_features_in_ : int
        The number of feature columns.
    feature_names_in_ : ndarray
        Their names, if they have any.

    Examples
    --------
    >>> model = NaiveBayes("normal", smoothing=0, calibrate=False)
    >>> model.fit([[1.0], [3.0], [7.0], [9.0]], ["a", "a", "b", "b"]).predict_proba([[5.0]])
    array([[0.5, 0.5]])
    """

    _config_type = NaiveConfig

    def __init__(
        self,
        families: Density | Mapping[Any, Density] = "auto",
        priors: Priors = None,
        smoothing: Smoothing = "auto",
        calibrate: bool = True,
    ) -> None:
        self.families = families
        self.priors = priors
        self.smoothing = smoothing
        self.calibrate = calibrate


class BayesClassifier(_Classifier):
    """A Bayes classifier with joint densities of the columns in each class.

    Parameters
    ----------
    density : str, family or list, default "auto"
        "multivariate_normal", "multivariate_t", "kde", `mixture(...)`, or a family if there is one
        column. A list is a calibrated blend, which may also name "naive" (naive Bayes), "lda",
        "t_qda" and "mda" (linear, Student-t quadratic and mixture discriminant analysis), and
        "trees" for interactions. "auto" is the blend of those five. {class: distribution} gives
        known densities, which `fit` keeps.
    covariance : {"full", "shared", "diagonal", "spherical"}, default "full"
        That of "multivariate_normal". "full" is QDA, and "shared" is LDA.
    priors : dict, array-like or "uniform", optional
        The probability of each class. By default, its share of the rows.
    smoothing : float or "auto", default "auto"
        The prior sample size that draws each class towards all classes. 0 is maximum likelihood.
    calibrate : bool, default True
        Weight each piece of evidence so that the probabilities of held-out rows are right.

    Attributes
    ----------
    classes_ : ndarray
        The classes, in sorted order.
    priors_ : dict
        The priors in use.
    distributions_ : dict
        The fitted distributions, by class and then by column.
    weights_ : dict
        How much each piece of evidence counts.
    n_features_in_ : int
        The number of feature columns.
    feature_names_in_ : ndarray
        Their names, if they have any.

    Examples
    --------
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]] * 25
    >>> y = ["same", "same", "other", "other"] * 25
    >>> BayesClassifier().fit(X, y).predict([[1, 1], [1, 0]]).tolist()
    ['same', 'other']
    """

    _config_type = JointConfig

    def __init__(
        self,
        density: Density | Sequence[Density] | Mapping[Any, Distribution] = "auto",
        covariance: Literal["full", "shared", "diagonal", "spherical"] = "full",
        priors: Priors = None,
        smoothing: Smoothing = "auto",
        calibrate: bool = True,
    ) -> None:
        self.density = density
        self.covariance = covariance
        self.priors = priors
        self.smoothing = smoothing
        self.calibrate = calibrate

    @classmethod
    def from_distributions(
        cls, distributions: Mapping[Any, Distribution], priors: Priors = None
    ) -> Self:
        """Build the Bayes classifier of known class densities.

        Parameters
        ----------
        distributions : dict
            {class: distribution}, all of the same columns.
        priors : dict or array-like, optional
            By default, equal.

        Returns
        -------
        BayesClassifier
            Ready to predict.

        Examples
        --------
        >>> from likeliest import Normal
        >>> known = BayesClassifier.from_distributions({"a": Normal(0, 1), "b": Normal(2, 1)})
        >>> round(known.bayes_risk(), 6)
        0.158655
        """
        model = from_distributions(distributions, priors)
        return cls(dict(distributions), priors=priors, calibrate=False)._with(model)


def _as_vector(y: Any) -> Any:
    if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected.",
            DataConversionWarning,
            stacklevel=3,
        )
        return y.iloc[:, 0] if hasattr(y, "iloc") else np.asarray(y)[:, 0]
    return y
