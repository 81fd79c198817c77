"""A family whose parameters depend on covariates, as one more family: that of its coefficients.

Searches, priors, profiles and posteriors then apply to a regression unchanged.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from likeliest._data.formulas.formula import INTERCEPT, Formula, level_name
from likeliest._data.formulas.rows import CovariateRows
from likeliest._data.kinds import Kind
from likeliest._numerics.arrays import Floats, Real
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import BLOCK_CELLS, map_blocks, row_blocks
from likeliest._stored import Stored
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Limit, Parameter, Params
from likeliest.distributions.reparameterized import Reparameterized


@dataclass(frozen=True, eq=False)
class Predictor(Stored):
    """One parameter's linear predictor.

    Its design X is kept as Z, with X = Z root, whose columns are nearly orthonormal. Sums over
    rows then lose no digits, even to a covariate such as a Unix time.
    """

    formula: Formula
    terms: tuple[str, ...]  # the name of each column
    root: Floats  # upper triangular

    _state_keys = ("formula", "terms", "root")

    @cached
    def whitener(self) -> Floats:
        """The inverse of `root`."""
        return np.asarray(np.linalg.inv(self.root))

    def axes(self, free: Sequence[int], bounded: Sequence[int]) -> Floats:
        """Directions for some coefficients, in `units`, that change the predictor independently.

        A bounded one moves along its own direction alone, so that its bound stays that of a box.
        """
        if len(free) == len(self.terms) and not bounded:
            return np.asarray(self.whitener / self.units[:, None])
        order = [*(j for j in free if j not in bounded), *bounded]
        root = np.linalg.qr((self.root * self.units)[:, order]).R
        root *= np.sign(root.diagonal())[:, None]
        first = len(order) - len(bounded)
        root[first:, first:] = np.eye(len(bounded))
        back = np.argsort(order)
        return np.asarray(np.linalg.inv(root)[np.ix_(back, back)])

    @cached
    def units(self) -> Floats:
        """The change in each coefficient that, with earlier ones adjusted, moves it by about 1."""
        return np.asarray(1 / np.abs(self.root.diagonal()))


@dataclass(frozen=True, eq=False)
class RegressionModel(Stored):
    """How a row's covariates and the coefficients give its distribution.

    A design has a line for each coefficient, then one for each offset, for the exposure and for
    each parameter that is fixed per row. Its last axis is the rows.
    """

    family: type[Family]
    reparameterized: bool  # whether the parameters are those of its `_regression_family`
    predictors: Mapping[str, Predictor]  # by parameter
    exposure: Any  # the name of its column
    per_row: Mapping[str, Any]  # the same, by parameter
    kinds: Mapping[Any, Kind]  # of all the columns
    center: Floats = field(default_factory=lambda: np.empty(0))  # the mean of the design

    _state_keys = (
        "family", "reparameterized", "predictors", "exposure", "per_row", "kinds", "center",
    )  # fmt: skip

    @cached
    def form(self) -> type[Family]:
        """The family, in the parameters that have the covariates."""
        return self.family._regression_family() if self.reparameterized else self.family

    @cached
    def coefficients(self) -> dict[str, tuple[str, int]]:
        """The parameter of each coefficient, and its place among that parameter's."""
        return {
            f"{name}:{term}": (name, place)
            for name, predictor in self.predictors.items()
            for place, term in enumerate(predictor.terms)
        }

    @cached
    def places(self) -> dict[str, int]:
        """The place of each coefficient among all."""
        return {name: place for place, name in enumerate(self.coefficients)}

    @cached
    def lines(self) -> dict[str, slice]:
        """Where each parameter's coefficients are, among all and in a design."""
        ends = np.cumsum([0, *(len(each.terms) for each in self.predictors.values())]).tolist()
        return dict(zip(self.predictors, map(slice, ends, ends[1:]), strict=False))

    @cached
    def constants(self) -> list[str]:
        """The parameters that are the same in every row."""
        varying = self.predictors.keys() | self.per_row.keys()
        return [name for name in self.form.parameters() if name not in varying]

    @cached
    def root(self) -> Floats:
        """From all the coefficients to those of the whitened design."""
        root = np.zeros((len(self.coefficients),) * 2)
        for name, lines in self.lines.items():
            root[lines, lines] = self.predictors[name].root
        return root

    @property
    def notes(self) -> list[str]:
        """What a reader of the estimates must know: their unit, and the reference levels."""
        notes = []
        if self.exposure is not None:
            notes.append(f"The {self.family._main_parameter()} is per unit of {self.exposure}.")
        references = dict.fromkeys(
            f"{factor.text} = {level_name(factor.levels.tolist()[0])}"
            for predictor in self.predictors.values()
            for factor in predictor.formula.factors
            if factor.levels is not None
            and any(f"{factor.text}[T." in it for it in predictor.terms)
        )
        return [*notes, f"Reference levels: {'; '.join(references)}."] if references else notes

    def design(self, rows: CovariateRows) -> Floats:
        """The design of complete rows."""
        columns, extras = {}, []
        for name, predictor in self.predictors.items():
            columns[name], offset = predictor.formula.design(rows)
            extras += [] if offset is None else [offset]
        given = [*([] if self.exposure is None else [self.exposure]), *self.per_row.values()]
        extras += [rows.variables[column] for column in given]  # type: ignore[misc]
        design = np.empty((len(self.coefficients) + len(extras), len(rows)))

        def whiten(part: slice) -> None:
            for name, predictor in self.predictors.items():
                raw = stacked(columns[name].values(), part)
                np.matmul(predictor.whitener.T, raw, out=design[self.lines[name], part])

        map_blocks(whiten, row_blocks(len(rows), len(design), 4 * BLOCK_CELLS))
        for line, values in enumerate(extras, len(self.coefficients)):
            design[line] = values
        return design

    def extras(self, design: Floats) -> tuple[Params, Real, Params]:
        """A design's offsets by parameter, its exposure or None, and its fixed parameters."""
        lines = iter(design[len(self.coefficients) :])
        offsets = {name: next(lines) for name, it in self.predictors.items() if it.formula.offsets}
        exposure = None if self.exposure is None else next(lines)
        return offsets, exposure, {name: next(lines) for name in self.per_row}

    def distribution(self, constants: Family, linear: Params, design: Floats) -> Family:
        """The distribution of a design's rows, given each linear predictor without its offset."""
        offsets, exposure, params = self.extras(design)
        params |= {name: vars(constants)[name] for name in self.constants}
        for name, link in linear.items():
            link = link + offsets[name] if name in offsets else link
            params[name] = _inverse_link(self.form.parameters()[name].domain, link)
        if exposure is not None:
            main = str(self.family._main_parameter())
            params[main] = params[main] * exposure
        return self.form._unchecked(params)

    def coefficients_for(self, name: str, whitened: Floats, held: Params) -> Params:
        """One parameter's coefficients, some `held`, that come nearest to those of its basis.

        These lie along the last axis of `whitened`.
        """
        predictor, names = self.predictors[name], list(self.coefficients)[self.lines[name]]
        values = np.array([held.get(each, 0.0) for each in names])
        free = [place for place, each in enumerate(names) if each not in held]
        inverse = np.zeros(predictor.root.shape)
        if len(free) < len(names):
            q, r = np.linalg.qr(predictor.root[:, free])
            inverse[free] = np.linalg.solve(r, q.T)
        else:
            inverse = predictor.whitener
        found = values + (whitened - predictor.root @ values) @ inverse.T
        return dict(zip(names, np.moveaxis(found, -1, 0), strict=True))

    def as_family(self, design: Floats | None = None) -> "type[Regression]":
        """The family of the coefficients. Its distributions are those of the design's rows."""
        form, specs = self.form, {}
        for name, spec in form.parameters().items():
            if name in self.constants:
                specs[name] = replace(spec, per=spec.per if spec.per in self.constants else None)
            specs |= {key: Parameter() for key, it in self.coefficients.items() if it[0] == name}
        aliases = {name: to for name, to in form._aliases.items() if to[0] in self.constants}
        settings = {name: getattr(form, name) for name in _INHERITED} | {
            "__module__": __name__,
            "_aliases": aliases,
            "_specs": specs,
            "_design": design,
            "model": self,
        }
        return type("Regression", (Regression,), settings | {it: _alias(it) for it in aliases})


_INHERITED = ("name", "discrete", "support", "takes_jets", "_circular", "_advice")


class Regression(Reparameterized):
    """A distribution that depends on covariates. `Fit.at` gives it for some values of them."""

    model: ClassVar[RegressionModel]
    _failure_hint = "The usual causes are too few rows, and terms that fit some of them exactly."
    _specs: ClassVar[dict[str, Parameter]] = {}
    _design: ClassVar[Floats | None] = None

    def __init_subclass__(cls) -> None:
        """A coefficient's name cannot be a field's, so a subclass is not made a dataclass."""

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:  # type: ignore[override]
        return cls._specs

    @property
    def params(self) -> Params:
        return {name: vars(self)[name] for name in self._specs}

    @cached
    def original(self) -> Family:
        if self._design is not None:
            return self._given(self._design)
        if needed := [str(name) for name in self.model.kinds if name != self.model.exposure]:
            raise ValueError(
                f"The distribution depends on {', '.join(needed)}. Give their values to fit.at, "
                "or as at= for an interval."
            )
        unit = self.model.center.copy()  # an exposure is the design's last line
        unit[len(self.model.coefficients) :] = 1
        return self._given(unit)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.original.batch_shape

    def _given(self, design: Floats | None) -> Family:
        assert design is not None
        model, linear = self.model, {}
        if model.coefficients:
            values = np.broadcast_arrays(*(vars(self)[name] for name in model.coefficients))
            whitened = np.tensordot(model.root, values, 1)
            for name, lines in model.lines.items():
                linear[name] = np.einsum("k...,k...->...", whitened[lines], design[lines])
        return model.distribution(self, linear, design)

    @cached
    def _typical(self) -> Family:
        """The distribution at the mean of the design."""
        return self._given(self.model.center)

    def _public_distribution(self) -> Self:
        return self

    @classmethod
    def _support_given(cls, fixed: Params) -> Domain:
        known = cls.model.form._support_given
        return cls.support if cls.model.per_row else known(fixed)

    def _search_unit(self, name: str) -> Real:
        parameter, place = self.model.coefficients.get(name, (name, None))
        domain = self.model.form.parameters()[parameter].domain
        unlinked = domain.low == -np.inf and domain.high == np.inf
        unit = self._typical._search_unit(parameter) if unlinked else 1.0
        return unit if place is None else unit * self.model.predictors[parameter].units[place]

    @classmethod
    def _search_axes(cls, free: Sequence[str], bounded: Sequence[str]) -> Floats | None:
        axes = np.eye(len(free))
        for name, predictor in cls.model.predictors.items():
            places = {f"{name}:{term}": j for j, term in enumerate(predictor.terms)}
            if len(own := [i for i, each in enumerate(free) if each in places]) > 1:
                kinds = ([places[it] for it in some if it in places] for some in (free, bounded))
                axes[np.ix_(own, own)] = predictor.axes(*kinds)
        return axes

    def _feasible_start(self) -> Params:
        wider = self._typical._feasible_start()
        changes = {name: at for name, at in wider.items() if name in self.model.constants}
        for name in wider:
            if (intercept := f"{name}:{INTERCEPT}") in self._specs:
                link = self.model.form.parameters()[name].domain.link
                rise = link(wider[name]) - link(self._typical.params[name])
                changes[intercept] = vars(self)[intercept] + rise
        return changes

    @classmethod
    def _limits(cls, fixed: Params) -> Sequence[Limit]:
        limits, constants = cls.model.form._limits(fixed), set(cls.model.constants)
        return [it for it in limits if it.via is None and it.fixed.keys() <= constants]

    def _to_state(self) -> dict[str, Any]:
        return {"model": self.model, "params": self.params}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        params = {name: np.float64(at) for name, at in state["params"].items()}
        return cls._of(state["model"], params)

    @classmethod
    def _of(cls, model: RegressionModel, params: Params) -> Any:
        family = model.as_family()
        return family._unchecked({name: params[name] for name in family._specs})

    def __reduce__(self) -> tuple[Any, ...]:
        return Regression._of, (self.model, self.params)  # which may be jets, for Dask's workers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Regression) and self.params == other.params

    __hash__ = Family.__hash__


def stacked(columns: Iterable[Real], part: slice) -> Floats:
    """Some rows of columns, of which the intercept's is one number, as a line each."""
    columns = list(columns)
    lines = np.empty((len(columns), part.stop - part.start))
    for line, column in zip(lines, columns, strict=True):
        line[:] = column[part] if np.ndim(column) else column
    return lines


def least_squares(basis: Floats, goals: Floats, weights: Floats | None = None) -> Floats:
    """The coefficients [..., goal, line] of a basis [..., line, row], for goals [..., goal, row].

    The basis is whitened, so the normal equations are accurate. It may lack a rare level.
    """
    weighted = basis if weights is None else basis * (weights / weights.mean())[..., None, :]
    gram = weighted @ basis.mT + 1e-9 * np.eye(basis.shape[-2])
    return np.asarray(np.linalg.solve(gram, weighted @ goals.mT).mT)


def _inverse_link(domain: Domain, link: Real) -> Real:
    if domain.low == 0 and domain.high in (1, np.inf):  # with no odds that could overflow
        return special.expit(link) if domain.high == 1 else np.exp(link)
    return domain.inverse_link(link)


def _alias(name: str) -> property:
    """Such as a normal's variance, which may have the prior in place of its sd."""

    def value(self: Regression) -> Real:
        return getattr(self.model.form._unchecked(vars(self)), name)

    return property(value)
