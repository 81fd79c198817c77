"""What `likeliest fit` prints and saves."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from likeliest.cli.output import print_json, save_report
from likeliest.errors import FitError
from likeliest.fitting.comparison import Ranking
from likeliest.fitting.groups import Fits
from likeliest.fitting.result import Fit
from likeliest.wording import Page, Table, shown

_MOST_PICTURED = 12


@dataclass(frozen=True)
class Wishes:
    """What was asked for beyond the estimates."""

    intervals: str | None
    quantiles: list[float]
    level: float
    test: bool
    truth: dict[str, float] | None
    seed: int


@dataclass
class Outcome:
    """A result as sections for people, and as records for programs."""

    result: Any
    wishes: Wishes
    fits: dict[Any, Fit] = field(default_factory=dict)  # by group; None if there are no groups
    records: list[dict[str, Any]] = field(default_factory=list)
    sections: list[tuple[str, Page]] = field(default_factory=list)

    @classmethod
    def of(cls, result: Any, wishes: Wishes, thorough: bool) -> Self:
        """Work out all that was wished for. A report adds what it can without being asked."""
        outcome = cls(result, wishes)
        if isinstance(result, Fit | Ranking):
            outcome._add(None, result, thorough)
            return outcome
        failures = (
            result.failures
            if isinstance(result, Fits)
            else {k: " ".join(v.failures.values()) for k, v in result.items() if not v.fits}
        )
        for group in (each for each in result if each not in failures):
            outcome._add(group, result[group], thorough and len(result) <= _MOST_PICTURED)
        if not outcome.fits:
            raise FitError(f"No group could be fitted. The first: {next(iter(failures.values()))}")
        outcome.records += [{"group": group, "error": why} for group, why in failures.items()]
        if isinstance(result, Fits):
            overview = result.summary(most=None)
        else:
            rows = [
                [
                    group,
                    fit.n,
                    fit.family,
                    fit.aic,
                    ", ".join(f"{k} {shown(v)}" for k, v in fit.params.items()),
                ]
                for group, fit in outcome.fits.items()
            ]
            overview = Page.of(
                Table(["group", "n", "best family", "aic", "estimates"], rows),
                *(f"{k}: {v}" for k, v in failures.items()),
            )
        outcome.sections.insert(0, ("Groups", overview))
        return outcome

    def show(self, as_json: bool) -> None:
        """Print it: for programs, one object per group."""
        if as_json:
            for record in self.records:
                print_json(record)
        else:
            print("\n\n".join(page for _, page in self.sections))

    def save(self, model: Path | None, plot: Path | None, report: Path | None) -> None:
        """Write the files that were asked for."""
        if plot or report:
            from likeliest.report.canvas import UNSHOWN
            from likeliest.report.fits import groups_figure

            only = self.fits.get(None)

            def picture(path: Any) -> Any:
                return (
                    only.plot(self.wishes.truth, "diagnostics", path)
                    if only
                    else groups_figure(self.fits, _MOST_PICTURED, path)
                )

            if plot:
                picture(plot)
            if report:
                pictures = [("Diagnostics", picture(UNSHOWN))]
                if only and hasattr(only, "profile") and 0 < only.free <= 3 and only.n <= 1e5:
                    pictures.append(
                        ("Profile likelihood", only.plot(self.wishes.truth, "profile", UNSHOWN))
                    )
                title = f"Fit to {next(iter(self.fits.values())).subject.partition(', group ')[0]}"
                save_report(report, title, [*self.sections, *pictures])
        if model:
            from likeliest.files.models import save

            save(self.result.best if isinstance(self.result, Ranking) else self.result, model)

    def _add(self, group: Any, result: Fit | Ranking, thorough: bool) -> None:
        fit = result.best if isinstance(result, Ranking) else result
        wishes = self.wishes
        self.fits[group] = fit
        names = (
            "family",
            "params",
            "se",
            "loglik",
            "n",
            "aic",
            "bic",
            "missing",
            "boundary",
            "method",
        )
        record = ({} if group is None else {"group": group}) | {
            name: getattr(fit, name) for name in names
        }
        record |= {name: value for name, (value, _) in fit.derived.items()}
        record |= {} if fit.log_posterior is None else {"log_posterior": fit.log_posterior}
        self.records.append(record)
        where = "" if group is None else f" of group {group}"
        if isinstance(result, Ranking):
            record["ranking"] = result.rows()
            self.sections += [("Ranking", result.summary())] * (group is None)
        if group is None:
            self.sections.append(("Estimates", fit.summary(wishes.truth)))

        single = [
            name for name in (*fit.se, *fit.derived) if isinstance(fit.params.get(name, 0.0), float)
        ]
        asked: list[tuple[str, Any, dict[str, Any]]] = []
        if wishes.intervals or (thorough and fit.n <= 1e6):
            asked += [
                (name, fit.params.get(name, record.get(name)), {"param": name}) for name in single
            ]
        for p in wishes.quantiles:
            if not hasattr(fit.distribution, "quantile"):
                raise ValueError(f"A {fit.family} has no quantiles.")
            asked.append((f"quantile {p:g}", fit.distribution.quantile(p), {"quantile": p}))
        rows = []
        for name, estimate, what in asked:
            settings: dict[str, Any] = {
                "level": wishes.level,
                "method": wishes.intervals,
                "seed": wishes.seed,
            }
            rows.append(
                [
                    name,
                    estimate,
                    *(
                        fit.interval(**what, **settings)
                        if hasattr(fit, "profile") or "param" in what
                        else (None, None)
                    ),
                ]
            )
        if rows:
            record["intervals"] = {
                name: dict(zip(("estimate", "low", "high"), row, strict=True))
                for name, *row in rows
            }
            how = wishes.intervals or ("profile" if hasattr(fit, "profile") else "wald")
            page = Page.of(
                f"{wishes.level:.4%}".rstrip("%0").rstrip(".") + f"% {how} intervals{where}",
                Table(["quantity", "estimate", "low", "high"], rows),
            )
            self.sections.append((f"Intervals{where}", page))
        if wishes.test or (thorough and group is None and fit.free <= 3):
            try:
                tests = fit.goodness_of_fit(seed=wishes.seed)
            except ValueError:
                if wishes.test:
                    raise
                return
            record["goodness_of_fit"] = {name: vars(each) for name, each in tests.items()}
            self.sections.append(
                (f"Goodness of fit{where}", Page.of(f"Goodness of fit{where}", *tests.parts()))
            )
