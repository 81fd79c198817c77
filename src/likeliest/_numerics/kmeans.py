"""Rough clusters of rows, from which mixtures start."""

import numpy as np

from likeliest._numerics.arrays import Floats, Integers


def clusters(
    x: Floats, weights: Floats, count: int, rng: np.random.Generator, standardize: bool = True
) -> Integers:
    """Labels from greedy k-means++ and a few of Lloyd's steps."""
    known = ~np.isnan(x)
    x = np.where(known, x - np.where(known, x, 0).sum(axis=0) / known.sum(axis=0), 0)
    spread = np.sqrt((x * x).mean(axis=0 if standardize else None))
    x = x / np.where(spread > 0, spread, 1)
    # With these two more rows, a squared distance is one product.
    lifted = np.vstack([x.T, np.ones(len(x)), np.vecdot(x, x)])

    def distances(centres: Floats) -> Floats:
        factors = np.ones((len(centres), len(lifted)))
        factors[:, :-2] = -2 * centres
        factors[:, -2] = np.vecdot(centres, centres)
        squares: Floats = np.maximum(factors @ lifted, 1e-12)
        return squares

    chosen: list[int] = []
    nearest = np.full(len(x), 1e12)
    for _ in range(count):
        reached = (weights * nearest).cumsum()
        offers = reached.searchsorted(rng.random(3) * reached[-1], "right")
        after = np.minimum(nearest, distances(x[offers]))
        best = (after @ weights).argmin() if chosen else 0
        chosen.append(offers[best])
        nearest = after[best]
    centres = x[chosen]
    for _ in range(6):
        labels: Integers = distances(centres).argmin(axis=0)
        members = (labels == np.arange(count)[:, None]) * weights
        centres = members @ x / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    return labels
