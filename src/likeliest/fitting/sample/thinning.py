"""Blocks unpacked into every so many of their rows, and such pieces packed again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest.fitting.sample.blocks import LONGEST, Block, Blocks, Censoring, pack


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of one kind, unpacked."""

    kind: Censoring
    truncation: bool
    x: Floats
    upper: Floats | None
    weights: Floats
    batch_indices: Integers

    @classmethod
    def exact(cls, x: Floats, weights: Floats, batch_indices: Integers) -> "Piece":
        """A piece of exact values."""
        return cls(Censoring.EXACT, False, x, None, weights, batch_indices)


def thinned(strides: Integers, blocks: Blocks) -> list[Piece]:
    """One row in `strides[group]`, weighted to stand for the others too."""

    def piece(block: Block) -> Piece:
        rows, length = block.rows, block.rows.x.shape[-1]
        # A rare kind of row, such as a few failures among many survivors, is kept whole.
        stride = max(1, min(int(strides[block.batch_indices].min()), length // 64))
        if stride > 1 and rows.weights is None and block.upper is None:
            x, weights = _by_rank(rows.x, stride)
            upper = None
        else:
            kept = np.s_[..., stride // 2 :: stride]
            x, upper = rows.x[kept], None if block.upper is None else block.upper[kept]
            weights = (1 if rows.weights is None else rows.weights[kept]) * (length / x.shape[-1])
        weights, batch_indices, _ = np.broadcast_arrays(weights, block.index, x)
        real = weights > 0
        upper = None if upper is None else upper[real]
        return Piece(
            block.kind, block.truncation, x[real], upper, weights[real], batch_indices[real]
        )

    return [each for _, each in blocks.each(piece)]


def _by_rank(x: Floats, stride: int) -> tuple[Floats, Floats]:
    """The medians of runs of the sorted values, and the runs' lengths.

    Unlike a subsample they add no noise, so their fit lies well within a standard error of that
    of all the rows. The runs shorten towards the extremes, which weigh most in a likelihood.
    """
    length = x.shape[-1]
    ends = np.unique(np.r_[0, np.geomspace(1, 4 * stride, 32).astype(np.intp)])
    middle = np.linspace(ends[-1], length - ends[-1], length // stride - 8).astype(np.intp)
    edges = np.r_[ends[:-1], middle, length - ends[-2::-1]]
    return np.sort(x)[..., (edges[:-1] + edges[1:]) // 2], np.diff(edges).astype(float)


def packed(pieces: list[Piece], size: int, longest: int = LONGEST) -> Blocks:
    """The blocks of `size` groups, with pieces of the same kind joined."""
    blocks: list[Block] = []
    for key in sorted({(piece.kind, piece.truncation) for piece in pieces}):
        kind, truncation = key
        alike = [piece for piece in pieces if (piece.kind, piece.truncation) == key]
        blocks += pack(kind, *_joined(alike, size), truncation=truncation, longest=longest)
    return Blocks(blocks, size)


def _joined(
    pieces: list[Piece], size: int
) -> tuple[Floats, Floats | None, Floats | None, Integers | None]:
    def join(name: str) -> Any:
        return np.concatenate([getattr(piece, name) for piece in pieces])

    weights = join("weights")
    upper = None if pieces[0].upper is None else join("upper")
    groups = join("batch_indices") if size > 1 else None
    return join("x"), upper, None if (weights == 1).all() else weights, groups
