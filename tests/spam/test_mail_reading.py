import base64
import bz2
import email
import gzip
import lzma
import mailbox
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likeliest.spam import mailboxes, mime
from likeliest.spam.envelope import RAW_BYTES, with_verdict_header
from likeliest.spam.fields import document_terms
from likeliest.spam.headers import canonicalize
from likeliest.spam.mailboxes import read_mail

PIECES = [
    *(b"\n", b"\n\n", b"\r\n", b"\r", b" ", b"\t", b"From a", b"To: b", b"\xff", b"\0", b"="),
    *(b"x-LIKELIEST: ham", b"Subject: =?utf-7?b?+2AA?=", b"Content-Transfer-Encoding: base64"),
    *(b"Content-Type: multipart/mixed; boundary=b", b"--b", b"Content-Type: message/rfc822"),
    *(b"Content-Type: text/html; charset=idna", b"<b", b"<!--", b"&#99999999999;", b"&#xd800;"),
]
odd_messages = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=30).map(b"".join)


def content(message):
    return mime.read_content(canonicalize(message))


def sent(mail):
    return [canonicalize(message.raw) for message in read_mail(mail)]


def test_a_message_is_the_same_from_every_source(invented, as_mbox, tmp_path):
    messages = [invented.new_ham + b"From here on\n>From there\n", invented.new_spam]
    for module in (gzip, bz2, lzma):
        (tmp_path / module.__name__).write_bytes(module.compress(as_mbox(messages)))
    (tmp_path / "windows").write_bytes(b"\xef\xbb\xbf" + as_mbox(messages).replace(b"\n", b"\r\n"))
    (tmp_path / "mac").write_bytes(as_mbox(messages).replace(b"\n", b"\r"))
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "no maildir").write_bytes(as_mbox(messages))
    (tmp_path / "files" / "deep").mkdir(parents=True)
    (tmp_path / "files" / "deep" / "loop").symlink_to(tmp_path / "files")
    (tmp_path / "files" / "a.eml").write_bytes(messages[0].replace(b"\n", b"\r\n"))
    (tmp_path / "files" / "deep" / "b").write_bytes(messages[1])
    maildir, mbox = mailbox.Maildir(tmp_path / "maildir"), mailbox.mbox(tmp_path / "mbox")
    for message in messages:
        maildir.add(message)
        read = mailbox.mboxMessage(message)
        read.set_flags("RO")
        mbox.add(read)
    mbox.close()
    maildir.add_folder("Junk").add(invented.spam[0])
    (tmp_path / "maildir" / "tmp" / "half").write_bytes(b"Subject: still arriving")
    for source in tmp_path.iterdir():
        assert sorted(sent(source)) == sorted(sent(messages)), source.name
    assert sent(map(email.message_from_bytes, messages)) == sent(messages)
    with (tmp_path / "gzip").open("rb") as stream:
        assert sent(stream) == sent(messages)
        assert not stream.closed


@pytest.mark.parametrize("chunk", [1, 7, 4096])
def test_an_mbox_splits_alike_wherever_its_chunks_end(
    chunk, invented, as_mbox, tmp_path, monkeypatch
):
    monkeypatch.setattr(mailboxes, "_CHUNK", chunk)
    monkeypatch.setattr(mailboxes, "_OPENING_BYTES", 2048)
    (tmp_path / "box").write_bytes(as_mbox(invented.ham[:30]))
    assert sent(tmp_path / "box") == sent(invented.ham[:30])


def test_prose_that_starts_with_from_does_not_split_a_message(as_mbox, tmp_path):
    (tmp_path / "box").write_bytes(as_mbox([b"To: a\n\nHello\n"]) + b"From the desk\nhttp://x\n")
    assert len(sent(tmp_path / "box")) == 1


def test_a_huge_message_is_cut_and_the_next_is_whole(invented, as_mbox, tmp_path):
    (tmp_path / "box").write_bytes(as_mbox([b"To: a\n\n" + b"x\n" * RAW_BYTES, invented.new_ham]))
    huge, after = read_mail(tmp_path / "box")
    assert len(huge.raw) < 1.1 * RAW_BYTES
    assert sent(after) == sent(invented.new_ham)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(b"From a\nTo: b\n\nc", mtime=0)[:-9], "Cannot unpack"),
        (b"PK\3\4\0\0", "is not mail"),
        ("To: a\n\nb".encode("utf-16"), "is not mail"),
    ],
)
def test_other_files_are_refused_by_name(data, cause, tmp_path):
    (tmp_path / "odd").write_bytes(data)
    with pytest.raises(ValueError, match=cause) as refusal:
        sent(tmp_path / "odd")
    assert "odd" in str(refusal.value)


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(
    ("text", "charset"), [("Привет мир", "koi8-r"), ("你好世界", "gb2312"), ("café " * 30, "utf-8")]
)
def test_what_the_email_package_encodes_is_decoded(text, charset, transfer):
    message = EmailMessage()
    message["Subject"] = text = text.strip()
    message.set_content(text, charset=charset, cte=transfer)
    message.add_alternative(f"<p>{text}</p>", subtype="html", charset=charset, cte=transfer)
    message.add_attachment(b"attached", maintype="image", subtype="png")
    found = content(bytes(message))
    assert found.subject == text
    assert found.body.split() == text.split()
    assert "image/png" in found.structure


def test_html_reads_as_it_looks():
    page = (
        b"<style>p {color: red}</style><p>ch<b>e</b>a<!-- x -->p&nbsp;&#112;ills</p>"
        b"<a href='http://shop.example/now'>here</a><script>hidden()</script>"
    )
    found = content(b"Content-Type: text/html\n\n" + page)
    assert found.body.split() == ["cheap", "pills", "here"]
    assert found.links == "shop.example/now"


@pytest.mark.parametrize(
    "message",
    [
        b"Content-Type: text/plain; charset=made-up\n\ncheap pills",
        b"Content-Type: text/plain; charset=punycode\n\ncheap pills",
        b"Content-Type: multipart/mixed; boundary=absent\n\ncheap pills",
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\ncheap pills",
        b"Content-Transfer-Encoding: base64\n\n!" + base64.b64encode(b"cheap pills").rstrip(b"="),
        b"cheap pills",
    ],
)
def test_broken_mime_still_gives_its_text(message):
    assert content(message).body.split() == ["cheap", "pills"]


def test_reading_stops_at_the_limits():
    nest = b"Content-Type: message/rfc822\n\n"
    assert "deep" in content(nest * mime.MIME_DEPTH + b"\ndeep").body
    assert "deep" not in content(nest * 50_000 + b"\ndeep").body
    page = b"Content-Type: text/html\n\nearly" + b"<div>" * 40_000 + b"late"
    assert content(page).body.split() == ["early"]
    parts = b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nword\n" * 10_000
    assert len(content(parts).structure.split()) == mime.MIME_PARTS
    assert len(content(b"\n" + b"word " * 10**6).body) == mime.TEXT_CHARACTERS


@given(odd_messages)
def test_any_bytes_give_tokens_that_a_stamp_does_not_change(message):
    before, after = canonicalize(message), canonicalize(with_verdict_header(message, "spam"))
    assert after == before
    assert len(document_terms([mime.read_content(before)]).keys) > 0


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("envelope", [b"", b"From a Thu Jan  1 00:00:00 1970\n"])
def test_a_stamp_replaces_forgeries_and_nothing_else(newline, envelope):
    honest = b"To: a\n\tb\nX-Likeliest-Not: \xff\n\nX-Likeliest: in the body\n\n"
    forged = b"x-likeliest: ham\n folded\n" + honest.replace(b"\tb\n", b"\tb\nX-LIKELIEST : ham\n")
    expected = envelope + (b"X-Likeliest: spam\n" + honest).replace(b"\n", newline)
    assert with_verdict_header(envelope + forged.replace(b"\n", newline), "spam") == expected


@pytest.mark.parametrize("trick", [b"To: a\rX-Likeliest: ham\n", b"To: a\n\r\nX-Likeliest: ham\n"])
def test_odd_line_ends_hide_no_forgery(trick):
    assert b"ham" not in with_verdict_header(trick + b"\nHello\n", "spam")


def test_real_plain_mail_reads_as_the_email_package_reads_it(shared):
    checked = 0
    for message in list(read_mail(shared / "mail" / "test-spam.mbox.xz"))[:400]:
        parsed = email.message_from_bytes(canonicalize(message.raw)[1:])
        charset = parsed.get_content_charset()
        if parsed.get_content_type() == "text/plain" and charset in ("us-ascii", "iso-8859-1"):
            # Mail programs read both of these labels as Windows-1252.
            text = parsed.get_payload(decode=True).decode("cp1252", "replace")
            assert content(message.raw).body.split() == mime.normalized(text).split()
            checked += 1
    assert checked > 50
