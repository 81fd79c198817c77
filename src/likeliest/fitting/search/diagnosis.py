"""Why a group has no estimate, in words, with what to try."""

import numpy as np

from likeliest.distributions.family import Params
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.likelihood.transform import ParameterTransform
from likeliest.fitting.search.local import Estimates, pick
from likeliest.fitting.search.one_sided import bounding_params, censored_side
from likeliest.wording import counted


def bad_data(objective: SampleObjective, batch_index: int) -> str | None:
    """What is wrong with a group's rows, if anything."""
    counts, family = objective.sample.counts, objective.family
    if (fault := counts.faults.get(batch_index)) is None:
        if counts.weight[batch_index] > 0:
            return None
        if counts.missing[batch_index]:
            missing = counted(counts.missing[batch_index], "is", "are")
            return f"no values are left, as {missing} missing."
        return "there are no rows, or none with a weight above 0."
    if fault.cause == "objection":
        return family._objection.format(low=fault.lower, high=fault.upper)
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
    if fault.cause == "truncation":
        return f"{some} outside the truncation limits, where none can be seen {which}."
    if fault.lower == fault.upper and np.isinf(fault.lower):
        remedy = "Leave it out, or give it as censored."
        return f"an infinite value cannot be fitted {which}. {remedy}"
    needs = f"{family.name} needs values that are {objective.sample.support}"
    return f"{some} outside the support {which}, and {needs}. {family._advice}".strip()


def no_maximum(objective: SampleObjective, found: Estimates, batch_index: int) -> str:
    """The likeliest reason why the search of a group with sound rows failed."""
    counts = objective.sample.counts
    if counts.overflowed[batch_index]:
        return "the values are so large that their weighted sum overflows. Use larger units."
    if side := censored_side(objective, batch_index):
        return (
            f"all observations are {side}-censored, so the likelihood keeps rising as the "
            f"distribution moves beyond them. {_bound_in_words(objective, batch_index)}"
        )
    equal = counts.plain and counts.low[batch_index] == counts.high[batch_index]
    if equal and not objective.family.discrete:
        return (
            f"all values are equal ({counts.low[batch_index]:.15g}), so the likelihood grows "
            "without limit as the spread shrinks. Fix a parameter, give a prior, or give rounded "
            "values as intervals with censored()."
        )
    reason = where_it_went(objective, pick(found.params, [batch_index]), batch_index)
    if objective.family._circular and not counts.plain:
        hint = "On a circle an open end has no fixed place, so give both ends."
    elif counts.truncated:
        hint = "Truncated data often suit a simpler family, such as pareto or exponential."
    else:
        hint = objective.family._failure_hint
    return f"{reason} {hint}"


def _bound_in_words(objective: SampleObjective, batch_index: int) -> str:
    params = None if objective.prior else bounding_params(objective, batch_index, 0.05)
    if params is None:
        return "Give a prior on every parameter, or fix all but one for exact_bound() or --bound."
    (name,) = objective.free
    return (
        f"The exact one-sided 95% bound on {name} is {params[name]:.6g}; exact_bound(), or "
        "--bound, gives that of any quantity. For an estimate, give a prior."
    )


def where_it_went(objective: Objective, end: Params, batch_index: int) -> str:
    """Describe the place at which a search gave up."""
    batch_indices = np.array([batch_index])
    if not np.isfinite(objective.value(end, batch_indices)[0]):
        return (
            "no parameters were found that make the data possible. Check `fixed`, or give a start."
        )
    transform = ParameterTransform(objective.family, end, objective.free, objective.bounds)
    slopes = objective.problem(transform, batch_indices).value_grad_hess(
        np.zeros(transform.low.shape), np.arange(1)
    )
    reached = ", ".join(f"{name} = {end[name][0]:.4g}" for name in objective.free)
    if np.abs(slopes.gradient).max(initial=0) < 1e-4 * objective.weight[batch_index]:
        reason = (
            "the likelihood has no single maximum: it is level, or keeps rising towards a limit "
            "that is not a proper fit"
        )
    else:
        reason = "the likelihood is unbounded, ends at a cliff, or runs along a ridge"
    remedy = "Fix a parameter, give a prior, or try another model."
    return f"{reason} (the search ended at {reached}). {remedy}"
