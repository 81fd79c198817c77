"""Cells as people type them: missing marks, names and labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from likeliest._data.kinds import key_of

MISSING = ("", "na", "n/a", "nan", "#n/a")
# As labels, these further marks may be meant.
MISSING_VALUES = (*MISSING, "null", "none", "-", "?", ".", "<na>")
_ANSWERS = ("y", "n", "no")
_MOST_SPELLINGS = 2000

Warn = Callable[[str], None]  # tells the user what was skipped or guessed
Refuse = Callable[[pl.Series, pl.Series, str], None]  # which cells, all cells, and why


def name_key(name: str) -> str:
    """The same for a column's name, in which an underscore is a space."""
    return key_of(name.replace("_", " ")).removeprefix("# ")


def written(cells: pl.Series) -> pl.Series:
    """Single values of any type as text."""
    return cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)


def as_text(cells: pl.Series, marks: Iterable[str] = MISSING) -> pl.Series:
    """Trimmed text, with null for what is missing."""
    text = written(cells).str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(list(marks)), None) if len(text) else text


@dataclass
class Spellings:
    """Gives labels that differ only in case or spacing their first, most common spelling."""

    column: str
    exact: bool
    say: Warn
    usual: dict[str, str] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)
    first_unseen: str = ""  # the first label that was not among the known ones
    whole: bool | None = None  # whether the numbers among the labels are all whole

    def expect(self, labels: Iterable[str]) -> None:
        """Spellings that are settled already, such as those that a model has learnt."""
        self.known.update(labels)
        self.usual |= {key_of(label): label for label in self.known}

    def __call__(self, cells: pl.Series, refuse: Refuse) -> pl.Series:
        """The labels of one batch."""
        text = written(cells)
        counts = text.rename("label").drop_nulls().value_counts()
        labels = counts.sort("count", "label", descending=[True, False])["label"]
        marks = [""] if self.exact else MISSING
        if len(labels) > _MOST_SPELLINGS:  # identifiers, which nobody has typed
            return self._without_zeros(as_text(text, marks))
        tidy = self._without_zeros(as_text(labels, marks))
        tidy = tidy if self.exact else tidy.str.normalize("NFC")  # macOS sets accents apart
        changes: dict[str, str | None] = {}
        for given, trimmed in zip(labels, tidy, strict=True):
            usual = None if trimmed is None else self._usual_spelling(trimmed)
            if usual != given:
                changes[given] = usual
            if usual == trimmed:
                continue
            # In a short code, such as the genotypes AA and Aa, case may be the whole point.
            if len(trimmed) < 3 and key_of(trimmed) not in _ANSWERS and not self.known:
                remedy = "Spell them alike, or give --exact-labels"
                refuse(text == given, cells, f"differs from {usual!r} only in case. {remedy}")
            self.say(
                f"In column {self.column!r}, {trimmed!r} is read as {usual!r}; --exact-labels "
                "keeps them apart."
            )
        return text.replace(changes) if changes else text

    def _without_zeros(self, labels: pl.Series) -> pl.Series:
        """Among whole numbers, 2.0 is the label 2. Beside the code 250.1, 250.00 is another."""
        whole = labels.str.replace(r"^(-?(?:0|[1-9]\d*))[.,]0{1,2}$", "${1}")
        if self.known:
            return whole.zip_with(whole.is_in(self.known) & ~labels.is_in(self.known), labels)
        if self.whole is None and labels.count():
            self.whole = not self.exact and not whole.str.contains(r"^\d+[.,]\d+$").any()
        return whole if self.whole else labels

    def _usual_spelling(self, label: str) -> str:
        if not self.exact and label not in self.known:
            label = self.usual.setdefault(key_of(label), label)
        if self.known and label not in self.known and not self.first_unseen:
            self.first_unseen = label
            self.say(
                f"Column {self.column!r} has labels that the model has not seen, such as "
                f"{label!r}; they count as missing."
            )
        return label
