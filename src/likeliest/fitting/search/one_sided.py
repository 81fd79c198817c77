"""The exact bound on one parameter, from rows that are all censored on the same side."""

import numpy as np

from likeliest._numerics.arrays import Floats, Mask
from likeliest._numerics.roots import bisect
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.sample.blocks import Censoring


def censored_side(objective: SampleObjective, batch_index: int) -> str | None:
    """The side, "right" or "left", on which every row that says anything is censored, if any."""
    counts = objective.sample.counts
    weight = counts.weight[batch_index] - counts.weight_of(Censoring.UNINFORMATIVE)[batch_index]
    for kind, side in ((Censoring.RIGHT, "right"), (Censoring.LEFT, "left")):
        if counts.weight_of(kind)[batch_index] == weight:
            return side
    return None


def bounding_params(
    objective: SampleObjective, batch_index: int, tail: float
) -> dict[str, float] | None:
    """The parameters under which such rows have the probability `tail`, if just one is free."""
    if len(objective.free) != 1 or censored_side(objective, batch_index) is None:
        return None
    (name,), specs = objective.free, objective.family.parameters()
    domain = specs[name].domain

    def plausible(at: Floats) -> Mask:
        params = {each: np.full(at.size, value) for each, value in objective.fixed.items()}
        loglik = objective.value(params | {name: at.ravel()}, np.full(at.size, batch_index))
        return np.reshape(loglik > np.log(tail), at.shape)

    ends = np.clip([domain.low + 1e-150, domain.high - 1e-15], -1e150, 1e150)
    at_low, at_high = plausible(ends)
    if at_low == at_high:
        return None
    bound = bisect(lambda at: plausible(at) == at_high, ends[0], ends[1], whole=False)
    return {each: float(objective.fixed.get(each, bound)) for each in specs}
