"""The factors of a formula, such as `log(dose)`. They are interpreted here, and never executed.

A formula may come from a model file, so anything but the arithmetic and the functions listed
below is refused before any value is worked out.
"""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from likeliest._data.columns import Labels, factorize
from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.caching import cached
from likeliest._stored import Stored

_LONGEST = 500  # characters of one factor
_MOST_BASIS_COLUMNS = 50

_FUNCTIONS: dict[str, np.ufunc] = {
    "I": np.positive, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p,
    "exp": np.exp, "sqrt": np.sqrt, "abs": np.absolute, "sin": np.sin, "cos": np.cos,
    "minimum": np.minimum, "maximum": np.maximum,
}  # fmt: skip
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.Mod: np.mod, ast.FloorDiv: np.floor_divide, ast.USub: np.negative,
    ast.UAdd: np.positive, ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or,
    ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
# What may enclose a whole factor, each with the names of its further arguments.
_WRAPPERS = {
    "C": ("reference",),
    "offset": (),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "cr": ("df", "knots"),
}
# The bases are formulaic's. These settings let them reach past the data, beside an intercept.
_BASES: dict[str, dict[str, str]] = {
    "poly": {},
    "bs": {"extrapolation": "extend"},
    "cr": {"constraints": "center"},
}


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of labels: the distinct ones, and each row's place among them (-1: missing)."""

    labels: Labels
    codes: Integers

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.labels, self.codes[rows])

    def seen(self) -> Labels:
        """The labels that occur."""
        return self.labels[np.bincount(self.codes, minlength=len(self.labels)) > 0]


Variables = Mapping[Any, Floats | Coded]  # columns, by name
_Evaluate = Callable[[Variables], Any]


class _Parsed(NamedTuple):
    evaluate: _Evaluate  # of what lies inside the wrapper
    columns: list[Any]
    wrapper: str | None = None
    options: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Factor(Stored):
    """A column or an expression, with what it has learned from the fitted rows."""

    text: Any
    is_column: bool  # whether `text` is just a column's name, whatever its characters
    levels: Labels | None = None  # of a categorical factor. The first is the reference
    basis: Mapping[str, Any] = field(default_factory=dict)  # knots, or a polynomial's recurrence

    _state_keys = ("text", "is_column", "levels", "basis")

    def __post_init__(self) -> None:
        _ = self.parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return Factor._from_state, (self._to_state(),)

    @cached
    def parsed(self) -> _Parsed:
        """The checked expression."""
        if self.is_column:
            return _Parsed(lambda variables: variables[self.text], [self.text])
        return _Parser(self.text).parsed()

    def argument(self, variables: Variables) -> Floats | Coded:
        """The factor's labels, or its numbers before any basis is applied."""
        values: Floats | Coded = self.parsed.evaluate(variables)
        if self.parsed.wrapper == "C" and not isinstance(values, Coded):
            return Coded(*factorize(values))
        if self.parsed.wrapper not in (None, "C") and isinstance(values, Coded):
            raise ValueError(f"The term {self.text} needs numbers, but is given labels.")
        return values

    def with_basis(self, x: Floats) -> "Factor":
        """This factor, with the knots or the orthogonal polynomials that suit these values."""
        if self.parsed.wrapper not in _BASES:
            return self
        state: dict[str, Any] = {}
        self._expanded(x, state)
        return replace(self, basis=state)

    def numeric_columns(self, x: Floats) -> dict[str, Floats]:
        """The columns that a numeric factor makes of its argument, by name."""
        if self.parsed.wrapper not in _BASES:
            return {str(self.text): x}
        columns = self._expanded(x, dict(self.basis))
        return {f"{self.text}[{place}]": column for place, column in enumerate(columns, 1)}

    def _expanded(self, x: Floats, state: dict[str, Any]) -> list[Floats]:
        from formulaic.transforms import TRANSFORMS

        name = str(self.parsed.wrapper)
        basis: Any = TRANSFORMS[name]
        try:
            found = basis(x, **self.parsed.options, **_BASES[name], _state=state)
        except (TypeError, ValueError) as problem:
            raise ValueError(f"Cannot make the term {self.text}: {problem}") from None
        return list(found.values() if isinstance(found, dict) else np.asarray(found).T)


class _Parser:
    """Turns one factor's syntax tree into a function of the columns."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.columns: list[Any] = []
        self.quoted: dict[str, str] = {}

    def parsed(self) -> _Parsed:
        if len(self.text) > _LONGEST:
            raise ValueError(f"A term may have {_LONGEST} characters, not {len(self.text):,}.")
        try:
            node = ast.parse(re.sub("`([^`]*)`", self._placeholder, self.text), mode="eval").body
        except (SyntaxError, MemoryError):
            raise self._refused("it is not an expression") from None
        wrapper, options = None, {}
        if isinstance(node, ast.Call) and _dotted(node.func) in _WRAPPERS and node.args:
            wrapper = str(_dotted(node.func))
            options, node = self._options(wrapper, node), node.args[0]
        evaluate = self._compiled(node)
        if not self.columns:
            raise self._refused("it names no column")
        return _Parsed(evaluate, self.columns, wrapper, options)

    def _placeholder(self, quoted: re.Match[str]) -> str:
        self.quoted[name := f"_quoted_{len(self.quoted)}"] = quoted[1]
        return name

    def _options(self, wrapper: str, call: ast.Call) -> dict[str, Any]:
        allowed = _WRAPPERS[wrapper]
        nodes = dict(zip(allowed, call.args[1:], strict=False))
        nodes |= {str(each.arg): each.value for each in call.keywords}
        usage = f"after its column, {wrapper} takes {', '.join(allowed) or 'nothing'}"
        if len(call.args) > 1 + len(allowed) or not nodes.keys() <= set(allowed):
            raise self._refused(usage)
        try:
            options = {name: ast.literal_eval(node) for name, node in nodes.items()}
        except (TypeError, ValueError):
            raise self._refused(f"{usage}, given as plain values") from None
        if any(options.get(it, 1) not in range(1, _MOST_BASIS_COLUMNS) for it in ("df", "degree")):
            raise self._refused(f"df and degree are whole, from 1 to {_MOST_BASIS_COLUMNS - 1}")
        return options

    def _compiled(self, node: ast.expr) -> _Evaluate:
        match node:
            case ast.Constant(value=int() | float() as number):
                return lambda _: np.float64(number)
            case ast.Attribute() if _dotted(node) == "np.pi":
                return lambda _: np.pi
            case ast.Name() | ast.Attribute() if name := _dotted(node):  # such as load.max
                self.columns.append(column := self.quoted.get(name, name))
                return lambda variables: variables[column]
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(str() as label)]):
                return self._has_label(self._compiled(left), label, isinstance(op, ast.Eq))
            case ast.BinOp(op=ast.BitXor()):
                raise self._refused("a power is written ** inside a function")
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self._applied(_OPERATORS.get(type(sign)), [left, right], node)
            case ast.UnaryOp(prefix, operand):
                return self._applied(_OPERATORS.get(type(prefix)), [operand], node)
            case ast.Call(function, arguments, []):
                name = str(_dotted(function)).removeprefix("np.")
                return self._applied(_FUNCTIONS.get(name), arguments, node)
        raise self._not_allowed(node)

    def _applied(self, ufunc: np.ufunc | None, nodes: list[ast.expr], node: ast.expr) -> _Evaluate:
        if ufunc is None or ufunc.nin != len(nodes):
            raise self._not_allowed(node)
        parts = list(map(self._compiled, nodes))
        return lambda variables: ufunc(*(self._numbers(it(variables)) for it in parts)) + 0.0

    def _numbers(self, values: Floats | Coded) -> Floats:
        if not isinstance(values, Coded):
            return values
        if values.labels.dtype.kind not in "biuf":
            raise self._refused("it does arithmetic on labels. Compare them, as in I(x == 'a')")
        return values.labels.astype(float)[values.codes]

    def _has_label(self, part: _Evaluate, label: str, equal: bool) -> _Evaluate:
        def evaluate(variables: Variables) -> Floats:
            if not isinstance(values := part(variables), Coded):
                raise self._refused(f"it compares numbers with the text {label!r}")
            matches = [(each == label) == equal for each in values.labels.tolist()]
            return np.array(matches, float)[values.codes]

        return evaluate

    def _not_allowed(self, node: ast.expr) -> ValueError:
        return self._refused(
            f"{ast.unparse(node)!r} is not allowed. A term may use columns, numbers, arithmetic, "
            f"comparisons and {', '.join(_FUNCTIONS)}; and around all of it {', '.join(_WRAPPERS)}"
        )

    def _refused(self, reason: str) -> ValueError:
        return ValueError(f"Cannot use the term {self.text!r}: {reason}.")


def _dotted(node: ast.expr) -> str | None:
    """A name, which may have dots in it. No attribute is ever looked up."""
    if isinstance(node, ast.Attribute):
        return (stem := _dotted(node.value)) and f"{stem}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None
