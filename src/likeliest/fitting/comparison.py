"""Rank families by an information criterion."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from likeliest.distributions.catalogue import FAMILIES, family_named
from likeliest.distributions.domains import COUNTS, REAL
from likeliest.distributions.family import Family
from likeliest.distributions.mixture_family import mixture_name
from likeliest.errors import FitError, unknown
from likeliest.estimation.priors import Prior
from likeliest.fitting.dispatch import fit_request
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
            reasons = " ".join(list(self.failures.values())[:3])
            raise FitError(f"No family could be fitted. {reasons}")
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
        failed = [blank | {"family": name, "error": why} for name, why in self.failures.items()]
        return ranked + failed

    def table(self) -> "pl.DataFrame":
        """`rows` as a data frame."""
        import polars as pl

        return pl.DataFrame(self.rows(), infer_schema_length=None)

    def summary(self) -> Page:
        """The ranking as a table, and under it what failed."""
        rows = []
        for row in self.rows()[: len(self.fits)]:
            scores = row["loglik"], row[self.criterion]
            standing = round(row["delta"], 2), round(row["weight"], 3)
            estimates = f"{row['params']} (boundary)" if row["boundary"] else row["params"]
            rows.append([row["family"], *scores, *standing, estimates])
        notes = [self.note] if self.note else []
        header = ["family", "loglik", self.criterion, "delta", "weight", "estimates"]
        return Page.of(Table(header, rows), *notes, *self.failures.values())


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
    with np.errstate(all="ignore"):
        chosen, note = _chosen(families, request)
        results = _fit_all(chosen, request)

    def ranking(outcomes: Mapping[str, Any]) -> Ranking:
        fits = [each for each in outcomes.values() if isinstance(each, Fit)]
        fits.sort(key=lambda fit: getattr(fit, criterion))
        failures = {name: each for name, each in outcomes.items() if isinstance(each, str)}
        return Ranking(fits, failures, criterion, note)

    grouped = {name: fits for name, fits in results.items() if isinstance(fits, Fits)}
    if grouped:
        labels = next(iter(grouped.values())).labels.tolist()
        outcomes = {name: fits.failures | dict(fits) for name, fits in grouped.items()}
        return {
            label: ranking({name: by_label[label] for name, by_label in outcomes.items()})
            for label in labels
        }
    ranked = ranking(results)
    _ = ranked.best  # raises if no family could be fitted
    return ranked


def _chosen(families: Sequence[Any] | str | None, request: Request) -> tuple[list[Any], str]:
    """The families to fit, and a note if it was a guess whether the values are counts."""
    if families is None:
        counts = _are_counts(request)
        note = ""
        if not request.sample(COUNTS).census.faults:
            taken, other = ("counts", "continuous") if counts else ("measurements", "counts")
            note = f'The values are whole, and were taken as {taken}; else ask for "{other}".'
        return _suited(request, counts), note
    if families in ("counts", "continuous"):
        return _suited(request, counts=families == "counts"), ""
    return _checked([families] if isinstance(families, str) else families), ""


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
    fixed = request.fixed or {}
    suited = []
    for family in map(family_named, FAMILIES):
        if not issubclass(family, Family) or family.discrete != counts:
            continue
        if not family.ranked_by_default or (family.name == "binomial" and "n" not in fixed):
            continue
        not_smooth = {name for name, spec in family.parameters().items() if spec.kind != "smooth"}
        support = family.support_given({name: fixed[name] for name in fixed if name in not_smooth})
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
    names = [_parameter_names(each) for each in families]

    def meant(key: Any, known: set[str]) -> bool:
        return known.issuperset(key if isinstance(key, tuple) else [key])

    for key in chain.from_iterable(settings.values()):
        if not any(meant(key, known) for known in names):
            raise unknown("parameter", key, sorted(set().union(*names)))
    results: dict[str, Any] = {}
    for family, known in zip(families, names, strict=True):
        name = _name_of(family)
        if name in results:
            raise ValueError(f"Two of the families are called {name!r}. Give each once.")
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


def _name_of(family: Any) -> str:
    if isinstance(family, MixtureSpec):
        return mixture_name(family.candidates[-1], family.covariance)
    return str(family.name)


def _parameter_names(family: Any) -> set[str]:
    """The names by which `fixed`, `prior` and `start` reach a family, or a mixture's components."""
    if isinstance(family, MixtureSpec):
        return {"weights"}.union(*map(_parameter_names, family.candidates[-1]))
    if issubclass(family, Family):
        return {*family.parameters(), *family.aliases}
    return {field.name for field in dataclasses.fields(family)}


def _in_words(fit: Fit) -> str:
    return ", ".join(f"{name} {shown(value)}" for name, value in flattened(fit.params))
