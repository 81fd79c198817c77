"""Word evidence: the scoring that the text classifier and the spam filter share.

Naive Bayes adds the log-odds w of all tokens, as if they were independent. They are not, so a
field scores sum(w |w|) / (sum(|w|) + 5) instead: a mean in which telling tokens count most,
and which neither length nor padding with bland words moves far.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from likeliest._numerics.arrays import Floats, Integers, Real
from likeliest.text.bags import FIELDS, Counts, DocumentTerms, blocks, keyed
from likeliest.text.tokens import Hashes, Tokens

SAMPLE_TEXTS = 2000  # the texts kept for calibration, shared evenly among the classes


@dataclass(frozen=True)
class TokenContribution:
    """What one token adds to the log-odds of a text.

    Attributes
    ----------
    token : str
        The token as the text spells it.
    field : str
        The kind of token, such as "words".
    weight : float
        Its share of the log-odds.
    seen : tuple of float
        Its count in the training texts of each class.
    """

    token: str
    field: str
    weight: float
    seen: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Scoring:
    """The weight of each field by name, and the constants of the score."""

    fields: dict[str, float]
    strength: float  # the prior sample size, which draws a rare token's probability to 0.5
    damping: float = 5.0
    novelty: float = 0.25  # further damping for each token never seen
    pooling: float = 0.0  # the weight, in texts, that draws a class's rates to the others'

    def scores(self, bags: DocumentTerms, counts: Counts) -> Floats:
        """Scores as [text, class]."""
        if len(counts.totals) == 2:
            return self._of_two(bags, counts, np.zeros(2, np.int32))
        return self._of_many(bags, counts, None, 0)

    def held_out(
        self, texts: Sequence[Hashes], label: int | Integers, counts: Counts, copies: float = 1
    ) -> Floats:
        """The scores of learned texts, each as if `copies` of it had not been learned.

        Among more than two classes, each text may have its own label.
        """
        classes = len(counts.totals)
        scores, labels = np.empty((len(texts), classes)), np.broadcast_to(label, len(texts))
        for rows in blocks(range(len(texts)), lambda row: len(texts[row]), 1 << 20):
            bags = DocumentTerms.gathered([texts[row] for row in rows])
            if classes == 2:
                scores[rows] = self._of_two(bags, counts, copies * (np.arange(2) == label))
            else:
                scores[rows] = self._of_many(bags, counts, labels[rows], copies)
        return scores

    def shares(self, tokens: Hashes, counts: Counts) -> Floats:
        """What each token of one text adds to its scores, as [token, class]."""
        seen, totals = counts.look_up(tokens), counts.totals
        pull, sizes = self._terms(seen, seen.sum(axis=1, keepdims=True), totals, totals.sum())
        fields = (tokens % FIELDS).astype(int)
        mass = np.full((FIELDS, len(totals)), self.damping)
        np.add.at(mass, fields, sizes)
        shares = np.array(list(self.fields.values()))[fields, None] * pull / mass[fields]
        return np.asarray(shares * [0, 1] if len(totals) == 2 else shares)

    def _of_two(self, bags: DocumentTerms, counts: Counts, removed: Real) -> Floats:
        """The first class would score minus the second, so it is given 0."""
        tokens, runs = bags.distinct()
        seen, totals = counts.look_up(tokens), counts.totals - removed
        first, second = (np.maximum(seen[:, code] - removed[code], 0) for code in range(2))
        terms = self._terms(second, first + second, totals[1], totals.sum())
        scores = self._score(*bags.add_up(terms.T, runs, len(self.fields)).transpose(2, 0, 1))
        return np.stack([np.zeros_like(scores), scores], axis=1)

    def _of_many(
        self, bags: DocumentTerms, counts: Counts, labels: Integers | None, copies: float
    ) -> Floats:
        """Most tokens are absent from most classes, and weigh the same against each of those."""
        tokens, runs = bags.distinct()
        seen = counts.sparse[counts.rows_of(tokens)].astype(float)
        totals, every = counts.totals, counts.totals.sum() - copies
        texts, spread = np.maximum(seen.sum(axis=1) - copies, 0), np.diff(seen.indptr)
        absent, beside = self._terms(0, texts, 0, every), texts.repeat(spread)
        present = self._terms(np.minimum(seen.data, beside), beside, totals[seen.indices], every)

        matrix = bags.matrix(runs, len(self.fields))
        # A dense product is the quicker for the tokens that many classes have.
        common = 16 * spread > len(totals)
        of_common, of_rare = matrix[:, common], matrix[:, ~common]

        def added(base: Floats, cells: Floats) -> Floats:
            gains = type(seen)((cells - base.repeat(spread), seen.indices, seen.indptr), seen.shape)
            sums = of_common @ gains[common].toarray()
            sums += (of_rare @ gains[~common]).toarray(order="C")
            sums += (matrix @ base)[:, None]
            return np.asarray(sums.reshape(len(self.fields), bags.size, len(totals)))

        scores = self._score(*map(added, absent, present))
        if labels is not None:
            own = labels.take(bags.texts)
            inside = np.maximum(seen[np.arange(len(runs)).repeat(runs), own] - copies, 0)
            terms = self._terms(inside, texts.repeat(runs), totals[own] - copies, every)
            sums = bags.add_up(terms.T, 1, len(self.fields))
            scores[np.arange(bags.size), labels] = self._score(*sums.transpose(2, 0, 1))
        return scores

    def _score(self, pull: Floats, mass: Floats) -> Floats:
        """From the sums of the terms, with the fields along the first axis."""
        shares = zip(self.fields.values(), pull / (mass + self.damping), strict=True)
        return np.asarray(sum(weight * share for weight, share in shares))

    def _terms(self, inside: Real, texts: Real, size: Real, every: Real) -> Floats:
        """w |w| and |w| of tokens in `inside` of a class's `size` texts, and `texts` of `every`."""
        rate = inside / np.maximum(size, 1)
        elsewhere = (texts - inside) / np.maximum(every - size, 1)
        if self.pooling:  # a few texts that lack a common token say little against their class
            rate = rate + (elsewhere - rate) * (self.pooling / (self.pooling + every))
        # Robinson (2003): the observed share counts for `texts`, and one half for `strength`.
        half = self.strength / 2
        trust = texts / np.maximum(rate + elsewhere, 1e-300)
        odds = np.log((half + trust * rate) / (half + trust * elsewhere))
        sizes = np.abs(odds)
        return np.stack([odds * sizes, sizes + self.novelty * (texts == 0)])


def top_tokens(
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
