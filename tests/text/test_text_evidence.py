import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from likeliest.decisions.calibration import PlattScaling
from likeliest.text.bags import Counts, DocumentTerms
from likeliest.text.evidence import Scoring
from likeliest.text.tokens import Words, grams, normalized

SCORING = Scoring({"words": 0.7}, strength=0.05)
TEXTS = ["a b c", "a a d", "b e", "c e f", "f f a", "g", "b g h"]


def spelt(tokens):
    return [(text, tokens.spell(index)) for index, text in enumerate(tokens.texts)]


def bags(texts):
    return DocumentTerms.of([(0, Words(texts).tokens)], len(texts))


@given(st.lists(st.text("abÉéЖж_19 .\n\0—", max_size=40), max_size=5))
def test_words_are_those_of_a_regular_expression(texts):
    tokens = Words(texts).tokens
    expected = [(i, w) for i, text in enumerate(texts) for w in re.findall(r"\w+", text.lower())]
    assert spelt(tokens) == expected
    words = [word for _, word in expected]
    assert len({*zip(words, tokens.hashes, strict=True)}) == len({*words}) == len({*tokens.hashes})


def test_long_words_differ_by_any_byte():
    words = ["x" * before + "y" + "x" * (47 - before) for before in range(48)]
    words += ["x" * length for length in range(1, 49)]
    assert len(bags([" ".join(words)]).keys) == len(words)


def test_scripts_without_spaces_give_character_pairs():
    assert spelt(Words(["iPhone手机", "です"]).tokens.pairs()) == [
        (0, "iphone 手"),
        (0, "手 机"),
        (1, "で す"),
    ]


def test_marks_stay_in_their_word_and_disguises_go():
    words = Words([normalized("हिन्दी cafe\u0301 \uff26r\u200bee £5")]).tokens
    assert [word for _, word in spelt(words)] == ["हिन्दी", "café", "free", "£", "5"]


def test_hashes_follow_the_definition_of_tokeniser_1():
    def scrambled(value):
        value = value * 0x9E3779B97F4A7C15 % 2**64
        return (value ^ value >> 29) * 0x9E3779B97F4A7C15 % 2**64

    assert Words(["Cash"]).tokens.hashes[0] == scrambled(int.from_bytes(b"cash", "little"))
    front, back = ord(" ") << 21 | ord("é"), ord("t") << 21 | ord(" ")
    assert grams(["Ét"]).hashes.tolist() == [(scrambled(front) + back) % 2**64]


@pytest.mark.parametrize(("classes", "pooling"), [(2, 0), (3, 0), (3, 15)])
def test_scores_follow_the_formula(classes, pooling):
    labels = np.arange(len(TEXTS)) % classes
    holding = Counter((w, c) for t, c in zip(TEXTS, labels, strict=True) for w in set(t.split()))

    def log_odds(word, label):
        inside, texts = holding[word, label], sum(word in text for text in TEXTS)
        rate, rest = inside / sum(labels == label), (texts - inside) / sum(labels != label)
        rate += pooling / (pooling + len(TEXTS)) * (rest - rate)
        p = (0.05 * 0.5 + texts * rate / (rate + rest)) / (0.05 + texts)
        return math.log(p / (1 - p))

    scoring = replace(SCORING, pooling=pooling)
    scores = scoring.scores(bags(["a e e h unseen"]), bags(TEXTS).counted(labels, classes))
    for label in range(classes == 2, classes):
        w = np.array([log_odds(word, label) for word in "aeh"])
        assert scores[0, label] == pytest.approx(0.7 * sum(w * abs(w)) / (sum(abs(w)) + 5 + 0.25))


@pytest.mark.parametrize(("classes", "pooling"), [(2, 0), (3, 0), (3, 15)])
def test_held_out_scores_equal_learning_without_the_text(classes, pooling):
    scoring = replace(SCORING, pooling=pooling)
    labels, every = np.arange(len(TEXTS)) % classes, bags(TEXTS)
    for row, tokens in enumerate(every.separated()):
        others = every.counted(np.where(np.arange(len(TEXTS)) == row, -1, labels), classes)
        held_out = scoring.held_out([tokens], labels[row], every.counted(labels, classes))
        assert held_out == pytest.approx(scoring.scores(bags([TEXTS[row]]), others))


def test_counts_of_parts_add_up_to_those_of_the_whole():
    labels = np.arange(len(TEXTS)) % 3
    parts = [bags(TEXTS[rows]).counted(labels[rows], 3) for rows in np.s_[:2, 2:3, 3:]]
    whole, merged = bags(TEXTS).counted(labels, 3), Counts.merged(parts)
    np.testing.assert_equal(vars(merged), vars(whole))


def test_the_scale_is_a_logistic_regression_on_the_whole_population():
    random = np.random.default_rng(0)
    samples = [random.normal(mean, size=500) for mean in (-1, 1)]
    totals = np.array([900_000, 100_000])
    scale = PlattScaling.fit([np.column_stack([0 * each, each]) for each in samples], totals)
    peer = LogisticRegression(C=1e9, tol=1e-10).fit(
        np.concatenate(samples)[:, None], np.repeat([0, 1], 500), np.repeat(totals / 500, 500)
    )
    assert scale.slopes[1] == pytest.approx(peer.coef_[0, 0], rel=1e-3)
    assert np.diff(scale.intercepts) == pytest.approx(peer.intercept_, rel=1e-3)


@pytest.mark.parametrize("bits", [48, 14])  # spread as hashes are, or all in one corner
def test_many_tokens_are_found_in_their_rows(bits):
    wanted = np.random.default_rng(0).integers(1 << bits, size=20_000, dtype=np.uint64)
    held = np.unique(wanted[:5000])
    rows = {token: row for row, token in enumerate(held.tolist())}
    wanted[-2:] = 0, (1 << 48) - 1
    found = Counts(held, np.ones((len(held), 2)), np.ones(2)).rows_of(wanted)
    assert found.tolist() == [rows.get(token, len(held)) for token in wanted.tolist()]
