"""The likelihood of a regression: jets for each row, and the chain rule in matrix products."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.jets import Jet, value_of
from likeliest._optimize.problem import Derivatives
from likeliest.distributions.family import Family, Params
from likeliest.fitting.likelihood.objective import Distributions, SampleObjective, Slopes
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.regression.model import Regression, RegressionModel
from likeliest.fitting.sample.blocks import Block, Censoring

_PRODUCT_ROWS = 1 << 14


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionObjective(SampleObjective):
    """The likelihood of a sample whose blocks carry their rows' design."""

    family: type[Regression]

    @property
    def plain(self) -> bool:
        return False  # no formula for rows of one distribution holds

    @property
    def has_slopes(self) -> bool:
        return True  # a row has fewer parameters to difference than the model has coefficients

    @property
    def row_family(self) -> type[Family]:
        return self.family if self.family.model.coefficients else self.family.model.form

    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        assert not size  # see `likelihood_slopes`
        count = len(batch_indices)
        constants = _once(distributions) if count == 1 else distributions
        whitened = self._whitened(vars(constants(np.arange(count))), count)
        return self._sums(constants, whitened, batch_indices, None)

    def likelihood_slopes(self, transform: ParameterTransform) -> Slopes:
        """The coefficients are linear in the coordinates, so only the constants need jets."""
        model, size = self.family.model, len(transform.free)
        places = [model.places.get(name, -1) for name in transform.free]
        curved = [i for i, place in enumerate(places) if place < 0]
        linear = [i for i, place in enumerate(places) if place >= 0]
        alone, origins = (
            transform.only(curved),
            self._whitened(transform.origin, len(transform.units)),
        )
        moves = model.root[:, [places[i] for i in linear]] @ transform.linear_slopes()[:, linear]
        chains = np.concatenate([np.eye(size)[None, curved].repeat(len(moves), 0), moves], axis=1)

        def slopes(points: Floats, which: Integers, batch_indices: Integers) -> Derivatives:
            chain, whitened = chains[which], origins[which] + np.matvec(moves[which], points)
            each = partial(alone.distribution, points[:, curved], which, jets=True)
            constants = _once(each) if len(points) == 1 else each
            sums = self._sums(constants, whitened, batch_indices, len(curved))
            value, gradient, hessian = Derivatives.unpack(sums, chain.shape[1])
            return Derivatives(value, np.vecmat(gradient, chain), chain.mT @ hessian @ chain)

        return slopes

    def _whitened(self, params: Params, count: int) -> Floats:
        """The coefficients of the whitened design, with a line for each function."""
        model = self.family.model
        coefficients = np.array([params[name] for name in model.coefficients], float)
        return np.asarray(coefficients.reshape(len(model.root), count).T @ model.root.T)

    def _sums(
        self, constants: Distributions, whitened: Floats, batch_indices: Integers, size: int | None
    ) -> Floats:
        def terms(block: Block) -> Floats | None:
            if block.kind is Censoring.UNINFORMATIVE:
                return None
            own = constants(block.index)
            return _block_sums(self.family.model, own, whitened[block.batch_indices], block, size)

        width = 0 if size is None else size + whitened.shape[1]
        return self.sample.total(terms, 1 + width + width * width, batch_indices)


def _once(distributions: Distributions) -> Distributions:
    """Those of a lone function, which all its blocks share."""
    only = distributions(0)
    return lambda _: only


def _block_sums(
    model: RegressionModel, constants: Family, whitened: Floats, block: Block, size: int | None
) -> Floats:
    """A block's log-likelihood, and unless `size` is None its gradient and Hessian, end to end.

    The variables are the `size` on which the constant parameters depend, and then the whitened
    coefficients. Each row is differentiated only by the former and by its linear predictors.
    """
    assert block.design is not None
    design = block.design if block.design.ndim == 2 else block.design.swapaxes(0, 1)
    first, linear, bases = size or 0, {}, {}
    places = {i: slice(i, i + 1) for i in range(first)}
    for variable, (name, lines) in enumerate(model.lines.items(), first):
        bases[variable] = design[..., lines, :]
        places[variable] = slice(first + lines.start, first + lines.stop)
        predicted = (whitened[..., None, lines] @ bases[variable])[..., 0, :]
        linear[name] = predicted if size is None else Jet.variable(predicted, variable)
    distribution = model.distribution(constants, linear, block.design)
    if distribution.takes_jets:
        terms = _row_terms(distribution, block)
    else:
        terms = distribution._differenced(lambda it: _row_terms(it, block))

    groups, weights = whitened.shape[:-1], block.rows.weights
    shape = *groups, block.rows.x.shape[-1]

    def weighted(entry: Real) -> Floats:
        entry = entry if weights is None else entry * weights
        return entry if getattr(entry, "shape", ()) == shape else np.broadcast_to(entry, shape)

    def summed(variable: int, entry: Floats) -> Floats:
        if variable < first:
            return np.add.reduce(entry, axis=-1, keepdims=True)
        return (bases[variable] @ entry[..., None])[..., 0]

    width = 0 if size is None else size + whitened.shape[-1]
    sums = np.zeros((*groups, 1 + width + width * width))
    sums[..., 0] = np.add.reduce(weighted(value_of(terms)), axis=-1)
    if isinstance(terms, Jet):
        gradient = sums[..., 1 : 1 + width]
        hessian = sums[..., 1 + width :].reshape(*groups, width, width)  # a view
        for i, entry in terms.first.items():
            gradient[..., places[i]] = summed(i, weighted(entry))
        for (i, j), entry in terms.second.items():
            if i < first:
                product = summed(j, weighted(entry))[..., None, :]
            else:
                product = _weighted_product(bases[i], weighted(entry), bases[j])
            hessian[..., places[i], places[j]] = product
            hessian[..., places[j], places[i]] = product.mT
    return -sums if block.truncation else sums


def _weighted_product(left: Floats, weights: Floats, right: Floats) -> Floats:
    """The sum of the rows' weighted outer products, in parts so that no whole design is copied."""
    total: Any = 0
    for first in range(0, weights.shape[-1], _PRODUCT_ROWS):
        part = slice(first, first + _PRODUCT_ROWS)
        total += (left[..., part] * weights[..., None, part]) @ right[..., part].mT
    return np.asarray(total)


def _row_terms(distribution: Family, block: Block) -> Real:
    rows = block.rows
    if block.kind is Censoring.EXACT:
        return distribution.log_density(rows.x)
    if block.kind is Censoring.INTERVAL:
        return distribution._log_between(rows.x, block.upper)
    return distribution._log_tail_anywhere(rows.x, block.kind is Censoring.RIGHT)
