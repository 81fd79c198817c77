"""Seeded starts for EM in several dimensions."""

import dataclasses
from typing import Any

import numpy as np

from likeliest.distributions.mixture import Mixture
from likeliest.estimation.em import Model
from likeliest.estimation.matrix import Chunk, Matrix
from likeliest.numerics.arrays import Floats, Integers

SUBSAMPLE_ROWS = 5000


def best_starts(
    parts: tuple[Any, ...], model: Model, data: Matrix, tries: int, seed: int
) -> list[Mixture]:
    """Short runs from several clusterings of a subsample: those that survive, best first."""
    some = data.subsample(max(SUBSAMPLE_ROWS, 300 * len(parts)), seed)
    small, rng, runs = Matrix.of(some.x, some.weights), np.random.default_rng(seed), []
    weights = some.weights_of(np.s_[:])
    for attempt in range(tries):
        # Clusters in standard units and in the data's own each find mixtures that the other misses.
        labels = clusters(some.x, weights, len(parts), rng, standardise=attempt % 3 != 2)
        try:
            start = from_clusters(parts, model, some, labels)
        except ValueError:
            continue
        reached, found = model.run(start, small, evaluations=40, tolerance=1e-3)
        if found.value[0] > -np.inf:
            runs.append((found.value[0], reached))
    return [reached for _, reached in sorted(runs, key=lambda run: -run[0])]


def from_clusters(parts: tuple[Any, ...], model: Model, some: Chunk, labels: Integers) -> Mixture:
    """A component per cluster, each with a little of every row so that none is degenerate."""
    weights = some.weights_of(np.s_[:])
    shares = np.where(labels == np.arange(len(parts))[:, None], 1, 1e-2 / len(labels)) * weights
    components = [part.start(some.x.T, share) for part, share in zip(parts, shares, strict=True)]
    if model.covariance != "full":
        pooled = model.restricted(np.mean([part.cov for part in components], axis=0))
        components = [part.at({"mean": part.mean, "cov": pooled}) for part in components]
    return with_fixed(Mixture(components, shares.sum(axis=1) / shares.sum()), model)


def with_fixed(mixture: Mixture, model: Model) -> Mixture:
    """A start that obeys what is fixed."""
    components = [
        dataclasses.replace(
            part, **{name: model.fixed[name] for name in part.params if name in model.fixed}
        )
        for part in mixture.components
    ]
    return Mixture(components, model.fixed.get("weights", mixture.weights))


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
