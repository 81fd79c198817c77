"""How the evidence of each kind of likelihood is divided among the columns that it reads.

The shares are Shapley values of one game: a set of columns is worth the log-odds that the
likelihood gives when the other columns are unknown. The general way hides cells and scores them,
so a new likelihood needs nothing here. The kinds below have quicker ways to the same values.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, singledispatch

import numpy as np

from likeliest._data.features import Features
from likeliest._numerics.arrays import Floats, Integers, Real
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
_NO_WEIGHT = 1e-8  # calibration leaves a term that it rejects with less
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
    classes = np.arange(len(it._mahalanobis.center))
    walk = _Marginals(it._mahalanobis, classes, scores, _MOST_ORDERS)
    return places, walk.values(rows.block.some_columns(it.kept), np.arange(len(places)), rows), 0.0


@shares.register
def _(it: MixtureDiscriminantLikelihood, weights: Floats, rows: Contrast) -> Shares:
    schema, encoder = rows.block.schema, it.encoder
    owners = schema.numeric[encoder.transform.columns]
    if len(encoder.indicated):
        owners = np.append(owners, schema.categorical[encoder._owners])
    places, players = np.unique(owners, return_inverse=True)
    points, values = encoder(rows.block), np.zeros((len(places), len(rows.block)))

    def scores(term: str, squared: Floats, half_logdets: Floats, size: Floats) -> Floats:
        return np.asarray(it.terms_at([term], squared, half_logdets, size)[0])

    # The components are LDA's, then QDA's, then the clusters.
    whole = np.unique(it.owners)
    none = np.full(len(whole), -1)
    classes = {"lda": whole, "t_qda": np.r_[none, whole], "mda": np.r_[none, none, it.owners]}
    for term, weight in zip(it.terms, weights, strict=True):
        # A term that counts for little gets few orders, as in Neyman's allocation of a sample.
        most = _MOST_CLUSTER_ORDERS if term == "mda" else _MOST_ORDERS
        orders = int(most * min(1, 4 * weight))
        if weight > _NO_WEIGHT:
            walk = _Marginals(it._fitted[0], classes[term], partial(scores, term), orders)
            values += weight * walk.values(points, players, rows)
    if not (slight := weights * (weights <= _NO_WEIGHT)).any():
        return places, values, 0.0
    return places, values, rows.odds(np.tensordot(slight, it.log_likelihoods(rows.block), 1))


@dataclass(frozen=True, eq=False)
class _Marginals:
    """The game of some components, whose `scores` follow from their marginal distances.

    With the coordinates in an order, the first rows of a Cholesky factor are the factor of the
    first coordinates. So one whitening gives the marginal distances at every step of that order.
    """

    components: Mahalanobis
    classes: Integers  # of the first components. One of class -1 counts for nothing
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
                used = np.flatnonzero(np.isin(self.classes, [some.of, some.against]))
                game = partial(self._game, points[:, members], some, used, present, own)
                cells = len(points) * max(len(used) * len(points), len(self.classes) * len(members))
                found = shapley_values(game, len(playing), self.most_orders, cells // 2)
                values[np.ix_(playing, members)] = found
        return values

    def _game(
        self,
        points: Floats,
        rows: Contrast,
        used: Integers,
        present: Integers,
        own: Integers,
        orders: Integers,
    ) -> Floats:
        """Only the `used` components, those of the classes that are compared, are worked out."""
        joins = orders.argsort()[:, own]  # the step at which each coordinate becomes known
        ordered = present[joins.argsort(kind="stable")]
        sizes = np.bincount(own)[orders].cumsum(axis=1, dtype=float)[..., None]
        known = 1.0 * (np.arange(len(own)) < sizes)
        cells = ordered[:, :, None] * len(points) + ordered[:, None]
        deviations = points[ordered] - self.components.center[used][:, ordered, None]
        white, sd = _whitened(self._matrices[used].take(cells, axis=1), deviations)
        squared = np.zeros((len(self.classes), *orders.shape, points.shape[1]))
        half_logdets = np.zeros((len(self.classes), *orders.shape, 1))
        squared[used], half_logdets[used] = known @ np.square(white), known @ np.log(sd)[..., None]
        return rows.odds(self.scores(squared, half_logdets, sizes))

    @cached
    def _matrices(self) -> Floats:
        """Flattened, as [component, cell]."""
        factors, (count, size) = self.components.cholesky, self.components.center.shape
        matrices = (factors @ factors.mT).reshape(-1, size * size)
        return np.broadcast_to(matrices, (count, size * size))[: len(self.classes)]


def _whitened(matrices: Floats, deviations: Floats) -> tuple[Floats, Floats]:
    """Deviations solved by the Cholesky factors of a batch, and the factors' diagonals."""
    size, count = deviations.shape[-2:]
    if count > size:  # an inverse then pays for itself
        factors = np.linalg.cholesky(matrices)
        sd = np.linalg.norm(factors, axis=-1, keepdims=True)
        white = np.linalg.inv(factors / sd) / sd.mT @ deviations
    else:
        # NumPy has no triangular solver. But rows below a matrix are solved as it is factored.
        bordered = np.zeros((*matrices.shape[:-2], size + count, size + count))
        bordered[..., :size, :size], bordered[..., size:, :size] = matrices, deviations.mT
        bordered[..., size:, size:] = np.diag(np.full(count, np.inf))
        factors = np.linalg.cholesky(bordered)
        white = factors[..., size:, :size].mT
    return np.asarray(white, float), np.asarray(factors.diagonal(0, -2, -1)[..., :size], float)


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
