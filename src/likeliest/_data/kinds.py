"""What a column holds: numbers, labels, dates or durations. Dates and durations count in days."""

import datetime
import itertools
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import as_array, as_frame, as_numbers, is_missing, library_of, top_of

# A "prose" column holds free text, and an "identifier" is not read at all.
Kind = Literal["number", "label", "date", "duration", "prose", "identifier"]
# Booleans are labels or numbers as the model asks, and only its cells show what text holds.
Storage = Kind | Literal["boolean", "text", "object"]

IDENTIFIER_NAME = (
    r"(?i)(^|[\W_])(id|key|index|uuid|serial|row|no|nr|number)\.?$|(?-i:[a-z]I[dD]$)"
    r"|^(__index_level_\d+__|#|column 1|unnamed: 0)$"
)

_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_YEAR = re.compile(r"\s*\d{4}-")
_MOST_STRAYS = 3  # different words. With more, a column is one of labels
_FEW_VALUES = 20  # different numbers or dates, which beside a word are labels too
_LONGEST_SCALE = 100  # whole numbers between open ends, such as ages up to "90+"
_DAY = np.timedelta64(1, "D")
_BY_NUMPY_KIND: dict[str, Storage] = {
    **dict.fromkeys("iufc", "number"),
    **dict.fromkeys("UT", "text"),
    "b": "boolean",
    "M": "date",
    "m": "duration",
    "O": "object",
}
_BY_POLARS_TYPE: dict[str, Storage] = {
    "Boolean": "boolean",
    "String": "text",
    "Date": "date",
    "Datetime": "date",
    "Duration": "duration",
    "Time": "duration",
    "Categorical": "label",
    "Enum": "label",
}


def storage_of(column: Any) -> Storage:
    """What a column's type says of it, with no look at its cells."""
    library = library_of(column)
    if library == "pyarrow":
        import polars as pl

        return storage_of(pl.Series(column[:0]))
    if library == "polars":
        dtype = column.dtype
        return (
            "number" if dtype.is_numeric() else _BY_POLARS_TYPE.get(type(dtype).__name__, "object")
        )
    dtype = column.dtype if hasattr(column, "dtype") else as_array(column).dtype
    if isinstance(dtype, np.dtype):
        return _BY_NUMPY_KIND.get(dtype.kind, "label")
    if dtype.name.startswith(("category", "dictionary")):
        return "label"
    if dtype.name in ("str", "string"):
        return "text"
    return _BY_NUMPY_KIND.get(dtype.kind, "label")


def number_matrix(frame: Any) -> NDArray[Any] | None:
    """A data frame as one array, if all its columns hold numbers."""
    library = library_of(frame)
    if library == "pandas":
        plain = len(frame) < 100 or number_matrix(frame.iloc[:1]) is not None
    else:  # beside numbers, Polars would turn dates and durations into ticks
        types = frame.dtypes if library == "polars" else as_frame(frame).schema.values()
        plain = all(dtype.is_numeric() for dtype in types)
    return whole if plain and (whole := np.asarray(frame)).dtype.kind in "iuf" else None


@dataclass(frozen=True)
class Contents:
    """Enough of a text or object column's distinct cells to settle its kind. Chunks add."""

    words: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    dates: frozenset[str] = frozenset()
    types: frozenset[Storage] = frozenset()

    @classmethod
    def of(cls, column: Any, name: Any) -> "Contents":
        """The top of a column mostly shows that it holds words, and spares a look at the rest."""
        top = cls._of_all(top_of(column, 1000), name)
        settled = len(top.words) > _MOST_STRAYS or len(column) <= 1000
        return top if settled else cls._of_all(column, name)

    @classmethod
    def _of_all(cls, column: Any, name: Any) -> "Contents":
        types: set[Storage] = set()
        if storage_of(column) == "text":
            text = _as_text(column).unique().drop_nulls()
            types.add("text")
        else:
            try:
                cells = [cell for cell in set(as_array(column).tolist()) if not is_missing(cell)]
            except TypeError:
                raise ValueError(
                    f"Column {name!r} holds lists or records, not single values. Leave it out."
                ) from None
            types.update(map(_storage_of_type, set(map(type, cells))))
            if "text" not in types:
                return cls(types=frozenset(types))
            text = _as_text(list(map(str, cells)))
        from likeliest._data.dates import ISO_DATE, iso_moments

        is_number, is_date = text.str.contains(_NUMBER), text.str.contains(ISO_DATE)
        if is_date.any():
            is_date = iso_moments(text).is_not_null()
        is_word = ~is_number & ~is_date & (text.str.strip_chars() != "")
        words, numbers, dates = (_some(text.filter(it)) for it in (is_word, is_number, is_date))
        return cls(words, numbers, dates, frozenset(types))

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            _some(self.words | other.words),
            _some(self.numbers | other.numbers),
            _some(self.dates | other.dates),
            self.types | other.types,
        )

    def settled(self, name: Any, blank: Kind) -> Storage:
        """The column's kind, or "boolean", or `blank` if it has no cells.

        A stray word must not turn measurements into labels.
        """
        if "text" not in self.types:
            return next(iter(self.types), blank) if len(self.types) < 2 else "label"
        if self.dates and not self.words and not self.numbers:
            return "date"
        is_scale = (
            len(self.numbers) <= _LONGEST_SCALE
            and all(float(each).is_integer() for each in self.numbers)
            and all(any(map(str.isdigit, word)) for word in self.words)
        )
        for what, values, strays in (
            ("dates", self.dates, self.words | self.numbers),
            ("numbers", () if is_scale else self.numbers, self.words | self.dates),
        ):
            if 0 < len(strays) <= _MOST_STRAYS and len(values) > _FEW_VALUES:
                raise ValueError(
                    f"Column {name!r} holds {what}, but also {min(strays)!r}. Make that cell "
                    f"missing and convert the column to {what}, or make the column categorical."
                )
        return "label"


def as_measurements(column: Any, what: str) -> tuple[NDArray[Any], Kind]:
    """Cells as numbers, with NaN for missing, and their kind. `what` names them in errors.

    >>> as_measurements(["1970-01-03 12:00", None], "x")
    (array([2.5, nan]), 'date')
    """
    if library_of(column) == "pandas" and getattr(getattr(column, "dtype", None), "tz", None):
        column = column.array.tz_convert(None)  # to UTC, with no object for each cell
    array = as_array(column)
    if array.dtype.kind in "OUT":
        array = _as_times(array, what)
    if array.dtype.kind == "M":
        return (array - np.datetime64(0, "D")) / _DAY, "date"
    if array.dtype.kind == "m":
        return np.asarray(array / _DAY), "duration"
    return as_numbers(array, what), "number"


def key_of(text: str) -> str:
    """Text without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_texts(column: Any) -> NDArray[Any]:
    """Cells as an array of strings, in which a missing one is empty."""
    cells = as_array(column).tolist()
    return np.array(["" if _is_blank(cell) else str(cell) for cell in cells], dtype=object)


def holds_durations(column: Any) -> bool:
    """Whether a column or a single value is of durations, or some column of a frame is."""
    if (frame := as_frame(column)) is not None:
        return any(type(dtype).__name__ == "Duration" for dtype in frame.schema.values())
    if not isinstance(column, list | tuple):
        typed = hasattr(column, "__len__") and not isinstance(column, range)
        if (storage := storage_of(column if typed else as_array(column))) != "object":
            return storage == "duration"
        column = as_array(column).flat
    first = next((cell for cell in column if not _is_blank(cell)), None)
    return _storage_of_type(type(first)) == "duration"


def from_days(days: NDArray[Any], kind: Kind) -> NDArray[Any]:
    """The dates or durations that some numbers of days stand for."""
    spans = np.round(days.astype(float) * 86_400e6).astype("timedelta64[us]")
    return np.asarray(spans + np.datetime64(0, "us") if kind == "date" else spans)


def _as_times(array: NDArray[Any], what: str) -> NDArray[Any]:
    """Objects or text as NumPy's dates or durations, if that is what they are."""
    first = next((cell for cell in array.flat if not _is_blank(cell)), None)
    kind = _storage_of_type(type(first))
    if kind == "text" and _YEAR.match(str(first)):
        kind = "date"
    if kind not in ("date", "duration"):
        return array
    cells = [None if _is_blank(cell) else cell for cell in array.flat]
    types = {_storage_of_type(each) for each in set(map(type, cells)) - {type(None)}}
    if types == {kind}:
        dtype = "datetime64[us]" if kind == "date" else "timedelta64[us]"
        return np.array(list(map(_plain_time, cells)), dtype).reshape(array.shape)
    if kind == "duration":
        raise ValueError(f"Expected durations in {what}, but some cells are not.")
    from likeliest._data.dates import iso_moments

    text = _as_text([None if cell is None else str(cell) for cell in cells])
    moments = iso_moments(text)
    if len(unread := (moments.is_null() & text.is_not_null()).arg_true()):
        raise ValueError(
            f"Expected numbers, or dates such as 2024-01-31, in {what}, but row {unread[0] + 1} "
            f"holds {text[unread[0]]!r}."
        )
    return moments.to_numpy().reshape(array.shape)


def _plain_time(cell: Any) -> Any:
    """A date, time of day or period as NumPy takes it, in UTC."""
    if isinstance(cell, datetime.time):
        return datetime.datetime.combine(datetime.date.min, cell, None) - datetime.datetime.min
    if getattr(cell, "tzinfo", None):
        return cell.astimezone(datetime.UTC).replace(tzinfo=None)
    return getattr(cell, "start_time", cell)


def _storage_of_type(cell: type) -> Storage:
    if issubclass(cell, str):
        return "text"
    if issubclass(cell, bool | np.bool):
        return "boolean"
    if issubclass(cell, datetime.date | np.datetime64) or cell.__name__ == "Period":
        return "date"
    if issubclass(cell, datetime.timedelta | datetime.time | np.timedelta64):
        return "duration"
    return "number" if issubclass(cell, Number) else "label"


def _as_text(column: Any) -> Any:
    import polars as pl

    if library_of(column) == "pandas":
        column = type(column)(column.unique()).dropna()
    if library_of(column) in ("polars", "pyarrow"):
        return pl.Series(column)
    return pl.Series(column if isinstance(column, list) else column.tolist(), dtype=pl.String)


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def _some(cells: Iterable[str]) -> frozenset[str]:
    return frozenset(itertools.islice(cells, _LONGEST_SCALE + 1))
