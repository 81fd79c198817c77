"""Deal weighted rows into folds."""

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask


def stratified_fold_weights(
    codes: Integers, weights: Floats, divisible: Mask, folds: int, seed: int
) -> Floats:
    """Each row's weight in each fold, as [fold, row].

    A row goes whole to one fold, at random but so that every fold has its share of each class. A
    `divisible` row stands for separate cases, which are dealt one by one.
    """
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.random(len(codes)), codes))
    shares = np.zeros((folds, len(codes)))
    shares[np.arange(len(order)) % folds, order] = 1
    many = divisible & (weights >= 2)
    cases = np.minimum(weights[many].round(), 1e15).astype(np.int64)
    shares[:, many] = rng.multinomial(cases, np.full(folds, 1 / folds)).T / cases
    return shares * weights


def recur_by_chance(ranks: Integers, weights: Floats) -> Mask:
    """Which distinct rows are frequent because few rows are possible, and not because of copying.

    `ranks` codes each column's values, as [column, row]. Copies of a record must share a fold, or
    each would predict the others. But to hold out all the first-class women at once would hide
    what is known of them.
    """
    total = weights.sum()
    log_chance = sum(np.log(np.bincount(column, weights)[column] / total) for column in ranks)
    expected = total * np.exp(log_chance)  # if the columns were independent
    return np.asarray((expected > weights / 100) | ((weights > total / 50) & (weights >= 10)))
