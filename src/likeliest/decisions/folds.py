"""Split weighted rows into folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from likeliest._data.columns import factorize
from likeliest._numerics.arrays import Floats, Integers, Mask

_BALANCED_GROUPS = 2000  # the largest groups are placed one by one, and the rest in turn


def stratified_fold_weights(
    codes: Integers,
    weights: Floats,
    divisible: Mask,
    folds: int,
    seed: int,
    groups: Integers | None = None,
) -> Floats:
    """Each row's weight in each fold, as [fold, row].

    A row goes whole to one fold, at random but so that every fold has its share of each class. A
    `divisible` row stands for separate cases, which are assigned one by one. With `groups`, codes
    from 0, the rows of a group share a fold.
    """
    rng = np.random.default_rng(seed)
    shares = np.zeros((folds, len(codes)))
    rows = np.arange(len(codes))
    if groups is not None:
        shares[_folds_of_groups(codes, weights, groups, folds, rng)[groups], rows] = weights
        return shares
    shares[rows % folds, np.lexsort((rng.random(len(codes)), codes))] = 1
    many = divisible & (weights >= 2)
    cases = np.minimum(weights[many].round(), 1e15).astype(np.int64)
    shares[:, many] = rng.multinomial(cases, np.full(folds, 1 / folds)).T / cases
    return shares * weights


def forward_folds(times: Integers, weights: Floats, folds: int) -> Iterator[tuple[Floats, Floats]]:
    """The weights to learn and to predict, for each period after the first.

    `times` are codes from 0, in order. Periods weigh about the same, and split no time.
    """
    each = np.bincount(times, weights)
    periods = ((each.cumsum() - each / 2) / each.sum() * (folds + 1)).astype(int)
    periods = periods.clip(max=folds)[times]
    for period in range(1, folds + 1):
        yield weights * (periods < period), weights * (periods == period)


def group_codes(groups: Any) -> Integers:
    """Each row's group as a code from 0. A row without a label is a group by itself."""
    labels, codes = factorize(groups)
    return np.where(codes < 0, len(labels) + np.cumsum(codes < 0) - 1, codes)


def recur_by_chance(ranks: Integers, weights: Floats) -> Mask:
    """Which distinct rows are frequent because few rows are possible, and not because of copying.

    `ranks` codes each column's values, as [column, row]. Copies of a record must share a fold, or
    each would predict the others. But to hold out all the first-class women at once would hide
    what is known of them.
    """
    total = weights.sum()
    chances = (np.bincount(column, weights)[column] / total for column in ranks)
    log_chance = sum(np.log(each.clip(1e-300)) for each in chances)
    expected = total * np.exp(log_chance)  # if the columns were independent
    return np.asarray((expected > weights / 100) | ((weights > total / 50) & (weights >= 10)))


def _folds_of_groups(
    codes: Integers, weights: Floats, groups: Integers, folds: int, rng: np.random.Generator
) -> Integers:
    """The largest group first, each goes to the fold that holds the least of its classes."""
    shares = weights / np.maximum(np.bincount(codes, weights), 1e-300)[codes]
    sizes = np.bincount(groups, shares)
    order = np.lexsort((rng.random(len(sizes)), -sizes))
    large, small = order[:_BALANCED_GROUPS], order[_BALANCED_GROUPS:]

    fold_of = np.zeros(len(sizes), int)
    some_class = np.zeros(len(sizes), int)
    some_class[groups] = codes
    fold_of[small[np.argsort(some_class[small], kind="stable")]] = np.arange(len(small)) % folds

    by_group = np.argsort(groups, kind="stable")
    edges = np.searchsorted(groups[by_group], np.arange(len(sizes) + 1))
    held = np.zeros((folds, codes.max(initial=0) + 1))
    for group in large:
        own = by_group[edges[group] : edges[group + 1]]
        adds = np.bincount(codes[own], shares[own], held.shape[1])
        fold_of[group] = fold = np.lexsort((held.sum(axis=1), held @ adds))[0]
        held[fold] += adds
    return fold_of
