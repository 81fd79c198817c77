"""The exact Hessian of normals and t's, or their mixtures, with any missing cells (Louis, 1982).

It takes one pass, where differences take two for each parameter. A component's variables are its
center and the upper triangle of its matrix, both whitened, then any shape, such as the t's 1 / df,
and last its weight in units of itself.
"""

from typing import Any

import numpy as np

from likeliest._data.matrix import Chunk, Matrix
from likeliest._numerics.arrays import Floats
from likeliest._numerics.mahalanobis import Distances
from likeliest._numerics.moments import by_columns
from likeliest._numerics.runner import TupleSum, row_blocks
from likeliest._progress import tracked
from likeliest.distributions.mixture import Mixture
from likeliest.fitting.multivariate import em
from likeliest.fitting.multivariate.gaussian_step import to_responsibilities

_CELLS = 1 << 20  # of a block's scores


def elliptical_hessian(mixture: Mixture, constraints: em.EM, data: Matrix, basis: Floats) -> Floats:
    """Of the objective, along the rows of `basis`, which are laid out as by `em.vector`."""
    size, count = mixture.dimension, len(mixture.weights)

    def of_chunk(chunk: Chunk) -> TupleSum:
        blocks = tracked(row_blocks(len(chunk.x), count * size * size, _CELLS), "blocks")
        sums = (_sums(mixture, by_columns(chunk.x[it]), chunk.weights_of(it)) for it in blocks)
        return sum(sums, start=next(sums))

    hessian, counts, products = data.visit(of_chunk).parts
    if constraints.on_weights is not None:
        counts = counts + constraints.on_weights.values - 1
    *places, last = em.unflattened(mixture, np.arange(basis.shape[1]))
    (i, j), moves, width = np.triu_indices(size), [], len(hessian) // count
    for k, (part, own) in enumerate(zip(mixture.components, places, strict=True)):
        block = hessian[k * width : (k + 1) * width, k * width : (k + 1) * width]
        block[:-2, :-2] += _complete_hessian(products[k] + _pseudo_rows(part, constraints), size)
        block[-1, -1] -= counts[k]
        if constraints.on_center is not None:
            root = constraints.on_center._mahalanobis.whitener @ part._mahalanobis.cholesky
            block[:size, :size] -= root.T @ root
        whitener = part._mahalanobis.whitener
        center, matrix = (basis[:, own.pop(name)] for name in part._roles)
        moves += [center @ whitener.T, (whitener @ matrix @ whitener.T)[:, i, j]]
        moves += [basis[:, list(own.values())].sum(axis=1), basis[:, last["weights"][k]]]
        moves[-1] = moves[-1] / mixture.weights[k]
    jacobian = np.column_stack(moves)
    return np.asarray(jacobian @ hessian @ jacobian.T)


def _sums(mixture: Mixture, columns: Floats, weights: Floats) -> TupleSum:
    """The terms that are products of slopes, the counts, and what `_complete_hessian` needs."""
    parts, (i, j) = mixture.components, np.triu_indices(len(columns))
    measured = [part._mahalanobis.distances(columns) for part in parts]
    logs = [part._radial_derivatives(rows) for part, rows in zip(parts, measured, strict=True)]
    shares, ones = np.array(mixture._weighted([log.value for log in logs])), np.ones(len(weights))
    to_responsibilities(shares, ones)
    width, halved = len(columns) + len(i) + 2, 1 / (1 + (i == j))[:, None]
    hessian, scores, products = np.zeros(2 * [len(parts) * width]), [], []
    for k, (part, rows, log) in enumerate(zip(parts, measured, logs, strict=True)):
        own, pulls = shares[k] * weights, -2 * log.first[0] * ones
        white = part._mahalanobis.whitener @ rows.deviations
        precision, squares = _precisions(part._mahalanobis.whitener, rows), white[i] * white[j]
        others = np.vstack([precision / 2 - pulls * squares, pulls * white, pulls])
        products.append(
            precision * own @ others.T if rows.gaps else np.outer(precision, others @ own)
        )
        block = hessian[k * width : (k + 1) * width, k * width : (k + 1) * width]
        nearer = np.vstack([white, squares * halved])  # the squared distance falls twice as fast
        if log.second:
            bent = nearer * np.sqrt(4 * log.second[0, 0] * own)
            block[:-2, :-2] = bent @ bent.T
            block[-2, :-2] = block[:-2, -2] = nearer @ (-2 * log.second[0, 1] * own)
            block[-2, -2] = log.second[1, 1] @ own
        if len(parts) > 1:  # the spread of a row's scores over the components
            score = np.vstack([nearer * pulls, log.first.get(1, 0) * ones, ones])
            score[len(columns) : -2] -= precision * halved
            score *= np.sqrt(own)
            block += score @ score.T
            scores.append(score * np.sqrt(shares[k]))
    if scores:
        hessian -= (means := np.vstack(scores)) @ means.T
    return TupleSum((hessian, shares @ weights, np.array(products)))


def _precisions(whitener: Floats, rows: Distances) -> Floats:
    """The whitened precision of the cells that each row has, as [cell of the triangle, row]."""
    i, j = np.triu_indices(len(whitener))
    precisions = np.tile(1.0 * (i == j)[:, None], len(rows.squared) if rows.gaps else 1)
    for some, lacking, covariance in rows.gaps:
        axes = whitener.T[lacking]
        precisions[:, some] -= (axes.mT @ covariance @ axes)[:, i, j].T
    return precisions


def _pseudo_rows(part: Any, constraints: em.EM) -> Floats | float:
    """The products of the rows that a conjugate prior stands for."""
    if constraints.conjugate is None:
        return 0.0
    seen, (i, j) = constraints.conjugate._as_data(), np.triu_indices(part.dimension)
    center, whitener = part._mahalanobis.center, part._mahalanobis.whitener
    squares, count = (whitener @ seen.around(center) @ whitener.T)[i, j], seen.moments.weight[0]
    white = whitener @ (seen.moments.mean - center)
    return np.outer(i == j, np.hstack([seen.weight / 2 * (i == j) - squares, count * white, count]))


def _complete_hessian(products: Floats, size: int) -> Floats:
    """That of one component's center and matrix, were the rows' shares and pulls known."""
    i, j = np.triu_indices(size)
    cell, halved = np.empty((size, size), np.intp), 1 / (1 + (i == j))
    cell[i, j] = cell[j, i] = np.arange(len(i))
    by_mean = products[:, len(i) : -1]
    mixed = -halved * (by_mean[cell[:, i], j] + by_mean[cell[:, j], i])
    orders = (i, j), (j, i)
    by_cov = np.outer(halved, halved) * sum(
        products[cell[np.ix_(b, c)], cell[np.ix_(a, d)]] for a, b in orders for c, d in orders
    )
    return np.block([[-products[cell, -1], mixed], [mixed.T, by_cov]])
