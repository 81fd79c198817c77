"""The short road of the commonest fit: one plain sample of a family with a sufficient summary.

It calls the same hooks as the general search, on single numbers. That search also takes over
whenever something is amiss, since it knows the boundaries and the words for each fault.
"""

import math
from typing import Any

import numpy as np

from likeliest._numerics.caching import cached
from likeliest._optimize.problem import Trace
from likeliest.distributions.family import Family, Params
from likeliest.distributions.summary import Summary
from likeliest.errors import data_changed
from likeliest.fitting.family_fit import LikelihoodInference, fit_of_member
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.likelihood.objective import SampleObjective, SummaryObjective
from likeliest.fitting.options import Request
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import DataDescription
from likeliest.fitting.sample.plain import summarise
from likeliest.fitting.search.local import Estimates, known_maximum
from likeliest.fitting.search.multistart import search
from likeliest.fitting.search.starts import is_inside


def fit_plain(family: type[Family], fixed: Params, request: Request) -> Fit | None:
    """The fit, or None where it needs the general search."""
    if not family.has_summary() or (arrays := request.plain_arrays()) is None:
        return None
    if (found := summarise(family, family.support_given(fixed), *arrays)) is None:
        return None
    summary, missing = found
    method = "closed_form"
    estimate = family.estimate(summary, fixed)
    if estimate is None and not fixed:
        method, estimate = "newton", family.solve(summary)
    if estimate is None or request.method not in ("auto", method):
        return None
    given = estimate | fixed
    member = family.unchecked({name: np.float64(given[name]) for name in family.parameters()})
    loglik = float(member.mean_log_density(summary) * summary.weight)
    if not (math.isfinite(loglik) and is_inside(family, given, fixed)):
        return None
    inference = _SummaryInference(
        member=member, fixed=fixed, summary=summary, request=request, loglik=loglik
    )
    return fit_of_member(
        member,
        fixed,
        inference,
        n=float(summary.weight),
        missing=missing,
        method=method,
        trace=Trace(method, np.array([loglik])),
        subject=request.recipe.subject,
    )


class _SummaryInference(LikelihoodInference):
    """Standard errors and profiles come from the summary. Only resampling needs the rows again."""

    target = 0
    fixed: Params
    summary: Summary
    request: Request

    @cached
    def objective(self) -> SummaryObjective:  # type: ignore[override]
        summary = self.summary.as_batch()
        return SummaryObjective(family=type(self.member), fixed=self.fixed, summary=summary)

    @cached
    def found(self) -> Estimates:
        params = {name: np.array([value]) for name, value in self.member.params.items()}
        return known_maximum(self.objective, params)

    @cached
    def data(self) -> DataDescription:
        return DataDescription.of_exact(self.summary)

    def with_data(self, what: str) -> tuple[SampleObjective, Refit]:
        family: Any = type(self.member)
        again = fit_plain(family, self.fixed, self.request)
        if again is None or again.loglik != self.loglik or not again.data.matches(self.data):
            raise data_changed()
        sample = self.request.sample(family.support_given(self.fixed))
        return SampleObjective(family=family, fixed=self.fixed, sample=sample), search
