"""The spam commands beside bogofilter, as whole commands, on a mailbox of 100 MB."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from accuracy_spam import corpus
from timing import Race

LIKELIEST = [Path(sys.executable).with_name("likeliest"), "spam"]
MAILBOX_BYTES = 100_000_000
WORD = re.compile(rb"(?<= )[a-z]{4,}(?= )")


def variant(message, copy):
    """A distinct message: it has a Message-ID of its own, and a fifth of its words are new."""

    def respelt(word):
        return word[0] + b"qxzj"[copy % 4 :][:1] * (zlib.crc32(word[0], copy) % 5 == 0)

    envelope, _, rest = message.partition(b"\n")
    return b"%b\nMessage-ID: <%d>\n%b" % (envelope, copy, WORD.sub(respelt, rest))


def write_mailboxes(folder):
    """Write ham.mbox and spam.mbox. Returns the label of each message, in that order."""
    messages, labels = corpus()
    order = np.random.default_rng(0).permutation(len(messages))
    boxes, size = ([], []), 0
    for copy, index in itertools.product(range(1, 9), order):
        if size < MAILBOX_BYTES:
            boxes[labels[index]].append(variant(messages[index], copy))
            size += len(messages[index])
    for name, box in zip(("ham", "spam"), boxes, strict=True):
        (folder / f"{name}.mbox").write_bytes(b"".join(box))
    (folder / "all.mbox").write_bytes(b"".join(boxes[0] + boxes[1]))
    (folder / "one.eml").write_bytes(messages[-1])
    return np.repeat([0, 1], list(map(len, boxes)))


def races():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth = write_mailboxes(folder)

        def run(*command, given=None):
            return subprocess.run(command, input=given, stdout=subprocess.PIPE, cwd=folder).stdout

        def we_learn():
            (folder / "spam.db").unlink(missing_ok=True)
            options = "--db", "spam.db", "--json", "--ham", "ham.mbox", "--spam", "spam.mbox"
            lines = run(*LIKELIEST, "learn", *options).splitlines()
            return [json.loads(line)["added"] for line in lines]

        def peer_learns():
            (folder / "wordlist.db").unlink(missing_ok=True)
            run("bogofilter", "-C", "-d", ".", "-M", "-n", "-I", "ham.mbox")
            run("bogofilter", "-C", "-d", ".", "-M", "-s", "-I", "spam.mbox")
            *_, spam, ham = run("bogoutil", "-C", "-w", "wordlist.db", ".MSG_COUNT").split()
            return [int(ham), int(spam)]

        def both_right(ours, peers):
            we_say = [line.startswith(b"spam") for line in ours.splitlines()]
            peer_says = np.array(peers.split(), float) > 0.9
            return min(np.mean(we_say == truth), np.mean(peer_says == truth)) > 0.95

        we_learn()
        peer_learns()
        yield Race("Learn a 100 MB mailbox", "bogofilter", we_learn, peer_learns, list.__eq__, 1)
        yield Race(
            "Classify a 100 MB mailbox",
            "bogofilter",
            lambda: run(*LIKELIEST, "classify", "--db", "spam.db", "all.mbox"),
            lambda: run("bogofilter", "-C", "-d", ".", "-M", "-TT", "-I", "all.mbox"),
            both_right,
            2,
        )
        message = (folder / "one.eml").read_bytes()
        yield Race(
            "Start-up: `spam filter` on one message, with that store",
            "`import numpy`",
            lambda: run(*LIKELIEST, "filter", "--db", "spam.db", given=message),
            lambda: run(sys.executable, "-c", "import numpy"),
            lambda ours, _: b"\nX-Likeliest: spam" in ours,
            1 / 2.5,
        )
