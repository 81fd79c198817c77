"""The Bernoulli family."""

from likeliest._numerics.arrays import Real
from likeliest.distributions.base import Numbers
from likeliest.distributions.domains import PROBABILITY, Domain
from likeliest.distributions.families.binomial import Trials
from likeliest.distributions.family import parameter


class Bernoulli(Trials):
    """The Bernoulli distribution: P(1) = p and P(0) = 1 - p.

    The outcome of one trial. The mean is p and the variance p (1 - p).

    Parameters
    ----------
    p : float or array_like
        The probability of a 1, from 0 to 1.

    Examples
    --------
    >>> Bernoulli(p=0.25).pdf(0).item()
    0.75
    """

    p: Numbers = parameter(PROBABILITY)

    support = Domain(0, 1, closed=(True, True), whole=True)
    _advice = "For other labels, choose categorical."

    def _trials(self) -> tuple[Real, Real]:
        return 1.0, self.p
