"""What every distribution is: an immutable value with parameters, a density and a sampler."""

import dataclasses
import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._stored import Stored
from likeliest.distributions.domains import REAL, Domain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from likeliest.plotting.canvas import PlotAxes, PlotPath

Numbers = float | Floats  # one number, or an array that broadcasts
SpecialCases = Mapping[type["Distribution"], Callable[..., Mapping[str, Real]]]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Distribution(Stored, ABC):
    """A probability distribution: an immutable value with parameters, a density and a sampler.

    This is the base of every family, mixture and kernel density. A subclass declares its parameters
    as annotated fields, and is made a frozen dataclass. To define a family of your own, subclass
    `Family`.

    Attributes
    ----------
    name : str
        What `fit`, the command and model files call it.
    discrete : bool
        Whether `pdf` is a mass.
    special_cases : dict
        Hook: the families that this one contains, each with a function from its parameters to this
        one's. `likelihood_ratio_test` reads it.

    Examples
    --------
    >>> from likeliest import Gamma
    >>> it = Gamma(shape=2, rate=0.5)
    >>> it.name, float(it.mean), it.sample(3, seed=1).shape
    ('gamma', 4.0, (3,))
    """

    name: ClassVar[str]
    discrete: ClassVar[bool] = False
    special_cases: ClassVar[SpecialCases] = {}
    _circular: ClassVar[bool] = False  # whether values are angles, the same after each turn

    def __init_subclass__(cls) -> None:
        for name in {"mean", "variance", "median", "hazard"} & (
            inspect.get_annotations(cls).keys() - vars(cls)
        ):
            setattr(cls, name, dataclasses.field())  # or the property would be its default
        dataclasses.dataclass(cls, frozen=True, eq=False, repr=False)
        cls._state_keys = tuple(each.name for each in dataclasses.fields(cls))  # type: ignore[arg-type]
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def _unchecked(cls, params: Mapping[str, Any]) -> Self:
        """An instance whose parameters are taken on trust. They may be jets."""
        made = object.__new__(cls)
        vars(made).update(params)
        return made

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, by name."""
        return self._to_state()

    def _to_state(self) -> dict[str, Any]:
        return {key: vars(self)[key] for key in self._state_keys}

    def _parameter(self, name: str) -> Real:
        """A parameter or an alias. A parameter called `mean` need not be the attribute's value."""
        return vars(self)[name] if name in vars(self) else getattr(self, name)

    def _parameter_domain(self, name: str) -> Domain:
        """Where a parameter may lie."""
        return REAL

    @abstractmethod
    def logpdf(self, x: Any) -> Floats:
        """The log of the density, or of the mass for counts and categories.

        Parameters
        ----------
        x : array_like
            Values, or rows of them for a distribution of several variables.

        Returns
        -------
        float or ndarray
            Minus infinity outside the support, and NaN for a missing value.
        """

    def pdf(self, x: Any) -> Floats:
        """The density, or the mass for counts and categories.

        Parameters
        ----------
        x : array_like
            Values, or rows of them for a distribution of several variables.

        Returns
        -------
        float or ndarray
            0 outside the support, and NaN for a missing value.
        """
        return np.exp(self.logpdf(x))

    @cached
    def mean(self) -> Numbers:
        """The expected value: infinite or NaN where the tails are too heavy for one."""
        return self._moment(0)

    @cached
    def variance(self) -> Numbers:
        """The variance, by coordinate if there are several."""
        return self._moment(1)

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> NDArray[Any]:
        """Independent random draws.

        Parameters
        ----------
        n : int
            How many.
        seed : int or numpy.random.Generator, optional
            The same seed gives the same draws. Without one they are fresh at each call.

        Returns
        -------
        ndarray
            The draws along the first axis, followed by `batch_shape` or by the columns.
        """
        if not isinstance(n, int | np.integer) or n < 0:
            raise ValueError(f"The number of draws must be a whole number, 0 or more, not {n!r}.")
        size = int(n), *self.batch_shape
        with np.errstate(all="ignore"):
            draws: NDArray[Any] = self.draw(np.random.default_rng(seed), size)
        return draws

    def plot(
        self, kind: str = "density", path: "PlotPath" = None, ax: "PlotAxes" = None
    ) -> "Figure":
        """Draw the distribution: a curve for each set of parameters, bars, or contours.

        Parameters
        ----------
        kind : str, default "density"
            For one variable also "cdf", "survival" or "hazard", and for several "wireframe".
        path : str or path, optional
            A .png, .svg or .pdf file to save the figure in.
        ax : matplotlib.axes.Axes, optional
            Where to draw. Distributions that share axes get colors of their own.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from likeliest.distributions.plots import distribution_figure

        return distribution_figure(self, kind, path, ax)

    def _first_marginal(self) -> "Distribution":
        """The distribution of the first column, if there are several."""
        return self

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the parameters, where arrays of them stand for many distributions."""
        return ()

    @abstractmethod
    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Any:
        """Hook: random values. Call `sample` to use it.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of randomness.
        size : tuple of int
            The shape of the result, which ends in `batch_shape`.

        Returns
        -------
        ndarray
            The draws.
        """

    @abstractmethod
    def moments(self) -> tuple[Real, Real]:
        """Hook: the mean and the variance. Read `mean` and `variance` to use it."""

    def _moment(self, which: int) -> Numbers:
        with np.errstate(all="ignore"):
            value: Numbers = frozen(self.moments()[which])
        return value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Distribution) or type(self) is not type(other):
            return False
        return all(map(_same, self.params.values(), other.params.values()))

    def __hash__(self) -> int:
        return hash((type(self), *(each for each in self.params.values() if np.isscalar(each))))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={_brief(value)}" for name, value in self.params.items())
        return f"{type(self).__name__}({listed})"


def frozen(value: Any) -> Real:
    """A private copy that cannot change: a float, or a read-only array of floats."""
    array = np.array(value, dtype=float)
    array.flags.writeable = False
    return array if array.ndim else np.float64(array)


def _same(a: Any, b: Any) -> bool:
    arrays = isinstance(a, np.ndarray) or isinstance(b, np.ndarray)
    return np.array_equal(a, b) if arrays else bool(a == b)


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        text = np.array2string(value, separator=", ", precision=6, threshold=24)
        return " ".join(text.split())
    return f"{value:.10g}" if isinstance(value, float) else repr(value)
