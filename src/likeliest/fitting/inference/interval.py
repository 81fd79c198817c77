"""The two ends of an interval, with the method that found them."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from likeliest._numerics.arrays import Real
from likeliest.distributions.domains import Domain
from likeliest.errors import unknown
from likeliest.wording import shown

Side = Literal["both", "lower", "upper"]


@dataclass(frozen=True)
class Confidence:
    """The level of an interval, and which of its ends are wanted."""

    level: float
    side: Side = "both"

    def __post_init__(self) -> None:
        if self.side not in ("both", "lower", "upper"):
            raise unknown("side", self.side, ["both", "lower", "upper"])
        least = 0 if self.side == "both" else 0.5
        if np.ndim(self.level) or not least < self.level < 1:
            raise ValueError(
                f"The level must be one number between {least} and 1, not {self.level}."
            )

    @property
    def tail(self) -> float:
        """The probability that is left beyond each wanted end."""
        return (1 - self.level) / (2 if self.side == "both" else 1)


class Interval(tuple[Any, Any]):
    """A pair `(low, high)` that also says how it was made.

    Attributes
    ----------
    low, high : float, array or dict
        The ends, in the form of the quantity itself.
    level : float
        The probability with which the method covers the true value.
    method : str
        Such as "profile", "exact", "wald", "bootstrap" or "importance sampling".
    side : {"both", "lower", "upper"}
        Which bound was asked for. Any other end is that of the quantity's domain.
    effective_draws : float or None
        Of importance sampling, the number of independent draws that would be as precise.
    """

    level: float
    method: str
    side: Side = "both"
    effective_draws: float | None = None

    def __new__(cls, low: Any, high: Any, level: float, method: str) -> Self:
        made = super().__new__(cls, (low, high))
        made.level, made.method = level, method
        return made

    @property
    def low(self) -> Any:
        """The lower end."""
        return self[0]

    @property
    def high(self) -> Any:
        """The upper end."""
        return self[1]

    def _within(self, domain: Domain, side: Side) -> Self:
        """The same interval, with the domain's end for one that is unwanted or unbounded."""

        def cut(end: Any, outwards: int, unwanted: bool, edge: Real) -> Any:
            if isinstance(end, dict):
                return {key: cut(value, outwards, unwanted, edge) for key, value in end.items()}
            value = np.where(unwanted | (end == outwards * np.inf), edge, end)
            return value if value.ndim else float(value)

        low = cut(self.low, -1, side == "upper", domain.low)
        high = cut(self.high, 1, side == "lower", domain.high)
        made = self._with_ends(low, high)
        made.side = side
        return made

    def _with_ends(self, low: Any, high: Any) -> Self:
        """Other ends that were made in the same way, such as those of one element."""
        made = type(self)(low, high, self.level, self.method)
        vars(made).update(vars(self))
        return made

    def __getnewargs__(self) -> tuple[Any, ...]:
        return *self, self.level, self.method

    def __repr__(self) -> str:
        low, high = (shown(end) if isinstance(end, float) else repr(end) for end in self)
        return f"{100 * self.level:g}% {self.method} interval ({low}, {high})"
