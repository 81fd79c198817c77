"""A store written by release 0.1.0, with the verdicts that this release gave."""

import json
import shutil
from pathlib import Path

import pytest

import likeliest as lk
from likeliest.spam import store
from likeliest.spam.filter import Changes
from likeliest.spam.mailboxes import read_mail

FORMAT_1 = Path(__file__).parent / "format_1"
HAM, SPAM = FORMAT_1 / "ham.mbox", FORMAT_1 / "spam.mbox"


@pytest.fixture
def old(tmp_path):
    return lk.SpamFilter(shutil.copy(FORMAT_1 / "spam.db", tmp_path))


def test_it_gives_the_verdicts_that_it_gave(old):
    for name, expected in json.loads((FORMAT_1 / "verdicts.json").read_text()).items():
        verdicts = list(old.classify_all(FORMAT_1 / f"{name}.mbox"))
        assert [each.verdict for each in verdicts] == [verdict for verdict, _ in expected]
        assert [each.log_odds for each in verdicts] == pytest.approx([x for _, x in expected])
    assert old.path.read_bytes() == (FORMAT_1 / "spam.db").read_bytes()


def test_its_messages_still_count_once(old):
    assert old.learn(HAM, "ham") == Changes(unchanged=4)
    assert old.learn(SPAM, "ham") == Changes(moved=4)
    assert old.learn(FORMAT_1 / "new.mbox", "spam") == Changes(added=4)
    assert (old.stats().ham, old.stats().spam) == (8, 4)


def test_forgetting_its_messages_cancels_every_count(old, contents):
    assert old.forget([HAM, SPAM]) == Changes(forgotten=8)
    assert contents(old) == (b"", b"", [0, 0])


def test_learning_its_mail_again_gives_the_store_of_today(old, contents, tmp_path):
    new = lk.SpamFilter(tmp_path / "new.db")
    for each in (old, new):
        each.learn_both(HAM, SPAM)
    assert contents(old) == contents(new)
    assert list(old.classify_all(HAM)) == list(new.classify_all(HAM))


def test_a_message_that_was_moved_or_forwarded_since_counts_once(old):
    first, second = (each.raw.partition(b"\n")[2] for each in list(read_mail(HAM))[:2])
    assert old.learn(b"X-TUID: abc\n" + first, "spam") == Changes(moved=1)
    note = b"From: me@example.org\nContent-Type: message/rfc822\n\n"
    assert old.learn(note + second, "spam") == Changes(moved=1)
    assert (old.stats().ham, old.stats().spam) == (2, 6)


def test_a_failed_migration_leaves_it_as_it_was(old, monkeypatch):
    monkeypatch.setattr(store, "_TO_FORMAT_2", (*store._TO_FORMAT_2, "not SQL"))
    with pytest.raises(OSError, match="syntax"):
        old.learn(HAM, "ham")
    assert old.path.read_bytes() == (FORMAT_1 / "spam.db").read_bytes()
