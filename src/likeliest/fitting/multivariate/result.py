"""The fit of a family of several variables, or of a mixture of such families."""

from typing import Any

import numpy as np

from likeliest._data.matrix import Matrix
from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats
from likeliest._numerics.caching import cached
from likeliest._optimize.newton import inverse_curvature
from likeliest._optimize.problem import Trace
from likeliest.distributions.elliptical import Elliptical
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture
from likeliest.errors import data_changed
from likeliest.fitting.inference.base import Inference
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.priors import Posterior
from likeliest.fitting.multivariate import em
from likeliest.fitting.multivariate.constraints import has_closed_form
from likeliest.fitting.multivariate.elliptical_hessian import elliptical_hessian
from likeliest.fitting.multivariate.starts import SUBSAMPLE_ROWS
from likeliest.fitting.multivariate.sums_hessian import sums_hessian
from likeliest.fitting.result import Fit, numbered_params
from likeliest.fitting.sample.description import DataDescription

_MOST_PARAMETERS = 1500  # with errors: their covariance costs the cube of that


def multivariate_fit(
    name: str,
    mixture: Mixture,
    constraints: em.EM,
    data: Matrix,
    trace: Trace,
    mixed: bool,
) -> Fit:
    """`mixed` says whether a mixture was asked for, and not its only component."""
    distribution = mixture if mixed else mixture.components[0]
    log_prior = None
    if constraints.conjugate or constraints.on_center or constraints.on_weights:
        log_prior = constraints.log_prior(mixture)
    edges = [part._boundary(constraints.fixed) for part in mixture.components]
    boundary = next(filter(None, edges), None)
    inference = _EMInference(
        mixture=mixture,
        constraints=constraints,
        rows=data,
        mixed=mixed,
        method=trace.method,
        log_prior=log_prior,
        loglik=float(trace.values[-1]) - (log_prior or 0.0),
    )
    return Fit(
        family=name,
        distribution=distribution,
        params=numbered_params(mixture) if mixed else distribution.params,
        n=data.counts.weight,
        n_params=constraints.parameter_count(mixture),
        inference=inference,
        fixed=dict(constraints.fixed),
        missing=data.counts.missing,
        boundary=boundary,
        method=trace.method,
        log_prior=log_prior,
        trace=trace,
        subject=data.reader.data_spec.subject,
        columns=data.names,
    )


class _EMInference(Inference):
    """Standard errors cost a pass."""

    mixture: Mixture
    constraints: em.EM
    rows: Matrix
    mixed: bool
    method: str
    log_prior: float | None

    @cached
    def data(self) -> DataDescription:
        sums = self.rows.total(lambda x, weights: np.nansum(np.hypot(x - 1, 1) * weights, axis=1))
        return DataDescription(checksums=tuple(sums.tolist()))

    @cached
    def se(self) -> dict[str, Any]:
        mixture = self.mixture
        if self._textbook:
            cov = self.mixture.components[0].cov
            variance = cov.diagonal()
            return {
                "mean": np.sqrt(variance / self.rows.counts.weight),
                "cov": np.sqrt((cov**2 + np.outer(variance, variance)) / self.rows.counts.weight),
            }
        fixed = self.constraints.fixed
        *errors, last = em.unflattened(mixture, np.sqrt((self._scaled_gradients**2).sum(axis=0)))
        found: dict[str, Any] = {}
        for k, (part, raw) in enumerate(zip(mixture.components, errors, strict=True)):
            own = part._parameter_errors(raw)
            number = k + 1 if self.mixed else ""
            if self.mixed and "weights" not in fixed:
                found[f"weight{number}"] = last["weights"][k]
            found |= {f"{name}{number}": se for name, se in own.items() if name not in fixed}
        return found

    @cached
    def posterior(self) -> Posterior | None:
        constraints, part = self.constraints, self.mixture.components[0]
        if self.log_prior is None or self.mixed:
            return None
        if not has_closed_form(type(part), constraints, self.rows):
            return None
        seen = constraints.e_step(self.mixture, self.rows).summaries[0]
        prior = constraints.on_center or constraints.conjugate
        allowed = conjugate.priors_of(type(part))
        key = next(key for key, kind in allowed.items() if isinstance(prior, kind))
        return conjugate.posterior_of_several(
            type(part), key, prior, seen, part.params, self.loglik + self.log_prior
        )

    def observations(self) -> Columns:
        some = self.rows.subsample(SUBSAMPLE_ROWS)
        return Columns(some.x, weights=some.weights)

    @property
    def _textbook(self) -> bool:
        """Whether the standard errors are those of the plain normal, which have a formula."""
        unconstrained = self.log_prior is None and not self.constraints.fixed
        plain = unconstrained and not self.mixed and self.method == "closed_form"
        return plain and isinstance(self.mixture.components[0], MultivariateNormal)

    @cached
    def _scaled_gradients(self) -> Floats:
        """A root of the covariance of all coordinates."""
        mixture, constraints, data = self.mixture, self.constraints, self.rows
        center = em.vector(em.coordinates(mixture))
        if constraints.parameter_count(mixture) > _MOST_PARAMETERS:
            return np.full((1, len(center)), np.nan)
        with np.errstate(all="ignore"):
            if not np.isclose(constraints.e_step(mixture, data).loglik, self.loglik, rtol=1e-6):
                raise data_changed()
            moves = [em.direction_vector(mixture, each) for each in constraints.directions(mixture)]
            basis = np.reshape(moves, (-1, len(center)))
            size, elliptical = len(basis), isinstance(mixture.components[0], Elliptical)
            exact = elliptical_hessian if elliptical else sums_hessian
            hessian = exact(mixture, constraints, data, basis)
            symmetric = (hessian + hessian.T) / 2
            inverse, concave = inverse_curvature(symmetric[None], np.zeros((1, size), bool))
        return np.linalg.cholesky(inverse[0]).T @ basis if concave[0] else basis * np.nan
