"""What a fit works out only when it is asked for."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from likeliest._numerics.arrays import Floats
from likeliest._numerics.caching import cached
from likeliest.fitting.inference.importance import ImportanceSample
from likeliest.fitting.inference.interval import Confidence, Interval
from likeliest.fitting.inference.quantity import Quantity
from likeliest.fitting.likelihood.priors import Posterior, Prior
from likeliest.fitting.sample.description import DataDescription

if TYPE_CHECKING:
    from likeliest._data.observations import Columns
    from likeliest.fitting.inference.goodness import GoodnessOfFit


class Inference:
    """Results that are given, as those of a loaded fit are. A subclass computes them from data."""

    interval_methods: tuple[str, ...] = ("wald",)  # the first is the default

    def __init__(self, **results: Any) -> None:
        vars(self).update(results)

    @cached
    def loglik(self) -> float:
        """With all constants, and without the prior."""
        return float("nan")

    @cached
    def se(self) -> dict[str, Any]:
        """From the observed information. Fixed parameters have none."""
        return {}

    @cached
    def correlation(self) -> Floats | None:
        """Of the single numbers in `se`, in order, or None where that is not kept."""
        return None

    @cached
    def derived(self) -> Mapping[str, tuple[float, float]]:
        """Parameters that follow from the others, such as Rayleigh's theta: (estimate, se)."""
        return {}

    @cached
    def posterior(self) -> Posterior | None:
        """None without a prior."""
        return None

    @cached
    def exact_posterior(self) -> bool | None:
        """Whether `posterior` is exact, which may be known without working it out."""
        return None if self.posterior is None else self.posterior.exact

    @property
    def importance_sample(self) -> ImportanceSample | None:
        """Weighted draws from a posterior that is not exact, where there are data to weigh them."""
        return None

    @cached
    def data(self) -> DataDescription:
        """The censoring and truncation of the fitted rows."""
        return DataDescription()

    def interval(
        self, of: Quantity, asked: Confidence, method: str, replicates: int, seed: int
    ) -> Interval:
        """A profile or bootstrap interval."""
        raise needs_data(f"A {method} interval")

    def profile(self, param: str, values: Any) -> Floats:
        """The profile log-likelihood at these values of one parameter."""
        raise needs_data("A profile")

    def goodness_of_fit(self, replicates: int, seed: int) -> "GoodnessOfFit":
        """Tests of the fit."""
        raise needs_data("Goodness of fit")

    @property
    def prior(self) -> Prior | None:
        """The prior of a fit of one variable that still has its data."""
        return None

    def observations(self) -> "Columns":
        """The fitted rows, or a subsample of a stream."""
        raise needs_data("A plot over the data")


def needs_data(what: str) -> ValueError:
    """The error for something that this kind of fit cannot give."""
    return ValueError(
        f"{what} needs a fit of one numeric variable that still has its data, and this fit is not "
        "one. A saved or pickled fit keeps its results and Wald intervals, but not its data."
    )
