import polars as pl
import pytest

from likeliest.io.tables import delimited, formats
from likeliest.io.tables.layout import Dialect
from likeliest.io.tables.reader import TableFile


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """Opens a table file that has this content."""
    path = tmp_path_factory.mktemp("tables") / "table"

    def opened(content, wanted=(), every_row=False, **dialect):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return TableFile(str(path), Dialect(**dialect), wanted, lambda _: None, every_row)

    return opened


@pytest.fixture(scope="module")
def columns(opened):
    """Every column of a file with no name asked for, each as the kind that the reader finds."""

    def columns(content, **options):
        table = opened(content, **options)
        kinds = {name: (name, table.kind(name)) for name in table.names}
        return pl.concat(table.batches(kinds)).to_dict(as_series=False)

    return columns


@pytest.fixture
def small_batches(monkeypatch):
    """A few thousand rows then make many batches, and most go by the fast path."""
    monkeypatch.setattr(formats, "_FIRST_CHARACTERS", 1000)
    monkeypatch.setattr(formats, "_BATCH_CHARACTERS", 10_000)
    monkeypatch.setattr(delimited, "MOST_CELL_CHARACTERS", 2000)
    monkeypatch.setattr(delimited, "_PIECE", 3000)
    monkeypatch.setattr(delimited, "_TAIL", 300)
