"""Why a target has no estimate, in words, with what to try."""

import numpy as np

from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.likelihood.transform import Chart
from likeliest.fitting.sample.blocks import Kind
from likeliest.fitting.search.local import Estimates, pick
from likeliest.wording import counted


def bad_data(objective: SampleObjective, target: int) -> str | None:
    """What is wrong with a target's rows, if anything."""
    census, family = objective.sample.census, objective.family
    if (fault := census.faults.get(target)) is None:
        if census.weight[target] > 0:
            return None
        if census.missing[target]:
            return f"no values are left, as {counted(census.missing[target], 'is', 'are')} missing."
        return "there are no rows, or none with a weight above 0."
    if fault.cause == "objection":
        return family.objection.format(low=fault.lower, high=fault.upper)
    if fault.lower == fault.upper or fault.cause == "negative":
        shown = f"{fault.lower:.15g}"
    else:
        shown = f"({fault.lower:.15g}, {fault.upper:.15g}]"
    which = f"(first at row {fault.row}: {shown})"
    if fault.cause == "order":
        return f"in {counted(fault.count, 'row')} the lower end is above the upper end {which}."
    if fault.cause == "negative":
        some = counted(fault.count, "censored value is", "censored values are")
        return (
            f"{some} negative {which}, which no {family.name} value can be. Correct or remove it."
        )
    some = counted(fault.count, "value lies", "values lie")
    if fault.cause == "window":
        return f"{some} outside the truncation limits, where none can be seen {which}."
    if fault.lower == fault.upper and np.isinf(fault.lower):
        remedy = "Leave it out, or give it as censored."
        return f"an infinite value cannot be fitted {which}. {remedy}"
    needs = f"{family.name} needs values that are {objective.sample.support}"
    return f"{some} outside the support {which}, and {needs}. {family.advice}".strip()


def no_maximum(objective: SampleObjective, found: Estimates, target: int) -> str:
    """The likeliest reason why the search of a target with sound rows failed."""
    census = objective.sample.census
    if census.overflowed[target]:
        return "the values are so large that their weighted sum overflows. Use larger units."
    weight = census.weight[target] - census.weight_of(Kind.ANYTHING)[target]
    for kind, side in ((Kind.ABOVE, "right"), (Kind.BELOW, "left")):
        if census.weight_of(kind)[target] == weight:
            return (
                f"all observations are {side}-censored, so the likelihood keeps rising as the "
                "distribution moves beyond them. Give a prior, or wait for an observed value."
            )
    equal = census.plain and census.low[target] == census.high[target]
    if objective.prior is not None and objective.family.discrete and equal:
        return (
            "the posterior's density is infinite on the edge, so it has no mode. Give a prior "
            "whose shapes are 1 or more."
        )
    if equal and not objective.family.discrete:
        return (
            f"all values are equal ({census.low[target]:.15g}), so the likelihood grows without "
            "limit as the spread shrinks. Fix a parameter, give a prior, or give rounded values "
            "as intervals with censored()."
        )
    reason = where_it_went(objective, pick(found.params, [target]), target)
    if objective.family.circular and not census.plain:
        hint = "On a circle an open end has no fixed place, so give both ends."
    elif census.truncated:
        hint = "Truncated data often suit a simpler family, such as pareto or exponential."
    else:
        hint = objective.family.failure_hint
    return f"{reason} {hint}"


def where_it_went(objective: Objective, end: Params, target: int) -> str:
    """Describe the place at which a search gave up."""
    targets = np.array([target])
    if not np.isfinite(objective.value(end, targets)[0]):
        return (
            "no parameters were found that make the data possible. Check `fixed`, or give a start."
        )
    chart = Chart(objective.family, end, objective.free, objective.bounds)
    slopes = objective.landscape(chart, targets).slopes(np.zeros(chart.low.shape), np.arange(1))
    reached = ", ".join(f"{name} = {end[name][0]:.4g}" for name in objective.free)
    if np.abs(slopes.gradient).max(initial=0) < 1e-4 * objective.weight[target]:
        reason = (
            "the likelihood has no single maximum: it is level, or keeps rising towards a limit "
            "that is not a proper fit"
        )
    else:
        reason = "the likelihood is unbounded, ends at a cliff, or runs along a ridge"
    remedy = "Fix a parameter, give a prior, or try another model."
    return f"{reason} (the search ended at {reached}). {remedy}"
