"""What a correction costs, and what a long-lived filter sees."""

import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import likeliest as lk
from likeliest.spam import store


def wordy(number, words=300):
    text = " ".join(map(str, np.random.default_rng(number).integers(10**6, size=words)))
    return f"Subject: {number}\n\n{text}".encode()


def bytes_written():
    return int(Path("/proc/self/io").read_text().split()[3])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of writes")
def test_a_correction_writes_little_and_an_idle_run_nothing(trained):
    trained.learn(map(wordy, range(200)), "ham")
    assert trained.stats().bytes > 2_000_000
    before = bytes_written()
    trained.learn(wordy(0), "spam")
    assert bytes_written() - before < 150_000
    before = bytes_written()
    assert trained.learn(wordy(0), "spam").unchanged == 1
    assert trained.prune() == 0
    assert bytes_written() == before


def test_one_by_one_gives_the_counts_of_all_at_once(taught, invented, contents, tmp_path):
    slow = lk.SpamFilter(tmp_path / "spam.db")
    slow.learn_both(invented.ham[10:], invented.spam + invented.ham[:5])
    for message in invented.ham[:10]:
        slow.learn(message, "ham")
    assert contents(slow) == contents(taught)


def test_a_long_lived_filter_sees_every_change(trained, taught, invented, monkeypatch):
    monkeypatch.setattr(store, "_CALLS_BEFORE_CACHING", 1)
    other, message = lk.SpamFilter(trained.path), invented.new_spam
    changes = [
        lambda: None,
        lambda: other.learn(message, "ham"),
        lambda: other.learn(message, "spam"),
        lambda: shutil.copy(taught.path, trained.path),  # a backup is restored
        lambda: other.learn(invented.spam[:60], "ham"),
        lambda: other.prune(keep=200),
        lambda: other.forget(invented.ham[0]),
    ]
    trained.classify(message)
    verdicts = []
    for change in changes:
        change()
        verdicts.append(trained.classify(message))
        assert verdicts[-1] == lk.SpamFilter(trained.path).classify(message)
    assert len(set(verdicts)) == len(changes) - 1


def test_a_locked_store_holds_mail_for_less_than_half_of_dovecots_limit(
    trained, invented, monkeypatch
):
    assert store.READ_TIMEOUT < 4
    monkeypatch.setattr(store, "READ_TIMEOUT", 0.3)
    with closing(sqlite3.connect(trained.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        start = time.monotonic()
        assert trained.filter(invented.new_spam) == invented.new_spam
    assert 0.3 < time.monotonic() - start < 1.3


def test_ctrl_c_ends_the_wait_for_a_locked_store(trained, invented, monkeypatch):
    monkeypatch.setattr(store, "WRITE_TIMEOUT", 10.0)
    with closing(sqlite3.connect(trained.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        before, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            trained.learn(invented.new_ham, "ham")
        signal.signal(signal.SIGINT, before)
    assert time.monotonic() - start < 3


def test_twenty_clear_examples_of_each_are_enough(invented, tmp_path):
    novice = lk.SpamFilter(tmp_path / "spam.db")
    for ham, spam in zip(invented.ham[:20], invented.spam[:20], strict=True):
        novice.learn_both(ham, spam)
    assert {each.verdict for each in novice.classify_all(invented.spam[20:])} == {"spam"}
    assert {each.verdict for each in novice.classify_all(invented.ham[20:])} == {"ham"}


def test_until_there_is_spam_the_rule_of_succession_holds(invented, tmp_path):
    novice = lk.SpamFilter(tmp_path / "spam.db")
    novice.learn(invented.ham, "ham")
    assert novice.classify(invented.new_ham).probability == pytest.approx(1 / 102)
