"""What the spam filter has learnt, in one SQLite file.

Counts lie in sorted blobs, one for each range of hashes. One message then needs a few hundred
short reads however large the store is, and a whole mailbox loads without a row for each token.

A message's tokens are spread over the whole file, so a small change is appended to a log instead,
which readers add to the counts. A log that has grown long is merged into them.
"""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Integers, Mask
from likeliest.decisions.calibration import PlattScaling
from likeliest.text.bags import TOKEN_BITS, Counts
from likeliest.text.evidence import SAMPLE_TEXTS
from likeliest.text.tokens import TOKENIZER, Hashes

FORMAT = 2
SAMPLE_MESSAGES = SAMPLE_TEXTS // 2  # of each label
HAM, SPAM, UNKNOWN = 0, 1, -1  # the last is the label of a message that is not learnt
READ_TIMEOUT = 3.0  # seconds to wait for a lock; Dovecot gives up on a filter after 10
WRITE_TIMEOUT = 120.0

_WAIT = 0.2  # seconds for which SQLite may wait at a time, deaf to Ctrl-C
_APPLICATION = 0x4C4B5350  # "LKSP"
_BUCKETS, _BUCKET_SHIFT = 1 << 14, TOKEN_BITS - 14
_RECORD = np.dtype([("token", "<u8"), ("seen", "<i4", 2)])
_LOG_RECORDS = 1 << 18  # every verdict reads the log, which this holds to some 250 messages
_LOG_SHARE = 0.25  # of the merged counts: a small store is cheap to rewrite
_CALLS_BEFORE_CACHING = 10
_FORMAT_1 = (
    f"PRAGMA application_id = {_APPLICATION}",
    "PRAGMA user_version = 1",
    "CREATE TABLE state (tokeniser, ham, spam, slope, intercept, unfitted)",
    f"INSERT INTO state VALUES ({TOKENIZER}, 0, 0, 0.0, 0.0, 0)",
    "CREATE TABLE counts (bucket INTEGER PRIMARY KEY, records BLOB NOT NULL)",
    "CREATE TABLE messages (fingerprint BLOB PRIMARY KEY, label INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE sample (fingerprint BLOB PRIMARY KEY, label INTEGER NOT NULL, tokens BLOB)",
    "CREATE INDEX sample_order ON sample (label, fingerprint)",
)
_TO_FORMAT_2 = (
    "PRAGMA user_version = 2",
    "CREATE TABLE log (id INTEGER PRIMARY KEY, stamp BLOB NOT NULL, records BLOB NOT NULL)",
    "INSERT INTO log VALUES (NULL, randomblob(8), x'')",
    "ALTER TABLE state ADD COLUMN merged",  # the number of records in `counts`
    "ALTER TABLE state ADD COLUMN format_1_messages",
    f"""UPDATE state SET format_1_messages = ham + spam, unfitted = 1,
        merged = (SELECT total(length(records)) FROM counts) / {_RECORD.itemsize}""",
)


class Store:
    """The store within one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection
        (self.format,) = connection.execute("PRAGMA user_version").fetchone()

    def totals(self) -> tuple[int, int]:
        """The numbers of ham and spam messages."""
        ham, spam = self._sql.execute("SELECT ham, spam FROM state").fetchone()
        return ham, spam

    def counts(self, near: Hashes | None = None) -> Counts:
        """All counts, or those of the buckets that these tokens fall in."""
        counts, log = self.merged_counts(near), self.log()
        if near is not None:
            log = log.compress(_in_buckets(near).take(_buckets(log["token"])))
        if len(log):
            counts = _nonzero(Counts.merged([counts, _summed(log)]))
        if counts.seen.min(initial=0) < 0:
            raise sqlite3.DatabaseError("its counts are malformed")
        return counts

    def merged_counts(self, near: Hashes | None = None) -> Counts:
        """The same counts without the log."""
        listed = "" if near is None else ",".join(map(str, _in_buckets(near).nonzero()[0].tolist()))
        where = "" if near is None else f"WHERE bucket IN ({listed})"
        records = self._records(f"counts {where} ORDER BY bucket")
        tokens = records["token"].astype(np.uint64)
        if np.any(tokens[1:] <= tokens[:-1]):
            raise sqlite3.DatabaseError("its counts are malformed")
        return Counts(tokens, records["seen"].astype(np.int32), np.array(self.totals()))

    def log(self, after: int = 0) -> np.ndarray:
        """The records of the log's entries after this one."""
        if self.format == 1:
            return np.empty(0, _RECORD)
        return self._records(f"log WHERE id > {after:d}")

    def log_entry(self, number: int | None = None) -> tuple[int, bytes] | None:
        """The number and random stamp of an entry, by default the last. A merge stamps anew."""
        chosen = "ORDER BY id DESC LIMIT 1" if number is None else f"WHERE id = {number:d}"
        return next(self._sql.execute(f"SELECT id, stamp FROM log {chosen}"), None)

    def add(self, change: Counts) -> None:
        """Add counts, which may be negative. Those of pruned tokens stop at zero."""
        if change.seen.min(initial=0) < 0:
            held = self.counts(change.tokens).look_up(change.tokens)
            change = Counts(change.tokens, np.maximum(change.seen, -held), change.totals)
        change = _nonzero(change)
        logged, merged = self._sql.execute(
            "SELECT (SELECT total(length(records)) FROM log), merged FROM state"
        ).fetchone()
        if logged / _RECORD.itemsize + len(change.tokens) > min(_LOG_SHARE * merged, _LOG_RECORDS):
            self.keep(_nonzero(Counts.merged([self.counts(), change])))
        else:
            self._append(_packed(change))
            self._sql.execute(
                "UPDATE state SET ham = ham + ?, spam = spam + ?", change.totals.tolist()
            )

    def keep(self, counts: Counts) -> None:
        """Hold these counts and no others."""
        self._sql.execute("DELETE FROM counts")
        self._sql.execute("DELETE FROM log")
        self._append(b"")
        sizes = np.bincount(_buckets(counts.tokens)) * _RECORD.itemsize
        buckets = np.flatnonzero(sizes)
        packed = _packed(counts)
        spans = np.stack([buckets, sizes.cumsum()[buckets], sizes[buckets]]).tolist()
        self._sql.executemany(
            "INSERT INTO counts VALUES (?, ?)",
            ((bucket, packed[end - size : end]) for bucket, end, size in zip(*spans, strict=True)),
        )
        self._sql.execute(
            "UPDATE state SET ham = ?, spam = ?, merged = ?",
            (*counts.totals.tolist(), len(counts.tokens)),
        )

    def format_1_messages(self) -> int:
        """The number of messages that are still held as format 1 read them."""
        return int(self._sql.execute("SELECT format_1_messages FROM state").fetchone()[0])

    def note_format_1_gone(self, messages: int) -> None:
        """Note that this many of those have been taken out."""
        self._sql.execute("UPDATE state SET format_1_messages = format_1_messages - ?", (messages,))

    def note_changes(self, messages: Integers) -> None:
        """Note how many messages have just joined or left each class."""
        share = float(np.sum(messages / np.maximum(self.totals(), 1)))
        self._sql.execute("UPDATE state SET unfitted = unfitted + ?", (share,))

    def labels(self, fingerprints: Iterable[bytes]) -> dict[bytes, int]:
        """The label that each message was learnt under, or `UNKNOWN`."""
        labels = dict.fromkeys(fingerprints, UNKNOWN)
        labels.update(
            self._sql.execute(f"SELECT fingerprint, label FROM messages {_among(labels)}")
        )
        return labels

    def record(self, messages: Mapping[bytes, Hashes | None], label: int) -> None:
        """Note the new label of these fingerprints. Those with tokens may join the sample."""
        among = _among(messages)
        for table in ("messages", "sample"):
            self._sql.execute(f"DELETE FROM {table} {among}")
        if label == UNKNOWN:
            return
        self._sql.executemany(f"INSERT INTO messages VALUES (?, {label:d})", zip(sorted(messages)))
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

    def unfitted(self) -> float:
        """The changes since the scale was set, as shares of their classes."""
        return float(self._sql.execute("SELECT unfitted FROM state").fetchone()[0])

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

    def _append(self, records: bytes) -> None:
        self._sql.execute("INSERT INTO log VALUES (NULL, randomblob(8), ?)", (records,))

    def _records(self, source: str) -> np.ndarray:
        rows = self._sql.execute(f"SELECT CAST(records AS BLOB) FROM {source}")
        return _unpacked(b"".join([blob for (blob,) in rows]), _RECORD)


class _Cached(NamedTuple):
    entry: tuple[int, bytes] | None
    merged: Counts
    logged: Counts


class CountCache:
    """Counts for a process that scores one message after another.

    After a few messages it holds them all in memory, and reads only what the log has gained.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._held: _Cached | None = None  # replaced whole, so threads may share the cache

    def counts(self, store: Store, tokens: Hashes) -> Counts:
        """The counts of these tokens, as the store has them now."""
        self._calls += 1
        if self._calls <= _CALLS_BEFORE_CACHING or store.format == 1:
            return store.counts(tokens)
        held, last = self._held, store.log_entry()
        if not held or not held.entry or store.log_entry(held.entry[0]) != held.entry:
            held = _Cached(last, store.merged_counts(), _summed(store.log()))
        elif held.entry != last:
            gained = _summed(store.log(after=held.entry[0]))
            held = _Cached(last, held.merged, Counts.merged([held.logged, gained]))
        self._held = held
        seen = held.merged.look_up(tokens) + held.logged.look_up(tokens)
        return Counts(tokens, seen, np.array(store.totals()))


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
    """One transaction: other processes see all that it changes or nothing, also after a crash.

    A store of an earlier format is migrated by the first transaction that may write.
    """
    if create and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no spam store at {path}. Make one with `likeliest spam learn`."
        )
    timeout = WRITE_TIMEOUT if write or patient else READ_TIMEOUT
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=_WAIT, isolation_level=None)) as sql:
            _begin(sql, write, timeout)
            if sql.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                _check_versions(sql, path)
                yield _migrated(sql) if write else Store(sql)
            elif write:
                path.chmod(0o600)
                yield _create_schema(sql)
            else:  # its first learner has yet to commit
                with closing(sqlite3.connect(":memory:")) as empty:
                    yield _create_schema(empty)
            sql.commit()
    except sqlite3.OperationalError as problem:
        raise OSError(f"Cannot use the spam store {path}: {problem}.") from None
    except sqlite3.DatabaseError as problem:
        raise ValueError(
            f"The spam store {path} is damaged or is no store ({problem}). Restore it from a "
            "backup, or move it away and learn your mail again."
        ) from None


def _begin(sql: sqlite3.Connection, write: bool, timeout: float) -> None:
    """Begin a transaction, and wait for its lock."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            sql.execute("PRAGMA cache_spill = OFF")  # readers then wait for the commit alone
            sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            sql.execute("PRAGMA schema_version")  # a reader takes its lock when it first reads
            break
        except sqlite3.OperationalError as problem:
            if problem.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            sql.rollback()
    sql.execute(f"PRAGMA busy_timeout = {1000 * timeout:.0f}")  # a commit waits for readers


def _create_schema(sql: sqlite3.Connection) -> Store:
    for statement in _FORMAT_1:
        sql.execute(statement)
    return _migrated(sql)


def _migrated(sql: sqlite3.Connection) -> Store:
    if Store(sql).format == 1:
        for statement in _TO_FORMAT_2:
            sql.execute(statement)
    return Store(sql)


def _check_versions(sql: sqlite3.Connection, path: Path) -> None:
    if sql.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
        raise ValueError(f"{path} is another program's database, not a spam store.")
    known = sql.execute("PRAGMA user_version").fetchone() in ((1,), (FORMAT,))
    if known and not (state := sql.execute("SELECT tokeniser FROM state").fetchone()):
        raise sqlite3.DatabaseError("its totals are gone")
    if not known or state != (TOKENIZER,):
        raise ValueError(f"The spam store {path} was made by a later release. Upgrade likeliest.")


def _among(fingerprints: Iterable[bytes]) -> str:
    """A condition in SQL. There may be more fingerprints than it allows parameters."""
    listed = ",".join([f"x'{each.hex()}'" for each in fingerprints])
    return f"WHERE fingerprint IN ({listed})"


def _buckets(tokens: Hashes) -> Integers:
    return (tokens >> _BUCKET_SHIFT).view(np.int64) & _BUCKETS - 1


def _in_buckets(tokens: Hashes) -> Mask:
    return np.bincount(_buckets(tokens), minlength=_BUCKETS) > 0


def _nonzero(counts: Counts) -> Counts:
    return counts.only(counts.seen[:, 0] | counts.seen[:, 1] != 0)


def _summed(records: np.ndarray) -> Counts:
    tokens, rows = np.unique(records["token"], return_inverse=True)
    sums = [np.bincount(rows, column, len(tokens)) for column in records["seen"].T]
    return Counts(tokens, np.stack(sums, axis=1).astype(np.int32), np.zeros(2, int))


def _packed(counts: Counts) -> bytes:
    records = np.empty(len(counts.tokens), _RECORD)
    records["token"], records["seen"] = counts.tokens, counts.seen
    return records.tobytes()


def _unpacked(blob: bytes, kind: np.dtype[np.generic]) -> np.ndarray:
    if len(blob) % kind.itemsize:
        raise sqlite3.DatabaseError("a record is cut short")
    return np.frombuffer(blob, kind)
