"""Messages from an mbox (plain or compressed), a Maildir, single files, folders or a stream."""

import importlib
import io
import os
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, SupportsBytes, TypeAlias

from likeliest.spam.envelope import RAW_BYTES
from likeliest.text.bags import blocks


class Message(NamedTuple):
    """A message, the file that it came from, and its place in that file, from 1."""

    raw: bytes
    source: str = ""
    number: int = 1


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
_BINARY = re.compile(rb"[\0-\6]")
_HEADER = re.compile(rb"From |[!-9;-~]+[ \t]*:")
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
        yield from _read_stream(mail, "", single=False)
    elif isinstance(mail, io.BufferedIOBase):  # these cannot all look ahead
        yield from _read_plain(mail, "", single=False)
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
    if name != "-" and not Path(name).exists():
        raise FileNotFoundError(f"There is no mail at {name}: no such file or folder.")


def _read_path(name: str) -> Iterator[Message]:
    check_path(name)
    path = Path(name)
    if name == "-":
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            yield from _read_stream(stream, name, single=False)
        return
    for file in _files(path) if path.is_dir() else [path]:
        in_maildir = file.parent.name in ("cur", "new") and bool(_delivered(file.parent.parent))
        single = in_maildir or file.suffix.lower() == ".eml"
        with file.open("rb") as stream:
            yield from _read_stream(stream, str(file), single)


def _files(folder: Path) -> Iterator[Path]:
    """A Maildir's delivered messages, or all files in and below another folder, by name.

    The hidden subfolders of a Maildir stay out: `.Junk` must not be learnt with the inbox.
    """
    for entry in _delivered(folder) or sorted(folder.iterdir()):
        if _INDEXES.fullmatch(entry.name):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not (entry.is_symlink() and _encloses(entry, folder)):
            yield from _files(entry)


def _delivered(folder: Path) -> list[Path]:
    """The two folders of messages, if this is a Maildir."""
    both = [folder / "cur", folder / "new"]
    return both if all(each.is_dir() for each in both) else []


def _encloses(link: Path, folder: Path) -> bool:
    return any(link.samefile(above) for above in (folder, *folder.absolute().parents))


def _read_stream(stream: io.BufferedReader, source: str, single: bool) -> Iterator[Message]:
    opening = stream.peek(8)
    for magic, module in _COMPRESSIONS.items():
        if opening.startswith(magic):
            try:
                with importlib.import_module(module).open(stream) as unpacked:
                    yield from _read_plain(unpacked, source, single)
            except Exception as problem:  # each module has errors of its own
                raise ValueError(f"Cannot unpack {source}: {problem}") from None
            return
    yield from _read_plain(stream, source, single)


def _read_plain(stream: io.BufferedIOBase, source: str, single: bool) -> Iterator[Message]:
    held = stream.read(_OVERLAP)
    start = held.removeprefix(BOM_UTF8).lstrip()
    if _BINARY.search(start) and not _HEADER.match(start):
        raise ValueError(
            f"{source} is not mail: it starts with binary data. Give an mbox (plain, gzip, bzip2 "
            "or xz), a Maildir, .eml files or a folder of them."
        )
    if start.startswith(b"From ") and not single:
        for number, message in enumerate(_split_mbox(start, stream), 1):
            yield Message(message, source, number)
    elif start:
        yield Message(held + stream.read(RAW_BYTES), source)


def _split_mbox(held: bytes, stream: io.BufferedIOBase) -> Iterator[bytes]:
    searched, old_mac = 0, b"\n" not in held  # there, lines end in a carriage return alone
    while True:
        chunk = stream.read(_CHUNK)
        held = (held + chunk).replace(b"\r", b"\n") if old_mac else held + chunk
        start = 0
        for envelope in _ENVELOPE.finditer(held, searched):
            yield held[start : envelope.start() + 1]
            start = envelope.start() + 1
        held = held[start:]
        if not chunk:
            yield held
            return
        if len(held) > RAW_BYTES + _OVERLAP:
            held = held[:RAW_BYTES] + held[-_OVERLAP:]
        searched = max(len(held) - _OVERLAP, 0)
