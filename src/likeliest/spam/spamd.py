"""Requests and responses of SpamAssassin's spamd protocol, version 1.5.

A request's User header is ignored: a server has one store, so nothing of a client's names a file.
"""

import logging
import re
import zlib
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from likeliest.spam.envelope import with_verdict_header
from likeliest.spam.filter import LABELS, SpamFilter, Verdict

log = logging.getLogger("likeliest")

_WITHOUT_MESSAGE = "PING", "SKIP"
_WITH_MESSAGE = "CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL"
_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d\.\d)")
_HEAD_BYTES = 8192
_OK = b"SPAMD/1.1 0 EX_OK\r\n"
# Where spamc takes the body to start, which it joins to our answer to HEADERS.
_BODY_START = re.compile(rb"\r\n\r\n|\n\n|\Z")


class Status(IntEnum):
    """The response codes, which are those of sysexits.h."""

    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_TIMEOUT = 79  # spamd's own


class RefusalError(Exception):
    """A request that is not served. The reason never quotes the client."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.response = f"SPAMD/1.0 {status:d} {status.name} {reason}\r\n".encode()


class Request(NamedTuple):
    """A request, with its headers' names and values in lower case."""

    command: str
    version: float
    headers: dict[str, str]
    message: bytes


def read_request(receive: Callable[[], bytes], max_bytes: int) -> Request:
    """Read one request. `receive` gives more bytes, or none when the client has finished."""
    held, budget = bytearray(), _HEAD_BYTES

    def line() -> str:
        nonlocal budget
        while not (end := held.find(b"\n", 0, budget) + 1):
            if len(held) >= budget or not (more := receive()):
                raise _malformed("The request's headers are too long or unfinished.")
            held.extend(more)
        text = held[:end].decode("latin-1")
        del held[:end]
        budget -= end
        return text.rstrip("\r\n")

    first = _REQUEST_LINE.fullmatch(line())
    if not first or first[1] not in _WITH_MESSAGE + _WITHOUT_MESSAGE:
        raise _malformed("The first line is no command of the spamd protocol.")
    command, version, headers = first[1], float(first[2]), dict[str, str]()
    if command in _WITHOUT_MESSAGE:  # before version 1.5, no empty line follows these
        return Request(command, version, headers, b"")
    while version > 1.0 and (header := line()):
        name, colon, value = (part.strip() for part in header.lower().partition(":"))
        if not colon or headers.setdefault(name, value) != value:
            raise _malformed("A header has no colon, or is repeated.")
    message = _read_message(held, receive, headers.get("content-length"), max_bytes)
    if "compress" in headers:
        message = _decompressed(message, headers["compress"], max_bytes)
    return Request(command, version, headers, message)


def _read_message(
    held: bytearray, receive: Callable[[], bytes], stated: str | None, max_bytes: int
) -> bytes:
    """The message, which without a stated length lasts until the client has finished."""
    if stated is not None and not re.fullmatch("[0-9]{1,18}", stated):
        raise _malformed("Content-length is not a number of bytes.")
    if stated:
        _check_size(int(stated), max_bytes)
    length = int(stated or max_bytes + 1)
    while len(held) < length and (more := receive()):
        held.extend(more)
    if not stated:
        _check_size(len(held), max_bytes)
    elif len(held) < length or held[length:].strip():  # some clients add a line end
        raise _malformed("Content-length is not the length of the message.")
    return bytes(held[:length])


def _decompressed(packed: bytes, method: str, max_bytes: int) -> bytes:
    if method != "zlib":
        raise _malformed("The only compression is zlib.")
    stream = zlib.decompressobj()
    try:
        message = stream.decompress(packed, max_bytes + 1)
    except zlib.error:
        raise _malformed("The compressed message is damaged.") from None
    _check_size(len(message), max_bytes)
    if not stream.eof:
        raise _malformed("The compressed message is cut short.")
    return message


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        reason = f"The message has more than {max_bytes:,} bytes. See --max-size."
        raise RefusalError(Status.EX_DATAERR, reason)


def _malformed(reason: str) -> RefusalError:
    return RefusalError(Status.EX_PROTOCOL, reason)


class Responder:
    """Answers requests from one filter. Threads may share it."""

    def __init__(self, spam_filter: SpamFilter, allow_tell: bool) -> None:
        self._filter, self._allow_tell = spam_filter, allow_tell
        # Scores are log-odds to one decimal, and the threshold is the lowest that is called spam.
        scores = np.arange(-999, 1000) / 10
        proba = 1 / (1 + np.exp(np.outer(scores, [1, -1])))
        called_spam = spam_filter.loss.decide(proba, LABELS).actions == "spam"
        self._threshold = float(scores[called_spam].min(initial=100))

    def respond(self, request: Request) -> bytes:
        """The whole response."""
        if request.command in _WITHOUT_MESSAGE:
            return b"SPAMD/1.5 0 PONG\r\n" if request.command == "PING" else b""
        if request.command == "TELL":
            return _response(self._tell(request))
        verdict = self._verdict(request.message)
        headers = [self._spam_header(verdict)]
        if request.command in ("PROCESS", "HEADERS"):
            body = with_verdict_header(_part_to_return(request), str(verdict) if verdict else None)
            if request.version < 1.2:  # the message follows the first line at once
                return _OK + body
            headers.insert(0, f"Content-length: {len(body)}")
            return _response(headers if request.version >= 1.3 else headers[:1], body)
        if not verdict:
            raise RefusalError(Status.EX_TEMPFAIL, "There is no verdict. The log says why.")
        if request.command == "CHECK":
            return _response(headers)
        if request.command == "SYMBOLS":
            body = f"LIKELIEST_{verdict.verdict.upper()}".encode()
        else:
            wanted = request.command == "REPORT" or verdict.verdict == "spam"
            body = f"{verdict}\n".encode() if wanted else b""
        if request.version >= 1.3:  # Exim speaks 1.2, and cannot read a second header
            headers.insert(0, f"Content-length: {len(body)}")
        return _response(headers, body)

    def _verdict(self, message: bytes) -> Verdict | None:
        try:
            return self._filter.classify(message)
        except Exception as problem:  # whatever went wrong, the mail must go on
            log.warning("The message has no verdict. %s", problem)
            return None

    def _spam_header(self, verdict: Verdict | None) -> str:
        score = verdict.log_odds if verdict else 0.0
        is_spam = verdict is not None and verdict.verdict == "spam"
        # Some clients compare the two numbers, so rounding must not take the score across.
        score = max(score, self._threshold) if is_spam else min(score, self._threshold - 0.1)
        return f"Spam: {is_spam} ; {score:.1f} / {self._threshold:.1f}"

    def _tell(self, request: Request) -> list[str]:
        """Learn or forget. There is no remote database, so the response never claims one."""
        if not self._allow_tell:
            raise RefusalError(Status.EX_UNAVAILABLE, "TELL is off. See --allow-tell.")
        learn, forget = ("local" in request.headers.get(name, "") for name in ("set", "remove"))
        label = request.headers.get("message-class", "")
        if learn and (forget or label not in LABELS):
            raise _malformed("Set needs a Message-class of ham or spam, and no Remove.")
        try:
            if learn:
                changes = self._filter.learn(request.message, label)
                return ["DidSet: local"] if changes.added or changes.moved else []
            if forget and self._filter.forget(request.message).forgotten:
                return ["DidRemove: local"]
        except (OSError, ValueError) as problem:
            log.warning("%s", problem)
            reason = "The store is not changed. The log says why."
            raise RefusalError(Status.EX_TEMPFAIL, reason) from None
        return []


def _part_to_return(request: Request) -> bytes:
    body = request.command == "HEADERS" and _BODY_START.search(request.message)
    return request.message[: body.end()] if body else request.message


def _response(headers: list[str], body: bytes = b"") -> bytes:
    return _OK + "\r\n".join([*headers, "", ""]).encode() + body
