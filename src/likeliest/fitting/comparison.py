"""Rank families by an information criterion, and test one fit against another that contains it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from likeliest.distributions.catalogue import FAMILIES, family_named
from likeliest.distributions.domains import COUNTS, REAL
from likeliest.distributions.family import Family
from likeliest.distributions.mixture_family import mixture_name
from likeliest.errors import FitError, unknown
from likeliest.estimation.priors import Prior
from likeliest.fitting.dispatch import fit_request
from likeliest.fitting.family_fit import FamilyFit
from likeliest.fitting.groups import Fits
from likeliest.fitting.request import Request
from likeliest.fitting.result import Fit, flattened
from likeliest.fitting.specs import (
    HistogramSpec,
    KernelSpec,
    MixtureSpec,
    leading_family,
    specified,
)
from likeliest.inference.goodness import Significance
from likeliest.samples.observations import bind
from likeliest.wording import Page, Summarised, Table, shown

if TYPE_CHECKING:
    import polars as pl

CRITERIA = ("aic", "aicc", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Summarised):
    """Fits from best to worst, and the families that failed with their reasons."""

    fits: Sequence[Fit]
    failures: Mapping[str, str]
    criterion: str = "aic"
    note: str = ""

    @property
    def best(self) -> Fit:
        """The fit with the least criterion."""
        if not self.fits:
            raise FitError(
                "No family could be fitted. " + " ".join(list(self.failures.values())[:3])
            )
        return self.fits[0]

    def __getitem__(self, family: str | int) -> Fit:
        if isinstance(family, int):
            return self.fits[family]
        if family in self.failures:
            raise FitError(self.failures[family])
        return {fit.family: fit for fit in self.fits}[family]

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def rows(self) -> list[dict[str, Any]]:
        """A dict per family. `weight` is the Akaike weight: its share of the evidence."""
        gaps = np.array([getattr(fit, self.criterion) for fit in self.fits])
        gaps -= gaps[:1]
        weights = np.exp(-gaps / 2) / np.exp(-gaps / 2).sum()
        ranked = [
            {"family": fit.family, "loglik": fit.loglik}
            | {name: getattr(fit, name) for name in CRITERIA}
            | {"delta": float(gap), "weight": float(weight)}
            | {"params": _in_words(fit), "boundary": fit.boundary, "error": None}
            for fit, gap, weight in zip(self.fits, gaps, weights, strict=True)
        ]
        blank = dict.fromkeys(ranked[0] if ranked else ())
        return ranked + [
            blank | {"family": name, "error": why} for name, why in self.failures.items()
        ]

    def table(self) -> "pl.DataFrame":
        """`rows` as a data frame."""
        import polars as pl

        return pl.DataFrame(self.rows(), infer_schema_length=None)

    def summary(self) -> Page:
        """The ranking as a table, and under it what failed."""
        rows = [
            [
                row["family"],
                row["loglik"],
                row[self.criterion],
                round(row["delta"], 2),
                round(row["weight"], 3),
                row["params"] + " (boundary)" * bool(row["boundary"]),
            ]
            for row in self.rows()[: len(self.fits)]
        ]
        header = ["family", "loglik", self.criterion, "delta", "weight", "estimates"]
        return Page.of(Table(header, rows), *filter(None, [self.note]), *self.failures.values())


def compare(
    x: Any,
    families: Sequence[Any] | str | None = None,
    *,
    criterion: str = "aic",
    weights: Any = None,
    truncation: Any = None,
    by: Any = None,
    table: Any = None,
    **settings: Any,
) -> Any:
    """Fit several families and rank them. With `by`, the result maps each label to a ranking.

    `families` is a list, "counts", "continuous", or None to choose by the data. The other
    keywords are those of `fit`; `fixed`, `prior` and `start` reach the families that have the
    parameters they name.
    """
    if criterion not in CRITERIA:
        raise unknown("criterion", criterion, CRITERIA)
    request = Request(*bind(x, weights, truncation, by, table), **settings)
    note = ""
    with np.errstate(all="ignore"):
        if families is None or families in ("counts", "continuous"):
            counts = _are_counts(request) if families is None else families == "counts"
            if families is None and not request.sample(COUNTS).census.faults:
                taken, other = ("counts", "continuous") if counts else ("measurements", "counts")
                note = f'The values are whole, and were taken as {taken}; else ask for "{other}".'
            chosen = _suited(request, counts)
        else:
            chosen = _checked([families] if isinstance(families, str) else families)
        results = _fit_all(chosen, request)

    def ranking(outcomes: Mapping[str, Any]) -> Ranking:
        fits = [each for each in outcomes.values() if isinstance(each, Fit)]
        failures = {name: each for name, each in outcomes.items() if isinstance(each, str)}
        return Ranking(
            sorted(fits, key=lambda fit: getattr(fit, criterion)), failures, criterion, note
        )

    grouped = {
        name: fits.failures | dict(fits) for name, fits in results.items() if isinstance(fits, Fits)
    }
    if grouped:
        labels = results[next(iter(grouped))].labels.tolist()
        return {
            label: ranking({name: fits[label] for name, fits in grouped.items()})
            for label in labels
        }
    _ = (ranked := ranking(results)).best
    return ranked


def likelihood_ratio_test(simple: Fit, full: Fit) -> Significance:
    """Test a fit against one that contains it as a special case, on the same data.

    If the special case lies on the edge of the larger family, as the Poisson does in the negative
    binomial, the null distribution is an even mixture of two chi-squares.
    """
    simple, full = sorted((simple, full), key=lambda fit: fit.free)
    extra = full.free - simple.free
    statistic = 2 * (full.loglik - simple.loglik)
    if simple.log_prior is not None or full.log_prior is not None:
        raise ValueError("A likelihood-ratio test takes fits without priors.")
    if simple.n != full.n or not _same_data(simple, full):
        raise ValueError("The two fits are to different data.")
    pair = simple.family, full.family
    related = pair[0] == pair[1] or pair in _INSIDE or pair in _ON_THE_EDGE
    own = not all(fit.family in FAMILIES or "mixture" in fit.family for fit in (simple, full))
    if not extra > 0 or not (related or own) or statistic < -1e-6 * (1 + abs(full.loglik)):
        raise ValueError(
            f"This {pair[0]} fit is not a regular special case of this {pair[1]} fit. Compare them "
            "by AIC."
        )
    held = {
        name: value
        for name, value in simple.params.items()
        if name in full.se and name not in simple.se
    }
    if held.keys() & set(full.irregular):
        raise ValueError(
            "The test does not hold for an end of the support. Use its profile interval."
        )
    p_value = special.chdtrc(extra, max(statistic, 0))
    if (
        pair in _ON_THE_EDGE or np.inf in held.values() or held.get("zero_prob") == 0
    ) and statistic > 1e-9:
        p_value = (p_value + (special.chdtrc(extra - 1, statistic) if extra > 1 else 0)) / 2
    return Significance(max(statistic, 0.0), float(p_value))


_INSIDE = {
    ("exponential", "gamma"), ("exponential", "weibull"), ("exponential", "generalized_pareto"),
    ("rayleigh", "weibull"), ("gumbel", "gev"), ("cauchy", "student_t"),
    ("geometric", "negative_binomial"), ("pareto", "generalized_pareto"),
}  # fmt: skip
_ON_THE_EDGE = {
    ("normal", "student_t"), ("multivariate_normal", "multivariate_t"),
    ("poisson", "negative_binomial"), ("poisson", "zero_inflated_poisson"),
}  # fmt: skip


def _same_data(a: Fit, b: Fit) -> bool:
    first, second = (fit.data_mean if isinstance(fit, FamilyFit) else None for fit in (a, b))
    if first is None or second is None:
        return True
    return bool(np.isclose(first, second, rtol=1e-11, atol=0, equal_nan=True))


def _are_counts(request: Request) -> bool:
    """Whole numbers are counts, unless they look like rounded times or doses."""
    census = request.sample(COUNTS).census
    if census.faults:
        return False
    low = census.low.min(initial=np.inf)
    high = census.high.max(initial=0)
    if census.censored:
        return bool(low == 0)
    return bool(low < 20 or high - low < 50 * np.sqrt(high))


def _suited(request: Request, counts: bool) -> list[Any]:
    """The families of one kind whose support holds the data."""
    fixed, suited = request.fixed or {}, []
    for family in map(family_named, FAMILIES):
        if issubclass(family, Family) and family.discrete == counts and family.name != "von_mises":
            if family.name == "binomial" and "n" not in fixed:
                continue
            own = {
                name: value
                for name, value in fixed.items()
                if family.parameters().get(name, None)
                and family.parameters()[name].kind != "smooth"
            }
            support = family.support_given(own)
            sample = request.sample(support)
            if support in (REAL, COUNTS) or len(sample.census.faults) < sample.size:
                suited.append(family)
    return suited


def _checked(families: Sequence[Any]) -> list[Any]:
    chosen = list(map(specified, families))
    if not chosen or any(isinstance(each, KernelSpec | HistogramSpec) for each in chosen):
        raise ValueError(
            "Give one or more families or mixtures. A kde or histogram has no fair AIC."
        )
    leaders = [leading_family(each) for each in chosen]
    if len({each.discrete for each in leaders}) > 1:
        masses = ", ".join(each.name for each in leaders if each.discrete)
        raise ValueError(
            f"A mass ({masses}) cannot be ranked against a density: their likelihoods have "
            "different units."
        )
    return chosen


def _fit_all(families: list[Any], request: Request) -> dict[str, Any]:
    """Each family's fit, fits by group, or reason for failing."""
    settings = {
        "fixed": dict(request.fixed or {}),
        "prior": Prior.keyed(request.prior),
        "start": dict(request.start or {}),
    }
    names = [
        {*each.parameters(), *each.aliases}
        if isinstance(each, type) and issubclass(each, Family)
        else set()
        for each in families
    ]

    def meant(key: Any, known: set[str]) -> bool:
        return known.issuperset(key if isinstance(key, tuple) else [key])

    for key in (key for given in settings.values() for key in given):
        if not any(meant(key, known) for known in names):
            raise unknown("parameter", key, sorted(set().union(*names)))
    results: dict[str, Any] = {}
    for family, known in zip(families, names, strict=True):
        name = (
            mixture_name(family.candidates[-1]) if isinstance(family, MixtureSpec) else family.name
        )
        own: Any = {
            what: {k: v for k, v in given.items() if meant(k, known)} or None
            for what, given in settings.items()
        }
        try:
            results[name] = fit_request(family, dataclasses.replace(request, **own))
        except FitError as problem:
            results[name] = str(problem)
        except ValueError as problem:
            if request.method == "auto" and not any(own.values()):
                raise
            results[name] = f"{name}: {problem}"
    return results


def _in_words(fit: Fit) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in flattened(fit.params))
