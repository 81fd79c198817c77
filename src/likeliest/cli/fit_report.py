"""The report of `likeliest fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from likeliest.cli.output import save_report
from likeliest.fitting.plots.figures import groups_figure
from likeliest.fitting.result import Fit
from likeliest.plotting.canvas import Canvas
from likeliest.wording import Page

MOST_PICTURED = 12
_MOST_ROWS_FOR_PROFILES = 100_000
_MOST_PROFILES = 3


def save_fit_report(
    path: Path, fits: Mapping[Any, Fit], sections: list[tuple[str, Page]], truth: Any
) -> None:
    """`fits` are by group, or under None if there are no groups."""
    if (only := fits.get(None)) is None:
        pictures = [("Diagnostics", groups_figure(fits, MOST_PICTURED, Canvas(pyplot=False)))]
    else:
        pictures = [("Diagnostics", only.plot(truth, "diagnostics"))]
        if _is_quick_to_profile(only):
            pictures.append(("Profile likelihood", only.plot(truth, "profile")))
    subject, _, _ = next(iter(fits.values())).subject.partition(", group ")
    save_report(path, f"Fit to {subject}", [*sections, *pictures])


def _is_quick_to_profile(fit: Fit) -> bool:
    small = 0 < fit.n_params <= _MOST_PROFILES and fit.n <= _MOST_ROWS_FOR_PROFILES
    return small and "profile" in fit.interval_methods
