"""The spam filter: learn from mail, and give each message the verdict of least risk."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from likeliest.decisions.loss import Loss
from likeliest.errors import unknown
from likeliest.mail.defaults import KEPT_TOKENS, LOSSES
from likeliest.mail.envelope import as_sent, fingerprint, stamped
from likeliest.mail.fields import RECIPE, message_bags, message_tokens
from likeliest.mail.mailboxes import Letter, Mail, read_mail
from likeliest.mail.store import UNKNOWN, Store, default_path, opened
from likeliest.mail.workers import map_in_order
from likeliest.numerics.arrays import Floats
from likeliest.text.bags import Bags, Counts, blocks
from likeliest.text.calibration import ScoreScale, log_posterior
from likeliest.text.evidence import Clue, strongest
from likeliest.text.tokens import Hashes

LABELS = ("ham", "spam")

_COMMIT_TOKENS = 1 << 23  # bounds the memory of learning, and the time that others wait
_REFIT_SHARE = 0.02
_CAUTION = 4.0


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
        return self._relabel(mail, LABELS.index(label))

    def forget(self, mail: Mail) -> Changes:
        """Undo the learning of mail. Messages that were never learnt count as `unchanged`."""
        return self._relabel(mail, UNKNOWN)

    def classify(self, message: Mail) -> Verdict:
        """The verdict on one message."""
        return next(self.classify_all(_only(message)))

    def classify_all(self, mail: Mail) -> Iterator[Verdict]:
        """The verdicts on any amount of mail, in order, from the store as it is at the start."""
        batches = _batches(mail)
        first = list(itertools.islice(batches, 2))
        if len(first) == 1:
            bags = _bags(first[0])
            counts, scale = self._knowledge(bags.distinct()[0])
            yield from self._verdicts(first[0], scale.logits(RECIPE.scores(bags, counts)))
            return
        counts, scale = self._knowledge(None)
        work = partial(_scores, counts)
        for batch, scores in map_in_order(work, itertools.chain(first, batches), self.processes):
            yield from self._verdicts(batch, scale.logits(scores))

    def filter(self, message: bytes) -> bytes:
        """The message with our verdict as a header. If there can be none, the log says why."""
        try:
            return stamped(message, str(self.classify(message)))
        except Exception as problem:  # whatever went wrong, the mail must go on
            import logging

            logging.getLogger("likeliest").warning("The message has no verdict. %s", problem)
            return stamped(message, None)

    def explain(self, message: Mail, top: int | None = 15) -> list[Clue]:
        """The tokens that moved the log-odds of spam most. `seen` counts ham, then spam."""
        found = list(message_tokens([as_sent(_only(message).message)]))
        tokens, _ = Bags.of(found, 1).distinct()
        counts, scale = self._knowledge(tokens)
        weights = scale.slope * RECIPE.shares(tokens, counts)[:, 1]
        return strongest(found, list(RECIPE.fields), tokens, weights, counts, top)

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
                _calibrate(store)
            store.shrink()
        return int(np.sum(~kept))

    def _knowledge(self, tokens: Hashes | None) -> tuple[Counts, ScoreScale]:
        with opened(self.path) as store:
            return store.counts(tokens), store.scale()

    def _verdicts(self, batch: Sequence[Letter], logits: Floats) -> Iterator[Verdict]:
        proba = np.exp(log_posterior(logits))
        actions = self.loss.decide(proba, LABELS).actions
        columns = actions.tolist(), proba[:, 1].tolist(), logits[:, 1].tolist()
        for letter, action, probability, log_odds in zip(batch, *columns, strict=True):
            yield Verdict(action, probability, log_odds, letter.source, letter.number)

    def _relabel(self, mail: Mail, label: int) -> Changes:
        parsed = (each for _, each in map_in_order(_parsed, _batches(mail), self.processes))
        transaction = partial(opened, self.path, write=True, create=label != UNKNOWN)
        formerly: Counter[int] = Counter()
        # Messages are parsed outside the transactions, so that the lock is held briefly.
        for group in blocks(parsed, lambda each: len(each[1].keys), _COMMIT_TOKENS):
            with transaction() as store:
                formerly.update(_apply(store, group, label))
        with transaction() as store:
            # Measured on the rarer class, whose every message still moves the calibration.
            if store.unfitted() > _REFIT_SHARE * min(store.totals()):
                _calibrate(store)
        unchanged = formerly.pop(label, 0)
        if label == UNKNOWN:
            return Changes(forgotten=formerly.total(), unchanged=unchanged)
        return Changes(added=formerly[UNKNOWN], moved=formerly[1 - label], unchanged=unchanged)


def _apply(store: Store, group: Sequence[tuple[list[bytes], Bags]], label: int) -> list[int]:
    """Give these messages this label. Returns the label that each had."""
    changed: set[bytes] = set()
    formerly, parts = [], []
    for keys, bags in group:
        for key in keys:
            formerly.append(label if key in changed else store.label(key))
            if formerly[-1] != label:
                changed.add(key)
        was = np.array(formerly[-len(keys) :])
        leaving, joining = (np.where(was != label, each, UNKNOWN) for each in (was, label))
        if leaving.max() != UNKNOWN:
            parts.append(-bags.counted(leaving, 2))
        if joining.max() != UNKNOWN:
            parts.append(bags.counted(joining, 2))
    if changed:
        store.add(Counts.merged(parts))
        wanted = store.record(changed, label)
        for keys, bags in group:
            chosen = np.array([key in wanted for key in keys])
            sampled = zip(itertools.compress(keys, chosen), bags.separated(chosen), strict=True)
            for key, tokens in dict(sampled).items():
                store.add_to_sample(key, label, tokens)
                wanted.remove(key)
    return formerly


def _calibrate(store: Store) -> None:
    fewest = min(store.totals())
    if not fewest:
        store.set_scale(0.0, 0.0)
        return
    counts = store.counts()
    held_out = [RECIPE.held_out(store.sample(label), label, counts) for label in (0, 1)]
    scale = ScoreScale.fit(held_out, counts.totals)
    # A handful of messages says little about the rest of their class, so hold back towards 0.5.
    trust = fewest / (fewest + _CAUTION)
    store.set_scale(trust * scale.slope, trust * float(scale.intercepts[1] - scale.intercepts[0]))


def _only(message: Mail) -> Letter:
    letters = list(itertools.islice(read_mail(message), 2))
    if len(letters) != 1:
        found = "several" if letters else "none"
        raise ValueError(f"One message is needed here, and the mail that was given holds {found}.")
    return letters[0]


def _batches(mail: Mail) -> Iterator[list[Letter]]:
    return blocks(read_mail(mail), lambda letter: len(letter.message), 1 << 20)


def _bags(batch: Sequence[Letter]) -> Bags:
    return message_bags([as_sent(letter.message) for letter in batch])


def _scores(counts: Counts, batch: Sequence[Letter]) -> Floats:
    return RECIPE.scores(_bags(batch), counts)


def _parsed(batch: Sequence[Letter]) -> tuple[list[bytes], Bags]:
    sent = [as_sent(letter.message) for letter in batch]
    return list(map(fingerprint, sent)), message_bags(sent)
