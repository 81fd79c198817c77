"""Classifiers of plain text as immutable values: word evidence, and the two textbook models."""

import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers
from likeliest._numerics.runner import map_blocks
from likeliest._stored import Stored
from likeliest.decisions.calibration import PlattScaling
from likeliest.text.bags import Counts, DocumentTerms, blocks, cut
from likeliest.text.evidence import SAMPLE_TEXTS, Scoring, TokenContribution, strongest
from likeliest.text.tokens import (
    TOKENISER,
    Hashes,
    Tokens,
    Words,
    grams,
    lengths,
    normalised,
    shapes,
)

TEXT_CHARACTERS = 1 << 20
GRAM_CHARACTERS = 200  # long texts have words enough

FIELD_WEIGHTS = {"words": 1.0, "characters": 1.0, "shape": 0.5}


@dataclass(frozen=True, eq=False)
class TextModel(Stored, ABC):
    """Counts of hashed tokens by class. Labels are positions in `classes`."""

    classes: NDArray[Any]
    counts: Counts
    smoothing: float
    tokeniser: int

    default_smoothing: ClassVar[float] = 1.0
    repeats: ClassVar[bool] = False  # whether a token may count more than once in a text

    @classmethod
    def blank(cls, classes: NDArray[Any], smoothing: float) -> Self:
        """A model that has seen nothing."""
        return cls(classes, Counts.none(len(classes)), smoothing, TOKENISER)

    def taught(self, texts: Sequence[str], labels: Integers) -> Self:
        """The model that has also seen these texts."""

        def counted(rows: slice) -> Counts:
            return self._bags(texts[rows]).counted(labels[rows], len(self.classes))

        counts = self.counts
        # In rounds, so that memory grows with the vocabulary and not with the text.
        for spans in blocks(self._spans(texts), lambda _: 1, 64):
            counts = Counts.merged([counts, *map_blocks(counted, spans)])
        return replace(self, counts=counts)

    def logits(self, texts: Sequence[str]) -> Floats:
        """Log probabilities as [text, class], but for a constant in each row."""
        sums = map_blocks(lambda rows: self._sums(self._bags(texts[rows])), self._spans(texts))
        logits = np.concatenate([np.empty((0, len(self.classes))), *sums]) + self._baseline()
        return np.where(self.counts.totals > 0, logits, -np.inf)

    def clues(self, text: str, top: int | None) -> list[TokenContribution]:
        """The tokens that did most to set the likeliest class apart from the runner-up."""
        found = list(self._tokens([_prepared(text)]))
        tokens, runs = DocumentTerms.of(found, 1, self.repeats).distinct()
        best, second = np.argsort(-self.logits([text])[0], kind="stable")[:2]
        shares = self._shares(tokens)
        weights = runs * (shares[:, best] - shares[:, second])
        return strongest(found, list(FIELD_WEIGHTS), tokens, weights, self.counts, top)

    @abstractmethod
    def _shares(self, tokens: Hashes) -> Floats:
        """What each token of a text adds to its logits, as [token, class]."""

    @abstractmethod
    def _baseline(self) -> Floats:
        """The logits of a text without tokens."""

    def _sums(self, bags: DocumentTerms) -> Floats:
        tokens, runs = bags.distinct()
        sums: Floats = bags.add_up(self._shares(tokens), runs, fields=1)[0]
        return sums

    def _tokens(self, texts: Sequence[str]) -> Iterator[tuple[int, Tokens]]:
        words = Words(texts)
        yield 0, words.tokens
        yield 0, words.tokens.pairs(among=words.alone)

    def _bags(self, texts: Sequence[str]) -> DocumentTerms:
        return DocumentTerms.of(self._tokens([*map(_prepared, texts)]), len(texts), self.repeats)

    def _spans(self, texts: Sequence[str]) -> list[slice]:
        if self.tokeniser != TOKENISER:
            raise ValueError("This model has the tokeniser of a later release. Upgrade likeliest.")
        # Scoring takes memory for each token and class, so many classes get smaller blocks.
        limit = min(1 << 18, (1 << 23) // len(self.classes))
        ends = np.cumsum([0, *map(len, blocks(texts, len, limit))]).tolist()
        return list(map(slice, ends, ends[1:]))

    def _log_priors(self) -> Floats:
        return np.log(np.maximum(self.counts.totals, 1))  # `logits` rules out the empty classes


@dataclass(frozen=True, eq=False)
class MultinomialText(TextModel):
    """Each word is drawn from its class's vocabulary: P(word) = (n + a) / (words + a V)."""

    repeats = True

    _state_keys = ("classes", "counts", "smoothing", "tokeniser")

    def _shares(self, tokens: Hashes) -> Floats:
        seen = self.counts.look_up(tokens)
        words = self.counts.sums + self.smoothing * max(len(self.counts.tokens), 1)
        shares: Floats = np.log((seen + self.smoothing) / words) * seen.any(axis=1, keepdims=True)
        return shares

    def _baseline(self) -> Floats:
        return self._log_priors()


@dataclass(frozen=True, eq=False)
class BernoulliText(TextModel):
    """Each known word is present or absent by itself: P(present) = (n + a) / (texts + 2 a)."""

    _state_keys = ("classes", "counts", "smoothing", "tokeniser")

    def _shares(self, tokens: Hashes) -> Floats:
        seen = self.counts.look_up(tokens)
        odds = (seen + self.smoothing) / (self.counts.totals - seen + self.smoothing)
        shares: Floats = np.log(odds) * seen.any(axis=1, keepdims=True)
        return shares

    def _baseline(self) -> Floats:
        present = (self.counts.seen + self.smoothing) / (self.counts.totals + 2 * self.smoothing)
        baseline: Floats = self._log_priors() + np.log1p(-present).sum(axis=0)
        return baseline


@dataclass(frozen=True, eq=False)
class TextSample(Stored):
    """The hashed tokens of one class's texts with the lowest checksums, laid end to end.

    That is a random sample which depends on neither the order nor the batches of learning.
    """

    checksums: Integers
    copies: Integers  # how often each text has been learnt
    ends: Integers
    tokens: Hashes

    _state_keys = ("checksums", "copies", "ends", "tokens")


@dataclass(frozen=True, eq=False)
class EvidenceText(TextModel):
    """Word evidence on words, word pairs, character 4-grams, shapes and length, calibrated."""

    samples: tuple[TextSample, ...] = ()
    scale: PlattScaling | None = None

    default_smoothing = 0.3

    _state_keys = ("classes", "counts", "smoothing", "tokeniser", "samples", "scale")

    def taught(self, texts: Sequence[str], labels: Integers) -> Self:
        model = super().taught(texts, labels)
        checksums = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], int)

        def resampled(label: int) -> tuple[TextSample, Floats]:
            rows = np.flatnonzero(labels == label)
            sample = self._resampled(label, texts, rows, checksums[rows])
            return sample, self._scoring().held_out(
                cut(sample.tokens, sample.ends), label, model.counts
            )

        samples, scores = zip(*map_blocks(resampled, range(len(self.classes))), strict=True)
        # As a block, where BLAS has one thread: more only hinder on matrices as small as these.
        (scale,) = map_blocks(
            partial(PlattScaling.fit, scores, copies=[each.copies for each in samples]),
            [model.counts.totals],
        )
        return replace(model, samples=samples, scale=scale)

    def _resampled(
        self, label: int, texts: Sequence[str], rows: Integers, checksums: Integers
    ) -> TextSample:
        held: dict[int, Hashes] = {}
        copies = Counter(checksums.tolist())
        if self.samples:
            sample = self.samples[label]
            copies.update(dict(zip(sample.checksums.tolist(), sample.copies.tolist(), strict=True)))
            held = dict(
                zip(sample.checksums.tolist(), cut(sample.tokens, sample.ends), strict=True)
            )
        size = max(SAMPLE_TEXTS // len(self.classes), 10)
        lowest = np.union1d(np.array(list(held), int), checksums)[:size]
        new = np.isin(checksums, [each for each in lowest.tolist() if each not in held])
        fresh = dict(zip(checksums[new].tolist(), (texts[row] for row in rows[new]), strict=True))
        for block in blocks(fresh, lambda checksum: len(fresh[checksum]), 1 << 18):
            bags = self._bags([fresh[checksum] for checksum in block])
            held.update(zip(block, bags.separated(), strict=True))
        tokens = [held[checksum] for checksum in lowest.tolist()]
        ends = np.cumsum(list(map(len, tokens)), dtype=int)
        counted = np.array([copies[checksum] for checksum in lowest.tolist()], int)
        return TextSample(lowest, counted, ends, np.concatenate([np.empty(0, np.uint64), *tokens]))

    def _tokens(self, texts: Sequence[str]) -> Iterator[tuple[int, Tokens]]:
        words = Words(texts).tokens
        yield 0, words
        yield 0, words.pairs()
        yield 1, grams([text[:GRAM_CHARACTERS] for text in texts])
        yield 2, shapes(texts)
        yield 2, lengths(texts)

    def _scoring(self) -> Scoring:
        return Scoring(FIELD_WEIGHTS, self.smoothing)

    def _sums(self, bags: DocumentTerms) -> Floats:
        return self._scale().slopes * self._scoring().scores(bags, self.counts)

    def _shares(self, tokens: Hashes) -> Floats:
        return self._scale().slopes * self._scoring().shares(tokens, self.counts)

    def _baseline(self) -> Floats:
        return self._scale().intercepts

    def _scale(self) -> PlattScaling:
        return self.scale or PlattScaling.flat(len(self.classes))


def _prepared(text: str) -> str:
    return normalised(text[:TEXT_CHARACTERS])
