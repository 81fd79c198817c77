"""What `likeliest fit` gives in place of a fit: exact bounds, or the plot of thresholds."""

from pathlib import Path
from typing import Any

from likeliest.cli.fit_output import Extras
from likeliest.cli.output import print_json
from likeliest.fitting.exact_bound import exact_bound
from likeliest.fitting.thresholds import plot_thresholds
from likeliest.wording import Page, Table


def show_bounds(arguments: dict[str, Any], families: Any, extras: Extras, as_json: bool) -> None:
    """The exact one-sided bound of the free parameter, and of each quantity that was asked for."""
    if (
        not isinstance(families, list)
        or len(families) != 1
        or arguments["by"]
        or arguments["prior"]
    ):
        raise ValueError("--bound takes one --family, with no --by and no --prior.")
    settings = {name: arguments[name] for name in ("fixed", "weights", "truncation", "table")}
    level = extras.precision.level
    # A higher level moves each bound outwards, which shows the side that it is on.
    bound, wider = (
        exact_bound(arguments["x"], families[0], level=at, **settings)
        for at in (level, (1 + level) / 2)
    )
    pairs = {name: (at, wider.params[name]) for name, at in bound.params.items()}
    pairs |= {it.name: (it.function(bound), it.function(wider)) for it in extras.asked(None)}
    rows = [
        [name, "lower" if outer < at else "upper", float(at)]
        for name, (at, outer) in pairs.items()
        if at != outer or name not in bound.params
    ]
    if as_json:
        bounds = {name: {"side": side, "bound": at} for name, side, at in rows}
        print_json({"family": bound.name, "level": level, "bounds": bounds})
    else:
        title = f"Exact {100 * level:.10g}% bounds for the {bound.name} family"
        print(Page.of(title, Table(["quantity", "side", "bound"], rows)))


def save_thresholds(arguments: dict[str, Any], path: Path | None, level: float) -> None:
    """The picture from which a threshold is chosen."""
    x = arguments["x"]
    if path is None or not isinstance(x, str) or arguments["by"] or arguments["weights"]:
        raise ValueError("--kind thresholds takes --plot, and one --column of exact values alone.")
    plot_thresholds(arguments["table"].only([x]).collected()[x], path=path, level=level)
