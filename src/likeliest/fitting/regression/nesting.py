"""Whether one fit is a special case of another, where either has covariates."""

from dataclasses import replace
from typing import Any

import numpy as np

from likeliest._data.binding import names_in
from likeliest._numerics.arrays import Floats
from likeliest.distributions.family import Family, Params
from likeliest.distributions.reparameterized import Reparameterized
from likeliest.fitting.family_fit import LikelihoodInference
from likeliest.fitting.nesting import Nesting, nesting_of, not_nested
from likeliest.fitting.regression.model import Regression, least_squares
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.result import Fit


def regression_nesting(simple: Fit, full: Fit, label: Any) -> Nesting:
    """It raises ValueError unless `full` can give every row the distribution that `simple` does.

    So terms may be written in any way. `label` is that of `full`, if it is one group's fit.
    """
    if not all(isinstance(fit.distribution, Family) for fit in (simple, full)):
        raise not_nested(simple, full, "a fit with covariates contains only single families")
    inferences = simple.inference, full.inference
    if not all(isinstance(each, LikelihoodInference) for each in inferences):
        raise ValueError(
            "A test of fits with covariates needs their data, which a saved one lacks."
        )
    rows = full.observations()
    if label is not None:
        given = _at_group(simple, full, label)
    else:
        own = simple.observations()
        if not np.array_equal(own.lower, rows.lower):
            raise ValueError("The two fits must be to the same rows, in the same order.")
        given = simple.distribution._given(own.design)._public_distribution()
    per_row = {
        name
        for fit in (simple, full)
        if isinstance(fit, RegressionFit)
        for name in fit.distribution.model.per_row
    }
    nesting = nesting_of(_as_plain(simple, given, per_row), _as_plain(full, full._typical, per_row))
    if nesting.params is None:
        return nesting
    wanted, outer = nesting.params, full.distribution
    if isinstance(outer, Regression):
        model = outer.model
        if model.reparameterized and issubclass(model.form, Reparameterized):
            wanted = model.form._from_original(model.family._unchecked(wanted)).params
        domains = {name: model.form.parameters()[name].domain for name in model.predictors}
        if edges := [it for it in domains if not np.isfinite(domains[it].link(wanted[it])).all()]:
            return Nesting(irregular=f"covariates on {edges[0]} at the edge of its range")
        assert rows.design is not None
        reached = _nearest(outer, wanted, rows.design, full.fixed).params
    else:
        reached = {name: np.mean(values) for name, values in wanted.items()}
    for name, values in wanted.items():
        slack = 1e-6 * np.nan_to_num(np.ptp(values))
        if not np.allclose(reached[name], values, rtol=1e-7, atol=slack):
            raise not_nested(simple, full, f"the larger fit's terms cannot give its {name}")
    return replace(nesting, params=None)


def _as_plain(fit: Fit, distribution: Family, per_row: set[str]) -> Fit:
    """The fit as one of its family, with only the constants that it holds.

    Trials that are given `per_row` count as held at 1. Their values are compared row by row later.
    """
    specs = distribution.parameters()
    fixed = {name: at for name, at in fit.fixed.items() if name in specs}
    fixed |= {name: 1.0 for name in per_row & specs.keys() if specs[name].domain.whole}
    return replace(fit, distribution=distribution, fixed=fixed)


def _at_group(simple: Fit, full: Fit, label: Any) -> Any:
    """The simple fit's distribution in the rows of one group."""
    if not isinstance(simple, RegressionFit):
        return simple.distribution
    assert isinstance(full.inference, LikelihoodInference)
    assert full.inference.data_spec is not None
    by = names_in(full.inference.data_spec.by)
    known = dict(zip(by, label if isinstance(label, tuple) else [label], strict=False))
    known |= full._covariate_values() if isinstance(full, RegressionFit) else {}
    if lacking := [name for name in simple.distribution.model.kinds if name not in known]:
        raise not_nested(simple, full, f"{lacking[0]!r} is not among the groups' columns")
    return simple.at(known)


def _nearest(full: Regression, wanted: Params, design: Floats, fixed: Params) -> Family:
    """The distribution of the rows, under the coefficients that come nearest to these values."""
    model = full.model
    offsets, exposure, _ = model.extras(design)
    if exposure is not None:
        main, exposed = str(model.family._main_parameter()), exposure > 0
        wanted = wanted | {main: np.where(exposed, wanted[main] / exposure, np.nan)}
    params = {name: np.nanmean(wanted[name]) for name in model.constants}
    for name in model.predictors:
        links = model.form.parameters()[name].domain.link(wanted[name]) + np.zeros(design.shape[1])
        known = ~np.isnan(links := links - offsets.get(name, 0))
        (whitened,) = least_squares(design[model.lines[name]][:, known], links[None, known])
        params |= model.coefficients_for(name, whitened, fixed)
    return full._unchecked(params | fixed)._given(design)
