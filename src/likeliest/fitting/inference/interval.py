"""The two ends of an interval, with the method that found them."""

from typing import Any, Self

from likeliest.wording import shown


class Interval(tuple[Any, Any]):
    """A pair `(low, high)` that also says how it was made.

    Attributes
    ----------
    low, high : float, array or dict
        The ends, in the form of the quantity itself.
    level : float
        The probability with which the method covers the true value.
    method : str
        Such as "profile", "exact", "wald" or "bootstrap".
    """

    level: float
    method: str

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

    def __getnewargs__(self) -> tuple[Any, ...]:
        return *self, self.level, self.method

    def __repr__(self) -> str:
        low, high = (shown(end) if isinstance(end, float) else repr(end) for end in self)
        return f"{100 * self.level:g}% {self.method} interval ({low}, {high})"
