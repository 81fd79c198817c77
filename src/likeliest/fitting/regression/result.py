"""The fit of a family whose parameters depend on covariates."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from likeliest._data.alignment import is_indexed
from likeliest._data.columns import column_named, column_names
from likeliest._data.formulas.expressions import Coded
from likeliest._data.formulas.formula import INTERCEPT
from likeliest._data.formulas.rows import CovariateRows, read_variable, subsample
from likeliest._data.kinds import from_days
from likeliest._data.observations import Columns, Frame
from likeliest._data.sources import InMemory, Source, as_source
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._optimize.newton import inverse_curvature
from likeliest.errors import unknown
from likeliest.fitting.family_fit import LikelihoodInference
from likeliest.fitting.inference.base import needs_data
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.likelihood_region import movable
from likeliest.fitting.inference.posterior import NO_MODE
from likeliest.fitting.inference.quantity import Function, Quantity
from likeliest.fitting.inference.wald import delta_method_se, wald
from likeliest.fitting.inference.wald_interval import quantity_domain
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.regression.model import Regression, RegressionModel
from likeliest.fitting.regression.residuals import quantile_residuals
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.sample import SUBSAMPLE_ROWS
from likeliest.wording import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionFit(Fit):
    """What `fit` returns with `covariates`, `exposure`, or a parameter that is fixed per row.

    It is a `Fit` whose `params` hold coefficients, each called "parameter:term" and on the scale
    of that parameter's link. `at` gives the distribution for some values of the covariates.

    Attributes
    ----------
    covariates : tuple of str
        The columns that the terms read.

    Examples
    --------
    >>> import likeliest as lk
    >>> roads = {"crashes": [3, 5, 11, 13], "lit": ["yes", "yes", "no", "no"]}
    >>> fit = lk.fit("crashes", "poisson", table=roads, covariates=["lit"])
    >>> list(fit.params)
    ['rate:Intercept', 'rate:lit[T.yes]']
    >>> fit.at({"lit": "yes"})
    Poisson(rate=4)
    """

    distribution: Regression
    rows: Source | None = None  # of `CovariateRows`, unless the fit was loaded
    stored_root: Floats | None = None
    center: Floats | None = None  # the mean of its rows' design, if other groups share the model

    @property
    def covariates(self) -> tuple[Any, ...]:
        """The columns that the terms read."""
        formulas = (predictor.formula for predictor in self._model.predictors.values())
        return tuple(dict.fromkeys(name for formula in formulas for name in formula.columns))

    def at(self, rows: Frame) -> Any:
        with np.errstate(all="ignore"):
            found = self.distribution._given(self._design_of(rows))._public_distribution()
        values = np.broadcast_arrays(*found.params.values())
        return found._unchecked({it: at[()] for it, at in zip(found.params, values, strict=True)})

    def residuals(self, seed: int = 0) -> Floats:
        """Quantile residuals (Dunn and Smyth, 1996), which are standard normal if the model holds.

        Parameters
        ----------
        seed
            A count or a censored value has a range of residuals, and one is drawn from it.

        Returns
        -------
        numpy.ndarray
            One for each row that was fitted, in their order.
        """
        distribution = self.distribution

        def drawn(data: Columns, first_row: int) -> Floats:
            given, rng = distribution._given(data.design), np.random.default_rng([seed, first_row])
            return quantile_residuals(given, data, rng, every_row=True).lower

        def of_chunk(rows: CovariateRows, first_row: int) -> list[Floats]:
            return [drawn(replace(rows.data, design=distribution.model.design(rows)), first_row)]

        with np.errstate(all="ignore"):
            if self.rows is None or isinstance(self.rows, InMemory):
                return drawn(self.observations(), 0)
            return np.concatenate(self.rows.total(of_chunk))

    def table(self, truth: Any = None) -> Table:
        """Each estimate with its error and 95% Wald interval, and a coefficient's p-value.

        Where the link is a log or a logit, `ratio` is exp(coefficient): the factor by which one
        unit of the term multiplies the parameter, or its odds.

        Parameters
        ----------
        truth : dict, optional
            True coefficients by name, to be shown with the errors in place of those columns.

        Returns
        -------
        Table
        """
        if truth is not None:
            return super().table(truth)
        rows, specs = [], self._model.form.parameters()
        for name, estimate in self.params.items():
            se = self.se.get(name, "fixed")
            known = name in self.se and se > 0
            ends = self.interval(name, method="wald") if known else (None, None)
            p_value = ratio = None
            if name in self._model.coefficients:
                parameter, _ = self._model.coefficients[name]
                if known and self.log_prior is None:
                    p_value = 2 * float(special.ndtr(-abs(estimate / se)))
                if specs[parameter].domain.low == 0 and name != f"{parameter}:{INTERCEPT}":
                    ratio = float(np.exp(min(estimate, 700)))
            rows.append([name, estimate, se, *ends, p_value, ratio])
        header = ["parameter", "estimate", "se", "95% low", "95% high", "p-value", "ratio"]
        used = [j for j in range(len(header)) if any(row[j] is not None for row in rows)]
        return Table([header[j] for j in used], [[row[j] for j in used] for row in rows])

    def plot(
        self,
        truth: None = None,
        kind: str = "quantiles",
        path: "PlotPath" = None,
        ax: "PlotAxes" = None,
        *,
        level: float | None = 0.95,
        against: str | None = None,
        at: Mapping[str, object] | None = None,
        quantiles: Sequence[float] | None = None,
        paper: str | None = None,
        per_year: float | None = None,
    ) -> "Figure":
        """Draw fitted curves over the data, or check the model by its quantile residuals.

        Parameters
        ----------
        truth : None
            There is no one true distribution to draw.
        kind : str, default "quantiles"
            "quantiles" or "residuals", against a covariate. "density", "cdf", "qq", "pp" or
            "diagnostics", of the residuals beside a standard normal. "probability", "survival",
            "hazard", "return_level" or "tail", at some values of the covariates. "profile" or
            "posterior".
        path, ax, level, paper, per_year : optional
            As in `Fit.plot`. Of the `quantiles`, the middle one has the band.
        against : str, optional
            The covariate on the x axis, or whose values have a curve each. By default, the first.
        at : dict, optional
            Values of the covariates. By default, their medians and commonest levels. For a kind
            such as "survival", a list gives a curve for each value.
        quantiles : sequence of float, optional
            Those to draw. By default 0.1, 0.5 and 0.9, or for successes in trials, the
            probability of a success.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.fitting.plots.regression import regression_figure

        axes = {"paper": paper, "per_year": per_year}
        return regression_figure(self, truth, kind, path, ax, level, against, at, quantiles, **axes)

    @property
    def _model(self) -> RegressionModel:
        return self.distribution.model

    @property
    def _typical(self) -> Any:
        center = self._model.center if self.center is None else self.center
        return self.distribution._given(center)._public_distribution()

    @cached
    def _fitted_rows(self) -> CovariateRows:
        """The rows of `observations`: all of them, or a subsample of a stream."""
        if self.rows is None:
            raise needs_data("A plot over the data")
        if isinstance(self.rows, InMemory):
            rows: CovariateRows = self.rows.data
            return rows
        return subsample(self.rows, SUBSAMPLE_ROWS)

    def _covariate_values(self) -> dict[Any, NDArray[Any]]:
        """Each column that `at` takes, for the rows of `observations`."""
        values = {}
        for name, column in self._fitted_rows.variables.items():
            if isinstance(column, Coded):
                values[name] = column.labels.astype(object)[column.codes]
            else:
                kind = self._model.kinds[name]
                values[name] = column if kind == "number" else from_days(column, kind)
        return values

    def _residual_observations(self) -> Columns:
        """The quantile residuals of those rows. A censored row's stays a range."""
        data = self.observations()
        with np.errstate(all="ignore"):
            given = self.distribution._given(data.design)
            return quantile_residuals(given, data, np.random.default_rng(0), every_row=False)

    def _design_of(self, table: Frame, unused: Collection[Any] = ()) -> Floats:
        """The design of new rows: NaN where a covariate is missing, and a vector for one row.

        Like the exposure, the columns that are `unused` may be left out.
        """
        model, table = self._model, as_source(table).collected()
        table = table.to_dict() if is_indexed(table) and table.ndim == 1 else table  # one row
        names, given = column_names(table), {}
        for name in model.kinds:
            if name in names:
                given[name] = column_named(table, name)
            elif name in (model.exposure, *unused) and name not in self.covariates:
                others = [str(each).casefold() for each in names if each not in model.kinds]
                if difflib.get_close_matches(str(name).casefold(), others, cutoff=0.85):
                    raise unknown("column", name, names)  # misspelt, and not left out
                given[name] = 1.0 if model.kinds[name] == "number" else np.timedelta64(1, "D")
            else:
                needed = ", ".join(map(str, model.kinds))
                raise ValueError(f"There is no value of {name!r}. The fit depends on: {needed}.")
        lengths = {len(column) for column in given.values() if np.ndim(column)}
        if len(lengths) > 1:
            raise ValueError(f"The lengths of the covariates differ: {sorted(lengths)}.")
        count = max(lengths, default=1)
        variables = {}
        for name, column in given.items():
            read = read_variable(column if np.ndim(column) else [column], name, model.kinds[name])
            variables[name] = read if np.ndim(column) else read[np.zeros(count, np.intp)]
        rows = CovariateRows(Columns(np.zeros(count)), variables).complete()
        design = np.full((len(model.center), count), np.nan)
        design[:, rows.data.numbered().places] = model.design(rows)
        return design if lengths else design[:, 0]

    def _at_rows(self, at: Frame, of: Quantity) -> tuple[Fit, Quantity]:
        model = self._model
        # An estimated parameter does not depend on those fixed per row, as p does not on n.
        estimated = of.name in (*self.params, *model.predictors)
        design = self._design_of(at, model.per_row.values() if estimated else ())
        if of.function is not None:
            of = Quantity(function=partial(_of_public, of.function))
        elif of.name is not None and of.name not in self.params:
            of = Quantity(function=partial(_attribute, of.name))
        if (incomplete := np.isnan(design).any(axis=0)).any():
            if incomplete.all():
                needed = ", ".join(map(str, model.kinds))
                raise ValueError(f"Every row has a missing value. An interval needs: {needed}.")
            # A complete row stands in for the others, and what depends on them is masked.
            with np.errstate(all="ignore"):
                estimate = of.of(model.as_family(design)._unchecked(self.distribution.params))
            of = replace(of, missing=np.isnan(estimate))
            design = np.where(incomplete, design[:, [incomplete.argmin()]], design)
        family = model.as_family(design)
        distribution = family._unchecked(self.distribution.params)
        inference = self.inference
        if isinstance(inference, LikelihoodInference):
            objective = replace(inference.objective, family=family)
            changes = {"objective": objective, "distribution": distribution}
            inference = LikelihoodInference(**vars(inference) | changes)
        return replace(self, distribution=distribution, inference=inference), of

    def _wald(self, of: Quantity, asked: Confidence) -> Interval:
        """A function is differenced along uncorrelated axes, as an offset would cancel others."""
        if of.name is not None or (of.quantile is not None and self.distribution.discrete):
            return super()._wald(of, asked)
        root, estimate = self._covariance_root, np.array(list(self.params.values()))

        def value(steps: dict[str, float]) -> Floats:
            moved = estimate + root @ list(steps.values())
            return of.of(self.distribution._unchecked(dict(zip(self.params, moved, strict=True))))

        origin = dict.fromkeys(map(str, range(root.shape[1])), 0.0)
        se = delta_method_se(value, origin, dict.fromkeys(origin, 1.0), np.eye(len(origin)))
        ends = wald(value(origin), se, quantity_domain(self, of), asked.tail)
        low, high = (end if np.ndim(end) else float(end) for end in ends)
        return Interval(low, high, asked.level, "wald")

    @property
    def _covariance_root(self) -> Floats:
        """R, with a line for each of `params`, such that R @ R.T is the covariance."""
        if self.stored_root is None:
            assert isinstance(self.inference, LikelihoodInference)
            with np.errstate(all="ignore"):
                self.stored_root = _covariance_root(self.inference)
        return self.stored_root

    def _to_state(self) -> dict[str, Any]:
        return super()._to_state() | {"covariance_root": self._covariance_root}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        return replace(super()._from_state(state), stored_root=state["covariance_root"])


def _covariance_root(inference: LikelihoodInference) -> Floats:
    """From the curvature in whitened coordinates. Correlations would have rounded to 1."""
    objective, found = inference.objective, inference.found
    names = list(found.params)
    free = [name for name in movable(objective, found.params) if inference.se[name] > 0]
    if found.boundary[0] == NO_MODE:  # with no peak, the errors are those of the posterior
        errors = np.array([inference.se.get(name, 0.0) for name in names])
        return np.asarray(errors[:, None] * np.linalg.cholesky(inference._parameter_correlation))
    transform = ParameterTransform(objective.family, found.params, free, {})
    origin = np.zeros((1, len(free)))
    problem = objective.problem(transform, np.array([inference.batch_index]))
    hessian = problem.value_grad_hess(origin, np.arange(1)).hessian
    covariance = inverse_curvature(hessian, origin > 0)[0][0]
    root = np.zeros((len(names), len(free)))
    root[[names.index(name) for name in free]] = transform.slopes(origin)[0] @ np.linalg.cholesky(
        covariance
    )
    return root


def _of_public(function: Function, regression: Regression) -> Real:
    return function(regression.original._public_distribution())


def _attribute(name: str, regression: Regression) -> Real:
    """A parameter of the family at the rows, in either of its forms."""
    for form in (regression.original, regression.original._public_distribution()):
        if name in form.parameters() or name in form._aliases:
            return form._parameter(name)
    raise unknown("parameter", name, regression.original.parameters() | regression.parameters())
