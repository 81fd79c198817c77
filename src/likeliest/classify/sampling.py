"""The sample on which a classifier chooses and calibrates: the same rows in any runner."""

from dataclasses import replace
from functools import reduce

import numpy as np

from likeliest._data.columns import Labels, union
from likeliest._data.features import Coded, Features
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import map_blocks
from likeliest.classify.likelihoods.base import LabeledBatch
from likeliest.classify.likelihoods.categorical import Levels
from likeliest.decisions.folds import recur_by_chance

# The rounds of SplitMix64, each a factor and a shift.
_MIXING = ((0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31))


def draw(rates: Floats, rows: LabeledBatch) -> list[LabeledBatch]:
    """A chunk's rows, each kept at the rate of its class. In a list, so that chunks add."""
    chosen = rows.each > 0
    if rates.min() < 1:
        # A hash of the row's number: uniform, and the same however the rows are split up.
        places = rows.features.places
        key = np.arange(places.start + 1, places.stop + 1, dtype=np.uint64)
        for factor, shift in _MIXING:
            key *= np.uint64(factor)
            key ^= key >> np.uint64(shift)
        chosen &= key * 2.0**-64 <= rates[rows.codes]
    return [rows.cut(np.flatnonzero(chosen))]


def joined(pieces: list[LabeledBatch]) -> LabeledBatch:
    """The rows of several chunks, one under another."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    blocks = [piece.features for piece in pieces]
    coded = None if first.features.coded is None else _joined_categories(blocks)
    numbers = np.concatenate([block.numbers for block in blocks])
    places = np.concatenate([block.places for block in blocks])
    texts = tuple(map(np.concatenate, zip(*(block.texts for block in blocks), strict=True)))
    features = Features(first.features.schema, numbers, coded, places, texts)
    weights = None if first.weights is None else np.concatenate([piece.each for piece in pieces])
    codes = np.concatenate([piece.codes for piece in pieces])
    keys = [piece.groups for piece in pieces if piece.groups is not None]
    groups = np.concatenate(keys) if keys else None
    return LabeledBatch(features, codes, weights, first.classes, groups)


def distinct(rows: LabeledBatch) -> LabeledBatch:
    """Equal rows as one, with their weights added, in an order that depends on the data alone."""
    ranks = _ranks(rows.features)
    # The columns are put in an order of their own too, by a number that no change of units moves.
    signatures = ranks @ (rows.each * (1 + np.sqrt(rows.codes + 1)))
    table = np.vstack([ranks[np.argsort(signatures, kind="stable")], rows.codes])
    if rows.groups is not None:
        table = np.vstack([table, rows.groups])
    for leading in (table[-4:], table):  # a few columns mostly tell all rows apart
        order = np.lexsort(leading)
        ordered = leading.take(order, axis=1)
        firsts = np.flatnonzero(np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)))
        if len(firsts) == len(order):
            break
    kept = rows.cut(order[firsts])
    weights = np.add.reduceat(rows.each[order], firsts)
    by_chance = recur_by_chance(ranks.take(order[firsts], axis=1), weights)
    return replace(kept, weights=weights, divisible=by_chance)


def _ranks(features: Features) -> Integers:
    """Each cell's rank among the distinct values of its column, as [column, row]."""
    if features.sparse:
        # Two fixed random projections tell rows apart, as sorting thousands of columns would.
        directions = np.random.default_rng(0).random((features.numbers.shape[1], 2))
        keys = list((features.numbers @ directions).T)
    else:
        keys = list(features.columns)
    if features.coded is not None:
        keys += list(features.coded.slots().T)
    keys += features.texts
    keys = keys or [np.zeros(len(features))]  # every column was an identifier
    heavy = len(keys) * len(features) > 400_000
    ranks = map_blocks(lambda key: np.unique(key, return_inverse=True)[1], keys, heavy)
    return np.array(ranks)


def _joined_categories(blocks: list[Features]) -> Coded:
    """Each block has codes of its own, so all are coded anew by the labels that occur."""
    by_column = zip(*map(_labels_in, blocks), strict=True)
    levels = Levels([reduce(union, labels) for labels in by_column])
    slots = np.concatenate([levels.slots(block) for block in blocks])
    return Coded(slots - levels.starts[:-1] - 1, levels.labels)


def _labels_in(block: Features) -> list[Labels]:
    """The labels that occur in each categorical column."""
    assert block.coded is not None
    columns = zip(block.coded.labels, block.coded.slots().T, block.coded.starts, strict=False)
    return [labels[np.unique(slots[slots > start]) - start - 1] for labels, slots, start in columns]
