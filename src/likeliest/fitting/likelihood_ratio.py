"""The likelihood-ratio test of one fit against another that contains it."""

import numpy as np
from scipy import special

from likeliest.distributions.catalogue import FAMILIES
from likeliest.fitting.result import Fit
from likeliest.inference.goodness import Significance

# Pairs of a special case and the family that contains it.
_INSIDE = {
    ("exponential", "gamma"), ("exponential", "weibull"), ("exponential", "generalized_pareto"),
    ("rayleigh", "weibull"), ("gumbel", "gev"), ("cauchy", "student_t"),
    ("geometric", "negative_binomial"), ("pareto", "generalized_pareto"),
}  # fmt: skip
_ON_THE_EDGE = {
    ("normal", "student_t"), ("multivariate_normal", "multivariate_t"),
    ("poisson", "negative_binomial"), ("poisson", "zero_inflated_poisson"),
}  # fmt: skip


def likelihood_ratio_test(simple: Fit, full: Fit) -> Significance:
    """Test a fit against one that contains it as a special case, on the same data.

    If the special case lies on the edge of the larger family, as the Poisson does in the negative
    binomial, the null distribution is an even mixture of two chi-squares.
    """
    simple, full = sorted((simple, full), key=lambda fit: fit.free)
    extra = full.free - simple.free
    statistic = 2 * (full.loglik - simple.loglik)
    if simple.log_prior is not None or full.log_prior is not None:
        raise ValueError("A likelihood-ratio test takes fits without priors.")
    if simple.n != full.n or not simple.data.matches(full.data):
        raise ValueError("The two fits are to different data.")
    full_is_worse = statistic < -1e-6 * (1 + abs(full.loglik))
    if not extra > 0 or not _may_be_nested(simple.family, full.family) or full_is_worse:
        raise ValueError(
            f"This {simple.family} fit is not a regular special case of this {full.family} fit. "
            "Compare them by AIC."
        )
    held = {
        name: value
        for name, value in simple.params.items()
        if name in full.se and name not in simple.se
    }
    if held.keys() & set(full.irregular):
        raise ValueError(
            "The test does not hold for an end of the support. Use its profile interval."
        )
    p_value = special.chdtrc(extra, max(statistic, 0))
    on_the_edge = (
        (simple.family, full.family) in _ON_THE_EDGE
        or np.inf in held.values()
        or held.get("zero_prob") == 0
    )
    if on_the_edge and statistic > 1e-9:
        with_one_fewer = special.chdtrc(extra - 1, statistic) if extra > 1 else 0
        p_value = (p_value + with_one_fewer) / 2
    return Significance(max(statistic, 0.0), float(p_value))


def _may_be_nested(simple: str, full: str) -> bool:
    """Users' own families and likelihoods are taken on trust."""
    pair = simple, full
    built_in = all(name in FAMILIES or "mixture" in name for name in pair)
    return simple == full or pair in _INSIDE or pair in _ON_THE_EDGE or not built_in
