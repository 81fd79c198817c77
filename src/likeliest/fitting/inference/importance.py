"""The posterior of any fit with a prior, by adaptive importance sampling.

Points of a Sobol sequence go through a Student t proposal on the log or logit scale of each
parameter. The proposal takes the weighted mean and covariance of its own points until the weights
are even (Oh and Berger, 1992). The mean weight is the evidence.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet
from likeliest._numerics.runner import blas_on_one_thread
from likeliest._progress import progress
from likeliest.distributions.domains import Domain
from likeliest.distributions.families.student_t import StudentT
from likeliest.distributions.family import Family, Params
from likeliest.distributions.mixture_family import MixtureFamily
from likeliest.fitting.inference.cubic import with_cubic
from likeliest.fitting.likelihood.objective import Objective
from likeliest.fitting.search.local import Estimates

_AXIS = StudentT(df=4, loc=0, scale=1)  # its tails outlast those of any posterior on these scales
_MOST_ROUNDS = 25
_MOST_POINTS = 1 << 16
_LEAST_EFFECTIVE = 100
_MANY_ROWS = 2000
_APART = 20  # standard errors between labelings, from which neither has a say at the other
_MOST_LABELINGS = 720  # of a mixture's components


@dataclass(frozen=True, eq=False)
class ImportanceSample:
    """Parameters from a posterior, also as `links` on their unbounded scales."""

    params: Params
    links: Floats
    log_weights: Floats
    again: Callable[[int, np.random.Generator], "ImportanceSample"]  # from the same proposal

    @cached
    def weights(self) -> Floats:
        """Scaled to sum to 1."""
        return np.asarray(special.softmax(self.log_weights))

    @property
    def log_integral(self) -> float:
        """Of likelihood times prior."""
        return float(special.logsumexp(self.log_weights) - np.log(len(self.log_weights)))

    @property
    def effective_size(self) -> float:
        """The number of independent draws that would be as informative (Kish, 1965)."""
        return float(1 / (self.weights @ self.weights))

    def resampled(self, count: int, rng: np.random.Generator) -> Params:
        """Draws of equal weight, from new points that outnumber them (Rubin, 1988)."""
        size = np.clip(8 * count, len(self.weights), 16 * len(self.weights))
        pool = self.again(1 << int(size - 1).bit_length(), rng)
        chosen = rng.choice(len(pool.weights), count, p=pool.weights)
        return {name: at[chosen] for name, at in pool.params.items()}


@progress("posterior")
@blas_on_one_thread()  # whose threads would only slow these thin products
def importance_sample(
    objective: Objective, batch_index: int, found: Estimates
) -> ImportanceSample | None:
    """None if the weights stay uneven, as those of an improper posterior do."""
    posterior = _Posterior(objective, batch_index, found)
    if posterior.labelings is None:
        return None
    center, root = posterior.laplace
    # Each point costs a pass, but many rows make a posterior nearly normal, and so easy.
    rows = objective.weight[batch_index]
    size, wanted = 1024, 512 if rows > _MANY_ROWS else 8192 if rows < 100 else 2048
    settled = False
    for _ in range(_MOST_ROUNDS):
        draws = posterior.sample(center, root, size, None)
        if not np.isfinite(draws.log_integral):
            root = 3 * root
            continue
        if settled and (draws.effective_size >= wanted or size == _MOST_POINTS):
            return draws if draws.effective_size >= _LEAST_EFFECTIVE else None
        if any(
            draws.weights @ (np.abs(draws.params[name]) > 1e200) > 0.01 for name in objective.free
        ):
            return None  # only overflow stops its mass from running off to infinity
        before = center, root
        center, root = _moments(draws.links, _tempered(draws.log_weights))
        steps = _whitened(before[1], np.c_[center - before[0], root])
        settled = bool(np.abs(steps - np.eye(len(center), len(center) + 1, 1)).max() < 0.5)
        if settled:
            needed = size * wanted / draws.effective_size
            size = int(np.clip(1 << int(1.2 * needed).bit_length(), size, _MOST_POINTS))
    return None


def _steps(dimension: int, size: int, rng: np.random.Generator) -> Floats:
    from scipy.stats import qmc  # slow to import

    return np.asarray(_AXIS.quantile(qmc.Sobol(dimension, rng=rng).random(size) + 2.0**-31))


@lru_cache(maxsize=4)  # every round of every group takes the same few
def _usual_steps(dimension: int, size: int) -> Floats:
    return _steps(dimension, size, np.random.default_rng(0))


def _tempered(log_weights: Floats) -> Floats:
    """Weights that are flattened until enough points count to estimate a covariance."""
    for power in 0.5 ** np.arange(60):
        weights: Floats = special.softmax(power * log_weights)
        if 1 / (weights @ weights) >= 50:
            break
    return weights


def _moments(links: Floats, weights: Floats) -> tuple[Floats, Floats]:
    center = weights @ links
    gaps = (links - center) * np.sqrt(weights)[:, None]
    root = np.linalg.qr(gaps).R.T  # the Cholesky factor, with no squares to underflow
    return center, root * np.sign(root.diagonal())


def _whitened(root: Floats, gaps: Floats) -> Floats:
    scales = root.diagonal()[:, None]
    return np.asarray(np.linalg.inv(root / scales) @ (gaps / scales))


def allowed_domains(objective: Objective) -> dict[str, Domain]:
    """Where each free parameter may lie, under its family and its prior."""
    domains = {}
    for name in objective.free:
        own = objective.family.parameters()[name].domain
        low, high = objective.bounds.get(name, (own.low, own.high))
        domains[name] = Domain(max(low, own.low), min(high, own.high))
    return domains


class _Posterior:
    """One fit's likelihood times prior, as a density of the parameters' links."""

    def __init__(self, objective: Objective, batch_index: int, found: Estimates) -> None:
        assert objective.prior is not None
        self.objective, self.batch_index, self.found = objective, batch_index, found
        self.prior = objective.prior
        self.likelihood = replace(objective, prior=None)
        self.domains = allowed_domains(objective)
        self.labelings = _labelings(objective)

    @cached
    def laplace(self) -> tuple[Floats, Floats]:
        """The Laplace approximation, from a little inside any bound that the mode lies on."""
        places = [list(self.found.params).index(name) for name in self.domains]
        center, scales = [], []
        for (name, domain), place in zip(self.domains.items(), places, strict=True):
            at, se = self.found.params[name][0], self.found.errors.se[0, place]
            at = at if np.isfinite(at) else domain.middle
            se = np.fmin(se if se > 0 else 0.1 * abs(at) or 0.1, (domain.high - domain.low) / 4)
            if at - domain.low < se / 2:
                at = at + se / 2
            elif domain.high - at < se / 2:
                at = at - se / 2
            center.append(domain.link(at))
            scales.append(se * np.exp(domain.log_link_slope(at)))
        correlation = 0.999 * np.nan_to_num(
            self.found.errors.correlation[0][np.ix_(places, places)]
        )
        np.fill_diagonal(correlation, 1)
        return np.array(center), np.array(scales)[:, None] * np.linalg.cholesky(correlation)

    def sample(
        self, center: Floats, root: Floats, size: int, rng: np.random.Generator | None
    ) -> ImportanceSample:
        """Weighted points of the proposal that has this center and Cholesky factor.

        A mixture's likelihood is the same however its like components are numbered, so each point
        stands for all those labelings, under the prior and the proposal alike (Berkhof, van
        Mechelen and Gelman, 2003).
        """
        steps = _usual_steps(len(center), size) if rng is None else _steps(len(center), size, rng)
        links = center + steps @ root.T
        distribution = self._at(links)
        for_prior, log_copies, for_proposal = self._labelings_that_count(center, root)

        def summed(log_density: Callable[[Family], Real], orders: Integers) -> Floats:
            others = (_relabeled(distribution, order) for order in orders)
            logs = (np.fmax(log_density(it) - _log_weight_volume(it), -np.inf) for it in others)
            return np.asarray(reduce(np.logaddexp, logs))

        log_prior = summed(self._log_prior, for_prior) + log_copies
        log_proposal = summed(partial(self._log_proposal, center=center, root=root), for_proposal)
        loglik = self._loglik(links)
        log_weights = loglik + log_prior - log_proposal
        log_weights[~np.isfinite(log_weights)] = -np.inf
        return ImportanceSample(
            distribution.params, links, log_weights, partial(self.sample, center, root)
        )

    def _at(self, links: Floats) -> Family:
        """The distribution at each row of links."""
        pairs = zip(self.domains.items(), links.T, strict=True)
        free = {name: domain.inverse_link(link) for (name, domain), link in pairs}
        given = {name: np.full(links.shape[:-1], at) for name, at in self.objective.fixed.items()}
        return self.objective.family._unchecked(given | free)

    @cached
    def _loglik(self) -> Callable[[Floats], Floats]:
        def exact(links: Floats) -> Floats:
            batch_indices = np.full(len(links), self.batch_index)
            return self.likelihood.value(self._at(links).params, batch_indices)

        if self.objective.weight[self.batch_index] <= _MANY_ROWS:
            return exact
        center, root = self.laplace
        quick = with_cubic(lambda white: exact(center + white @ root.T), len(center))
        return lambda links: quick(_whitened(root, (links - center).T).T)

    def _labelings_that_count(
        self, center: Floats, root: Floats
    ) -> tuple[Integers, float, Integers]:
        """Those to sum the prior over, the log of how many each stands for, and the proposal's."""
        orders = np.array(self.labelings)
        if len(orders) == 1:
            return orders, 0.0, orders
        every = _relabeled(self._at(center), orders.T)
        near = ~(np.linalg.norm(self._white(every, center, root), axis=0) > _APART)
        priors = self._log_prior(every) - _log_weight_volume(every)
        if np.ptp(priors) < 1e-9 and not self.objective.bounds:  # it takes the components alike
            return orders[:1], np.log(len(orders)), orders[near]
        return orders, 0.0, orders[near]

    def _log_prior(self, distribution: Family) -> Real:
        """The prior as a density of the family's own parameters, and not of those it names."""
        total = self.prior.log_density(distribution)
        for name in distribution._aliases.keys() & set(self.prior.names):
            convert = distribution._aliases[name][1]
            total = total - np.log(
                np.abs(convert(Jet.variable(distribution._parameter(name), 0)).first[0])
            )
        return total + _log_weight_volume(distribution) if "weight1" in self.prior.names else total

    def _log_proposal(self, distribution: Family, center: Floats, root: Floats) -> Real:
        white, domains = self._white(distribution, center, root), self.domains.items()
        log_slopes = sum(it.log_link_slope(distribution._parameter(name)) for name, it in domains)
        return _AXIS.logpdf(white).sum(axis=0) - np.log(root.diagonal()).sum() + log_slopes

    def _white(self, distribution: Family, center: Floats, root: Floats) -> Floats:
        links = [it.link(distribution._parameter(name)) for name, it in self.domains.items()]
        return _whitened(root, np.array(links) - center[:, None])


def _relabeled(distribution: Family, order: Integers) -> Family:
    """Many mixtures in one order of their components, or one in many: [component, order]."""
    if not isinstance(distribution, MixtureFamily):
        return distribution
    mixture = distribution.mixture
    own = [part.params for part in mixture.components]

    def of_component(k: Any, name: str) -> Real:
        return np.array([own[j][name] for j in k]) if np.ndim(k) else own[k][name]

    components = [{it: of_component(k, it) for it in own[i]} for i, k in enumerate(order)]
    weights = list(np.array(mixture.weights)[order])
    return distribution._unchecked(distribution.join(components, weights))


def _log_weight_volume(distribution: Family) -> Real:
    """The log Jacobian of a mixture's weights by its shares."""
    if not isinstance(distribution, MixtureFamily):
        return 0.0
    weights = distribution.mixture.weights
    return sum(np.log(sum(weights[k:])) for k in range(1, len(weights) - 1))


def _labelings(objective: Objective) -> list[tuple[int, ...]] | None:
    """The orders of a mixture's components that leave its likelihood as it is. None: too many."""
    family = objective.family
    if not issubclass(family, MixtureFamily):
        return [()]
    places = range(len(family.parts))
    kinds: list[tuple[object, ...]] = [
        (family.parts[k], *family.own(objective.fixed, k).items()) for k in places
    ]
    if "share1" in objective.fixed:
        shares = dict.fromkeys(family.parameters(), 0.5) | objective.fixed
        weights = [round(each, 12) for each in family._unchecked(shares).mixture.weights]
        kinds = [(*kind, weight) for kind, weight in zip(kinds, weights, strict=True)]
    alike = [[k for k in places if kinds[k] == kind] for kind in dict.fromkeys(kinds)]
    if math.prod(math.factorial(len(each)) for each in alike) > _MOST_LABELINGS:
        return None
    back = np.argsort(np.concatenate(alike))
    shuffles = itertools.product(*map(itertools.permutations, alike))
    return [tuple(np.concatenate(shuffle)[back].tolist()) for shuffle in shuffles]
