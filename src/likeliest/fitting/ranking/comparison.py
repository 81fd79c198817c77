"""`compare`: choose the families, fit each, and rank them."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.observations import Column, bind
from likeliest._progress import progress, tracked
from likeliest.distributions.catalogue import FAMILIES, family_named
from likeliest.distributions.domains import COUNTS, REAL
from likeliest.distributions.family import Family
from likeliest.distributions.mixture_family import mixture_name
from likeliest.errors import FitError, unknown
from likeliest.fitting.covariates import Covariates, CovariatesLike
from likeliest.fitting.dispatch import fit_request
from likeliest.fitting.groups import Fits
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions
from likeliest.fitting.ranking.result import CRITERIA, Ranking
from likeliest.fitting.ranking.rounded import Rounded
from likeliest.fitting.ranking.scoring import (
    ACCURACY,
    Candidate,
    estimated_ends,
    ranked,
    with_supported,
)
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.blocks import Censoring
from likeliest.fitting.sample.sample import PILOT_ROWS
from likeliest.fitting.specs import (
    HistogramSpec,
    KernelSpec,
    MixtureSpec,
    leading_family,
    specified,
)

_FAR_BEHIND = 20  # a log-likelihood this far below the best is not worth a second fit

FamilyLike = str | type | MixtureSpec
Settings = dict[str, Any]  # `fixed`, `prior` and `start`
Entries = dict[Any, Candidate | str]  # of one family, by group
Outcomes = dict[Any, dict[str, Candidate | str]]


@progress("Ranking")
def compare(
    x: Any,
    families: Sequence[FamilyLike] | str | None = None,
    *,
    criterion: str = "aic",
    covariates: CovariatesLike | None = None,
    exposure: Column | None = None,
    weights: ArrayLike | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    truncation: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    prior: Mapping[Any, Any] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
    method: str = "auto",
    by: ArrayLike | None = None,
    seed: int = 0,
    table: Any = None,
) -> Any:
    """Fit several families and rank them.

    Parameters
    ----------
    x : array_like, data frame, Censored or column name
        The observations, as for `fit`.
    families : list, "counts" or "continuous", optional
        Names, families or mixtures. By default, the usual ones whose support holds the data,
        and those that extend them where the data support the extra parameter.
    criterion : {"aic", "aicc", "bic"}
        The ranking is by `score`, which is this criterion with allowances for rounded values and
        for an end of the support that sits on the data.
    fixed, prior, start : mapping, optional
        As for `fit`. Each entry reaches the families that have the parameter it names. The others
        are ranked as usual.
    covariates, exposure, weights, truncation, method, by, seed, table
        As for `fit`.

    Returns
    -------
    Ranking or dict
        With `by`, a dict that maps each label to a ranking.

    Examples
    --------
    >>> compare([0, 1, 1, 2, 2, 2, 3, 3, 4, 6], ["normal", "poisson"]).best.family
    'poisson'
    """
    if criterion not in CRITERIA:
        raise unknown("criterion", criterion, CRITERIA)
    listed = None if families in (None, "counts", "continuous") else _checked(families)
    varying = Covariates.of(covariates, exposure, fixed, listed or [])
    bound = bind(x, weights, truncation, by, table, varying.variables if varying else {})
    options = FitOptions(*bound, fixed, prior, start, method, seed, varying)
    with np.errstate(all="ignore"):
        needs_cells = families != "counts" and (listed is None or any(map(_is_density, listed)))
        rounded = Rounded.of(options) if needs_cells else None
        comparison = _Comparison(options, rounded)
        chosen = listed or comparison.suited(families)
        outcomes = comparison.outcomes(chosen)
        if not listed:
            outcomes = {label: with_supported(each) for label, each in outcomes.items()}
        rankings = {
            label: ranked(by_name, criterion, None if rounded is None else rounded.step)
            for label, by_name in outcomes.items()
        }
    if by is not None:
        return rankings
    ranking: Ranking = rankings[None]
    _ = ranking.best  # raises if no family could be fitted
    return ranking


class _Comparison:
    """One sample in the forms that its families are fitted to, each validated only once."""

    def __init__(self, options: FitOptions, rounded: Rounded | None) -> None:
        self.options, self.rounded = options, rounded
        self.values = self.cells = options
        self._cell_fits: dict[str, Entries] = {}
        if rounded is not None:
            self.cells = rounded.on_cells(options)
            sample_counts = options.sample(REAL).counts
            # A tally saves work if it is shorter than the thinned copy that a search starts on.
            if (
                options.data_spec.by is None
                and options.covariates is None
                and len(rounded.rows) < PILOT_ROWS < sample_counts.rows[0]
            ):
                self.values = rounded.as_tally(options)

    def suited(self, kind: Any) -> list[Any]:
        """The families of one kind, or of both, whose support holds the data."""
        fixed = self.options.fixed or {}
        varying = self.options.covariates
        counts = kind == "counts"
        if kind is None and self.rounded is not None:
            counts = not self.values.sample(COUNTS).counts.faults
            if counts and len(self.rounded.rows) <= 2:  # two cells say nothing of a density
                kind = "counts"
        seen = self.options.sample(REAL).counts
        observed = (seen.weight_of(Censoring.EXACT) + seen.weight_of(Censoring.INTERVAL)).min(
            initial=1e300
        )
        suited = []
        for family in map(family_named, FAMILIES):
            if not issubclass(family, Family) or observed < family._ranked_from:
                continue
            if not (counts if family.discrete else kind != "counts"):
                continue
            specs = family.parameters()
            needed = {n for n, spec in specs.items() if spec.kind == "given" and spec.usual is None}
            if not needed <= fixed.keys():
                continue
            if varying is not None and not varying.suits(family):
                continue
            held = {n: fixed[n] for n in fixed if n in specs and specs[n].kind != "smooth"}
            support = family.support if varying and varying.per_row else family._support_given(held)
            sample = (self.values if family.discrete else self.cells).sample(support)
            # One that `fixed` rules out is tried, so that its failure says why.
            if held or support in (REAL, COUNTS) or len(sample.counts.faults) < sample.size:
                suited.append(family)
        return suited

    def outcomes(self, families: list[Any]) -> Outcomes:
        """By group, or under None: each family's fit, or the reason why it has none."""
        named = _with_settings(families, self.options)
        outcomes: Outcomes = {}
        unranked: dict[str, str] = {}
        for name, (family, settings) in tracked(named.items(), "families"):
            try:
                entries = self._first_fits(name, family, settings)
            except ValueError as problem:
                plain = self.options.method == "auto" and self.options.covariates is None
                if plain and not any(settings.values()):
                    raise
                unranked[name] = f"{name}: {problem}"
                continue
            for label, entry in entries.items():
                outcomes.setdefault(label, {})[name] = entry
        if not outcomes:
            raise FitError(f"No family could be fitted. {' '.join(list(unranked.values())[:3])}")
        if self.rounded is not None and self.options.covariates is None:
            for name in [name for name in named if name not in unranked]:
                self._refit_on_cells(self.rounded, name, *named[name], outcomes)
            self._restore_rows(named, outcomes)
        return {label: entries | unranked for label, entries in outcomes.items()}

    def _first_fits(self, name: str, family: Any, settings: Settings) -> Entries:
        """Fits to the values, which are not needed where the cells must be fitted and can be."""
        if self.rounded and self.options.covariates is None and self.rounded.is_coarse:
            on_cells = self._on_cells(self.rounded, name, family, settings)
            if len(on_cells) == self.options.sample(REAL).size:
                return on_cells
        fits = _by_label(family, self.values, settings)
        return {label: self._scored(fit, group) for group, (label, fit) in enumerate(fits.items())}

    def _on_cells(self, rounded: Rounded, name: str, family: Any, settings: Settings) -> Entries:
        """The fits to the cells, of those groups that have one."""
        if name in self._cell_fits:
            return self._cell_fits[name]
        entries = self._cell_fits.setdefault(name, {})
        first = leading_family(family)
        # With no more cells than parameters, the likelihood of the cells has no single maximum.
        size = len(first.parameters().keys() - (settings["fixed"] or {}).keys())
        enough = [rounded.distinct_rows(i) > size for i in range(self.options.sample(REAL).size)]
        if (first.discrete and rounded.step == 1) or not any(enough):
            return entries
        note = f"Each value was fitted as the cell that rounds to it, {rounded.step:g} wide."
        with suppress(ValueError):  # a method that censored values rule out
            for group, (label, fit) in enumerate(_by_label(family, self.cells, settings).items()):
                if isinstance(fit, Fit) and enough[group]:
                    fit.notes = (*fit.notes, note)
                    entries[label] = Candidate(fit, fit.loglik, on_cells=True)
        return entries

    def _scored(self, fit: Fit | str, group: int) -> Candidate | str:
        if isinstance(fit, str):
            return fit
        if self.rounded is None or (fit.distribution.discrete and self.rounded.step == 1):
            return Candidate(fit, fit.loglik)
        return Candidate(fit, *self.rounded.loglik(fit, group))

    def _refit_on_cells(
        self, rounded: Rounded, name: str, family: Any, settings: Settings, outcomes: Outcomes
    ) -> None:
        """Fit the cells in each group whose rounding is too coarse for a fit to the values."""
        outside = self.values.sample(leading_family(family).support).counts.faults
        for group, (label, rivals) in enumerate(outcomes.items()):
            if group in outside or _is_coarse(rivals[name], rivals.values()):
                rivals[name] = self._on_cells(rounded, name, family, settings).get(
                    label, rivals[name]
                )

    def _restore_rows(self, named: dict[str, tuple[Any, Settings]], outcomes: Outcomes) -> None:
        """A tally has neither the missing values nor the row numbers of the user's data."""
        missing = self.options.sample(REAL).counts.missing
        for group, entries in enumerate(outcomes.values()):
            for name, entry in entries.items():
                if isinstance(entry, Candidate):
                    entry.fit.missing = int(missing[group])
                elif self.values is not self.options:
                    family, settings = named[name]
                    entries[name] = self._scored(_by_label(family, self.options, settings)[None], 0)


def _is_coarse(entry: Candidate | str, rivals: Iterable[Candidate | str]) -> bool:
    """Whether a fit to the cells could differ from this one, and matter to the ranking."""
    fitted = [each for each in rivals if isinstance(each, Candidate)]
    if not fitted:
        return True
    if isinstance(entry, str):  # ties may be why it failed, if they matter to a regular fit
        best = max(fitted, key=lambda each: (not estimated_ends(each.fit), each.loglik))
        return best.on_cells or _is_coarse(best, [best])
    # An end on a value halves that value's cell, however fine the rounding is.
    if entry.error < ACCURACY + np.log(2) ** 2 * estimated_ends(entry.fit):
        return False
    return not entry.loglik + 2 * entry.error < max(each.loglik for each in fitted) - _FAR_BEHIND


def _by_label(family: Any, options: FitOptions, settings: Settings) -> dict[Any, Fit | str]:
    """Each group's fit or reason for failing, in order. With no groups, the label is None."""
    try:
        varying = options.covariates and options.covariates.with_only(settings["fixed"] or {})
        fits = fit_request(family, dataclasses.replace(options, **settings, covariates=varying))
    except FitError as problem:
        if options.data_spec.by is not None:
            raise
        return {None: str(problem)}
    if not isinstance(fits, Fits):
        return {None: fits}
    failures = fits.failures
    return {label: failures.get(label) or fits[label] for label in fits.labels.tolist()}


def _is_density(family: Any) -> bool:
    """Whether this is a continuous family of one variable, or a mixture of such."""
    first = leading_family(family)
    return issubclass(first, Family) and not first.discrete


def _checked(families: Any) -> list[Any]:
    chosen = list(map(specified, [families] if isinstance(families, str) else families))
    if not chosen or any(isinstance(each, KernelSpec | HistogramSpec) for each in chosen):
        raise ValueError(
            "Give one or more families or mixtures. A kde or histogram has no fair AIC."
        )
    firsts = [leading_family(each) for each in chosen]
    of_numbers = all(issubclass(each, Family) for each in firsts)
    if not of_numbers and len({each.discrete for each in firsts}) > 1:
        masses = ", ".join(each.name for each in firsts if each.discrete)
        raise ValueError(
            f"A mass ({masses}) cannot be ranked against a density here: their likelihoods have "
            "different units."
        )
    return chosen


def _with_settings(families: list[Any], options: FitOptions) -> dict[str, tuple[Any, Settings]]:
    """By name: each family, with the parts of `fixed`, `prior` and `start` that it can take."""
    settings = {
        "fixed": dict(options.fixed or {}),
        "prior": Prior.keyed(options.prior),
        "start": dict(options.start or {}),
    }
    names = [_parameter_names(each) for each in families]
    if options.covariates is not None:
        names = [
            known | _parameter_names(it._regression_family())
            for known, it in zip(names, families, strict=True)
        ]

    def applies(key: Any, known: set[str]) -> bool:
        keys = key if isinstance(key, tuple) else [key]
        return known.issuperset(str(each).partition(":")[0] for each in keys)

    for key in chain.from_iterable(settings.values()):
        if not any(applies(key, known) for known in names):
            raise unknown("parameter", key, sorted(set().union(*names)))
    named = {}
    for family, known in zip(families, names, strict=True):
        name = _name_of(family)
        if name in named:
            raise ValueError(f"Two of the families are called {name!r}. Give each once.")
        own = {
            what: {k: v for k, v in given.items() if applies(k, known)} or None
            for what, given in settings.items()
        }
        named[name] = family, own
    return named


def _name_of(family: Any) -> str:
    if isinstance(family, MixtureSpec):
        return mixture_name(family.candidates[-1], family.covariance)
    return str(family.name)


def _parameter_names(family: Any) -> set[str]:
    """The names by which `fixed`, `prior` and `start` reach a family, or a mixture's components."""
    if isinstance(family, MixtureSpec):
        return {"weights"}.union(*map(_parameter_names, family.candidates[-1]))
    if issubclass(family, Family):
        return {*family.parameters(), *family._aliases}
    return {field.name for field in dataclasses.fields(family)}
