"""Share batches of mail among processes. Threads would queue for the interpreter.

joblib's workers would each import NumPy and be sent the counts, which takes as long as scoring
several megabytes of mail.
"""

import itertools
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_FORKING = 3  # batches
_AHEAD = 4  # batches for each worker, so that they go on while the caller is busy
_MOST_USEFUL = 8  # with more workers, the process that reads the mailbox cannot keep up

_work: Callable[[Any], Any]  # set in each worker


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], processes: int | None
) -> Generator[tuple[Item, Result], None, None]:
    """Each item with its result, while only a few items are in memory.

    Workers are forked, so they share what `work` refers to and need no guard in the main script.
    Where forking is not safe, this process does the work.
    """
    rest = iter(items)
    first = list(itertools.islice(rest, _WORTH_FORKING))
    items = itertools.chain(first, rest)
    processes = _workers(processes) if len(first) == _WORTH_FORKING else 1
    if processes < 2:
        yield from ((item, work(item)) for item in items)
        return
    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    waiting: deque[tuple[Item, Future[Result]]] = deque()
    pool = ProcessPoolExecutor(processes, get_context("fork"), _begin, (work,))
    try:
        with warnings.catch_warnings():
            # Python 3.12 warns of any thread, also of the idle ones that `_workers` allows.
            warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
            pool.submit(int)  # forks them all
        for item in items:
            waiting.append((item, pool.submit(_run, item)))
            if len(waiting) > _AHEAD * processes:
                oldest, future = waiting.popleft()
                yield oldest, future.result()
        yield from ((item, future.result()) for item, future in waiting)
    finally:
        pool.shutdown(cancel_futures=True)


def _workers(wanted: int | None) -> int:
    from multiprocessing import current_process

    from likeliest._numerics import runner  # not needed to filter one message

    runner.keep_temporaries_on_heap()
    # A pool's worker may have no children, and a busy thread's locks would stay held in ours.
    if sys.platform != "linux" or current_process().daemon or not runner.main_thread_is_alone():
        return 1
    return wanted or min(runner.thread_count(), _MOST_USEFUL)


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
