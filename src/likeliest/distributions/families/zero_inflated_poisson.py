"""The zero-inflated Poisson family."""

from typing import ClassVar

from likeliest.distributions.atoms import ZeroInflated
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import NON_NEGATIVE, SHARE
from likeliest.distributions.families.poisson import Poisson
from likeliest.distributions.family import parameter


class ZeroInflatedPoisson(ZeroInflated):
    """The zero-inflated Poisson distribution: P(k) = zero_prob [k = 0] + (1 - zero_prob) Q(k).

    Here Q is the Poisson mass, which gives zeros of its own (Lambert, 1992). The mean is (1 -
    zero_prob) rate.

    Parameters
    ----------
    zero_prob : float or array_like
        The share of extra zeros, from 0 up to but not including 1.
    rate : float or array_like
        The mean of the Poisson part, 0 or more.

    Examples
    --------
    >>> ZeroInflatedPoisson(zero_prob=0.25, rate=4).mean.item()
    3.0
    """

    zero_prob: Numbers = parameter(SHARE, limit="Poisson")
    rate: Numbers = parameter(NON_NEGATIVE)

    special_cases: ClassVar = {Poisson: lambda rate: {"zero_prob": 0, "rate": rate}}
    _base_family = Poisson
