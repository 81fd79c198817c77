"""A sample that can be passed over any number of times, held in memory or read again each time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likeliest._data.columns import Labels
from likeliest._data.observations import Columns, DataSpec
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.arrays import Floats, Integers, Mask
from likeliest._numerics.caching import cached
from likeliest._numerics.rows import Rows
from likeliest._numerics.selection import grouped_order
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family
from likeliest.distributions.summary import SufficientStatistics
from likeliest.errors import data_changed
from likeliest.fitting.sample.blocks import Block, Blocks, Censoring, Terms, pack, pack_lines
from likeliest.fitting.sample.counts import SampleCounts
from likeliest.fitting.sample.summary import summarize
from likeliest.fitting.sample.thinning import Piece, packed, thinned
from likeliest.fitting.sample.validation import ValidatedData, validate, validate_in_parts

Result = TypeVar("Result")

PILOT_ROWS = 8192
SUBSAMPLE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Sample:
    """Validated observations of one variable, for one or more groups."""

    counts: SampleCounts
    support: Domain
    packed: Blocks | None = None
    columns: Columns | None = None  # as given, for resampling
    stream: tuple[DataSpec, Source] | None = None
    labels: Labels | None = None
    summaries: dict[type[Family], SufficientStatistics] = field(default_factory=dict)
    _pilots: dict[str, "Sample"] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, data_spec: DataSpec, source: Source, support: Domain) -> "Sample":
        """Validate the rows of a source, in one pass."""
        if isinstance(source, InMemory):
            return cls.of(*data_spec.columns(source.data, 0), support)
        sample_counts = source.total(
            lambda *chunk: SampleCounts.of(_validated(data_spec, support, *chunk))
        )
        return cls(sample_counts, support, stream=(data_spec, source), labels=data_spec.labels)

    @classmethod
    def of(cls, data: Columns, labels: Labels | None, support: Domain) -> "Sample":
        """Validate rows that are in memory."""
        size = 1 if labels is None else len(labels)
        grouped = data.groups is None or data.groups.min(initial=0) >= 0
        if data.bare and not support.whole and grouped:
            blocks = Blocks(pack(Censoring.EXACT, data.lower, None, None, data.groups), size)
            if (sample_counts := _counts_if_valid(blocks, support)) is not None:
                return cls(sample_counts, support, blocks, data, labels=labels)
        validated = (
            validate_in_parts(data, support) if labels is None else validate(data, support, size)
        )
        return cls(SampleCounts.of(validated), support, validated.blocks, data, labels=labels)

    @classmethod
    def summarized(cls, data: Columns, support: Domain, family: type[Family]) -> "Sample":
        """The same, but of valid exact values only the family's sufficient statistics are taken.

        Their blocks, which may be a copy, are then made only if something needs the rows.
        """
        exact = data.upper is None and data.truncation is None and len(data)
        if exact and (found := summarize(family, support, data.lower, data.weights)):
            return cls(found[0], support, columns=data, summaries={family: found[1]})
        return cls.of(data, None, support)

    @classmethod
    def of_replicates(cls, data: Columns, count: int, support: Domain) -> "Sample":
        """Samples of equal length that lie end to end, as a group each."""
        if data.bare and not support.whole:
            blocks = Blocks(pack_lines(data.lower.reshape(count, -1)), count)
            if (sample_counts := _counts_if_valid(blocks, support)) is not None:
                return cls(sample_counts, support, blocks, labels=np.arange(count))
        groups = np.repeat(np.arange(count), len(data.lower) // count)
        return cls.of(replace(data, groups=groups), np.arange(count), support)

    @cached
    def blocks(self) -> Blocks | None:
        """The rows, if they are in memory."""
        if self.packed is None and self.columns is not None:
            return Sample.of(self.columns, self.labels, self.support).packed
        return self.packed

    @property
    def size(self) -> int:
        """The number of groups."""
        return len(self.counts.low)

    def total(self, terms: Terms, width: int, batch_indices: Integers) -> Floats:
        """One pass: `Blocks.total` over the rows of these groups, which may repeat."""
        return self.visit(lambda blocks: blocks.total(terms, width, batch_indices))

    def visit(self, measure: Callable[[Blocks], Result]) -> Result:
        """The measures of all chunks, added."""
        if self.stream is None:
            assert self.blocks is not None
            return measure(self.blocks)
        (data_spec, source), support = self.stream, self.support
        return source.total(lambda *chunk: measure(_validated(data_spec, support, *chunk).blocks))

    def of_groups(self, batch_indices: Integers) -> "Sample":
        """The valid rows of some groups, which must be in memory."""
        assert self.blocks is not None
        blocks, missing = self.blocks.take(batch_indices), np.zeros(len(batch_indices) + 1, np.intp)
        return Sample(SampleCounts.of(ValidatedData(blocks, missing)), self.support, blocks)

    def rows_of(self, batch_index: int) -> Columns:
        """One group's rows: all of them if they are in memory, and else a subsample."""
        if self.stream is None:
            assert self.columns is not None
            if self.size == 1:
                return self.columns.of_group(batch_index)
            rows, edges, _ = self._by_group
            return rows.take(np.arange(*edges[batch_index : batch_index + 2])).of_group(0)
        data_spec, source = self.stream
        pieces = source.pieces_of_subsample(
            lambda *chunk: data_spec.columns(*chunk)[0].of_group(batch_index), SUBSAMPLE_ROWS
        )
        return Columns.joined(pieces)

    def check_unchanged(self, batch_index: int) -> None:
        """A fit keeps no copy of its data, so later work must see that they are still the same."""
        if self.columns is None:
            return
        unchanged = self._by_group[2] if self.size > 1 else self._unchanged(self.columns)
        if not unchanged[batch_index]:
            raise data_changed()

    @cached
    def _by_group(self) -> tuple[Columns, Integers, Mask]:
        """A copy of the rows by group, where each begins, and whether it is as it was fitted."""
        assert self.columns is not None
        assert self.columns.groups is not None
        slots = self.columns.groups + 1  # the rows of no group come first
        edges = np.bincount(slots, minlength=self.size + 1).cumsum()
        rows = self.columns.take(grouped_order(slots, self.size + 1))
        return rows, edges, self._unchanged(self.columns)

    def _unchanged(self, columns: Columns) -> Mask:
        if self.summaries:
            now = Sample.summarized(columns, self.support, *self.summaries)
        else:
            now = Sample.of(columns, self.labels, self.support)
        # A change to one group may pack the others differently, which rounds their sums.
        rounding = 1e-13 * (self.size > 1)
        return np.asarray(np.isclose(now.counts.sums, self.counts.sums, rounding, 0).all(axis=1))

    def pilot(self) -> "Sample":
        """A thinned copy in memory, whose fit is a close start for that of a large sample."""
        if self.blocks is not None and self.counts.rows.max(initial=0) <= 2 * PILOT_ROWS:
            return self
        if "thinned" not in self._pilots:
            self._pilots["thinned"] = self._thinned()
        return self._pilots["thinned"]

    def imputed_values(self) -> Blocks:
        """A plausible exact value for each row, with every group whole in one block."""
        assert self.blocks is not None
        observed = [block for block in self.blocks.blocks if not block.truncation]
        lines = sum(
            1 if isinstance(each.batch_indices, int) else len(each.batch_indices)
            for each in observed
        )
        if not self.counts.censored and lines == np.count_nonzero(self.counts.rows):
            return Blocks(observed, self.size)
        if self.size == 1 and not self.counts.censored and observed:
            whole = Rows.joined([block.rows for block in observed])
            return Blocks([Block(Censoring.EXACT, 0, whole)], 1)
        pieces = []
        for piece in thinned(np.ones(self.size, np.intp), Blocks(observed, self.size)):
            if piece.kind is Censoring.UNINFORMATIVE:
                continue
            x = piece.x if piece.upper is None else (piece.x + piece.upper) / 2
            if self.support.whole:
                x = np.ceil(x) + (piece.kind is Censoring.RIGHT)
            pieces.append(Piece.exact(x, piece.weights, piece.batch_indices))
        return packed(pieces, self.size, longest=1 << 62)

    def _thinned(self) -> "Sample":
        sample_counts = self.counts
        strides = np.maximum(sample_counts.rows // PILOT_ROWS, 1).astype(np.intp)
        pieces = self.visit(partial(thinned, strides))
        # The extremes decide whether parameters that bound the support are possible at all.
        batch_indices = np.flatnonzero((strides > 1) & (sample_counts.exact.weight > 0))
        typical = (sample_counts.weight / sample_counts.rows)[batch_indices]
        kept = np.concatenate([[], *(it.x for it in pieces if it.kind is Censoring.EXACT)])
        for extreme in (sample_counts.low, sample_counts.high):
            lacking = ~np.isin(x := extreme[batch_indices], kept)
            pieces.append(Piece.exact(x[lacking], typical[lacking], batch_indices[lacking]))
        blocks = packed(pieces, self.size)
        return Sample(
            SampleCounts.of(ValidatedData(blocks, sample_counts.missing)), self.support, blocks
        )


def _counts_if_valid(blocks: Blocks, support: Domain) -> SampleCounts | None:
    """Most data are valid, and then their range proves it without a look at each row."""
    sample_counts = SampleCounts.of(ValidatedData(blocks, np.zeros(blocks.size + 1, np.intp)))
    return sample_counts if support.spans(sample_counts.low, sample_counts.high).all() else None


def _validated(data_spec: DataSpec, support: Domain, chunk: Any, first_row: int) -> ValidatedData:
    data, labels = data_spec.columns(chunk, first_row)
    return validate(data, support, 1 if labels is None else len(labels))
