"""Messages and tables on the terminal. Users' text is never control codes or markup."""

import sys
from collections import deque
from collections.abc import Iterable, Sequence

from likeliest._progress import progress_hidden
from likeliest.wording import printable, text_table

# What the running command has said of its input, such as the columns left out, for its report.
said: deque[str] = deque(maxlen=200)


def say(message: str) -> None:
    """A message for the person, on standard error."""
    said.append(message)
    with progress_hidden():
        print("\n".join(printable(line) for line in message.split("\n")), file=sys.stderr)


def repeated(what: str) -> str:
    """The refusal of two values where one is taken."""
    return f"{what} is given more than once, with different values. Give it once."


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A result as aligned columns, on standard output."""
    print(text_table(header, rows))
