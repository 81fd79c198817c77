"""`exact_bound`: what a test with no failures shows, where there is no estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likeliest._data.observations import Censored, bind
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.family import Family
from likeliest.errors import FitError
from likeliest.fitting.inference.interval import Confidence
from likeliest.fitting.likelihood.objective import SampleObjective
from likeliest.fitting.options import FitOptions, checked_fixed
from likeliest.fitting.search.diagnosis import bad_data
from likeliest.fitting.search.one_sided import bounding_params


def exact_bound(
    x: Censored,
    family: str | type[Family],
    *,
    fixed: Mapping[str, float] | None = None,
    level: float = 0.95,
    weights: ArrayLike | str | None = None,
    truncation: tuple[Any, Any] | None = None,
    table: Any = None,
) -> Family:
    """The distribution at the exact confidence bound, for data that are all censored on one side.

    With no failures the likelihood has no maximum, but it still rules out short lives. Under this
    distribution, the chance that every unit survives is ``1 - level`` (Nelson, 1985). Its
    quantiles, mean and survival probabilities are lower bounds at that level. If all values are
    non-detects, they are upper bounds.

    Parameters
    ----------
    x : Censored
        Values that are all right-censored, or all left-censored.
    family : str or type
        A family of one variable.
    fixed : dict, optional
        The values of all its parameters but one, such as a Weibull's shape.
    level : float, default 0.95
        The confidence level of the one-sided bound.
    weights, truncation, table : optional
        As in `fit`.

    Returns
    -------
    Family
        The distribution at the bound.

    Examples
    --------
    >>> import likeliest as lk
    >>> survivors = lk.right_censored([1000] * 30, 0)
    >>> bound = lk.exact_bound(survivors, "weibull", fixed={"shape": 2})
    >>> round(bound.quantile(0.1))  # 90% of units outlast this, with 95% confidence
    1027
    """
    kind, tail = family_named(family), Confidence(level, "lower").tail
    held = checked_fixed(kind, fixed)
    options = FitOptions(*bind(x, weights, truncation, None, table))
    sample = options.sample(kind._support_given(held))
    objective = SampleObjective(family=kind, fixed=held, sample=sample)
    prefix = f"Cannot bound {kind.name} by {options.data_spec.subject}: "
    if reason := bad_data(objective, 0):
        raise FitError(prefix + reason)
    if len(objective.free) != 1:
        raise ValueError(f"{prefix}fix all but one of {', '.join(kind.parameters())}.")
    with np.errstate(all="ignore"):
        params = bounding_params(objective, 0, tail)
    if params is None:
        raise FitError(
            f"{prefix}the values must all be censored on one side, and their probability must rise "
            f"or fall with {objective.free[0]}. If some value was seen, use fit and its interval."
        )
    bound: Family = kind(**params)
    return bound
