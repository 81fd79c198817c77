"""Short runs of EM for a mixture of one variable, and binned rows on which they are cheap."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real, ones_unless
from likeliest._numerics.rows import Rows
from likeliest._numerics.runner import map_blocks, row_blocks
from likeliest._optimize.newton import newton
from likeliest._optimize.problem import Trace
from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.mixture import MixtureObjective, log_weights, to_responsibilities
from likeliest.fitting.sample.blocks import Block, Blocks
from likeliest.fitting.search.local import local_maximize

_EXACT_STEPS = 16
_GRADIENT_STEPS = 12


def short_run(
    objective: MixtureObjective, batch_indices: Integers, start: Params, free: tuple[str, ...]
) -> tuple[Params, Floats, Trace]:
    """Where a few EM steps lead, the objective there, and the trace of the first start."""
    if _has_exact_m_step(objective):
        return _exact_em(objective, batch_indices, start, free)
    # One Newton step on Q is the M-step of Lange (1995), which suits any family, data or prior.
    surrogate = replace(objective, complete_data=True)
    steps = partial(newton, evaluations=_GRADIENT_STEPS)
    smooth = [name for name in free if name not in objective.nonsmooth]  # bisection is not short
    found = local_maximize(surrogate, batch_indices, start, smooth, steps)
    return found.params, found.value, found.trace


def binned(objective: MixtureObjective) -> MixtureObjective:
    """Nearly the same objective from a few hundred weighted values, if that is far fewer."""
    family: Any = objective.family
    sample, bins = objective.sample, 32 + 5 * len(family.parts)
    assert sample.blocks is not None

    def is_long(block: Block) -> bool:
        return block.upper is None and block.rows.x.shape[-1] > 8 * bins

    # A kink or an end of the support sits on one value, and errors in truncation would not cancel.
    exact = family.discrete or objective.nonsmooth or sample.counts.truncated
    if exact or not any(map(is_long, sample.blocks.blocks)):
        return objective
    blocks = [
        replace(block, rows=_binned_rows(block.rows, bins)) if is_long(block) else block
        for block in sample.blocks.blocks
    ]
    return replace(objective, sample=replace(sample, packed=Blocks(blocks, sample.size)))


def _binned_rows(rows: Rows, bins: int) -> Rows:
    """Two values per bin, which keep its first three moments (Gauss's two-point rule).

    A bin is narrow both in rank and in value.
    """
    x = np.atleast_2d(rows.x)
    order, (lines, length) = x.argsort(), x.shape
    weights = np.take_along_axis(np.atleast_2d(ones_unless(rows.weights, length)), order, 1)
    x = np.take_along_axis(x, order, 1)
    span = np.maximum(x[:, -1:] - x[:, :1], 1e-300)
    cells = np.floor((x - x[:, :1]) / span * bins) + np.arange(length) * bins // length
    opens = np.diff(cells, prepend=-1) > 0
    codes = opens.cumsum(axis=1) - 1
    width = codes.max() + 1
    codes += width * np.arange(lines)[:, None]

    def total(terms: Floats) -> Real:
        return np.bincount(codes.ravel(), terms.ravel(), lines * width)

    weight, least, most = total(weights), np.repeat(x[:, 0], width), np.repeat(x[:, 0], width)
    least[codes[opens]] = x[opens]
    np.maximum.at(most, codes, x)
    divisor = np.maximum(weight, 1e-300)
    scaled = (x - least[codes]) / span
    mean = total(weights * scaled) / divisor
    gaps = scaled - mean[codes]
    sd = np.sqrt(total(weights * gaps * gaps) / divisor)
    half_skew = np.nan_to_num(total(weights * gaps * gaps * gaps) / divisor / sd**3 / 2, posinf=0)
    root, sides = np.hypot(1, half_skew), np.array([[-1], [1]])
    nodes = least + np.repeat(span, width) * (mean + sd * (half_skew + sides * root))
    shares = (1 - sides * half_skew / root) / 2
    shape = (*rows.x.shape[:-1], 2 * width)
    return Rows(np.clip(nodes, least, most).T.reshape(shape), (weight * shares).T.reshape(shape))


def _has_exact_m_step(objective: MixtureObjective) -> bool:
    """Whether all components have the same closed-form estimate from weighted rows."""
    family: Any = objective.family
    part, held = family.parts[0], family.own(objective.fixed, 0)
    alike = all(
        each is part and family.own(objective.fixed, k) == held
        for k, each in enumerate(family.parts)
    )
    if not alike or family.shared or objective.nonsmooth or objective.prior or not objective.plain:
        return False
    if objective.sample.pilot() is not objective.sample or not part._has_estimate():
        return False
    return part.estimate(part._sufficient_statistics(Rows(np.array([0.25, 0.5]))), held) is not None


def _exact_em(
    objective: MixtureObjective, batch_indices: Integers, start: Params, free: tuple[str, ...]
) -> tuple[Params, Floats, Trace]:
    family: Any = objective.family
    part, count = family.parts[0], len(family.parts)
    held = family.own(objective.fixed, 0)
    names = {name: [family.numbered(name, k) for k in range(count)] for name in part.parameters()}
    names[""] = [f"share{k + 1}" for k in range(count - 1)]
    moves = {key: np.array([name in free for name in each], bool) for key, each in names.items()}
    state = {
        key: np.array([start[name] for name in each]).reshape(-1, len(batch_indices)).T.copy()
        for key, each in names.items()
    }
    values = np.full((_EXACT_STEPS + 1, len(batch_indices)), -np.inf)

    def run(block: Block) -> None:
        lines = np.atleast_1d(block.batch_indices)
        x = np.broadcast_to(block.rows.x, (len(lines), block.rows.x.shape[-1]))
        weights = ones_unless(block.rows.weights, x.shape[-1])
        by_component = np.repeat(x, count, axis=0)
        now = {key: each[lines] for key, each in state.items()}
        for step in range(_EXACT_STEPS + 1):
            components = part._unchecked({name: now[name][..., None] for name in part.parameters()})
            joint = components._log_density_anywhere(x[:, None]) + log_weights(now[""])[..., None]
            values[step, lines] = np.vecdot(to_responsibilities(joint), weights)
            if step == _EXACT_STEPS:
                break
            joint *= weights[..., None, :]
            rows = Rows(by_component, joint.reshape(by_component.shape))
            estimate = part.estimate(part._sufficient_statistics(rows), held)
            counts = rows.weight.reshape(-1, count)
            estimate[""] = (counts / counts[:, ::-1].cumsum(axis=1)[:, ::-1])[:, :-1]
            for key in estimate.keys() - held.keys():
                np.copyto(now[key], estimate[key].reshape(now[key].shape), where=moves[key])
        for key, each in now.items():
            state[key][lines] = each

    pieces = [
        block._lines(np.atleast_1d(block.batch_indices)[some], some)
        for block in objective.sample.imputed_values().take(batch_indices).blocks
        for some in row_blocks(np.size(block.batch_indices), count * block.rows.x.shape[-1])
    ]
    map_blocks(run, pieces)
    ends = {name: state[key][:, k] for key, each in names.items() for k, name in enumerate(each)}
    return start | ends, values[-1], Trace("em", values[:, 0])
