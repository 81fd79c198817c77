"""What `likeliest fit` prints and saves."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from likeliest._progress import tracked
from likeliest.cli import fit_intervals
from likeliest.cli.fit_conclusion import Finding
from likeliest.cli.fit_intervals import Estimate, Precision, has_posterior
from likeliest.cli.fit_questions import Question, Questions
from likeliest.cli.output import print_json
from likeliest.cli.peaks import Peaks
from likeliest.errors import FitError
from likeliest.fitting.groups import Fits
from likeliest.fitting.ranking.result import Ranking
from likeliest.fitting.result import Fit
from likeliest.wording import Page, Table, group_name, shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED = 12
_RECORDED = ("family", "params", "se", "loglik", "n", "aic", "bic", "missing", "boundary", "method")

# A report adds these unasked, but only where they are quick.
_MOST_ROWS_FOR_INTERVALS = 1_000_000
_MOST_PARAMETERS = 3  # for tests of fit


@dataclass(frozen=True)
class Extras:
    """What was asked for beyond the estimates."""

    questions: Questions
    precision: Precision
    test: bool
    truth: dict[str, float] | None
    kind: str | None  # of the plot
    peaks: Peaks | None
    at: list[str]

    def asked(self, group: Any, at: dict[str, Any] | None = None) -> list[Question]:
        """The questions for one group's fit, at any covariates."""
        if self.peaks is None:
            return list(self.questions.asked())
        return list(self.questions.asked(self.peaks.threshold, self.peaks.share(group, at)))

    def usual(self) -> list[Question]:
        """What `--at` gives if nothing is asked: the mean and the median, of the peaks if any."""
        above = self.peaks.threshold if self.peaks else None
        median, mean = Questions(quantile=[0.5], mean=True, above=above).asked()
        return [mean, median]


@dataclass
class Outcome:
    """A result as sections for people, and as records for programs."""

    result: Any
    extras: Extras
    findings: dict[Any, Finding] = field(default_factory=dict)  # by group, or under None
    records: list[dict[str, Any]] = field(default_factory=list)
    sections: list[tuple[str, Page]] = field(default_factory=list)

    @classmethod
    def of(cls, result: Any, extras: Extras, for_report: bool) -> Self:
        """Work out all that was asked for. A report adds what it can without being asked."""
        outcome = cls(result, extras)
        if isinstance(result, Fit | Ranking):
            outcome._add({None: result}, for_report)
        else:
            outcome._add_groups(result, for_report and len(result) <= _MOST_PLOTTED)
        return outcome

    @property
    def fits(self) -> dict[Any, Fit]:
        """The fit of each group."""
        return {group: found.fit for group, found in self.findings.items()}

    def show(self, as_json: bool) -> None:
        """Print it: for programs, one object per group."""
        if as_json:
            for record in self.records:
                print_json(record)
        else:
            print("\n\n".join(page for _, page in self.sections))

    def save(self, model: Path | None, plot: Path | None, report: Path | None) -> None:
        """Write the files that were asked for."""
        if plot:
            self._figure(plot)
        if report:
            from likeliest.cli.fit_report import save_fit_report

            extras, failed = self.extras, len(self.records) - len(self.findings)
            options = self._plot_options() | {"truth": extras.truth}
            seed = extras.precision.seed
            save_fit_report(report, self.findings, self.sections, options, failed, seed, self._kind)
        if model:
            from likeliest.io.models import save

            save(self.result.best if isinstance(self.result, Ranking) else self.result, model)

    def _figure(self, path: Any) -> "Figure":
        from likeliest.fitting.plots.figures import groups_figure

        options = self._plot_options()
        if None in self.fits:
            kind = self._kind or ("quantiles" if self._has_covariates else "diagnostics")
            return self.fits[None].plot(self.extras.truth, kind, path, **options)
        return groups_figure(self.fits, None, self._kind, path, None, **options)

    @property
    def _kind(self) -> str | None:
        extras = self.extras
        in_years = extras.questions.return_period and not (extras.peaks and None not in self.fits)
        return extras.kind or ("return_level" if in_years and not self._has_covariates else None)

    @property
    def _has_covariates(self) -> bool:
        return any(hasattr(fit, "covariates") for fit in self.fits.values())

    def _plot_options(self) -> dict[str, Any]:
        questions, peaks = self.extras.questions, self.extras.peaks
        per_year = questions.per_year or (1 if questions.return_period else None)
        if per_year and peaks:  # groups differ in their rates of peaks, so share no axis of years
            per_year = per_year * peaks.share(None) if None in self.fits else None
        options: dict[str, Any] = {"level": self.extras.precision.level, "per_year": per_year}
        if self.extras.at and self._kind:
            from likeliest.cli.fit_covariates import points
            from likeliest.fitting.plots.regression import CURVE_KINDS

            if self._kind in CURVE_KINDS:
                rows = list(points(self.extras.at, next(iter(self.fits.values()))))
                values = {name: list(dict.fromkeys(row[name] for row in rows)) for name in rows[0]}
                options["at"] = {name: it if it[1:] else it[0] for name, it in values.items()}
        return options

    def _add_groups(self, results: Fits | dict[Any, Ranking], for_report: bool) -> None:
        failures = _failures(results)
        self._add({group: results[group] for group in results if group not in failures}, for_report)
        if not self.findings:
            first = next((f"The first: {why}" for why in failures.values()), "No row has one.")
            raise FitError(f"No group could be fitted. {first}")
        self.records += [{"group": group, "error": why} for group, why in failures.items()]
        if isinstance(results, Fits):
            overview = results.summary(most=None)
        else:
            overview = _best_of_each_group(self.fits, failures)
        details, self.sections = self.sections, [("Groups", overview)]
        self._add_intervals()
        self.sections += details

    def _add(self, results: dict[Any, Fit | Ranking], for_report: bool) -> None:
        """All groups are asked each question together, so that they can be solved as one batch."""
        for group, result in results.items():
            self.findings[group] = (
                Finding(result.best, result) if isinstance(result, Ranking) else Finding(result)
            )
        by_fit = {found.fit: found for found in self.findings.values()}
        wanted = [fit for fit in by_fit if self._wants_parameters(fit, for_report)]
        for fit, estimate in fit_intervals.parameters(wanted, self.extras.precision):
            by_fit[fit].parameters.append(estimate)
        peaks = self.extras.peaks  # with which each group has its own questions
        for groups in fit_intervals.grouped(results, lambda group: peaks and group).values():
            for fit, estimate in self._answers(groups):
                by_fit[fit].answers.append(estimate)
        for group in tracked(results, "groups"):
            self._describe(group, for_report)

    def _wants_parameters(self, fit: Fit, for_report: bool) -> bool:
        precision, questions = self.extras.precision, self.extras.questions
        if precision.method and not (fit.se or questions):
            raise ValueError(f"This {fit.family} fit has no parameter to give an interval for.")
        unasked = for_report and _all_single(fit) and fit.n <= _MOST_ROWS_FOR_INTERVALS
        one_sided = precision.side != "both" and not questions
        return bool(precision.method or unasked or one_sided or self._shows_posterior(fit))

    def _shows_posterior(self, fit: Fit) -> bool:
        # Integrating a posterior is slow beside a fit, so many groups have it only on request.
        quick = None in self.findings or fit.inference.exact_posterior
        return bool(quick and _all_single(fit) and has_posterior(fit))

    def _answers(self, groups: list[Any]) -> Iterator[tuple[Fit, Estimate]]:
        """For groups that have the same questions."""
        extras, fits = self.extras, [self.findings[group].fit for group in groups]
        answers = partial(
            fit_intervals.answers, fits, precision=extras.precision, seen_too=extras.peaks is None
        )
        if not extras.at:
            yield from answers(extras.asked(groups[0]))
            return
        from likeliest.cli.fit_covariates import points

        for point in points(extras.at, fits[0]):
            asked = extras.asked(groups[0], point)
            # The median count of one unit or one trial says nothing.
            trials = fits[0].distribution.model.per_row.get("n")
            one = {trials: 1.0} if trials and trials not in point and not asked else {}
            binary = fits[0].distribution.discrete and fits[0].distribution.support.high == 1
            usual = extras.usual()[
                : 1 if one or binary or fit_intervals.per_unit(fits[0], point) else 2
            ]
            yield from answers(asked or usual, at=point | one)

    def _describe(self, group: Any, for_report: bool) -> None:
        found = self.findings[group]
        fit = found.fit
        record = _record(group, fit)
        self.records.append(record)
        if found.ranking is not None:
            record["ranking"] = found.ranking.rows()
            if group is None:
                self.sections.append(("Ranking", found.ranking.summary()))
        where = "" if group is None else f" of group {group_name(group)}"
        if group is None or self.extras.truth:
            self.sections.append((f"Estimates{where}", fit.summary(self.extras.truth)))
        if peaks := self.extras.peaks:
            record |= {"threshold": peaks.threshold, "share_above": peaks.share(group)}
            fit.share_above = peaks.regressions.get(group, peaks.share(group))
            found.peaks = peaks.in_words(group, where, self.extras.questions.per_year)
            self.sections.append((f"Peaks{where}", Page.of(found.peaks)))
        if self._shows_posterior(fit):
            self._add_posterior(fit, record, where)
        if estimates := found.parameters + found.answers:
            record["intervals"] = {each.key: each.record() for each in estimates}
            if group is None:
                self._add_intervals()
        if self.extras.test or (for_report and group is None and fit.n_params <= _MOST_PARAMETERS):
            self._add_tests(found, record, where)

    def _add_intervals(self) -> None:
        found = {key: (it.fit, it.parameters + it.answers) for key, it in self.findings.items()}
        if any(estimates for _, estimates in found.values()):
            self.sections.append(("Intervals", fit_intervals.page(found, self.extras.precision)))

    def _add_posterior(self, fit: Fit, record: dict[str, Any], where: str) -> None:
        posterior, draws = fit.inference.posterior, fit.inference.importance_sample
        found: dict[str, Any] = {"exact": draws is None}
        if draws is None:
            laws = {",".join(np.atleast_1d(key)): law for key, law in fit.posterior.items()}
            found["distribution"] = {
                key: {"family": it.name} | it.params for key, it in laws.items()
            }
            listed = ", ".join(f"{key} ~ {law!r}" for key, law in laws.items())
            words = listed if where else "exact"  # a single fit's summary has listed it
        else:
            found["effective_draws"] = round(draws.effective_size)
            words = f"by importance sampling, worth {found['effective_draws']:,} independent draws"
        if posterior is not None and posterior.log_evidence is not None:
            found["log_evidence"] = posterior.log_evidence
            words += f"; log evidence {posterior.log_evidence:.3f}"
        record["posterior"] = found
        self.sections.append((f"Posterior{where}", Page.of(f"Posterior{where}: {words}.")))

    def _add_tests(self, finding: Finding, record: dict[str, Any], where: str) -> None:
        heading = f"Goodness of fit{where}"
        try:
            tests = finding.run_tests(self.extras.precision.seed)
        except ValueError as problem:  # the fit itself still stands
            if self.extras.test:
                record["goodness_of_fit_error"] = str(problem)
                self.sections.append((heading, Page.of(f"{heading}: not tested", str(problem))))
            return
        record["goodness_of_fit"] = {name: vars(each) for name, each in tests.items()}
        self.sections.append((heading, Page.of(heading, *tests.parts())))


def _all_single(fit: Fit) -> bool:
    return all(isinstance(se, float) for se in fit.se.values())


def _record(group: Any, fit: Fit) -> dict[str, Any]:
    record = {} if group is None else {"group": group}
    record |= {name: getattr(fit, name) for name in _RECORDED}
    record |= {name: value for name, (value, _) in fit.derived.items()}
    if fit.data.censored:
        record["censored"] = fit.data.censored
    if fit.data.truncation != (None, None):
        record["truncation"] = fit.data.truncation
    if fit.log_posterior is not None:
        record["log_posterior"] = fit.log_posterior
    return record


def _failures(results: Fits | dict[Any, Ranking]) -> dict[Any, str]:
    """Why each group that has no fit has none."""
    if isinstance(results, Fits):
        return results.failures
    return {
        group: " ".join(ranking.failures.values())
        for group, ranking in results.items()
        if not ranking.fits
    }


def _best_of_each_group(fits: dict[Any, Fit], failures: dict[Any, str]) -> Page:
    rows = []
    for group, fit in fits.items():
        estimates = ", ".join(f"{name} {shown(value)}" for name, value in fit.params.items())
        rows.append([group_name(group), fit.n, fit.family, fit.aic, estimates])
    reasons = [f"{group_name(group)}: {why}" for group, why in failures.items()]
    return Page.of(Table(["group", "n", "best family", "aic", "estimates"], rows), *reasons)
