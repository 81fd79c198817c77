"""Rough clusters of rows, from which mixtures start."""

import numpy as np

from likeliest._numerics.arrays import Floats, Integers


def clusters(
    x: Floats, weights: Floats, count: int, rng: np.random.Generator, standardize: bool = True
) -> Integers:
    """Labels from greedy k-means++ (Arthur and Vassilvitskii, 2007) and a few of Lloyd's steps."""
    known = ~np.isnan(x)
    x = np.where(known, x - np.where(known, x, 0).sum(axis=0) / known.sum(axis=0), 0)
    spread = np.sqrt((x * x).mean(axis=0 if standardize else None))
    x = x / np.where(spread > 0, spread, 1)
    # With these two more rows, a squared distance is one product.
    augmented = np.vstack([x.T, np.ones(len(x)), np.vecdot(x, x)])

    def distances(centers: Floats) -> Floats:
        factors = np.ones((len(centers), len(augmented)))
        factors[:, :-2] = -2 * centers
        factors[:, -2] = np.vecdot(centers, centers)
        squares: Floats = np.maximum(factors @ augmented, 1e-12)
        return squares

    chosen: list[int] = []
    nearest = np.full(len(x), 1e12)
    for _ in range(count):
        reached = (weights * nearest).cumsum()
        candidates = reached.searchsorted(rng.random(3) * reached[-1], "right")
        after = np.minimum(nearest, distances(x[candidates]))
        best = (after @ weights).argmin() if chosen else 0
        chosen.append(candidates[best])
        nearest = after[best]
    centers = x[chosen]
    for _ in range(6):
        labels: Integers = distances(centers).argmin(axis=0)
        members = (labels == np.arange(count)[:, None]) * weights
        centers = members @ x / np.maximum(members.sum(axis=1, keepdims=True), 1e-300)
    return labels
