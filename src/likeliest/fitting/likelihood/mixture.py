"""The likelihood of a mixture of one variable, with its Hessian by the identity of Louis (1982).

Like components are evaluated together, as arrays of [group, component, row], and each is
differentiated by its own few variables alone. One matrix product of the scores links them.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real, ones_unless
from likeliest._numerics.jets import Jet, value_of
from likeliest._numerics.runner import row_blocks
from likeliest._optimize.problem import Derivatives, Problem
from likeliest.distributions.domains import FRACTION
from likeliest.distributions.family import Family, Params
from likeliest.fitting.likelihood.objective import SampleObjective, for_all
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring

_NEGLIGIBLE = -70.0  # a log share that cannot count; arithmetic on subnormal numbers is very slow


class _Stack(NamedTuple):
    """Like components, with parameters as [function, component, 1]."""

    distribution: Family
    places: list[int]
    variables: int  # of each component


class _Stacked(NamedTuple):
    """Mixtures at some points. Each jet's variables are numbered from 0 within its component."""

    stacks: list[_Stack]
    shares: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureObjective(SampleObjective):
    """With `complete_data`, the Hessian is that of EM's Q in place of the likelihood's."""

    complete_data: bool = False
    near: Params | None = None  # where every group starts. Only one that fails tries other starts

    def problem(self, transform: ParameterTransform, batch_indices: Integers) -> Problem:
        family: Any = self.family
        lacks_tails = any(part._circular for part in family.parts) and not self.plain
        if lacks_tails or not family.takes_jets or len(family.parts) == 1:
            return super().problem(transform, batch_indices)
        layout, size = _Layout(transform), len(transform.free)

        def derivatives(points: Floats, which: Integers) -> Derivatives:
            def entries(block: Block) -> Floats:
                lines = np.atleast_1d(block.batch_indices)
                mixtures = layout.at(points[lines], which[lines])
                sums = _block_sums(mixtures, block, layout.width, self.complete_data)
                return layout.entries(mixtures.shares, *sums)

            def total(blocks: Blocks) -> Floats:
                sums = np.zeros((len(which), 1 + size + size * size))
                for block, found in blocks.take(batch_indices[which]).each(entries):
                    if block.kind is not Censoring.UNINFORMATIVE:
                        sums[np.atleast_1d(block.batch_indices)] += (
                            -found if block.truncation else found
                        )
                return sums

            with np.errstate(all="ignore"):
                packed = self.sample.visit(total)
            if (prior := self.prior) is not None:
                at = partial(transform.distribution, points, which, jets=True)
                packed += for_all(lambda index: prior.log_density(at(index)), len(which), size)
            return Derivatives.unpack(packed, size)

        plain = SampleObjective.problem(self, transform, batch_indices)
        return replace(plain, value_grad_hess=derivatives)


def to_responsibilities(joint: Floats) -> Floats:
    """Normalize joint log densities [group, component, row] in place. It returns their log sums."""
    top = joint.max(axis=1, keepdims=True)
    joint -= top
    np.maximum(joint, _NEGLIGIBLE, out=joint)
    np.exp(joint, out=joint)
    joint -= np.exp(_NEGLIGIBLE)
    total = joint.sum(axis=1, keepdims=True)
    joint *= 1 / total
    return np.asarray(np.where(top > -np.inf, top + np.log(total), top)[:, 0])


def log_weights(shares: Floats) -> Floats:
    """The components' log weights, from [group, component] of the share that each takes."""
    logs = np.zeros((len(shares), shares.shape[1] + 1))
    logs[:, :-1] = np.log(shares)
    logs[:, 1:] += np.log1p(-shares).cumsum(axis=1)
    return logs


class _Layout:
    """A mixture's coordinates by stack, so that like parameters move in one array operation."""

    def __init__(self, transform: ParameterTransform) -> None:
        family: Any = transform.family
        self.transform, self.count = transform, len(family.parts)
        column = {name: i for i, name in enumerate(transform.free)}
        alike: dict[Any, list[int]] = {}
        for k, part in enumerate(family.parts):
            own = family.own(column, k)
            ties = tuple(transform._partners[i] is not None for i in own.values())
            alike.setdefault((part, tuple(own), ties), []).append(k)
        self.stacks, columns = [], []
        for (part, free, _), places in alike.items():
            names = {name: [family.numbered(name, k) for k in places] for name in part.parameters()}
            own = np.array([[column[each] for each in names[name]] for name in free], np.intp)
            self.stacks.append(
                (part, places, self._origin(names), dict(zip(free, own, strict=True)))
            )
            columns += own.ravel().tolist()
        shares = [f"share{k + 1}" for k in range(self.count - 1)]
        self.shares = self._origin({"share": shares})["share"]
        self.free_shares = [k for k, name in enumerate(shares) if name in column]
        self.share_columns = [column[shares[k]] for k in self.free_shares]
        self.columns, self.width = columns, self.count + len(columns)

    def at(self, points: Floats, which: Integers) -> _Stacked:
        """`ParameterTransform.params`, a stack at a time."""
        stacks = []
        for part, places, origin, free in self.stacks:
            params = {name: each[which] for name, each in origin.items()}
            steps = {
                name: Jet.variable(points[:, free[name], None], i) for i, name in enumerate(free)
            }
            for name, columns in free.items():
                spec, step = part.parameters()[name], steps[name]
                if self.transform._partners[columns[0]] is not None:
                    step = step + steps[spec.per]
                units = self.transform.units[which[:, None], columns, None]
                params[name] = spec.domain.move(params[name], step * units)
            stacks.append(_Stack(part._unchecked(params), places, len(free)))
        moves = np.zeros((len(which), self.count - 1, 1))
        moves[:, self.free_shares, 0] = points[:, self.share_columns]
        return _Stacked(stacks, FRACTION.move(self.shares[which], moves))

    def entries(self, shares: Floats, value: Floats, gradient: Floats, hessian: Floats) -> Floats:
        """The chain rule from the variables of `_block_sums` to the coordinates, packed in rows."""
        lines, count = len(value), self.count
        free, columns = self.free_shares, self.share_columns
        jacobian = np.zeros((lines, self.width, len(self.transform.free)))
        jacobian[:, range(count, self.width), self.columns] = 1
        # A share's coordinate is its logit, and it divides what is left with the later components.
        share, places = shares[:, free, 0], np.arange(count)[:, None]
        jacobian[:, :count, columns] = (places == free) - (places >= free) * share[:, None]
        hessian = jacobian.mT @ hessian @ jacobian
        left = gradient[:, :count] @ (places >= free)
        hessian[:, columns, columns] -= left * share * (1 - share)
        return np.hstack(
            [value[:, None], np.vecmat(gradient, jacobian), hessian.reshape(lines, -1)]
        )

    def _origin(self, names: dict[str, list[str]]) -> Params:
        origin = self.transform.origin
        return {
            name: np.stack([origin[each] for each in numbered], axis=1)[..., None]
            for name, numbered in names.items()
        }


def _block_sums(
    mixtures: _Stacked, block: Block, width: int, complete_data: bool
) -> tuple[Floats, Floats, Floats]:
    """Each group's value, gradient and Hessian.

    The variables are the log weights, and then those of each stack by [variable, component].
    """
    log_weight = log_weights(mixtures.shares[..., 0])
    (lines, count), stacks = log_weight.shape, mixtures.stacks
    x = np.atleast_2d(block.rows.x)[:, None]
    upper = None if block.upper is None else np.atleast_2d(block.upper)[:, None]
    weights = np.atleast_2d(ones_unless(block.rows.weights, x.shape[-1]))
    value, gradient = np.zeros(lines), np.zeros((lines, width))
    hessian = np.zeros((lines, width, width))
    for part in row_blocks(x.shape[-1], min(lines * count, 256)):
        ends = x[..., part], None if upper is None else upper[..., part]
        logs = [_log_probability(stack.distribution, block.kind, *ends) for stack in stacks]
        joint = np.empty((lines, count, part.stop - part.start))
        for stack, log in zip(stacks, logs, strict=True):
            own = np.fmax(value_of(log), -np.inf)  # a jet may be NaN beyond its component's support
            joint[:, stack.places] = own + log_weight[:, stack.places, None]
        value += np.vecdot(to_responsibilities(joint), weights[:, part])
        _add_derivatives(gradient, hessian, stacks, logs, joint, weights[:, part], complete_data)
    return value, gradient, hessian


def _log_probability(part: Family, kind: Censoring, x: Floats, upper: Floats | None) -> Real:
    if kind is Censoring.EXACT:
        return part._log_density_anywhere(x)
    if kind is Censoring.INTERVAL:
        return part._log_between(x, upper)
    return part._log_tail_anywhere(x, upper=kind is Censoring.RIGHT)


def _add_derivatives(
    gradient: Floats,
    hessian: Floats,
    stacks: list[_Stack],
    logs: list[Real],
    responsibilities: Floats,
    weights: Floats,
    complete_data: bool,
) -> None:
    """The expected Hessian of the complete data, plus the covariance of their score."""
    lines, count, length = responsibilities.shape
    scores = np.zeros((lines, gradient.shape[1], length))
    scores[:, :count] = responsibilities
    weights, at = weights[:, None], count
    for stack, log in zip(stacks, logs, strict=True):
        own = responsibilities[:, stack.places]
        rows = at + np.arange(stack.variables * len(stack.places)).reshape(-1, len(stack.places))
        at += rows.size
        if not isinstance(log, Jet):
            continue
        for i, slope in log.first.items():
            scores[:, rows[i]] = _times(own, slope)
        weighted = own * weights
        for j in log.first:
            for i in (i for i in log.first if i <= j):
                bend = log.second.get((i, j), 0.0)
                if not complete_data:
                    bend = bend + log.first[i] * log.first[j]
                total = _times(weighted, bend).sum(axis=2)
                hessian[:, rows[i], rows[j]] += total
                hessian[:, rows[j], rows[i]] += total * (i != j)
    totals = np.vecdot(scores, weights)
    gradient += totals
    if not complete_data:
        # A component's log probability has slope 1 in its own log weight.
        places = [np.tile(stack.places, stack.variables) for stack in stacks]
        owners, every = np.concatenate([np.arange(count), *places]), np.arange(at)
        hessian[:, owners, every] += totals
        hessian[:, every[count:], owners[count:]] += totals[:, count:]
        scores *= np.sqrt(weights)
        hessian -= scores @ scores.mT


def _times(responsibility: Floats, derivative: Real) -> Real:
    """A component has no derivatives, and no say, at a value that it cannot produce."""
    product = responsibility * derivative
    return np.where(responsibility == 0, 0.0, product) if np.isnan(product.sum()) else product
