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
    pieces = []
    for block in blocks.blocks:
        length = block.rows.x.shape[-1]
        # A rare kind of row, such as a few failures among many survivors, is kept whole.
        stride = max(1, min(int(strides[block.batch_indices].min()), length // 64))
        kept = np.s_[..., stride // 2 :: stride]
        x = block.rows.x[kept]
        weights = np.ones(x.shape) if block.rows.weights is None else block.rows.weights[kept]
        real = weights > 0
        batch_indices = np.broadcast_to(block.index, x.shape)
        upper = None if block.upper is None else block.upper[kept][real]
        scaled = weights[real] * (length / x.shape[-1])
        pieces.append(
            Piece(block.kind, block.truncation, x[real], upper, scaled, batch_indices[real])
        )
    return pieces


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
