"""Seeded starts for EM in several dimensions."""

import dataclasses
from typing import Any

import numpy as np

from likeliest._data.matrix import Chunk, Matrix
from likeliest._numerics.arrays import Integers
from likeliest._numerics.kmeans import clusters
from likeliest._progress import tracked
from likeliest.distributions.mixture import Mixture
from likeliest.fitting.components import best_first
from likeliest.fitting.multivariate.em import EM

SUBSAMPLE_ROWS = 5000


def best_starts(
    parts: tuple[Any, ...], constraints: EM, data: Matrix, tries: int, seed: int
) -> list[Mixture]:
    """Short runs from several clusterings of a subsample: those that survive, best first."""
    some = data.subsample(max(SUBSAMPLE_ROWS, 300 * len(parts)), seed)
    small = Matrix.of(some.x, some.weights)
    rng = np.random.default_rng(seed)
    runs, values = [], []
    weights = some.weights_of(np.s_[:])
    for attempt in tracked(range(tries), "starts"):
        # Clusters in standard units and in the data's own each find mixtures that the other misses.
        labels = clusters(some.x, weights, len(parts), rng, standardize=attempt % 3 != 2)
        try:
            start = from_clusters(parts, constraints, some, labels)
        except ValueError:
            continue
        reached, found = constraints.run(start, small, evaluations=40, tolerance=1e-3)
        runs.append(reached)
        values.append(found.value[0])
    rounds = best_first(np.reshape(values, (-1, 1)), solved=np.zeros(1, bool))
    return [runs[index] for (index,) in rounds]


def from_clusters(
    parts: tuple[Any, ...], constraints: EM, some: Chunk, labels: Integers
) -> Mixture:
    """A component per cluster, each with a little of every row so that none is degenerate."""
    weights = some.weights_of(np.s_[:])
    shares = np.where(labels == np.arange(len(parts))[:, None], 1, 1e-2 / len(labels)) * weights
    components = [part.start(some.x.T, share) for part, share in zip(parts, shares, strict=True)]
    if constraints.covariance != "full":
        pooled = constraints.restricted(np.mean([part.cov for part in components], axis=0))
        components = [part._start_at(part.mean, pooled) for part in components]
    return with_fixed(Mixture(components, shares.sum(axis=1) / shares.sum()), constraints)


def with_fixed(mixture: Mixture, constraints: EM) -> Mixture:
    """A start that obeys what is fixed."""
    fixed = constraints.fixed
    components = []
    for part in mixture.components:
        held = {name: fixed[name] for name in part.params if name in fixed}
        components.append(dataclasses.replace(part, **held))
    return Mixture(components, fixed.get("weights", mixture.weights))
