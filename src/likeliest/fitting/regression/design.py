"""Learn a regression's design from its rows: levels, knots, whitening and collinearity."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likeliest._data.columns import Labels, union
from likeliest._data.formulas.expressions import Coded, Factor
from likeliest._data.formulas.formula import MOST_COEFFICIENTS, Formula, level_name
from likeliest._data.formulas.rows import CovariateRows
from likeliest._data.sources import Source
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.runner import add_blocks, row_blocks
from likeliest.errors import FitError, unknown
from likeliest.fitting.regression.model import Predictor, RegressionModel, stacked
from likeliest.wording import counted

# Relative to a column's size: a few hundred roundings, so that an offset of 1e10 spreads is sound.
_SINGULAR = 1e-13
_WELL_WHITENED = 1e-6  # a ratio of eigenvalues, at which standard errors keep ten digits


@dataclass(frozen=True, eq=False)
class Survey:
    """What a first pass finds. Chunks add."""

    rows: int
    weight: float
    left_out: int
    gaps: Counter[Any]
    levels: Mapping[Any, Labels]  # of each categorical factor, by its text

    @classmethod
    def of(cls, factors: list[Factor], rows: CovariateRows, first_row: int) -> "Survey":
        """Of one chunk."""
        arguments = {factor.text: factor.argument(rows.variables) for factor in factors}
        levels = {text: x.seen() for text, x in arguments.items() if isinstance(x, Coded)}
        weight = len(rows) if rows.data.weights is None else rows.data.weights.sum()
        return cls(len(rows), float(weight), rows.left_out, rows.gaps, levels)

    def __post_init__(self) -> None:
        for text, levels in self.levels.items():
            if len(levels) > MOST_COEFFICIENTS:
                raise ValueError(
                    f"The factor {text} has over {MOST_COEFFICIENTS:,} levels, each of which would "
                    "need a coefficient. Leave it out, or merge its levels."
                )

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.rows + other.rows,
            self.weight + other.weight,
            self.left_out + other.left_out,
            self.gaps + other.gaps,
            {text: union(labels, other.levels[text]) for text, labels in self.levels.items()},
        )

    @property
    def notes(self) -> list[str]:
        """Which covariates are missing, if any is."""
        gaps = [f"{name} in {counted(count, 'row')}" for name, count in self.gaps.items()]
        return [f"Missing covariates: {', '.join(gaps)}."] if gaps else []

    def with_levels(self, factor: Factor, declared: Mapping[Any, list[Any]]) -> Factor:
        """The factor with the levels that occur, in any order that its column's type declares."""
        if (levels := self.levels.get(factor.text)) is None:
            return factor
        seen = levels.tolist()
        if len(seen) < 2:
            raise FitError(f"{factor.text} is {seen[0]!r} in every row. Leave that term out.")
        first = declared.get(factor.parsed.columns[0], [])
        if (reference := factor.parsed.options.get("reference")) is not None:
            if reference not in seen:
                raise unknown(f"level of {factor.text}:", reference, map(level_name, seen))
            first = [reference, *first]
        places = {label: place for place, label in reversed(list(enumerate(first)))}
        order = np.argsort([places.get(label, len(first)) for label in seen], kind="stable")
        return replace(factor, levels=levels[order])


def learned_predictor(
    formula: Formula, source: Source, some: CovariateRows, whole: bool
) -> tuple[Predictor, Floats]:
    """The predictor, and the R of its design's QR factors, which may be singular.

    `some` of the rows whiten the design well enough, unless they lack a rare level.
    """
    formula = formula.with_bases(some)
    columns = formula.design(some)[0]
    exact = _triangle(columns, len(some)).mean_square_root()
    if (singular := _is_singular(exact)) and not whole:
        every = source.total(lambda rows, _: _triangle(formula.design(rows)[0], len(rows)))
        exact = every.mean_square_root()
        singular = _is_singular(exact)
    # Collinear terms can be fitted with a prior, and a small ridge gives them finite axes.
    root = _r_factor(np.vstack([exact, np.diag(1e-4 * _sizes(exact))])) if singular else exact
    return Predictor(formula, tuple(columns), root), exact


def group_designs(model: RegressionModel, design: Floats, sizes: Integers) -> tuple[Floats, Mask]:
    """For groups that lie end to end: each one's mean, and whether it settles every coefficient.

    One that lacks a level does not, nor one whose rows the model whitens too badly.
    """
    means, sound = np.zeros((len(sizes), len(design))), sizes > 0
    some, starts = np.flatnonzero(sound), (sizes.cumsum() - sizes)[sound]
    means[some] = np.add.reduceat(design, starts, axis=1).T / sizes[some, None]
    for lines in model.lines.values():
        grams = [np.add.reduceat(design[lines] * line, starts, axis=1).T for line in design[lines]]
        roots = np.linalg.eigvalsh(np.stack(grams, axis=1))
        sound[some] &= roots[:, 0] > _WELL_WHITENED * np.maximum(roots[:, -1], sizes[some])
    return means, sound


def collinear(triangle: Floats) -> list[int]:
    """The first column that is a combination of earlier ones, after those. Empty if none is."""
    if not _is_singular(triangle):
        return []
    count = next(j for j in range(1, len(triangle) + 1) if _is_singular(triangle[:, :j]))
    _, values, vectors = np.linalg.svd(triangle[:, :count] / _sizes(triangle[:, :count]))
    noise = 100 * _SINGULAR / values[count - 2] if count > 1 else 0
    return [*np.flatnonzero(np.abs(vectors[count - 1, :-1]) > noise).tolist(), count - 1]


@dataclass(frozen=True, eq=False)
class _Triangle:
    """The R of some rows of a design. That of more rows is the R of these stacked."""

    r: Floats
    rows: int

    def __add__(self, other: "_Triangle") -> "_Triangle":
        return _Triangle(_r_factor(np.vstack([self.r, other.r])), self.rows + other.rows)

    def mean_square_root(self) -> Floats:
        return np.asarray(self.r / np.sqrt(self.rows))


def _triangle(columns: Mapping[str, Floats], rows: int) -> _Triangle:
    def of_block(part: slice) -> _Triangle:
        return _Triangle(_r_factor(stacked(columns.values(), part).T), part.stop - part.start)

    return add_blocks(of_block, row_blocks(rows, cells=1 << 13))


def _r_factor(matrix: Floats) -> Floats:
    """Square, even if there are fewer rows than columns."""
    r = np.zeros((matrix.shape[1],) * 2)
    r[: len(matrix)] = np.linalg.qr(matrix, mode="r")
    return r


def _sizes(triangle: Floats) -> Floats:
    sizes = np.abs(triangle).max(axis=0)
    return np.where(sizes > 0, sizes, 1.0)


def _is_singular(triangle: Floats) -> bool:
    return bool(np.linalg.svdvals(triangle / _sizes(triangle)).min(initial=1) < _SINGULAR)
