"""Share batches of mail among processes. Threads would queue for the interpreter."""

import itertools
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_FORKING = 3  # batches
_AHEAD = 24  # batches, so that workers go on while the caller writes to the store
_MOST_USEFUL = 8  # with more workers, the process that reads the mailbox cannot keep up

_work: Callable[[Any], Any]  # set in each worker


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], processes: int | None
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, while only a few items are in memory.

    Workers are forked, so they share what `work` refers to and need no guard in the main script.
    Forking is dependable on Linux alone; elsewhere this process does the work.
    """
    from likeliest._numerics import runner  # not needed to filter one message

    runner.keep_temporaries_on_heap()
    processes = processes or min(runner.thread_count(), _MOST_USEFUL)
    rest = iter(items)
    first = list(itertools.islice(rest, _WORTH_FORKING))
    items = itertools.chain(first, rest)
    if processes < 2 or len(first) < _WORTH_FORKING or sys.platform != "linux":
        yield from ((item, work(item)) for item in items)
        return
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[tuple[Item, Future[Result]]] = deque()
    with ProcessPoolExecutor(processes, get_context("fork"), _begin, (work,)) as pool:
        for item in items:
            waiting.append((item, pool.submit(_run, item)))
            if len(waiting) > _AHEAD:
                oldest, future = waiting.popleft()
                yield oldest, future.result()
        yield from ((item, future.result()) for item, future in waiting)


def _begin(work: Callable[[Any], Any]) -> None:
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=follow_parent, daemon=True).start()  # no orphans after `kill -9`


def _run(item: Any) -> Any:
    return _work(item)
