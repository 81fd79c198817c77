"""What a reader sees of a message is what is scored."""

import base64
import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likeliest.spam.headers import canonicalize
from likeliest.spam.markup import read_page
from likeliest.spam.mime import LABEL_CHARACTERS, read_content

PLAIN = b"Content-Type: text/plain\n\n"
HTML = b"Content-Type: text/html\n\n"
BASE64 = b"Content-Transfer-Encoding: base64\n"
INNER = b"Subject: inner\n\ncheap pills\n"
SCRIPTS = {"utf-8": "aé你ж", "koi8-r": "aжя", "euc-jp": "a日本", "cp1252": "aé€", "utf-16": "aé你"}


def content(message):
    return read_content(canonicalize(message))


def multipart(kind, *parts, boundary=b"b"):
    body = b"".join(b"--%b\n%b\n" % (boundary, part) for part in parts)
    head = b'Content-Type: multipart/%b; boundary="%b"\n\n' % (kind, boundary)
    return b"%bpreamble\n%b--%b--\nepilogue\n" % (head, body, boundary)


@st.composite
def generated(draw, depth=0):
    charset = draw(st.sampled_from(sorted(SCRIPTS)))
    words = st.lists(st.text(SCRIPTS[charset] + "=_.-", min_size=1), min_size=1, max_size=12)
    message = EmailMessage()
    message["Subject"] = " ".join(draw(words))
    transfer = draw(st.sampled_from(["base64", "quoted-printable", "8bit"]))
    text = " ".join(draw(words)).encode(charset)
    transfer = "base64" if charset == "utf-16" else transfer
    message.set_content(text, "text", "plain", cte=transfer, params={"charset": charset})
    for attach_message in draw(st.lists(st.booleans(), max_size=2 - depth)):
        if attach_message:
            message.add_attachment(draw(generated(depth + 1)))
        else:
            message.add_attachment(b"\0", "image", "png", filename="".join(draw(words))[:30])
    return message


@settings(max_examples=50, deadline=None)
@given(generated(), st.sampled_from(["\n", "\r\n"]))
def test_generated_mail_reads_as_the_email_package_reads_it(message, newline):
    raw = message.as_bytes(policy=email.policy.default.clone(linesep=newline))
    parsed = email.message_from_bytes(raw, policy=email.policy.default)
    texts = [part.get_content() for part in parsed.walk() if part.get_content_maintype() == "text"]
    names = [part.get_filename() for part in parsed.walk() if part.get_filename()]
    found = content(raw)
    assert found.subject.split() == parsed["Subject"].split()
    assert found.body.split() == " ".join(texts + names).split()
    assert len(found.structure.split()) == len(list(parsed.walk()))


@pytest.mark.parametrize(
    "message",
    [
        BASE64 + b"\n" + base64.encodebytes(b"chea") + base64.encodebytes(b"p pills"),
        BASE64 + b"\n" + base64.encodebytes(b"cheap pills") + b"-- \nThe list's footer",
        b"Content-Transfer-Encoding: Base64 (standard);\n\n" + base64.b64encode(b"cheap pills"),
        b"Content-Type: message/rfc822\n" + BASE64 + b"\n" + base64.encodebytes(INNER),
        b"Content-Type: message/global\n\n" + INNER,
        b"Content-Type: multipart/mixed; boundary*1=t; boundary*0=cu\n\n--cut\n" + INNER,
        b"Content-Type: multipart/mixed; boundary*=utf-8''c%75t\n\n--cut\n" + INNER,
        b'Content-Type: multipart/mixed; boundary="a\n b"\n\n--a b\n' + INNER,
        multipart(b"digest", b"\n" + INNER),
        multipart(b"mixed", multipart(b"mixed", INNER, boundary=b"b2")),
        multipart(b"alternative", PLAIN + b"decoy", HTML + b"cheap pills"),
        multipart(b"alternative", HTML + b"cheap pills", PLAIN + b"decoy"),
        multipart(b"alternative", HTML + b"decoy", HTML + b"cheap pills"),
        multipart(b"alternative", PLAIN + b"cheap pills", HTML),
        multipart(b"related", HTML + b"cheap pills", PLAIN + b"decoy"),
        multipart(b"mixed", b"\ncheap", b"Content-Disposition: attachment\n\npills"),
        HTML + b"cheap<img alt=pills><img alt=decoy width=1>",
        multipart(b"mixed", b"\ncheap", b"Content-Type: image/png; name==?utf-8?q?pills?=\n\nxx"),
    ],
)
def test_the_text_that_is_shown_is_read(message):
    assert content(message).body.split() == ["cheap", "pills"]


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("gb2312", "gbk", "電郵"),
        ("windows-874", "cp874", "ไทย"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("x-sjis", "cp932", "日本"),
        ("iso-2022-kr", "iso-2022-kr", "한국"),
        ("utf-7", "utf-7", "café"),
    ],
)
def test_a_charset_is_known_by_the_label_that_mail_gives_it(label, codec, text):
    head = f"Content-Type: text/plain; charset={label}\n\n".encode()
    assert content(head + text.encode(codec)).body == text
    assert content(HTML + f"<meta charset='{label}'>".encode() + text.encode(codec)).body == text


def test_a_character_may_be_split_between_encoded_words():
    assert content(b"Subject: =?utf-8?q?caf=C3?=\n =?UTF-8?b?qQ==?=\n\nx").subject == "café"


def test_attached_text_and_alt_text_cannot_outweigh_a_message():
    pitch, padding = b"cheap pills " * 20, b"agenda " * 500
    attached = multipart(b"mixed", b"\n" + pitch, b"Content-Disposition: attachment\n\n" + padding)
    assert content(attached).body.split() == pitch.decode().split()
    assert len(content(HTML + b"<img alt='%b'>" % padding).body.strip()) == LABEL_CHARACTERS


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none">x<div>x</div>x</div>',
        "<p hidden>x",
        "<span style='visibility:hidden'>x</span>",
        "<span style='font-size:0'>x</span><span style='font: bold 1px/9px serif'>x</span>",
        "<span style='opacity:0'>x</span><span style='color:rgba(0,0,0,0)'>x</span>",
        "<div style='max-height:0;overflow:hidden'>x</div>",
        "<div style='position:absolute;left:-9999px'>x</div>",
        "<font color=white>x</font><font color=FEFEFE>x</font><b style='color:#fff'>x</b>",
        "<table bgcolor=navy><tr><td><font color=navy>x</table>",
        "<div style='background:rgb(0, 0, 0)'>x</div>",
        "<style>.a, div > #b {display: none}</style><i class='z a'>x</i><div><i id=b>x</i></div>",
        "<style>i {display:none !important}</style><i style='display:block'>x</i>",
        "<title>x</title><template>x</template><!-- > x --><b title='> x'></b>",
        "<span style='display:/**/&#110;one'>x</span>",
    ],
)
def test_hidden_text_is_not_read(hidden):
    assert read_page(f"<p>cheap</p>{hidden}<p>pills").text.split() == ["cheap", "pills"]


@pytest.mark.parametrize(
    "shown",
    [
        "<table bgcolor=black><tr><td><font color=white>pills</table>",
        "<table><tr><td background=a.png><font color=white>pills</table>",
        "<table><tr><td><font color=white>x<td>pills</table>",
        "<body bgcolor=black text=white>pills",
        "<font color=white><a href=a>pills</a></font>",
        "<div style='font-size:0'><span style='font-size:14px'>pills</span></div>",
        "<div style='visibility:hidden'><b style='visibility:visible'>pills</b></div>",
        "<style>@media print {p {display:none}} .a p {display:none}</style><p>pills",
        "<style>#a {display:block} p {display:none}</style><p id=a>pills",
        "<img style='display:none'>pi<invented>l<div hidden>x</div>ls",
        "<b title=' hidden '>pills</b>",
    ],
)
def test_text_that_only_seems_hidden_is_read(shown):
    assert read_page(shown).text.split() == ["pills"]


def test_hidden_links_are_not_read():
    page = b"<a href='http://shop.example'>a</a><a hidden href='http://work.example'>b</a>"
    assert content(HTML + page).links == "shop.example"
