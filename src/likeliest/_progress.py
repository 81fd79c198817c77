"""One line of progress on a terminal or in a notebook, for work that has lasted two seconds.

Tasks nest, and the line names all that are under way. The outermost starts a thread that draws
it, so the time moves on even within one long step.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")

_DELAY, _REFRESH = 2.0, 0.2  # seconds


@dataclass(eq=False)
class _Task:
    label: str
    total: float | None
    done: float = 0

    def advance(self, amount: float) -> None:
        self.done += amount

    def __str__(self) -> str:
        if self.total:
            return f"{self.label} {self.done:,.0f}/{self.total:,.0f}"
        return f"{self.label} {self.done:,.0f}" if self.done else self.label


class _Line:
    """Drawn with carriage returns alone, which notebooks and all consoles understand."""

    def __init__(self) -> None:
        self.tasks: list[_Task] = []
        self.lock = threading.RLock()
        self.width = 0

    def draw_until(self, ended: threading.Event) -> None:
        start, wait = time.monotonic(), _DELAY
        while not ended.wait(wait):
            wait = _REFRESH
            with self.lock:
                if names := " > ".join(dict.fromkeys(map(str, self.tasks[:]))):
                    self.write(f"[{time.monotonic() - start:.0f} s] {names}"[: _columns() - 1])

    def write(self, text: str) -> None:
        if text or self.width:
            blanked = f"\r{' ' * self.width}" if len(text) < self.width else ""
            self.width = len(text)
            with suppress(OSError, ValueError):  # a terminal that has gone must not end the work
                print(f"{blanked}\r{text}", end="", file=sys.stderr, flush=True)


_line = _Line()


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A task, as a block or a decorator. It yields the function that counts what is done."""
    task, ended = _Task(label, total), None
    if threading.current_thread() is not threading.main_thread() or not _is_watched():
        yield task.advance
        return
    try:
        _line.tasks.append(task)
        if len(_line.tasks) == 1:
            ended = threading.Event()
            threading.Thread(target=_line.draw_until, args=[ended], daemon=True).start()
        yield task.advance
    finally:
        _line.tasks.remove(task)
        if ended is not None:
            ended.set()
            with _line.lock:
                _line.write("")


def tracked(items: Iterable[Item], label: str) -> Iterator[Item]:
    """The items of a loop, counted as a task."""
    with progress(label, len(items) if isinstance(items, Sized) else None) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def progress_hidden() -> Iterator[None]:
    """Keep the line out of the way of other output."""
    with _line.lock:
        _line.write("")
        yield


def _is_watched() -> bool:
    """Whether a person sees standard error, and no parent process draws there."""
    processes = sys.modules.get("multiprocessing")
    if os.environ.get("LIKELIEST_PROGRESS") == "0" or (processes and processes.parent_process()):
        return False
    try:
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is none, or it is closed
        return False


def _columns() -> int:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except (OSError, ValueError):
        return 80
