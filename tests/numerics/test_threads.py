"""The caller's limits on threads hold, and are as they were afterwards."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_limits

from likeliest._numerics import runner

pytestmark = pytest.mark.skipif(
    not runner._blas().lib_controllers, reason="BLAS cannot be controlled"
)


@pytest.fixture
def two_threads(monkeypatch):
    for name in ("LIKELIEST_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(runner.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    with threadpool_limits(2):
        yield


def blas_threads(_=None):
    return {library.get_num_threads() for library in runner._blas().lib_controllers}


def test_the_limits_of_joblib_and_threadpoolctl_hold(monkeypatch, two_threads):
    assert runner.thread_count() == 2
    with threadpool_limits(1):
        assert runner.thread_count() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert runner.thread_count() == 1
    assert set(runner.map_blocks(lambda _: threading.get_ident(), range(50))) == {
        threading.get_ident()
    }


def test_the_commands_limit_on_blas_leaves_us_every_core(monkeypatch, two_threads):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with threadpool_limits(1):
        assert runner.thread_count() == 2


def test_a_short_pass_leaves_blas_alone_and_a_long_one_restores_it(two_threads):
    assert runner.map_blocks(blas_threads, runner.row_blocks(2)) == [{2}]
    runner.map_blocks(blas_threads, [0, 1])
    assert blas_threads() == {2}


def test_blas_is_left_alone_beside_another_thread(two_threads):
    """That thread could save our setting, and restore it after we have restored the caller's."""
    with ThreadPoolExecutor(1) as other:
        assert other.submit(runner.map_blocks, blas_threads, [0, 1]).result() == [{2}, {2}]
        assert runner.map_blocks(blas_threads, [0, 1]) == [{2}, {2}]


def test_an_idle_pool_of_processes_does_not_make_blas_compete_with_our_threads():
    script = """
import joblib, threadpoolctl
from likeliest._numerics import runner
joblib.Parallel(2)(joblib.delayed(abs)(each) for each in (1, 2))
with threadpoolctl.threadpool_limits(2):
    print(runner.map_blocks(lambda _: runner._blas().info()[0]["num_threads"], [0, 1]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[1, 1]"


def test_another_thread_can_set_limits_after_a_long_pass():
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    before = blas_threads()
    runner.map_blocks(blas_threads, [0, 1])
    with ThreadPoolExecutor(1) as other:
        assert other.submit(limited).result() == {1}
    assert blas_threads() == before


def test_our_own_limit_on_blas_is_not_taken_for_the_callers(two_threads):
    with runner.blas_on_one_thread():
        assert runner.thread_count() == 2


def test_an_interrupt_stops_every_thread_after_its_block(two_threads, request):
    # A shell starts background jobs with interrupts ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    started = []

    def work(index):
        started.append(index)
        if index == 3:
            _thread.interrupt_main()
        time.sleep(0.002)

    with pytest.raises(KeyboardInterrupt):
        runner.map_blocks(work, range(2000))
    assert len(started) < 200
