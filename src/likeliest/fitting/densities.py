"""Fit the densities that assume no family: the kernel density and the histogram."""

from typing import Any

import numpy as np

from likeliest._data.matrix import Matrix, Reader
from likeliest._data.observations import Columns
from likeliest._numerics.arrays import Floats, Mask
from likeliest._numerics.binned_kde import CELLS_PER_BANDWIDTH, BinnedMoments
from likeliest._numerics.caching import cached
from likeliest._numerics.rows import Rows
from likeliest.distributions.histogram import Histogram
from likeliest.distributions.kernel_density import KernelDensity, checked_bounds
from likeliest.errors import FitError
from likeliest.fitting.bandwidth import SUBSAMPLE_ROWS, bandwidths
from likeliest.fitting.inference.base import Inference
from likeliest.fitting.options import FitOptions
from likeliest.fitting.result import Fit
from likeliest.fitting.search.multistart import check_method
from likeliest.fitting.specs import HistogramSpec, KernelSpec

MOST_BINS = 100_000
STREAMED_POINTS = 100_000


def fit_density(spec: KernelSpec | HistogramSpec, options: FitOptions, group: int | None) -> Fit:
    """Rows that lack a cell are left out."""
    name = "kde" if isinstance(spec, KernelSpec) else "histogram"
    options.refuse(name, "censoring", "truncation", "fixed", "prior", "start")
    check_method(options.method, ["closed_form"], f"a {name} fit")
    data = options.matrix(Reader(options.data_spec, group))
    try:
        if isinstance(spec, KernelSpec):
            return _result(kernel_density(spec, data, options.seed), data)
        return _result(_histogram(spec, data), data)
    except FitError as problem:
        raise FitError(f"Cannot fit {name} to {options.data_spec.subject}: {problem}") from None


def sure_densities(spec: KernelSpec | HistogramSpec, options: FitOptions) -> Mask | None:
    """The groups that have a density for certain. Bounds, edges or a search may fail in any."""
    if isinstance(spec, KernelSpec):
        searched = isinstance(spec.bandwidth, str) and spec.bandwidth in ("plugin", "cv")
        free = spec.bounds is None and not searched
    else:
        free = np.ndim(spec.bins) == 0
    return options.partition.regular(jointly=False) if free else None


def _result(density: Histogram | KernelDensity, data: Matrix) -> Fit:
    """There are no standard errors, and a kernel density has no count of parameters for AIC."""
    notes = []
    if isinstance(density, Histogram):
        params, free = density.params, float(len(density.probs) - 1)
    else:
        params, free = {"bandwidth": density.bandwidth}, np.nan
        if data.whole is None and density.dimension > 1:
            notes.append(f"It is made of a subsample of at most {STREAMED_POINTS:,} rows.")
    return Fit(
        family=density.name,
        distribution=density,
        params=params,
        n=data.counts.weight,
        n_params=free,
        inference=_DensityInference(density=density, rows=data),
        missing=data.counts.missing,
        notes=tuple(notes),
        subject=data.reader.data_spec.subject,
        columns=data.names,
    )


class _DensityInference(Inference):
    density: Histogram | KernelDensity
    rows: Matrix

    @cached
    def loglik(self) -> float:
        density, n = self.density, self.rows.counts.weight
        if isinstance(density, Histogram):
            filled = density.probs > 0
            probs, widths = density.probs[filled], np.diff(density.edges)[filled]
            return float(n * probs @ np.log(probs / widths))
        return float(n * np.average(density.logpdf(density.points), weights=density.weights))

    def observations(self) -> Columns:
        some = self.rows.subsample(STREAMED_POINTS)
        return Columns(some.x[:, 0] if some.x.shape[1] == 1 else some.x, weights=some.weights)


def kernel_density(spec: KernelSpec, data: Matrix, seed: int) -> KernelDensity:
    """A stream of one column is binned, and a stream of several is subsampled."""
    kept = data.counts.weight
    first = data.subsample(1).x[0]
    one_column = len(first) == 1
    rows = data.whole
    if rows is None and not one_column:
        rows = data.subsample(STREAMED_POINTS, seed)
        kept = rows.weights_of(np.s_[:]).sum()
    width = spec.bandwidth
    if isinstance(width, str):
        widths = _bandwidths_by_rule(width, data, kept, seed)
        width = widths[0] if one_column else widths
    if rows is None:
        return _binned_density(data, first, width, spec.bounds)
    return KernelDensity(rows.x[:, 0] if one_column else rows.x, width, rows.weights, spec.bounds)


def _bandwidths_by_rule(rule: str, data: Matrix, kept: float, seed: int) -> Floats:
    """One for each column. `kept` is the weight of the rows that will carry a kernel."""
    n = data.counts.weight
    squares = data.moments(full=False).scatter
    if not (squares > 0).all():
        raise FitError(
            f"{data.column_name(int(squares.argmin()))} has no spread from which to set a "
            "bandwidth. Give one: kde(bandwidth=...)."
        )
    if n <= 1:
        raise FitError(
            f"weights are frequencies, and these sum to {n:g}. Scale them up, or give a bandwidth."
        )
    some = data.subsample(SUBSAMPLE_ROWS.get(rule, 1), seed)
    return bandwidths(rule, np.sqrt(squares / (n - 1)), kept, some.x, some.weights_of(np.s_[:]))


def _binned_density(data: Matrix, origin: Floats, width: Any, bounds: Any) -> KernelDensity:
    """The density of a stream of one column, from cells that are counted off from `origin`."""
    cell = float(KernelDensity(origin, width).bandwidth) / CELLS_PER_BANDWIDTH
    binned = data.visit(lambda it: BinnedMoments.of((it.x[:, 0] - origin) / cell, it.weights))
    places, weights = binned.pairs()
    points = origin + places * cell
    bounds = checked_bounds(bounds, ())
    if bounds is not None:  # a pair may stick out by part of a cell
        inside = np.clip(points, *bounds)
        points = np.where(np.abs(inside - points) < cell, inside, points)
    return KernelDensity(points, width, weights, bounds)


def _histogram(spec: HistogramSpec, data: Matrix) -> Histogram:
    if data.width != 1:
        raise FitError("a histogram takes one column. For several, use kde.")
    extremes = data.visit(lambda it: [it.x.min(), it.x.max()] if len(it.x) else [])
    low = min(extremes)
    high = max(extremes)
    edges = np.asarray(spec.bins, dtype=float)
    if edges.ndim == 0:
        if low == high:
            raise FitError(f"all values are equal ({low:g}). Give the bins' edges.")
        count = _bin_count(data, high - low) if spec.bins is None else spec.bins
        if count != int(count) or not 1 <= count <= MOST_BINS:
            raise ValueError(f"Give from 1 to {MOST_BINS:,} bins, not {count}.")
        edges = np.linspace(low, high, int(count) + 1)
        bins: Any = int(count)  # NumPy counts equal bins by arithmetic, and others by sorting
    elif low < edges[0] or high > edges[-1]:
        raise FitError(f"the values run from {low:g} to {high:g}, beyond the edges of the bins.")
    else:
        bins = edges
    span = low, high
    counts = data.visit(lambda it: np.histogram(it.x[:, 0], bins, span, weights=it.weights)[0])
    return Histogram(edges, counts / counts.sum())


def _bin_count(data: Matrix, span: float) -> int:
    """Freedman and Diaconis's rule, or Sturges's where that gives more."""
    some = data.subsample(SUBSAMPLE_ROWS["silverman"])
    n = data.counts.weight
    lower, upper = Rows(some.x[:, 0], some.weights).quantiles(0.25, 0.75)
    fine = span * np.cbrt(n) / (2 * (upper - lower)) if upper > lower else 0
    return int(np.clip(np.ceil(max(fine, np.log2(n) + 1)), 1, 10_000))
