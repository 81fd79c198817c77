"""The fit of a family of several variables, or of a mixture of such families."""

from typing import Any

import numpy as np

from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture
from likeliest.estimation import em
from likeliest.estimation.em_starts import SUBSAMPLE_ROWS
from likeliest.estimation.priors import Posterior
from likeliest.fitting.multivariate_constraints import has_closed_form
from likeliest.fitting.result import Fit, numbered_params
from likeliest.numerics.arrays import Floats
from likeliest.numerics.caching import cached
from likeliest.samples.matrix import Matrix
from likeliest.samples.observations import Columns
from likeliest.solvers.newton import inverse_curvature
from likeliest.solvers.problem import Trace

MOST_DIFFERENCED = 1500  # parameters, each of which costs two passes
_STEP = 1e-4


class MultivariateFit(Fit):
    """Standard errors may cost many passes, so they are worked out when first asked for."""

    def __init__(
        self,
        name: str,
        mixture: Mixture,
        constraints: em.Constraints,
        data: Matrix,
        trace: Trace,
        mixed: bool,
    ) -> None:
        self._mixture = mixture
        self._constraints = constraints
        self._data = data
        self._mixed = mixed
        self.family = name
        self.distribution = mixture if mixed else mixture.components[0]
        self.params = numbered_params(mixture) if mixed else self.distribution.params
        self.method = trace.method
        self.trace = trace
        self.subject = data.reader.recipe.subject
        self.n, self.missing = data.counts.weight, data.counts.missing
        self.loglik = float(trace.values[-1])
        self.columns = data.names
        if constraints.conjugate or constraints.on_centre or constraints.on_weights:
            self.log_prior = constraints.log_prior(mixture)
            self.loglik -= self.log_prior
        at_normal = any(getattr(part, "df", 0) == np.inf for part in mixture.components)
        if at_normal and "df" not in constraints.fixed:
            self.boundary = "df -> infinity (multivariate normal)"
        if not mixed and np.any(getattr(self.distribution, "probs", 1) == 0):
            self.boundary = "some probs = 0 (never seen)"

    @cached
    def free(self) -> float:  # type: ignore[override]
        return self._constraints.parameter_count(self._mixture)

    @cached
    def se(self) -> dict[str, Any]:  # type: ignore[override]
        mixture = self._mixture
        if self._textbook:
            cov = self.distribution.cov
            variance = cov.diagonal()
            return {
                "mean": np.sqrt(variance / self.n),
                "cov": np.sqrt((cov**2 + np.outer(variance, variance)) / self.n),
            }
        fixed = self._constraints.fixed
        *errors, last = em.unflattened(mixture, np.sqrt((self._loadings**2).sum(axis=0)))
        found: dict[str, Any] = {}
        for k, (part, own) in enumerate(zip(mixture.components, errors, strict=True)):
            if "df" in own:
                own["df"] = own["df"] * part.df**2 if part.df < np.inf else np.nan
            number = k + 1 if self._mixed else ""
            if self._mixed and "weights" not in fixed:
                found[f"weight{number}"] = last["weights"][k]
            found |= {f"{name}{number}": se for name, se in own.items() if name not in fixed}
        return found

    @cached
    def bayes(self) -> Posterior | None:  # type: ignore[override]
        constraints, part = self._constraints, self.distribution
        if self.log_posterior is None or self._mixed:
            return None
        if not has_closed_form(type(part), constraints, self._data):
            return None
        seen = constraints.expect(self._mixture, self._data).summaries[0]
        predictive: Any
        if isinstance(part, Multinomial):
            after: Any = Dirichlet(constraints.conjugate.values + seen.total)
            key = "probs"
            here = after.joint_log_density(*part.probs)
            predictive = Categorical(after.mean)
        elif constraints.on_centre is not None:
            after = MultivariateNormal(*constraints.centre_posterior(part, seen))
            key = "mean"
            here = after.logpdf(part.mean)
            predictive = MultivariateNormal(after.mean, after.cov + part.cov)
        else:
            after = constraints.conjugate.updated(seen)
            key = after.covers
            here = after.logpdf((part.mean, part.cov))
            predictive = after.predictive()
        return Posterior({key: after}, True, float(self.log_posterior - here), predictive)

    def observations(self) -> Columns:
        some = self._data.subsample(SUBSAMPLE_ROWS)
        return Columns(some.x, weights=some.weights)

    @property
    def _textbook(self) -> bool:
        """Whether the standard errors are those of the plain normal, which have a formula."""
        unconstrained = self.log_prior is None and not self._constraints.fixed
        plain = unconstrained and self.method == "closed_form"
        return plain and isinstance(self.distribution, MultivariateNormal)

    @cached
    def _loadings(self) -> Floats:
        """A root of the covariance of all coordinates, from differences of the exact score."""
        mixture, constraints, data = self._mixture, self._constraints, self._data
        centre = em.vector(em.coordinates(mixture))
        if self.free > MOST_DIFFERENCED:
            return np.full((1, len(centre)), np.nan)
        with np.errstate(all="ignore"):
            if not np.isclose(constraints.expect(mixture, data).loglik, self.loglik, rtol=1e-6):
                raise ValueError("The data have been changed since the fit. Fit them again.")
            moves = [em.spread_out(mixture, each) for each in constraints.directions(mixture)]
            basis = np.reshape(moves, (-1, len(centre)))
            size = len(basis)

            def score(move: Floats) -> Floats:
                moved = em.rebuilt(mixture, centre + move)
                return basis @ em.vector(constraints.score(moved, data))

            changes = [(score(_STEP * move) - score(-_STEP * move)) / (2 * _STEP) for move in basis]
            hessian = np.reshape(changes, (size, size))
            symmetric = (hessian + hessian.T) / 2
            inverse, concave = inverse_curvature(symmetric[None], np.zeros((1, size), bool))
        return np.linalg.cholesky(inverse[0]).T @ basis if concave[0] else basis * np.nan
