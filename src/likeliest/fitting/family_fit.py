"""The fit of a family of one variable, which keeps its objective for intervals and tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likeliest._data.observations import Columns, DataSpec
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.jets import Jet
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.errors import unknown
from likeliest.fitting.inference import bootstrap, goodness, profile
from likeliest.fitting.inference.base import Inference, needs_data
from likeliest.fitting.inference.bootstrap import Refit
from likeliest.fitting.inference.importance import ImportanceSample, importance_sample
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.posterior import (
    NO_MODE,
    laplace,
    moment_matched,
    posterior_domains,
)
from likeliest.fitting.inference.quantity import Measure, Quantity
from likeliest.fitting.likelihood import conjugate
from likeliest.fitting.likelihood.objective import Objective, SampleObjective
from likeliest.fitting.likelihood.priors import Posterior, Prior
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.description import DataDescription
from likeliest.fitting.search.local import Estimates, pick

_MOST_SAMPLES = 128  # that are kept for the groups of one search, at about a megabyte each


def family_fit(
    objective: Objective,
    found: Estimates,
    batch_index: int,
    subject: str,
    refit: Refit | None = None,
    data_spec: DataSpec | None = None,
) -> Fit:
    """The fit at one index of a batch of estimates."""
    distribution = objective.family._unchecked(pick(found.params, batch_index))
    log_prior = (
        None if objective.prior is None else float(objective.prior.log_density(distribution))
    )
    loglik = float(found.value[batch_index]) - (log_prior or 0.0)
    inference = LikelihoodInference(
        objective=objective,
        batch=found,
        batch_index=batch_index,
        distribution=distribution,
        refit=refit,
        data_spec=data_spec,
        loglik=loglik,
    )
    missing = (
        objective.sample.counts.missing[batch_index]
        if isinstance(objective, SampleObjective)
        else 0
    )
    return fit_of_distribution(
        distribution,
        objective.fixed,
        inference,
        n=float(objective.weight[batch_index]),
        missing=int(missing),
        boundary=found.boundary[batch_index],
        method=found.trace.method,
        log_prior=log_prior,
        trace=found.trace if batch_index == 0 else None,
        subject=subject,
        bounds=objective.bounds,
    )


def fit_of_distribution(
    distribution: Family,
    fixed: Params,
    inference: Inference,
    boundary: str | None = None,
    **fields: Any,
) -> Fit:
    """A fit whose estimate is this distribution. `fields` are those that it does not imply."""
    free = {name: spec for name, spec in distribution.parameters().items() if name not in fixed}
    irregular = tuple(name for name, spec in free.items() if spec.kind == "end")
    notes: Sequence[str] = ()
    if boundary != NO_MODE and (irregular or boundary):
        which = " and ".join(irregular) or "a boundary"
        notes = [f"The usual large-sample theory fails for {which}: use profile intervals."]
    return Fit(
        family=distribution.name,
        distribution=distribution._public_distribution(),
        params={name: float(value) for name, value in distribution._public_params().items()},
        n_params=len(free),
        fixed={name: float(value) for name, value in fixed.items()},
        boundary=boundary,
        irregular=irregular,
        notes=tuple(notes),
        inference=inference,
        **fields,
    )


class LikelihoodInference(Inference):
    """Errors, profiles and resampling for one fit of an objective's batch."""

    interval_methods = ("profile", "wald", "bootstrap")

    objective: Objective
    batch: Estimates  # of all the groups
    batch_index: int
    distribution: Family
    refit: Refit | None
    data_spec: DataSpec | None

    @cached
    def found(self) -> Estimates:
        """The estimates of this fit alone."""
        return self.batch.pick([self.batch_index])

    @cached
    def se(self) -> dict[str, float]:
        gradients = self._scaled_gradients(self._jets._public_params())
        return {name: self._delta_method_se(row) for name, row in gradients.items()}

    @cached
    def correlation(self) -> Floats:
        return self._correlation(self._jets._public_params())

    @cached
    def derived(self) -> dict[str, tuple[float, float]]:
        shown = {name: self._jets._parameter(name) for name in self.distribution._reported_aliases}
        return {
            name: (float(shown[name].value), self._delta_method_se(row))
            for name, row in self._scaled_gradients(shown).items()
        }

    @cached
    def exact_posterior(self) -> bool | None:
        return None if self.objective.prior is None else self._conjugate is not None

    @cached
    def posterior(self) -> Posterior | None:
        objective = self.objective
        if objective.prior is None or self._conjugate is not None:
            return self._conjugate
        with np.errstate(all="ignore"):
            domains = posterior_domains(objective)
            densities = self._laplace(domains)
            proper = objective.prior.is_proper(objective.family, objective.free)
            draws = self._importance_sample if proper or densities is None else None
            if draws is None:
                return None if densities is None else Posterior(densities, False)
            densities = densities or moment_matched(domains, objective, draws)
        return Posterior(densities, False, draws.log_integral if proper else None)

    @property
    def importance_sample(self) -> ImportanceSample | None:
        if self.objective.prior is None or self._conjugate is not None:
            return None
        if self._importance_sample is None:
            raise ValueError(
                "The posterior could not be integrated: a few draws kept nearly all the weight, as "
                "they do if it is improper. Give every parameter a prior, and a mixture at most 6 "
                "like components."
            )
        return self._importance_sample

    @property
    def _importance_sample(self) -> ImportanceSample | None:
        kept: dict[int, ImportanceSample | None] = self.batch.draws
        if self.batch_index not in kept:
            if len(kept) == _MOST_SAMPLES:
                del kept[next(iter(kept))]
            with np.errstate(all="ignore"):
                kept[self.batch_index] = importance_sample(
                    self.objective, self.batch_index, self.found
                )
        return kept[self.batch_index]

    @cached
    def _conjugate(self) -> Posterior | None:
        if not isinstance(self.objective, SampleObjective):
            return None
        with np.errstate(all="ignore"):
            return conjugate.posterior_of(self.objective, self.batch_index)

    @cached
    def data(self) -> DataDescription:
        if not isinstance(self.objective, SampleObjective) or self.data_spec is None:
            return DataDescription()
        truncation = self.data_spec.low, self.data_spec.high
        return DataDescription._of_sample(
            self.objective.sample.counts, self.batch_index, truncation
        )

    def goodness_of_fit(self, replicates: int, seed: int) -> goodness.GoodnessOfFit:
        objective, refit = self.with_data("Goodness of fit")
        return goodness.test(
            objective, self.batch_index, self.distribution, refit, replicates, seed
        )

    @property
    def prior(self) -> Prior | None:
        return self.objective.prior

    def observations(self) -> Columns:
        return self.with_data("A plot over the data")[0].sample.rows_of(self.batch_index)

    def profile(self, param: str, values: Any) -> Floats:
        if param not in self.objective.free:
            raise unknown("estimated parameter", param, self.objective.free)
        path = profile.ParameterProfile(self.objective, self.batch_index, self.found, param)
        top = self.found.value[0]
        return np.array([top - path.drop_at(value) for value in np.ravel(values)])

    def _laplace(self, domains: dict[str, Domain]) -> dict[Any, Any] | None:
        """The Laplace approximation, if the mode is a smooth peak well inside the bounds."""
        if self.found.boundary[0] or self.objective.nonsmooth:
            return None
        jets = {name: self._jets._parameter(name) for name in domains}
        mode = np.array([jet.value for jet in jets.values()])
        se = np.array([self._delta_method_se(row) for row in self._scaled_gradients(jets).values()])
        return laplace(domains, mode, se, self._correlation(jets))

    def interval(
        self, of: Quantity, asked: Confidence, method: str, replicates: int, seed: int
    ) -> Interval:
        measure = self.measure(of)
        if method == "profile":
            # The blocks of several groups are copies, so they need no check of all groups' rows.
            if isinstance(self.objective, SampleObjective) and self.objective.sample.size == 1:
                self.objective.sample.check_unchanged(self.batch_index)
            return profile.interval(self.objective, self.batch_index, self.found, measure, asked)
        if self.found.boundary[0]:
            raise ValueError("A bootstrap interval is not valid on a boundary. Use profile.")
        objective, refit = self.with_data("A bootstrap interval")
        return bootstrap.interval(
            objective, self.batch_index, measure, refit, asked, replicates, seed
        )

    def measure(self, of: Quantity) -> Measure:
        """A quantity as a function of this fit's parameters."""
        known = [*self.distribution._public_params(), *self.distribution._aliases]
        if of.name is not None and of.name not in known:
            raise unknown("parameter", of.name, known)
        return Measure(of, self.distribution, self.se)

    @cached
    def _jets(self) -> Family:
        """The distribution, with derivatives per standard error of each free parameter."""
        params = self.distribution.params
        for i, name in enumerate(params):
            if name in self.objective.free:
                params[name] = Jet(params[name], {i: self.found.errors.se[0, i]}, {})
        return self.distribution._unchecked(params)

    def _scaled_gradient(self, jet: Jet) -> Floats:
        """How far a quantity moves for one standard error of each parameter."""
        return np.array([jet.first.get(i, 0.0) for i in range(len(self.distribution.parameters()))])

    def _scaled_gradients(self, jets: dict[str, Real]) -> dict[str, Floats]:
        return {
            name: self._scaled_gradient(jet) for name, jet in jets.items() if isinstance(jet, Jet)
        }

    def _delta_method_se(self, gradient: Floats) -> float:
        """The standard error of a quantity with this scaled gradient, by the delta method."""
        used = np.flatnonzero(gradient)
        size = np.abs(gradient).max()
        if len(used) < 2:
            return float(size)
        unit = gradient[used] / size
        return float(size * np.sqrt(unit @ self._parameter_correlation[np.ix_(used, used)] @ unit))

    def _correlation(self, jets: dict[str, Real]) -> Floats:
        rows = [row / self._delta_method_se(row) for row in self._scaled_gradients(jets).values()]
        unit = np.reshape(rows, (len(rows), len(self._parameter_correlation)))
        return unit @ self._parameter_correlation @ unit.T

    @cached
    def _parameter_correlation(self) -> Floats:
        """The correlations of the parameters, with 0 where there is none."""
        correlation = np.nan_to_num(self.found.errors.correlation[0])
        np.fill_diagonal(correlation, 1)
        return np.asarray(correlation)

    def with_data(self, what: str) -> tuple[SampleObjective, Refit]:
        """The objective over the rows, and the way to fit others like them, for `what`."""
        if not isinstance(self.objective, SampleObjective) or self.refit is None:
            raise needs_data(what)
        self.objective.sample.check_unchanged(self.batch_index)
        return self.objective, self.refit
