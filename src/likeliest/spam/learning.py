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
from likeliest.spam.envelope import canonicalize, fingerprint
from likeliest.spam.fields import SCORING, document_terms
from likeliest.spam.mailboxes import Mail, Message, batches
from likeliest.spam.store import SAMPLE_MESSAGES, UNKNOWN, Store, opened
from likeliest.spam.workers import map_in_order
from likeliest.text.bags import Counts, DocumentTerms, blocks
from likeliest.text.tokens import Hashes

_COMMIT_BYTES = 48 << 20  # bounds the memory of learning, and the time that others wait
_REFIT_SHARE = 0.02
_PRIOR_MESSAGES = 4.0


@dataclass(frozen=True, eq=False)
class _Draft:
    fingerprints: list[bytes]
    assumed: Integers
    change: Counts
    candidates: dict[bytes, Hashes]  # the tokens of messages that the sample may take


def relabel(path: Path, mail: Mail, label: int, processes: int | None) -> Counter[int]:
    """Give all this mail one label. Returns how many messages had each label before."""
    with opened(path, write=True, create=label != UNKNOWN):
        pass  # an unusable store is better found before the mail is read
    done = map_in_order(partial(_draft, path, label), _with_shares(mail), processes)
    drafts = ((batch, draft) for (batch, _), draft in done)
    previous: Counter[int] = Counter()
    for group in blocks(drafts, lambda each: sum(len(m.raw) for m in each[0]), _COMMIT_BYTES):
        with opened(path, write=True) as store:
            previous.update(_apply(store, group, label))
    with opened(path, write=True) as store:
        # Measured on the rarer class, whose every message still moves the calibration.
        if store.unfitted() > _REFIT_SHARE * min(store.totals()):
            calibrate(store)
    return previous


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
    shrinkage = fewest / (fewest + _PRIOR_MESSAGES)
    store.set_scale(
        shrinkage * float(scale.slopes[1]),
        shrinkage * float(scale.intercepts[1] - scale.intercepts[0]),
    )


def _with_shares(mail: Mail) -> Iterator[tuple[list[Message], float]]:
    """Each batch, with a generous guess at the share of it that the sample will take."""
    messages = 0
    for batch in batches(mail):
        messages += len(batch)
        yield batch, 1.5 * SAMPLE_MESSAGES / messages


def _draft(path: Path, label: int, job: tuple[list[Message], float]) -> _Draft:
    batch, share = job
    sent = [canonicalize(message.raw) for message in batch]
    keys = list(map(fingerprint, sent))
    with opened(path, patient=True) as store:
        assumed = np.array([store.label(key) for key in keys])
    moves = assumed != label
    if not moves.any():
        return _Draft(keys, assumed, Counts.none(2), {})
    terms = document_terms(list(compress(sent, moves)))
    moved = list(compress(keys, moves))
    low = np.array([key[0] <= 256 * share for key in moved])
    candidates = dict(zip(compress(moved, low), terms.only(low).separated(), strict=True))
    change = _count_change(terms, assumed[moves], np.full(len(moved), label))
    return _Draft(keys, assumed, change, candidates)


def _apply(store: Store, group: Sequence[tuple[list[Message], _Draft]], label: int) -> list[int]:
    changed: dict[bytes, Hashes | None] = {}
    previous: list[int] = []
    parts = [draft.change for _, draft in group]
    for batch, draft in group:
        for key in draft.fingerprints:
            previous.append(label if key in changed else store.label(key))
            if previous[-1] != label:
                changed[key] = draft.candidates.get(key)
        actual = np.array(previous[-len(batch) :])
        if (stale := actual != draft.assumed).any():
            terms = document_terms(
                [canonicalize(message.raw) for message in compress(batch, stale)]
            )
            parts.append(_count_change(terms, actual[stale], draft.assumed[stale]))
    if changed:
        store.add(Counts.merged(parts))
        store.record(changed, label)
    return previous


def _count_change(terms: DocumentTerms, old: Integers, new: Integers) -> Counts:
    """The change of counts when each message goes from its old label to its new one."""
    return Counts.merged([-terms.counted(old, 2), terms.counted(new, 2)])
