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
from likeliest.spam.envelope import with_verdict_header
from likeliest.spam.fields import message_tokens
from likeliest.spam.learning import Outcome, calibrate, relabel
from likeliest.spam.mailboxes import Mail, Message, batches, read_mail
from likeliest.spam.reading import Reading
from likeliest.spam.store import FORMAT, HAM, SPAM, UNKNOWN, CountCache, default_path, opened
from likeliest.spam.workers import map_in_order
from likeliest.text.bags import Counts, DocumentTerms
from likeliest.text.evidence import TokenContribution, top_tokens

LABELS = ("ham", "spam")


def spam_loss(
    lost: float = LOSSES["lost"], missed: float = LOSSES["missed"], unsure: float = LOSSES["unsure"]
) -> Loss:
    """The loss table of the three verdicts.

    Parameters
    ----------
    lost : float
        The loss of good mail called spam.
    missed : float
        The loss of spam called ham.
    unsure : float
        The loss of any mail called unsure.

    Returns
    -------
    Loss
    """
    if min(lost, missed, unsure) < 0:
        raise ValueError(f"Losses must be 0 or more, and they are {lost}, {missed} and {unsure}.")
    return Loss(
        {"ham": {"ham": 0, "spam": missed}, "unsure": unsure, "spam": {"ham": lost, "spam": 0}}
    )


@dataclass(frozen=True)
class Verdict:
    """The verdict on one message.

    Attributes
    ----------
    verdict : {"ham", "unsure", "spam"}
        The action of least risk.
    probability, log_odds : float
        The probability that the message is spam, and its logit.
    source : str
        The file that held the message, if any.
    number : int
        The message's place in that file, from 1.
    """

    verdict: str
    probability: float
    log_odds: float
    source: str = ""
    number: int = 1

    def __str__(self) -> str:
        return f"{self.verdict}, probability={self.probability:.6f}, log-odds={self.log_odds:.2f}"


@dataclass(frozen=True)
class Changes:
    """What learning or forgetting did, in numbers of messages.

    Attributes
    ----------
    added : int
        New to the store.
    moved : int
        Known under the other label.
    forgotten : int
        Taken out of the store.
    unchanged : int
        Known under this label already or, when forgetting, not known.
    """

    added: int = 0
    moved: int = 0
    forgotten: int = 0
    unchanged: int = 0


@dataclass(frozen=True)
class StoreStats:
    """How much a store holds.

    Attributes
    ----------
    ham, spam : int
        The messages learnt under each label.
    tokens : int
        The distinct tokens.
    bytes : int
        The size of the file.
    """

    ham: int
    spam: int
    tokens: int
    bytes: int


class SpamFilter:
    r"""A spam filter that keeps what it learns in one SQLite file.

    Its methods take mail: a message as bytes or as an `email` object, the path of a mailbox, file
    or folder, a binary stream, or any iterable of these.

    Parameters
    ----------
    path : str or path, optional
        The store. The default is `LIKELIEST_SPAM_DB`, or else a file in the user's data folder.
    loss : Loss, optional
        The losses of the actions "ham", "unsure" and "spam" for the classes "ham" and "spam". By
        default good mail lost costs 20, spam missed 1, and an unsure verdict 0.2.
    processes : int or None, default 1
        The processes that share a large mailbox. None is one per core.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     spam_filter = SpamFilter(f"{folder}/spam.db")
    ...     spam_filter.learn(b"Subject: prize\n\nWin cash", "spam").added
    ...     spam_filter.classify(b"Subject: lunch\n\nAt noon?").verdict
    1
    'unsure'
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
        self._cache = CountCache()

    def learn(self, mail: Mail, label: str) -> Changes:
        """Learn mail as "ham" or "spam". A message counts once, under its latest label.

        Spam that is forwarded as an attachment is learnt in place of the note that forwards it.
        Mail that a mailbox has marked as deleted is left out.

        Parameters
        ----------
        mail : mail
            Any number of messages.
        label : {"ham", "spam"}
            What they all are.

        Returns
        -------
        Changes
        """
        if label not in LABELS:
            raise unknown("label", label, LABELS)
        code = LABELS.index(label)
        return _learnt(relabel(self.path, {code: mail}, self.processes), code)

    def learn_both(self, ham: Mail, spam: Mail) -> tuple[Changes, Changes, list[str]]:
        """Learn good mail and spam. A message that is among both is learnt as ham alone.

        Parameters
        ----------
        ham, spam : mail
            Any number of messages of each kind.

        Returns
        -------
        ham, spam : Changes
        conflicts : list of str
            Where in the spam the messages are that are also ham, each as "file:number".
        """
        outcome = relabel(self.path, {HAM: ham, SPAM: spam}, self.processes)
        return _learnt(outcome, HAM), _learnt(outcome, SPAM), outcome.conflicts

    def forget(self, mail: Mail) -> Changes:
        """Undo the learning of mail. Messages that were never learnt count as `unchanged`.

        Parameters
        ----------
        mail : mail
            Any number of messages.

        Returns
        -------
        Changes
        """
        moves = relabel(self.path, {UNKNOWN: mail}, self.processes).moves
        never_learnt = moves[UNKNOWN, UNKNOWN]
        return Changes(forgotten=moves.total() - never_learnt, unchanged=never_learnt)

    def classify(self, message: Mail) -> Verdict:
        """The verdict on one message.

        Parameters
        ----------
        message : mail
            Exactly one message.

        Returns
        -------
        Verdict
        """
        return next(self.classify_all(_only(message)))

    def classify_all(self, mail: Mail) -> Iterator[Verdict]:
        """The verdicts on any amount of mail, in order, from the store as it is at the start.

        Parameters
        ----------
        mail : mail
            Any number of messages. They are read as the verdicts are asked for.

        Yields
        ------
        Verdict
        """
        rest = batches(mail)
        first = list(itertools.islice(rest, 2))
        if len(first) == 1:  # little mail needs little of the store
            reading, counts, scale = self._read(first[0])
            yield from self._verdicts(first[0], reading.judge(counts, scale)[0])
            return
        with opened(self.path) as store:
            work = partial(_log_odds, store.format, store.counts(), store.scale())
        for batch, log_odds in map_in_order(work, itertools.chain(first, rest), self.processes):
            yield from self._verdicts(batch, log_odds)

    def filter(self, message: bytes) -> bytes:
        """The message with our verdict as a header. If there can be none, the log says why.

        Parameters
        ----------
        message : bytes
            One message.

        Returns
        -------
        bytes
            The same bytes, with one `X-Likeliest` header in place of any that it had.
        """
        try:
            return with_verdict_header(message, str(self.classify(message)))
        except Exception as problem:  # whatever went wrong, the mail must go on
            import logging

            logging.getLogger("likeliest").warning("The message has no verdict. %s", problem)
            return with_verdict_header(message, None)

    def explain(self, message: Mail, top: int | None = 15) -> list[TokenContribution]:
        """The tokens that moved the log-odds of spam most.

        Parameters
        ----------
        message : mail
            Exactly one message.
        top : int or None, default 15
            The number of tokens. None gives all that have any weight.

        Returns
        -------
        list of TokenContribution
            The weightiest first. Each one's `seen` counts ham, then spam.
        """
        reading, counts, scale = self._read([_only(message)])
        (deciding,) = reading.judge(counts, scale)[1]
        found = list(message_tokens([reading.contents[deciding]]))
        tokens, _ = DocumentTerms.of(found, 1).distinct()
        weights = scale.slopes[1] * reading.scoring.shares(tokens, counts)[:, 1]
        return top_tokens(found, list(reading.scoring.fields), tokens, weights, counts, top)

    def stats(self) -> StoreStats:
        """How much the store holds.

        Returns
        -------
        StoreStats
        """
        with opened(self.path) as store:
            return StoreStats(*store.totals(), len(store.counts().tokens), self.path.stat().st_size)

    def prune(self, keep: int = KEPT_TOKENS) -> int:
        """Bound the size of the store, by dropping its rarest tokens.

        Parameters
        ----------
        keep : int, default 1,000,000
            The most tokens to keep.

        Returns
        -------
        int
            The number dropped.
        """
        if keep < 1:
            raise ValueError(f"The number of tokens to keep is {keep}, and must be 1 or more.")
        if self.stats().tokens <= keep:
            return 0
        with opened(self.path, write=True) as store:
            counts = store.counts()
            kept = np.zeros(len(counts.tokens), bool)
            kept[np.argsort(-counts.seen.sum(axis=1), kind="stable")[:keep]] = True
            store.keep(counts.only(kept))
            calibrate(store)
            store.shrink()
        return int(np.sum(~kept))

    def _read(self, batch: Sequence[Message]) -> tuple[Reading, Counts, PlattScaling]:
        # Parsing comes before the transaction, so that no learner waits for it.
        reading = Reading(batch, FORMAT)
        with opened(self.path) as store:
            if store.format != FORMAT:
                reading = Reading(batch, store.format)
            return reading, self._cache.counts(store, reading.terms.distinct()[0]), store.scale()

    def _verdicts(self, batch: Sequence[Message], log_odds: Floats) -> Iterator[Verdict]:
        proba = np.exp(log_posterior(np.stack([np.zeros_like(log_odds), log_odds], axis=1)))
        actions = self.loss.decide(proba, LABELS).actions
        columns = actions.tolist(), proba[:, 1].tolist(), log_odds.tolist()
        for message, action, probability, logit in zip(batch, *columns, strict=True):
            yield Verdict(action, probability, logit, message.source, message.number)


def _only(message: Mail) -> Message:
    messages = list(itertools.islice(read_mail(message), 2))
    if len(messages) != 1:
        found = "several" if messages else "none"
        raise ValueError(f"One message is needed here, and the mail that was given holds {found}.")
    return messages[0]


def _log_odds(
    store_format: int, counts: Counts, scale: PlattScaling, batch: Sequence[Message]
) -> Floats:
    return Reading(batch, store_format).judge(counts, scale)[0]


def _learnt(outcome: Outcome, label: int) -> Changes:
    added, moved, unchanged = (outcome.moves[was, label] for was in (UNKNOWN, 1 - label, label))
    return Changes(added=added, moved=moved, unchanged=unchanged)
