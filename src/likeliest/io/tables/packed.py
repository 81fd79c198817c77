"""Compressed files, unpacked as a stream."""

import importlib
import io
import sys
import zipfile
from pathlib import Path
from typing import IO, Any

ZIP = b"PK\x03\x04"
_MODULES = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY&SY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ\x00": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
# Tables shrink by a factor of 3 to 50. A small file that grows much more could fill a disk.
_FREE_BYTES, _MOST_GROWTH = 10_000_000, 200


def unpacked(stream: "io.BufferedReader[Any]") -> "io.BufferedReader[Any]":
    """What a compressed stream holds. Any other stream is given back."""
    start = stream.peek(10)
    for mark, module in _MODULES.items():
        if start.startswith(mark):
            packed = _Counted(stream)
            return io.BufferedReader(_Counted(importlib.import_module(module).open(packed), packed))
    return stream


def as_archive(source: Path | bytes) -> zipfile.ZipFile:
    """A zip archive, on disk or in memory."""
    return zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)


def only_member(archive: zipfile.ZipFile) -> "io.BufferedReader[Any] | None":
    """The one file in a zip archive, or None if the archive is a workbook."""
    members = archive.infolist()
    _limit(sum(each.file_size for each in members), sum(each.compress_size for each in members))
    names = [each.filename for each in members if not each.is_dir()]
    if "mimetype" in names or any(name.startswith("xl/") for name in names):
        return None
    names = [name for name in names if not name.startswith(("__MACOSX/", ".DS_Store"))]
    if len(names) != 1:
        raise ValueError(
            f"It is a zip archive of {len(names)} files ({', '.join(map(repr, names[:5]))}). "
            "Unpack the one to read."
        )
    try:
        return io.BufferedReader(_Counted(archive.open(names[0])))
    except RuntimeError as problem:  # a password, or an unknown method
        raise ValueError(f"It is a zip archive that cannot be opened ({problem}).") from None


class _Counted(io.RawIOBase):
    """Counts the bytes of a stream, which must not far outgrow those it is `packed` in."""

    def __init__(self, stream: IO[bytes], packed: "_Counted | None" = None) -> None:
        self._stream, self._packed, self.count = stream, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(min(len(buffer), 1 << 20))
        except Exception as problem:  # each codec has errors of its own
            raise ValueError(f"It cannot be unpacked ({problem}).") from None
        buffer[: len(data)] = data
        self.count += len(data)
        if self._packed is not None:
            _limit(self.count, self._packed.count)
        return len(data)

    def close(self) -> None:
        self._stream.close()
        if self._packed is not None:
            self._packed.close()
        super().close()


def _limit(size: int, packed_size: int) -> None:
    if size > _FREE_BYTES + _MOST_GROWTH * packed_size:
        raise ValueError(
            f"It unpacks to over {_MOST_GROWTH} times its size, which is the limit. If you trust "
            "it, unpack it first."
        )
