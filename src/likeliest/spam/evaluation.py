"""How well the filter does on mail whose labels are known."""

import itertools
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from likeliest.decisions.loss import Loss
from likeliest.spam.envelope import canonicalize, fingerprint
from likeliest.spam.filter import LABELS, SpamFilter, Verdict
from likeliest.spam.mailboxes import Mail, read_mail
from likeliest.spam.store import UNKNOWN, opened


@dataclass(frozen=True)
class SpamEvaluation:
    """Counts of distinct messages and of mistakes. A false positive is ham called spam."""

    ham: int
    spam: int
    false_positives: int
    false_negatives: int
    unsure_ham: int
    unsure_spam: int
    mean_loss: float
    auc: float
    already_learnt: int


def judge(spam_filter: SpamFilter, ham: Mail, spam: Mail) -> SpamEvaluation:
    """The mistakes of a filter as it stands."""
    classes = _distinct(ham, spam, fewest=1)
    with opened(spam_filter.path) as store:
        learnt = sum(store.label(key) != UNKNOWN for key in itertools.chain(*classes))
    verdicts = [list(spam_filter.classify_all(each.values())) for each in classes]
    return _summary(verdicts, spam_filter.loss, learnt)


def cross_validate(
    ham: Mail, spam: Mail, folds: int = 5, loss: Loss | None = None
) -> SpamEvaluation:
    """The mistakes on each fold of a new filter that has learnt the other folds."""
    # The order of fingerprints is a shuffle that needs no seed.
    classes = [[each[key] for key in sorted(each)] for each in _distinct(ham, spam, fewest=folds)]
    verdicts: list[list[Verdict]] = [[], []]
    with tempfile.TemporaryDirectory() as folder:
        for fold in range(folds):
            spam_filter = SpamFilter(Path(folder, f"{fold}.db"), loss)
            for label, messages in zip(LABELS, classes, strict=True):
                spam_filter.learn((m for i, m in enumerate(messages) if i % folds != fold), label)
            for found, messages in zip(verdicts, classes, strict=True):
                found += spam_filter.classify_all(messages[fold::folds])
    return _summary(verdicts, spam_filter.loss, 0)


def _distinct(ham: Mail, spam: Mail, fewest: int) -> list[dict[bytes, bytes]]:
    """Messages by fingerprint, so that no copy of a test message is among those learnt."""
    classes = [
        {fingerprint(canonicalize(message.raw)): message.raw for message in read_mail(mail)}
        for mail in (ham, spam)
    ]
    if both := classes[0].keys() & classes[1].keys():
        raise ValueError(
            f"The ham and the spam share {len(both)} of their messages. Label each once."
        )
    if min(map(len, classes)) < fewest:
        raise ValueError(
            f"Evaluating needs {fewest} or more messages each of ham and spam, and there are "
            f"{len(classes[0])} and {len(classes[1])}."
        )
    return classes


def _summary(verdicts: Sequence[Sequence[Verdict]], loss: Loss, learnt: int) -> SpamEvaluation:
    on_ham, on_spam = ([each.verdict for each in found] for found in verdicts)
    ham, spam = (np.sort([each.log_odds for each in found]) for found in verdicts)
    beaten = np.searchsorted(ham, spam, "left") + np.searchsorted(ham, spam, "right")
    losses = loss.incurred(on_ham + on_spam, np.repeat(LABELS, [len(ham), len(spam)]))
    return SpamEvaluation(
        ham=len(ham),
        spam=len(spam),
        false_positives=on_ham.count("spam"),
        false_negatives=on_spam.count("ham"),
        unsure_ham=on_ham.count("unsure"),
        unsure_spam=on_spam.count("unsure"),
        mean_loss=float(losses.mean()),
        auc=float(beaten.mean() / (2 * len(ham))),
        already_learnt=learnt,
    )
