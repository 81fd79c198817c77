"""Many processes on one store, and processes that die."""

import multiprocessing
import random
import sqlite3
import time
from contextlib import closing

import pytest

import likeliest as lk

pytestmark = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs forked processes"
)


def started(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def test_twenty_learners_and_filters_at_once_lose_no_update(invented, taught, contents, tmp_path):
    common = lk.SpamFilter(tmp_path / "spam.db")

    def work(number):
        # Each message is learnt by two of the processes.
        for label, messages in (("ham", invented.ham), ("spam", invented.spam)):
            common.learn(messages[number % 10 :: 10], label)
            assert common.filter(invented.new_ham).startswith(b"X-Likeliest: ")

    processes = [started(work, number) for number in range(20)]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 20
    assert contents(common) == contents(taught)


def test_a_kill_at_any_moment_leaves_whole_messages(invented, contents, tmp_path):
    def work(spam_filter):
        for message in invented.ham:
            spam_filter.learn(message, "ham")

    chance = random.Random(0)
    for attempt in range(12):
        killed = lk.SpamFilter(tmp_path / f"killed{attempt}.db")
        learner = started(work, killed)
        while learner.is_alive() and not killed.path.exists():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.1))
        learner.kill()
        learner.join()
        calm = lk.SpamFilter(tmp_path / f"calm{attempt}.db")
        calm.learn(invented.ham[: (learnt := killed.stats().ham)], "ham")
        assert contents(killed) == contents(calm)
        assert killed.learn(invented.ham, "ham").unchanged == learnt
        with closing(sqlite3.connect(killed.path)) as sql:
            assert sql.execute("PRAGMA integrity_check").fetchone() == ("ok",)
