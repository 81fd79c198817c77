"""What a fit assumes where the user is silent, and the data that plainly contradict it."""

from dataclasses import replace

import numpy as np

from likeliest.distributions.domains import REAL
from likeliest.distributions.family import Family, Params
from likeliest.fitting.options import FitOptions
from likeliest.fitting.sample.blocks import Blocks, Censoring
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.sample.validation import InvalidRows


def with_thresholds(family: type[Family], stated: Params, options: FitOptions) -> Params:
    """The fixed parameters, with the lower truncation for any threshold that they leave out."""
    specs = family.parameters()
    names = [name for name, spec in specs.items() if spec.threshold and name not in stated]
    if not names or options.data_spec.low is None:
        return stated

    def lower_limits(chunk: Blocks) -> list[tuple[float, float]]:
        limited = [
            it.rows for it in chunk.blocks if it.truncation and it.kind is not Censoring.LEFT
        ]
        return [(rows.x.min(), rows.total(np.ones(rows.x.shape)).sum()) for rows in limited]

    sample = options.sample(REAL)
    limits = sample.visit(lower_limits)
    if not limits or not np.isclose(
        sum(weight for _, weight in limits), sample.counts.weight.sum()
    ):
        return stated  # some rows could have been seen however low
    return stated | dict.fromkeys(names, np.float64(min(limits)[0]))


def with_objections(family: type[Family], stated: Params, sample: Sample) -> Sample:
    """The sample, with a fault for each group to whose values the family objects."""
    if not family._objection:
        return sample
    sample_counts = sample.counts
    objects, low, high = (
        sample.pilot()
        .imputed_values()
        .total(lambda it: (family._objects_to(it.rows, stated), it.rows.low, it.rows.high), 3)
        .T
    )
    if not family._circular:  # a value that is known only to be small may lie anywhere below
        objects = objects * (sample_counts.weight_of(Censoring.LEFT) == 0)
    faults = {
        int(i): InvalidRows("objection", 0, 0, low[i], high[i]) for i in np.flatnonzero(objects)
    }
    return replace(sample, counts=replace(sample_counts, faults=faults | sample_counts.faults))
