"""The spam filter: learn from mail, and give each message the verdict of least risk."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from likeliest._numerics.arrays import Floats
from likeliest.decisions.calibration import PlattScaling, log_posterior
from likeliest.decisions.loss import Loss
from likeliest.errors import unknown
from likeliest.spam.defaults import KEPT_TOKENS, LOSSES
from likeliest.spam.envelope import as_sent, stamped
from likeliest.spam.fields import SCORING, message_bags, message_tokens
from likeliest.spam.learning import calibrate, relabel
from likeliest.spam.mailboxes import Mail, Message, batches, read_mail
from likeliest.spam.store import UNKNOWN, default_path, opened
from likeliest.spam.workers import map_in_order
from likeliest.text.bags import Counts, DocumentTerms
from likeliest.text.evidence import TokenContribution, strongest
from likeliest.text.tokens import Hashes

LABELS = ("ham", "spam")


def spam_loss(
    lost: float = LOSSES["lost"], missed: float = LOSSES["missed"], unsure: float = LOSSES["unsure"]
) -> Loss:
    """The losses of good mail called spam, of spam called ham, and of either called unsure."""
    if min(lost, missed, unsure) < 0:
        raise ValueError(f"Losses must be 0 or more, and they are {lost}, {missed} and {unsure}.")
    return Loss(
        {"ham": {"ham": 0, "spam": missed}, "unsure": unsure, "spam": {"ham": lost, "spam": 0}}
    )


@dataclass(frozen=True)
class Verdict:
    """The action of least risk, the probability and log-odds of spam, and where the message was."""

    verdict: str
    probability: float
    log_odds: float
    source: str = ""
    number: int = 1

    def __str__(self) -> str:
        return f"{self.verdict}, probability={self.probability:.6f}, log-odds={self.log_odds:.2f}"


@dataclass(frozen=True)
class Changes:
    """How many messages were new, changed label, were forgotten, or left the store as it was."""

    added: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0


@dataclass(frozen=True)
class StoreStats:
    """The messages and tokens in a store, and the size of its file."""

    ham: int
    spam: int
    tokens: int
    bytes: int


class SpamFilter:
    """A filter that keeps what it learns in the SQLite file at `path`, by default the user's own.

    Mail is a message as bytes or as an `email` object, the path of a mailbox, file or folder, or
    any iterable of these. A large mailbox is shared among `processes`; None is one per core.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        loss: Loss | None = None,
        processes: int | None = 1,
    ) -> None:
        self.path = default_path() if path is None else Path(path).expanduser()
        self.loss = loss or spam_loss()
        self.processes = processes

    def learn(self, mail: Mail, label: str) -> Changes:
        """Learn mail as "ham" or "spam". A message counts once, under its latest label."""
        if label not in LABELS:
            raise unknown("label", label, LABELS)
        code = LABELS.index(label)
        was = relabel(self.path, mail, code, self.processes)
        return Changes(added=was[UNKNOWN], moved=was[1 - code], unchanged=was[code])

    def forget(self, mail: Mail) -> Changes:
        """Undo the learning of mail. Messages that were never learnt count as `unchanged`."""
        was = relabel(self.path, mail, UNKNOWN, self.processes)
        return Changes(forgotten=was[0] + was[1], unchanged=was[UNKNOWN])

    def classify(self, message: Mail) -> Verdict:
        """The verdict on one message."""
        return next(self.classify_all(_only(message)))

    def classify_all(self, mail: Mail) -> Iterator[Verdict]:
        """The verdicts on any amount of mail, in order, from the store as it is at the start."""
        rest = batches(mail)
        first = list(itertools.islice(rest, 2))
        if len(first) == 1:  # little mail needs little of the store
            bags = _bags(first[0])
            counts, scale = self._knowledge(bags.distinct()[0])
            yield from self._verdicts(first[0], scale.logits(SCORING.scores(bags, counts)))
            return
        counts, scale = self._knowledge(None)
        work = partial(_scores, counts)
        for batch, scores in map_in_order(work, itertools.chain(first, rest), self.processes):
            yield from self._verdicts(batch, scale.logits(scores))

    def filter(self, message: bytes) -> bytes:
        """The message with our verdict as a header. If there can be none, the log says why."""
        try:
            return stamped(message, str(self.classify(message)))
        except Exception as problem:  # whatever went wrong, the mail must go on
            import logging

            logging.getLogger("likeliest").warning("The message has no verdict. %s", problem)
            return stamped(message, None)

    def explain(self, message: Mail, top: int | None = 15) -> list[TokenContribution]:
        """The tokens that moved the log-odds of spam most. `seen` counts ham, then spam."""
        found = list(message_tokens([as_sent(_only(message).message)]))
        tokens, _ = DocumentTerms.of(found, 1).distinct()
        counts, scale = self._knowledge(tokens)
        weights = scale.slopes[1] * SCORING.shares(tokens, counts)[:, 1]
        return strongest(found, list(SCORING.fields), tokens, weights, counts, top)

    def stats(self) -> StoreStats:
        """How much the store holds."""
        with opened(self.path) as store:
            return StoreStats(*store.totals(), store.size(), self.path.stat().st_size)

    def prune(self, keep: int = KEPT_TOKENS) -> int:
        """Keep at most `keep` tokens, those seen in most messages. Returns how many went."""
        if keep < 1:
            raise ValueError(f"The number of tokens to keep is {keep}, and must be 1 or more.")
        with opened(self.path, write=True) as store:
            counts = store.counts()
            kept = np.zeros(len(counts.tokens), bool)
            kept[np.argsort(-counts.seen.sum(axis=1), kind="stable")[:keep]] = True
            if not kept.all():
                store.keep(counts.only(kept))
                calibrate(store)
            store.shrink()
        return int(np.sum(~kept))

    def _knowledge(self, tokens: Hashes | None) -> tuple[Counts, PlattScaling]:
        with opened(self.path) as store:
            return store.counts(tokens), store.scale()

    def _verdicts(self, batch: Sequence[Message], logits: Floats) -> Iterator[Verdict]:
        proba = np.exp(log_posterior(logits))
        actions = self.loss.decide(proba, LABELS).actions
        columns = actions.tolist(), proba[:, 1].tolist(), logits[:, 1].tolist()
        for letter, action, probability, log_odds in zip(batch, *columns, strict=True):
            yield Verdict(action, probability, log_odds, letter.source, letter.number)


def _only(message: Mail) -> Message:
    letters = list(itertools.islice(read_mail(message), 2))
    if len(letters) != 1:
        found = "several" if letters else "none"
        raise ValueError(f"One message is needed here, and the mail that was given holds {found}.")
    return letters[0]


def _bags(batch: Sequence[Message]) -> DocumentTerms:
    return message_bags([as_sent(letter.message) for letter in batch])


def _scores(counts: Counts, batch: Sequence[Message]) -> Floats:
    return SCORING.scores(_bags(batch), counts)
