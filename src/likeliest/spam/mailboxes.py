"""Messages from an mbox (plain or compressed), a Maildir, single files, folders or a stream."""

import importlib
import io
import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, SupportsBytes, TypeAlias

from likeliest.spam.envelope import RAW_BYTES, skipped
from likeliest.spam.headers import SENDERS_HEADERS
from likeliest.text.bags import blocks


class Message(NamedTuple):
    """A message, the file that it came from, and its place in that file, from 1."""

    raw: bytes
    source: str = ""
    number: int = 1
    trashed: bool = False  # its mailbox has marked it as deleted, and has yet to remove it


MailItem: TypeAlias = bytes | SupportsBytes | Message | str | os.PathLike[str]
Mail: TypeAlias = MailItem | Iterable[MailItem]

BATCH_BYTES = 2 << 20

_CHUNK = 1 << 18
_OVERLAP = 2048  # longer than any match of `_ENVELOPE`
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
# A line of prose may start with "From ". An envelope has a date, or a header on the next line.
_ENVELOPE = re.compile(
    rb"\nFrom (?=.{0,300} \w{3},? +\w+ +\w+ [\d ]*\d:\d\d|.{0,300}\n[A-Za-z][\w-]{0,70}:[ \t])"
)
_OPENING_BYTES = 1 << 16
_BINARY = re.compile(rb"[\0-\6]")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_HEADER_NAME = re.compile(rb"(?:^|[\r\n])([!-9;-~]++)[ \t]*+:")
_DOVEADM_FIELDS = {b"text", b"hdr", b"body"}
# This pattern and `_TRASHED` also match the blank line, where a search of the headers must stop.
_CONTENT_LENGTH = re.compile(rb"\n(?:\n|\r\n|Content-Length: *+(\d{1,9})\s)")
_LINE_ENDS = re.compile(rb"[\r\n]{0,4}")
# In an mbox, most programs write a D, and Thunderbird sets the bit 8.
_TRASHED = re.compile(rb"\n(?:\n|\r\n|X-(Status: *+[A-Z]{0,5}D|Mozilla-Status: *+\w{3}[89a-fA-F]))")
_TRASHED_NAME = re.compile(r"[:;!]2,[A-Z]*T[A-Za-z]*$")
# What mail programs keep beside their messages.
_INDEXES = re.compile(r"\..*|.*\.(msf|dat|sqlite|db)|dovecot.*|subscriptions|maildirsize")


def read_mail(mail: Mail) -> Iterator[Message]:
    """Every message, in order. Bytes are a message, a string is a path, "-" is standard input."""
    if isinstance(mail, Message):
        yield mail
    elif isinstance(mail, str | os.PathLike):
        yield from _read_path(os.fspath(mail))
    elif isinstance(mail, bytes | bytearray | SupportsBytes):
        yield Message(bytes(mail))
    elif isinstance(mail, io.BufferedReader):
        yield from _read_stream(mail, "")
    elif isinstance(mail, io.BufferedIOBase):  # these cannot all look ahead
        yield from _read_plain(mail, "")
    elif isinstance(mail, Iterable):
        for each in mail:
            yield from read_mail(each)
    else:
        raise ValueError(f"Cannot read mail from {mail!r}. Give a message as bytes, or a path.")


def batches(mail: Mail) -> Iterator[list[Message]]:
    """The same messages, in lists of a size that suits array steps."""
    return blocks(read_mail(mail), lambda message: len(message.raw), BATCH_BYTES)


def check_path(name: str) -> None:
    """Refuse a name that cannot be read as mail."""
    if "\n" in name or not name:
        raise ValueError("A string names a file or folder of mail. Give a message itself as bytes.")
    if name != "-" and not Path(name).exists() and not is_future_folder(name):
        raise FileNotFoundError(f"There is no mail at {name}: no such file or folder.")


def is_future_folder(name: str) -> bool:
    """Whether this is a folder of a Maildir, such as .Junk, that its first message will make."""
    path = Path(name)
    return path.name.startswith(".") and not path.exists() and bool(_delivered(path.parent))


def _read_path(name: str) -> Iterator[Message]:
    check_path(name)
    path = Path(name)
    if name == "-":
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            yield from _read_stream(stream, name)
    elif path.is_dir():
        yield from _read_folder(path)
    elif not is_future_folder(name):
        yield from _read_file(str(path), _holds_deliveries(path.parent))


def _read_folder(folder: Path) -> Iterator[Message]:
    file = None
    for file, delivered in _files(folder):
        trashed = bool(_TRASHED_NAME.search(file))
        with suppress(FileNotFoundError):  # a mail program has just renamed or removed it
            for message in _read_file(file, delivered):
                yield message._replace(trashed=True) if trashed else message
    if not file and not _delivered(folder) and any(each.is_file() for each in folder.rglob("*")):
        raise _not_mail(str(folder), "it holds only indexes and hidden files")


def _read_file(file: str, delivered: bool) -> Iterator[Message]:
    single = delivered or file.lower().endswith(".eml")
    with open(file, "rb") as stream:  # noqa: PTH123
        for message in _read_stream(stream, file, single, delivered):
            in_mbox = not single and message.raw.startswith(b"From ")
            mark = in_mbox and _TRASHED.search(message.raw)
            yield message._replace(trashed=True) if mark and mark[1] else message


def _files(folder: Path) -> Iterator[tuple[str, bool]]:
    """A Maildir's messages, or all files in and below another folder, and which were delivered.

    The hidden subfolders of a Maildir stay out: `.Junk` must not be learnt with the inbox.
    """
    only = {each.name for each in _delivered(folder)}
    delivered = _holds_deliveries(folder)
    # A `Path` for each file would cost more than reading it.
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if _INDEXES.fullmatch(entry.name) or (only and entry.name not in only):
            continue
        if entry.is_file():
            yield entry.path.removeprefix(f".{os.sep}"), delivered
        elif entry.is_dir() and not (entry.is_symlink() and _encloses(Path(entry), folder)):
            yield from _files(Path(entry))


def _holds_deliveries(folder: Path) -> bool:
    return folder in _delivered(folder.parent)


def _delivered(folder: Path) -> list[Path]:
    """The two folders of messages, if this is a Maildir."""
    both = [folder / "cur", folder / "new"]
    return both if all(each.is_dir() for each in both) else []


def _encloses(link: Path, folder: Path) -> bool:
    return any(link.samefile(above) for above in (folder, *folder.absolute().parents))


def _read_stream(
    stream: io.BufferedReader, source: str, single: bool = False, delivered: bool = False
) -> Iterator[Message]:
    opening = stream.peek(8)
    for magic, module in _COMPRESSIONS.items():
        if opening.startswith(magic):
            try:
                with importlib.import_module(module).open(stream) as unpacked:
                    yield from _read_plain(unpacked, source, single, delivered)
            except ValueError:
                raise
            except Exception as problem:  # each module has errors of its own
                raise ValueError(f"Cannot unpack {source}: {problem}") from None
            return
    yield from _read_plain(stream, source, single, delivered)


def _read_plain(
    stream: io.BufferedIOBase, source: str, single: bool = False, delivered: bool = False
) -> Iterator[Message]:
    """What was `delivered` to a Maildir is mail, however odd, unless it is encrypted or packed."""
    held = stream.read(_OPENING_BYTES)
    start = held.removeprefix(BOM_UTF8).lstrip()
    if not start:
        return
    enveloped = _ENVELOPE.match(b"\n" + start[:_OVERLAP].replace(b"\r", b"\n"))
    if not enveloped and not (delivered and not _BINARY.search(start, 0, _OVERLAP)):
        _check_headers(start, source)
    if enveloped and not single:
        for number, message in enumerate(_split_mbox(start, stream), 1):
            yield Message(message, source, number)
    else:
        rest = stream.read(RAW_BYTES) if len(held) == _OPENING_BYTES else b""
        yield Message(held + rest, source)


def _check_headers(start: bytes, source: str) -> None:
    names = set(_HEADER_NAME.findall(head_of(start)))
    if names & _DOVEADM_FIELDS:
        raise _not_mail(source, "it is the output of `doveadm fetch`")
    opens = _HEADER_NAME.match(start) or start.startswith(b"From ")
    if not opens or SENDERS_HEADERS.isdisjoint(name.lower() for name in names):
        raise _not_mail(source, "it does not start with headers such as From or Subject")


def _not_mail(source: str, cause: str) -> ValueError:
    return ValueError(
        f"{'The input' if source in ('', '-') else source} is not mail: {cause}. Give an mbox "
        "(plain, gzip, bzip2 or xz), a Maildir, .eml files or a folder of them. `doveadm backup` "
        "turns Dovecot's own formats into a Maildir."
    )


def _split_mbox(held: bytes, stream: io.BufferedIOBase) -> Iterator[bytes]:
    old_mac = b"\n" not in held[:_OVERLAP]  # there, lines end in a carriage return alone

    def converted(chunk: bytes) -> bytes:
        return chunk.replace(b"\r", b"\n") if old_mac else chunk

    held, start, searched = converted(held), 0, 0
    while start < len(held):
        if envelope := _ENVELOPE.search(held, searched):
            end = envelope.start() + 1
            # The format mboxcl2 leaves "From " lines unquoted, and states the body's length.
            if (stated := _stated_end(held, start, end)) > end:
                held += converted(stream.read(max(stated + _OVERLAP - len(held), 0)))
                stated = skipped(_LINE_ENDS, held, stated) if stated <= len(held) else end
                if stated == len(held) or _ENVELOPE.match(held, stated - 1):
                    end = stated
        elif chunk := stream.read(_CHUNK):
            held = held[start:]
            if len(held) > RAW_BYTES + _OVERLAP:
                held = held[:RAW_BYTES] + held[-_OVERLAP:]
            held, start, searched = held + converted(chunk), 0, max(len(held) - _OVERLAP, 0)
            continue
        else:
            end = len(held)
        yield held[start:end]
        start = searched = end


def _stated_end(held: bytes, start: int, end: int) -> int:
    """Where a Content-Length header says that the message ends, or else 0."""
    length = _CONTENT_LENGTH.search(held, start, end)
    if not length or not length[1] or int(length[1]) >= RAW_BYTES:
        return 0
    blank = _BLANK_LINE.search(held, start, end)
    return blank.end() + int(length[1]) if blank else 0


def head_of(message: bytes) -> bytes:
    """The envelope and headers of a message as it was read, with line ends of either kind."""
    blank = _BLANK_LINE.search(message)
    return message[: blank.end()] if blank else message
