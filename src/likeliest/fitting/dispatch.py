"""`fit`: one call for every family, kind of data and method."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.binding import name_of
from likeliest._data.observations import Censored, Column, Frame, Groups, bind
from likeliest._numerics.arrays import Mask
from likeliest._progress import progress, tracked
from likeliest.distributions.base import Distribution
from likeliest.distributions.families.bernoulli import Bernoulli
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.family import Family
from likeliest.distributions.multivariate import Multivariate
from likeliest.errors import FitError
from likeliest.fitting.categorical import fit_categorical
from likeliest.fitting.covariates import Covariates, CovariatesLike
from likeliest.fitting.densities import fit_density, sure_densities
from likeliest.fitting.groups import Fits
from likeliest.fitting.mixtures import TooManyComponents, fit_mixture
from likeliest.fitting.multivariate.fitting import fit_multivariate, sure_multivariate
from likeliest.fitting.options import FamilyLike, FitOptions, PriorLike
from likeliest.fitting.result import Fit
from likeliest.fitting.specs import HistogramSpec, KernelSpec, MixtureSpec, specified
from likeliest.fitting.univariate import fit_family


@overload
def fit(
    x: Column | Censored,
    family: FamilyLike,
    *,
    covariates: CovariatesLike | None = None,
    exposure: Column | None = None,
    weights: Column | None = None,
    fixed: Mapping[str, Column] | None = None,
    truncation: tuple[Column | None, Column | None] | None = None,
    prior: PriorLike | None = None,
    start: Mapping[str, ArrayLike] | Distribution | None = None,
    method: str = "auto",
    by: None = None,
    seed: int = 0,
    table: Frame | None = None,
) -> Fit: ...
@overload
def fit(
    x: Column | Censored,
    family: FamilyLike,
    *,
    covariates: CovariatesLike | None = None,
    exposure: Column | None = None,
    weights: Column | None = None,
    fixed: Mapping[str, Column] | None = None,
    truncation: tuple[Column | None, Column | None] | None = None,
    prior: PriorLike | None = None,
    start: Mapping[str, ArrayLike] | Distribution | None = None,
    method: str = "auto",
    by: Groups,
    seed: int = 0,
    table: Frame | None = None,
) -> Fits: ...
def fit(
    x: Column | Censored,
    family: FamilyLike,
    *,
    covariates: CovariatesLike | None = None,
    exposure: Column | None = None,
    weights: Column | None = None,
    fixed: Mapping[str, Column] | None = None,
    truncation: tuple[Column | None, Column | None] | None = None,
    prior: PriorLike | None = None,
    start: Mapping[str, ArrayLike] | Distribution | None = None,
    method: str = "auto",
    by: Groups | None = None,
    seed: int = 0,
    table: Frame | None = None,
) -> Fit | Fits:
    """Fit a family by maximum likelihood, or by MAP if there is a prior.

    Parameters
    ----------
    x
        Values, rows of values, or the result of `censored`, `right_censored` or `left_censored`.
        Missing values are left out and counted. Durations are fitted in days, and text such as
        "<0.5" is censored. A Bernoulli takes words such as "yes" and "no".
    family
        A name, a class, or the result of `mixture`, `kde` or `histogram`.
    covariates
        What the family's main parameter depends on: a formula such as "load + C(supplier)", or a
        list of column names. A dict gives those for each of several parameters. The result is
        then a `RegressionFit`.
    exposure
        For counts, what multiplies each row's rate or mean, such as its years at risk.
    weights
        How many times each row occurred.
    fixed
        Parameters to hold, by name: each at one value, or at one for each row, such as the `n` of
        a binomial.
    truncation
        (lower, upper), the inclusive range outside which nothing could be seen. Each is a number,
        one for each row, or None.
    prior
        A distribution for each of some parameters, by name, or a joint prior.
    start
        Where to begin the search. None is ever needed.
    method
        "auto", "closed_form", "newton", "gradient", "em" or "annealing".
    by
        A group label for each row. With a list of columns, the groups are their combinations, and
        the labels are tuples.
    seed
        Of any random starts.
    table
        A data frame, a dict of columns, a Polars `LazyFrame` or a Dask frame. Any per-row argument
        may then be the name of a column.

    Returns
    -------
    Fit or Fits
        A checked maximum or a named boundary. With `by`, a mapping from each label to its fit.

    Raises
    ------
    FitError
        If there is no estimate. The message gives the cause.

    Examples
    --------
    >>> round(fit([12, 17, 20, 24, 25, 30, 32, 50], "rayleigh").distribution.theta.item(), 14)
    0.00123877361412
    """
    chosen = specified(family)
    varying = Covariates.of(covariates, exposure, fixed, [chosen])
    data_spec, source = bind(
        x, weights, truncation, by, table, varying.variables if varying else {}
    )
    if chosen is Bernoulli:
        data_spec = replace(data_spec, binary=True)
    options = FitOptions(data_spec, source, fixed, prior, start, method, seed, varying)
    with np.errstate(all="ignore"):
        return fit_request(chosen, options)


@progress("Fitting")
def fit_request(family: Any, options: FitOptions) -> Fit | Fits:
    """`fit`, once its arguments are sorted."""
    found = _by_kind(family, options)
    if isinstance(found, Fits):
        found.by = options.data_spec.group_names
        found.column = name_of(options.data_spec.by)
    return found


def _by_kind(family: Any, options: FitOptions) -> Fit | Fits:
    if options.covariates is not None:
        from likeliest.fitting.regression.fitting import fit_regression  # which few fits need

        return fit_regression(family, options.covariates, options)
    if isinstance(family, KernelSpec | HistogramSpec):
        return _each_group(partial(fit_density, family), options, partial(sure_densities, family))
    if isinstance(family, MixtureSpec):
        return _best_mixture(family, options)
    if issubclass(family, Family):
        return fit_family(family, options)
    if issubclass(family, Multivariate):
        return _multivariate((family,), "full", None, options)
    if family is Categorical:
        return fit_categorical(options)
    raise ValueError(
        f"{family.__name__} cannot be fitted by its class. See mixture, kde and histogram."
    )


def _multivariate(
    parts: tuple[Any, ...], covariance: str, tries: int | None, options: FitOptions
) -> Fit | Fits:
    fit_one = partial(fit_multivariate, parts, covariance, tries)
    return _each_group(fit_one, options, partial(sure_multivariate, parts))


def _each_group(
    fit_one: Callable[[FitOptions, int | None], Fit],
    options: FitOptions,
    sure: Callable[[FitOptions], Mask | None],
) -> Fit | Fits:
    if options.data_spec.by is None:
        return fit_one(options, None)
    options.refuse("multivariate, kde or histogram", "censoring")
    groups = options.partition
    return Fits._of_each(groups.labels, partial(fit_one, options), groups.unlabeled, sure(options))


def _best_mixture(spec: MixtureSpec, options: FitOptions) -> Fit | Fits:
    """Among several numbers of components, the least BIC of those that have a maximum."""
    results: list[Any] = []
    problems = []
    for parts in tracked(sorted(spec.candidates, key=len), "mixtures"):
        try:
            results.append(_one_mixture(parts, spec, options))
        except FitError as problem:
            problems.append(problem)
            if isinstance(problem, TooManyComponents):
                break
    if not results:
        raise problems[0]
    if len(spec.candidates) == 1:
        only: Fit | Fits = results[0]
        return only
    if isinstance(results[0], Fit):
        return _least_bic(results, problems)
    first = results[0]
    labels = first.labels
    offers = [[fits[label] for fits in results if label in fits] for label in labels.tolist()]
    unfitted = [place for place, fits in enumerate(offers) if not fits]
    reasons = {place: first.failures[labels[place]] for place in unfitted}
    return Fits(labels, lambda place: _least_bic(offers[place], []), reasons, first.missing)


def _one_mixture(parts: tuple[Any, ...], spec: MixtureSpec, options: FitOptions) -> Fit | Fits:
    if issubclass(parts[0], Family):
        return fit_mixture(parts, spec.covariance, spec.starts, options)
    return _multivariate(parts, spec.covariance, spec.starts, options)


def _least_bic(fits: list[Fit], problems: list[FitError]) -> Fit:
    best = min(fits, key=lambda each: each.bic)
    scores = ", ".join(f"{len(each.distribution.weights)}: {each.bic:.1f}" for each in fits)
    best.notes = (*best.notes, f"BIC by number of components: {scores}.", *map(str, problems))
    return best
