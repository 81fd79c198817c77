"""One message through spamc and `likeliest spam serve`, beside `bogofilter -p`."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

from accuracy_spam import corpus
from speed_spam import LIKELIEST
from timing import Race

import likeliest as lk

PERCENTILES = 50, 90  # of the messages' sizes


def races():
    messages, labels = corpus()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command, given):
            return subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=folder).stdout

        spam_filter = lk.SpamFilter(folder / "spam.db", processes=None)
        for code, (label, flag) in enumerate([("ham", "-n"), ("spam", "-s")]):
            learnt = [mail for mail, its in zip(messages, labels, strict=True) if its == code]
            spam_filter.learn(learnt, label)
            run("bogofilter", "-C", "-d", ".", "-M", flag, given=b"".join(learnt))

        command = [*LIKELIEST, "serve", "--db", "spam.db"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as server:
            try:
                server.stderr.readline()  # it is listening
                for percentile in PERCENTILES:
                    message = sorted(messages, key=len)[len(messages) * percentile // 100]
                    yield Race(
                        f"One message of {len(message) / 1000:.0f} KB through `spamc`",
                        "`bogofilter -p`",
                        partial(run, "spamc", "-F", "/dev/null", "-U", "spam.sock", given=message),
                        partial(run, "bogofilter", "-C", "-d", ".", "-p", given=message),
                        partial(both_filtered, spam_filter.filter(message)),
                        0.5,
                    )
            finally:
                server.terminate()


def both_filtered(expected, ours, peers):
    return ours == expected and b"X-Likeliest: " in ours and b"X-Bogosity: " in peers
