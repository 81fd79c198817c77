"""What delivery adds to a message: the envelope line, its own line ends, and our verdict."""

import hashlib
import re
from codecs import BOM_UTF8
from collections.abc import Callable

VERDICT_HEADER = "X-Likeliest"
MESSAGE_BYTES = 2 << 20
# Enough to hold `MESSAGE_BYTES` after carriage returns and added headers have gone.
RAW_BYTES = 4 * MESSAGE_BYTES

_ENVELOPE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From [^\n]*\n)?")
# A header put before an indented line would swallow it, so such lines stay in front.
_OPENING = re.compile(_ENVELOPE.pattern + rb"(?:[ \t][^\n]*+\n?)*")
_VERDICT = re.compile(
    rb"(?:\r\n?|\n)%b[ \t]*:[^\r\n]*+(?:(?:\r\n?|\n)[ \t][^\r\n]*+)*" % VERDICT_HEADER.encode(),
    re.IGNORECASE,
)
_QUOTED_FROM = re.compile(rb"\n>++From ")
_BLANK_LINE = {b"\n": re.compile(rb"\n\n"), b"\r\n": re.compile(rb"\r?\n\r?\n")}


def with_verdict_header(message: bytes, verdict: str | None) -> bytes:
    r"""The message with `verdict` as its only header of ours, and every other byte unchanged.

    >>> with_verdict_header(b"x-LIKELIEST: ham\nTo: you\n\nHello\n", "spam")
    b'X-Likeliest: spam\nTo: you\n\nHello\n'
    """
    start = skipped(_OPENING, message)
    newline = b"\r\n" if message.endswith(b"\r", start, message.find(b"\n", start)) else b"\n"
    rest = newline + message[start:]
    end = header_end(rest, newline)
    rest = _VERDICT.sub(b"", rest[:end]) + rest[end:]
    if verdict is None:
        return message[:start] + rest.removeprefix(newline)
    header = f"{VERDICT_HEADER}: {verdict}".encode()
    if message[:start].removeprefix(BOM_UTF8)[-1:] not in b"\n":  # it is all one unfinished line
        header = newline + header
    return message[:start] + header + (rest or newline)


def canonical_form(message: bytes, clean: Callable[[bytes], bytes]) -> bytes:
    """The message without the traces of any mailbox format, and with its headers cleaned.

    Every line of it, the first too, follows a line feed.
    """
    message = message[:RAW_BYTES]
    if b"\r" in message:
        message = with_verdict_header(message, None).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    message = b"\n" + message[skipped(_ENVELOPE, message) :]
    end = header_end(message)
    message = clean(message[:end]) + message[end:]
    # The mbox formats quote "From " lines in different ways, and not all can be undone.
    message = _QUOTED_FROM.sub(b"\nFrom ", message)
    return message[:MESSAGE_BYTES].rstrip(b"\n")


def header_end(message: bytes, newline: bytes = b"\n") -> int:
    """The offset of the line end before the first blank line, or else the length."""
    blank = _BLANK_LINE[newline].search(message)
    return blank.start() if blank else len(message)


def fingerprint(canonical: bytes) -> bytes:
    """What tells a message from all others. A Message-ID would not: senders choose it.

    Format 1 took the hash's other half, so its messages can lie in the same table.
    """
    return hashlib.sha256(canonical).digest()[16:]


def skipped(pattern: re.Pattern[bytes], message: bytes, start: int = 0) -> int:
    """The offset after whatever the pattern matches at `start`."""
    found = pattern.match(message, start)
    return found.end() if found else start
