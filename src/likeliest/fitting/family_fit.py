"""The fit of a family of one variable, which keeps its objective for intervals and tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.families.normal import Normal
from likeliest.distributions.family import Family
from likeliest.errors import unknown
from likeliest.estimation import conjugate
from likeliest.estimation.climb import Estimates, pick
from likeliest.estimation.objective import Objective, SampleObjective
from likeliest.estimation.priors import Posterior, Prior
from likeliest.fitting.result import Fit, wald
from likeliest.inference import bootstrap, goodness, profile
from likeliest.inference.bootstrap import Refit
from likeliest.inference.quantity import Measure, Quantity
from likeliest.numerics.arrays import Floats, Real
from likeliest.numerics.caching import cached
from likeliest.numerics.differences import differenced
from likeliest.numerics.jets import Jet
from likeliest.numerics.special import LOG_ROOT_2PI
from likeliest.samples.observations import Columns


class FamilyFit(Fit):
    """One target of a batch of estimates. What is not needed at once is worked out when asked."""

    def __init__(
        self,
        objective: Objective,
        found: Estimates,
        target: int,
        subject: str,
        refit: Refit | None = None,
    ) -> None:
        self.objective = objective
        self.target = target
        self.subject = subject
        self._refit = refit
        self._found = found
        self.boundary = found.boundary[target]
        self.method = found.trace.method
        self.trace = found.trace if target == 0 else None
        self.n = float(objective.weight[target])
        self.loglik = float(found.value[target])
        self._describe(objective.family.unchecked(pick(found.params, target)), objective.free)
        if objective.prior is not None:
            self.log_prior = float(objective.prior.log_density(self.member))
            self.loglik -= self.log_prior
        if isinstance(objective, SampleObjective):
            self.missing = int(objective.sample.census.missing[target])

    def _describe(self, member: Family, free: Sequence[str]) -> None:
        self.member = member
        self.family = member.name
        self.distribution = member.presented()
        self.params = {name: float(value) for name, value in member.reported().items()}
        self.free, specs = len(free), member.parameters()
        self.irregular = tuple(name for name in free if specs[name].kind == "end")
        if self.irregular or self.boundary:
            which = " and ".join(self.irregular) or "a boundary"
            self.notes = (
                f"The usual large-sample theory fails for {which}: use profile intervals.",
            )

    @property
    def data_mean(self) -> float | None:
        """The mean of the exact values, by which two fits tell that their data are the same."""
        if not isinstance(self.objective, SampleObjective):
            return None
        return float(self.objective.sample.census.exact.mean[self.target])

    @cached
    def found(self) -> Estimates:
        """The estimates of this target alone."""
        return self._found.pick([self.target])

    @cached
    def se(self) -> dict[str, float]:  # type: ignore[override]
        loadings = self._loadings(self._jets.reported())
        return {name: self._spread(row) for name, row in loadings.items()}

    @cached
    def correlation(self) -> Floats:  # type: ignore[override]
        return self._correlation(self._jets.reported())

    @cached
    def derived(self) -> dict[str, tuple[float, float]]:  # type: ignore[override]
        shown = {name: getattr(self._jets, name) for name in self.member.aliases if name == "theta"}
        return {
            name: (float(shown[name].value), self._spread(row))
            for name, row in self._loadings(shown).items()
        }

    @cached
    def bayes(self) -> Posterior | None:  # type: ignore[override]
        prior = self.objective.prior
        if prior is None:
            return None
        if isinstance(self.objective, SampleObjective):
            exact = conjugate.posterior_of(self.objective, self.target)
            if exact is not None:
                return exact
        if self.boundary or self.irregular:
            return None
        return self._laplace_posterior(prior)

    def goodness_of_fit(self, replicates: int = 499, seed: int = 0) -> goodness.GoodnessOfFit:
        objective, refit = self._with_data("Goodness of fit")
        with np.errstate(all="ignore"):
            return goodness.test(objective, self.target, self.member, refit, replicates, seed)

    def observations(self) -> Columns:
        return self._with_data("A plot over the data")[0].sample.rows_of(self.target)

    def profile(self, param: str, values: Any) -> Floats:
        """The profile log-likelihood (plus any log prior) at these values of one parameter."""
        if param not in self.objective.free:
            raise unknown("estimated parameter", param, self.objective.free)
        with np.errstate(all="ignore"):
            path = profile.ParameterPath(self.objective, self.target, self.found, param)
            top = self.found.value[0]
            return np.array([top - path.drop_at(value) for value in np.ravel(values)])

    def _laplace_posterior(self, prior: Prior) -> Posterior:
        """A normal at the mode, in the prior's own parameters and any that it leaves out."""
        free = self.objective.free
        names = [name for name in prior.names if not name.startswith("weight")]
        covered = self.objective.family.resolved(dict.fromkeys(names, 1.0))
        names += [name for name in free if name not in covered]
        jets = {name: getattr(self._jets, name) for name in names}
        mode = [jet.value for jet in jets.values()]
        se = np.array([self._spread(row) for row in self._loadings(jets).values()])
        correlation = self._correlation(jets)
        volume = np.log(se).sum() + np.linalg.slogdet(correlation)[1] / 2 + len(se) * LOG_ROOT_2PI
        proper = len(prior.names) >= len(free) and len(names) == len(prior.names)
        evidence = float(self.found.value[0] + volume) if proper else None
        if len(names) == 1:
            return Posterior({names[0]: Normal(mode[0], se[0])}, False, evidence)
        joint = MultivariateNormal(mode, correlation * np.outer(se, se))
        return Posterior({tuple(names): joint}, False, evidence)

    def _interval(
        self, of: Quantity, level: float, method: str | None, replicates: int, seed: int
    ) -> tuple[Real, Real]:
        known = [*self.params, *self.member.aliases]
        if of.name is not None and of.name not in known:
            raise unknown("parameter", of.name, known)
        if of.quantile is not None and self.distribution is None:
            raise ValueError("A likelihood of your own has no quantiles. Give function= instead.")
        only_ends = len(self.irregular) == self.free > 0
        at_an_end = only_ends if of.name is None else of.name in self.irregular
        if at_an_end and method in ("wald", "bootstrap"):
            raise ValueError(
                f"A {method} interval is not valid at an end of the support. Use profile."
            )
        if self.boundary and method == "bootstrap":
            raise ValueError("A bootstrap interval is not valid on a boundary. Use profile.")
        measure = of.measure()
        if method == "bootstrap":
            objective, refit = self._with_data("A bootstrap interval")
            return bootstrap.interval(
                objective,
                self.target,
                self.member,
                of.name,
                measure,
                refit,
                level,
                replicates,
                seed,
            )
        if method == "wald":
            return self._wald(of, measure, level)
        if isinstance(self.objective, SampleObjective):
            self.objective.sample.check_unchanged()
        return profile.interval(self.objective, self.target, self.found, of, measure, level)

    def _wald(self, of: Quantity, measure: Measure, level: float) -> tuple[Real, Real]:
        if of.quantile is not None and self.member.discrete:
            raise ValueError(
                "A count's quantile moves in jumps, so it has no Wald interval. Use profile."
            )
        jet = self._differenced(measure) if of.name is None else getattr(self._jets, of.name)
        se = self._spread(self._loading(jet)) if isinstance(jet, Jet) else np.nan
        low, high = wald(measure(self.member), se, level)
        spec = self.member.parameters().get(of.name or "")
        if spec is not None:
            low = max(low, spec.domain.low)
            high = min(high, spec.domain.high)
        return float(low), float(high)

    def _differenced(self, measure: Measure) -> Real:
        """A function of the member as a jet, by steps that are small beside each error."""
        names = list(self.member.parameters())

        def at(*values: Real) -> Real:
            return measure(self.member.unchecked(dict(zip(names, values, strict=True))))

        sizes = np.abs([getattr(self.member, name) or np.inf for name in names])
        steps = 1e-3 * np.minimum(self.found.errors.se[0], 30 * sizes)
        return differenced(at, [getattr(self._jets, name) for name in names], list(steps))

    @cached
    def _jets(self) -> Family:
        """The member, with slopes by each free parameter in units of its standard error."""
        params = self.member.params
        for i, name in enumerate(params):
            if name in self.objective.free:
                params[name] = Jet(params[name], {i: self.found.errors.se[0, i]}, {})
        return self.member.unchecked(params)

    def _loading(self, jet: Jet) -> Floats:
        """How far a quantity moves for one standard error of each parameter."""
        return np.array([jet.first.get(i, 0.0) for i in range(len(self.member.parameters()))])

    def _loadings(self, jets: dict[str, Real]) -> dict[str, Floats]:
        return {name: self._loading(jet) for name, jet in jets.items() if isinstance(jet, Jet)}

    def _spread(self, loading: Floats) -> float:
        """The standard error of a quantity with this loading, by the delta method."""
        used = np.flatnonzero(loading)
        size = np.abs(loading).max()
        if len(used) < 2:
            return float(size)
        unit = loading[used] / size
        return float(size * np.sqrt(unit @ self._links[np.ix_(used, used)] @ unit))

    def _correlation(self, jets: dict[str, Real]) -> Floats:
        rows = [row / self._spread(row) for row in self._loadings(jets).values()]
        unit = np.reshape(rows, (len(rows), len(self._links)))
        return unit @ self._links @ unit.T

    @cached
    def _links(self) -> Floats:
        """The correlations of the parameters, with 0 where there is none."""
        links = np.nan_to_num(self.found.errors.correlation[0])
        np.fill_diagonal(links, 1)
        return np.asarray(links)

    def _with_data(self, what: str) -> tuple[SampleObjective, Refit]:
        if not isinstance(self.objective, SampleObjective) or self._refit is None:
            raise self._needs_data(what)
        self.objective.sample.check_unchanged()
        return self.objective, self._refit
