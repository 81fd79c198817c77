"""`likeliest fit`: fit one family to a column, or rank the families that suit it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likeliest.cli import options as o
from likeliest.cli.options import option
from likeliest.cli.terminal import progress, say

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
        list[str] | None, option("MARK", "What marks a failure; the rest are censored. Repeats.")
    ] = None,
    blank_event: Annotated[
        str | None, option("MEANING", "What a blank in --event is: censored or missing.")
    ] = None,
    upper: Annotated[
        str | None,
        option("COLUMN", "Upper ends, with --column the lower ends. Empty is unbounded."),
    ] = None,
    truncate_below: Annotated[
        str | None, option("X", "A number or column below which nothing could be seen.")
    ] = None,
    truncate_above: Annotated[str | None, option("X", "Likewise, above.")] = None,
    fixed: Annotated[list[str] | None, option("NAME=X", "Hold a parameter. Repeats.")] = None,
    prior: Annotated[
        list[str] | None, option("NAME=DIST", "Such as 'rate=gamma(shape=20, rate=10)'. Repeats.")
    ] = None,
    start: Annotated[list[str] | None, option("NAME=X", "Begin the search here. Repeats.")] = None,
    method: Annotated[
        str, option("NAME", "auto, closed_form, newton, gradient, em or annealing.")
    ] = "auto",
    components: Annotated[
        str | None, option("K", "Fit a mixture of K, or choose by BIC in a range such as 1-4.")
    ] = None,
    covariance: Annotated[
        str, option("FORM", "Of a normal mixture: full, shared, diagonal or spherical.")
    ] = "full",
    bandwidth: Annotated[
        str, option("H", "Of a kde: a number, scott, silverman, plugin or cv.")
    ] = "scott",
    criterion: Annotated[str, option("NAME", "Rank by aic, aicc or bic.")] = "aic",
    intervals: Annotated[
        str | None, option("METHOD", "Give intervals: profile, wald or bootstrap.")
    ] = None,
    quantile: Annotated[
        list[float] | None, option("P", "Give this quantile, with its interval. Repeats.")
    ] = None,
    level: Annotated[float, typer.Option(help="Of the intervals.")] = 0.95,
    test: Annotated[bool, typer.Option("--test", help="Test the goodness of fit.")] = False,
    truth: Annotated[
        list[str] | None, option("NAME=X", "A true value to compare with. Repeats.")
    ] = None,
    output: Annotated[Path | None, option("MODEL", "Save the fit, for likeliest.load.")] = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
    scheduler: o.Scheduler = None,
) -> None:
    """Fit a distribution to a column. With no --family, rank those that suit it."""
    from likeliest.cli import fit_input, fit_output
    from likeliest.cli.events import Events

    def numbers(given: list[str] | None, flag: str) -> dict[str, float] | None:
        return {name: o.number(text, flag) for name, text in o.pairs(given, flag).items()} or None

    o.check_outputs([file], output, plot, report)
    families = fit_input.families(family or [], components, covariance, bandwidth)
    settings = {
        "fixed": numbers(fixed, "--fixed"),
        "start": numbers(start, "--start"),
        "prior": fit_input.priors(o.pairs(prior, "--prior")),
        "method": method,
        "seed": seed,
    }
    if event is None and (event_value or blank_event):
        raise ValueError("--event-value and --blank-event describe a column. Name it with --event.")
    events = Events(event, event_value or [], blank_event) if event else None
    truncation = truncate_below, truncate_above
    roles = fit_input.Roles(
        column or [], list(dict.fromkeys(by or [])), weights, events, upper, truncation
    )
    true_values = numbers(truth, "--truth")
    for flag, p in [("--level", level), *(("--quantile", p) for p in quantile or ())]:
        if not 0 < p < 1:
            raise ValueError(f"{flag} takes a probability between 0 and 1, such as 0.9, not {p:g}.")
    extras = fit_output.Extras(intervals, quantile or [], level, test, true_values, seed)
    with fit_input.opened(file, dialect, roles, families, scheduler, say) as (arguments, families):
        with progress("Fitting"):
            result = fit_input.run(arguments | settings, families, criterion)
            outcome = fit_output.Outcome.of(result, extras, for_report=report is not None)
        outcome.save(output, plot, report)
    outcome.show(as_json)
