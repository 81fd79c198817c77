"""Long work shows a line of progress to a person, and nothing to anyone else."""

import io
import sys
import threading
import time

import pytest

import likeliest as lk
from likeliest import _progress
from likeliest._numerics.runner import map_blocks
from likeliest._progress import progress, tracked
from likeliest.cli.terminal import say


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 10
        while text not in self.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.001)

    def screen(self):
        """What is left to see, once each carriage return has gone back over its line."""
        lines = []
        for line in self.getvalue().split("\n"):
            seen = ""
            for part in line.split("\r"):
                seen = part + seen[len(part) :]
            lines.append(seen.rstrip())
        return lines


class Notebook(Terminal):
    __module__ = "ipykernel.iostream"

    def isatty(self):
        return False


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr(_progress, "_REFRESH", 0.001)


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_nested_tasks_share_one_line_that_leaves_only_messages(no_delay, monkeypatch, kind):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    with progress("Fitting"):
        for done in tracked(range(3), "starts"):
            stream.wait_for(f"Fitting > starts {done}/3")
        say("A note.")
        map_blocks(lambda item: item and stream.wait_for("Fitting > blocks 1/2"), [0, 1])
    assert stream.screen() == ["A note.", ""]


def test_a_library_call_shows_progress_and_an_interrupt_clears_it(no_delay, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())

    def interrupted(x):
        stream.wait_for("Fitting")
        raise KeyboardInterrupt

    calls = iter([lambda x: -x * x])
    with pytest.raises(KeyboardInterrupt):
        lk.maximize(lambda x: next(calls, interrupted)(x), {"x": 1.0})
    assert stream.screen() == [""]


def test_short_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := Terminal())
    with progress("Fitting"):
        time.sleep(0.01)
    assert not stream.getvalue()


@pytest.mark.parametrize(("kind", "setting"), [(io.StringIO, ""), (Terminal, "0")])
def test_nothing_draws_into_a_log_or_when_turned_off(no_delay, monkeypatch, kind, setting):
    monkeypatch.setattr(sys, "stderr", stream := kind())
    monkeypatch.setenv("LIKELIEST_PROGRESS", setting)
    before = set(threading.enumerate())
    with progress("Fitting"):
        assert set(threading.enumerate()) <= before
    assert not stream.getvalue()
