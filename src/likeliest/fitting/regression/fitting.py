"""Fit a family whose parameters depend on covariates, to one sample or to each group."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likeliest._data.binding import resolve
from likeliest._data.columns import declared_labels
from likeliest._data.formulas.expressions import Factor
from likeliest._data.formulas.formula import INTERCEPT, Formula
from likeliest._data.formulas.rows import (
    CovariateRows,
    complete_rows,
    kinds_of,
    rows_by_group,
    subsample,
)
from likeliest._data.kinds import Kind
from likeliest._data.observations import Columns, DataSpec
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Floats, ones_unless
from likeliest._numerics.runner import blas_on_one_thread
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.errors import FitError, unknown
from likeliest.fitting.assumptions import with_objections, with_thresholds
from likeliest.fitting.covariates import Covariates
from likeliest.fitting.family_fit import family_fit
from likeliest.fitting.groups import Fits
from likeliest.fitting.inference.posterior import with_posterior_means
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions, checked_fixed, checked_values
from likeliest.fitting.regression.design import Survey, collinear, group_designs, learned_predictor
from likeliest.fitting.regression.diagnosis import no_estimate
from likeliest.fitting.regression.model import Regression, RegressionModel
from likeliest.fitting.regression.objective import RegressionObjective
from likeliest.fitting.regression.result import RegressionFit
from likeliest.fitting.regression.search import refit, search
from likeliest.fitting.result import Fit
from likeliest.fitting.sample.rounding import exact_rows
from likeliest.fitting.sample.sample import PILOT_ROWS, Sample
from likeliest.fitting.search.diagnosis import bad_data
from likeliest.fitting.search.local import Estimates, pick
from likeliest.wording import counted

_MOST_SHARED_LEVELS = 50  # with more, few groups have them all, and each is work enough alone


@blas_on_one_thread()
def fit_regression(family: type[Family], covariates: Covariates, options: FitOptions) -> Fit | Fits:
    """The fit, or with `by` the fits. Each group has its own levels and knots."""
    data_spec, source = options.data_spec, options.source
    if isinstance(source, InMemory):  # pandas is slow to find a column, so each is found once
        columns = {name: resolve(it, source.data, 0) for name, it in data_spec.variables.items()}
        data_spec = replace(data_spec, variables=columns)
    form, formulas = covariates.for_family(family)
    kinds = kinds_of(data_spec, source)
    for name in (covariates.exposure, *covariates.per_row.values()):
        if kinds.get(name) == "label":
            raise ValueError(f'Expected numbers in column "{name}", but found labels.')
    fitter = _Fitter(family, form, formulas, covariates, kinds, options)
    if data_spec.by is None:
        return fitter.fit(complete_rows(data_spec, source, kinds), data_spec.subject)
    labels, sources, unlabeled = rows_by_group(data_spec, source, kinds)
    batch = None
    with contextlib.suppress(ValueError):  # each group's own fit will then give the reason
        batch = fitter.together(sources)

    def of_group(group: int) -> Fit:
        subject = f"{data_spec.subject}, group {labels[group]}"
        if batch is None or not batch.found.converged[group]:
            return fitter.fit(sources[group], subject)
        rows = sources[group].head()
        fit = fitter.result(batch.objective, batch.found, group, subject, Survey.of([], rows, 0))
        fit.rows, fit.center = sources[group], batch.centers[group]
        return fit

    return Fits._of_each(
        labels, of_group, unlabeled, None if batch is None else batch.found.converged
    )


class _Batch(NamedTuple):
    """The search of the groups that can share a model. Any other has not converged."""

    objective: RegressionObjective
    found: Estimates
    centers: Floats


@dataclass(frozen=True, eq=False)
class _DesignSpec(DataSpec):
    """Reads chunks of `CovariateRows`, as observations with their design."""

    model: RegressionModel = field(kw_only=True)
    fixed: Params = field(kw_only=True)

    def columns(self, chunk: CovariateRows, first_row: int) -> tuple[Columns, None]:
        return self.checked(chunk, self.model.design(chunk)), None

    def checked(self, rows: CovariateRows, design: Floats) -> Columns:
        """The observations, if their exposure and the parameters fixed for them are possible."""
        data, form = rows.data, self.model.form
        _, exposure, per_row = self.model.extras(design)
        if exposure is not None:
            possible = np.where(data.lower > 0, exposure > 0, exposure >= 0) & (exposure < np.inf)
            rows.require(possible, "the exposure must be above 0, or 0 with no events", exposure)
        for name, values in per_row.items():
            domain = form.parameters()[name].domain
            rows.require(domain.contains(values), f"the {name} must be {domain}", values)
            inside = form._support_given(self.fixed | per_row).spans(data.lower, data.lower)
            rule = f"each value must be possible under its row's {name}"
            rows.require(inside | ~exact_rows(data), rule, data.lower)
        return replace(data, design=design)


@dataclass(frozen=True, eq=False)
class _Setup:
    """A model's family, with what the user has fixed, all that is fixed, and the prior."""

    family: type[Regression]
    stated: Params
    fixed: Params
    prior: Prior | None

    @property
    def reader(self) -> _DesignSpec:
        return _DesignSpec(None, model=self.family.model, fixed=self.fixed)

    @property
    def support(self) -> Domain:
        return self.family._support_given(self.fixed)

    def objective(self, sample: Sample) -> RegressionObjective:
        return RegressionObjective(
            family=self.family, fixed=self.fixed, prior=self.prior, sample=sample
        )


@dataclass(frozen=True, eq=False)
class _Fitter:
    """What the fits of all groups share."""

    family: type[Family]
    form: type[Family]
    formulas: Mapping[str, Formula]
    covariates: Covariates
    kinds: Mapping[Any, Kind]
    options: FitOptions

    def fit(self, source: Source, subject: str) -> Fit:
        """The fit to a source of `CovariateRows`."""
        try:
            survey = source.total(partial(Survey.of, self._factors))
            objective, pilot = self._objective(source, survey)
            found = with_posterior_means(objective, self._search(objective, pilot))
            if not found.converged[0]:
                raise FitError(no_estimate(source, objective, found))
        except FitError as problem:
            raise FitError(f"Cannot fit {self.family.name} to {subject}: {problem}") from None
        return replace(self.result(objective, found, 0, subject, survey), rows=source)

    def together(self, sources: list[Source]) -> _Batch | None:
        """One search of the small groups, for which a search each would be mostly overhead."""
        pieces = [each.head() for each in sources if isinstance(each, InMemory)]
        sizes = np.array([len(each) * (len(each) <= PILOT_ROWS) for each in pieces], np.intp)
        if np.count_nonzero(sizes) < 2 or self.options.method not in ("auto", "newton"):
            return None
        rows = CovariateRows.joined([pieces[group] for group in np.flatnonzero(sizes)])
        survey = Survey.of(self._factors, rows, 0)
        if sum(map(len, survey.levels.values())) > _MOST_SHARED_LEVELS:
            return None
        setup, design = self._setup(InMemory(rows), survey, rows)
        model = setup.family.model
        if any(it.basis for each in model.predictors.values() for it in each.formula.factors):
            return None  # each group has its own knots
        centers, sound = group_designs(model, design, sizes)
        labels = np.arange(len(sizes))
        data = replace(
            setup.reader.checked(rows, design), groups=np.where(sound, labels, -1).repeat(sizes)
        )
        objective = setup.objective(sample := Sample.of(data, labels, setup.support))
        if objective.nonsmooth or not sound.any():
            return None
        found = self._search(objective, sample)
        found.converged[~sound] = False
        found.converged[list(with_objections(self.form, setup.stated, sample).counts.faults)] = (
            False
        )
        return _Batch(objective, found, centers)

    def result(
        self,
        objective: RegressionObjective,
        found: Estimates,
        group: int,
        subject: str,
        survey: Survey,
    ) -> RegressionFit:
        """The fit of one group of a search, so far without its rows."""
        again = partial(refit, pick(found.params, group))
        plain = family_fit(objective, found, group, subject, again, self.options.data_spec)
        plain.missing = survey.left_out
        plain.notes += (*survey.notes, *objective.family.model.notes)
        return RegressionFit(**vars(plain))

    @property
    def _factors(self) -> list[Factor]:
        return [factor for formula in self.formulas.values() for factor in formula.factors]

    def _objective(self, source: Source, survey: Survey) -> tuple[RegressionObjective, Sample]:
        """The objective, and its sample or a subsample that is weighted to stand for it."""
        if not survey.rows:
            raise FitError(" ".join(["no complete rows are left.", *survey.notes]))
        size = PILOT_ROWS if survey.rows > 2 * PILOT_ROWS else survey.rows
        whole = isinstance(source, InMemory) and size == survey.rows
        some = source.head() if whole else subsample(source, size)
        setup, design = self._setup(source, survey, some)
        if whole:
            sample = pilot = Sample.of(setup.reader.checked(some, design), None, setup.support)
        else:
            sample = Sample.read(setup.reader, source, setup.support)
            weights = ones_unless(some.data.weights, size)
            scaled = weights * (survey.weight / weights.sum())
            pilot = Sample.of(
                replace(some.data, weights=scaled, design=design), None, setup.support
            )
        checked = with_objections(self.form, setup.stated, sample)
        if reason := bad_data(
            SampleObjective(family=self.form, fixed=setup.fixed, sample=checked), 0
        ):
            raise FitError(reason)
        return setup.objective(sample), pilot

    def _setup(self, source: Source, survey: Survey, some: CovariateRows) -> tuple[_Setup, Floats]:
        """The model with the user's settings, and the design of `some` of the rows."""
        model, triangles = self._model(source, survey, some)
        design = model.design(some)
        family = replace(model, center=design.mean(axis=1)).as_family()
        stated, fixed = self._fixed(family)
        free = [name for name in family.parameters() if name not in fixed]
        prior = Prior.checked(_expanded(self.options.prior, free), family, free)
        _refuse_collinear(model, triangles, {*fixed, *(prior.names if prior else ())}, survey.rows)
        return _Setup(family, stated, fixed, prior), design

    def _search(self, objective: RegressionObjective, pilot: Sample) -> Estimates:
        family, options = objective.family, self.options
        start = checked_values(family, options.start, "start")
        start = {name: at for name, at in start.items() if name in objective.free}
        found = search(objective, pilot, options.method, start, options.seed)
        for name in family.model.constants:
            found.params[name] = family.parameters()[name].domain.tidy(found.params[name])
        return found

    def _model(
        self, source: Source, survey: Survey, some: CovariateRows
    ) -> tuple[RegressionModel, dict[str, Floats]]:
        """The model, so far with no center, and the R of each parameter's design."""
        head, variables = self.options.source.head(), self.options.data_spec.variables
        labeled = [name for name, kind in self.kinds.items() if kind == "label"]
        declared = {name: declared_labels(resolve(variables[name], head, 0)) for name in labeled}
        predictors, triangles = {}, {}
        for name, formula in self.formulas.items():
            factors = tuple(survey.with_levels(factor, declared) for factor in formula.factors)
            predictors[name], triangles[name] = learned_predictor(
                replace(formula, factors=factors), source, some, len(some) == survey.rows
            )
        covariates, reparameterized = self.covariates, self.form is not self.family
        model = RegressionModel(
            self.family,
            reparameterized,
            predictors,
            covariates.exposure,
            dict(covariates.per_row),
            dict(self.kinds),
        )
        return model, triangles

    def _fixed(self, family: type[Family]) -> tuple[Params, Params]:
        """What the user has fixed at one value, and the same with what is never estimated."""
        given = self.options.fixed
        if isinstance(given, Mapping):
            given = {name: at for name, at in given.items() if name not in self.covariates.per_row}
        stated = with_thresholds(family, checked_values(family, given, "fixed"), self.options)
        return stated | dict.fromkeys(self.covariates.per_row, np.nan), checked_fixed(
            family, stated
        )


def _expanded(prior: Any, free: list[str]) -> Any:
    """A prior, in which "scale:*" stands for each coefficient of the scale but its intercept."""
    expanded = {}
    for key, density in (given := Prior.keyed(prior)).items():
        if not (isinstance(key, str) and key.endswith(":*")):
            expanded[key] = density
        elif own := [name for name in free if name.startswith(key[:-1])]:
            slopes = [name for name in own if name != key[:-1] + INTERCEPT and name not in given]
            expanded |= dict.fromkeys(slopes, density)
        else:
            raise unknown("parameter", key, free)
    return expanded


def _refuse_collinear(
    model: RegressionModel, triangles: Mapping[str, Floats], settled: set[str], rows: int
) -> None:
    """Coefficients that are fixed or have a prior are `settled`, and may be collinear."""
    for name, lines in model.lines.items():
        names = list(model.coefficients)[lines]
        places = [place for place, each in enumerate(names) if each not in settled]
        if len(places) > rows:
            raise FitError(
                f"{counted(rows, 'row')} cannot settle {len(places)} coefficients of the {name}. "
                "Leave out some terms, or give the coefficients a prior."
            )
        if involved := [names[places[j]] for j in collinear(triangles[name][:, places])]:
            *others, last = involved
            relation = f"is collinear with {', '.join(others)}" if others else "is 0 in every row"
            raise FitError(
                f"the term {last} {relation}, so the data cannot show its effect. Leave out a "
                "term, fix its coefficient, or give that a prior."
            )
