"""MIME's encodings: transfer encodings, charsets, encoded words and parameters.

Nothing here raises an error, because spam is often malformed and must still be scored.
"""

import binascii
import re
from encodings import normalize_encoding
from encodings.aliases import aliases
from itertools import groupby

import webencodings

_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/"))
# Python's other codecs are no charsets, and punycode is quadratic.
_CHARSETS = {*aliases, *aliases.values()}
_COMMON_CHARSETS = {b"", b"us-ascii", b"utf-8", b"iso-8859-1", b"windows-1252"}  # all extend ASCII
_WORD = re.compile(rb"=\?([\w.:-]{1,40})(?:\*[\w-]*+)?\?([bBqQ])\?([^?\n]*+)\?=")
_WORDS = re.compile(rb"%b(?:\s*+%b)*" % (_WORD.pattern, _WORD.pattern))
_PARAMETER = re.compile(rb'(?<![\w*-])([\w*-]++)\s*+=\s*+(?:"([^"]*+)"?|([^\s;"]*+))')


def decode_transfer(payload: bytes, encoding: bytes) -> bytes:
    """Undo a Content-Transfer-Encoding, given in lower case."""
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(payload)
    if encoding != b"base64":
        return payload
    # Padding may end one of several pieces, or come before a mailing list's footer.
    decoded: list[bytes] = []
    for piece in filter(None, payload.split(b"=")):
        digits = piece.translate(None, _NOT_BASE64)
        if decoded and digits != piece.translate(None, b"\r\n"):
            break
        decoded.append(binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=="))
    return b"".join(decoded)


def decode_text(payload: bytes, charset: bytes) -> str:
    """Text in a charset as browsers understand its label, or as Python does, or else in UTF-8."""
    if charset.lower() in _COMMON_CHARSETS and payload.isascii():
        return payload.decode()
    label = charset.decode("ascii", "replace")
    encoding = webencodings.lookup(label or "utf-8")
    if encoding and encoding.name != "replacement":  # browsers shun some charsets that mail uses
        return str(webencodings.decode(payload, encoding)[0])
    try:
        known = normalize_encoding(label.lower()) in _CHARSETS
        return payload.decode(label if known else "utf-8", "replace")
    except (LookupError, ValueError):
        return payload.decode(errors="replace")


def decode_words(value: bytes) -> bytes:
    """A header's value with its encoded words (RFC 2047) in UTF-8.

    >>> decode_words(b"=?utf-8?q?caf=C3?= =?utf-8?b?qQ==?= noir").decode()
    'café noir'
    """
    return _WORDS.sub(_decoded_run, value)


def _decoded_run(run: re.Match[bytes]) -> bytes:
    """Neighbors are decoded together, as a character may be split between them."""

    def payload(encoding: bytes, word: bytes) -> bytes:
        base64 = encoding in b"bB"
        return decode_transfer(word, b"base64") if base64 else binascii.a2b_qp(word, header=True)

    return "".join(
        decode_text(b"".join(payload(*word[1:]) for word in words), charset)
        for charset, words in groupby(_WORD.findall(run[0]), lambda word: word[0].lower())
    ).encode(errors="replace")


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters in a header's value. Those of RFC 2231 are joined, and given in UTF-8.

    >>> parameters(b"x/y; name*0*=latin1''caf%E9; name*1=.pdf")[b"name"].decode()
    'café.pdf'
    """
    found = {name.lower(): a or b for name, a, b in reversed(_PARAMETER.findall(value))}
    if b"*" not in value:
        return found
    # Sorting by length first puts "name*9" before "name*10".
    keys = sorted((key for key in found if b"*" in key), key=lambda k: (len(k.rstrip(b"*")), k))
    pieces: dict[bytes, list[bytes]] = {}
    charsets = {}
    for key in keys:
        name, piece = key.partition(b"*")[0], found[key]
        if key.endswith(b"*"):
            if name not in pieces and piece.count(b"'") > 1:
                charsets[name], _, piece = piece.split(b"'", 2)
            piece = binascii.a2b_qp(piece.replace(b"=", b"%3D").replace(b"%", b"="))
        pieces.setdefault(name, []).append(piece)
    for name, each in pieces.items():
        found[name] = decode_text(b"".join(each), charsets.get(name, b"")).encode(errors="replace")
    return found
