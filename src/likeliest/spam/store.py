"""What the spam filter has learnt, in one SQLite file.

Counts lie in sorted blobs, one for each range of hashes. One message then needs a few hundred
short reads however large the store is, and a whole mailbox loads without a row for each token.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from likeliest._numerics.arrays import Integers
from likeliest.decisions.calibration import PlattScaling
from likeliest.text.bags import TOKEN_BITS, Counts
from likeliest.text.evidence import SAMPLE_TEXTS
from likeliest.text.tokens import TOKENISER, Hashes

FORMAT = 1
SAMPLE_MESSAGES = SAMPLE_TEXTS // 2  # of each label
UNKNOWN = -1  # the label of a message that is not learnt
READ_TIMEOUT = 10.0  # seconds to wait for a lock; a delivery must not hang
WRITE_TIMEOUT = 120.0

_APPLICATION = 0x4C4B5350  # "LKSP"
_BUCKET_SHIFT = TOKEN_BITS - 14
_RECORD = np.dtype([("token", "<u8"), ("seen", "<i4", 2)])
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE state (tokeniser, ham, spam, slope, intercept, unfitted)",
    f"INSERT INTO state VALUES ({TOKENISER}, 0, 0, 0.0, 0.0, 0)",
    "CREATE TABLE counts (bucket INTEGER PRIMARY KEY, records BLOB NOT NULL)",
    "CREATE TABLE messages (fingerprint BLOB PRIMARY KEY, label INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE sample (fingerprint BLOB PRIMARY KEY, label INTEGER NOT NULL, tokens BLOB)",
    "CREATE INDEX sample_order ON sample (label, fingerprint)",
)


class Store:
    """The store within one transaction. Labels are 0 for ham and 1 for spam."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def totals(self) -> tuple[int, int]:
        """The numbers of ham and spam messages."""
        ham, spam = self._sql.execute("SELECT ham, spam FROM state").fetchone()
        return ham, spam

    def size(self) -> int:
        """The number of tokens."""
        (size,) = self._sql.execute("SELECT total(length(records)) FROM counts").fetchone()
        return int(size) // _RECORD.itemsize

    def counts(self, near: Hashes | None = None) -> Counts:
        """All counts, or those of the buckets that these tokens fall in."""
        where = "" if near is None else f"WHERE bucket IN ({_listed(near)})"
        rows = self._sql.execute(
            f"SELECT CAST(records AS BLOB) FROM counts {where} ORDER BY bucket"
        )
        records = _unpacked(b"".join([blob for (blob,) in rows]), _RECORD)
        tokens = records["token"].astype(np.uint64)
        seen = records["seen"].astype(np.int32)
        if np.any(tokens[1:] <= tokens[:-1]) or seen.min(initial=0) < 0:
            raise sqlite3.DatabaseError("its counts are malformed")
        return Counts(tokens, seen, np.array(self.totals()))

    def add(self, change: Counts) -> None:
        """Add counts, which may be negative. Those of pruned tokens stop at zero."""
        counts = Counts.merged([self.counts(change.tokens), change])
        np.maximum(counts.seen, 0, out=counts.seen)
        self._sql.execute(f"DELETE FROM counts WHERE bucket IN ({_listed(change.tokens)})")
        self._write(counts.only(counts.seen[:, 0] + counts.seen[:, 1] > 0))

    def keep(self, counts: Counts) -> None:
        """Hold these counts and no others."""
        self._sql.execute("DELETE FROM counts")
        self._write(counts)

    def label(self, fingerprint: bytes) -> int:
        """The label that a message was learnt under, or `UNKNOWN`."""
        query = "SELECT label FROM messages WHERE fingerprint = ?"
        row = self._sql.execute(query, (fingerprint,)).fetchone()
        return int(row[0]) if row else UNKNOWN

    def record(self, messages: Mapping[bytes, Hashes | None], label: int) -> None:
        """Note the new label of these fingerprints. Those with tokens may join the sample."""
        for table in ("messages", "sample"):
            self._sql.executemany(f"DELETE FROM {table} WHERE fingerprint = ?", zip(messages))
        self._sql.execute("UPDATE state SET unfitted = unfitted + ?", (len(messages),))
        if label == UNKNOWN:
            return
        self._sql.executemany(f"INSERT INTO messages VALUES (?, {label:d})", zip(messages))
        # The lowest fingerprints are a random sample that no order of learning changes.
        rows = self._sql.execute("SELECT fingerprint FROM sample WHERE label = ?", (label,))
        held = {fingerprint for (fingerprint,) in rows}
        offered = {key: tokens for key, tokens in messages.items() if tokens is not None}
        chosen = set(sorted([*held, *offered])[:SAMPLE_MESSAGES])
        self._sql.executemany("DELETE FROM sample WHERE fingerprint = ?", zip(held - chosen))
        self._sql.executemany(
            f"INSERT INTO sample VALUES (?, {label:d}, ?)",
            ((key, offered[key].astype("<u8").tobytes()) for key in sorted(chosen - held)),
        )

    def sample(self, label: int) -> Sequence[Hashes]:
        """The tokens of the messages that are kept for calibration."""
        query = "SELECT tokens FROM sample WHERE label = ? ORDER BY fingerprint"
        return [_unpacked(blob, np.dtype("<u8")) for (blob,) in self._sql.execute(query, (label,))]

    def unfitted(self) -> int:
        """The number of messages learnt or forgotten since the scale was set."""
        return int(self._sql.execute("SELECT unfitted FROM state").fetchone()[0])

    def scale(self) -> PlattScaling:
        """The map from scores to log-odds."""
        slope, intercept = self._sql.execute("SELECT slope, intercept FROM state").fetchone()
        return PlattScaling(np.full(2, slope), np.array([0.0, intercept]))

    def set_scale(self, slope: float, intercept: float) -> None:
        """Replace that map."""
        self._sql.execute(
            "UPDATE state SET slope = ?, intercept = ?, unfitted = 0", (slope, intercept)
        )

    def shrink(self) -> None:
        """Commit, and give the free pages back to the file system."""
        self._sql.commit()
        self._sql.execute("VACUUM")

    def _write(self, counts: Counts) -> None:
        records = np.empty(len(counts.tokens), _RECORD)
        records["token"], records["seen"] = counts.tokens, counts.seen
        sizes = _bucket_sizes(counts.tokens) * _RECORD.itemsize
        buckets = np.flatnonzero(sizes)
        packed = records.tobytes()
        spans = np.stack([buckets, sizes.cumsum()[buckets], sizes[buckets]]).tolist()
        self._sql.executemany(
            "INSERT INTO counts VALUES (?, ?)",
            ((bucket, packed[end - size : end]) for bucket, end, size in zip(*spans, strict=True)),
        )
        self._sql.execute("UPDATE state SET ham = ?, spam = ?", counts.totals.tolist())


def default_path() -> Path:
    """`LIKELIEST_SPAM_DB`, or else a file in the user's data folder."""
    if chosen := os.environ.get("LIKELIEST_SPAM_DB"):
        return Path(chosen)
    from platformdirs import user_data_path

    return user_data_path("likeliest", appauthor=False) / "spam.db"


@contextmanager
def opened(
    path: Path, write: bool = False, create: bool = False, patient: bool = False
) -> Iterator[Store]:
    """One transaction: other processes see all that it changes or nothing, also after a crash."""
    if create and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no spam store at {path}. Make one with `likeliest spam learn`."
        )
    timeout = WRITE_TIMEOUT if write or patient else READ_TIMEOUT
    try:
        with closing(
            sqlite3.connect(path.absolute(), timeout=timeout, isolation_level=None)
        ) as sql:
            sql.execute("PRAGMA cache_spill = OFF")  # readers then wait for the commit alone
            sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if sql.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                _check_versions(sql, path)
                yield Store(sql)
            elif write:
                path.chmod(0o600)
                yield Store(_create_schema(sql))
            else:  # its first learner has yet to commit
                with closing(sqlite3.connect(":memory:")) as empty:
                    yield Store(_create_schema(empty))
            sql.commit()
    except sqlite3.OperationalError as problem:
        raise OSError(f"Cannot use the spam store {path}: {problem}.") from None
    except sqlite3.DatabaseError as problem:
        raise ValueError(
            f"The spam store {path} is damaged or is no store ({problem}). Restore it from a "
            "backup, or move it away and learn your mail again."
        ) from None


def _create_schema(sql: sqlite3.Connection) -> sqlite3.Connection:
    for statement in _SCHEMA:
        sql.execute(statement)
    return sql


def _check_versions(sql: sqlite3.Connection, path: Path) -> None:
    if sql.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
        raise ValueError(f"{path} is another program's database, not a spam store.")
    current = sql.execute("PRAGMA user_version").fetchone() == (FORMAT,)
    if current and not (state := sql.execute("SELECT tokeniser FROM state").fetchone()):
        raise sqlite3.DatabaseError("its totals are gone")
    if not current or state != (TOKENISER,):
        raise ValueError(f"The spam store {path} was made by a later release. Upgrade likeliest.")


def _bucket_sizes(tokens: Hashes) -> Integers:
    return np.bincount((tokens >> _BUCKET_SHIFT).view(np.int64))


def _listed(tokens: Hashes) -> str:
    return ",".join(map(str, np.flatnonzero(_bucket_sizes(tokens)).tolist()))


def _unpacked(blob: bytes, kind: np.dtype[np.generic]) -> np.ndarray:
    if len(blob) % kind.itemsize:
        raise sqlite3.DatabaseError("a record is cut short")
    return np.frombuffer(blob, kind)
