"""Numbers that carry their exact first and second derivatives through NumPy formulas.

A density is written once, as a plain formula. Given jets for parameters, the same formula
yields the score and the Hessian.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
from scipy import special

from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.differences import STEP, partial_derivatives

First = dict[int, Real]
Second = dict[tuple[int, int], Real]

ONE = 1.0  # recognized by identity, to spare a multiplication of whole arrays

_WAY_OUT = "Use NumPy's elementwise functions, or set takes_jets = False in the family."


class Jet:
    """A value with derivatives by numbered variables. An absent entry is zero.

    >>> x = Jet.variable(2.0, 0)
    >>> y = x * x * x
    >>> y.value, y.first, y.second
    (8.0, {0: 12.0}, {(0, 0): 12.0})
    """

    __slots__ = ("first", "inverse", "log", "second", "value")

    def __init__(self, value: Real, first: First, second: Second) -> None:
        self.value = value
        self.first = first
        self.second = second  # keys (i, j) have i <= j
        # 1 / (1 / u) gives u back, so formulas in 1 / df keep their derivatives at df = infinity.
        self.inverse: Jet | None = None
        self.log: Jet | None = None  # likewise, log(exp(u)) is u, which undoes a log link for free

    @classmethod
    def variable(cls, value: Real, index: int) -> "Jet":
        """The variable with this number, at this value."""
        return cls(value, {index: ONE}, {})

    def each(self, linear: Callable[[Real], Real]) -> "Jet":
        """A linear map, such as a sum over rows, of the value and of every derivative."""
        # The derivatives of exp are its value, the very same array, and need mapping only once.
        old, new = self.value, linear(self.value)
        first = {key: new if each is old else linear(each) for key, each in self.first.items()}
        if not self.second:
            return Jet(new, first, {})
        second = {key: new if each is old else linear(each) for key, each in self.second.items()}
        return Jet(new, first, second)

    def through(self, value: Real, slope: Real, curvature: Real) -> "Jet":
        """f(self), given f and its two derivatives at `self.value`."""
        if len(self.first) == 1:  # the usual case, without the general rule's loops
            ((i, inner),) = self.first.items()
            bend = _times(_times(curvature, inner), inner)
            if self.second:
                bend = bend + _times(slope, self.second[i, i])
            return Jet(value, {i: _times(slope, inner)}, {(i, i): bend})
        return chain(value, (self,), {0: slope}, {(0, 0): curvature})

    def __add__(self, other: Real) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.first, self.second)
        first = _added(self.first, other.first)
        second = _added(self.second, other.second)
        return Jet(self.value + other.value, first, second)

    def __sub__(self, other: Real) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value - other, self.first, self.second)
        first = _less(self.first, other.first)
        second = _less(self.second, other.second)
        return Jet(self.value - other.value, first, second)

    def __rsub__(self, other: Real) -> "Jet":
        return Jet(other - self.value, _less({}, self.first), _less({}, self.second))

    def __neg__(self) -> "Jet":
        return self.each(lambda entry: -entry)

    def __mul__(self, other: Real) -> "Jet":
        if not isinstance(other, Jet):
            return self.each(lambda entry: _times(entry, other))
        slopes = {0: other.value, 1: self.value}
        return chain(self.value * other.value, (self, other), slopes, {(0, 1): ONE})

    def __truediv__(self, other: Real) -> Real:
        if isinstance(other, Jet):
            return other.__rtruediv__(self)
        if other is self.value:  # which makes the derivatives of an exp plain numbers
            return self.each(lambda entry: ONE if entry is other else entry / other)
        return self.each(lambda entry: entry / other)

    def __rtruediv__(self, other: Real) -> Real:
        if self.inverse is not None:
            return self.inverse if isinstance(other, int) and other == 1 else self.inverse * other
        # Dividing by the value first keeps 1 / value**3 from overflowing in small units.
        relative, ratio = self / self.value, other / self.value
        if isinstance(ratio, Jet):
            return relative.through(ONE, -1.0, 2.0) * ratio
        quotient = relative.through(ratio, -ratio, 2 * ratio)
        if isinstance(other, int) and other == 1:
            quotient.inverse = self
        return quotient

    def __pow__(self, power: Real) -> Real:
        if isinstance(power, int) and power == 2:
            return self.through(self.value * self.value, 2 * self.value, 2.0)
        return _power(self, power)

    def __rpow__(self, base: Real) -> Real:
        return _power(base, self)

    def __abs__(self) -> Real:
        return self * np.sign(self.value)

    def __lt__(self, other: Real) -> Real:
        return self.value < value_of(other)

    def __le__(self, other: Real) -> Real:
        return self.value <= value_of(other)

    def __gt__(self, other: Real) -> Real:
        return self.value > value_of(other)

    def __ge__(self, other: Real) -> Real:
        return self.value >= value_of(other)

    def __float__(self) -> float:
        raise TypeError(f"A plain number cannot hold a parameter's derivatives. {_WAY_OUT}")

    __radd__ = __add__
    __rmul__ = __mul__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Real, **options: Any) -> Real:
        if method != "__call__" or options or ufunc.nout > 1:
            raise TypeError(f"This use of {ufunc.__name__} cannot carry derivatives. {_WAY_OUT}")
        rule = _RULES.get(ufunc)
        return rule(*inputs) if rule else _without_rule(ufunc, inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            return where(*args)
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def value_of(x: Real) -> Real:
    """The plain number or array, without derivatives."""
    return x.value if isinstance(x, Jet) else x


def entries(jet: Real, size: int) -> list[Real]:
    """A jet in `size` variables as a flat list: value, gradient, Hessian."""
    if not isinstance(jet, Jet):
        return [jet] + [0.0] * (size + size * size)
    first = jet.first.get
    second = jet.second.get
    variables = range(size)
    hessian = [second((i, j) if i < j else (j, i), 0.0) for i in variables for j in variables]
    return [jet.value, *[first(i, 0.0) for i in variables], *hessian]


def as_arrays(jet: Real, size: int) -> tuple[Floats, Floats, Floats]:
    """Values, gradients and Hessians, from a jet in `size` variables whose entries are vectors."""
    flat = np.stack(np.broadcast_arrays(*entries(jet, size)), axis=1)
    return flat[:, 0], flat[:, 1 : 1 + size], flat[:, 1 + size :].reshape(len(flat), size, size)


def chain(
    value: Real, inner: Sequence[Real] | Mapping[int, Real], first: First, second: Second
) -> Jet:
    """The chain rule: f(*inner), given f's value and partial derivatives by position."""
    gradient: First = {}
    hessian: Second = {}
    for position, slope in first.items():
        if isinstance(argument := inner[position], Jet):
            for i, entry in argument.first.items():
                _accumulate(gradient, i, _times(slope, entry))
            for pair, entry in argument.second.items():
                _accumulate(hessian, pair, _times(slope, entry))
    for (a, b), curvature in second.items():
        left, right = inner[a], inner[b]
        if isinstance(left, Jet) and isinstance(right, Jet):
            for i, by_left in left.first.items():
                scaled = _times(curvature, by_left)
                for j, by_right in right.first.items():
                    if a != b or i <= j:
                        term = _times(scaled, by_right)
                        if a != b and i == j:  # the mixed partial counts in both orders
                            term = 2 * term
                        _accumulate(hessian, (i, j) if i < j else (j, i), term)
    return Jet(value, gradient, hessian)


def differenced(
    function: Callable[..., Real],
    arguments: Sequence[Real],
    steps: Sequence[Real],
    limits: Sequence[tuple[Real, Real]] | None = None,
) -> Real:
    """`function(*arguments)`, as a jet by finite differences if any argument is one.

    >>> round(float(differenced(np.sinh, [Jet.variable(0.0, 0)], [STEP]).first[0]), 10)
    1.0
    """
    point = [value_of(argument) for argument in arguments]
    moving = [i for i, argument in enumerate(arguments) if isinstance(argument, Jet)]
    values_at = partial(starmap, function)
    value, first, second = partial_derivatives(values_at, point, moving, steps, limits)
    return chain(value, arguments, first, second) if moving else value


def where(condition: Real, yes: Real, no: Real) -> Real:
    """`np.where` for jets too. Whatever the other side holds, NaN included, is dropped."""
    if not isinstance(yes, Jet) and not isinstance(no, Jet):
        return np.where(condition, yes, no)
    a, b = (side if isinstance(side, Jet) else Jet(side, {}, {}) for side in (yes, no))

    def chosen(left: dict[Any, Real], right: dict[Any, Real]) -> dict[Any, Real]:
        return {k: np.where(condition, left.get(k, 0.0), right.get(k, 0.0)) for k in left | right}

    value = np.where(condition, a.value, b.value)
    return Jet(value, chosen(a.first, b.first), chosen(a.second, b.second))


def branch(condition: Real, yes: Callable[[], Real], no: Callable[[], Real]) -> Real:
    """Like `where`, but a side that no element needs is not computed."""
    if not isinstance(condition, np.ndarray):
        return yes() if condition else no()
    count = np.count_nonzero(condition)
    if count in (0, condition.size):
        return yes() if count else no()
    return where(condition, yes(), no())


def _times(a: Real, b: Real) -> Real:
    if a is ONE:
        return b
    return a if b is ONE else a * b


def _accumulate(entries: dict[Any, Real], key: Any, term: Real) -> None:
    entries[key] = entries[key] + term if key in entries else term


def _added(left: dict[Any, Real], right: dict[Any, Real]) -> dict[Any, Real]:
    return left | {k: left[k] + entry if k in left else entry for k, entry in right.items()}


def _less(left: dict[Any, Real], right: dict[Any, Real]) -> dict[Any, Real]:
    return left | {k: left[k] - entry if k in left else -entry for k, entry in right.items()}


def _rule(ufunc: Any, slopes: Callable[[Real, Real], tuple[Real, Real]]) -> Callable[[Jet], Jet]:
    """The rule of a one-argument function, from its two derivatives in terms of x and f(x)."""

    def apply(x: Jet) -> Jet:
        value = ufunc(x.value)
        return x.through(value, *slopes(x.value, value))

    return apply


def _without_rule(ufunc: np.ufunc, inputs: Sequence[Real]) -> Real:
    """Finite differences. A test, such as `less` or `isfinite`, looks at the values alone."""
    values = list(map(value_of, inputs))
    if (result := ufunc(*values)).dtype == bool:
        return result
    # A relative step stays on its own side of 0, where many functions end.
    steps = [STEP * np.where(each == 0, 1, np.minimum(np.abs(each), 10)) for each in values]
    return differenced(ufunc, inputs, steps)


def _power(base: Real, power: Real) -> Real:
    if isinstance(power, Jet):
        zero = value_of(base) == 0
        return where(zero, np.power(0.0, power.value * zero), np.exp(power * np.log(base + zero)))
    x, bend = base.value, power * (power - 1.0)
    slope = np.where(power == 0, 0.0, power * x ** (power - 1.0))
    return base.through(x**power, slope, np.where(bend == 0, 0.0, bend * x ** (power - 2.0)))


def _exp(x: Jet) -> Jet:
    value = np.exp(x.value)
    grown = x.through(value, value, value)
    grown.log = x
    return grown


def _log1p_slopes(x: Real, _: Real) -> tuple[Real, Real]:
    slope = 1 / (1 + x)
    return slope, -slope * slope


def _bell_slopes(x: Real, rate: float, height: float) -> tuple[Real, Real]:
    slope = height * np.exp(-rate * x * x)
    return slope, -2 * rate * x * slope


def _log_ndtr_slopes(x: Real, _: Real) -> tuple[Real, Real]:
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))
    return hazard, -hazard * (x + hazard)


def _erfcx_slopes(x: Real, value: Real) -> tuple[Real, Real]:
    slope = 2 * x * value - 2 / np.sqrt(np.pi)
    return slope, 2 * (value + x * slope)


def _logaddexp(a: Real, b: Real) -> Real:
    left, right = value_of(a), value_of(b)
    value = np.logaddexp(left, right)
    p, q = np.exp(left - value), np.exp(right - value)
    spread = p * q
    both = chain(value, (a, b), {0: p, 1: q}, {(0, 0): spread, (1, 1): spread, (0, 1): -spread})
    # A side of probability 0 may have no derivatives at all.
    return branch(
        q == 0, lambda: a + 0 * p, lambda: branch(p == 0, lambda: b + 0 * q, lambda: both)
    )


_SLOPES: dict[Any, Callable[[Real, Real], tuple[Real, Real]]] = {
    np.expm1: lambda x, f: (np.exp(x),) * 2,
    np.log1p: _log1p_slopes,
    np.sin: lambda x, f: (np.cos(x), -f),
    np.cos: lambda x, f: (-np.sin(x), -f),
    np.tan: lambda x, f: (1 + f * f, 2 * f * (1 + f * f)),
    np.arctan: lambda x, f: (1 / (1 + x * x), -2 * x / (1 + x * x) ** 2),
    np.sinh: lambda x, f: (np.cosh(x), f),
    np.cosh: lambda x, f: (np.sinh(x), f),
    np.tanh: lambda x, f: (np.cosh(x) ** -2, -2 * f * np.cosh(x) ** -2),
    np.arcsinh: lambda x, f: (1 / np.hypot(1, x), -x / np.hypot(1, x) ** 3),
    special.gammaln: lambda x, f: (special.psi(x), special.zeta(2, x)),
    special.psi: lambda x, f: (special.zeta(2, x), -2 * special.zeta(3, x)),
    special.expit: lambda x, f: (f * special.expit(-x), -f * special.expit(-x) * np.tanh(x / 2)),
    special.erf: lambda x, f: _bell_slopes(x, 1, 2 / np.sqrt(np.pi)),
    special.erfc: lambda x, f: _bell_slopes(x, 1, -2 / np.sqrt(np.pi)),
    special.ndtr: lambda x, f: _bell_slopes(x, 0.5, 1 / np.sqrt(2 * np.pi)),
    special.log_ndtr: _log_ndtr_slopes,
    special.erfcx: _erfcx_slopes,
}
_RULES: dict[Any, Callable[..., Real]] = {
    np.add: lambda a, b: b.__radd__(a) if isinstance(b, Jet) else a + b,
    np.multiply: lambda a, b: b.__rmul__(a) if isinstance(b, Jet) else a * b,
    np.subtract: lambda a, b: b.__rsub__(a) if isinstance(b, Jet) else a - b,
    np.divide: lambda a, b: b.__rtruediv__(a) if isinstance(b, Jet) else a / b,
    np.negative: lambda x: -x,
    np.reciprocal: lambda x: 1 / x,
    np.square: lambda x: x**2,
    np.power: _power,
    np.sign: lambda x: np.sign(x.value),
    np.maximum: lambda a, b: where(value_of(a) < value_of(b), b, a),
    np.minimum: lambda a, b: where(value_of(a) > value_of(b), b, a),
    np.log2: lambda x: np.log(x) / np.log(2),
    np.log10: lambda x: np.log(x) / np.log(10),
    special.logit: lambda p: np.log(p) - np.log1p(-p),
    special.log_expit: lambda x: -_logaddexp(0.0, -x),
    special.gamma: lambda x: np.exp(special.gammaln(x)) * special.gammasgn(x.value),
    special.betaln: lambda a, b: special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b),
    special.xlogy: lambda a, b: where((value_of(a) == 0) & (b <= 0), 0.0, a * np.log(b)),
    np.exp: _exp,
    np.log: lambda x: x.log or (x / x.value).through(np.log(x.value), ONE, -1.0),
    np.sqrt: lambda x: (x / x.value).through(ONE, 0.5, -0.25) * np.sqrt(x.value),
    np.absolute: abs,
    np.logaddexp: _logaddexp,
    **{ufunc: _rule(ufunc, slopes) for ufunc, slopes in _SLOPES.items()},
}
