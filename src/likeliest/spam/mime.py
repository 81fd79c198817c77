"""What a reader sees of a message, taken in time that is linear in its size.

The `email` package builds an object for every header and part, which alone takes nearly as long
as a whole verdict. This reader splits bytes, rejects nothing and stops at fixed limits. The tests
hold it to what `email` reads.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from likeliest.spam.decoding import decode_text, decode_transfer, decode_words, parameters
from likeliest.spam.envelope import header_end
from likeliest.spam.headers import canonicalize
from likeliest.text.tokens import normalized

HEADER_BYTES = 1 << 16
PART_BYTES = 1 << 19
TEXT_CHARACTERS = 1 << 16
LABEL_CHARACTERS = 200  # of attachments' names, and of alt text: few readers see more of either
NOTE_CHARACTERS = 1000  # a text that only passes on the messages attached to it
POINTER_CHARACTERS = 100  # a text that only points to its attachments
MIME_DEPTH = 12
MIME_PARTS = 100
_WRAPPINGS = 3

_HEADERS = re.compile(
    rb"\n(?=[sfc])(subject|from|content-(?:type|transfer-encoding|disposition))"
    rb"[ \t]*:(.*+(?:\n[ \t].*+)*)",
    re.I,
)
_COMMENT = rb"\s*+(?:\([^)]*+\)\s*+)?"
_MEDIA_TYPE = re.compile(_COMMENT + rb"([\w.+-]{1,40}/[\w.+-]{1,80})")
_KEYWORD = re.compile(_COMMENT + rb'"?([\w-]{1,20})')
_CHARSET = re.compile(rb"[\w.:-]{1,40}")
_META_CHARSET = re.compile(rb"""charset\s*+=["'\s]*+([\w.:-]{1,40})""", re.I)
_DELIMITER_END = re.compile(rb"(--)?[ \t\r]*+(?=\n|\Z)")
_MAY_ENCLOSE = re.compile(rb"\ncontent-type[ \t]*:\s*+(?:multipart/mixed|message/)", re.I)
_URL = re.compile(r"://([^\s\"'<>]{1,200})")


class Content(NamedTuple):
    """A message as text: what a person would see, and what lies around it."""

    headers: str
    subject: str
    sender: str
    body: str
    links: str
    structure: str  # a word for each MIME part


class Original(NamedTuple):
    """A message as it was given, and in canonical form."""

    raw: bytes
    canonical: bytes

    @classmethod
    def of(cls, raw: bytes) -> "Original":
        return cls(raw, canonicalize(raw))


@dataclass(slots=True)
class _Part:
    """A MIME entity, with those within it."""

    head: bytes
    headers: dict[bytes, bytes]
    media: bytes
    parameters: Mapping[bytes, bytes]
    charset: bytes
    encoding: bytes
    payload: bytes
    children: list["_Part"] = field(default_factory=list)

    @property
    def attached(self) -> bool:
        return _keyword(self.headers.get(b"content-disposition")) == b"attachment"

    @property
    def name(self) -> bytes:
        disposition = self.headers.get(b"content-disposition")
        name = disposition and parameters(disposition).get(b"filename")
        return name or self.parameters.get(b"name", b"")

    @property
    def encloses(self) -> bool:
        """Whether the payload is a message. SpamAssassin may label that as plain text."""
        return (
            self.media in (b"message/rfc822", b"message/global")
            or self.parameters.get(b"x-spam-type") == b"original"
            or (self.media == b"application/octet-stream" and self.name.lower().endswith(b".eml"))
        )

    def decoded(self, limit: int | None = None) -> bytes:
        return decode_transfer(self.payload[:limit], self.encoding)

    def walk(self) -> Iterator["_Part"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def shown(self) -> Iterator["_Part"]:
        """The text parts that a mail program would show, or offer to open."""
        children = self.children
        if self.media in (b"multipart/alternative", b"multipart/related"):
            # The last alternative is the best, and the first of related parts holds the others.
            ranked = children[::-1] if self.media == b"multipart/alternative" else children
            children = sorted(ranked, key=_Part._plainness)[:1]
        for child in children:
            yield from child.shown()
        if not children and self.media.startswith(b"text/"):
            yield self

    def _plainness(self) -> int:
        if self.payload.isspace() or not self.payload:
            return 3
        return (
            0 if self.children or self.media == b"text/html" else 1 + (self.media != b"text/plain")
        )


def read_content(canonical: bytes) -> Content:
    """The content of a message in the form that `canonicalize` gives."""
    message = _parse(canonical)
    parts = list(message.walk())
    shown = list(message.shown())
    text, links = _read([part for part in shown if not part.attached])
    if len(text.strip()) < POINTER_CHARACTERS and any(part.attached for part in shown):
        text, links = _read(shown)
    if names := [name for part in parts if (name := part.name)]:
        text += "\n" + _header_text(b" ".join(names))[:LABEL_CHARACTERS]
    structure = [b"/".join([part.media, part.charset, part.encoding]) for part in parts]
    return Content(
        normalized(message.head.decode(errors="replace")),
        _header_text(message.headers.get(b"subject", b"")),
        _header_text(message.headers.get(b"from", b"")),
        normalized(text[:TEXT_CHARACTERS]),
        normalized(links[:TEXT_CHARACTERS]),
        b" ".join(structure).decode(errors="replace"),
    )


def unwrap(original: Original, forwarded: bool, depth: int = 0) -> list[Original]:
    """The messages that this one only passes on, or else the message itself.

    A filter's report on a message claims that message's sender. A person's note has its own, and
    is unwrapped only if `forwarded`.
    """
    inner = _enclosed(original.canonical, forwarded) if depth < _WRAPPINGS else []
    found = [each for raw in inner for each in unwrap(Original.of(raw), forwarded, depth + 1)]
    return found or [original]


def _enclosed(canonical: bytes, forwarded: bool) -> list[bytes]:
    if not _MAY_ENCLOSE.search(canonical, 0, header_end(canonical)):
        return []
    message = _parse(canonical)
    parts = [message] if message.encloses else message.children
    enclosed = [part for part in parts if part.encloses and part.children]
    notes = [part for part in parts if not part.encloses]
    if not enclosed or not all(any(part.shown()) for part in notes):
        return []
    senders = {_sender(part) for part in (message, *enclosed[0].children)}
    if len(enclosed) > 1 or len(senders) > 1:
        note = _read([text for part in notes for text in part.shown()])[0] if forwarded else ""
        if not forwarded or len(" ".join(note.split())) > NOTE_CHARACTERS:
            return []
    return [part.decoded() for part in enclosed]


def _sender(message: _Part) -> str:
    return "".join(_header_text(message.headers.get(b"from", b"")).replace('"', "").split())


def _parse(canonical: bytes) -> _Part:
    room = MIME_PARTS

    def parse(entity: bytes, default: bytes, depth: int) -> _Part:
        nonlocal room
        room -= 1
        part = _leaf(entity, default)
        inner: Iterator[bytes] = iter(())
        if part.encloses:
            inner = iter([b"\n" + part.decoded().replace(b"\r\n", b"\n")])
        elif part.media.startswith(b"multipart/"):
            inner = _split(part)
        default = b"message/rfc822" if part.media == b"multipart/digest" else b"text/plain"
        while room and depth < MIME_DEPTH and (each := next(inner, None)) is not None:
            part.children.append(parse(each, default, depth + 1))
        if part.media.startswith(b"multipart/") and not part.children:
            part.media = b"text/broken"  # mail programs show its text
        return part

    return parse(canonical, b"text/plain", 0)


def _leaf(entity: bytes, default: bytes) -> _Part:
    end = header_end(entity)
    head, payload = entity[:end], entity[end + 2 :]
    if b":" not in head[:100]:  # bare text, with no headers
        head, payload = b"", entity if head else payload
    head = head[:HEADER_BYTES]
    headers = {name.lower(): it.replace(b"\n", b"") for name, it in _HEADERS.findall(head)[::-1]}
    media, given, charset = _content_type(headers.get(b"content-type", b""))
    encoding = _keyword(headers.get(b"content-transfer-encoding"))
    return _Part(head, headers, media or default, given, charset, encoding, payload)


@lru_cache(64)  # most parts have one of a few
def _content_type(value: bytes) -> tuple[bytes, Mapping[bytes, bytes], bytes]:
    """The media type, the parameters and the charset."""
    media, given = _MEDIA_TYPE.match(value), parameters(value)
    charset = _CHARSET.search(given.get(b"charset", b""))
    return media[1].lower() if media else b"", given, charset[0] if charset else b""


def _split(multipart: _Part) -> Iterator[bytes]:
    """The entities between the delimiter lines. Each starts with a line feed."""
    if not (boundary := multipart.parameters.get(b"boundary", b"").rstrip()):
        return
    delimiter, body = b"\n--" + boundary, b"\n" + multipart.payload
    if delimiter not in body:
        body = b"\n" + multipart.decoded().replace(b"\r\n", b"\n")
    start, place = None, 0
    while (place := body.find(delimiter, place)) >= 0:
        if end := _DELIMITER_END.match(body, place + len(delimiter)):
            if start is not None:
                yield body[start:place]
            if end[1]:
                return
            start = end.end()
        place += len(delimiter)
    if start is not None:
        yield body[start:]


def _read(parts: list[_Part]) -> tuple[str, str]:
    """The text and the links of some text parts."""
    texts, links, alt_text = [], [], []
    room = PART_BYTES
    for part in parts:
        payload, charset = part.decoded(room), part.charset
        room = max(room - len(part.payload), 0)
        if part.media == b"text/html":
            from likeliest.spam.markup import read_page  # plain mail starts faster without it

            named = None if charset else _META_CHARSET.search(payload, 0, 1024)
            page = read_page(decode_text(payload, named[1] if named else charset))
            texts.append(page.text)
            links += page.links
            alt_text += page.alt_text
        else:
            texts.append(decode_text(payload, charset))
    if alt_text:
        texts.append(" ".join(alt_text)[:LABEL_CHARACTERS])
    return "\n".join(texts), " ".join(_URL.findall(" ".join(links + texts)))


def _keyword(value: bytes | None) -> bytes:
    found = value and _KEYWORD.match(value)
    return found[1].lower() if found else b""


def _header_text(value: bytes) -> str:
    return normalized(decode_words(value).decode(errors="replace").strip())
