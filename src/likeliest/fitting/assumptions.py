"""What a fit assumes where the user is silent, and the data that plainly contradict it."""

from dataclasses import replace

import numpy as np

from likeliest.distributions.domains import REAL
from likeliest.distributions.family import Family, Params
from likeliest.fitting.options import Request
from likeliest.fitting.sample.blocks import Blocks, Kind
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.sample.validation import Fault


def with_thresholds(family: type[Family], stated: Params, request: Request) -> Params:
    """The fixed parameters, with the lower truncation for any threshold that they leave out."""
    specs = family.parameters()
    names = [name for name, spec in specs.items() if spec.threshold and name not in stated]
    if not names or request.recipe.low is None:
        return stated

    def lower_limits(chunk: Blocks) -> list[tuple[float, float]]:
        limited = [it.rows for it in chunk.blocks if it.truncation and it.kind is not Kind.BELOW]
        return [(rows.x.min(), rows.total(np.ones(rows.x.shape)).sum()) for rows in limited]

    sample = request.sample(REAL)
    limits = sample.visit(lower_limits)
    if not limits or not np.isclose(
        sum(weight for _, weight in limits), sample.census.weight.sum()
    ):
        return stated  # some rows could have been seen however low
    return stated | dict.fromkeys(names, np.float64(min(limits)[0]))


def with_objections(family: type[Family], stated: Params, sample: Sample) -> Sample:
    """The sample, with a fault for each target to whose values the family objects."""
    if not family.objection:
        return sample
    census = sample.census
    objects, low, high = (
        sample.pilot()
        .stand_ins()
        .total(lambda it: (family.objects_to(it.rows, stated), it.rows.low, it.rows.high), 3)
        .T
    )
    if not family.circular:  # a value that is known only to be small may lie anywhere below
        objects = objects * (census.weight_of(Kind.BELOW) == 0)
    faults = {int(i): Fault("objection", 0, 0, low[i], high[i]) for i in np.flatnonzero(objects)}
    return replace(sample, census=replace(census, faults=faults | census.faults))
