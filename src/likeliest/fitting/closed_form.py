"""The short road of the commonest fit: one plain sample of a family with a sufficient summary.

It calls the same hooks as the general search, on single numbers. That search also takes over
whenever something is amiss, since it knows the boundaries and the words for each fault.
"""

import math
from typing import Any

import numpy as np

from likeliest.distributions.family import Family, Params
from likeliest.distributions.summary import Summary
from likeliest.estimation.climb import Estimates, known_maximum
from likeliest.estimation.objective import SampleObjective, SummaryObjective
from likeliest.estimation.search import search
from likeliest.estimation.starts import is_inside
from likeliest.fitting.family_fit import FamilyFit
from likeliest.fitting.request import Request
from likeliest.inference.bootstrap import Refit
from likeliest.numerics.caching import cached
from likeliest.samples.plain import summarise
from likeliest.solvers.problem import Trace


def fit_plain(family: type[Family], fixed: Params, request: Request) -> "PlainFit | None":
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
    return PlainFit(member, fixed, summary, loglik, missing, method, request)


class PlainFit(FamilyFit):
    """Standard errors and profiles come from the summary. Only resampling needs the rows again."""

    def __init__(
        self,
        member: Family,
        fixed: Params,
        summary: Summary,
        loglik: float,
        missing: int,
        method: str,
        request: Request,
    ) -> None:
        self._fixed, self._summary, self._request = fixed, summary, request
        self.n = float(summary.weight)
        self.loglik = loglik
        self.missing = missing
        self.target, self.method = 0, method
        self._describe(member, [name for name in member.parameters() if name not in fixed])

    @cached
    def subject(self) -> str:  # type: ignore[override]
        return self._request.recipe.subject

    @cached
    def trace(self) -> Trace:  # type: ignore[override]
        return Trace(self.method, np.array([self.loglik]))

    @cached
    def objective(self) -> SummaryObjective:  # type: ignore[override]
        summary = self._summary.as_batch()
        return SummaryObjective(family=type(self.member), fixed=self._fixed, summary=summary)

    @cached
    def found(self) -> Estimates:
        params = {name: np.array([value]) for name, value in self.member.params.items()}
        return known_maximum(self.objective, params)

    @property
    def data_mean(self) -> float:
        return float(self._summary.mean)

    def _with_data(self, what: str) -> tuple[SampleObjective, Refit]:
        family: Any = type(self.member)
        again = fit_plain(family, self._fixed, self._request)
        if again is None or (again.loglik, again.params) != (self.loglik, self.params):
            raise ValueError("The data have been changed since the fit. Fit them again.")
        sample = self._request.sample(family.support_given(self._fixed))
        return SampleObjective(family=family, fixed=self._fixed, sample=sample), search
