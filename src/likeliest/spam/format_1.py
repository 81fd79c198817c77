"""How release 0.1.0 read and scored mail. Its results must never change.

A store of that release holds the fingerprints and tokens of this reading, and only the same
reading can recognize its messages and take them out of its counts.
"""

import binascii
import hashlib
import html
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from likeliest.spam import fields
from likeliest.spam.envelope import canonical_form, header_end
from likeliest.spam.mime import Content
from likeliest.text.tokens import normalized

_WEIGHTS = 1.0, 0.5, 0.6, 0.3, 0.3, 0.4, 0.3
SCORING = replace(fields.SCORING, fields=dict(zip(fields.SCORING.fields, _WEIGHTS, strict=True)))

_HEADER_BYTES, _PART_BYTES, _TEXT_CHARACTERS = 1 << 16, 1 << 19, 1 << 16
_HTML_TAGS, _MIME_DEPTH, _MIME_PARTS = 20_000, 12, 100

_BOOKKEEPING = re.compile(
    rb"\n(?=[xslc])(?:x-likeliest|status|lines|content-length|x-(?:status|keywords|uid|imap|"
    rb"imapbase|mozilla-(?:status2?|keys)))[ \t]*:.*+(?:\n[ \t].*+)*",
    re.I,
)
_ADDED_BY_MOVING = re.compile(
    rb"\n(?:x-(?:tuid|uidl|account-key|evolution[\w-]*+|gmail-labels)):.*+(?:\n[ \t].*+)*", re.I
)
_VALUE = rb"[ \t]*:(.*+(?:\n[ \t].*+)*)"
_HEADERS = re.compile(
    rb"\n(?=[sfc])(subject|from|content-(?:type|transfer-encoding))" + _VALUE, re.I
)
_MEDIA_TYPE = re.compile(rb"[\w.+-]{1,40}/[\w.+-]{1,80}")
_BOUNDARY = re.compile(rb'boundary\s*+=\s*+(?:"([^"\n]{1,200})"|([^\s;"]{1,200}))', re.I)
_CHARSET = re.compile(rb"charset\s*+=\s*+[\"']?([\w.:-]{1,40})", re.I)
_ENCODED_WORD = re.compile(
    rb"=\?([\w.:-]{1,40})(?:\*[\w-]*+)?\?([bq])\?([^?\n]*+)\?=(?:\s++(?==\?))?", re.I
)
_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/"))
# Python has these among its text codecs. No mail reader does, and punycode is quadratic.
_NOT_CHARSETS = re.compile("puny|idna|escape", re.I)

# Markup that does not split a word on the screen: inline tags, comments, styles and scripts.
_SEAMLESS = re.compile(
    r"<(?:/?(?:font|[abius]|span|em|strong|small|big|wbr)\b[^<>]*+>"
    r"|!--.*?(?:-->|\Z)|(style|script)\b.*?(?:</\1|\Z)[^>]*+>?)",
    re.I | re.S | re.A,
)
_TAG = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
_LONG_NUMBER = re.compile(r"&#\d{9,}")
_URL = re.compile(r"://([^\s\"'<>]{1,200})")


def canonicalize(message: bytes) -> bytes:
    """The form of a message whose hash a format-1 store holds."""
    return canonical_form(message, lambda head: _BOOKKEEPING.sub(b"", head))


def forms(message: bytes) -> dict[bytes, bytes]:
    """The canonical forms that a message may have been learnt in, by fingerprint.

    It may have been moved since, and have gained headers that would have made it a new message.
    """
    now = canonicalize(message)
    end = header_end(now)
    unmoved = _ADDED_BY_MOVING.sub(b"", now[:end]) + now[end:]
    return {hashlib.sha256(form).digest()[:16]: form for form in dict.fromkeys([now, unmoved])}


def read_content(sent: bytes) -> Content:
    """The content of a message in the form that `canonicalize` gives."""
    head, values, body = _split(sent)
    texts = []
    links = []
    structure = []
    room = _PART_BYTES
    for media, part, payload in islice(_parts(values, body, 0), _MIME_PARTS):
        encoding = part.get(b"content-transfer-encoding", b"").strip().lower()
        named = _CHARSET.search(part.get(b"content-type", b""))
        charset = named[1] if named else b""
        structure.append(b"/".join([media, charset, encoding[:20]]))
        if media.startswith(b"text/"):
            text = _text(_transferred(payload[:room], encoding), charset)
            room = max(room - len(payload), 0)
            links += _URL.findall(text)
            texts.append(_visible(text) if media == b"text/html" else text)
    return Content(
        normalized(head.decode(errors="replace")),
        _header_text(values.get(b"subject", b"")),
        _header_text(values.get(b"from", b"")),
        normalized("\n".join(texts)[:_TEXT_CHARACTERS]),
        normalized(" ".join(links)[:_TEXT_CHARACTERS]),
        b" ".join(structure).decode(errors="replace"),
    )


def _split(entity: bytes) -> tuple[bytes, dict[bytes, bytes], bytes]:
    end = header_end(entity)
    head, body = entity[:end], entity[end + 2 :]
    if b":" not in head[:100]:  # bare text, with no headers
        head, body = b"", entity
    head = head[:_HEADER_BYTES]
    return head, {name.lower(): value for name, value in reversed(_HEADERS.findall(head))}, body


def _parts(
    values: dict[bytes, bytes], body: bytes, depth: int
) -> Iterator[tuple[bytes, dict[bytes, bytes], bytes]]:
    """The media type, headers and payload of an entity and of all those within it."""
    declared = values.get(b"content-type", b"")
    named = _MEDIA_TYPE.match(declared.lstrip())
    media = named[0].lower() if named else b"text/plain"
    inner = []
    if media == b"message/rfc822":
        inner = [b"\n" + body]
    elif media.startswith(b"multipart/"):
        if boundary := _BOUNDARY.search(declared):
            pieces = (b"\n" + body).split(b"\n--" + (boundary[1] or boundary[2]), _MIME_PARTS)
            inner = [piece.lstrip(b" \t") for piece in pieces[1:] if not piece.startswith(b"--")]
        if not inner:  # mail readers show the text of a broken multipart
            media = b"text/broken"
    yield media, values, body
    if depth < _MIME_DEPTH:
        for entity in inner:
            _, values, body = _split(entity)
            yield from _parts(values, body, depth + 1)


def _transferred(payload: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(payload)
    if encoding == b"base64":
        digits = payload.partition(b"=")[0].translate(None, _NOT_BASE64)
        return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")
    return payload


def _text(payload: bytes, charset: bytes) -> str:
    name = charset.decode()
    try:
        return payload.decode(
            name if name and not _NOT_CHARSETS.search(name) else "utf-8", "replace"
        )
    except (LookupError, ValueError):  # spam invents charsets, and must still be scored
        return payload.decode(errors="replace")


def _header_text(value: bytes) -> str:
    def decoded(word: re.Match[bytes]) -> bytes:
        if word[2] in b"bB":
            payload = _transferred(word[3], b"base64")
        else:
            payload = binascii.a2b_qp(word[3], header=True)
        return _text(payload, word[1]).encode(errors="replace")

    return normalized(_ENCODED_WORD.sub(decoded, value).decode(errors="replace").strip())


def _visible(markup: str) -> str:
    """The text that some HTML shows."""
    if markup.count("<") > _HTML_TAGS:
        markup = "<".join(markup.split("<", _HTML_TAGS)[:-1])
    text = _TAG.sub(" ", _SEAMLESS.sub("", markup))
    return html.unescape(_LONG_NUMBER.sub("", text.replace("&nbsp;", " ")))
