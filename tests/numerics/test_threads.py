"""The caller's limits on threads hold, and are as they were afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_limits

from likeliest._numerics import runner

pytestmark = pytest.mark.skipif(not runner._blas_libraries(), reason="BLAS cannot be controlled")


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    for name in ("LIKELIEST_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(runner.os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    with threadpool_limits(2):
        yield


def blas_threads(_=None):
    return {library.get_num_threads() for library in runner._blas_libraries()}


def test_the_limits_of_joblib_and_threadpoolctl_hold(monkeypatch):
    assert runner.thread_count() == 2
    with threadpool_limits(1):
        assert runner.thread_count() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert runner.thread_count() == 1
    assert set(runner.map_blocks(lambda _: threading.get_ident(), range(50))) == {
        threading.get_ident()
    }


def test_a_short_pass_leaves_blas_alone_and_a_long_one_restores_it():
    assert runner.map_blocks(blas_threads, runner.row_blocks(2)) == [{2}]
    runner.map_blocks(blas_threads, [0, 1])
    assert blas_threads() == {2}


def test_blas_is_left_alone_beside_another_thread():
    """That thread could save our setting, and restore it after we have restored the caller's."""
    with ThreadPoolExecutor(1) as other:
        assert other.submit(runner.map_blocks, blas_threads, [0, 1]).result() == [{2}, {2}]
        assert runner.map_blocks(blas_threads, [0, 1]) == [{2}, {2}]
