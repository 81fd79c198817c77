"""The Bernoulli family."""

from likeliest._numerics.arrays import Real
from likeliest.distributions.domains import PROBABILITY, Domain
from likeliest.distributions.families.binomial import Trials
from likeliest.distributions.family import parameter


class Bernoulli(Trials):
    """1 with probability p, and otherwise 0.

    >>> Bernoulli(p=0.25).pdf(0).item()
    0.75
    """

    p: Real = parameter(PROBABILITY)

    support = Domain(0, 1, closed=(True, True), whole=True)
    _advice = "For other labels, choose categorical."

    def trials(self) -> tuple[Real, Real]:
        return 1.0, self.p
