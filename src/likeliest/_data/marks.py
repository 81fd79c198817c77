"""Words that say whether an event happened, such as yes and no, or failed and censored."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from likeliest._data.columns import factorize
from likeliest._data.kinds import key_of, storage_of
from likeliest._numerics.arrays import Floats

_ENDED = "fail failed failure dead deceased death died event exact observed uncensored"
_LASTED = "censored right-censored suspended suspension survived alive living running working"
# Words in a column's name by which 1 or yes may well mean that there was no failure.
_NAMES_CENSORING = re.compile(
    rf"(is|right|r)?(cens(or(ed|ing)?)?|cnsr|{_LASTED.replace(' ', '|')}|active|ongoing|retained)"
    "|survives?|survivor|operating|operational|intact|current|open|still|no|not|non|free"
)
# Marks for a failure, and for censoring. They come in sets because F is false beside T, and a
# failure beside S.
_CONVENTIONS = [
    (set(ended.split()), set(lasted.split()))
    for ended, lasted in [
        (f"1 true yes y {_ENDED}", f"0 false no n {_LASTED}"),
        ("t", "f"),
        (f"f {_ENDED}", f"s c {_LASTED}"),
    ]
]


def events_among(marks: set[str]) -> set[str] | None:
    """Those of a Bernoulli response's marks that count as 1, or None if they do not show it."""
    for ended, lasted in _CONVENTIONS[:2]:  # here, F beside S may be a failure beside a success
        if marks <= ended | lasted:
            return marks & ended
    return None


def failures_among(marks: set[str], column: str) -> set[str] | None:
    """The same for the events of lifetimes, in a column of this name."""
    readings = {
        frozenset(marks & ended) for ended, lasted in _CONVENTIONS if marks <= ended | lasted
    }
    plain = not names_censoring(column) or marks <= set(f"{_ENDED} {_LASTED}".split())
    return set(readings.pop()) if len(readings) == 1 and plain else None


def names_censoring(column: str) -> bool:
    """Whether, by a column's name, 1 or yes may well mean that there was no failure."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)
    return any(_NAMES_CENSORING.fullmatch(word.lower()) for word in words)


def read_marks(
    column: Any, what: str, chosen: Callable[[set[str]], set[str] | None]
) -> Floats | None:
    """A column of words as 1 for an event, 0 and NaN. None if it holds no words.

    >>> read_marks(["Yes", "no", None], "x", events_among)
    array([ 1.,  0., nan])
    """
    if np.ndim(column) != 1 or storage_of(column) not in ("text", "object", "label"):
        return None
    labels, codes = factorize(column)
    if not any(isinstance(it, str) and it.strip()[:1].isalpha() for it in labels.tolist()):
        return None
    marks = [plain_mark(str(label)) for label in labels.tolist()]
    if (events := chosen(set(marks) - {""})) is None:
        raise ValueError(
            f"The labels of {what}, {listed_marks(marks)}, do not show which is the event. Give "
            "true or false for each row, as from comparing the column with the event's label."
        )
    return np.array([*(mark in events if mark else np.nan for mark in marks), np.nan])[codes]


def plain_mark(mark: str) -> str:
    """A mark without its case and spacing, and 1.0 as 1."""
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", key_of(mark))


def listed_marks(marks: list[str]) -> str:
    """The first few, for a message."""
    return ", ".join(map(repr, marks[:10])) + (", ..." if marks[10:] else "") or "none"
