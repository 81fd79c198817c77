"""Fit a family of several variables, or a mixture of such families."""

import dataclasses
from typing import Any

import numpy as np

from likeliest._data.matrix import Matrix, Reader
from likeliest._numerics.arrays import Mask
from likeliest._numerics.mahalanobis import SingularError
from likeliest._numerics.special import LOG_ROOT_2PI
from likeliest._optimize.problem import Trace
from likeliest.distributions.elliptical import Elliptical, Scatter
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import mixture_name
from likeliest.errors import FitError
from likeliest.fitting.components import are_exchangeable, component_order, has_collapsed
from likeliest.fitting.multivariate import em
from likeliest.fitting.multivariate.constraints import checked_constraints, has_closed_form
from likeliest.fitting.multivariate.result import multivariate_fit
from likeliest.fitting.multivariate.starts import SUBSAMPLE_ROWS, best_starts, with_fixed
from likeliest.fitting.options import FitOptions
from likeliest.fitting.result import Fit
from likeliest.fitting.search.multistart import check_method


def fit_multivariate(
    parts: tuple[Any, ...],
    covariance: str,
    tries: int | None,
    options: FitOptions,
    group: int | None,
) -> Fit:
    """`tries` is the number of starts of a mixture, and None for a single family."""
    name = parts[0].name if tries is None else mixture_name(parts, covariance)
    options.refuse(name, "censoring", "truncation")
    data = options.matrix(_reader(parts, options, group))
    try:
        constraints = checked_constraints(parts, covariance, options, data.width)
        closed = len(parts) == 1 and has_closed_form(parts[0], constraints, data)
        methods = ["closed_form", "em"] if closed else ["em"]
        check_method(options.method, methods, f"this {name} fit")
        mixture, trace = _search(parts, constraints, data, tries or 1, options, closed)
    except FitError as problem:
        raise FitError(f"Cannot fit {name} to {options.data_spec.subject}: {problem}") from None
    return multivariate_fit(name, mixture, constraints, data, trace, tries is not None)


def sure_multivariate(parts: tuple[Any, ...], options: FitOptions) -> Mask | None:
    """The groups that have a fit for certain, which only a closed form can promise."""
    return options.partition.regular(jointly=True) if _is_textbook(parts, options) else None


def _is_textbook(parts: tuple[Any, ...], options: FitOptions) -> bool:
    plain = not (options.fixed or options.prior) and options.start is None
    return plain and parts == (MultivariateNormal,) and options.method != "em"


def _reader(parts: tuple[Any, ...], options: FitOptions, group: int | None) -> Reader:
    """Rows that lack a cell are kept only if every component can integrate that cell out."""
    for part in parts:
        if not part._marginalizes:
            return Reader(options.data_spec, group, possible=part._possible, needs=part._needs)
    return Reader(options.data_spec, group, keep_gaps=True, needs=parts[0]._needs)


def _search(
    parts: tuple[Any, ...],
    constraints: em.EM,
    data: Matrix,
    tries: int,
    options: FitOptions,
    closed: bool,
) -> tuple[Mixture, Trace]:
    if closed and _is_textbook(parts, options):
        normal = _single_start(MultivariateNormal, constraints, data)
        # At the estimate, the mean of the squared distances is the number of columns.
        each = normal._mahalanobis.half_logdet + data.width * (LOG_ROOT_2PI + 0.5)
        mixture = Mixture._unchecked({"components": (normal,), "weights": np.ones(1)})
        return mixture, Trace("closed_form", np.array([-data.counts.weight * each]))
    if options.start is not None:
        start = options.start if isinstance(options.start, Mixture) else Mixture([options.start])
        if tuple(map(type, start.components)) != parts or start.dimension != data.width:
            raise ValueError("The start must have the fit's own families, components and columns.")
        starts = [with_fixed(start, constraints)]
    elif len(parts) == 1:
        starts = [with_fixed(Mixture([_single_start(parts[0], constraints, data)]), constraints)]
    else:
        starts = best_starts(parts, constraints, data, tries, options.seed)
    for start in starts:
        mixture, found = constraints.run(start, data)
        if found.converged[0] and not _collapsed(mixture, constraints, data):
            method = "closed_form" if closed and options.method != "em" else "em"
            if len(parts) > 1 and are_exchangeable(parts, options):
                order = component_order(mixture.components)
                mixture = Mixture([mixture.components[k] for k in order], mixture.weights[order])
            return mixture, Trace(method, found.trace.values)
    if len(parts) == 1:
        raise FitError(
            "no maximum was found: the rows lie in a subspace, are drawn towards one, or differ "
            "too little. Leave out a column, or give a prior."
        )
    raise FitError(
        "from every start, a component collapsed onto a few rows or EM did not converge. Use "
        "fewer components, a simpler covariance, or a NormalInverseWishart prior."
    )


def _single_start(family: Any, constraints: em.EM, data: Matrix) -> Any:
    """For the normal and the t, the moments of all the rows, which also show what is singular."""
    if not issubclass(family, Elliptical):
        some = data.subsample(SUBSAMPLE_ROWS)
        try:
            return family.start(some.x.T, some.weights_of(np.s_[:]))
        except ValueError as problem:
            raise FitError(str(problem)) from None
    full = not data.counts.has_missing
    unconstrained = constraints.conjugate is None and not constraints.fixed
    if not full and unconstrained and constraints.covariance == "full":
        _check_every_pair_is_seen(data)
    moments = data.moments(full)
    if not full:  # as if every row had every cell, and the columns were independent
        weight = np.full(data.width, data.counts.weight)
        scatter = np.diag(np.nan_to_num(moments.scatter / moments.weight) * weight)
        moments = dataclasses.replace(moments, weight=weight, scatter=scatter)
    seen = Scatter(data.counts.weight, moments)
    if constraints.conjugate:
        seen = seen + constraints.conjugate._as_data()
    center_name, matrix_name = family._roles
    center = np.asarray(constraints.fixed.get(center_name, seen.moments.mean), dtype=float)
    spread = constraints.restricted(seen.around(center) / seen.weight)
    try:
        return family._start_at(center, constraints.fixed.get(matrix_name, spread))
    except SingularError as singular:
        raise FitError(
            f"{data.column_name(singular.column)} is constant, or follows from the columns before "
            "it, so the likelihood is unbounded. Leave it out, add rows, or give a prior."
        ) from None


def _check_every_pair_is_seen(data: Matrix) -> None:
    together = data.total(lambda x, w: (~np.isnan(x) * w) @ ~np.isnan(x.T))
    unseen = np.argwhere(together == 0)
    if len(unseen):
        first, second = map(data.column_name, unseen[0])
        raise FitError(f"no row has both {first} and {second}, so nothing shows their covariance.")


def _collapsed(mixture: Mixture, constraints: em.EM, data: Matrix) -> bool:
    """Whether some component has too few rows to show a covariance of its own."""
    first = mixture.components[0]
    if len(mixture.weights) == 1 or not isinstance(first, Elliptical):
        return False
    held = constraints.conjugate is not None or first._roles[1] in constraints.fixed
    if held or constraints.covariance == "shared":
        return False
    rows = max(data.counts.weight, data.counts.rows)
    needed = mixture.dimension if constraints.covariance == "full" else 1
    return bool(has_collapsed(mixture.weights.min(), rows, needed))
