"""Families of one variable: their parameters, and the hooks by which they are fitted."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest._numerics.caching import cached
from likeliest._numerics.differences import STEP
from likeliest._numerics.jets import Jet, differenced, value_of
from likeliest._numerics.rows import Rows
from likeliest.distributions.base import frozen
from likeliest.distributions.domains import REAL, Domain
from likeliest.distributions.summary import SufficientStatistics
from likeliest.distributions.univariate import Univariate
from likeliest.errors import unknown

Params = dict[str, Real]
# A parameter, and its value at each place from 0, a limit of the family, to 1, its other end.
Approach = tuple[str, Callable[[Real], Real]]

_MAIN = ("mean", "meanlog", "mu", "loc", "rate", "p", "scale")  # in order of preference
_DENSITY_HOOKS = {"log_density", "_standard_density"}
_FOLLOW_FROM_DENSITY = {
    *("_log_density_at_edge", "log_tail", "inverse_cdf", "draw", "moments", "variance"),
    *("_total_log_density", "_total_log_tail", "_mean_log_density", "_statistics", "_raw_sums"),
    *("estimate", "start", "_starts_at_maximum", "_limits", "_irregular_se"),
    *("_reparameterization", "special_cases", "takes_jets", "_objection"),
    *("_regression_family", "_rough_quantile", "_mean_above", "_log_size_biased_tail"),
}


@dataclass(frozen=True)
class Parameter:
    """A parameter's domain, and what a search for it should know.

    Attributes
    ----------
    domain : Domain
        Where it may lie.
    unit : str or None
        The parameter in whose units it is measured.
    """

    domain: Domain = REAL
    unit: str | None = None
    per: str | None = None  # search its ratio to this parameter, which straightens a ridge
    # A search stays between these. Beyond, the likelihood is unbounded or the family is its limit.
    floor: float = -np.inf
    ceiling: float = np.inf
    floor_while_free: str | None = None  # the floor applies only while this parameter is free
    kind: str = "smooth"  # "kink" in the likelihood; "end" of the support; "given", not estimated
    usual: float | None = None  # what a given parameter is, unless `fixed` says otherwise
    threshold: bool = False  # whether the lower truncation takes the place of `usual`
    limit: str | None = None  # what the family turns into at the edge that a search can reach


def parameter(
    domain: Domain = REAL, default: float | None = None, *, unit: str | None = None, **hints: Any
) -> Any:
    """Declare a field of a `Family` as a parameter.

    Parameters
    ----------
    domain : Domain, default REAL
        Where it may lie. Fits stay inside, and other values are refused.
    default : float, optional
        Its value when the constructor is given none.
    unit : str, optional
        For a location, the parameter that is its scale. A search then steps in those units.
    **hints : float or array_like
        Further facts for the search, which the built-in families use.

    Returns
    -------
    dataclasses.Field
        To assign to the annotated name in the body of the class.

    Examples
    --------
    >>> from likeliest import POSITIVE
    >>> class Levy(Family):
    ...     loc: float = parameter(unit="scale")
    ...     scale: float = parameter(POSITIVE)
    >>> str(Levy.parameters()["scale"].domain)
    'above 0'
    """
    value = dataclasses.MISSING if default is None else default
    return dataclasses.field(
        default=value, metadata={"parameter": Parameter(domain, unit, **hints)}
    )


@dataclass(frozen=True)
class Limit:
    """A proper distribution on the edge of a family, which no search reaches in finite steps.

    It has some parameters `fixed`. If the rest then have an irregular likelihood, the fit is made
    `via` another family, and `back` translates its parameters. Where they would be infinite, it
    gives finite ones so extreme that the two distributions agree in eight digits or more.
    """

    words: str
    fixed: Mapping[str, float]
    via: "type[Family] | None" = None
    back: Callable[[Params], Params] = dict
    approach: Approach | None = None  # along which intervals are profiled


class Family(Univariate):
    """A parametric family of one variable. Subclass it to fit a distribution of your own.

    A subclass declares its parameters with `parameter`, and defines `log_density`. That is enough
    for fits, censoring, priors, mixtures and classifiers.

    The other hooks each replace a slower numerical default: `log_tail`, `inverse_cdf`, `draw`,
    `moments`, `estimate` and `start`. Hooks are for defining, not for calling: they assume values
    inside the support, and run with NumPy's floating-point warnings off. They must broadcast over
    arrays of values and of parameters.

    Attributes
    ----------
    support : Domain, default REAL
        Hook: all the values that any distribution of the family can take.
    discrete : bool, default False
        Hook: whether `log_density` is a mass on whole numbers.
    takes_jets : bool, default False
        Hook: whether `log_density` and `log_tail` use only arithmetic and the elementwise functions
        of NumPy and `scipy.special`. Fits then get exact derivatives by automatic differentiation,
        in place of finite differences.
    special_cases : dict
        Hook: the families that this one contains, each with a function from its parameters to this
        one's. `likelihood_ratio_test` reads it.

    Examples
    --------
    >>> import likeliest as lk
    >>> class HalfNormal(lk.Family):
    ...     scale: float = lk.parameter(lk.POSITIVE)
    ...     support = lk.POSITIVE
    ...
    ...     def log_density(self, x):
    ...         return np.log(np.sqrt(2 / np.pi) / self.scale) - (x / self.scale) ** 2 / 2
    >>> fit = lk.fit([1.0, 7.0], HalfNormal)
    >>> round(fit.params["scale"], 4), round(float(fit.distribution.quantile(0.95)), 2)
    (5.0, 9.8)
    """

    # Other names for parameters, each with the one that it stands for and the conversion to it.
    _aliases: ClassVar[Mapping[str, tuple[str, Callable[[Real], Real]]]] = {}
    _reported_aliases: ClassVar[Sequence[str]] = ()  # those that a fit shows beside the parameters
    _other_starts: ClassVar[Sequence[Mapping[str, float]]] = ()  # shapes worth a second search
    _restarts_up_to: ClassVar[float] = np.inf  # rows, beyond which only a limit can beat a peak
    _starts_at_maximum: ClassVar[bool] = False  # whether, of exact values, `start` is the estimate
    _raw_sums: ClassVar[Sequence[str]] = ()  # the cached sums of `Rows` that `_statistics` reads
    _advice: ClassVar[str] = ""  # what to try when values lie outside the support
    _failure_hint: ClassVar[str] = "Tied values and too few observed ones are the usual causes."
    _objection: ClassVar[str] = ""  # the words for `_objects_to`, which may use {low} and {high}
    _covariance: ClassVar[str | None] = None  # the parameter that `covariance=` can constrain
    # The observed values from which `compare` tries it unasked. Above 0 marks an extension of the
    # usual families, which needs 40 for each parameter (Burnham and Anderson, 2002).
    _ranked_from: ClassVar[float] = 0

    _parent: ClassVar["type[Family] | None"] = None  # the family whose density this one replaces

    def __init_subclass__(cls) -> None:
        """A subclass that replaces a density inherits nothing that followed from the old one."""
        super().__init_subclass__()
        lineage = cls.__mro__
        own = next(i for i, each in enumerate(lineage, 1) if vars(each).keys() & _DENSITY_HOOKS)
        parent = next((it for it in lineage[own:] if issubclass(it, Family)), Family)
        if inspect.isabstract(parent) or not parent.parameters():
            return
        kept = set(cls.parameters()).union(*map(vars, lineage[:own]))
        for name in _FOLLOW_FROM_DENSITY - kept:
            setattr(cls, name, inspect.getattr_static(Family, name))
        cls._aliases = {name: to for name, to in cls._aliases.items() if name != "variance"}
        cls._parent = parent

    def __post_init__(self) -> None:
        for name, spec in self.parameters().items():
            value = frozen(vars(self)[name])
            inside = spec.domain.contains(value)
            if not np.all(inside):
                bad = np.ravel(value)[np.argmin(inside)]
                raise ValueError(f"The {name} of {self.name} must be {spec.domain}, not {bad:g}.")
            object.__setattr__(self, name, value)

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        """The declared parameters by name, in order. Each has its `domain`."""
        fields = dataclasses.fields(cls)
        return {each.name: each.metadata.get("parameter", Parameter()) for each in fields}

    @classmethod
    def _regression_family(cls) -> "type[Family]":
        """The family in the parameters that covariates act on, unless others are named."""
        return cls

    @classmethod
    def _main_parameter(cls) -> str | None:
        """The parameter of `_regression_family` that a lone formula goes to, if one stands out."""
        specs = cls._regression_family().parameters()
        free = [name for name, spec in specs.items() if spec.kind != "given"]
        return next((name for name in _MAIN if name in free), free[0] if len(free) == 1 else None)

    @classmethod
    def _resolve_aliases(cls, given: Mapping[str, Real]) -> Params:
        """Values by parameter, with an alias such as `variance` turned into what it stands for."""
        params = {}
        for key, value in given.items():
            name, convert = cls._aliases.get(key, (key, None))
            if name not in cls.parameters():
                raise unknown(f"{cls.name} parameter", key, [*cls.parameters(), *cls._aliases])
            params[name] = value if convert is None else convert(value)
        return params

    def _public_params(self) -> Params:
        """The parameters as a fit reports them."""
        return {name: vars(self)[name] for name in self.parameters()}

    @classmethod
    def _from_public_params(cls, params: Params) -> Self:
        """The distribution that has these `_public_params` parameters, which are taken on trust."""
        return cls._unchecked(params)

    def _parameter_domain(self, name: str) -> Domain:
        return self.parameters()[self._aliases.get(name, (name,))[0]].domain

    def _public_distribution(self) -> Any:
        """This distribution as a fit hands it to its user."""
        return self

    @cached
    def batch_shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, self.params.values()))

    @property
    def _is_regular(self) -> bool:
        """Whether it neither imitates an end of the support nor has probability at infinity."""
        return True

    @cached
    def _without_jets(self) -> Self:
        """The same distribution, without derivatives."""
        return self._unchecked({name: value_of(vars(self)[name]) for name in self.parameters()})

    def _differenced(self, terms: Callable[[Self], Real]) -> Real:
        """Terms of a log-likelihood as jets, from formulas that take none."""
        plain = self._without_jets
        values = {name: vars(plain)[name] for name in self.parameters()}
        moving = [name for name in values if isinstance(vars(self)[name], Jet)]
        here = terms(plain)
        if not moving:
            return here

        def moved(name: str, step: Real) -> Real:
            return terms(self._unchecked(values | {name: values[name] + step}))

        def step_of(name: str, low: float, high: float) -> Real:
            """One over which the terms bend by a ten-thousandth, or less."""
            room = np.minimum(values[name] - low, high - values[name])
            unit = np.where((room > 0) & (room < np.inf), room, plain._search_unit(name))
            share = STEP
            for _ in range(8):
                up, down = (moved(name, side * share * unit) for side in (1, -1))
                bend = np.mean(np.abs(up + down - 2 * here))
                factor = np.clip(0.01 / np.sqrt(bend), 1e-3, STEP / share) if bend >= 0 else 0.05
                share *= factor
                if factor > 0.3 or not np.isfinite(here).all():
                    break
            return share * unit

        limits = [(it.low, it.high) for it in map(self._parameter_domain, moving)]
        return differenced(
            lambda *at: terms(self._unchecked(values | dict(zip(moving, at, strict=True)))),
            [vars(self)[name] for name in moving],
            [step_of(name, *ends) for name, ends in zip(moving, limits, strict=True)],
            limits,
        )

    def _total_log_density(self, rows: Rows) -> Real:
        """The log-likelihood of exact values."""
        return rows.total(self.log_density(rows.x))

    def _total_log_tail(self, rows: Rows, upper: bool) -> Real:
        """The log-likelihood of values known only to lie above, or at or below, `rows.x`."""
        return rows.total(self._log_tail_anywhere(rows.x, upper))

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        """The values that data may take when these parameters are fixed."""
        return cls.support

    @classmethod
    def _objects_to(cls, rows: Rows, stated: Params) -> Real:
        """Whether values inside the support plainly mean something else than a fit would assume.

        It is asked only of a family with an `_objection`. `stated` is what the user has fixed.
        """
        return False

    @classmethod
    def _statistics(cls, rows: Rows, about: SufficientStatistics) -> Sequence[Real]:
        """The weighted sums whose means complete this family's `SufficientStatistics`."""
        return ()

    def _mean_log_density(self, data: SufficientStatistics) -> Real:
        """The mean log density from a summary alone, for a family that has a sufficient one."""
        raise NotImplementedError

    @classmethod
    def estimate(cls, data: SufficientStatistics, fixed: Params) -> Params | None:
        """Hook: the maximum-likelihood estimate from exact values, where it has a closed form.

        Parameters
        ----------
        data : SufficientStatistics
            The `weight`, `mean`, `low` and `high` of the values. With `by`, each is an array.
        fixed : dict
            The parameters that are held, with their values.

        Returns
        -------
        dict or None
            The parameters by name, or None to have them searched for.
        """
        return None

    @classmethod
    def start(cls, rows: Rows, fixed: Params) -> Params:
        """Hook: a rough estimate from which to search.

        Parameters
        ----------
        rows : Rows
            The values `rows.x`, along the last axis, with the weighted `rows.mean(terms)` and
            `rows.quantiles(*levels)`. A censored value is stood in for by a plausible one.
        fixed : dict
            The parameters that are held, with their values.

        Returns
        -------
        dict
            The parameters by name.
        """
        data = cls._sufficient_statistics(rows)
        return cls.estimate(data, fixed) or cls.estimate(data, {}) or cls._guess(rows, data, fixed)

    def _search_unit(self, name: str) -> Real:
        """A large step in a parameter that has no bounds."""
        unit = self.parameters()[name].unit
        return getattr(self, unit) if unit else np.maximum(np.abs(getattr(self, name)), 1)

    @classmethod
    def _search_axes(cls, free: Sequence[str], bounded: Sequence[str]) -> Real | None:
        """Columns of directions for a search, in those steps, if parameters must move together."""
        return None

    def _given(self, design: Real | None) -> "Family":
        """The distribution of some rows. Only a regression's depends on their design."""
        return self

    def _feasible_start(self) -> Params:
        """Changes that give the data more room, for a start under which some are impossible."""
        return {}

    def _reparameterization(self, center: Real) -> "Family | None":
        """This distribution in parameters that straighten its ridges for data around `center`.

        The new family's `original` turns it back.
        """
        return None

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        """The limits to try when a search finds no maximum."""
        return ()

    @classmethod
    def _needs_restart(cls, found: Params) -> Real:
        """Whether a maximum is of a kind that a higher one elsewhere often beats."""
        return False

    @classmethod
    def _peaks_at_data(cls, free: Sequence[str]) -> bool:
        """Whether the likelihood may have a peak in its location near every value."""
        return False

    def _irregular_se(self, weight: Real) -> Params:
        """Standard errors from exact values, for the parameters that have no Hessian."""
        return {}

    @classmethod
    @cache
    def _has_estimate(cls) -> bool:
        """Whether `estimate` is the family's own."""
        return inspect.getattr_static(cls, "estimate") is not vars(Family)["estimate"]

    @classmethod
    def _has_sufficient_statistics(cls) -> bool:
        """Whether a `SufficientStatistics` is all that the likelihood of exact values needs."""
        return cls._mean_log_density is not Family._mean_log_density

    @classmethod
    @cache
    def _statistics_count(cls) -> int:
        """How many `_statistics` there are."""
        return len(cls._sufficient_statistics(Rows(np.array([0.25, 0.5]))).statistics)

    @classmethod
    def _sufficient_statistics(cls, rows: Rows) -> SufficientStatistics:
        """The summary of one block."""
        mean = np.minimum(np.maximum(rows.sum / rows.weight, rows.low), rows.high)
        about = SufficientStatistics(rows.weight, rows.low, rows.high, mean)
        return about._replace(statistics=[s / rows.weight for s in cls._statistics(rows, about)])

    @classmethod
    def _guess(cls, rows: Rows, data: SufficientStatistics, fixed: Params) -> Params:
        """Try the data's center, spread and their reciprocals on each parameter in turn."""

        def loglik(params: Params) -> Real:
            return np.fmax(cls._unchecked(params)._total_log_density(rows), -np.inf)

        spread = rows.mean(np.abs(rows.x - data.mean))
        offers = data.mean, spread, 1 / data.mean, 1 / spread, data.low - spread, data.high + spread
        best = {name: spec.domain.middle for name, spec in cls.parameters().items()} | fixed
        if parent := cls._parent:
            held = {name: at for name, at in fixed.items() if name in parent.parameters()}
            best |= parent.start(rows, held) | fixed
        free = [(name, spec) for name, spec in cls.parameters().items() if name not in fixed]
        for name, spec in free + free:  # twice, as each choice depends on the others
            for offer in offers:
                offer = np.where(spec.domain.contains(offer), offer, best[name])[()]
                better = loglik(best | {name: offer}) > loglik(best)
                best[name] = np.where(better, offer, best[name])[()]
        return best
