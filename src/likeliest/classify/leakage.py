"""The target must not be among the features, where it would predict itself."""

from typing import Any

from likeliest._data.binding import Named, Several, read_labels
from likeliest._data.columns import as_array, as_frame, top_of
from likeliest._data.features import Schema
from likeliest._data.sources import InMemory, Source

_TELLING_ROWS = 50  # in fewer, a feature may equal the labels by chance or by design


def refuse_target_as_feature(source: Source, schema: Schema, y: Any, title: Any) -> None:
    """Stop if the column of the labels' name, or one that starts as they do, is those labels."""
    if (frame := as_frame(source.head())) is None:
        return
    suspects = [name for name in schema.names if name == title]
    if isinstance(source, InMemory) and len(frame) >= _TELLING_ROWS:
        top, labels = frame.head(_TELLING_ROWS), _top(y)
        suspects += [it for it in schema.names if _top(top.get_column(it).to_native()) == labels]
    for name in suspects:
        if _one_to_one(source, Several((Named(name), y))):
            raise ValueError(
                f"Column {name!r} holds the labels themselves, so the model would learn nothing "
                f"else. Drop it from the features, or give its name: fit(table, {name!r})."
            )


def _top(column: Any) -> list[str]:
    return list(map(str, as_array(top_of(column, _TELLING_ROWS)).tolist()))


def _one_to_one(source: Source, both: Several) -> bool:
    """Whether each of two columns determines the other, in every row."""

    def pairs_in(chunk: Any, first_row: int) -> list[Any]:
        labels, codes = read_labels(both, chunk, first_row)
        found = labels.tolist()
        # Two pairs that disagree keep the list short where a chunk has settled the matter.
        return found if _is_bijection(found) and (codes >= 0).all() else [(0, 0), (0, 1)]

    pairs = set(source.total(pairs_in))
    return len(pairs) > 1 and _is_bijection(pairs)


def _is_bijection(pairs: Any) -> bool:
    return all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))
