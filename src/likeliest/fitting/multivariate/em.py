"""EM for mixtures of multivariate families. A single family is a mixture of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from likeliest._data.matrix import Matrix
from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.runner import BLOCK_CELLS
from likeliest._optimize.anderson import anderson_accelerate
from likeliest._optimize.problem import Solution
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.family import Params
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.multivariate import simplex_directions
from likeliest.fitting.likelihood import conjugate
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
    conjugate: Any = None  # a prior that acts as pseudo-observations
    on_center: Any = None  # a normal prior on the center alone
    on_weights: Dirichlet | None = None

    def e_step(self, mixture: Mixture, data: Matrix) -> Expectation:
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
            if self.on_center is not None:
                total += self.on_center.logpdf(part._mahalanobis.center)
        return float(total)

    def m_step(self, mixture: Mixture, seen: Expectation) -> list[Params]:
        """The M-step: the coordinates of each component, and last the weights."""
        counts, summaries = self.with_priors(seen)
        found = []
        for part, summary in zip(mixture.components, summaries, strict=True):
            held = {name: part._coordinates()[name] for name in self.fixed if name in part.params}
            if self.on_center is not None:
                held[part._roles[0]] = self._center_mode(part, summary)
            found.append(part._m_step(summary, held) | held)
        if matrix := self._constrained(mixture):
            matrices = [each[matrix] for each in found]
            if self.covariance == "shared":
                shares = np.array([summary.weight for summary in summaries])
                matrices = [np.tensordot(shares / shares.sum(), matrices, 1)] * len(found)
            for each, cov in zip(found, matrices, strict=True):
                each[matrix] = self.restricted(cov)
        weights = mixture.weights if "weights" in self.fixed else counts / counts.sum()
        return [*found, {"weights": weights}]

    def restricted(self, cov: Floats) -> Floats:
        """The nearest covariance of the allowed form."""
        if self.covariance == "spherical":
            return np.asarray(np.eye(len(cov)) * cov.diagonal().mean())
        return np.diag(cov.diagonal()) if self.covariance == "diagonal" else cov

    def directions(self, mixture: Mixture) -> Iterator[Direction]:
        """One direction per free parameter."""
        everyone, matrix = range(len(mixture.weights)), self._constrained(mixture)
        for k, part in enumerate(mixture.components):
            for name, move in part._directions():
                if name not in self.fixed and name != matrix:
                    yield [(k, name, move)]
                elif name == matrix and self.covariance == "shared" and k == 0:
                    yield [(each, name, move) for each in everyone]
            if matrix and self.covariance != "shared":
                cov = part.params[matrix]
                moves = [cov] if self.covariance == "spherical" else map(np.diag, cov)
                yield from ([(k, matrix, move)] for move in moves)
        if "weights" not in self.fixed:
            yield from ([(-1, "weights", move)] for move in simplex_directions(mixture.weights))

    def parameter_count(self, mixture: Mixture) -> int:
        """How many numbers are estimated. One that ends on a boundary counts too."""
        count, matrix = len(mixture.weights), self._constrained(mixture)
        total = 0 if "weights" in self.fixed else count - 1
        for part in mixture.components:
            free = part.params.keys() - self.fixed.keys() - {matrix}
            total += sum(map(part._parameter_count, free))
        if matrix and self.covariance == "shared":
            total += mixture.components[0]._parameter_count(matrix)
        elif matrix:
            total += count * (mixture.dimension if self.covariance == "diagonal" else 1)
        return total

    def run(
        self, start: Mixture, data: Matrix, evaluations: int = 3000, tolerance: float = 1e-6
    ) -> tuple[Mixture, Solution]:
        """Accelerated EM from one start. A start whose component collapses ends at -infinity."""

        def step(point: Floats) -> tuple[float, Floats, Floats] | None:
            try:
                mixture = rebuilt(start, point)
            except ValueError:
                return None
            seen = self.e_step(mixture, data)
            image = vector(self.m_step(mixture, seen))
            value = seen.loglik + self.log_prior(mixture)
            if not np.isfinite(value + image.sum()):
                return None
            units = [part._units() for part in mixture.components]
            return value, image, vector([*units, {"weights": np.sqrt(mixture.weights)}])

        found = anderson_accelerate(step, vector(coordinates(start)), evaluations, tolerance)
        reached = rebuilt(start, found.point[0]) if found.value[0] > -np.inf else start
        return reached, found

    def _constrained(self, mixture: Mixture) -> str | None:
        """The name of the matrix, if it is estimated in a form other than "full"."""
        name: str | None = mixture.components[0]._covariance
        return None if self.covariance == "full" or name in self.fixed else name

    def _center_mode(self, part: Any, summary: Any) -> Real:
        """The mode of a center under its normal prior, given the matrix."""
        known = {"cov": part.params[part._roles[1]]}
        return conjugate.update(MultivariateNormal, "mean", self.on_center, summary, known).mean

    def with_priors(self, seen: Expectation) -> tuple[Floats, Sequence[Any]]:
        """The components' weights and summaries, with the rows that priors stand for."""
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


def unflattened(like: Mixture, flat: Floats | Integers) -> list[Params]:
    """A flat vector in the layout of `coordinates`."""
    parts, at = coordinates(like), 0
    for part in parts:
        for name, value in part.items():
            end = at + np.size(value)
            part[name] = flat[at:end].reshape(np.shape(value))[()]
            at = end
    return parts


def direction_vector(like: Mixture, direction: Direction) -> Floats:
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
    logs, summarizers = zip(*(part._e_step(columns) for part in mixture.components), strict=True)
    shares = np.array(mixture._weighted(logs))
    loglik = gaussian_step.to_responsibilities(shares, weights)
    summaries = [summarize(share) for summarize, share in zip(summarizers, shares, strict=True)]
    return Expectation(loglik, shares.sum(axis=1), tuple(summaries))
