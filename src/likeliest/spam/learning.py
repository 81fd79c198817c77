"""Give messages a label in the store, or take it away, and keep the calibration current.

Parsing is slow and needs no lock. So the change of counts is drafted from the labels that the
store has at that moment, and corrected under the lock for any that have changed since.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, groupby
from pathlib import Path
from typing import NamedTuple, TypeAlias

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

_COMMIT_BYTES = 128 << 20  # bounds the memory of learning, and the time that others wait
_ROUNDS = 8  # to a commit. Each one's counts are summed while the workers go on with the next.
_REFIT_SHARE = 0.05
_SLOPE_SD, _INTERCEPT_SD = 0.5, 3.0
_PRIOR_MESSAGES = 4.0
_FLATTENING, _PIVOT = 0.1, np.log(99)


@dataclass
class Outcome:
    """The numbers of messages by their old and new label, and where the spam is that is ham too."""

    moves: Counter[tuple[int, int]] = field(default_factory=Counter)
    conflicts: list[str] = field(default_factory=list)
    ham: set[bytes] = field(default_factory=set)  # fingerprints, also of what it would be as spam


class _Job(NamedTuple):
    batch: list[Message]
    label: int
    share: float  # a generous guess at how much of the batch the sample will take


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
    candidates: dict[bytes, Hashes] = field(default_factory=dict)  # tokens, for the sample


_Drafted: TypeAlias = tuple[_Job, _Draft]


def relabel(path: Path, mail: Mapping[int, Mail], processes: int | None) -> Outcome:
    """Give each lot of mail its label. Spam that is also among the ham stays ham."""
    with opened(path, write=True, create=UNKNOWN not in mail):
        pass  # an unusable store is better found before the mail is read
    outcome = Outcome()
    with closing(map_in_order(partial(_draft, path), _jobs(mail), processes)) as done:
        rounds = blocks(done, lambda each: _size(each[0]), _COMMIT_BYTES // _ROUNDS)
        for group in blocks(map(_summed, rounds), lambda _: 1, _ROUNDS):
            with opened(path, write=True) as store:
                _commit(store, group, outcome)
            group.clear()  # or it would stay in memory while the next one fills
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
    from likeliest._numerics.runner import map_blocks  # not needed to filter one message

    counts = store.counts()
    scores = np.concatenate(
        map_blocks(lambda label: SCORING.held_out(samples[label], label, counts), (HAM, SPAM))
    )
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


def _jobs(mail: Mapping[int, Mail]) -> Iterator[_Job]:
    for label in sorted(mail):  # the ham first
        messages = 0
        for batch in batches(
            m for m in read_mail(mail[label]) if label == UNKNOWN or not m.trashed
        ):
            messages += len(batch)
            yield _Job(batch, label, 1.5 * SAMPLE_MESSAGES / messages)


def _size(job: _Job) -> int:
    return sum(len(message.raw) for message in job.batch)


def _draft(path: Path, job: _Job) -> tuple[_Draft, Counts]:
    """What to note of a batch, and the change of counts."""
    batch, label, share = job
    given = [Original.of(message.raw) for message in batch]
    forms = [_forms(each, label) for each in given]
    draft, moving = _Draft(), []
    with opened(path, patient=True) as store:
        format_1 = store.format_1_messages() > 0
        labels = store.labels(key for own, other in forms for key in own | other)
        for row, (own, other) in enumerate(forms):
            draft.fingerprints.update(own, other)
            # Under the other label it was learnt in its other form, if it has one.
            opposite = HAM if label == SPAM else SPAM
            aliases = [
                _Alias(key, each.canonical, read_content)
                for key, each in other.items()
                if labels[key] == opposite
            ]
            if format_1:
                aliases += format_1_aliases(store, given[row])
            for key, original in own.items():
                enclosed = format_1 and original is not given[row]
                more = format_1_aliases(store, original) if enclosed else []
                draft.entries.append(entry := _Entry(key, row, labels[key], aliases + more))
                if entry.assumed != label:
                    moving.append((entry, original))
    if not moving:
        return draft, Counts.none(2)
    terms = document_terms([read_content(original.canonical) for _, original in moving])
    keys = [entry.fingerprint for entry, _ in moving]
    low = np.array([key[0] <= 256 * share for key in keys])
    draft.candidates = dict(zip(compress(keys, low), terms.only(low).separated(), strict=True))
    assumed = np.array([entry.assumed for entry, _ in moving])
    return draft, _count_change(terms, assumed, np.full(len(moving), label))


def _forms(message: Original, label: int) -> tuple[dict[bytes, Original], dict[bytes, Original]]:
    """The originals of a message under this label, and any others under the other label."""
    as_spam = originals(message, SPAM)
    as_ham = as_spam if next(iter(as_spam.values())) is message else originals(message, HAM)
    own, other = (as_spam, as_ham) if label == SPAM else (as_ham, as_spam)
    return own, {key: each for key, each in other.items() if key not in own}


def format_1_aliases(store: Store, message: Original) -> list[_Alias]:
    """The forms in which a store still holds a message from the time of format 1."""
    from likeliest.spam import format_1

    forms = format_1.forms(message.raw)
    held = [key for key, label in store.labels(forms).items() if label != UNKNOWN]
    return [_Alias(key, forms[key], format_1.read_content) for key in held]


def _summed(done: Sequence[tuple[_Job, tuple[_Draft, Counts]]]) -> tuple[list[_Drafted], Counts]:
    drafts = [(job, draft) for job, (draft, _) in done]
    return drafts, Counts.merged([change for _, (_, change) in done])


def _commit(store: Store, group: Sequence[tuple[list[_Drafted], Counts]], outcome: Outcome) -> None:
    """Write the drafts, with their counts in one step, as that may rewrite all the store's."""
    parts = [change for _, change in group]
    moved: Counter[int] = Counter()
    drafted = (each for drafts, _ in group for each in drafts)
    for label, drafts in groupby(drafted, lambda each: each[0].label):
        parts += _record(store, list(drafts), label, moved, outcome)
    if moved:
        store.add(Counts.merged(parts))
        store.note_changes(np.array([moved[HAM], moved[SPAM]]))


def _record(
    store: Store, drafts: Sequence[_Drafted], label: int, moved: Counter[int], outcome: Outcome
) -> list[Counts]:
    """Note the messages' label, count who joins or leaves each class, and correct the drafts."""
    changed: dict[bytes, Hashes | None] = {}
    dropped: dict[bytes, _Alias] = {}
    corrections = []
    entries = [entry for _, draft in drafts for entry in draft.entries]
    keys = [entry.fingerprint for entry in entries]
    labels = store.labels(keys + [it.fingerprint for entry in entries for it in entry.aliases])
    for (batch, *_), draft in drafts:
        if label == HAM:
            outcome.ham |= draft.fingerprints
        wrong = []  # contents, each with a change of label that the draft lacks
        for key, row, assumed, aliases in draft.entries:
            conflicts = label == SPAM and key in outcome.ham
            was = label if conflicts else labels[key]  # so that a conflict changes nothing
            if was != assumed:
                original = _forms(Original.of(batch[row].raw), label)[0][key]
                wrong.append((read_content(original.canonical), was, assumed))
            if conflicts:
                outcome.conflicts.append(f"{batch[row].source}:{batch[row].number}")
                continue
            if was != label:
                changed[key], labels[key] = draft.candidates.get(key), label
                moved[was] += 1
                moved[label] += 1
            for alias in aliases:
                held = labels[alias.fingerprint]
                was = held if was == UNKNOWN else was
                if held != UNKNOWN and alias.fingerprint not in changed:
                    dropped[alias.fingerprint], labels[alias.fingerprint] = alias, UNKNOWN
                    moved[held] += 1
                    wrong.append((alias.read(alias.canonical), held, UNKNOWN))
            outcome.moves[was, label] += 1
        if wrong:
            contents, old, new = zip(*wrong, strict=True)
            terms = document_terms(contents)
            corrections.append(_count_change(terms, np.array(old), np.array(new)))
    if dropped:
        store.record(dict.fromkeys(dropped), UNKNOWN)
        store.note_format_1_gone(sum(alias.read is not read_content for alias in dropped.values()))
    if changed:
        store.record(changed, label)
    return corrections


def _count_change(terms: DocumentTerms, old: Integers, new: Integers) -> Counts:
    """The change of counts when each message goes from its old label to its new one."""
    return Counts.merged([-terms.counted(old, 2), terms.counted(new, 2)])
