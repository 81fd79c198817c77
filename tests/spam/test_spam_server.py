"""`likeliest spam serve`, through spamc and against the text of the protocol."""

import re
import select
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import likeliest as lk
from likeliest.spam import store
from likeliest.spam.filter import Verdict, spam_loss
from likeliest.spam.spamd import RefusalError, Request, Responder, read_request

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix sockets and signals")

OK = b"SPAMD/1.1 0 EX_OK\r\n"
PING, PONG = b"PING SPAMC/1.5\r\n\r\n", b"SPAMD/1.5 0 PONG\r\n"
MAX_SIZE = 1_000_000


class Served:
    """A running server, and the ways to talk to it."""

    def __init__(self, process):
        self.process, self.said = process, ""
        while not (found := re.search("Listening on (.*)\n", self.said)):
            line = process.stderr.readline()
            assert line, self.said
            self.said += line
        self.place = found[1]
        self.port = self.place.partition("127.0.0.1:")[2]

    def connect(self, request=b""):
        client = socket.socket(socket.AF_INET if self.port else socket.AF_UNIX)
        client.connect(("127.0.0.1", int(self.port)) if self.port else self.place)
        client.settimeout(20)
        client.sendall(request)
        return client

    def ask(self, request):
        client = self.connect(request)
        client.shutdown(socket.SHUT_WR)
        return answer(client)

    def spamc(self, message, *options):
        place = ["-d", "127.0.0.1", "-p", self.port] if self.port else ["-U", self.place]
        command = ["spamc", "-F", "/dev/null", *place, "-x", "-s", "9000000", *options]
        return subprocess.run(command, input=message, capture_output=True, timeout=30)


def answer(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


def request(command, message, *headers, version="1.5"):
    lines = [f"{command} SPAMC/{version}", f"Content-length: {len(message)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + message


@contextmanager
def serving(*options):
    command = [sys.executable, "-m", "likeliest", "spam", "serve", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        yield Path(name)


@pytest.fixture(scope="module")
def server(taught):
    with tempfile.TemporaryDirectory() as name:
        options = "--socket", f"{name}/s", "--max-size", MAX_SIZE, "--max-connections", 4
        with serving("--db", taught.path, *options) as served:
            yield served


def test_spamc_gives_the_bytes_that_filter_gives(server, taught, invented, spam_command, program):
    program("spamc")
    odd = b"x-likeliest: ham\n" + invented.new_spam + b"\xff\0\r\nno final newline"
    assert server.spamc(odd).stdout == spam_command("filter", "--db", taught.path, given=odd).stdout
    for message in (
        odd.replace(b"\0", b""),  # with --headers, spamc itself drops what follows a NUL
        invented.new_ham.replace(b"\n", b"\r\n"),
        b"From someone Thu Jan  1 00:00:00 1970\n" + invented.new_ham + b"\nFrom me\n",
        b"\nno headers\n\nand two paragraphs\n",
        invented.new_spam + b"long\n" * 190_000,
    ):
        for options in ([], ["--headers"], ["-u", "../../other"]):
            assert server.spamc(message, *options).stdout == taught.filter(message), options


def test_spamc_checks_and_reports(server, taught, invented, program):
    program("spamc")
    assert server.spamc(b"", "-K").returncode == 0
    for message, is_spam in ((invented.new_ham, False), (invented.new_spam, True)):
        verdict, checked = taught.classify(message), server.spamc(message, "-c")
        assert checked.returncode == is_spam
        assert checked.stdout.decode() == f"{verdict.log_odds:.1f}/4.6\n"  # log(0.99 / 0.01)
        assert server.spamc(message, "-y").stdout == b"LIKELIEST_" + (b"HAM", b"SPAM")[is_spam]
        assert str(verdict).encode() in server.spamc(message, "-R").stdout
        assert (str(verdict).encode() in server.spamc(message, "-r").stdout) == is_spam


def test_other_clients_get_the_responses_of_their_version(server, taught, invented):
    message = invented.new_spam
    verdict, filtered = taught.classify(message), taught.filter(message)
    spam = f"Spam: True ; {verdict.log_odds:.1f} / 4.6\r\n\r\n".encode()
    assert server.ask(request("REPORT", message, version="1.2")) == OK + spam + b"%b\n" % (
        str(verdict).encode()
    )
    length = b"Content-length: %d\r\n\r\n" % len(filtered)
    assert server.ask(request("PROCESS", message, version="1.2")) == OK + length + filtered
    assert server.ask(b"PROCESS SPAMC/1.0\r\n" + message) == OK + filtered
    assert server.ask(b"CHECK SPAMC/1.2\r\nNew-Header: ignored\r\n\r\n" + message) == OK + spam
    assert server.ask(request("PROCESS", zlib.compress(message), "Compress: zlib")).endswith(
        filtered
    )
    assert answer(server.connect(b"PING SPAMC/1.2\r\n")) == PONG
    assert server.ask(b"SKIP SPAMC/1.5\r\n\r\n") == b""


@pytest.mark.parametrize(
    ("code", "sent"),
    [
        (76, b""),
        (76, b"POST / HTTP/1.1\r\n\r\n"),
        (76, b"DELETE SPAMC/1.5\r\n\r\n"),
        (76, b"\xff" * 100_000),
        (76, b"CHECK SPAMC/1.5\r\n" + b"A: b\r\n" * 5000 + b"\r\n"),
        (76, b"CHECK SPAMC/1.5\r\nno colon\r\n\r\n"),
        (76, b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n"),
        (76, request("PROCESS", b"text", "Content-length: 3")),
        (76, request("PROCESS", b"cut short")[:-1]),
        (76, request("PROCESS", b"longer") + b" than stated"),
        (76, request("PROCESS", b"not packed", "Compress: zlib")),
        (76, request("PROCESS", zlib.compress(b"cut short")[:-4], "Compress: zlib")),
        (65, b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n"),
        (65, request("PROCESS", bytes(MAX_SIZE + 1))),
        (65, b"CHECK SPAMC/1.5\r\n\r\n" + bytes(MAX_SIZE + 1)),
        (65, request("CHECK", zlib.compress(bytes(MAX_SIZE + 1)), "Compress: zlib")),
        (69, request("TELL", b"Subject: a\n\nb", "Message-class: spam", "Set: local")),
    ],
    ids=lambda value: value if isinstance(value, int) else len(value),
)
def test_a_bad_request_is_refused_in_one_line(server, code, sent):
    assert re.fullmatch(rb"SPAMD/1\.0 %d EX_\w+ [ -~]+\r\n" % code, server.ask(sent))
    assert server.ask(PING) == PONG


def test_spamc_passes_on_a_message_that_is_too_large(server, invented, program):
    message = invented.new_ham + b"long\n" * MAX_SIZE
    command = [program("spamc"), "-F", "/dev/null", "-U", server.place, "-s", "9000000"]
    assert subprocess.run(command, input=message, capture_output=True).stdout == message


@given(st.binary(min_size=1), st.integers(1, 40))
def test_a_request_may_arrive_in_any_pieces(message, size):
    sent = request("PROCESS", message, "User: me")
    pieces = (sent[at : at + size] for at in range(0, len(sent), size))
    assert read_request(pieces.__next__, len(message)).message == message


def test_slow_clients_make_way_when_the_connections_are_used_up(server, invented):
    start = time.monotonic()
    slow = [server.connect(b"CHECK SPAMC/1.5\r\n") for _ in range(3)]
    assert server.ask(PING) == PONG
    slow.append(server.connect())
    assert b"Spam: True" in server.ask(request("CHECK", invented.new_spam))
    assert 1 < time.monotonic() - start < 9  # it had to wait, but not their ten seconds
    assert answer(slow[0]).startswith(b"SPAMD/1.0 79 ")
    for client in slow:
        client.close()


@pytest.mark.parametrize("log_odds", [4.54, 4.59, 4.596, 4.64])
def test_the_rounded_score_agrees_with_the_verdict(log_odds, trained, monkeypatch):
    is_spam = log_odds > 4.5951
    verdict = Verdict("spam" if is_spam else "unsure", 0.99, log_odds)
    monkeypatch.setattr(trained, "classify", lambda _: verdict)
    response = Responder(trained, False).respond(Request("CHECK", 1.5, {}, b""))
    assert response == OK + b"Spam: %b / 4.6\r\n\r\n" % (b"False ; 4.5", b"True ; 4.6")[is_spam]


def test_the_threshold_follows_the_losses(taught):
    strict = Responder(lk.SpamFilter(taught.path, spam_loss(lost=1000, unsure=1)), False)
    assert b" / 7.0\r\n" in strict.respond(Request("CHECK", 1.5, {}, b""))  # log(1000) = 6.91


def test_a_locked_store_gives_no_verdict_and_loses_no_mail(trained, invented, monkeypatch):
    monkeypatch.setattr(store, "READ_TIMEOUT", 0.01)
    responder, message = Responder(trained, False), invented.new_spam
    with closing(sqlite3.connect(trained.path)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        response = responder.respond(Request("PROCESS", 1.5, {}, b"X-Likeliest: ham\n" + message))
        assert response.endswith(b"Spam: False ; 0.0 / 4.6\r\n\r\n" + message)
        with pytest.raises(RefusalError, match="no verdict"):
            responder.respond(Request("CHECK", 1.5, {}, message))


def test_tell_learns_and_forgets_on_a_port(invented, folder, program):
    program("spamc")
    spam_filter, message = lk.SpamFilter(folder / "spam.db"), invented.new_spam
    with serving("--db", spam_filter.path, "--port", 0, "--allow-tell", "--timeout", 0.3) as served:
        assert "no spam store" in served.said
        assert served.spamc(message).stdout == message
        for order, reply, totals in (
            ("spam", b"successfully", (0, 1)),
            ("spam", b"already", (0, 1)),
            ("ham", b"successfully", (1, 0)),
            ("forget", b"successfully", (0, 0)),
            ("forget", b"already", (0, 0)),
        ):
            assert reply in served.spamc(message, "-L", order, "-u", "../other").stdout
            assert (spam_filter.stats().ham, spam_filter.stats().spam) == totals
        assert b" 76 " in served.ask(request("TELL", message, "Set: local"))
        # A message that reads as a path is still a message.
        path = bytes(shutil.copy(__file__, folder / "mail"))
        assert served.ask(request("PROCESS", path)).endswith(b"\n" + path)
        assert sorted(each.name for each in folder.iterdir()) == ["mail", "spam.db"]

        dripping = served.connect(b"CHECK SPAMC/1.5\r\n\r\n")
        deadline = time.monotonic() + 8
        while not select.select([dripping], [], [], 0.05)[0]:
            assert time.monotonic() < deadline
            dripping.sendall(b"a")
        assert answer(dripping).startswith(b"SPAMD/1.0 79 ")


def test_twenty_clients_beside_a_learner(trained, invented, folder, program):
    program("spamc")
    fresh = [b"Subject: quokka\n\nwombat numbat %d\n" % number for number in range(8)]
    mail = invented.ham[:50] + invented.spam[:50]
    sent = [each + b"%d\n" % number * 50 * number for number, each in enumerate(mail)]
    with serving("--db", trained.path, "--socket", folder / "s") as served:
        before = served.spamc(fresh[0]).stdout
        with ThreadPoolExecutor(21) as pool:
            learner = pool.submit(lambda: [trained.learn(each, "spam").added for each in fresh])
            received = [done.stdout.split(b"\n", 1) for done in pool.map(served.spamc, sent)]
        assert learner.result() == [1] * len(fresh)
        assert [message for _, message in received] == sent
        assert [header.split()[1] for header, _ in received] == [b"ham,"] * 50 + [b"spam,"] * 50
        assert before != served.spamc(fresh[0]).stdout == trained.filter(fresh[0])


def test_the_socket_from_start_to_sigterm(taught, invented, folder, spam_command):
    db, path = shutil.copy(taught.path, folder / "spam.db"), folder / "spam.sock"
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(path))
    with serving("--db", db) as served, ExitStack() as clients:
        assert path.stat().st_mode & 0o777 == 0o600
        for taken, cause in ((path, b"another server"), (db, b"no socket")):
            second = spam_command("serve", "--db", db, "--socket", taken, timeout=30)
            assert (second.returncode, cause in second.stderr) == (1, True)
        sent = request("PROCESS", invented.new_spam)
        midway = served.connect(sent[:99])
        clients.enter_context(served.connect())  # idle, and it must not hold up the exit
        assert served.ask(PING) == PONG
        served.process.terminate()
        midway.sendall(sent[99:])
        assert answer(midway).endswith(taught.filter(invented.new_spam))
        assert served.process.wait(8) == 0
        assert "Traceback" not in served.process.stderr.read()
    assert not path.exists()
