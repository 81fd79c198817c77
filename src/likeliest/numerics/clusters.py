"""Rough clusters of rows, from which mixtures start."""

import numpy as np

from likeliest.numerics.arrays import Floats, Integers


def clusters(
    x: Floats, weights: Floats, count: int, rng: np.random.Generator, standardise: bool = True
) -> Integers:
    """Labels from greedy k-means++ and a few of Lloyd's steps."""
    x = np.nan_to_num(x - np.nan_to_num(np.nansum(x, axis=0) / (~np.isnan(x)).sum(axis=0)))
    spread = np.sqrt((x * x).mean(axis=0 if standardise else None))
    x = x / np.where(spread > 0, spread, 1)
    norms = (x * x).sum(axis=1)

    def distances(centres: Floats) -> Floats:
        squares: Floats = np.maximum(
            norms - 2 * centres @ x.T + (centres * centres).sum(axis=1)[:, None], 1e-12
        )
        return squares

    chosen: list[int] = []
    nearest = np.full(len(x), 1e12)
    for _ in range(count):
        offers = rng.choice(len(x), 3, p=weights * nearest / (weights @ nearest))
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
