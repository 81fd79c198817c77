"""The `--detected` column: which of its marks mean that a value is only a detection limit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from likeliest._data.limits import DETECT_MARKS, NONDETECT_MARKS
from likeliest._data.marks import listed_marks, plain_mark
from likeliest.io.tables import as_text, signs_of

_YES, _NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
_NAMES_NONDETECTS = re.compile(r"(?i)cen|no[nt].?detect|undetect|below|bdl|(^|[\W_])nd($|[\W_])")


@dataclass
class Detects:
    """Turns a flag beside each value into the sign that a cell such as `<0.5` has."""

    column: str
    nondetects: Sequence[str]  # as given by --nondetect-value
    seen: set[str] = field(default_factory=set)

    def signed(self, values: str, flags: str, batch: pl.DataFrame) -> pl.DataFrame:
        """The batch, with a sign on every value that is flagged."""
        cells = batch[flags].cast(pl.String).fill_null("")
        written = cells.filter(batch[values].is_not_nan()).unique()
        marks = [plain_mark(mark) for mark in as_text(written).fill_null("")]
        self.seen.update(marks)
        flagged = cells.is_in(written.filter(list(map(self._is_nondetect, marks))).implode())
        signs = pl.when(flagged).then(pl.lit("<")).otherwise(batch[signs_of(values)])
        return batch.with_columns(signs.alias(signs_of(values)))

    def check(self) -> None:
        """Once all rows have been seen."""
        for value in self.nondetects:
            if plain_mark(value) not in self.seen:
                raise ValueError(
                    f"--nondetect-value {value!r} is not in column {self.column!r}, which holds "
                    f"{listed_marks(sorted(self.seen))}."
                )

    def _is_nondetect(self, mark: str) -> bool:
        if self.nondetects:
            return mark in map(plain_mark, self.nondetects)
        if mark in NONDETECT_MARKS:
            return True
        if mark in DETECT_MARKS or not (mark or self.seen & (_YES | _NO)):
            return False
        if mark in _YES | _NO and _NAMES_NONDETECTS.search(self.column):
            return mark in _YES
        if mark in _YES | _NO and "detect" in self.column.lower():
            return mark in _NO
        raise ValueError(
            f"Column {self.column!r} holds {listed_marks(sorted(self.seen))}, which does not show "
            "which values are non-detects. Name their mark with --nondetect-value."
        )
