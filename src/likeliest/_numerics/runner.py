"""Run a function over cache-sized blocks on a pool of threads.

Block edges depend on the data alone and results are added in block order, so no result depends
on the number of threads.
"""

import contextvars
import itertools
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeVar

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest._progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# Large enough to hide the interpreter's share of a block, small enough to stay in cache.
BLOCK_CELLS = 1 << 16
_FEW_ROWS = 256  # a pass over fewer leaves the process's settings alone
_NAME = "likeliest"  # of our threads

# Held while the pool works. A nested or concurrent call finds it taken and runs in its own thread.
_busy = threading.Lock()
_callers_limits = contextvars.ContextVar[tuple[int, ...]]("blas_limits", default=())


def row_blocks(rows: int, columns: int = 1, cells: int = BLOCK_CELLS) -> list[slice]:
    """Slices of nearly equal length that cover `rows`, each with about `cells` cells or fewer.

    >>> row_blocks(10, columns=2, cells=8)
    [slice(0, 3, None), slice(3, 6, None), slice(6, 10, None)]
    """
    count = max(1, min(rows, -(-rows * columns // cells)))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def thread_count() -> int:
    """`LIKELIEST_THREADS`, or else the cores that this process may run on, within any limit.

    joblib limits its workers by `OMP_NUM_THREADS`, and `threadpool_limits` by BLAS's own count.
    A count from `OPENBLAS_NUM_THREADS`, which the command sets to 1, is meant for BLAS alone.
    """
    if chosen := os.environ.get("LIKELIEST_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise ValueError(f"LIKELIEST_THREADS is {chosen!r}, and must be 1 or more.")
        return int(chosen)
    limits = [it for it in _blas_limits() if str(it) != os.environ.get("OPENBLAS_NUM_THREADS")]
    if (outermost := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        limits.append(int(outermost))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(filter(None, [cores, *limits]), default=1)


def map_blocks(
    work: Callable[[Item], Result], items: Sequence[Item], heavy: bool = True, label: str = "blocks"
) -> list[Result]:
    """`work` of every item, in order. Use it directly to fill an output array block by block.

    Work that is not `heavy` is mostly the interpreter's, and threads would only queue for it.
    The `label` names the items on the line of progress.
    """
    if _is_short(items) or not _busy.acquire(blocking=False):
        return [work(item) for item in items]
    try:
        keep_temporaries_on_heap()
        with blas_on_one_thread():
            if len(items) == 1:
                return [work(items[0])]
            threads = min(len(items), thread_count()) if heavy else 1
            with progress(label, len(items)) as advance:
                return _share(work, items, threads, advance)
    finally:
        _busy.release()


def add_blocks(summarize: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """One pass: the summaries of all items, merged with `+`.

    >>> add_blocks(sum, [[1, 2], [3]])
    6
    """
    # In rounds, so that large summaries (a covariance per class) do not pile up in memory.
    rounds = (map_blocks(summarize, items[at : at + 256]) for at in range(0, len(items), 256))
    return reduce(operator.add, itertools.chain.from_iterable(rounds))


@dataclass(frozen=True, eq=False)
class TupleSum:
    """Several summaries that share one pass, and add part by part."""

    parts: tuple[Any, ...]

    def __add__(self, other: "TupleSum") -> "TupleSum":
        return TupleSum(tuple(map(operator.add, self.parts, other.parts)))


def map_elements(function: Callable[[Any], Any], x: Floats) -> Any:
    """An elementwise function of an array of any shape. A number gives a number."""
    flat, result = x.reshape(-1), np.empty(x.size)

    def fill(block: slice) -> None:
        result[block] = function(flat[block])

    if x.size:
        map_blocks(fill, row_blocks(x.size))
    return result.reshape(x.shape)[()]


@cache
def keep_temporaries_on_heap() -> None:
    """Freeing one large array makes glibc reuse the memory of block-sized ones from then on.

    Otherwise it maps each afresh, and the page faults cost more than the arithmetic.
    """
    np.empty(30 << 20, np.uint8)


def _is_short(items: Sequence[Any]) -> bool:
    """Even one block of many rows is long: BLAS's own threads would slow its products."""
    lengths = (it.stop - it.start if isinstance(it, slice) else _FEW_ROWS for it in items)
    return len(items) < 2 and sum(lengths) < _FEW_ROWS


@contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """Our own threads fill the cores.

    The setting is the whole process's. Another thread could save our 1 and restore it for good, so
    it is left alone unless the main thread is the only one at work. The thread that manages a pool
    of processes does no arithmetic, and joblib's stays for good after any use of `n_jobs`.
    """
    if _callers_limits.get():  # a caller has seen to it
        yield
        return
    token = _callers_limits.set(_blas_limits())
    is_alone = main_thread_is_alone(but_for="_ExecutorManagerThread")
    try:
        with _blas().limit(limits=1) if is_alone else nullcontext():
            yield
    finally:
        _callers_limits.reset(token)


def main_thread_is_alone(but_for: str = "") -> bool:
    """Whether this is the main thread, and all others are daemons, our own or of a named class."""
    others = (
        each is not threading.main_thread() and not each.daemon and not each.name.startswith(_NAME)
        for each in threading.enumerate()
        if type(each).__name__ != but_for
    )
    return threading.current_thread() is threading.main_thread() and not any(others)


def _blas_limits() -> tuple[int, ...]:
    """BLAS's threads as the caller set them, also while we hold it to one."""
    return _callers_limits.get() or tuple(it.get_num_threads() for it in _blas().lib_controllers)


def _share(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    advance: Callable[[float], None],
) -> list[Result]:
    results: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    tickets = itertools.count()

    def take_turns() -> None:
        while not failures and (index := next(tickets)) < len(items):
            try:
                results[index] = work(items[index])
                advance(1)
            except BaseException as failure:
                failures[index] = failure

    # The copied context carries the caller's `np.errstate` into each thread.
    others = [
        _pool().submit(contextvars.copy_context().run, take_turns) for _ in range(threads - 1)
    ]
    try:
        take_turns()
        wait(others)
    except BaseException as interrupt:  # Ctrl-C between two blocks must stop the other threads too
        failures[-1] = interrupt
        wait(others)
    if failures:
        raise failures[min(failures)]
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=64, thread_name_prefix=_NAME)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
