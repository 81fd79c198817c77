"""One column, from a list, NumPy, pandas, Polars or Arrow, as numbers or as coded labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers
from likeliest.errors import unknown

Labels = NDArray[Any]


def library_of(data: Any) -> str:
    """The package that an object's class is from, such as "pandas". Nothing is imported."""
    return type(data).__module__.partition(".")[0]


def as_frame(data: Any) -> Any:
    """`data` as a Narwhals data frame, or None if it is something else."""
    if not hasattr(type(data), "columns"):
        return None
    import narwhals as nw

    frame = nw.from_native(data, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_table(data: Any) -> Any:
    """A dict of cells as a frame of one row, and a dict of columns as a frame. Others as given."""
    if not isinstance(data, Mapping) or hasattr(data, "shape"):
        return data
    import polars as pl

    def column(value: Any) -> Any:
        return value if np.ndim(value) else [None if is_missing(value) else value]

    return pl.DataFrame({str(name): column(value) for name, value in data.items()}, strict=False)


def column_named(table: Any, name: Any) -> Any:
    """The native column of a data frame, or of a dict of columns."""
    if library_of(table) in ("polars", "pandas") and type(table).__name__ == "DataFrame":
        column = table[name] if name in table.columns else None
        if len(getattr(column, "shape", ())) == 1:
            return column  # with no wait for Narwhals to be imported, or to wrap the frame
    frame = as_frame(table)
    if frame is None and not isinstance(table, Mapping):
        raise ValueError(f"To name a column, give a data frame, not a {type(table).__name__}.")
    names = list(table) if frame is None else frame.columns
    if name not in names:
        raise unknown("column", name, names)
    return table[name] if frame is None else frame.get_column(name).to_native()


def column_names(table: Any) -> list[Any]:
    """Of a data frame or a dict of columns. Anything else has none."""
    if isinstance(table, Mapping):
        return list(table)
    if library_of(table) in ("polars", "pandas"):  # which spares the import of Narwhals
        return list(getattr(table, "columns", ()))
    return [] if (frame := as_frame(table)) is None else list(frame.columns)


def declared_labels(column: Any) -> list[Any]:
    """The labels of a pandas `Categorical` or a Polars `Enum`, in their order."""
    dtype = getattr(column, "dtype", None)
    declares = type(dtype).__name__ in ("CategoricalDtype", "Enum")
    return list(getattr(dtype, "categories", ())) if declares else []


def top_of(column: Any, rows: int) -> Any:
    """The first rows of a column, whatever its index."""
    return getattr(column, "iloc", column)[:rows]


def as_array(data: Any) -> NDArray[Any]:
    """Any array-like as a NumPy array, with no copy where none is needed."""
    if isinstance(data, np.ma.MaskedArray):
        missing: Any = np.nan if data.dtype.kind in "biuf" else None
        return np.where(data.mask, missing, data.data)
    # Asked by NumPy, a series takes ten times as long, which tells on thousands of columns.
    library = type(data).__name__ == "Series" and library_of(data)
    is_float = (
        data.dtype.is_float()
        if library == "polars"
        else library == "pandas" and data.dtype == "float64"
    )
    array = data.to_numpy() if is_float else np.asarray(data)
    if array.dtype.kind == "U" and isinstance(data, list | tuple):
        return np.array(data, dtype=object)  # NumPy has turned any numbers and NaN into text
    return array


def as_floats(data: Any, what: str) -> Floats:
    """Doubles, with NaN for missing cells. `what` names them in errors."""
    return as_numbers(data, what).astype(float, copy=False)


def as_numbers(data: Any, what: str) -> NDArray[Any]:
    """The same, but numbers keep their type, for a reader that converts a block at a time."""
    array = as_array(data)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "cmM":
        raise ValueError(f"Expected real numbers in {what}, but found {array.dtype} values.")
    try:
        return array.astype(float)
    except (TypeError, ValueError):
        cells = array.ravel().tolist()
    numbers = np.empty(len(cells))
    for position, cell in enumerate(cells):
        try:
            numbers[position] = np.nan if is_missing(cell) else float(cell)
        except (TypeError, ValueError):
            row = position * len(np.atleast_1d(array)) // len(cells) + 1
            raise ValueError(f"Expected numbers in {what}, but row {row} holds {cell!r}.") from None
    return numbers.reshape(array.shape)


def checked_weights(weights: Floats, first_row: int = 0) -> Floats:
    """The weights, if all are finite and 0 or more."""
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise ValueError(
            f"Weights are frequencies, finite and 0 or more, but row {first_row + row + 1} has "
            f"{weights[row]:g}."
        )
    return weights


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN or pandas' NA."""
    if isinstance(cell, str | int | float):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ == "NAType" or bool(np.any(cell != cell))


def factorize(column: Any) -> tuple[Labels, Integers]:
    """The distinct labels in sorted order, and each row's place among them (-1: missing).

    >>> factorize(["b", None, "a", "b"])
    (array(['a', 'b'], dtype=object), array([ 1, -1,  0,  1]))
    """
    library = library_of(column)
    if library == "pandas" and column.ndim == 1 and not _is_plain(column.dtype):
        codes, distinct = column.factorize()
        return _sorted(distinct.tolist(), codes)
    if library in ("polars", "pyarrow"):
        import polars as pl

        series = pl.Series(column)
        if series.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = series.cast(pl.String)
            distinct = text.unique().drop_nulls().sort()
            codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
            return distinct.to_numpy(), codes.to_numpy()
        column = series.to_list() if series.has_nulls() else series.to_numpy()
    array = as_array(column)
    if array.ndim != 1:
        raise ValueError(f"Expected one label per row, but got an array of shape {array.shape}.")
    if array.dtype.kind == "O":
        cells = array.tolist()
        place = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        return _sorted(list(place), np.fromiter(map(place.__getitem__, cells), np.intp, len(cells)))
    return _factorize_array(array)


def combinations(columns: Sequence[tuple[Labels, Integers]]) -> tuple[Labels, Integers]:
    """The same for several factorised columns together. A row that lacks any label has none.

    >>> combinations([factorize(["b", "a", "a"]), factorize([1, 2, None])])
    (array([('a', 2), ('b', 1)], dtype=object), array([ 1,  0, -1]))
    """
    if len(lengths := {len(codes) for _, codes in columns}) > 1:
        raise ValueError(f"The lengths of the columns of labels differ: {sorted(lengths)}.")
    (rows,) = lengths
    known = np.flatnonzero(np.all([codes >= 0 for _, codes in columns], axis=0))
    places = np.zeros(len(known), np.intp)
    for labels, codes in columns:  # coded anew at each step, so that no product overflows
        places = factorize(places * len(labels) + codes[known])[1]
    examples = np.empty(places.max(initial=-1) + 1, np.intp)
    examples[places] = known
    parts = (labels[codes[examples]].tolist() for labels, codes in columns)
    combined = np.full(rows, -1)
    combined[known] = places
    return np.fromiter(zip(*parts, strict=True), object, len(examples)), combined


def union(left: Labels, right: Labels) -> Labels:
    """The sorted labels that are in either."""
    if not len(left) or not len(right):
        return left if len(left) else right
    alike = left.dtype.kind == right.dtype.kind or {left.dtype.kind, right.dtype.kind} <= set("iuf")
    return factorize(np.concatenate([left, right], dtype=None if alike else object))[0]


def positions(labels: Labels, among: Labels) -> Integers:
    """Each label's place among others, or -1. A last -1 keeps missing codes missing."""
    place = {label: index for index, label in enumerate(among.tolist())}
    return np.array([*(place.get(label, -1) for label in labels.tolist()), -1], dtype=np.intp)


def _is_plain(dtype: Any) -> bool:
    """Whether a pandas type is NumPy's own for whole numbers, which has no missing cells."""
    return isinstance(dtype, np.dtype) and dtype.kind in "iub"


def _factorize_array(array: NDArray[Any]) -> tuple[Labels, Integers]:
    if array.dtype.kind in "iub" and len(array):
        low, high = int(array.min()), int(array.max())
        if high - low <= 4 * len(array) + 256 and high < 1 << 62:
            offsets = array.astype(np.intp, copy=False)
            if low:
                offsets = offsets - low
            present = np.zeros(high - low + 1, bool)
            present[offsets] = True
            codes = offsets if present.all() else (present.cumsum() - 1)[offsets]
            return (np.flatnonzero(present) + low).astype(array.dtype), codes
    # A search among the few labels of a sample is much faster than sorting the whole column.
    labels = np.unique(array[:: max(1, len(array) // 2000)])
    known = array == array
    codes = np.minimum(np.searchsorted(labels, array), max(len(labels) - 1, 0))
    others = (labels[codes] != array) & known
    if others.any():
        labels = np.union1d(labels, array[others])
        codes = np.searchsorted(labels, array)
    return labels[labels == labels], codes if known.all() else np.where(known, codes, -1)


def _sorted(distinct: list[Any], codes: Integers) -> tuple[Labels, Integers]:
    kept = [index for index, label in enumerate(distinct) if not is_missing(label)]
    try:
        kept.sort(key=distinct.__getitem__)
    except TypeError:
        kept.sort(key=lambda index: (type(distinct[index]).__name__, str(distinct[index])))
    labels = np.fromiter((distinct[index] for index in kept), object, len(kept))
    if kept and all(isinstance(label, int | float | np.number | np.bool) for label in labels):
        labels = np.array(labels.tolist())
    place = np.full(len(distinct) + 1, -1)
    place[kept] = np.arange(len(kept))
    return labels, place.take(codes, mode="wrap")
