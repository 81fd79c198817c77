"""Messages, tables and progress on the terminal. Users' text is never control codes or markup."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from likeliest.wording import printable, text_table

# What the running command has said of its input, such as the columns left out, for its report.
said: deque[str] = deque(maxlen=200)


def say(message: str) -> None:
    """A message for the person, on standard error."""
    said.append(message)
    print("\n".join(printable(line) for line in message.split("\n")), file=sys.stderr)


def repeated(what: str) -> str:
    """The refusal of two values where one is taken."""
    return f"{what} is given more than once, with different values. Give it once."


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A result as aligned columns, on standard output."""
    print(text_table(header, rows))


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A progress bar, on a terminal only. The function that it yields advances the bar."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda amount: bar.advance(task, amount)
