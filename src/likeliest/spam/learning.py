"""Give messages a label in the store, or take it away, and keep the calibration current.

Parsing is slow and needs no lock. So the change of counts is drafted from the labels that the
store has at that moment, and corrected under the lock for any that have changed since.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likeliest._numerics.arrays import Integers
from likeliest.decisions.calibration import fit_softmax
from likeliest.spam.envelope import fingerprint
from likeliest.spam.fields import SCORING, document_terms
from likeliest.spam.mailboxes import Mail, Message, batches, read_mail
from likeliest.spam.mime import Content, Original, read_content, unwrap
from likeliest.spam.store import HAM, SAMPLE_MESSAGES, SPAM, UNKNOWN, Store, opened
from likeliest.spam.workers import map_in_order
from likeliest.text.bags import Counts, DocumentTerms, blocks
from likeliest.text.tokens import Hashes

_COMMIT_BYTES = 48 << 20  # bounds the memory of learning, and the time that others wait
_REFIT_SHARE = 0.05
_SLOPE_SD, _INTERCEPT_SD = 0.5, 3.0
_PRIOR_MESSAGES = 4.0
_FLATTENING, _PIVOT = 0.1, np.log(99)


@dataclass
class Outcome:
    """How many messages had each label before, their fingerprints, and where spared ones were."""

    previous: Counter[int] = field(default_factory=Counter)
    fingerprints: set[bytes] = field(default_factory=set)
    spared: list[str] = field(default_factory=list)


class _Alias(NamedTuple):
    """Another form in which the store holds a message. It goes when the message is relabeled."""

    fingerprint: bytes
    canonical: bytes
    read: Callable[[bytes], Content]


class _Entry(NamedTuple):
    """A message to relabel: the batch's message in `row`, or one that it passes on."""

    fingerprint: bytes
    row: int
    assumed: int  # its label when the draft was made
    aliases: list[_Alias]


@dataclass(eq=False)
class _Draft:
    entries: list[_Entry] = field(default_factory=list)
    fingerprints: set[bytes] = field(default_factory=set)  # under either label
    spared: list[str] = field(default_factory=list)
    change: Counts = field(default_factory=lambda: Counts.none(2))
    candidates: dict[bytes, Hashes] = field(default_factory=dict)  # tokens, for the sample


def relabel(
    path: Path, mail: Mail, label: int, processes: int | None, spared: Set[bytes] = frozenset()
) -> Outcome:
    """Give all this mail one label, but for the messages with `spared` fingerprints."""
    with opened(path, write=True, create=label != UNKNOWN):
        pass  # an unusable store is better found before the mail is read
    wanted = (each for each in read_mail(mail) if label == UNKNOWN or not each.trashed)
    done = map_in_order(partial(_draft, path, label, spared), _with_shares(wanted), processes)
    drafts = ((batch, draft) for (batch, _), draft in done)
    outcome = Outcome()
    for group in blocks(drafts, lambda each: sum(len(m.raw) for m in each[0]), _COMMIT_BYTES):
        with opened(path, write=True) as store:
            outcome.previous.update(_apply(store, group, label))
        for _, draft in group:
            outcome.fingerprints |= draft.fingerprints
            outcome.spared += draft.spared
    with opened(path, write=True) as store:
        if store.unfitted() > _REFIT_SHARE:
            calibrate(store)
    return outcome


def calibrate(store: Store) -> None:
    """Fit Platt's (1999) map to log-odds anew, on the leave-one-out scores of the sample.

    Platt's smoothed labels would cap the confidence in a class at about one minus one over its
    size. Here a prior keeps the slope finite instead: the scores are nearly log-odds as they are.
    """
    totals = np.array(store.totals())
    samples = [store.sample(label) for label in (HAM, SPAM)]
    sizes = np.array([len(each) for each in samples])
    if not totals.all():
        # Laplace's rule of succession after ham alone. After spam alone it would lose good mail.
        store.set_scale(0.0, float(np.log(1 / (totals[HAM] + 1))))
    if not sizes.all():
        return
    counts = store.counts()
    scores = np.concatenate([SCORING.held_out(samples[it], it, counts) for it in (HAM, SPAM)])
    targets = np.repeat(np.diag(totals / sizes * sizes.sum() / totals.sum()), sizes, axis=1)
    # Each class has a bias, and the intercept is their difference.
    precision = np.diag([1 / _SLOPE_SD**2, 2 / _INTERCEPT_SD**2, 2 / _INTERCEPT_SD**2])
    center = np.array([1.0, 0.0, 0.0])
    slope, ham, spam = fit_softmax(scores.T[None], targets, np.zeros(2), center, precision)
    # Spam imitates ham, so its scores have a long tail that a straight line underrates. Turning
    # the line about the odds of 99 allows for that, and puts no more good mail at risk.
    line = (1 - _FLATTENING) * np.array([slope, spam - ham]) + [0, _FLATTENING * _PIVOT]
    # A handful of messages says little about the rest of their class, so hold back towards 0.5.
    shrinkage = totals.min() / (totals.min() + _PRIOR_MESSAGES)
    store.set_scale(*(shrinkage * line).tolist())


def originals(message: Original, label: int) -> dict[bytes, Original]:
    """What is learnt of a message under a label, by fingerprint.

    A note that forwards mail is good mail as it stands. Under "spam" it means what it forwards.
    """
    return {fingerprint(it.canonical): it for it in unwrap(message, forwarded=label == SPAM)}


def _with_shares(mail: Mail) -> Iterator[tuple[list[Message], float]]:
    """Each batch, with a generous guess at the share of it that the sample will take."""
    messages = 0
    for batch in batches(mail):
        messages += len(batch)
        yield batch, 1.5 * SAMPLE_MESSAGES / messages


def _draft(path: Path, label: int, spared: Set[bytes], job: tuple[list[Message], float]) -> _Draft:
    batch, share = job
    given = [Original.of(message.raw) for message in batch]
    forms = [_forms(each, label) for each in given]
    draft, moving = _Draft(), []
    with opened(path, patient=True) as store:
        format_1 = store.format_1_messages() > 0
        for row, (own, other) in enumerate(forms):
            draft.fingerprints.update(own, other)
            # Under the other label it was learnt in its other form, if it has one.
            opposite = HAM if label == SPAM else SPAM
            aliases = [
                _Alias(key, each.canonical, read_content)
                for key, each in other.items()
                if store.label(key) == opposite
            ]
            if format_1:
                aliases += format_1_aliases(store, given[row])
            for key, original in own.items():
                if key in spared:
                    draft.spared.append(f"{batch[row].source}:{batch[row].number}")
                    continue
                enclosed = format_1 and original is not given[row]
                more = format_1_aliases(store, original) if enclosed else []
                draft.entries.append(entry := _Entry(key, row, store.label(key), aliases + more))
                if entry.assumed != label:
                    moving.append((entry, original))
    if moving:
        terms = document_terms([read_content(original.canonical) for _, original in moving])
        keys = [entry.fingerprint for entry, _ in moving]
        low = np.array([key[0] <= 256 * share for key in keys])
        draft.candidates = dict(zip(compress(keys, low), terms.only(low).separated(), strict=True))
        assumed = np.array([entry.assumed for entry, _ in moving])
        draft.change = _count_change(terms, assumed, np.full(len(moving), label))
    return draft


def _forms(message: Original, label: int) -> tuple[dict[bytes, Original], dict[bytes, Original]]:
    """The originals of a message under this label, and any others under the other label."""
    as_spam = originals(message, SPAM)
    as_ham = as_spam if next(iter(as_spam.values())) is message else originals(message, HAM)
    own, other = (as_spam, as_ham) if label == SPAM else (as_ham, as_spam)
    return own, {key: each for key, each in other.items() if key not in own}


def format_1_aliases(store: Store, message: Original) -> list[_Alias]:
    """The forms in which a store still holds a message from the time of format 1."""
    from likeliest.spam import format_1

    return [
        _Alias(key, canonical, format_1.read_content)
        for key, canonical in format_1.forms(message.raw).items()
        if store.label(key) != UNKNOWN
    ]


def _apply(store: Store, group: Sequence[tuple[list[Message], _Draft]], label: int) -> list[int]:
    """Commit the drafts, and return the label that each message had."""
    changed: dict[bytes, Hashes | None] = {}
    dropped: dict[bytes, _Alias] = {}
    previous: list[int] = []
    parts = [draft.change for _, draft in group]
    moves: Counter[int] = Counter()

    def current(key: bytes) -> int:
        return label if key in changed else UNKNOWN if key in dropped else store.label(key)

    for batch, draft in group:
        wrong = []  # contents, each with a change of label that the draft lacks
        for key, row, assumed, aliases in draft.entries:
            actual = current(key)
            if actual != label:
                changed[key] = draft.candidates.get(key)
                moves.update((actual, label))
            if actual != assumed:
                original = _forms(Original.of(batch[row].raw), label)[0][key]
                wrong.append((read_content(original.canonical), actual, assumed))
            held = [actual]
            for alias in aliases:
                held.append(current(alias.fingerprint))
                if held[-1] != UNKNOWN and alias.fingerprint not in changed:
                    dropped[alias.fingerprint] = alias
                    moves[held[-1]] += 1
                    wrong.append((alias.read(alias.canonical), held[-1], UNKNOWN))
            previous.append(next((each for each in held if each != UNKNOWN), UNKNOWN))
        if wrong:
            contents, old, new = zip(*wrong, strict=True)
            parts.append(_count_change(document_terms(contents), np.array(old), np.array(new)))
    if changed or dropped:
        store.add(Counts.merged(parts))
        store.record(dict.fromkeys(dropped), UNKNOWN)
        store.record(changed, label)
        old_ones = sum(alias.read is not read_content for alias in dropped.values())
        store.note_changes(np.array([moves[HAM], moves[SPAM]]), old_ones)
    return previous


def _count_change(terms: DocumentTerms, old: Integers, new: Integers) -> Counts:
    """The change of counts when each message goes from its old label to its new one."""
    return Counts.merged([-terms.counted(old, 2), terms.counted(new, 2)])
