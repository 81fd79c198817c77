"""Which tokens each text holds, and in how many texts of each class a token has been seen.

A token is 45 bits of hash and 3 bits that name its field. With the number of a text
in 16 further bits it makes one key, so that a single sort groups, orders and removes repeats.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, repeat
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest._stored import Stored
from likeliest.text.tokens import Hashes, Tokens

Item = TypeVar("Item")
Cell = TypeVar("Cell", bound=np.generic)

TOKEN_BITS = 48
FIELDS = 8

_SHIFT = np.uint64(64 - TOKEN_BITS)
_MOST_DENSE = 16  # classes
_FEW = 1 << 13  # tokens: to look up fewer, a directory is not worth making


@dataclass(frozen=True, eq=False)
class DocumentTerms:
    """The tokens of `size` texts, as sorted keys."""

    keys: Hashes
    size: int

    @classmethod
    def of(cls, found: Iterable[tuple[int, Tokens]], size: int, repeats: bool = False) -> Self:
        """From tokens and their fields. A token counts once in a text, unless `repeats`."""
        keys = _sorted(np.concatenate([keyed(field, tokens) for field, tokens in found]))
        return cls(keys if repeats else keys.compress(_changes(keys)), size)

    @classmethod
    def gathered(cls, texts: Sequence[Hashes]) -> Self:
        """The inverse of `separated`."""
        numbers = np.repeat(np.arange(len(texts), dtype=np.uint64), list(map(len, texts)))
        return cls(_sorted(np.concatenate(texts) << _SHIFT | numbers), len(texts))

    def only(self, chosen: Mask) -> Self:
        """The tokens of some of the texts, numbered anew."""
        if chosen.all():
            return self
        keys = (
            self.keys.compress(chosen.take(_numbers(self.keys))) if chosen.any() else self.keys[:0]
        )
        keys -= np.cumsum(~chosen, dtype=np.uint64).take(_numbers(keys))
        return type(self)(keys, int(chosen.sum()))

    def separated(self) -> list[Hashes]:
        """The sorted tokens of each text."""
        tokens = self.keys.take(np.argsort(self.keys.astype(np.uint16), kind="stable")) >> _SHIFT
        return cut(tokens, np.bincount(_numbers(self.keys), minlength=self.size).cumsum())

    def distinct(self) -> tuple[Hashes, Integers]:
        """The different tokens, and the number of keys that each has."""
        tokens = self.keys >> _SHIFT
        starts = np.flatnonzero(_changes(tokens))
        return tokens.take(starts), np.diff(starts, append=len(tokens))

    @property
    def texts(self) -> Integers:
        """The text of each key."""
        return _numbers(self.keys)

    def counted(self, labels: Integers, classes: int) -> "Counts":
        """The counts by class. A text whose label is -1 is left out."""
        kept = labels >= 0
        return Counts.of([self.only(kept)], labels[kept], classes)

    def add_up(self, values: Floats, runs: Integers | int, fields: int) -> Floats:
        """Sums as [field, text, column] of values, each of which stands for `runs` keys."""
        if values.shape[1] > 2:
            sums = self.matrix(np.broadcast_to(runs, len(values)), fields) @ values
        else:
            cells, size = self._cells(), fields * self.size
            sums = np.stack([np.bincount(cells, it.repeat(runs), size) for it in values.T], axis=1)
        return np.asarray(sums, float).reshape(fields, self.size, values.shape[1])

    def matrix(self, runs: Integers, fields: int) -> Any:
        """The sparse document-term matrix, as [field and text, distinct token]."""
        from scipy.sparse import csc_array  # too slow to load for the spam filter

        entries = np.ones(len(self.keys)), self._cells(), np.r_[0, runs.cumsum()]
        return csc_array(entries, (fields * self.size, len(runs)))

    def _cells(self) -> Integers:
        return (self.keys >> _SHIFT & FIELDS - 1).view(np.int64) * self.size + self.texts


@dataclass(frozen=True, eq=False)
class Counts(Stored):
    """Sorted tokens, their counts as [token, class], and the number of texts in each class.

    The counts are integers, unless the texts had weights. Among many classes nearly all are 0,
    and `seen` is a sparse matrix.
    """

    tokens: Hashes
    seen: Any
    totals: NDArray[Any]

    _state_keys = ("tokens", "seen", "totals")

    def _to_state(self) -> dict[str, Any]:
        state, seen = super()._to_state(), self.seen
        if not isinstance(seen, np.ndarray):
            state["seen"] = seen.data, seen.indices, seen.indptr
        return state

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        if isinstance(state["seen"], tuple):
            seen = _by_rows(state["seen"], len(state["tokens"]), len(state["totals"]))
            seen.check_format()  # SciPy's loops trust the indices
            state = {**state, "seen": seen}
        return super()._from_state(state)

    @classmethod
    def none(cls, classes: int) -> Self:
        """The counts of no texts."""
        return cls(np.empty(0, np.uint64), np.empty((0, classes), np.int32), np.zeros(classes, int))

    @classmethod
    def of(
        cls,
        parts: Sequence[DocumentTerms],
        labels: Integers,
        classes: int,
        weights: Floats | None = None,
    ) -> Self:
        """The counts of consecutive blocks of texts, given the class of every text."""
        distinct = [part.distinct() for part in parts]
        tokens, places = _union([own for own, _ in distinct])
        each = np.ones(len(labels), np.int32) if weights is None else weights
        firsts = np.cumsum([0, *(part.size for part in parts)])
        entries = (
            (rows.repeat(runs), part.texts + first)
            for part, rows, (_, runs), first in zip(parts, places, distinct, firsts, strict=False)
        )
        if classes > _MOST_DENSE:
            rows, texts = map(np.concatenate, zip(*entries, strict=True))
            seen = _by_rows((each.take(texts), (rows, labels.take(texts))), len(tokens), classes)
        else:
            seen = np.zeros((len(tokens), classes), each.dtype)
            for rows, texts in entries:
                np.add.at(seen.ravel(), rows * classes + labels.take(texts), each.take(texts))
        return cls(tokens, seen, np.bincount(labels, weights, classes))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """The sum of one or more counts."""
        totals = np.sum([part.totals for part in parts], axis=0)
        parts = [part for part in parts if len(part.tokens)] or parts[:1]
        if len(parts) == 1:
            return cls(parts[0].tokens, parts[0].seen, totals)
        tokens, places = _union([part.tokens for part in parts])
        if len(totals) > _MOST_DENSE:
            spread = map(Counts._spread, parts, places, repeat(len(tokens)))
            return cls(tokens, reduce(operator.add, spread), totals)
        seen = np.zeros((len(tokens), len(totals)), np.result_type(*(it.seen for it in parts)))
        # Rows are assigned as single items of bytes, which is several times faster.
        row = np.dtype((np.void, seen.itemsize * seen.shape[1]))
        for part, own in zip(parts, places, strict=True):
            seen.view(row).put(own, (seen.take(own, axis=0) + part.seen).view(row))
        return cls(tokens, seen, totals)

    def _spread(self, rows: Integers, size: int) -> Any:
        """The sparse counts in these rows of a larger matrix."""
        seen, sizes = self.sparse, np.zeros(size + 1, int)
        sizes[rows + 1] = np.diff(seen.indptr[:-1])
        return _by_rows((seen.data, seen.indices, sizes.cumsum()), size, len(self.totals))

    def reordered(self, order: Integers) -> Self:
        """The counts of these classes, with none for a class of -1."""
        choice = np.arange(len(self.totals))[:, None] == order
        seen = self.sparse[:-1] @ _by_rows(choice, *choice.shape)
        seen.sort_indices()
        held = seen if len(order) > _MOST_DENSE else seen.toarray()
        return type(self)(self.tokens, held, self.totals @ choice)

    def __neg__(self) -> Self:
        return type(self)(self.tokens, -self.seen, -self.totals)

    def only(self, kept: Mask) -> Self:
        """The counts of some of the tokens."""
        return type(self)(self.tokens.compress(kept), self.seen.compress(kept, axis=0), self.totals)

    def look_up(self, tokens: Hashes) -> NDArray[Any]:
        """The counts of these tokens as [token, class], with zeros for those never seen."""
        if not len(self.tokens):
            return np.zeros((len(tokens), len(self.totals)), self.seen.dtype)
        rows = self.rows_of(tokens)
        if not isinstance(self.seen, np.ndarray):
            return np.asarray(self.sparse[rows].toarray())
        seen = self.seen.take(rows, axis=0, mode="clip")
        seen *= (rows < len(self.tokens))[:, None]
        return seen

    def rows_of(self, tokens: Hashes) -> Integers:
        """The row of each token, or one past the last for a token never seen."""
        if not len(self.tokens):
            return np.zeros(len(tokens), int)
        rows = self._search(tokens) if len(tokens) > _FEW else np.searchsorted(self.tokens, tokens)
        return np.where(self.tokens.take(rows, mode="clip") == tokens, rows, len(self.tokens))

    def _search(self, tokens: Hashes) -> Integers:
        """Hashes are spread evenly, so their top bits lead to within a row or two of most."""
        shift, firsts = self._directory
        rows: Integers = firsts.take((tokens >> shift).view(np.int64))
        for _ in range(2):
            rows += self.tokens.take(rows, mode="clip") < tokens
        further = np.flatnonzero(self.tokens.take(rows, mode="clip") < tokens)
        rows[further] = np.searchsorted(self.tokens, tokens.take(further))
        return rows

    @cached
    def _directory(self) -> tuple[int, Integers]:
        """The shift that leaves a token's top bits, and the first row for each value of those."""
        bits = len(self.tokens).bit_length()
        tops = np.minimum(self.tokens >> TOKEN_BITS - bits, 1 << bits).view(np.int64)
        return TOKEN_BITS - bits, np.bincount(tops + 1, minlength=1 << bits).cumsum()

    @cached
    def sparse(self) -> Any:
        """`seen` as a sparse matrix, with a last row of zeros for the tokens never seen."""
        seen = _by_rows(self.seen, *self.seen.shape)
        starts = np.append(seen.indptr, seen.indptr[-1])
        return _by_rows((seen.data, seen.indices, starts), len(self.tokens) + 1, len(self.totals))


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


def cut(values: NDArray[Cell], ends: Integers) -> list[NDArray[Cell]]:
    """The consecutive pieces of an array that end at these offsets."""
    return [values[start:end] for start, end in pairwise([0, *ends.tolist()])]


def _by_rows(entries: Any, rows: int, columns: int) -> Any:
    from scipy.sparse import csr_array  # too slow to load for the spam filter

    return csr_array(entries, (rows, columns))


def _union(parts: Sequence[Hashes]) -> tuple[Hashes, list[Integers]]:
    """The distinct tokens of sorted parts, and where each part's are among them."""
    if len(parts) == 1:
        return parts[0], [np.arange(len(parts[0]))]
    every = np.concatenate(parts)
    order = np.argsort(every, kind="stable")  # only has to merge the sorted runs
    first = _changes(every := every.take(order))
    rows = np.empty_like(order)
    rows[order] = first.cumsum() - 1
    return every.compress(first), cut(rows, np.cumsum(list(map(len, parts))))


def _sorted(keys: Hashes) -> Hashes:
    # Hashes are spread evenly, so a radix sort of their top bits leaves little to finish. That is
    # up to five times as fast as NumPy's default sort.
    keys = keys.take(np.argsort((keys >> 48).astype(np.uint16), kind="stable"))
    keys.sort(kind="stable")
    return keys


def _numbers(keys: Hashes) -> Integers:
    return (keys & 0xFFFF).view(np.int64)


def _changes(ordered: Hashes) -> Mask:
    changes = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=changes[1:])
    return changes
