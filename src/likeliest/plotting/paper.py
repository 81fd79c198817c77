"""Probability paper: axes on which a family's cdf is a straight line."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter, Locator, NullLocator
from scipy import special

from likeliest._numerics.arrays import Floats


class Paper(NamedTuple):
    """A scale of probability, its inverse, and whether the values stand on a log axis."""

    forward: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    log: bool


PAPERS = {
    "weibull": Paper(lambda p: np.log(-np.log1p(-p)), lambda z: -np.expm1(-np.exp(z)), True),
    "lognormal": Paper(special.ndtri, special.ndtr, True),
    "normal": Paper(special.ndtri, special.ndtr, False),
    "gumbel": Paper(lambda p: -np.log(-np.log(p)), lambda z: np.exp(-np.exp(-z)), False),
}

_TAIL = [0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6, 0.05, 0.2, 0.02, 0.3, 0.005, 0.002]
_TICKS = [0.5, *(tick for p in _TAIL for tick in (p, 1 - p))]  # in order of preference


def straightest(levels: Floats, quantiles: Floats, positive: bool) -> str:
    """The paper on which these quantiles of a distribution lie nearest to a line."""

    def correlation(name: str) -> float:
        paper = PAPERS[name]
        x = np.log(quantiles) if paper.log else quantiles
        drawn = np.isfinite(x)
        if drawn.sum() < 3:
            return 0
        return float(np.nan_to_num(np.corrcoef(x[drawn], paper.forward(levels[drawn]))[0, 1]))

    return max((name for name in PAPERS if positive or not PAPERS[name].log), key=correlation)


def rule(panel: Any, paper: Paper, low: float, high: float) -> None:
    """Make the panel a sheet of this paper, for probabilities from `low` to `high`."""

    def forward(p: Floats) -> Floats:
        return paper.forward(np.clip(p, 1e-15, 1 - 1e-15))

    panel.set_yscale("function", functions=(forward, paper.inverse))
    panel.set_ylim(low, high)
    panel.yaxis.set_major_locator(_Percentages(forward))
    panel.yaxis.set_minor_locator(NullLocator())
    panel.yaxis.set_major_formatter(FuncFormatter(lambda p, _: f"{100 * p:.6g}%"))
    panel.grid(which="both", color="0.92")


class _Percentages(Locator):
    """As many of the usual ticks as have room."""

    def __init__(self, forward: Callable[[Floats], Floats]) -> None:
        self._forward = forward

    def __call__(self) -> list[float]:
        assert self.axis is not None
        low, high = self._forward(np.array(self.axis.get_view_interval()))
        kept: dict[float, float] = {}
        for tick, at in zip(_TICKS, self._forward(np.array(_TICKS)), strict=True):
            if all(abs(at - other) > abs(high - low) / 16 for other in kept.values()):
                kept[tick] = at
        return sorted(kept)
