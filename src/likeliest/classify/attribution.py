"""How the evidence of each kind of likelihood is divided among the columns that it reads.

The shares are Shapley values of one game: a set of columns is worth the log-odds that the
likelihood gives when the other columns are unknown. The general way hides cells and scores them,
so a new likelihood needs nothing here. The kinds below have quicker ways to the same values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, singledispatch
from itertools import compress

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.mahalanobis import Mahalanobis
from likeliest.classify.likelihoods.base import ClassLikelihood
from likeliest.classify.likelihoods.categorical import CategoricalLikelihood
from likeliest.classify.likelihoods.densities import ClassDensities, OneParameterLikelihood
from likeliest.classify.likelihoods.discriminant import DiscriminantLikelihood
from likeliest.classify.likelihoods.free_text import TextLikelihood
from likeliest.classify.likelihoods.gaussian import GaussianLikelihood
from likeliest.classify.likelihoods.missingness import MissingnessLikelihood
from likeliest.classify.likelihoods.mixture_discriminant import MixtureDiscriminantLikelihood
from likeliest.classify.likelihoods.multinomial import MultinomialLikelihood
from likeliest.classify.likelihoods.trees import BoostedTrees
from likeliest.classify.shapley import coalition_weights, coalitions, shapley_values

_MOST_ORDERS, _MOST_CLUSTER_ORDERS = 128, 16
_MOST_SCORINGS = 1000  # of a block with hidden cells

# Places in the table, their shares as [place, row], and what belongs to no column.
Shares = tuple[Integers, Floats, Real]


@dataclass(frozen=True, eq=False)
class Contrast:
    """Rows, and the two classes that are compared in each."""

    block: Features
    of: Integers
    against: Integers

    def odds(self, scores: Floats) -> Floats:
        """Log-odds from scores as [class, ..., row]."""
        of, against = (
            np.take_along_axis(scores, codes.reshape(*[1] * (scores.ndim - 1), -1), 0)[0]
            for codes in (self.of, self.against)
        )
        return np.asarray(of - against)


@singledispatch
def shares(likelihood: ClassLikelihood, weights: Floats, rows: Contrast) -> Shares:
    """The shares of the columns in the weighted log-odds of a likelihood."""
    return _by_hiding(likelihood, weights, rows, np.arange(len(rows.block.schema.names)))


def _by_hiding(it: ClassLikelihood, weights: Floats, rows: Contrast, places: Integers) -> Shares:
    block, scorer = rows.block, it.scorer(weights)

    def worth(known: frozenset[int]) -> Floats:
        hidden = ~np.isin(np.arange(len(block.schema.names)), list(known))
        return rows.odds(scorer(block.hiding(hidden[:, None])))

    remembered, unknown = cache(worth), worth(frozenset())

    def game(orders: Integers) -> Floats:
        steps = range(1, len(places) + 1)
        worths = [[remembered(frozenset(order[:k])) for k in steps] for order in places[orders]]
        return np.asarray(worths - unknown)

    most = min(_MOST_ORDERS, _MOST_SCORINGS // len(places))
    return places, shapley_values(game, len(places), most, len(places) * len(block)), unknown


def _by_term(it: ClassLikelihood, weights: Floats, rows: Contrast, places: Integers) -> Shares:
    """Each term reads one column."""
    terms = it.log_likelihoods(rows.block).swapaxes(0, 1)
    return places, weights[:, None] * rows.odds(terms), 0.0


@shares.register
def _(it: GaussianLikelihood, weights: Floats, rows: Contrast) -> Shares:
    return _by_term(it, weights, rows, rows.block.schema.numeric[it.transform.columns])


@shares.register
def _(it: OneParameterLikelihood, weights: Floats, rows: Contrast) -> Shares:
    return _by_term(it, weights, rows, rows.block.schema.numeric[it.columns])


@shares.register
def _(it: CategoricalLikelihood, weights: Floats, rows: Contrast) -> Shares:
    return _by_term(it, weights, rows, it._places(rows.block.schema))


@shares.register
def _(it: MissingnessLikelihood, weights: Floats, rows: Contrast) -> Shares:
    return _by_term(it, weights, rows, it.places)


@shares.register
def _(it: TextLikelihood, weights: Floats, rows: Contrast) -> Shares:
    return _by_term(it, weights, rows, rows.block.schema.texts[[it.column]])


@shares.register
def _(it: ClassDensities, weights: Floats, rows: Contrast) -> Shares:
    places = rows.block.schema.numeric[it.columns]
    if not len(places):
        return places, np.zeros((0, len(rows.block))), 0.0
    return (_by_term if len(places) == 1 else _by_hiding)(it, weights, rows, places)


@shares.register
def _(it: MultinomialLikelihood, weights: Floats, rows: Contrast) -> Shares:
    """A Bernoulli column's share is what it adds by being present, and the rest is no column's."""
    found = weights[0] * it.log_odds_by_column(rows.block, rows.of, rows.against).toarray().T
    rest: Real = 0.0
    if it.form == "bernoulli":
        total = rows.odds(it.scorer(weights)(rows.block))
        rest = np.where(total == found.sum(axis=0), 0.0, total - found.sum(axis=0))
    return rows.block.schema.numeric[it.columns], found, rest


@shares.register
def _(it: DiscriminantLikelihood, weights: Floats, rows: Contrast) -> Shares:
    def scores(squared: Floats, half_logdets: Floats, _: Floats) -> Floats:
        return np.asarray(weights[0] * (-squared / 2 - half_logdets))

    places = rows.block.schema.numeric[it.kept]
    if not len(places):
        return places, np.zeros((0, len(rows.block))), 0.0
    walk = _Marginals(it._mahalanobis, np.s_[:], scores, _MOST_ORDERS)
    return places, walk.values(rows.block.some_columns(it.kept), np.arange(len(places)), rows), 0.0


@shares.register
def _(it: MixtureDiscriminantLikelihood, weights: Floats, rows: Contrast) -> Shares:
    schema, encoder = rows.block.schema, it.encoder
    owners = schema.numeric[encoder.transform.columns]
    if len(encoder.indicated):
        owners = np.append(owners, schema.categorical[encoder._owners])
    places, players = np.unique(owners, return_inverse=True)
    points, values = encoder(rows.block), np.zeros((len(places), len(rows.block)))

    def scores(terms: Mask, squared: Floats, half_logdets: Floats, size: Floats) -> Floats:
        found = it.terms_at(list(compress(it.terms, terms)), squared, half_logdets, size)
        return np.tensordot(weights[terms], found, 1)

    # The clusters are most of the work, and often count for little. So they get orders in
    # proportion to their weight, as in Neyman's allocation of a sample.
    clustered = np.array(it.terms) == "mda"
    for terms, components, orders in (
        (~clustered, 2 * (it.owners[-1] + 1), _MOST_ORDERS),
        (clustered, None, int(min(_MOST_ORDERS / 2 * weights @ clustered, _MOST_CLUSTER_ORDERS))),
    ):
        if weights[terms].any():
            walk = _Marginals(it._fitted[0], np.s_[:components], partial(scores, terms), orders)
            values += walk.values(points, players, rows)
    return places, values, 0.0


@dataclass(frozen=True, eq=False)
class _Marginals:
    """The game of some components, whose `scores` follow from their marginal distances.

    With the coordinates in an order, the first rows of a Cholesky factor are the factor of the
    first coordinates. So one whitening gives the marginal distances at every step of that order.
    """

    components: Mahalanobis
    used: slice
    scores: Callable[[Floats, Floats, Floats], Floats]  # of what `squared_distances` gives
    most_orders: int

    def values(self, points: Floats, players: Integers, rows: Contrast) -> Floats:
        """From points as [coordinate, row], and the player that each coordinate belongs to."""
        values = np.zeros((players.max() + 1, points.shape[1]))
        patterns, which = np.unique(np.packbits(np.isnan(points), 0), axis=1, return_inverse=True)
        for pattern in range(patterns.shape[1]):
            members = np.flatnonzero(which.ravel() == pattern)
            if len(present := np.flatnonzero(~np.isnan(points[:, members[0]]))):
                playing, own = np.unique(players[present], return_inverse=True)
                some = Contrast(rows.block, rows.of[members], rows.against[members])
                game = partial(self._game, points[:, members], some, present, own)
                cells = self._centers.size * max(len(points), len(members)) // 2
                found = shapley_values(game, len(playing), self.most_orders, cells)
                values[np.ix_(playing, members)] = found
        return values

    def _game(
        self, points: Floats, rows: Contrast, present: Integers, own: Integers, orders: Integers
    ) -> Floats:
        joins = orders.argsort()[:, own]  # the step at which each coordinate becomes known
        ordered = present[joins.argsort(kind="stable")]
        known = 1.0 * (np.sort(joins)[:, None] <= np.arange(orders.shape[1])[:, None])
        cells = ordered[:, :, None] * len(points) + ordered[:, None]
        factors = np.asarray(np.linalg.cholesky(self._matrices.take(cells, axis=1)), float)
        white = _whitened(factors, points[ordered] - self._centers[:, ordered, None])
        half_logdets = known @ np.log(factors.diagonal(0, -2, -1))[..., None]
        squared = known @ np.square(white, out=white)
        return rows.odds(self.scores(squared, half_logdets, known.sum(axis=2, keepdims=True)))

    @cached
    def _centers(self) -> Floats:
        return self.components.center[self.used]

    @cached
    def _matrices(self) -> Floats:
        """Flattened, as [component, cell]."""
        factors, (count, size) = self.components.cholesky, self.components.center.shape
        matrices = (factors @ factors.mT).reshape(-1, size * size)
        return np.broadcast_to(matrices, (count, size * size))[self.used].copy()


def _whitened(factors: Floats, deviations: Floats) -> Floats:
    """Solve a batch of lower triangular systems, of which NumPy has no solver."""
    size, count = deviations.shape[-2:]
    if count > size:  # an inverse then pays for itself
        sd = np.linalg.norm(factors, axis=-1, keepdims=True)
        return np.asarray(np.linalg.inv(factors / sd) / sd.mT @ deviations)
    for j in range(size):
        deviations[..., j, :] -= (factors[..., j, None, :j] @ deviations[..., :j, :])[..., 0, :]
        deviations[..., j, :] /= factors[..., j, j, None]
    return deviations


@shares.register
def _(it: BoostedTrees, weights: Floats, rows: Contrast) -> Shares:
    """Exact, as a tree reads few columns. The trees' mean is no column's."""
    inputs, depth = it.inputs(rows.block), it.columns.shape[1]
    values, digits = np.zeros(inputs.shape), 3 ** np.arange(depth)
    for columns, answers, means in zip(
        it.columns, it.answers(inputs), it.expectations, strict=True
    ):
        playing, own = np.unique(columns, return_inverse=True)
        _, firsts, which = np.unique(digits @ answers, return_index=True, return_inverse=True)
        # The cell in which every answer is unknown, less what each coalition knows.
        cells = 3**depth - 1 - (coalitions(len(playing))[own].T * digits) @ (2 - answers[:, firsts])
        found = np.tensordot(coalition_weights(len(playing)), means[cells], 1)
        values[playing] += found[:, which, rows.of] - found[:, which, rows.against]
    rest = rows.odds(it.log_likelihoods(rows.block)[0]) - values.sum(axis=0)
    return rows.block.schema.tabular, weights[0] * values, weights[0] * rest
