"""The recipes of the manual, taken from its text and run with the real programs."""

import imaplib
import os
import re
import shutil
import smtplib
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

import likeliest as lk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the recipes name Linux's paths")

MANUAL = (Path(__file__).parents[2] / "docs" / "delivery.md").read_text(encoding="utf-8")
TORN = b"Subject: lottery agenda\n\nwinner meeting\n"
# A Dovecot without privileges, to which the manual's settings are added.
DOVECOT = """
base_dir = {root}/run
state_dir = {root}/run
log_path = {root}/log
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}
}}
service anvil {{
  chroot =
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
}}
!include conf.d/*.conf
"""


def recipes(heading):
    """The code blocks of a section, each with the last name in backticks before it."""
    section = re.search(rf"\n## {heading}\n(.*?)(\n## |\Z)", MANUAL, re.S)[1]
    blocks = re.findall(r"(.*?)```text\n(.*?)```", section, re.S)
    return [(["", *re.findall("`([^`]+)`", before)][-1], code) for before, code in blocks]


class Account:
    """A home with the command installed in it, and a store that has learnt the made-up mail."""

    def __init__(self, root, taught):
        self.root, self.home = root, root / "home"
        self.command = self.home / ".local/bin/likeliest"
        self.filter = lk.SpamFilter(self.home / ".local/share/likeliest/spam.db")
        source = Path(lk.__file__).parents[1]
        script = f"#!/bin/sh\nPYTHONPATH='{source}' exec '{sys.executable}' -m likeliest \"$@\"\n"
        self.write(self.command, script, 0o700)
        self.filter.path.parent.mkdir(parents=True)
        shutil.copy(taught.path, self.filter.path)
        self.options = {"cwd": self.home, "env": {"HOME": self.home, "PATH": os.environ["PATH"]}}

    def write(self, path, text, mode=0o600):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def run(self, script, given=b""):
        command = ["sh", "-ec", script]
        done = subprocess.run(command, input=given, capture_output=True, timeout=60, **self.options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def learnt(self):
        """The ham and spam in the store, beyond what it began with."""
        stats = self.filter.stats()
        return stats.ham - 100, stats.spam - 100


class Dovecot:
    """A running Dovecot, as a mail server and a mail program see it."""

    def __init__(self, root, port):
        self.root, self.port = root, port
        self.imap = imaplib.IMAP4("127.0.0.1", port, timeout=60)
        self.imap.login("you", "secret")

    def deliver(self, message):
        with smtplib.LMTP(str(self.root / "run/lmtp"), local_hostname="test") as lmtp:
            lmtp.sendmail("sender@example.org", "you", message.replace(b"\n", b"\r\n"))

    def folder(self, name):
        status, (count,) = self.imap.select(name)
        if status != "OK" or count == b"0":
            return []
        _, parts = self.imap.fetch("1:*", "BODY.PEEK[]")
        return [part[1].replace(b"\r\n", b"\n") for part in parts if isinstance(part, tuple)]

    def move_last(self, source, target):
        self.imap.create(target)
        self.imap.select(source)
        assert self.imap.xatom("MOVE", "*", target)[0] == "OK"


def wait_for(path):
    deadline = time.monotonic() + 30
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} did not appear"
        time.sleep(0.02)


@pytest.fixture
def account(taught):
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        yield Account(Path(name), taught)


@pytest.fixture
def dovecot(account, program, request):
    """With the parameter "bare", a provider's Dovecot. Otherwise one set up as the manual says."""
    root, daemon = account.root, program("dovecot")
    program("sievec")
    # Dovecot gives root no mail. In a user namespace, root's own files are those of nobody.
    as_user = "" if os.geteuid() else "unshare --map-user=65534 --map-group=65534"
    user, group = account.run(f"{as_user} sh -c 'id -un; id -gn'").decode().split()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = DOVECOT.format(root=root, home=account.home, user=user, group=group, port=port)
    account.write(root / "dovecot.conf", settings)
    if getattr(request, "param", "") == "bare":
        account.write(root / "conf.d/none.conf", "")
    else:
        for name, code in recipes("Dovecot"):
            code = code.replace("/etc/dovecot", str(root))
            code = code.replace("/usr/local/bin/likeliest", str(account.command))
            if name.startswith("/etc/dovecot/"):
                account.write(root / name.removeprefix("/etc/dovecot/"), code)
            else:
                account.run(code.replace("sievec", f"{as_user} sievec -c {root}/dovecot.conf"))
    with subprocess.Popen([*as_user.split(), daemon, "-F", "-c", root / "dovecot.conf"]) as process:
        try:
            wait_for(root / "run/master.pid")
            running = Dovecot(root, port)
            with running.imap:
                yield running
        finally:
            process.terminate()
    errors = re.findall("(?:Error|Fatal|Panic).*", (root / "log").read_text())
    assert all("database is locked" in each for each in errors), errors


@pytest.mark.parametrize(("agent", "options"), [("procmail", "-m"), ("maildrop", "")])
def test_a_delivery_agent_sorts_mail(agent, options, account, taught, invented, program):
    ((name, rules),) = recipes(agent)
    rules = f"HOME={account.home}\n{rules}"  # both agents would take the real one
    account.write(account.home / name.removeprefix("~/"), rules)
    for folder in ("", ".Junk", ".Unsure"):
        for part in ("cur", "new", "tmp"):
            (account.home / "Maildir" / folder / part).mkdir(parents=True)
    forged = b"X-Likeliest: spam\n" + invented.new_ham
    for folder, message in (("", forged), (".Junk", invented.new_spam), (".Unsure", TORN)):
        account.run(f"{program(agent)} {options} {name}", message)
        (delivered,) = (account.home / "Maildir" / folder / "new").iterdir()
        assert message.removeprefix(b"X-Likeliest: spam\n") in delivered.read_bytes()
        assert taught.classify(delivered).log_odds == taught.classify(message).log_odds


def test_dovecot_sorts_mail_and_learns_from_moves(dovecot, account, invented):
    ((_, cron_line),) = recipes("Corrections from cron")
    cron = cron_line.split(maxsplit=5)[5]
    dovecot.deliver(b"X-Likeliest: spam\n" + invented.new_ham)
    (kept,) = dovecot.folder("INBOX")
    assert kept.startswith(b"X-Likeliest: ham,") and kept.endswith(invented.new_ham)
    dovecot.deliver(TORN)
    assert len(dovecot.folder("Unsure")) == 1
    assert not (account.home / "Maildir/.Junk").exists()
    assert (account.run(cron), account.learnt()) == (b"", (1, 0))

    dovecot.move_last("Unsure", "Junk")
    assert account.learnt() == (1, 1)
    dovecot.deliver(TORN)
    assert len(dovecot.folder("Junk")) == 2  # the correction has reached delivery
    dovecot.move_last("Junk", "Trash")
    assert account.learnt() == (1, 1)

    # Some programs rescue mail by copying it, and only mark the original as deleted.
    dovecot.imap.select("Junk")
    dovecot.imap.copy("1", "INBOX")
    dovecot.imap.store("1", "+FLAGS", r"\Deleted")
    assert account.learnt() == (2, 0)
    account.run(cron)
    assert account.learnt() == (2, 0)


def test_dovecot_delivers_while_the_store_is_locked(dovecot, account, invented):
    with closing(sqlite3.connect(account.filter.path)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        dovecot.deliver(b"X-Likeliest: spam\n" + invented.new_ham)
    (kept,) = dovecot.folder("INBOX")
    assert kept.endswith(invented.new_ham) and b"X-Likeliest" not in kept


@pytest.mark.parametrize("dovecot", ["bare"], indirect=True)
def test_mbsync_sorts_an_imap_account(dovecot, account, invented, program):
    program("mbsync")
    (_, settings), (command, script) = recipes("mbsync")
    settings = settings.replace("imap.example.org", f"127.0.0.1\nPort {dovecot.port}")
    account.write(account.home / ".mbsyncrc", settings.replace("IMAPS\n", "None\n"))
    account.write(account.home / ".imap-password", "secret")
    account.write(account.home / "sort-mail", script)

    def held():
        folders = map(dovecot.folder, ("INBOX", "Junk", "Unsure"))
        return [[mail.partition(b"\n\n")[2] for mail in folder] for folder in folders]

    sent = invented.new_ham, invented.new_spam, TORN
    ham, spam, torn = (message.partition(b"\n\n")[2] for message in sent)
    for message in sent:
        dovecot.deliver(message)
    account.run(command)
    assert (held(), account.learnt()) == ([[ham], [spam], [torn]], (1, 1))
    dovecot.move_last("Junk", "INBOX")
    account.run(command)
    assert (held(), account.learnt()) == ([[ham, spam], [], [torn]], (2, 0))


def test_spamc_stands_in_for_filter(account, invented, program):
    program("spamc")
    (_, serve), (_, spamc) = recipes("The server")
    command = ["sh", "-c", f"exec {serve}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **account.options) as server:
        try:
            assert server.stderr.readline().startswith(b"Listening")
            assert account.run(spamc, invented.new_spam) == account.filter.filter(invented.new_spam)
        finally:
            server.terminate()


def test_a_backup_restores_the_store(account, taught, invented, contents, program):
    program("sqlite3")
    (_, backup), (_, restore) = recipes("Backing up a store")
    account.run(backup)
    assert (account.home / "spam-backup.db").stat().st_mode & 0o077 == 0
    account.filter.forget(invented.spam)
    account.run(restore)
    assert contents(account.filter) == contents(taught)
