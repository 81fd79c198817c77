"""Notes below a table, such as its source."""

import re
from collections.abc import Sequence

from likeliest.io.tables.cells import Warn
from likeliest.wording import counted

FOOTER_ROWS = 50

_NOTE = re.compile(
    r"(?i)\s*((data )?(sources?|(foot)?notes?)|(generated|exported|retrieved|downloaded)[a-z ]*)"
    r" ?:\s*\S"
)
_LONE_NOTE = re.compile(r"(?i)\s*([*†©#]|```|copyright|\(\d+ rows?.*\)|[a-z][a-z ]+:( |$))")


def is_note(cell: str) -> bool:
    """Whether a cell opens as a note does, such as "Source: ..."."""
    return bool(_NOTE.match(cell) or re.match(r"(?i)\s*([*†] |©|copyright)", cell))


def footer_size(rows: Sequence[Sequence[str]], width: int, say: Warn) -> int:
    """How many of a file's last rows are a note: lines of prose where rows should have cells."""
    size = 0
    for back in range(1, min(len(rows), FOOTER_ROWS)):
        row, above = rows[-back], rows[-back - 1]
        # A comma in prose has a space after it.
        lone = all(not cell or cell.startswith(" ") for cell in row[1:])
        full = len(row) == width > 1 and row[-1]
        if not lone or (full and not _NOTE.match(row[0])):
            break
        apart = not "".join(above).strip() and len("".join(row).split()) >= 3
        before = next((it[0] for it in reversed(rows[:-back]) if it[0].strip()), "")
        if width == 1:  # only below numbers can a note be told from a cell
            starts = bool(_NOTE.match(row[0]) and re.fullmatch(r"[-+<>\d.,eE ]+", before))
        elif len(row) == width:  # below other prose, it is a row whose other cells are empty
            starts = bool(_NOTE.match(row[0]) or apart) and len(before.split()) < 3
        else:
            starts = bool(apart or _NOTE.match(row[0]) or _LONE_NOTE.match(row[0]))
        size = back if starts else size
    if notes := sum(bool("".join(row).strip()) for row in rows[len(rows) - size :]):
        say(f"Skipped {counted(notes, 'line')} of notes below the table.")
    return size
