"""Classifiers of plain text as immutable values: word evidence, and the two textbook models."""

import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from likeliest._data.columns import positions, union
from likeliest._numerics.arrays import Floats, Integers, Mask, ones_unless, rows_at
from likeliest._numerics.caching import cached
from likeliest._numerics.runner import map_blocks
from likeliest._stored import Stored
from likeliest.decisions.bayes_rule import BayesRule, Priors, class_priors
from likeliest.decisions.calibration import PlattScaling
from likeliest.text.bags import Counts, DocumentTerms, blocks, cut
from likeliest.text.event_models import linear_scores, probabilities
from likeliest.text.evidence import SAMPLE_TEXTS, Scoring, TokenContribution, top_tokens
from likeliest.text.sample import TextSample, may_enter, ranks
from likeliest.text.tokens import (
    TOKENIZER,
    Hashes,
    Tokens,
    Words,
    grams,
    lengths,
    normalized,
    shapes,
)

_MOST_CLASSES = 1000
FIELD_WEIGHTS = {"words": 1.0, "characters": 1.0, "shape": 0.5}

# Many classes get an intercept each only if there are this many texts a class to fit it to.
_FEW_CLASSES, _TEXTS_FOR_INTERCEPT = 50, 30


@dataclass(frozen=True, eq=False)
class TextModel(Stored, BayesRule[Sequence[str]]):
    """Counts of hashed tokens by class. Labels are positions in `classes`."""

    classes: NDArray[Any]
    counts: Counts
    smoothing: float
    given_priors: Priors = None
    tokenizer: int = TOKENIZER
    max_characters: int = 1 << 20

    default_smoothing: ClassVar[float] = 1.0
    repeats: ClassVar[bool] = False  # whether a token may count more than once in a text

    _state_keys = ("classes", "counts", "smoothing", "given_priors", "tokenizer", "max_characters")

    @classmethod
    def empty(cls, classes: NDArray[Any], smoothing: float | None = None) -> Self:
        """A model that has seen nothing."""
        if not 2 <= len(classes) <= _MOST_CLASSES:
            raise ValueError(
                f"A text classifier needs 2 to {_MOST_CLASSES:,} classes, and the labels hold "
                f"{len(classes):,}. With `partial_fit`, name them all in `classes`."
            )
        return cls(classes, Counts.none(len(classes)), smoothing or cls.default_smoothing)

    def counted(self, texts: Sequence[str], labels: Integers, weights: Floats | None) -> Self:
        """The model with these texts in its counts, but not in any calibration."""
        return self._counted(texts, labels, weights, np.zeros(len(texts), bool))[0]

    def _counted(
        self, texts: Sequence[str], labels: Integers, weights: Floats | None, wanted: Mask
    ) -> tuple[Self, dict[int, Hashes]]:
        """The same, and the tokens of the `wanted` texts by row."""

        def read(span: slice) -> tuple[DocumentTerms, list[Hashes]]:
            terms = self._terms(texts[span])
            return terms, terms.only(wanted[span]).separated()

        counts, tokens = self.counts, []
        # In rounds, so that memory grows with the vocabulary and not with the text.
        for spans in blocks(self._spans(texts), lambda _: 1, 32):
            parts, kept = zip(*map_blocks(read, spans), strict=True)
            rows = slice(spans[0].start, spans[-1].stop)
            new = Counts.of(parts, labels[rows], len(self.classes), rows_at(weights, rows))
            counts = Counts.merged([counts, new])
            tokens += [each for part in kept for each in part]
        by_row = dict(zip(np.flatnonzero(wanted).tolist(), tokens, strict=True))
        return replace(self, counts=counts), by_row

    def updated(self, texts: Sequence[str], labels: Integers, weights: Floats | None) -> Self:
        """The model that has also learned these texts."""
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights).tolist()
            if not kept and not self.counts.totals.any():
                raise ValueError("The weights of the texts are all zero.")
            texts, labels, weights = [texts[row] for row in kept], labels[kept], weights[kept]
        return self._updated(texts, labels, weights)

    def _updated(self, texts: Sequence[str], labels: Integers, weights: Floats | None) -> Self:
        return self.counted(texts, labels, weights)

    def merged(self, other: Self) -> Self:
        classes = union(self.classes, other.classes)
        parts = [it.counts.reordered(positions(classes, it.classes)[:-1]) for it in (self, other)]
        merged = replace(self, classes=classes, counts=Counts.merged(parts))
        return merged.with_priors(self.given_priors)

    @property
    def priors(self) -> Floats:
        return class_priors(self.given_priors, self.classes, self.counts.totals)

    def with_priors(self, priors: Priors) -> Self:
        class_priors(priors, self.classes, np.ones(len(self.classes)))  # which refuses bad ones
        return replace(self, given_priors=priors)

    def map_joint(
        self, rows: Sequence[str], finish: Callable[[Floats], NDArray[Any]]
    ) -> NDArray[Any]:
        # A class of which no text has been learned is impossible.
        with np.errstate(divide="ignore"):
            log_priors = np.log(self.priors * (self.counts.totals > 0))
        if log_priors.max() == -np.inf:
            raise ValueError("No text has been learned of any class whose prior is above 0.")
        return self._map(rows, lambda terms: finish((self._log_likelihoods(terms) + log_priors).T))

    def top_tokens(
        self, text: str, top: int | None, of: int, against: int
    ) -> list[TokenContribution]:
        """The tokens that did most to set one class apart from another."""
        found = list(self._tokens(self._prepared([text])))
        tokens, runs = DocumentTerms.of(found, 1, self.repeats).distinct()
        shares = self._shares(tokens)
        weights = runs * (shares[:, of] - shares[:, against])
        return top_tokens(found, list(FIELD_WEIGHTS), tokens, weights, self.counts, top)

    @abstractmethod
    def _log_likelihoods(self, terms: DocumentTerms) -> Floats:
        """log p(text | class) as [text, class], but for a constant in each row."""

    @abstractmethod
    def _shares(self, tokens: Hashes) -> Floats:
        """What each token of one text adds to those, as [token, class]."""

    def _tokens(self, texts: Sequence[str]) -> Iterator[tuple[int, Tokens]]:
        words = Words(texts)
        yield 0, words.tokens
        yield 0, words.tokens.pairs(among=words.alone)

    def _prepared(self, texts: Sequence[str]) -> list[str]:
        return [normalized(text[: self.max_characters]) for text in texts]

    def _terms(self, texts: Sequence[str]) -> DocumentTerms:
        return DocumentTerms.of(self._tokens(self._prepared(texts)), len(texts), self.repeats)

    def _map(
        self, texts: Sequence[str], function: Callable[[DocumentTerms], NDArray[Any]]
    ) -> NDArray[Any]:
        spans = self._spans(texts) or [slice(0, 0)]
        return np.concatenate(map_blocks(lambda rows: function(self._terms(texts[rows])), spans))

    def _spans(self, texts: Sequence[str]) -> list[slice]:
        if self.tokenizer != TOKENIZER:
            raise ValueError("This model has the tokenizer of a later release. Upgrade likeliest.")
        # Scoring takes memory for each text and class, so many classes get smaller blocks.
        most = min(1 << 12, (1 << 19) // len(self.classes))
        ends = np.cumsum([0, *map(len, blocks(texts, len, 1 << 18, most))]).tolist()
        return list(map(slice, ends, ends[1:]))


class NaiveBayesText(TextModel):
    """A textbook event model on words. A word that has never been seen is ignored."""

    form: ClassVar[str]

    def _log_likelihoods(self, terms: DocumentTerms) -> Floats:
        tokens, runs = terms.distinct()
        return np.asarray(terms.add_up(self._shares(tokens), runs, fields=1)[0] + self._tables[1])

    def _shares(self, tokens: Hashes) -> Floats:
        return self._tables[0].take(self.counts.rows_of(tokens), axis=0)

    @cached
    def _tables(self) -> tuple[Floats, Floats | float]:
        """What each word adds, with a last row of zeros, and the score of a text of no words."""
        counts = self.counts
        seen = counts.look_up(counts.tokens).T
        probs = probabilities(self.form, seen, counts.totals[:, None], self.smoothing)
        score, _ = linear_scores(self.form, probs, self.smoothing)
        empty = 0.0 if score.all_absent is None else score.all_absent
        return np.pad(score.slopes, ((0, 1), (0, 0))), empty


class MultinomialText(NaiveBayesText):
    """Each word is drawn from its class's vocabulary."""

    form = "multinomial"
    repeats = True


class BernoulliText(NaiveBayesText):
    """Each known word is present or absent by itself."""

    form = "bernoulli"


@dataclass(frozen=True, eq=False)
class EvidenceText(TextModel):
    """Word evidence on words, word pairs, character 4-grams, shapes and length, calibrated."""

    field_weights: dict[str, float] = field(default_factory=FIELD_WEIGHTS.copy)
    damping: float = Scoring.damping
    novelty: float = Scoring.novelty
    pooling: float = 5.0  # texts for each class, if there are more than two
    gram_characters: int = 200  # longer texts have words enough
    sample: TextSample = field(default_factory=TextSample.empty)
    scale: PlattScaling | None = None
    short_text: float = 0.0  # the number of tokens below which the calibration is trusted less

    default_smoothing = 0.3

    _state_keys = (  # type: ignore[assignment]
        *TextModel._state_keys,
        *("field_weights", "damping", "novelty", "pooling", "gram_characters"),
        *("sample", "scale", "short_text"),
    )

    def scores(self, texts: Sequence[str]) -> Floats:
        """The evidence for each class before calibration, as [text, class]. A blank has none."""
        return self._map(
            texts,
            lambda terms: self._scoring.scores(terms, self.counts) * (_sizes(terms) > 0)[:, None],
        )

    def _updated(self, texts: Sequence[str], labels: Integers, weights: Floats | None) -> Self:
        checksums = np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], int)
        copies = ones_unless(weights, len(texts))
        wanted = may_enter(labels, checksums, self._sample_size)
        model, tokens = self._counted(texts, labels, weights, wanted)
        return model._calibrated(
            self.sample.updated(labels, checksums, copies, tokens, self._sample_size)
        )

    def merged(self, other: Self) -> Self:
        model = super().merged(other)
        ours, theirs = (
            each.sample.relabeled(positions(each.classes, model.classes)) for each in (self, other)
        )
        return model._calibrated(ours.merged(theirs, model._sample_size))

    def _calibrated(self, sample: TextSample) -> Self:
        """The model with its scale fitted to the leave-one-out scores of a sample."""
        totals, classes = self.counts.totals, len(self.classes)
        intercepts = bool(classes <= _FEW_CLASSES or totals.sum() >= _TEXTS_FOR_INTERCEPT * classes)
        # Two texts a class are plenty to fit one slope.
        used = np.flatnonzero(intercepts | (ranks(sample.labels) < 2))
        labels, copies, texts = sample.labels[used], sample.copies[used], sample.texts
        removed = _held_out_copies(copies, totals.sum())
        scores = np.empty((len(used), classes))

        def score(rows: Integers) -> None:
            own = int(labels[rows[0]]) if classes == 2 else labels[rows]
            chosen = [texts[place] for place in used[rows]]
            scores[rows] = self._scoring.held_out(chosen, own, self.counts, removed[rows[0]])

        # Texts are scored together if the same is taken from the counts for each.
        kinds = np.where(labels, removed, -removed) if classes == 2 else removed
        map_blocks(score, [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)])

        ends = np.bincount(labels, minlength=classes).cumsum()
        # As a block, where BLAS has one thread: more only hinder on matrices as small as these.
        (scale,) = map_blocks(
            lambda _: PlattScaling.fit(cut(scores, ends), totals, cut(copies, ends), intercepts),
            [None],
        )
        each = copies * totals[labels] / np.bincount(labels, copies)[labels]
        sizes = np.diff(sample.ends, prepend=0)[used] - 1
        short = np.quantile(sizes, 0.25, method="inverted_cdf", weights=each)
        return replace(self, sample=sample, scale=scale, short_text=float(short))

    def _log_likelihoods(self, terms: DocumentTerms) -> Floats:
        totals = self.counts.totals
        logits = self._scale.logits(self._scoring.scores(terms, self.counts))
        logits -= np.log(np.where(totals > 0, totals, 1))  # the scale includes the class shares
        return logits * self._trust(_sizes(terms))[:, None]

    def _shares(self, tokens: Hashes) -> Floats:
        slopes = self._scale.slopes * self._trust(np.array(len(tokens) - 1))
        return slopes * self._scoring.shares(tokens, self.counts)

    def _trust(self, sizes: Integers) -> Floats:
        """A score is a mean over tokens, whose noise grows as the root of their number falls.

        The scale was fitted to texts of the usual length, so shorter ones stay nearer the priors.
        """
        if not self.short_text:
            return np.ones(sizes.shape)
        return np.sqrt(np.minimum(sizes / self.short_text, 1))

    def _tokens(self, texts: Sequence[str]) -> Iterator[tuple[int, Tokens]]:
        words = Words(texts).tokens
        yield 0, words
        yield 0, words.pairs()
        yield 1, grams([text[: self.gram_characters] for text in texts])
        yield 2, shapes(texts)
        yield 2, lengths(texts)

    @property
    def _scoring(self) -> Scoring:
        pooling = self.pooling * len(self.classes) if len(self.classes) > 2 else 0.0
        return Scoring(self.field_weights, self.smoothing, self.damping, self.novelty, pooling)

    @property
    def _scale(self) -> PlattScaling:
        return self.scale or PlattScaling.flat(len(self.classes))

    @property
    def _sample_size(self) -> int:
        return max(SAMPLE_TEXTS // len(self.classes), 10)


METHODS: dict[str, type[TextModel]] = {
    "evidence": EvidenceText,
    "multinomial": MultinomialText,
    "bernoulli": BernoulliText,
}


def _sizes(terms: DocumentTerms) -> Integers:
    """The number of tokens in each text, apart from the one for its length."""
    return np.bincount(terms.texts, minlength=terms.size) - 1


def _held_out_copies(copies: Floats, total: float) -> Floats:
    """How many copies of each text to leave out when it is scored.

    All, or each would predict the others. But a text that is a good share of all texts will come
    again, and loses one. Rounding up to four significant bits lets texts be scored in few batches.
    """
    fraction, exponent = np.frexp(np.where(copies >= max(10, total / 50), 1, copies))
    return np.asarray(np.ldexp(np.ceil(16 * fraction) / 16, exponent))
