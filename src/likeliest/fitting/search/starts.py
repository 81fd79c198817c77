"""Starting points from the data, so that no user has to give one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.rows import Rows
from likeliest._optimize.newton import newton
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.blocks import Block, Blocks
from likeliest.fitting.search.local import maximize_smooth, pick

_KINKS = 32


def family_starts(family: type[Family], values: Blocks, held: Params) -> Params:
    """The family's `start` for every group of `Sample.imputed_values`, with `held` as given."""
    names = list(family.parameters())

    def terms(block: Block) -> Sequence[Real]:
        found = family.start(block.rows, held) | held
        return [found[name] for name in names]

    return dict(zip(names, values.total(terms, len(names)).T, strict=True))


def rough_estimate(family: type[Family], values: Blocks, held: Params, support: Domain) -> Params:
    """Those starts, or where they lie outside the family, starts from the values spread out."""
    starts = family_starts(family, values, held)
    sound = is_inside(family, starts, held)
    if not sound.all():
        # Equal values give no scale, yet with censoring or a prior they may still have a fit.
        again = np.flatnonzero(~sound)
        blocks = values.take(again).blocks
        spread = [replace(block, rows=_spread_out(block.rows, support)) for block in blocks]
        for name, each in family_starts(family, Blocks(spread, len(again)), held).items():
            starts[name][again] = each
    return starts


def is_inside(family: type[Family], params: Params, held: Params) -> Any:
    """Whether a search can start from each group's parameters."""
    inside: Any = np.True_
    for name, spec in family.parameters().items():
        if name in held:
            continue
        value, domain = params[name], spec.domain
        if spec.limit:
            inside = inside & domain.contains(value)
        else:
            inside = inside & (value > domain.low) & (value < domain.high)
        if spec.unit:
            inside = inside & (getattr(family._unchecked(params), spec.unit) > 0)
    return inside


def highest_peaks(
    objective: SampleObjective, values: Blocks, start: Params, batch_indices: Integers, name: str
) -> list[Params]:
    """Starts at those data values that make the best location."""
    most = max(16, min(1024, 1e6 // len(batch_indices)))  # about a million trials for all groups
    count = int(np.clip(objective.sample.counts.rows.max(), 2, most))
    levels = (np.arange(count) + 0.5) / count
    places = values.take(batch_indices).total(lambda block: block.rows.quantiles(*levels), count)
    return _best_places(objective, start, batch_indices, name, places)


def nearby_kinks(
    objective: SampleObjective, values: Blocks, start: Params, batch_indices: Integers, name: str
) -> list[Params]:
    """Starts at the best of the data values around a parameter that has kinks."""

    def nearest(block: Block) -> Sequence[Real]:
        x = np.atleast_2d(block.rows.x)
        order = np.abs(x - start[name][batch_indices][block.index]).argsort(axis=1)
        places = np.take_along_axis(x, order[:, np.arange(_KINKS) % x.shape[1]], axis=1).T
        return list(places[:, :, None] if block.rows.x.ndim > 1 else places[:, 0])

    kinks = values.take(batch_indices).total(nearest, _KINKS)
    return _best_places(objective, start, batch_indices, name, kinks)


def _best_places(
    objective: SampleObjective, start: Params, batch_indices: Integers, name: str, places: Floats
) -> list[Params]:
    """Starts with `name` at the best few of its `places`, which are a line per group."""
    count = places.shape[1]
    trials = {key: np.repeat(each[batch_indices], count) for key, each in start.items()}
    trials[name] = places.ravel()
    owners = np.repeat(batch_indices, count)
    if objective.nonsmooth:
        smooth = [key for key in objective.free if key not in objective.nonsmooth]
        trials = maximize_smooth(objective, owners, trials, smooth, newton).params
    merits = objective.value(trials, owners).reshape(places.shape)
    kept = 2 if objective.nonsmooth else 8
    best = np.argsort(-merits)[:, :kept]
    return [pick(trials, rank + count * np.arange(len(batch_indices))) for rank in best.T]


def _spread_out(rows: Rows, support: Domain) -> Rows:
    x = rows.x
    if support.whole:
        sides = [np.clip(x + step, support.low, support.high) for step in (-1, 2)]
    elif support.low == -np.inf or support.closed[0]:
        gap = np.where(x == 0, 1, np.abs(x)) / 4
        sides = [np.clip(x + step, support.low, support.high) for step in (-gap, gap)]
    else:
        sides = [support.move(x, step) for step in (-0.3, 0.3)]
    weights = None if rows.weights is None else np.tile(rows.weights, 3)
    return Rows(np.concatenate([x, *sides], axis=-1), weights)
