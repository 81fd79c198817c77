"""Give messages a label in the store, or take it away, and keep the calibration current.

Parsing is slow and needs no lock. So the change of counts is drafted from the labels that the
store has at that moment, and corrected under the lock for any that have changed since.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from likeliest._numerics.arrays import Integers
from likeliest.decisions.calibration import PlattScaling
from likeliest.spam.envelope import as_sent, fingerprint
from likeliest.spam.fields import SCORING, message_bags
from likeliest.spam.mailboxes import Mail, Message, batches
from likeliest.spam.store import SAMPLE_MESSAGES, UNKNOWN, Store, opened
from likeliest.spam.workers import map_in_order
from likeliest.text.bags import Counts, DocumentTerms, blocks
from likeliest.text.tokens import Hashes

_COMMIT_BYTES = 48 << 20  # bounds the memory of learning, and the time that others wait
_REFIT_SHARE = 0.02
_CAUTION = 4.0


@dataclass(frozen=True, eq=False)
class _Draft:
    fingerprints: list[bytes]
    believed: Integers
    change: Counts
    candidates: dict[bytes, Hashes]  # the tokens of messages that the sample may take


def relabel(path: Path, mail: Mail, label: int, processes: int | None) -> Counter[int]:
    """Give all this mail one label. Returns how many messages had each label before."""
    with opened(path, write=True, create=label != UNKNOWN):
        pass  # an unusable store is better found before the mail is read
    done = map_in_order(partial(_draft, path, label), _with_shares(mail), processes)
    drafts = ((batch, draft) for (batch, _), draft in done)
    formerly: Counter[int] = Counter()
    for group in blocks(drafts, lambda each: sum(len(m.message) for m in each[0]), _COMMIT_BYTES):
        with opened(path, write=True) as store:
            formerly.update(_apply(store, group, label))
    with opened(path, write=True) as store:
        # Measured on the rarer class, whose every message still moves the calibration.
        if store.unfitted() > _REFIT_SHARE * min(store.totals()):
            calibrate(store)
    return formerly


def calibrate(store: Store) -> None:
    """Fit the map to log-odds anew, on the leave-one-out scores of the sample."""
    fewest = min(store.totals())
    if not fewest:
        store.set_scale(0.0, 0.0)
        return
    counts = store.counts()
    held_out = [SCORING.held_out(store.sample(label), label, counts) for label in (0, 1)]
    scale = PlattScaling.fit(held_out, counts.totals)
    # A handful of messages says little about the rest of their class, so hold back towards 0.5.
    trust = fewest / (fewest + _CAUTION)
    store.set_scale(
        trust * float(scale.slopes[1]), trust * float(scale.intercepts[1] - scale.intercepts[0])
    )


def _with_shares(mail: Mail) -> Iterator[tuple[list[Message], float]]:
    """Each batch, with a generous guess at the share of it that the sample will take."""
    messages = 0
    for batch in batches(mail):
        messages += len(batch)
        yield batch, 1.5 * SAMPLE_MESSAGES / messages


def _draft(path: Path, label: int, job: tuple[list[Message], float]) -> _Draft:
    batch, share = job
    sent = [as_sent(letter.message) for letter in batch]
    keys = list(map(fingerprint, sent))
    with opened(path, patient=True) as store:
        believed = np.array([store.label(key) for key in keys])
    moves = believed != label
    if not moves.any():
        return _Draft(keys, believed, Counts.none(2), {})
    bags = message_bags(list(compress(sent, moves)))
    moved = list(compress(keys, moves))
    low = np.array([key[0] <= 256 * share for key in moved])
    candidates = dict(zip(compress(moved, low), bags.only(low).separated(), strict=True))
    change = _moving(bags, believed[moves], np.full(len(moved), label))
    return _Draft(keys, believed, change, candidates)


def _apply(store: Store, group: Sequence[tuple[list[Message], _Draft]], label: int) -> list[int]:
    changed: dict[bytes, Hashes | None] = {}
    formerly: list[int] = []
    parts = [draft.change for _, draft in group]
    for batch, draft in group:
        for key in draft.fingerprints:
            formerly.append(label if key in changed else store.label(key))
            if formerly[-1] != label:
                changed[key] = draft.candidates.get(key)
        actual = np.array(formerly[-len(batch) :])
        if (stale := actual != draft.believed).any():
            bags = message_bags([as_sent(letter.message) for letter in compress(batch, stale)])
            parts.append(_moving(bags, actual[stale], draft.believed[stale]))
    if changed:
        store.add(Counts.merged(parts))
        store.record(changed, label)
    return formerly


def _moving(bags: DocumentTerms, old: Integers, new: Integers) -> Counts:
    """The change of counts when each message goes from its old label to its new one."""
    return Counts.merged([-bags.counted(old, 2), bags.counted(new, 2)])
