"""JSON, reports and progress, as the table commands give them."""

import json
import math
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likeliest._progress import progress

if TYPE_CHECKING:
    from likeliest.plotting.page import Section


def print_json(value: Any) -> None:
    """Strict JSON: NaN is null, and an infinity is the text "Infinity" or "-Infinity"."""
    print(json.dumps(_plain(value), allow_nan=False))


def save_report(
    path: Path, title: str, sections: "list[Section]", details: "list[Section]"
) -> None:
    """The report, with the command that is running."""
    from likeliest.plotting.page import write_report

    write_report(path, title, sections, details, shlex.join(["likeliest", *sys.argv[1:]]))


def with_progress(batches: Iterable[Any], label: str) -> Iterator[Any]:
    """The batches of a table, with their rows counted on the line of progress."""
    with progress(f"{label} rows") as advance:
        for batch in batches:
            yield batch
            advance(len(batch))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
