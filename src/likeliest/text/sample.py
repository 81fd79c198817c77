"""The texts that a model keeps for its calibration, as hashed tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._stored import Stored
from likeliest.text.bags import cut
from likeliest.text.tokens import Hashes


@dataclass(frozen=True, eq=False)
class TextSample(Stored):
    """Each class's texts with the lowest checksums, in order, with their tokens end to end.

    That is a random sample which depends on neither the order nor the batches of learning.
    """

    labels: Integers
    checksums: Integers
    copies: Floats  # how often each text has been learned
    ends: Integers
    tokens: Hashes

    _state_keys = ("labels", "checksums", "copies", "ends", "tokens")

    @classmethod
    def empty(cls) -> Self:
        """The sample of no texts."""
        none = np.empty(0, int)
        return cls(none, none, np.empty(0), none, np.empty(0, np.uint64))

    @property
    def texts(self) -> list[Hashes]:
        """The tokens of each text."""
        return cut(self.tokens, self.ends)

    def updated(
        self,
        labels: Integers,
        checksums: Integers,
        copies: Floats,
        tokens: Sequence[Hashes] | Mapping[int, Hashes],
        size: int,
    ) -> Self:
        """The sample of `size` a class, after more texts. Only those that enter need `tokens`."""
        keys = np.append(self.labels, labels) << 32 | np.append(self.checksums, checksums)
        keys, places, inverse = np.unique(keys, return_index=True, return_inverse=True)
        kept = ranks(keys >> 32) < size
        keys, places, held = keys[kept], places[kept].tolist(), len(self.labels)
        old = self.texts
        texts = [old[place] if place < held else tokens[place - held] for place in places]
        return type(self)(
            keys >> 32,
            keys & 0xFFFFFFFF,
            np.bincount(inverse, np.append(self.copies, copies))[kept].astype(float),
            np.cumsum(list(map(len, texts)), dtype=int),
            np.concatenate([self.tokens[:0], *texts]),
        )

    def merged(self, other: Self, size: int) -> Self:
        """The sample of both samples' texts."""
        return self.updated(other.labels, other.checksums, other.copies, other.texts, size)

    def relabeled(self, codes: Integers) -> Self:
        """The same texts, with class c now `codes[c]`."""
        return replace(self, labels=codes[self.labels])


def may_enter(labels: Integers, checksums: Integers, size: int) -> Mask:
    """The texts that would make a sample of `size` a class by themselves."""
    keys, places = np.unique(labels.astype(np.int64) << 32 | checksums, return_index=True)
    return np.bincount(places[ranks(keys >> 32) < size], minlength=len(labels)) > 0


def ranks(labels: Integers) -> Integers:
    """The place of each of some sorted labels among those that equal it."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
