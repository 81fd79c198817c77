"""The exact Hessian of a normal, or a mixture of normals, with any missing cells (Louis, 1982).

It takes one pass, where differences take two for each parameter. A component's coordinates are
its mean and the upper triangle of its covariance, both whitened, and then its weight
in units of itself.
"""

import numpy as np
from scipy import linalg

from likeliest._data.matrix import Chunk, Matrix
from likeliest._numerics.arrays import Floats
from likeliest._numerics.mahalanobis import Distances
from likeliest._numerics.moments import by_columns
from likeliest._numerics.runner import TupleSum, row_blocks
from likeliest._progress import tracked
from likeliest.distributions.mixture import Mixture
from likeliest.fitting.multivariate.gaussian_step import to_responsibilities

_CELLS = 1 << 20  # of a block's scores


def normal_hessian(mixture: Mixture, data: Matrix, basis: Floats) -> Floats:
    """Of the log-likelihood, along the rows of `basis`, which are laid out as by `em.vector`."""
    size, count = mixture.dimension, len(mixture.weights)

    def of_chunk(chunk: Chunk) -> TupleSum:
        blocks = tracked(row_blocks(len(chunk.x), count * size * size, _CELLS), "blocks")
        sums = (_sums(mixture, by_columns(chunk.x[it]), chunk.weights_of(it)) for it in blocks)
        return sum(sums, start=next(sums))

    spread, counts, *products = data.visit(of_chunk).parts
    own = [_complete_hessian(*each, size) for each in zip(products, counts, strict=True)]
    hessian = spread + linalg.block_diag(*own)

    (i, j), moves = np.triu_indices(size), []
    by_component = basis[:, :-count].reshape(len(basis), count, 1 + size, size)
    for k, part in enumerate(mixture.components):
        whitener, move = part._mahalanobis.whitener, by_component[:, k]
        cov = (whitener @ move[:, 1:] @ whitener.T)[:, i, j]
        moves += [move[:, 0] @ whitener.T, cov, basis[:, [k - count]] / mixture.weights[k]]
    jacobian = np.hstack(moves)
    return np.asarray(jacobian @ hessian @ jacobian.T)


def _sums(mixture: Mixture, columns: Floats, weights: Floats) -> TupleSum:
    """The spread of the rows' scores over the components, and what their own Hessians need."""
    parts, (i, j) = mixture.components, np.triu_indices(len(columns))
    measured = [part._mahalanobis.distances(columns) for part in parts]
    logs = [part._radial(rows) for part, rows in zip(parts, measured, strict=True)]
    shares, ones = np.array(mixture._weighted(logs)), np.ones(len(weights))
    to_responsibilities(shares, ones)
    scores, products = [], []
    for part, rows, share in zip(parts, measured, shares, strict=True):
        white = part._mahalanobis.whitener @ rows.deviations
        precision, squares = _precisions(part._mahalanobis.whitener, rows), white[i] * white[j]
        others = np.vstack([precision / 2 - squares, white, ones])
        products.append(precision * (share * weights) @ others.T)
        scores.append(np.vstack([white, (squares - precision) / (1 + (i == j))[:, None], ones]))
    if len(parts) == 1:
        return TupleSum((0.0, shares @ weights, *products))
    within = [each * np.sqrt(share * weights) for each, share in zip(scores, shares, strict=True)]
    means = np.vstack([each * share for each, share in zip(scores, shares, strict=True)])
    means *= np.sqrt(weights)
    spread = linalg.block_diag(*(each @ each.T for each in within)) - means @ means.T
    return TupleSum((spread, shares @ weights, *products))


def _precisions(whitener: Floats, rows: Distances) -> Floats:
    """The whitened precision of the cells that each row has, as [cell of the triangle, row]."""
    i, j = np.triu_indices(len(whitener))
    precisions = np.tile(1.0 * (i == j)[:, None], len(rows.squared))
    for some, lacking, covariance in rows.gaps:
        axes = whitener.T[lacking]
        precisions[:, some] -= (axes.mT @ covariance @ axes)[:, i, j].T
    return precisions


def _complete_hessian(products: Floats, weight: float, size: int) -> Floats:
    """That of one component, if the rows' responsibilities were known."""
    i, j = np.triu_indices(size)
    cell, halved = np.empty((size, size), np.intp), 1 / (1 + (i == j))
    cell[i, j] = cell[j, i] = np.arange(len(i))
    by_mean = products[:, len(i) : -1]
    mixed = -halved * (by_mean[cell[:, i], j] + by_mean[cell[:, j], i])
    orders = (i, j), (j, i)
    by_cov = np.outer(halved, halved) * sum(
        products[cell[np.ix_(b, c)], cell[np.ix_(a, d)]] for a, b in orders for c, d in orders
    )
    own = np.block([[-products[cell, -1], mixed], [mixed.T, by_cov]])
    return np.asarray(linalg.block_diag(own, -weight))
