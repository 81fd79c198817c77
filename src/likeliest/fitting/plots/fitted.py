"""The part of a fit that its plots read."""

from collections.abc import Callable
from typing import Any, Protocol

from likeliest._data.observations import Columns
from likeliest.fitting.inference.base import Inference


class Fitted(Protocol):
    """`Fit` has these."""

    family: str
    subject: str
    distribution: Any
    inference: Inference
    columns: list[Any] | None
    irregular: tuple[str, ...]

    @property
    def se(self) -> dict[str, Any]: ...
    @property
    def loglik(self) -> float: ...
    @property
    def log_posterior(self) -> float | None: ...
    @property
    def interval_methods(self) -> tuple[str, ...]: ...
    @property
    def interval(self) -> Callable[..., Any]: ...
    @property
    def profile(self) -> Callable[..., Any]: ...
    @property
    def exact_posterior(self) -> bool: ...
    @property
    def posterior(self) -> Any: ...
    @property
    def posterior_sample(self) -> Callable[..., Any]: ...
    @property
    def credible_interval(self) -> Callable[..., Any]: ...
    def observations(self) -> Columns: ...
