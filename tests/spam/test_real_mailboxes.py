"""Mail as other filters, mail programs and servers leave it."""

import email.utils
import mailbox
import multiprocessing
import sys
import threading
import warnings
from email.message import EmailMessage

import pytest
from typer.testing import CliRunner

import likeliest as lk
from likeliest.cli.spam import app
from likeliest.spam import evaluation, mailboxes
from likeliest.spam.evaluation import replay
from likeliest.spam.filter import Changes
from likeliest.spam.mailboxes import read_mail

ENVELOPE = b"From a Thu Jan  1 00:00:00 1970\n"


def wrapped(*messages, sender=None, note="Spam detection software says so.", kind="message/rfc822"):
    sender = sender or email.message_from_bytes(messages[0])["From"]
    parts = [f"\n{note}".encode(), *(f"Content-Type: {kind}\n\n".encode() + m for m in messages)]
    head = f"From: {sender}\nContent-Type: multipart/mixed; boundary={len(note)}\n\n".encode()
    return head + b"".join(b"--%d\n%b\n" % (len(note), it) for it in parts) + b"--%d--" % len(note)


def forwarded(*messages):
    return wrapped(*messages, sender="me@work.example", note="More junk")


@pytest.mark.parametrize(
    "header",
    [
        b"X-Spam-Status: Yes, score=9\n\ttests=A,B",
        b"X-Rspamd-Score: 9\nX-Spamd-Bar: +++\nX-Bogosity: Spam\nX-Gmail-Labels: Spam",
        b"X-TUID: a\nX-UIDL: b\nX-Account-Key: c\nX-Evolution-Source: d",
        b"Verdict-Of-Another-Filter: bad",
    ],
)
@pytest.mark.parametrize("tag", [b"", b"[SPAM] ", b"***UCE(5.2)*** ", b"{Bulk?} ", b"Junk: "])
def test_marks_change_neither_the_message_nor_its_score(header, tag, trained, invented):
    clean = invented.spam[0]
    for place in (b"From:", b"Message-ID:"):
        marked = clean.replace(place, header + b"\n" + place).replace(b"ject: ", b"ject: " + tag)
        assert trained.classify(marked) == trained.classify(clean)
        assert trained.learn(marked, "spam") == Changes(unchanged=1)
    assert trained.learn(marked, "ham") == Changes(moved=1)


@pytest.mark.parametrize(
    "wrap",
    [
        wrapped,
        forwarded,
        lambda message: wrapped(message, kind="text/plain; x-spam-type=original"),
        lambda message: forwarded(wrapped(message)),
    ],
)
def test_the_spam_inside_a_wrapper_is_learnt(wrap, taught, invented, contents, tmp_path):
    spam_filter = lk.SpamFilter(tmp_path / "spam.db")
    spam_filter.learn_both(invented.ham, map(wrap, invented.spam))
    assert contents(spam_filter) == contents(taught)
    assert spam_filter.forget(wrap(invented.spam[0])) == Changes(forgotten=1)


def test_one_note_may_forward_many_spams(trained, invented):
    note = EmailMessage()
    note.set_content("Two more")
    for message in (invented.new_spam, invented.ham[0]):
        note.add_attachment(email.message_from_bytes(message))
    assert trained.learn(note, "spam") == Changes(added=1, moved=1)


def test_a_forward_counts_once_as_it_moves(trained, invented, contents):
    before, note = contents(trained), forwarded(invented.new_spam)
    assert trained.learn(note, "ham") == Changes(added=1)
    assert trained.learn(note, "spam") == Changes(moved=1)
    assert (trained.stats().ham, trained.stats().spam) == (100, 101)
    assert trained.learn(note, "ham") == Changes(moved=1)
    trained.learn(note, "spam")
    assert trained.forget([note, invented.new_spam]) == Changes(forgotten=1, unchanged=1)
    assert contents(trained) == before


def test_a_filters_wrapper_is_no_evidence_and_no_disguise(taught, invented):
    for message in (invented.new_ham, invented.new_spam):
        assert taught.classify(wrapped(message)) == taught.classify(message)
        assert taught.explain(wrapped(message)) == taught.explain(message)
    pitch = invented.new_spam.partition(b"\n\n")[2].decode()
    forged = wrapped(b"From: user1@deals.example\n\nthe meeting agenda", note=pitch)
    assert taught.classify(forged).verdict == "spam"


def test_trashed_mail_is_not_learnt(trained, invented, as_mbox, tmp_path):
    junk = mailbox.Maildir(tmp_path / "Junk")
    (tmp_path / "Junk" / "cur" / "1.host:2,ST").write_bytes(invented.ham[0])
    junk.add(invented.new_spam)
    marks = b"X-Status: AD\n", b"X-Mozilla-Status: 0009\n"
    (tmp_path / "box").write_bytes(as_mbox(mark + invented.ham[1] for mark in marks))
    assert trained.learn([tmp_path / "Junk", tmp_path / "box"], "spam") == Changes(added=1)


def test_mail_under_both_labels_is_named_and_stays_ham(trained, invented, as_mbox, tmp_path):
    (tmp_path / "ham").write_bytes(as_mbox([invented.spam[0]]))
    (tmp_path / "junk").write_bytes(as_mbox([invented.new_spam, b"X-TUID: a\n" + invented.spam[0]]))
    options = "--db", trained.path, "--spam", tmp_path / "junk", "--ham", tmp_path / "ham"
    done = CliRunner().invoke(app, ["learn", *map(str, options)])
    assert "junk:2 is also among the ham" in done.stderr
    assert (trained.stats().ham, trained.stats().spam) == (101, 100)


def test_a_maildir_need_not_have_its_junk_folder_yet(trained, invented, tmp_path):
    mailbox.Maildir(tmp_path / "Maildir").add(invented.new_ham)
    options = "--ham", tmp_path / "Maildir", "--spam", tmp_path / "Maildir" / ".Junk"
    done = CliRunner().invoke(app, ["learn", "--db", str(trained.path), *map(str, options)])
    assert (done.exit_code, trained.stats().ham) == (0, 101)
    assert "no folder" in done.stderr


@pytest.mark.parametrize("chunk", [5, 1 << 18])
def test_mboxcl2_goes_by_the_stated_length_where_that_fits(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(mailboxes, "_CHUNK", chunk)
    monkeypatch.setattr(mailboxes, "_OPENING_BYTES", 100)
    body = b"He wrote:\n\n" + ENVELOPE + b"To: b\n\n" + b"text\n" * 1000
    for length, messages in ((len(body), 2), (len(body) - 9, 4), (10**6, 4)):
        message = b"%bTo: a\nContent-Length: %d\n\n%b\n" % (ENVELOPE, length, body)
        (tmp_path / "box").write_bytes(2 * message)
        found = [each.raw for each in read_mail(tmp_path / "box")]
        assert (len(found), b"".join(found)) == (messages, 2 * message)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("words", b"cheap\npills\n"),
        ("words.eml", b"note: cheap\nprice: low\n"),
        ("prose", b"From here on, all is prose.\nAnd more.\n"),
        ("fetched", b"uid: 1\ntext:\nFrom: a\nSubject: b\n\nc\n\f\n"),
        ("storage/m.1", b"2 M1e C5f5e100\n\x01\x02N 00000020\nFrom: a\n\nb\n"),
        ("dbox-Mails/dovecot.index.log", b"\1\3"),
    ],
)
def test_what_is_not_mail_is_refused(name, data, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match="is not mail"):
        list(read_mail(tmp_path))


def dated(messages, first_day):
    for day, message in enumerate(messages, first_day):
        date = email.utils.formatdate(1e9 + 86_400 * day)
        yield f"Received: by x;\n {date}\nDate: 1 Jan 1999 00:00 +0000\n".encode() + message


def test_evaluation_knows_only_earlier_mail(invented, monkeypatch):
    monkeypatch.setattr(evaluation, "_ROUNDS", 12)
    steady = replay(dated(invented.ham[:30], 0), dated(invented.spam[:30], 0))
    assert steady.method == "order of arrival"
    assert (steady.not_judged, steady.ham, steady.spam) == (12, 24, 24)
    assert steady.auc == 1
    # If the classes trade their words, a filter that knows only the past is at first wrong.
    ham, spam = invented.ham[:25] + invented.spam[25:30], invented.spam[:25] + invented.ham[25:30]
    assert replay(dated(ham, 0), dated(spam, 0)).false_negatives > 0


@pytest.mark.parametrize("later", [95, 365])
def test_evaluation_refuses_classes_of_different_periods(later, invented):
    with pytest.raises(ValueError, match="barely overlap in time"):
        replay(dated(invented.ham, 0), dated(invented.spam, later))


def all_verdicts(path, messages):
    return list(lk.SpamFilter(path, processes=None).classify_all(messages))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_all_cores_may_be_asked_for_in_a_pool_or_beside_a_thread(taught, invented, monkeypatch):
    monkeypatch.setattr(mailboxes, "BATCH_BYTES", 5000)
    monkeypatch.setenv("LIKELIEST_THREADS", "2")
    expected = list(taught.classify_all(invented.ham))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(all_verdicts, (taught.path, invented.ham)) == expected
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert all_verdicts(taught.path, invented.ham) == expected
    done.set()
    assert not caught
