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
from likeliest.distributions.summary import SufficientStatistics
from likeliest.errors import data_changed
from likeliest.fitting.family_fit import LikelihoodInference, fit_of_distribution
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.likelihood.objective import SampleObjective, SummaryObjective
from likeliest.fitting.options import FitOptions
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import DataDescription
from likeliest.fitting.sample.plain import summarize
from likeliest.fitting.search.local import Estimates, known_maximum
from likeliest.fitting.search.multistart import search
from likeliest.fitting.search.starts import is_inside


def fit_plain(family: type[Family], fixed: Params, options: FitOptions) -> Fit | None:
    """The fit, or None where it needs the general search."""
    if not family._has_sufficient_statistics() or (arrays := options.plain_arrays()) is None:
        return None
    if (found := summarize(family, family._support_given(fixed), *arrays)) is None:
        return None
    summary, missing = found
    method = "closed_form"
    estimate = family.estimate(summary, fixed)
    if estimate is None and not fixed:
        method, estimate = "newton", family._solve(summary)
    if estimate is None or options.method not in ("auto", method):
        return None
    given = estimate | fixed
    distribution = family._unchecked(
        {name: np.float64(given[name]) for name in family.parameters()}
    )
    loglik = float(distribution._mean_log_density(summary) * summary.weight)
    if not (math.isfinite(loglik) and is_inside(family, given, fixed)):
        return None
    inference = _SummaryInference(
        distribution=distribution, fixed=fixed, summary=summary, options=options, loglik=loglik
    )
    return fit_of_distribution(
        distribution,
        fixed,
        inference,
        n=float(summary.weight),
        missing=missing,
        method=method,
        trace=Trace(method, np.array([loglik])),
        subject=options.data_spec.subject,
    )


class _SummaryInference(LikelihoodInference):
    """Standard errors and profiles come from the summary. Only resampling needs the rows again."""

    batch_index = 0
    fixed: Params
    summary: SufficientStatistics
    options: FitOptions

    @cached
    def objective(self) -> SummaryObjective:  # type: ignore[override]
        summary = self.summary.as_batch()
        return SummaryObjective(family=type(self.distribution), fixed=self.fixed, summary=summary)

    @cached
    def found(self) -> Estimates:
        params = {name: np.array([value]) for name, value in self.distribution.params.items()}
        return known_maximum(self.objective, params)

    @cached
    def data(self) -> DataDescription:
        return DataDescription.of_exact(self.summary)

    def with_data(self, what: str) -> tuple[SampleObjective, Refit]:
        family: Any = type(self.distribution)
        again = fit_plain(family, self.fixed, self.options)
        if again is None or again.loglik != self.loglik or not again.data.matches(self.data):
            raise data_changed()
        sample = self.options.sample(family._support_given(self.fixed))
        return SampleObjective(family=family, fixed=self.fixed, sample=sample), search
