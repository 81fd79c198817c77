"""The likelihood of a regression: jets for each row, and the chain rule in matrix products."""

from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest._numerics.jets import Jet, value_of
from likeliest._numerics.runner import row_blocks
from likeliest.distributions.family import Family
from likeliest.fitting.likelihood.objective import Distributions, SampleObjective
from likeliest.fitting.regression.model import Regression, RegressionModel
from likeliest.fitting.sample.blocks import Block, Censoring


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionObjective(SampleObjective):
    """The likelihood of a sample whose blocks carry their rows' design."""

    family: type[Regression]

    @property
    def plain(self) -> bool:
        return False  # no formula for rows of one distribution holds

    @property
    def row_family(self) -> type[Family]:
        return self.family if self.family.model.coefficients else self.family.model.form

    def likelihood(
        self, distributions: Distributions, batch_indices: Integers, size: int
    ) -> Floats:
        model, count = self.family.model, len(batch_indices)
        everyone = distributions(0 if count == 1 else np.arange(count))
        coefficients = np.empty((count, len(model.coefficients)))
        slopes = np.zeros((*coefficients.shape, size))
        for i, name in enumerate(model.coefficients):
            coefficients[:, i] = value_of(at := vars(everyone)[name])
            for j, slope in at.first.items() if isinstance(at, Jet) else ():
                slopes[:, i, j] = slope
        whitened = coefficients @ model.root.T

        def terms(block: Block) -> Floats | None:
            if block.kind is Censoring.UNINFORMATIVE:
                return None
            constants = everyone if count == 1 else distributions(block.index)
            return _block_sums(model, constants, whitened[block.batch_indices], block, size)

        width = size and size + len(model.coefficients)
        sums = self.sample.total(terms, 1 + width + width * width, batch_indices)
        if not size:
            return sums
        # The coefficients are linear in the solver's variables, so the chain rule has no bend.
        chain = np.concatenate([np.tile(np.eye(size), (count, 1, 1)), model.root @ slopes], axis=1)
        gradient = np.vecmat(sums[:, 1 : 1 + width], chain)
        hessian = chain.mT @ sums[:, 1 + width :].reshape(count, width, width) @ chain
        return np.hstack([sums[:, :1], gradient, hessian.reshape(count, -1)])


def _block_sums(
    model: RegressionModel, constants: Family, whitened: Floats, block: Block, size: int
) -> Floats:
    """A block's log-likelihood, and if `size` is not 0 its gradient and Hessian, end to end.

    The variables are the solver's, on which the constant parameters depend, and then the whitened
    coefficients. Each row is differentiated only by the former and by its linear predictors.
    """
    assert block.design is not None
    design = block.design if block.design.ndim == 2 else block.design.swapaxes(0, 1)
    linear, bases, places = {}, {}, {i: slice(i, i + 1) for i in range(size)}
    for variable, (name, lines) in enumerate(model.lines.items(), size):
        bases[variable] = design[..., lines, :]
        places[variable] = slice(size + lines.start, size + lines.stop)
        predicted = (whitened[..., None, lines] @ bases[variable])[..., 0, :]
        linear[name] = Jet.variable(predicted, variable) if size else predicted
    terms = _row_terms(model.distribution(constants, linear, block.design), block)

    groups, weights = whitened.shape[:-1], block.rows.weights
    shape = *groups, block.rows.x.shape[-1]

    def weighted(entry: Real) -> Floats:
        entry = entry if weights is None else entry * weights
        return np.asarray(entry if np.shape(entry) == shape else np.broadcast_to(entry, shape))

    def summed(variable: int, entry: Floats) -> Floats:
        if variable < size:
            return np.asarray(entry.sum(axis=-1, keepdims=True))
        return np.asarray((bases[variable] @ entry[..., None])[..., 0])

    width = size and size + whitened.shape[-1]
    sums = np.zeros((*groups, 1 + width + width * width))
    sums[..., 0] = weighted(value_of(terms)).sum(axis=-1)
    if isinstance(terms, Jet):
        gradient, hessian = sums[..., 1 : 1 + width], np.zeros((*groups, width, width))
        for i, entry in terms.first.items():
            gradient[..., places[i]] = summed(i, weighted(entry))
        for (i, j), entry in terms.second.items():
            if i < size:
                product = summed(j, weighted(entry))[..., None, :]
            else:
                product = _weighted_product(bases[i], weighted(entry), bases[j])
            hessian[..., places[i], places[j]] = product
            hessian[..., places[j], places[i]] = product.mT
        sums[..., 1 + width :] = hessian.reshape(*groups, -1)
    return -sums if block.truncation else sums


def _weighted_product(left: Floats, weights: Floats, right: Floats) -> Floats:
    """The sum of the rows' weighted outer products, in parts so that no whole design is copied."""
    products = (
        (left[..., part] * weights[..., None, part]) @ right[..., part].mT
        for part in row_blocks(weights.shape[-1], cells=1 << 14)
    )
    return np.asarray(sum(products))


def _row_terms(distribution: Family, block: Block) -> Real:
    rows = block.rows
    if block.kind is Censoring.EXACT:
        return distribution.log_density(rows.x)
    if block.kind is Censoring.INTERVAL:
        return distribution._log_between(rows.x, block.upper)
    return distribution._log_tail_anywhere(rows.x, block.kind is Censoring.RIGHT)
