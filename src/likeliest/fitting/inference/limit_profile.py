"""Profile intervals of a fit that lies at a limit of its family, where it has no Hessian.

The likelihood region is cut into slices across the parameter that leads to the limit. Each slice
has a regular maximum, and the interval spans the outlines of them all.
"""

import dataclasses

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats
from likeliest.distributions.family import Approach
from likeliest.fitting.inference.likelihood_region import LikelihoodRegion
from likeliest.fitting.inference.quantity import Measure
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.search.local import Estimates, local_maximize
from likeliest.fitting.search.starts import rough_estimate

_PLACES = special.expit(np.linspace(-9, 4, 14))
_SLICES = 12


def ends_at_limit(
    objective: SampleObjective,
    batch_index: int,
    approach: Approach,
    measure: Measure,
    level: float,
) -> tuple[Floats, Floats]:
    """The range of a quantity over the parameters whose log-likelihood reaches `level`."""
    name, value_at = approach
    family, sample = objective.family, objective.sample
    values = sample.pilot().imputed_values().take(np.array([batch_index]))
    others = [each for each in objective.free if each != name]

    def slices(places: Floats) -> Estimates:
        held = (objective.fixed | {name: at} for at in value_at(places))
        starts = [rough_estimate(family, values, each, sample.support) for each in held]
        start = {key: np.concatenate([each[key] for each in starts]) for key in starts[0]}
        return local_maximize(objective, np.full(len(places), batch_index), start, others)

    places = _PLACES
    for _ in range(4):  # narrow down the last slice that reaches the level
        last = np.flatnonzero(slices(places).value >= level).max(initial=0)
        places = np.linspace(places[last], places[min(last + 1, len(places) - 1)], _SLICES)
    found = slices(np.linspace(_PLACES[0], places[0], _SLICES))

    seen = [measure.estimate[None]]
    for i in np.flatnonzero(found.converged & (found.value > level)):
        held = dataclasses.replace(objective, fixed=objective.fixed | {name: found.params[name][i]})
        region = LikelihoodRegion(held, batch_index, found.pick([i]), found.value[i] - level)
        seen.append(measure.of_each(region.params(region.outline)))
    if len(seen) == 1:
        raise ValueError("No fit near this boundary is regular, so there is no profile interval.")
    return np.fmin.reduce(np.concatenate(seen)), np.fmax.reduce(np.concatenate(seen))
