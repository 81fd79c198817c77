"""`likeliest fit`: fit one family to a column, or rank the families that suit it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likeliest._progress import progress
from likeliest.cli import options as o
from likeliest.cli.options import option
from likeliest.cli.terminal import say

if TYPE_CHECKING:
    from likeliest.io.tables import Dialect

EXAMPLE = (
    "Example: likeliest fit lifetimes.csv --column hours --event failed --family weibull "
    "--quantile 0.1"
)


@o.reads_tables
def fit(
    dialect: "Dialect",
    file: o.File,
    column: Annotated[
        list[str] | None,
        option(
            "COLUMN", "The values; <0.5 and >100 are censored. Repeat it for several variables."
        ),
    ] = None,
    family: Annotated[
        list[str] | None,
        option(
            "NAME", "A family, kde or histogram. Repeat it, or say counts or continuous, to rank."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, option("COLUMN", "Fit each group. Repeat it for every combination.")
    ] = None,
    weights: o.Weights = None,
    event: Annotated[
        str | None,
        option("COLUMN", "1 or failed where the value is exact, 0 or censored for a lower bound."),
    ] = None,
    event_value: Annotated[
        list[str] | None,
        option("MARK", "What marks a failure in --event, or a 1 of a Bernoulli. Repeats."),
    ] = None,
    blank_event: Annotated[
        str | None, option("MEANING", "What a blank in --event is: censored or missing.")
    ] = None,
    detected: Annotated[
        str | None,
        option("COLUMN", "Flags such as ND or U, where a value is a detection limit."),
    ] = None,
    nondetect_value: Annotated[
        list[str] | None, option("MARK", "What marks a non-detect in --detected. Repeats.")
    ] = None,
    upper: Annotated[
        str | None,
        option("COLUMN", "Upper ends, with --column the lower ends. Empty is unbounded."),
    ] = None,
    truncate_below: Annotated[
        str | None, option("X", "A number or column below which nothing could be seen.")
    ] = None,
    truncate_above: Annotated[str | None, option("X", "Likewise, above.")] = None,
    threshold: Annotated[
        float | None, option("X", "Fit the peaks over it, by default as generalized Pareto.")
    ] = None,
    covariates: Annotated[
        list[str] | None,
        option("FORMULA", "Such as 'load + C(supplier)', or 'shape=supplier'. Repeats."),
    ] = None,
    exposure: Annotated[
        str | None, option("COLUMN", "What each row's count is in proportion to.")
    ] = None,
    fixed: Annotated[
        list[str] | None,
        option("NAME=X", "Hold a parameter at a number, or at a column's. Repeats."),
    ] = None,
    prior: Annotated[
        list[str] | None,
        option("NAME=DIST", "Such as 'rate=gamma(shape=20, rate=10)'. Repeats."),
    ] = None,
    start: Annotated[list[str] | None, option("NAME=X", "Begin the search here. Repeats.")] = None,
    method: Annotated[
        str, option("NAME", "auto, closed_form, newton, gradient, em or annealing.")
    ] = "auto",
    components: Annotated[
        str | None,
        option("K", "Fit a mixture of K, or choose by BIC in a range such as 1-4."),
    ] = None,
    covariance: Annotated[
        str, option("FORM", "Of a normal mixture: full, shared, diagonal or spherical.")
    ] = "full",
    bandwidth: Annotated[
        str, option("H", "Of a kde: a number, scott, silverman, plugin or cv.")
    ] = "scott",
    criterion: Annotated[str, option("NAME", "Rank by aic, aicc or bic.")] = "aic",
    quantile: Annotated[list[float] | None, option("P", "This quantile. Repeats.")] = None,
    return_period: Annotated[
        list[float] | None, option("YEARS", "The level exceeded once in this time. Repeats.")
    ] = None,
    per_year: Annotated[
        float | None, option("N", "Rows in a year, for return periods. Default: 1.")
    ] = None,
    exceeding: Annotated[
        list[float] | None, option("X", "The chance of exceeding, or surviving, X. Repeats.")
    ] = None,
    hazard: Annotated[list[float] | None, option("X", "The hazard at X. Repeats.")] = None,
    mean: Annotated[bool, typer.Option("--mean", help="The mean.")] = False,
    median: Annotated[bool, typer.Option("--median", help="The median.")] = False,
    limited_mean: Annotated[
        list[float] | None, option("X", "The mean with values capped at X. Repeats.")
    ] = None,
    tail_mean: Annotated[
        list[float] | None, option("P", "The mean above this quantile. Repeats.")
    ] = None,
    above: Annotated[
        float | None, option("X", "Give all these for values above X, such as an age reached.")
    ] = None,
    at: Annotated[
        list[str] | None, option("NAME=X", "Give them at this value of a covariate. Repeats.")
    ] = None,
    intervals: Annotated[
        str | None, option("METHOD", "For parameters too: profile, wald, bootstrap or credible.")
    ] = None,
    level: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    side: Annotated[str, option("SIDE", "lower or upper, for one-sided bounds.")] = "both",
    bound: Annotated[
        bool,
        typer.Option("--bound", help="With no failures: exact bounds, and no fit."),
    ] = False,
    test: Annotated[bool, typer.Option("--test", help="Test the goodness of fit.")] = False,
    truth: Annotated[
        list[str] | None, option("NAME=X", "A true value to compare with. Repeats.")
    ] = None,
    output: Annotated[Path | None, option("MODEL", "Save the fit, for likeliest.load.")] = None,
    plot: o.Plot = None,
    kind: Annotated[
        str | None,
        option("NAME", "Of the plot, such as probability, survival, return_level or thresholds."),
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit a distribution to a column. With no --family, rank those that suit it."""
    from likeliest.cli import fit_input, fit_output
    from likeliest.cli.detects import Detects
    from likeliest.cli.events import Events
    from likeliest.cli.fit_intervals import Precision
    from likeliest.cli.fit_questions import Questions, check_probability
    from likeliest.cli.peaks import Peaks

    def numbers(given: list[str] | None, flag: str) -> dict[str, float] | None:
        return {name: o.number(text, flag) for name, text in o.pairs(given, flag).items()} or None

    o.check_outputs([file], output, plot, report)
    if threshold is not None and not family:
        family = ["generalized_pareto"]
    families = fit_input.families(
        family or [], components, covariance, bandwidth, len(column or ())
    )
    held, predictors = fit_input.fixed_values(o.pairs(fixed, "--fixed")), None
    per_row = [each for each in held.values() if isinstance(each, str)]
    if covariates or exposure or per_row:
        from likeliest.cli.fit_covariates import Predictors

        predictors = Predictors(covariates or [], exposure, per_row)
    settings = {
        "fixed": held or None,
        "start": numbers(start, "--start"),
        "prior": fit_input.priors(o.pairs(prior, "--prior")),
        "method": method,
        "seed": seed,
    }
    for is_given, needed, flags in [
        (
            blank_event or (event_value and not fit_input.is_bernoulli(families)),
            event,
            "--event-value and --blank-event go with --event",
        ),
        (nondetect_value, detected, "--nondetect-value goes with --detected"),
        (at, predictors, "--at goes with --covariates"),
        (kind, plot or report, "--kind goes with --plot or --report"),
    ]:
        if is_given and not needed:
            raise ValueError(f"{flags}.")
    roles = fit_input.Roles(
        values=column or [],
        by=list(dict.fromkeys(by or [])),
        weights=weights,
        event=Events(event, event_value or [], blank_event) if event else None,
        detects=Detects(detected, nondetect_value or []) if detected else None,
        upper=upper,
        truncation=(truncate_below, truncate_above),
        peaks=None if threshold is None else Peaks(threshold),
        predictors=predictors,
        successes=event_value or [],
    )
    check_probability(level, "--level")
    questions = Questions(
        quantile=list(dict.fromkeys([*(quantile or ()), *([0.5] if median else ())])),
        return_period=return_period or [],
        tail_mean=tail_mean or [],
        exceeding=exceeding or [],
        hazard=hazard or [],
        limited_mean=limited_mean or [],
        mean=mean,
        above=above,
        per_year=per_year,
    )
    precision = Precision(intervals, level, side, seed)
    extras = fit_output.Extras(
        questions, precision, test, numbers(truth, "--truth"), kind, roles.peaks, at or []
    )
    with fit_input.opened(file, dialect, roles, families, scheduler, say) as (arguments, families):
        if bound or kind == "thresholds":
            from likeliest.cli.fit_without_estimate import save_thresholds, show_bounds

            if output or report or test or (bound and plot):
                raise ValueError("That gives no fit, so there is none to save, draw or test.")
            if bound:
                return show_bounds(arguments | settings, families, extras, as_json)
            return save_thresholds(arguments, plot, level)
        with progress("Fitting"):
            result = fit_input.run(arguments | settings, families, criterion)
            outcome = fit_output.Outcome.of(result, extras, for_report=report is not None)
        if predictors:
            for each in outcome.fits.values():
                each.units = predictors.units
        outcome.save(output, plot, report)
    return outcome.show(as_json)
