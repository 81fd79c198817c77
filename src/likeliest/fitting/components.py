"""What mixtures of one variable and of several share: starts, collapse, numbering and priors."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Mask, Real
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.univariate import Univariate
from likeliest.fitting.likelihood.priors import Prior
from likeliest.fitting.options import FitOptions


def best_first(values: Floats, solved: Mask, at_once: int = 1) -> Iterator[Integers]:
    """Which short runs to finish, a round at a time (Biernacki, Celeux and Govaert, 2003).

    `values` is their objective as [start, group], and each round is flat indices into that. The
    caller marks a group in `solved` once it has a maximum, and later rounds leave it out.
    """
    values = np.fmax(values, -np.inf)
    ranks = np.argsort(-values, axis=0, kind="stable")
    indices = ranks * len(solved) + np.arange(len(solved))
    for first in range(0, len(values), at_once):
        chosen = indices[first : first + at_once, ~solved].ravel()
        if len(chosen := chosen[values.flat[chosen] > -np.inf]):
            yield chosen


def has_collapsed(weight: Real, rows: Real, parameters: int) -> Real:
    """A component with no more rows than it can fit exactly is a spike, not a maximum to report."""
    return weight * rows < parameters + 0.5


def component_order(components: Sequence[Any]) -> Integers:
    """Like components are numbered by their medians, or by the means of their first column."""

    def place(part: Any) -> Real:
        if not isinstance(part, Univariate):
            return part.mean[0]
        # Counts often share a median, and then the mean breaks the tie.
        return part.quantile(0.5) + (1e-9 * np.nan_to_num(part.mean) if part.discrete else 0)

    return np.argsort([place(part) for part in components], axis=0, kind="stable")


def are_exchangeable(parts: Sequence[type], options: FitOptions) -> bool:
    """Whether nothing that the user gave tells the components apart, so that they may be sorted."""
    fixed = options.fixed or {}
    named = [*fixed, *Prior.keyed(options.prior)]
    on_weights = Prior.keyed(options.prior).get("weights")
    uneven = "weights" in fixed or (on_weights is not None and np.ptp(on_weights.values) > 0)
    numbered = any(re.search(r"\d", str(key)) for key in named)
    return len(set(parts)) == 1 and not (options.start or uneven or numbered)


def split_prior(given: Any, components: int) -> tuple[dict[Any, Any], Dirichlet | None]:
    """A user's `prior=`, as the priors of the components and that of their weights."""
    terms = Prior.keyed(given)
    on_weights = terms.pop("weights", None)
    suits = isinstance(on_weights, Dirichlet) and on_weights.dimension == components
    if on_weights is not None and not suits:
        raise ValueError(f"The prior of the weights must be a Dirichlet of {components}.")
    return terms, on_weights
