import os
import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import likeliest as lk

COMMON = "the and you for with this that have from will your our now here about"
WORDS = {
    "ham": f"{COMMON} meeting agenda garden lunch patch review thanks tomorrow draft minutes",
    "spam": f"{COMMON} lottery winner pills cash FREE offer click prize $1000 unsubscribe",
}


def _invent(label, number):
    chance = random.Random(f"{label} {number}")
    subject, body = (" ".join(chance.choices(WORDS[label].split(), k=k)) for k in (3, 30))
    sender = f"user{chance.randrange(20)}@{'work' if label == 'ham' else 'deals'}.example"
    return f"From: {sender}\nSubject: {subject}\nMessage-ID: <{number}@x>\n\n{body}\n".encode()


@pytest.fixture(scope="session")
def invented():
    """Made-up mail: a hundred each of ham and spam to learn, and one new message of each."""
    ham, spam = ([_invent(label, number) for number in range(101)] for label in WORDS)
    return SimpleNamespace(ham=ham[1:], spam=spam[1:], new_ham=ham[0], new_spam=spam[0])


@pytest.fixture(scope="session")
def taught(invented, tmp_path_factory):
    """A filter that has learnt the made-up mail. Tests that change it take `trained`."""
    spam_filter = lk.SpamFilter(tmp_path_factory.mktemp("store") / "spam.db")
    spam_filter.learn(invented.ham, "ham")
    spam_filter.learn(invented.spam, "spam")
    return spam_filter


@pytest.fixture
def trained(taught, tmp_path):
    return lk.SpamFilter(shutil.copy(taught.path, tmp_path / "spam.db"))


@pytest.fixture(scope="session")
def as_mbox():
    def joined(messages):
        envelope = b"From someone Thu Jan  1 00:00:00 1970\n"
        return b"".join(envelope + m.replace(b"\nFrom ", b"\n>From ") + b"\n" for m in messages)

    return joined


@pytest.fixture(scope="session")
def contents():
    """The tokens, counts and totals of a store, in a form that `==` compares."""
    from likeliest.spam.store import opened

    def read(spam_filter):
        with opened(spam_filter.path) as store:
            counts = store.counts()
        return counts.tokens.tobytes(), counts.seen.tobytes(), counts.totals.tolist()

    return read


@pytest.fixture(scope="session")
def spam_command():
    def run(*arguments, given=b"", **options):
        command = [sys.executable, "-m", "likeliest", "spam", *map(str, arguments)]
        return subprocess.run(command, input=given, capture_output=True, **options)

    return run


@pytest.fixture(scope="session")
def program():
    """The path of a mail program. Without it a test is skipped, or in CI fails."""

    def find(name):
        path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
        if not path:
            end = pytest.fail if os.environ.get("LIKELIEST_REQUIRE_MAIL") else pytest.skip
            end(f"{name} is not installed")
        return path

    return find
