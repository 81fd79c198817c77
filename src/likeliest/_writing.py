"""Write a file whole or not at all."""

import errno
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomically(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` only if the block ends well."""
    try:
        with _opened(Path(path)) as stream:
            yield stream
    except OSError as problem:
        if problem.strerror and str(problem.filename or ".part").endswith(".part"):
            problem.filename = os.fspath(path)  # a full disk names no file, and a draft is not it
        raise


def is_open_as(path: str | PathLike[str], descriptor: int) -> bool:
    """Whether a path and an open descriptor are the same file."""
    with suppress(OSError):
        return os.path.samestat(Path(path).stat(), os.fstat(descriptor))
    return False


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        return path.open("wb")
    # A file that the shell has opened, as in `--output /dev/stdout >> log`, may hold other work.
    if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
        return _added_to(int(path.name))
    for descriptor in (1, 2):
        if is_open_as(path, descriptor):
            return _added_to(descriptor)
    return _replacing(path)


@contextmanager
def _added_to(descriptor: int) -> Iterator[BinaryIO]:
    with open(descriptor, "wb", closefd=False) as stream, tempfile.TemporaryFile() as draft:
        yield draft
        sys.stdout.flush()
        draft.seek(0)
        shutil.copyfileobj(draft, stream)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
