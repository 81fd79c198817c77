"""Starts for a mixture of one variable: each component is fitted to a stretch of the values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Mask, Real, ones_unless
from likeliest._numerics.rows import Rows
from likeliest._optimize.newton import newton
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import local_maximize, pick
from likeliest.fitting.search.starts import rough_estimate

Stretch = Callable[[Rows], Mask]  # which of the values a component starts from

# The width and the lower end of each stretch of quantiles on which a component may be inserted.
_WINDOWS = [(1 / n, low) for n in (4, 8) for low in np.arange(2 * n - 1) / (2 * n)]
_FEW_ROWS = 60  # below this, a narrow stretch holds only values that are close by chance


def mixture_starts(objective: SampleObjective, count: int, seed: int) -> list[Params]:
    """The first start has even stretches of the sorted values, and the others random ones."""
    family: Any = objective.family
    size = len(family.parts)
    rng = np.random.default_rng(seed)
    values = objective.sample.imputed_values()
    told_apart = len(set(family.parts)) > 1 or objective.fixed or objective.prior
    even = np.full(size, 1 / size)
    starts = []
    for attempt in range(count):
        shares = rng.dirichlet(np.full(size, 1.5)) * 0.9 + 0.1 / size if attempt else even
        edges = np.append(0, shares.cumsum())
        places = rng.permutation(size) if attempt and told_apart else range(size)
        around_centres = attempt % 3 == 1
        # Every third start has one wide component, for outliers and for mixtures of scales.
        wide = rng.integers(size) if attempt % 3 == 2 else None
        components, weights = [], []
        for k, (part, place) in enumerate(zip(family.parts, places, strict=True)):
            stretch: Stretch
            if k == wide:
                stretch = _everything
            elif around_centres:
                stretch = partial(_nearest_to_centre, place, size, seed + attempt)
            else:
                stretch = partial(_between_quantiles, edges[place : place + 2])
            components.append(_component(part, family.own(objective.fixed, k), values, stretch))
            share = even[place] if around_centres else shares[place]
            weights.append(np.full(objective.sample.size, share))
        starts.append(family.join(components, weights))
    return starts


def insertion_starts(objective: SampleObjective, even: Params, count: int) -> list[Params]:
    """The best few ways to add a narrow component to a fit of the others (Verbeek et al., 2003).

    Broad stretches miss a small, tight group inside a wide one, such as wear-out among early
    failures. `even` is a start from which to fit the others.
    """
    family: Any = objective.family
    size, sample = len(family.parts), objective.sample
    weights_held = any(f"share{k + 1}" in objective.fixed for k in range(size))
    few = np.maximum(sample.counts.weight, sample.counts.rows) < _FEW_ROWS
    if not count or size == 1 or weights_held or few.all():
        return []
    batch_indices = np.arange(sample.size)
    values, seen = _located_values(sample)
    trials = []
    for part, k in {part: k for k, part in enumerate(family.parts)}.items():
        components, weights = _without(objective, even, k)
        for width, low in _WINDOWS:
            stretch = partial(_between_quantiles, np.array([low, low + width]))
            components[k] = _component(part, family.own(objective.fixed, k), values, stretch)
            share = 0.7 * width * seen  # the others account for some of the stretch
            shares = [share if j == k else each * (1 - share) for j, each in enumerate(weights)]
            trials.append(family.join(components, shares))
    stacked = {name: np.concatenate([each[name] for each in trials]) for name in even}
    stacked |= {
        name: np.full(len(trials) * sample.size, at) for name, at in objective.fixed.items()
    }
    merits = objective.value(stacked, np.tile(batch_indices, len(trials))).reshape(len(trials), -1)
    # The best of each band of places, or tied values at one place could draw them all.
    places = np.resize([low + width / 2 for width, low in _WINDOWS], len(trials))
    bands = np.array_split(places.argsort(), min(count, len(trials)))
    best = [band[np.fmax(merits[band], -np.inf).argmax(axis=0)] for band in bands]
    chosen = [pick(stacked, rank * sample.size + batch_indices) for rank in best]
    return [{name: np.where(few, even[name], each[name]) for name in even} for each in chosen]


def _without(
    objective: SampleObjective, start: Params, k: int
) -> tuple[list[Params], list[Floats]]:
    """The components and weights of a rough fit in which component k has next to no weight."""
    family: Any = objective.family
    size = len(family.parts)
    share, at = (f"share{k}", 1 - 1e-12) if k == size - 1 else (f"share{k + 1}", 1e-12)
    idle = {share, *(family.numbered(name, k) for name in family.parts[k].parameters())}
    free = [name for name in objective.free if name not in idle or name in family.shared]
    start = start | {share: np.full(objective.sample.size, at)}
    batch_indices = np.arange(objective.sample.size)
    found = local_maximize(
        objective, batch_indices, start, free, partial(newton, evaluations=12)
    ).params
    return [family.own(found, j) for j in range(size)], family._unchecked(found).mixture.weights


def _located_values(sample: Sample) -> tuple[Blocks, Floats]:
    """The values that have two ends, if each target has some, and their share of the rows."""
    assert sample.blocks is not None
    kinds = Censoring.EXACT, Censoring.INTERVAL
    seen = sum(map(sample.counts.weight_of, kinds)) / sample.counts.weight
    if (seen == 0).any():
        return sample.imputed_values(), np.ones(sample.size)
    blocks = [block for block in sample.blocks.blocks if block.kind in kinds]
    return replace(sample, packed=Blocks(blocks, sample.size)).imputed_values(), seen


def _component(part: type[Family], held: Params, values: Blocks, stretch: Stretch) -> Params:
    support = part._support_given(held)
    blocks = [_weighted_towards(stretch, support, block) for block in values.blocks]
    if any(spec.kind == "end" for spec in part.parameters().values()):
        blocks = [_trimmed(block) for block in blocks]
    return rough_estimate(part, replace(values, blocks=blocks), held, support)


def _weighted_towards(stretch: Stretch, support: Domain, block: Block) -> Block:
    """A block with nearly all its weight on one stretch, and none outside the support."""
    rows = block.rows
    possible = support.contains(rows.x)
    weights = possible * np.where(stretch(rows), 1, 1e-9)
    if rows.weights is not None:
        weights = weights * rows.weights
    harmless = np.floor(support.middle) if support.whole else support.middle
    return replace(block, rows=Rows(np.where(possible, rows.x, harmless), weights))


def _trimmed(block: Block) -> Block:
    """An end of the support follows the extreme values whatever their weights, so cut them."""
    rows = block.rows
    low, high = rows.quantiles(1e-5, 1 - 1e-5)
    return replace(block, rows=Rows(np.clip(rows.x, low, high), rows.weights))


def _everything(rows: Rows) -> Mask:
    return np.ones(rows.x.shape, bool)


def _between_quantiles(levels: Floats, rows: Rows) -> Mask:
    low, high = rows.quantiles(*np.clip(levels, 1e-9, 1 - 1e-9))
    return np.asarray((rows.x >= low) & (rows.x <= high))


def _nearest_to_centre(place: int, count: int, seed: int, rows: Rows) -> Mask:
    centres = np.sort(_far_apart(rows, count, seed), axis=0)
    return np.asarray(np.abs(rows.x - centres).argmin(axis=0) == place)


def _far_apart(rows: Rows, count: int, seed: int) -> Real:
    """Centres drawn as in k-means++, which finds small clusters that lie far from the rest."""
    rng, centres = np.random.default_rng(seed), []
    weights = ones_unless(rows.weights, rows.x.shape)
    distance = np.ones(rows.x.shape)
    for level in rng.uniform(0.01, 0.99, count):
        centres += Rows(rows.x, weights * distance).quantiles(level)
        distance = np.min([np.abs(rows.x - centre) for centre in centres], axis=0) ** 2 + 1e-300
    return np.reshape(centres, (count, *rows.x.shape[:-1], 1))
