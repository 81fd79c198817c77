"""Order statistics and groups of long vectors, without sorting them in full."""

from collections.abc import Sequence

import numpy as np

from likeliest._numerics.arrays import Floats, Integers

_SHORT = 4096


def ranked(x: Floats, ranks: Sequence[int]) -> Floats:
    """The values that sorting the last axis would put at these places.

    >>> ranked(np.array([5.0, 1.0, 3.0]), [0, 1]).tolist()
    [1.0, 3.0]
    """
    count = x.shape[-1]
    if count <= 500 or len(ranks) > 16:
        return np.sort(x)[..., ranks]
    if x.ndim == 1 and max(ranks) - min(ranks) < count / 50 and count > 8 * _SHORT:
        # A subsample brackets the ranks almost surely, and leaves few values to select from.
        some = x[:: count // _SHORT]
        ends = np.array([min(ranks) / count - 0.03, max(ranks) / count + 0.03]).clip(0, 1)
        low, high = ranked(some, (ends * (len(some) - 1)).astype(int).tolist())
        above_low = x >= low
        between = x[above_low & (x <= high)]
        places = np.array(ranks) - (count - np.count_nonzero(above_low))
        if places.min() >= 0 and places.max() < len(between):
            return np.asarray(np.partition(between, places)[places])
    return np.partition(x, ranks)[..., ranks]


def grouped_order(codes: Integers, groups: int) -> Integers:
    """The rows of group 0, then those of group 1 and so on, each in their own order."""
    # NumPy sorts keys of up to 16 bits by radix, several times faster than wider ones.
    return codes.astype(np.min_scalar_type(groups), copy=False).argsort(kind="stable")
