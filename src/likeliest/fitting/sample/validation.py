"""Check a chunk of observations against a support, and sort its rows into blocks by kind."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from likeliest._data.observations import Columns, design_at
from likeliest._numerics.arrays import Floats, Integers, Mask, ones_unless, rows_at
from likeliest._numerics.runner import BLOCK_CELLS, add_blocks, row_blocks
from likeliest.distributions.domains import Domain
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring, pack

_PROBED = 500  # about this many limits are looked at, to tell whether most are tied


@dataclass(frozen=True)
class InvalidRows:
    """Rows that the family could not have produced: how many, and the first of them."""

    cause: str  # "support", "negative", "order", "truncation", or the family's "objection"
    count: int
    row: int
    lower: float
    upper: float

    def __add__(self, later: "InvalidRows") -> "InvalidRows":
        more = later.count if later.cause == self.cause else 0
        return InvalidRows(self.cause, self.count + more, self.row, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class ValidatedData:
    """The sound rows, and an account of the others."""

    blocks: Blocks
    missing: Integers  # by group; one more entry counts the rows that have no group
    faults: dict[int, InvalidRows] = field(default_factory=dict)

    def __add__(self, later: "ValidatedData") -> "ValidatedData":
        blocks = Blocks([*self.blocks.blocks, *later.blocks.blocks], self.blocks.size)
        return ValidatedData(
            blocks, self.missing + later.missing, all_faults(self.faults, later.faults)
        )


class _Attached(NamedTuple):
    """What goes with each row into its block."""

    weights: Floats | None
    groups: Integers | None
    design: Floats | None = None

    def take(self, rows: Any) -> "_Attached":
        weights, groups, design = self
        return _Attached(rows_at(weights, rows), rows_at(groups, rows), design_at(design, rows))


def all_faults(
    earlier: dict[int, InvalidRows], later: dict[int, InvalidRows]
) -> dict[int, InvalidRows]:
    """The faults of two stretches of rows, by group."""
    faults = dict(later)
    for batch_index, fault in earlier.items():
        faults[batch_index] = fault + later[batch_index] if batch_index in later else fault
    return faults


def validate(data: Columns, support: Domain, size: int) -> ValidatedData:
    """Leave out missing rows and those of weight 0, note impossible ones, and pack the rest."""
    lower = data.lower.astype(float, copy=False)
    upper = data.upper
    groups = data.groups
    exact: Any = np.True_
    if upper is None:
        absent, upper = np.isnan(lower), lower
    else:
        lower = np.fmax(lower, -np.inf)
        upper = np.fmin(upper, np.inf)
        absent = (lower == -np.inf) & (upper == np.inf)
        exact = lower == upper
    used = ~absent if groups is None else ~absent & (groups >= 0)
    exists = np.True_ if data.weights is None else data.weights > 0
    left_out = np.flatnonzero(~used & exists)
    places = np.zeros_like(left_out) if groups is None else groups[left_out] % (size + 1)
    used &= exists

    faults: dict[int, InvalidRows] = {}
    for cause, bad in _impossible(data, lower, upper, exact, support):
        bad = bad & used
        if bad.any():
            faults = _faults(cause, np.flatnonzero(bad), data, lower, upper) | faults
            used &= ~bad

    truncation = None if data.truncation is None else _open_below(*data.truncation, support)
    if data.upper is None:
        rows: Any = slice(None) if used.all() else used
    else:
        rows = np.flatnonzero(used & exact)
    attached = _Attached(data.weights, groups, data.design)
    blocks = _pack_exact(lower[rows], attached.take(rows), support)
    if data.upper is not None:
        if truncation is not None:
            lower = np.maximum(lower, truncation[0])
            upper = np.minimum(upper, truncation[1])
        rows = np.flatnonzero(used & ~exact)
        blocks += _pack_ranges(lower[rows], upper[rows], attached.take(rows), support, False)
    if truncation is not None:
        blocks += _pack_truncation(truncation, attached, np.flatnonzero(used), support)
    return ValidatedData(Blocks(blocks, size), np.bincount(places, minlength=size + 1), faults)


def validate_in_parts(data: Columns, support: Domain) -> ValidatedData:
    """`validate` for one group, on all threads, with no mask as long as the data."""

    def part(rows: slice) -> ValidatedData:
        return validate(dataclasses.replace(data.take(rows), first_row=rows.start), support, 1)

    return add_blocks(part, row_blocks(len(data.lower), cells=4 * BLOCK_CELLS))


def _pack_exact(x: Floats, attached: _Attached, support: Domain) -> list[Block]:
    """Blocks of exact values. Counts are tallied first, which usually leaves a few rows."""
    weights, groups, design = attached
    if support.whole and design is None and len(x) > 100:
        least = x.min()
        span = int(x.max() - least) + 1
        if span * (1 if groups is None else int(groups.max()) + 1) < len(x):
            keys = (x - least).astype(np.intp)
            tally = np.bincount(keys if groups is None else keys + span * groups, weights)
            seen = np.flatnonzero(tally)
            x = seen % span + least
            weights = tally[seen].astype(float)
            groups = None if groups is None else seen // span
    return pack(Censoring.EXACT, x, None, weights, groups, design)


def _impossible(
    data: Columns, lower: Floats, upper: Floats, exact: Mask, support: Domain
) -> Iterator[tuple[str, Mask]]:
    yield "support", exact & ~support.contains(lower)
    if data.upper is not None:
        yield "order", lower > upper
        first, last = _open_below(support.low, support.high, support)
        top = np.floor(upper) if support.whole else upper
        yield "support", ~exact & ((top <= first) | (lower >= last) | (top <= lower))
        if support.low >= 0:  # a running time below 0 is a slip, such as two dates swapped
            yield "negative", (upper == np.inf) & (lower < min(first, 0))
    if data.truncation is not None:
        low, high = data.truncation
        first, last = _open_below(low, high, support)
        # A unit last seen alive before it entered the study is a slip, not a range to cut short.
        too_early = (upper == np.inf) & (lower < first) & (lower > support.low)
        ranges = (upper <= first) | (lower >= last) | too_early
        yield (
            "truncation",
            np.where(exact, (lower < low) | (lower > high), ranges) | (first >= last),
        )


def _open_below(low: Any, high: Any, support: Domain) -> tuple[Any, Any]:
    """[low, high] as (low, high]. The two differ only for counts."""
    return (np.ceil(low) - 1, np.floor(high)) if support.whole else (low, high)


def _faults(
    cause: str, rows: Integers, data: Columns, lower: Floats, upper: Floats
) -> dict[int, InvalidRows]:
    groups = np.zeros_like(rows) if data.groups is None else data.groups[rows]
    batch_indices, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    return {
        int(batch_index): InvalidRows(
            cause, int(count), data.row_number(int(row)), lower[row], upper[row]
        )
        for batch_index, row, count in zip(batch_indices, rows[firsts], counts, strict=True)
    }


def _pack_truncation(
    truncation: tuple[Floats, Floats], attached: _Attached, rows: Integers, support: Domain
) -> list[Block]:
    weights, groups, design = attached = attached.take(rows)
    if np.ndim(truncation[0]) or design is not None:
        low, high = (end[rows] if np.ndim(end) else np.full(len(rows), end) for end in truncation)
        return _pack_ranges(low, high, attached, support, True)
    # Limits that all rows share are one row per group.
    totals = np.bincount(np.zeros_like(rows) if groups is None else groups, weights)
    present = np.flatnonzero(totals)
    low, high = (np.full(len(present), end) for end in truncation)
    attached = _Attached(totals[present].astype(float), None if groups is None else present)
    return _pack_ranges(low, high, attached, support, True)


def _pack_ranges(
    lower: Floats, upper: Floats, attached: _Attached, support: Domain, truncation: bool
) -> list[Block]:
    first, last = _open_below(support.low, support.high, support)
    if support.whole:
        lower, upper = np.floor(lower), np.floor(upper)
    has_lower, has_upper = lower > first, upper < last
    kinds = [
        (Censoring.RIGHT, has_lower & ~has_upper, lower, None),
        (Censoring.LEFT, has_upper & ~has_lower, upper, None),
        (Censoring.INTERVAL, has_lower & has_upper, lower, upper),
        (Censoring.UNINFORMATIVE, ~(has_lower | has_upper | truncation), lower, None),
    ]
    blocks = []
    for kind, mask, x, end in kinds:
        if mask.any():
            rows = slice(None) if mask.all() else np.flatnonzero(mask)
            starts, ends, own = _merged_ties(x[rows], rows_at(end, rows), attached.take(rows))
            blocks += pack(kind, starts, ends, *own, truncation=truncation)
    return blocks


def _merged_ties(
    x: Floats, upper: Floats | None, attached: _Attached
) -> tuple[Floats, Floats | None, _Attached]:
    """Limits are mostly set by a schedule, so that many rows share each. Those count as one."""
    weights, groups, design = attached
    if design is not None or (groups is None and len(x) < 2 * _PROBED):
        return x, upper, attached
    if groups is not None:
        return _merged_in_groups(x, upper, weights, groups)
    keys = x if upper is None else x + np.pi * upper  # different pairs seldom share such a key
    stride = len(x) // _PROBED
    common, firsts = np.unique(keys[::stride], return_index=True)
    if len(common) > _PROBED // 2:
        return x, upper, attached
    codes = common[:-1].searchsorted(keys)
    examples = firsts * stride
    tied = x[examples][codes] == x
    if upper is not None:
        tied &= upper[examples][codes] == upper
    others = np.flatnonzero(~tied)
    totals = np.bincount(codes, tied if weights is None else tied * weights, len(common))
    kept = np.concatenate([examples, others])
    weights = np.concatenate([totals, ones_unless(rows_at(weights, others), len(others))])
    return x[kept], rows_at(upper, kept), _Attached(weights, None)


def _merged_in_groups(
    x: Floats, upper: Floats | None, weights: Floats | None, groups: Integers
) -> tuple[Floats, Floats | None, _Attached]:
    """The same within each group, if a look at one limit of each shows that sorting will pay."""
    examples = np.full(groups.max() + 1, np.nan)
    examples[groups] = x
    if np.count_nonzero(x == examples[groups]) < 2 * np.count_nonzero(examples == examples):
        return x, upper, _Attached(weights, groups)
    keys = np.array([x, groups] if upper is None else [upper, x, groups])
    ordered = keys[:, order := np.lexsort(keys)]
    firsts = np.flatnonzero(np.r_[True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    totals, kept = np.add.reduceat(ones_unless(weights, len(x))[order], firsts), order[firsts]
    return x[kept], rows_at(upper, kept), _Attached(totals, groups[kept])
