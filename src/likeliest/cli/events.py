"""The `--event` column: which of its marks mean a failure, and which a censored time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from likeliest._data.marks import (
    events_among,
    failures_among,
    listed_marks,
    names_censoring,
    plain_mark,
)
from likeliest.io.tables import Warn, as_text
from likeliest.wording import counted

_MOST_MARKS = 1000
_BLANK = ""


@dataclass
class Events:
    """Numbers the marks as batches go by. Their meaning is settled once all have been seen."""

    column: str
    failures: Sequence[str]  # as given by --event-value
    blank: str | None  # as given by --blank-event
    codes: dict[str, int] = field(default_factory=lambda: {_BLANK: 0})
    blanks: int = 0
    first_blank: int = 0  # its line

    _READING = "failures: {}; censored: {}"

    def __post_init__(self) -> None:
        if self.blank not in (None, "censored", "missing"):
            raise ValueError(f"--blank-event takes censored or missing, not {self.blank!r}.")

    def coded(self, time: str, event: str, line: str, batch: pl.DataFrame) -> pl.DataFrame:
        """The batch with a number in place of each mark, and without its line numbers."""
        cells = batch[event].cast(pl.String).fill_null(_BLANK)
        written = cells.unique(maintain_order=True)
        codes = [self._code(mark) for mark in as_text(written).fill_null(_BLANK)]
        coded = cells.replace_strict(written, codes, return_dtype=pl.UInt16)
        blanks = ((coded == 0) & batch[time].is_not_nan()).arg_true()
        if len(blanks) and not self.blanks:
            self.first_blank = batch[line][blanks[0]]
        self.blanks += len(blanks)
        return batch.with_columns(coded).drop(line)

    def meanings(self, say: Warn) -> list[float | None]:
        """For each code: 1 for a failure, 0 for a censored time, and None for a missing one."""
        if self.blanks and self.blank is None:
            raise ValueError(
                f"Column {self.column!r} is blank in {counted(self.blanks, 'row')} (first on line "
                f"{self.first_blank}). Give --blank-event censored if a blank means "
                "that there was no failure, or --blank-event missing to leave those rows out."
            )
        _, *marks = self.codes
        failures = self._given(marks) if self.failures else self._conventional(marks)
        if failures != {"1"} or not set(marks) <= {"0", "1"}:
            ended = listed_marks([mark for mark in marks if mark in failures])
            lasted = listed_marks([mark for mark in marks if mark not in failures])
            say(f"In column {self.column!r}, {self._READING.format(ended, lasted)}.")
        of_blank = 0.0 if self.blank == "censored" else None
        return [of_blank, *(float(mark in failures) for mark in marks)]

    def _code(self, mark: str) -> int:
        if len(self.codes) > _MOST_MARKS:
            raise ValueError(
                f"Column {self.column!r} has over {_MOST_MARKS:,} different values. --event takes "
                "a column that says whether each row failed (1) or was censored (0)."
            )
        return self.codes.setdefault(plain_mark(mark), len(self.codes))

    def _given(self, marks: list[str]) -> set[str]:
        for value in self.failures:
            if plain_mark(value) not in marks:
                raise ValueError(
                    f"--event-value {value!r} is not in column {self.column!r}, which holds "
                    f"{listed_marks(marks)}."
                )
        return set(map(plain_mark, self.failures))

    def _conventional(self, marks: list[str]) -> set[str]:
        if (failures := failures_among(held := set(marks), self.column)) is not None:
            return failures
        hint = " (2, in R's coding of 1 and 2)" if held == {"1", "2"} else ""
        if names_censoring(self.column) and held == {"0", "1"}:
            hint = " (0, if 1 means censored as the column's name suggests)"
        raise ValueError(
            f"Column {self.column!r} holds {listed_marks(marks)}, which does not show who "
            f"failed. Name the mark of a failure with --event-value{hint}; the other rows are then "
            "censored."
        )


class Responses(Events):
    """The words of a Bernoulli response, of which the event's count as 1."""

    _READING = "the event, counted as 1: {}; counted as 0: {}"

    def _conventional(self, marks: list[str]) -> set[str]:
        if (events := events_among(set(marks))) is not None:
            return events
        raise ValueError(
            f"Column {self.column!r} holds {listed_marks(marks)}, which does not show which is "
            "the event. Name it with --event-value; the other rows then count as 0."
        )


def as_indicator(event: str, meanings: list[float | None], batch: pl.DataFrame) -> pl.DataFrame:
    """A coded batch with each code's meaning in its place."""
    return batch.with_columns(pl.Series(event, meanings, pl.Float64).gather(batch[event]))
