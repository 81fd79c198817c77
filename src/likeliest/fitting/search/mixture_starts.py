"""Starts for a mixture of one variable: each component is fitted to a range of the values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, ones_unless
from likeliest._numerics.kmeans import clusters
from likeliest._numerics.rows import Rows
from likeliest.distributions.family import Family, Params
from likeliest.fitting.likelihood.mixture import MixtureObjective
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.search.local import pick
from likeliest.fitting.search.mixture_em import short_run
from likeliest.fitting.search.starts import rough_estimate

# The width and the lower end of each range of quantiles on which a component may be inserted.
_WIDTHS, _LOWS = np.array([(1 / n, i / (2 * n)) for n in (4, 8) for i in range(2 * n - 1)]).T
_FEW_ROWS = 60  # below this, a narrow range holds only values that are close by chance


def mixture_starts(objective: MixtureObjective, count: int, seed: int) -> list[Params]:
    """The first start splits the sorted values evenly. Others do so at random, or by k-means."""
    family: Any = objective.family
    size, values = len(family.parts), objective.sample.imputed_values()
    rng = np.random.default_rng(seed)
    told_apart = len(set(family.parts)) > 1 or objective.fixed or objective.prior
    alike: dict[Any, list[int]] = {}
    for k, part in enumerate(family.parts):
        alike.setdefault((part, *family.own(objective.fixed, k).items()), []).append(k)
    starts = []
    for attempt in range(count):
        if attempt % 3 == 1:
            low, high, weights = _cluster_ranges(values, size, seed + attempt)
        else:
            shares = rng.dirichlet(np.full(size, 1.5)) if attempt else np.full(size, 1 / size)
            shares = 0.9 * shares + 0.1 / size
            places = rng.permutation(size) if attempt and told_apart else np.arange(size)
            above = shares.cumsum()[places]
            low, high = _quantile_ranges(values, above - shares[places], above)
            weights = np.outer(shares[places], np.ones(values.size))
        if attempt % 3 == 2:  # one wide component, for outliers and for mixtures of scales
            wide = rng.integers(size)
            low[wide], high[wide] = -np.inf, np.inf
        components: list[Params] = [{}] * size
        for (part, *held), some in alike.items():
            fitted = _fitted_to_ranges(part, dict(held), values, low[some], high[some])
            for i, k in enumerate(some):
                components[k] = pick(fitted, i)
        starts.append(family.join(components, list(weights)))
    return starts


def insertion_starts(objective: MixtureObjective, even: Params, count: int) -> list[Params]:
    """The best few ways to add a narrow component to a fit of the others (Verbeek et al., 2003).

    Broad ranges miss a small, tight group inside a wide one, such as wear-out among early
    failures. `even` is a start from which to fit the others.
    """
    family: Any = objective.family
    size, sample = len(family.parts), objective.sample
    weights_held = any(f"share{k + 1}" in objective.fixed for k in range(size))
    few = np.maximum(sample.counts.weight, sample.counts.rows) < _FEW_ROWS
    if not count or size == 1 or weights_held or few.all():
        return []
    values, seen = _located_values(sample)
    ranges = _quantile_ranges(values, _LOWS, _LOWS + _WIDTHS)
    share = 0.7 * np.outer(_WIDTHS, seen)  # the others account for some of the range
    trials = []
    for part, k in {part: k for k, part in enumerate(family.parts)}.items():
        components, weights = _without(objective, even, k)
        components[k] = _fitted_to_ranges(part, family.own(objective.fixed, k), values, *ranges)
        shares = [share if j == k else each * (1 - share) for j, each in enumerate(weights)]
        trials.append(family.join(components, shares) | objective.fixed)
    stacked = {
        name: np.ravel([np.broadcast_to(each[name], share.shape) for each in trials])
        for name in even
    }
    batch_indices = np.arange(sample.size)
    places = np.tile(_LOWS + _WIDTHS / 2, len(trials))
    merits = objective.value(stacked, np.tile(batch_indices, len(places))).reshape(len(places), -1)
    # The best of each band of places, or tied values at one place could draw them all.
    bands = np.array_split(places.argsort(), min(count, len(places)))
    best = [band[np.fmax(merits[band], -np.inf).argmax(axis=0)] for band in bands]
    chosen = [pick(stacked, rank * sample.size + batch_indices) for rank in best]
    return [{name: np.where(few, even[name], each[name]) for name in even} for each in chosen]


def _without(
    objective: MixtureObjective, start: Params, k: int
) -> tuple[list[Params], list[Floats]]:
    """The components and weights of a rough fit in which component k has next to no weight."""
    family: Any = objective.family
    size = len(family.parts)
    share, at = (f"share{k}", 1 - 1e-12) if k == size - 1 else (f"share{k + 1}", 1e-12)
    idle = {share, *(family.numbered(name, k) for name in family.parts[k].parameters())}
    free = tuple(name for name in objective.free if name not in idle or name in family.shared)
    start = start | {share: np.full(objective.sample.size, at)}
    found, _, _ = short_run(objective, np.arange(objective.sample.size), start, free)
    return [family.own(found, j) for j in range(size)], family._unchecked(found).mixture.weights


def _located_values(sample: Sample) -> tuple[Blocks, Floats]:
    """The values that have two ends, if each group has some, and their share of the rows."""
    assert sample.blocks is not None
    kinds = Censoring.EXACT, Censoring.INTERVAL
    seen = sum(map(sample.counts.weight_of, kinds)) / sample.counts.weight
    if (seen == 0).any():
        return sample.imputed_values(), np.ones(sample.size)
    blocks = [block for block in sample.blocks.blocks if block.kind in kinds]
    return replace(sample, packed=Blocks(blocks, sample.size)).imputed_values(), seen


def _quantile_ranges(values: Blocks, lower: Floats, upper: Floats) -> Floats:
    """The least and the greatest value between each pair of levels, as [end, range, group]."""

    def ends(x: Floats, weights: Floats) -> Floats:
        order = x.argsort()
        reached = weights[order].cumsum() / weights.sum()
        places = reached.searchsorted([lower + 1e-9, upper - 1e-9])
        return np.asarray(x[order[places]])

    return _by_group(values, ends, (2, len(lower)))


def _cluster_ranges(values: Blocks, count: int, seed: int) -> Floats:
    """The ends and weights of clusters by k-means++, which finds small ones far from the rest."""

    def ends(x: Floats, weights: Floats) -> Floats:
        labels = clusters(x[:, None], weights, count, np.random.default_rng(seed))
        low, high = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(low, labels, x)
        np.maximum.at(high, labels, x)
        shares = np.bincount(labels, weights, count) / weights.sum()
        return np.array([low, high, 0.9 * shares + 0.1 / count])

    return _by_group(values, ends, (3, count))


def _by_group(
    values: Blocks, measure: Callable[[Floats, Floats], Floats], shape: tuple[int, int]
) -> Floats:
    """A measure of each group's values and weights, with the groups along the last axis."""
    found = np.full((*shape, values.size), np.nan)
    for block in values.blocks:
        lines = np.atleast_2d(block.rows.x, ones_unless(block.rows.weights, block.rows.x.shape))
        for group, x, weights in zip(np.atleast_1d(block.batch_indices), *lines, strict=True):
            found[..., group] = measure(x, weights)
    return found


def _fitted_to_ranges(
    part: type[Family], held: Params, values: Blocks, low: Floats, high: Floats
) -> Params:
    """Rough estimates, each with nearly all the weight on one range, as [range, group]."""
    support = part._support_given(held)
    harmless = np.floor(support.middle) if support.whole else support.middle
    has_ends = any(spec.kind == "end" for spec in part.parameters().values())

    def weighted(block: Block) -> Block:
        x, possible = block.rows.x, support.contains(block.rows.x)
        inside = (x >= low.ravel()[block.index]) & (x <= high.ravel()[block.index])
        weights = possible * np.where(inside, 1, 1e-9) * ones_unless(block.rows.weights, 1)
        rows = Rows(np.where(possible, x, harmless) + np.zeros(weights.shape), weights)
        if has_ends:  # which follow the extreme values whatever their weights, so cut those
            rows = Rows(np.clip(rows.x, *rows.quantiles(1e-5, 1 - 1e-5)), weights)
        return replace(block, rows=rows)

    copies = values.take(np.tile(np.arange(values.size), len(low)))
    copies = replace(copies, blocks=list(map(weighted, copies.blocks)))
    found = rough_estimate(part, copies, held, support)
    return {name: each.reshape(low.shape) for name, each in found.items()}
