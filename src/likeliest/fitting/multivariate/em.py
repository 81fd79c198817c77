"""EM for mixtures of multivariate families. A single family is a mixture of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.matrix import Matrix
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.runner import BLOCK_CELLS
from likeliest._optimize.anderson import anderson_accelerate
from likeliest._optimize.problem import Solution
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.family import Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.multivariate import simplex_directions
from likeliest.fitting.multivariate import gaussian_step

# Moves that are made together, each as (component, parameter, move). Component -1 is the weights.
Direction = list[tuple[int, str, Real]]


@dataclass(frozen=True, eq=False)
class Expectation:
    """What one E-step yields: the log-likelihood, and each component's weight and summary."""

    loglik: float
    counts: Floats
    summaries: tuple[Any, ...]

    def __add__(self, other: "Expectation") -> "Expectation":
        summaries = tuple(a + b for a, b in zip(self.summaries, other.summaries, strict=True))
        return Expectation(self.loglik + other.loglik, self.counts + other.counts, summaries)


@dataclass(frozen=True, eq=False)
class EM:
    """The constraints and priors, which are the same for every component."""

    covariance: str = "full"
    fixed: Params = field(default_factory=dict)
    conjugate: Any = None  # a prior that acts as imaginary rows
    on_centre: Any = None  # a normal prior on the centre alone
    on_weights: Dirichlet | None = None

    def expect(self, mixture: Mixture, data: Matrix) -> Expectation:
        """The E-step, in one pass."""
        quadratic = (
            None if data.counts.has_missing else gaussian_step.QuadraticStep.suited_to(mixture)
        )
        if quadratic is not None:
            sums = data.total(quadratic.summarize, quadratic.block_cells)
            return Expectation(*quadratic.expectation(sums))
        return data.total(partial(_expect, mixture), 4 * BLOCK_CELLS // (len(mixture.weights) + 3))

    def log_prior(self, mixture: Mixture) -> float:
        """The log prior density."""
        total = 0.0
        if self.on_weights is not None:
            total = self.on_weights._joint_log_density(*mixture.weights)
        for part in mixture.components:
            if isinstance(self.conjugate, Dirichlet):
                total += self.conjugate._joint_log_density(*part.probs)
            elif self.conjugate is not None:
                total += self.conjugate.logpdf([getattr(part, name) for name in part._roles])
            if self.on_centre is not None:
                total += self.on_centre.logpdf(part._mahalanobis.centre)
        return float(total)

    def maximise(self, mixture: Mixture, seen: Expectation) -> list[Params]:
        """The M-step: the coordinates of each component, and last the weights."""
        counts, summaries = self._with_priors(seen)
        found = []
        for part, summary in zip(mixture.components, summaries, strict=True):
            held = {name: part._coordinates()[name] for name in self.fixed if name in part.params}
            if self.on_centre is not None:
                held[part._roles[0]] = self.centre_posterior(part, summary)[0]
            found.append(part._m_step(summary, held) | held)
        if self.covariance == "shared" and "cov" not in self.fixed:
            shares = np.array([summary.weight for summary in summaries])
            pooled = np.tensordot(shares / shares.sum(), [each["cov"] for each in found], 1)
            found = [each | {"cov": pooled} for each in found]
        elif self.covariance != "full" and "cov" not in self.fixed:
            found = [each | {"cov": self.restricted(each["cov"])} for each in found]
        weights = mixture.weights if "weights" in self.fixed else counts / counts.sum()
        return [*found, {"weights": weights}]

    def restricted(self, cov: Floats) -> Floats:
        """The nearest covariance of the allowed form."""
        if self.covariance == "spherical":
            return np.asarray(np.eye(len(cov)) * cov.diagonal().mean())
        return np.diag(cov.diagonal()) if self.covariance == "diagonal" else cov

    def centre_posterior(self, part: Any, summary: Any) -> tuple[Floats, Floats]:
        """The mean and covariance of a centre under its normal prior, given the matrix."""
        from_data = part._mahalanobis.precision * summary.moments.weight[0]
        prior = self.on_centre
        cov = np.linalg.inv(from_data + prior._mahalanobis.precision)
        return prior.mean + cov @ from_data @ (summary.moments.mean - prior.mean), (cov + cov.T) / 2

    def score(self, mixture: Mixture, data: Matrix) -> list[Params]:
        """The slopes of the objective, laid out like `maximise`."""
        counts, summaries = self._with_priors(self.expect(mixture, data))
        prior = self.on_centre
        slopes = []
        for part, summary in zip(mixture.components, summaries, strict=True):
            slope = part._score(summary)
            if prior is not None:
                pull = prior._mahalanobis.precision @ (prior.mean - part._mahalanobis.centre)
                slope[part._roles[0]] += pull
            slopes.append(slope)
        return [*slopes, {"weights": counts / mixture.weights}]

    def directions(self, mixture: Mixture) -> Iterator[Direction]:
        """One direction per free parameter."""
        everyone = range(len(mixture.weights))
        for k, part in enumerate(mixture.components):
            for name, move in part._directions():
                if name in self.fixed:
                    continue
                if name != "cov" or self.covariance == "full":
                    yield [(k, name, move)]
                elif self.covariance == "shared" and k == 0:
                    yield [(each, name, move) for each in everyone]
            if self.covariance in ("diagonal", "spherical") and "cov" not in self.fixed:
                moves = [part.cov] if self.covariance == "spherical" else map(np.diag, part.cov)
                yield from ([(k, "cov", move)] for move in moves)
        if "weights" not in self.fixed:
            yield from ([(-1, "weights", move)] for move in simplex_directions(mixture.weights))

    def parameter_count(self, mixture: Mixture) -> int:
        """How many numbers are estimated. One that ends on a boundary counts too."""
        d, k = mixture.dimension, len(mixture.weights)
        matrix = {"diagonal": d, "spherical": 1}.get(self.covariance, d * (d + 1) / 2)
        sizes = {
            "df": 1,
            "probs": d - 1,
            "scale": matrix,
            "cov": matrix / k if self.covariance == "shared" else matrix,
        }
        own = [
            sizes.get(name, d)
            for part in mixture.components
            for name in part.params
            if name not in self.fixed
        ]
        return round(sum(own)) + (0 if "weights" in self.fixed else k - 1)

    def run(
        self, start: Mixture, data: Matrix, evaluations: int = 3000, tolerance: float = 1e-6
    ) -> tuple[Mixture, Solution]:
        """Accelerated EM from one start. A start whose component collapses ends at -infinity."""

        def step(point: Floats) -> tuple[float, Floats, Floats] | None:
            try:
                mixture = rebuilt(start, point)
            except ValueError:
                return None
            seen = self.expect(mixture, data)
            image = vector(self.maximise(mixture, seen))
            value = seen.loglik + self.log_prior(mixture)
            if not np.isfinite(value + image.sum()):
                return None
            units = [part._units() for part in mixture.components]
            return value, image, vector([*units, {"weights": np.sqrt(mixture.weights)}])

        found = anderson_accelerate(step, vector(coordinates(start)), evaluations, tolerance)
        reached = rebuilt(start, found.point[0]) if found.value[0] > -np.inf else start
        return reached, found

    def _with_priors(self, seen: Expectation) -> tuple[Floats, Sequence[Any]]:
        counts = seen.counts + (0 if self.on_weights is None else self.on_weights.values - 1)
        if self.conjugate is None:
            return counts, seen.summaries
        return counts, [each + self.conjugate._as_data() for each in seen.summaries]


def coordinates(mixture: Mixture) -> list[Params]:
    """Each component's coordinates, and last the weights."""
    return [*(part._coordinates() for part in mixture.components), {"weights": mixture.weights}]


def vector(parts: list[Params]) -> Floats:
    """Coordinates as one flat vector."""
    return np.concatenate([np.ravel(value) for part in parts for value in part.values()])


def unflattened(like: Mixture, flat: Floats) -> list[Params]:
    """A flat vector in the layout of `coordinates`."""
    parts, at = coordinates(like), 0
    for part in parts:
        for name, value in part.items():
            end = at + np.size(value)
            part[name] = flat[at:end].reshape(np.shape(value))[()]
            at = end
    return parts


def spread_out(like: Mixture, direction: Direction) -> Floats:
    """A direction as a flat vector."""
    parts = [{name: 0 * value for name, value in part.items()} for part in coordinates(like)]
    for k, name, move in direction:
        parts[k][name] = move
    return vector(parts)


def rebuilt(like: Mixture, flat: Floats) -> Mixture:
    """The mixture at a flat vector. It raises ValueError where there is none."""
    *parts, last = unflattened(like, flat)
    components = [old._at(new) for old, new in zip(like.components, parts, strict=True)]
    return Mixture(components, last["weights"])


def _expect(mixture: Mixture, columns: Floats, weights: Floats) -> Expectation:
    logs, summarisers = zip(*(part._e_step(columns) for part in mixture.components), strict=True)
    shares = np.array(mixture.weighted(logs))
    loglik = gaussian_step.share_out(shares, weights)
    summaries = [summarize(share) for summarize, share in zip(summarisers, shares, strict=True)]
    return Expectation(loglik, shares.sum(axis=1), tuple(summaries))
