"""The exact Hessian of Dirichlets or multinomials, or their mixtures (Louis, 1982)."""

import numpy as np

from likeliest._data.matrix import Matrix
from likeliest._numerics.arrays import Floats
from likeliest.distributions.mixture import Mixture
from likeliest.fitting.multivariate import em
from likeliest.fitting.multivariate.gaussian_step import to_responsibilities


def sums_hessian(mixture: Mixture, constraints: em.EM, data: Matrix, basis: Floats) -> Floats:
    """Of the objective, along the rows of `basis`, which are laid out as by `em.vector`."""
    parts, size = mixture.components, basis.shape[1]
    # Each component's one vector of parameters, and then its weight.
    places = np.c_[np.arange(size - len(parts)).reshape(len(parts), -1), size - len(parts) : size]

    def spread(columns: Floats, weights: Floats) -> Floats:
        """That of the rows' scores over the components."""
        shares = np.array(mixture._weighted([part._e_step(columns)[0] for part in parts]))
        to_responsibilities(shares, ones := np.ones(len(weights)))
        within, means = np.zeros((size, size)), np.empty((size, len(weights)))
        for part, weight, share, own in zip(parts, mixture.weights, shares, places, strict=True):
            scores = np.vstack([part._scores(columns), ones / weight]) * np.sqrt(share * weights)
            within[np.ix_(own, own)] = scores @ scores.T
            means[own] = scores * np.sqrt(share)
        return within - means @ means.T

    hessian = data.total(spread) if len(parts) > 1 else np.zeros((size, size))
    counts, summaries = constraints.with_priors(constraints.e_step(mixture, data))
    for part, summary, own in zip(parts, summaries, places[:, :-1], strict=True):
        hessian[np.ix_(own, own)] += part._hessian(summary)
    hessian[places[:, -1], places[:, -1]] -= counts / mixture.weights**2
    return np.asarray(basis @ hessian @ basis.T)
