"""The zero-inflated negative binomial family."""

from typing import ClassVar

import numpy as np

from likeliest.distributions.atoms import ZeroInflated
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import NON_NEGATIVE, SHARE, UP_TO_INFINITY
from likeliest.distributions.families.negative_binomial import NegativeBinomial
from likeliest.distributions.families.poisson import Poisson
from likeliest.distributions.families.zero_inflated_poisson import ZeroInflatedPoisson
from likeliest.distributions.family import parameter


class ZeroInflatedNegativeBinomial(ZeroInflated):
    """The zero-inflated negative binomial: P(k) = zero_prob [k = 0] + (1 - zero_prob) Q(k).

    Here Q is the negative binomial mass, which gives zeros of its own. `params["mean"]` is the mean
    of Q, and the attribute `mean` is that of all the counts.

    Parameters
    ----------
    zero_prob : float or array_like
        The share of extra zeros, from 0 up to but not including 1.
    mean : float or array_like
        The mean of the negative binomial part, 0 or more.
    size : float or array_like
        Its size, above 0. At infinity this is the zero-inflated Poisson.

    Examples
    --------
    >>> ZeroInflatedNegativeBinomial(zero_prob=0.25, mean=4, size=1).mean.item()
    3.0
    """

    zero_prob: Numbers = parameter(SHARE, limit="no extra zeros")
    mean: Numbers = parameter(NON_NEGATIVE)
    size: Numbers = parameter(UP_TO_INFINITY, limit="Poisson counts")

    special_cases: ClassVar = {
        NegativeBinomial: lambda mean, size: {"zero_prob": 0, "mean": mean, "size": size},
        Poisson: lambda rate: {"zero_prob": 0, "mean": rate, "size": np.inf},
        ZeroInflatedPoisson: lambda zero_prob, rate: {
            "zero_prob": zero_prob,
            "mean": rate,
            "size": np.inf,
        },
    }
    _base_family = NegativeBinomial
    _other_starts = ({"zero_prob": 0.0}, {"size": 0.3}, {"size": 30.0})
    _ranked_from = 120
