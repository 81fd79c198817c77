"""The reader of users' table files. `TableFile` is the way in; the modules are its own."""

from likeliest._data.kinds import key_of
from likeliest.io.tables.cells import Warn, as_text
from likeliest.io.tables.formats import LateCodeError
from likeliest.io.tables.layout import Dialect
from likeliest.io.tables.reader import CellKind, TableFile, signs_of

__all__ = [
    "CellKind",
    "Dialect",
    "LateCodeError",
    "TableFile",
    "Warn",
    "as_text",
    "key_of",
    "signs_of",
]
