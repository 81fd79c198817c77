"""Word evidence: the scoring that the text classifier and the spam filter share.

Naive Bayes adds the log-odds w of all tokens, as if they were independent. They are not, so a
field scores sum(w |w|) / (sum(|w|) + 5) instead: a mean in which telling tokens count most,
and which neither length nor padding with bland words moves far.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest.text.bags import FIELDS, Counts, DocumentTerms, blocks, keyed
from likeliest.text.tokens import Hashes, Tokens

DAMPING = 5.0
NOVELTY = 0.25  # further damping for each token never seen: strange text deserves doubt
SAMPLE_TEXTS = 2000  # the texts kept for calibration, shared evenly among the classes


@dataclass(frozen=True)
class TokenContribution:
    """A token, the number of texts of each class that held it, and its share of the log-odds."""

    token: str
    field: str
    weight: float
    seen: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Scoring:
    """The weight of each field by name, and the strength of the pull of rare tokens to 0.5."""

    fields: dict[str, float]
    strength: float

    def scores(self, bags: DocumentTerms, counts: Counts, without: int | None = None) -> Floats:
        """Scores as [text, class]. Each text is first taken out of the class `without`."""
        tokens, runs = bags.distinct()
        seen, totals = counts.look_up(tokens), counts.totals
        if without is not None:
            totals = totals - (np.arange(len(totals)) == without)
            seen[:, without] = np.maximum(seen[:, without] - 1, 0)
        terms = self._terms(seen, totals)
        sums = bags.add_up(terms.reshape(len(terms), 2 * terms.shape[2]), runs, len(self.fields))
        pull, mass = np.split(sums, 2, axis=2)
        shares = zip(self.fields.values(), pull / (mass + DAMPING), strict=True)
        return _every_class(np.sum([weight * share for weight, share in shares], axis=0))

    def held_out(self, texts: Sequence[Hashes], label: int, counts: Counts) -> Floats:
        """The leave-one-out scores of texts that were learnt under this label."""
        parts = blocks(texts, len, (1 << 21) // len(counts.totals))
        scores = [
            self.scores(DocumentTerms.gathered(part), counts, without=label) for part in parts
        ]
        return np.concatenate([np.empty((0, len(counts.totals))), *scores])

    def shares(self, tokens: Hashes, counts: Counts) -> Floats:
        """What each token of one text adds to its scores, as [token, class]."""
        pull, sizes = self._terms(counts.look_up(tokens), counts.totals).swapaxes(0, 1)
        fields = (tokens % FIELDS).astype(int)
        mass = np.full((FIELDS, pull.shape[1]), DAMPING)
        np.add.at(mass, fields, sizes)
        weights = np.array(list(self.fields.values()))[fields, None]
        return _every_class(weights * pull / mass[fields])

    def _terms(self, seen: NDArray[np.int32], totals: Integers) -> Floats:
        """The terms of both sums, as [token, sum, class]. Of two classes, only the second."""
        texts, every = np.einsum("tc->t", seen), totals.sum()  # `sum` is slow along short rows
        if len(totals) == 2:
            return self._weighed(seen[:, 1], texts, totals[1], every)[:, :, None]
        # Most tokens are absent from most classes, and weigh the same against each of those.
        terms = np.repeat(self._weighed(0, texts, 0, every)[:, :, None], len(totals), axis=2)
        rows, classes = np.divmod(np.flatnonzero(seen != 0), len(totals))
        terms[rows, :, classes] = self._weighed(
            seen[rows, classes], texts[rows], totals[classes], every
        )
        return terms

    def _weighed(self, inside: Real, texts: Real, size: Real, every: int) -> Floats:
        """For tokens in `inside` of a class's `size` texts, and in `texts` of `every` text."""
        rate = inside / np.maximum(size, 1)
        elsewhere = (texts - inside) / np.maximum(every - size, 1)
        # Robinson's estimate: the observed share counts for `texts`, and one half for `strength`.
        half = self.strength / 2
        trust = texts / np.maximum(rate + elsewhere, 1e-300)
        odds = np.log((half + trust * rate) / (half + trust * elsewhere))
        sizes = np.abs(odds)
        return np.stack([odds * sizes, sizes + NOVELTY * (texts == 0)], axis=1)


def strongest(
    found: Iterable[tuple[int, Tokens]],
    names: Sequence[str],
    tokens: Hashes,
    weights: Floats,
    counts: Counts,
    top: int | None,
) -> list[TokenContribution]:
    """Spell out the `top` of one text's sorted tokens, by the size of their weights."""
    if top is not None and top < 1:
        raise ValueError(f"The number of tokens to show is {top}, and must be 1 or more.")
    order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)][:top]
    spelling = {}
    for field, each in found:
        hashed = keyed(field, each) >> 16
        for index in np.flatnonzero(np.isin(hashed, tokens[order])).tolist():
            spelling[hashed[index]] = each.spell(index), names[field]
    seen = counts.look_up(tokens[order]).tolist()
    return [
        TokenContribution(*spelling[tokens[place]], float(weights[place]), tuple(row))
        for place, row in zip(order, seen, strict=True)
    ]


def _every_class(scores: Floats) -> Floats:
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
