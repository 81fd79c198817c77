"""How well the filter does on mail whose labels are known."""

import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path

import numpy as np

from likeliest._numerics.arrays import Floats, Integers
from likeliest._progress import tracked
from likeliest.decisions.loss import Loss
from likeliest.decisions.metrics import auc
from likeliest.spam.filter import LABELS, SpamFilter, Verdict
from likeliest.spam.learning import format_1_aliases, originals
from likeliest.spam.mailboxes import Mail, head_of, read_mail
from likeliest.spam.mime import Original
from likeliest.spam.store import HAM, SPAM, UNKNOWN, opened

_ROUNDS = 40  # of judging, and then learning what was judged
_LEAST_OVERLAP = 0.1  # of the rarer class
_DAY = 86_400
# The last relay's time comes first, because a sender may lie.
_DATES = [
    re.compile(rb"^Received:[^;]{0,2000};\s*+(.*(?:\n[ \t].*)?)", re.I | re.M),
    re.compile(rb"^Date:(.*)", re.I | re.M),
    re.compile(rb"\AFrom \S+ (.*)"),
]


@dataclass(frozen=True)
class SpamEvaluation:
    """The mistakes of a filter, in distinct messages.

    Attributes
    ----------
    ham, spam : int
        The messages judged.
    false_positives, false_negatives : int
        Ham called spam, and spam called ham.
    unsure_ham, unsure_spam : int
        The messages called unsure.
    mean_loss : float
        The loss per message.
    auc : float
        The area under the ROC curve.
    already_learnt : int
        The messages that the store knew when it judged them.
    not_judged : int
        The earliest messages, which were only learnt.
    method : {"store", "order of arrival", "cross-validation"}
    """

    ham: int
    spam: int
    false_positives: int
    false_negatives: int
    unsure_ham: int
    unsure_spam: int
    mean_loss: float
    auc: float
    already_learnt: int
    not_judged: int
    method: str


def judge(spam_filter: SpamFilter, ham: Mail, spam: Mail) -> SpamEvaluation:
    """The mistakes of a filter as it stands."""
    classes = _distinct(ham, spam, fewest=1)
    with opened(spam_filter.path) as store:
        messages = classes[HAM] | classes[SPAM]
        learnt = sum(
            label != UNKNOWN or bool(format_1_aliases(store, messages[key]))
            for key, label in store.labels(messages).items()
        )
    found = (spam_filter.classify_all(it.raw for it in each.values()) for each in classes)
    verdicts = [list(tracked(each, "judging")) for each in found]
    return _summary(verdicts, spam_filter.loss, "store", learnt=learnt)


def replay(
    ham: Mail, spam: Mail, folds: int = 5, loss: Loss | None = None, processes: int | None = 1
) -> SpamEvaluation:
    """The mistakes of a new filter that judges mail in order of arrival, and then learns it.

    Judging starts once it has learnt the first of `folds` parts of each class. Mail that has no
    dates, or is all of one day, has no order and is cross-validated.
    """
    classes = _distinct(ham, spam, fewest=folds)
    keys = [*classes[HAM], *classes[SPAM]]
    messages = [message.raw for each in classes for message in each.values()]
    labels = np.repeat([HAM, SPAM], [len(each) for each in classes])
    times = np.concatenate([arrival_times(it.raw for it in each.values()) for each in classes])
    # The order of fingerprints is a shuffle that needs no seed.
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    verdicts: list[list[Verdict]] = [[], []]
    dated = np.ptp(times) > _DAY
    if dated:
        order = order[np.argsort(times[order], kind="stable")]
        rounds = _forward_rounds(order, labels, folds)
    else:
        rounds = _cross_validation_rounds(order[np.argsort(labels[order], kind="stable")], folds)
    with tempfile.TemporaryDirectory() as folder:
        for store, learnt, judged in tracked(list(rounds), "round"):
            spam_filter = SpamFilter(Path(folder, f"{store}.db"), loss, processes)
            spam_filter.learn_both(
                *([messages[i] for i in learnt if labels[i] == c] for c in (0, 1))
            )
            found = spam_filter.classify_all(messages[row] for row in judged)
            for row, verdict in zip(judged, found, strict=True):
                verdicts[labels[row]].append(verdict)
    method = "order of arrival" if dated else "cross-validation"
    return _summary(verdicts, spam_filter.loss, method, len(keys) - sum(map(len, verdicts)))


def _forward_rounds(
    order: Integers, labels: Integers, folds: int
) -> Iterator[tuple[int, Integers, Integers]]:
    """For each round: the store's number, the rows that it learns, and those that it judges."""
    places = [np.flatnonzero(labels[order] == label) for label in (HAM, SPAM)]
    start = max(each[len(each) // folds - 1] for each in places) + 1
    left = [int(np.sum(each >= start)) for each in places]
    if min(left) < _LEAST_OVERLAP * min(map(len, places)):
        early, late = LABELS if left[HAM] < left[SPAM] else LABELS[::-1]
        raise ValueError(
            f"The ham and the spam barely overlap in time: {min(left):,} of the {early} messages "
            f"arrived after the first 1/{folds} of the {late}. A filter would tell them apart by "
            "their age, and fail on new mail. Give ham and spam of the same period."
        )
    parts = [order[:start], *np.array_split(order[start:], min(_ROUNDS, sum(left)))]
    return ((0, learnt, judged) for learnt, judged in itertools.pairwise(parts))


def _cross_validation_rounds(
    order: Integers, folds: int
) -> Iterator[tuple[int, Integers, Integers]]:
    return ((k, np.delete(order, slice(k, None, folds)), order[k::folds]) for k in range(folds))


def arrival_times(messages: Iterable[bytes]) -> Floats:
    """Seconds since 1970, or NaN if most are unknown. An undated message goes by its neighbors."""
    times = np.array([_arrival_time(head_of(message)) for message in messages])
    known = np.flatnonzero(times > _DAY)
    if 2 * len(known) < len(times):
        return np.full(len(times), np.nan)
    return np.asarray(np.interp(np.arange(len(times)), known, times[known]))


def _arrival_time(head: bytes) -> int:
    for pattern in _DATES:
        found = pattern.search(head)
        date = found and parsedate_tz(found[1].decode("latin-1"))
        if date and 1970 <= date[0] < 3000 and max(map(abs, date[1:6])) < 100:
            return mktime_tz((*date[:9], date[9] or 0))
    return 0


def _distinct(ham: Mail, spam: Mail, fewest: int) -> list[dict[bytes, Original]]:
    """Messages by fingerprint, so that no copy of a test message is among those learnt."""
    classes: list[dict[bytes, Original]] = [{}, {}]
    for label, mail in enumerate((ham, spam)):
        for message in tracked(read_mail(mail), f"reading {LABELS[label]}"):
            if not message.trashed:
                classes[label] |= originals(Original.of(message.raw), label)
    if both := classes[HAM].keys() & classes[SPAM].keys():
        raise ValueError(
            f"The ham and the spam share {len(both)} of their messages. Label each once."
        )
    if min(map(len, classes)) < fewest:
        raise ValueError(
            f"Evaluating needs {fewest} or more messages each of ham and spam, and there are "
            f"{len(classes[HAM])} and {len(classes[SPAM])}."
        )
    return classes


def _summary(
    verdicts: Sequence[Sequence[Verdict]],
    loss: Loss,
    method: str,
    not_judged: int = 0,
    learnt: int = 0,
) -> SpamEvaluation:
    on_ham, on_spam = ([each.verdict for each in found] for found in verdicts)
    log_odds = np.array([each.log_odds for found in verdicts for each in found])
    truth = np.repeat(LABELS, [len(on_ham), len(on_spam)])
    losses = loss.incurred(on_ham + on_spam, truth)
    return SpamEvaluation(
        ham=len(on_ham),
        spam=len(on_spam),
        false_positives=on_ham.count("spam"),
        false_negatives=on_spam.count("ham"),
        unsure_ham=on_ham.count("unsure"),
        unsure_spam=on_spam.count("unsure"),
        mean_loss=float(losses.mean()),
        auc=auc(log_odds, truth == "spam"),
        already_learnt=learnt,
        not_judged=not_judged,
        method=method,
    )
