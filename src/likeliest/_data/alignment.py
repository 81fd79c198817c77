"""Pairing the rows of pandas objects by the labels of their indexes."""

from typing import Any

import numpy as np

from likeliest._data.columns import library_of


def is_indexed(data: Any) -> bool:
    """Whether this is a pandas Series or DataFrame."""
    return hasattr(type(data), "iloc") and library_of(data) != "dask"


def in_order_of(first: Any, other: Any, what: str, strict: bool = True) -> Any:
    """`other` in the order of `first`, if both have the same index labels. Otherwise as it is.

    An array that was made a Series or a frame again is numbered from 0, and those numbers are not
    the labels that they look like. So `strict` refuses to reorder by them.
    """
    if not (is_indexed(first) and is_indexed(other)):
        return other
    ours, theirs = first.index, other.index
    if len(ours) != len(theirs) or ours.nlevels != theirs.nlevels or ours.equals(theirs):
        return other
    if not (ours.isin(theirs).all() and theirs.isin(ours).all()):
        return other
    if not theirs.is_unique:
        doubt = "some labels repeat"
    elif strict and (_is_numbering(ours) or _is_numbering(theirs)):
        doubt = "one index only counts from 0, as a new one does"
    else:
        return other.take(theirs.get_indexer(ours))
    raise ValueError(
        f"The {what} have the index labels of the rows in another order, and {doubt}, so it is "
        "unclear which belongs to which. Use .reindex(rows.index) to pair them by label, or "
        ".to_numpy() to pair them by position."
    )


def _is_numbering(index: Any) -> bool:
    return index.name is None and np.array_equal(index, np.arange(len(index)))
