"""Which tokens each text holds, and in how many texts of each class a token has been seen.

A token is 45 bits of hash and 3 bits that name its field. With the number of a text or a class
in 16 further bits it makes one key, so that a single sort groups, orders and removes repeats.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from likeliest.numerics.arrays import Floats, Integers, Mask
from likeliest.text.tokens import Hashes, Tokens

Item = TypeVar("Item")

TOKEN_BITS = 48
FIELDS = 8


@dataclass(frozen=True, eq=False)
class Bags:
    """The tokens of `size` texts, as sorted keys."""

    keys: Hashes
    size: int

    @classmethod
    def of(cls, found: Iterable[tuple[int, Tokens]], size: int, repeats: bool = False) -> Self:
        """From tokens and their fields. A token counts once in a text, unless `repeats`."""
        keys = np.concatenate([keyed(field, tokens) for field, tokens in found])
        keys.sort()
        return cls(keys if repeats else keys[_changes(keys)], size)

    @classmethod
    def gathered(cls, texts: Sequence[Hashes]) -> Self:
        """The inverse of `separated`."""
        numbers = np.repeat(np.arange(len(texts), dtype=np.uint64), list(map(len, texts)))
        return cls(np.sort(np.concatenate([numbers[:0], *texts]) << 16 | numbers), len(texts))

    def separated(self) -> list[Hashes]:
        """The sorted tokens of each text."""
        by_text = np.sort(self.keys << TOKEN_BITS | self.keys >> 16)
        edges = np.searchsorted(by_text, np.arange(self.size + 1, dtype=np.uint64) << TOKEN_BITS)
        by_text &= (1 << TOKEN_BITS) - 1
        return [by_text[edges[text] : edges[text + 1]] for text in range(self.size)]

    def labelled(self, labels: Integers) -> Hashes:
        """The keys with each text's class in place of its number."""
        return self.keys >> 16 << 16 | labels.astype(np.uint64)[_numbers(self.keys)]

    def distinct(self) -> tuple[Hashes, Integers]:
        """The different tokens, and the number of keys that each has."""
        tokens = self.keys >> 16
        starts = np.flatnonzero(_changes(tokens))
        return tokens[starts], np.diff(starts, append=len(tokens))

    def add_up(self, values: Floats, runs: Integers, fields: int) -> Floats:
        """Sums as [field, text, column] of values given as [distinct token, column]."""
        cells = (self.keys >> 16 & FIELDS - 1).view(np.int64) * self.size + _numbers(self.keys)
        shape = fields * self.size, len(runs)
        if values.shape[1] > 2:
            from scipy.sparse import csc_array  # too slow to load for the spam filter

            sums = csc_array((np.ones(len(cells)), cells, np.r_[0, runs.cumsum()]), shape) @ values
        else:
            each = [np.bincount(cells, np.repeat(column, runs), shape[0]) for column in values.T]
            sums = np.stack(each, axis=1)
        return np.asarray(sums, float).reshape(fields, self.size, values.shape[1])


@dataclass(frozen=True, eq=False)
class Counts:
    """Sorted tokens, their counts as [token, class], and the number of texts in each class."""

    tokens: Hashes
    seen: NDArray[np.int32]
    totals: Integers

    @classmethod
    def of(cls, labelled: Sequence[Hashes], totals: Integers) -> Self:
        """From keys that hold classes, as `Bags.labelled` gives them."""
        keys = np.concatenate([np.empty(0, np.uint64), *labelled])
        keys.sort()
        starts = np.flatnonzero(_changes(keys))
        cells = keys[starts]
        first = _changes(cells >> 16)
        seen = np.zeros((np.count_nonzero(first), len(totals)), np.int32)
        seen[first.cumsum() - 1, _numbers(cells)] = np.diff(starts, append=len(keys))
        return cls(cells[first] >> 16, seen, totals)

    @cached_property
    def sums(self) -> Integers:
        """The counts of all tokens together, for each class."""
        sums: Integers = self.seen.sum(axis=0)
        return sums

    def __add__(self, other: Self) -> Self:
        if not len(self.tokens):
            return type(self)(other.tokens, other.seen, self.totals + other.totals)
        both = np.append(self.tokens, other.tokens)
        order = np.argsort(both, kind="stable")  # merges two sorted runs in linear time
        both = both[order]
        first = _changes(both)
        seen = np.concatenate([self.seen, other.seen]).take(order, axis=0)
        twice = np.flatnonzero(~first)
        seen[twice - 1] += seen[twice]
        return type(self)(both[first], seen.compress(first, axis=0), self.totals + other.totals)

    def __neg__(self) -> Self:
        return type(self)(self.tokens, -self.seen, -self.totals)

    def only(self, kept: Mask) -> Self:
        """The counts of some of the tokens."""
        return type(self)(self.tokens[kept], self.seen.compress(kept, axis=0), self.totals)

    def look_up(self, tokens: Hashes) -> NDArray[np.int32]:
        """The counts of these tokens as [token, class], with zeros for those never seen."""
        if not len(self.tokens):
            return np.zeros((len(tokens), len(self.totals)), np.int32)
        places = np.searchsorted(self.tokens, tokens)
        seen = self.seen.take(places, axis=0, mode="clip")
        seen *= (self.tokens.take(places, mode="clip") == tokens)[:, None]
        return seen


def keyed(field: int, tokens: Tokens) -> Hashes:
    """The key of each token of a field."""
    keys = tokens.hashes * np.uint64(0xD6E8FEB86659FD93)
    keys &= (1 << 64) - (FIELDS << 16)
    keys |= (tokens.texts | field << 16).view(np.uint64)
    return keys


def blocks(
    items: Iterable[Item], weigh: Callable[[Item], int], limit: int, most: int = 1 << 12
) -> Iterator[list[Item]]:
    """The items in order, in lists that weigh about `limit` and hold `most` items or fewer."""
    block, weight = [], 0
    for item in items:
        block.append(item)
        weight += weigh(item)
        if weight >= limit or len(block) == most:
            yield block
            block, weight = [], 0
    if block:
        yield block


def _numbers(keys: Hashes) -> Integers:
    return (keys & 0xFFFF).view(np.int64)


def _changes(ordered: Hashes) -> Mask:
    changes = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return changes
