import csv
import hashlib
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, MultinomialNB

import likeliest as lk
from likeliest.text import bags, models

METHODS = ["evidence", "multinomial", "bernoulli"]


def topics(rows, classes=3, seed=0):
    """Texts whose classes overlap, so that probabilities are far from 0 and 1."""
    random = np.random.default_rng(seed)
    labels = random.choice(classes, rows, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    words = random.normal(labels[:, None] * 10, 20, (rows, 8)).astype(int) + 200
    return [" ".join(f"w{word}" for word in row) for row in words], labels


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("method", "peer"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)]
)
def test_textbook_models_equal_scikit_learns(method, peer, classes):
    texts, labels = topics(200, classes)
    new = [*topics(50, classes, seed=1)[0], "", "unseen W200 w200"]
    words = CountVectorizer(token_pattern=r"\w+").fit(texts)
    expected = peer(alpha=0.5).fit(words.transform(texts), labels)
    model = lk.TextClassifier(method, smoothing=0.5).fit(texts, labels)
    np.testing.assert_allclose(
        model.predict_proba(new), expected.predict_proba(words.transform(new)), rtol=1e-9
    )


@pytest.mark.parametrize("method", METHODS)
def test_partial_fits_in_any_order_equal_one_fit(method, monkeypatch):
    monkeypatch.setattr(models, "SAMPLE_TEXTS", 90)
    texts, labels = topics(300)
    pieces = lk.TextClassifier(method)
    for rows in np.array_split(np.argsort(labels), 7):
        pieces.partial_fit([texts[row] for row in rows], labels[rows], classes=[0, 1, 2])
        assert pieces.predict_proba(texts[:1])[0, labels[rows].max() + 1 :].sum() == 0
    whole = lk.TextClassifier(method).fit(texts, labels)
    np.testing.assert_allclose(pieces.predict_proba(texts), whole.predict_proba(texts))


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_come_true_as_often_as_they_say(classes):
    model = lk.TextClassifier().fit(*topics(3000, classes))
    texts, labels = topics(6000, classes, seed=1)
    proba, happened = model.predict_proba(texts), labels[:, None] == np.arange(classes)
    for fifth in np.array_split(np.argsort(proba, axis=None), 5):
        assert happened.flat[fifth].mean() == pytest.approx(proba.flat[fifth].mean(), abs=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_chinese_characters_matters(method):
    model = lk.TextClassifier(method).fit(
        ["我要牛奶", "喝牛奶吧", "我要奶牛", "养奶牛吧"] * 3, list("aabb") * 3
    )
    assert model.predict(["牛奶很好", "奶牛很好"]).tolist() == ["a", "b"]


@pytest.mark.parametrize("method", METHODS)
def test_clues_add_up_to_the_log_odds(method):
    model = lk.TextClassifier(method).fit(*topics(300, 2))
    texts = [
        "w225 w230 w230 w221 w222 w223 w224 w219 w218",
        "w228 w215 w231 w232 w233 w234 w216 w217",
    ]
    odds = np.diff(model.predict_log_proba(texts))[:, 0]
    assert odds.min() > 0
    rest = odds - [sum(clue.weight for clue in clues) for clues in model.explain(texts, top=None)]
    assert rest[0] == pytest.approx(rest[1])


def test_every_kind_of_column_gives_the_same_answer():
    texts, labels = topics(60)
    expected = lk.TextClassifier().fit(["", *texts[1:]], labels).predict_proba(["", *texts[1:]])
    gapped = [None, *texts[1:]]
    for column in (
        np.array(["", *texts[1:]]),
        pd.Series(gapped, index=range(60, 0, -1)),
        pd.Series(gapped, dtype="string"),
        pd.Series(gapped, dtype="category"),
        pl.Series(gapped),
        pl.DataFrame({"text": gapped}),
    ):
        model = lk.TextClassifier().fit(column, pl.Series(labels))
        np.testing.assert_array_equal(model.predict_proba(column), expected)


@given(
    st.lists(st.text(st.characters(), max_size=30), min_size=2, max_size=6),
    st.sampled_from(METHODS),
)
def test_any_text_gets_probabilities_that_do_not_depend_on_its_neighbours(texts, method):
    model = lk.TextClassifier(method).fit(texts, np.arange(len(texts)) % 2)
    proba = model.predict_proba(texts)
    assert proba.sum(axis=1) == pytest.approx(1)
    assert model.predict_proba(texts[-1:])[0] == pytest.approx(proba[-1])
    assert len(model.explain(texts)) == len(texts)


def test_it_works_in_a_search_and_keeps_no_text():
    texts, labels = topics(200)
    texts = [f"confidential {text}" for text in texts]
    search = GridSearchCV(lk.TextClassifier(), {"method": METHODS}, cv=2, error_score="raise")
    saved = pickle.dumps(search.fit(texts, labels).best_estimator_)
    assert b"confid" not in saved
    np.testing.assert_array_equal(pickle.loads(saved).predict(texts), search.predict(texts))
    assert search.predict_proba([]).shape == (0, 3)


@pytest.mark.parametrize(
    ("options", "texts", "labels", "cause"),
    [
        ({}, "ab", [0, 1], r"write \[text\]"),
        ({}, ["a", 3], [0, 1], "Text 1 is of type int"),
        ({}, ["a", "b"], [0, 1, 1], "2 texts and 3 labels"),
        ({}, ["a", "b"], [0, 0], "needs 2 to"),
        ({}, ["a", "b"], ["x", None], "Label 1 is missing"),
        ({}, ["a", "b"], [0.5, 1.5], "continuous"),
        ({"method": "bernouli"}, ["a", "b"], [0, 1], "Did you mean 'bernoulli'"),
        ({"smoothing": 0}, ["a", "b"], [0, 1], "above 0"),
    ],
)
def test_bad_input_is_named(options, texts, labels, cause):
    model = lk.TextClassifier(**options)
    with pytest.raises(ValueError, match=cause):
        model.fit(texts, labels)
    with pytest.raises(NotFittedError):
        model.predict(["a"])


def test_it_ranks_real_sms_better_than_bernoulli_naive_bayes(shared):
    with (shared / "mail" / "sms.csv").open(encoding="utf-8", newline="") as file:
        rows = {row["text"]: row["label"] for row in reversed(list(csv.DictReader(file)))}
    train, test = (
        [text for text in rows if hashlib.sha256(text.encode()).digest()[0] % 2 == odd]
        for odd in (0, 1)
    )
    model = lk.TextClassifier().fit(train, [rows[text] for text in train])
    area = roc_auc_score([rows[text] for text in test], model.predict_proba(test)[:, 1])
    peers = json.loads((shared / "mail" / "baselines.json").read_text())["corpora"]["sms"]
    assert 100 * (1 - area) < peers["results"]["BernoulliNB"]["one_minus_auc_pct"]


def test_repeated_texts_give_their_frequencies():
    texts = ["yes please"] * 1000 + ["no thanks"] * 1000
    labels = [1] * 900 + [0] * 100 + [1] * 100 + [0] * 900
    proba = lk.TextClassifier().fit(texts, labels).predict_proba(["yes please", "no thanks"])
    assert proba[:, 1] == pytest.approx([0.9, 0.1], abs=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_weights_equal_repeated_texts(method):
    texts, labels = topics(90)
    weights = np.arange(90) % 4
    weighted = lk.TextClassifier(method).fit(texts, labels, weights)
    repeated = lk.TextClassifier(method).fit(np.repeat(texts, weights), labels.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(texts), repeated.predict_proba(texts))


def test_copies_of_texts_with_random_classes_do_not_predict_each_other():
    texts, _ = topics(400)
    labels = np.random.default_rng(5).integers(2, size=400)
    model = lk.TextClassifier().fit(texts, labels, np.linspace(2, 30, 400))
    assert np.abs(model.predict_proba(topics(200, seed=1)[0]) - 0.5).mean() < 0.08


@pytest.mark.parametrize("method", METHODS)
def test_merged_classifiers_equal_one_fit_even_with_other_classes(method):
    texts, labels = topics(200)
    texts, first = np.array(texts), (labels == 0) | ((labels == 1) & (np.arange(200) < 100))
    one, other = (lk.TextClassifier(method).fit(texts[it], labels[it]) for it in (first, ~first))
    whole = lk.TextClassifier(method).fit(texts, labels)
    np.testing.assert_allclose(one.merge(other).predict_proba(texts), whole.predict_proba(texts))


@pytest.mark.parametrize("method", METHODS)
def test_other_priors_follow_bayes_rule(method):
    texts, labels = topics(200, 2)
    model = lk.TextClassifier(method).fit(texts, labels)
    odds = np.exp(model.log_likelihood_ratio(texts)) * 0.9 / 0.1
    changed = model.with_priors({0: 0.9, 1: 0.1})
    np.testing.assert_allclose(changed.predict_proba(texts)[:, 0], odds / (1 + odds))


@pytest.mark.parametrize("method", METHODS)
def test_sparse_counts_give_the_answers_of_dense_ones(method, monkeypatch, tmp_path):
    texts, labels = topics(200, classes=5)
    texts, weights, low = np.array(texts), 1 + np.arange(200) % 3 / 2, labels < 2
    dense = lk.TextClassifier(method).fit(texts, labels, weights)
    monkeypatch.setattr(bags, "_MOST_DENSE", 2)
    one, other = (
        lk.TextClassifier(method).fit(texts[i], labels[i], weights[i]) for i in (low, ~low)
    )
    lk.save(one.merge(other), tmp_path / "sparse.model")
    sparse = lk.load(tmp_path / "sparse.model")
    np.testing.assert_allclose(sparse.predict_proba(texts), dense.predict_proba(texts))
    assert sparse.explain(texts[:1])[0][0].seen == dense.explain(texts[:1])[0][0].seen


def test_a_model_grows_with_its_texts_and_not_with_tokens_times_classes(tmp_path):
    texts, sizes = topics(1000)[0], []
    for classes in (20, 200):
        lk.save(lk.TextClassifier().fit(texts, np.arange(1000) % classes), tmp_path / "text.model")
        sizes.append((tmp_path / "text.model").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]


def test_common_words_do_not_drown_the_keywords_of_small_classes():
    random, labels = np.random.default_rng(0), np.arange(1000) // 10
    common = (5000 ** random.random((1000, 15))).astype(int)  # by Zipf's law
    own = 5000 + 10 * labels[:, None] + random.integers(10, size=(1000, 5))
    words = np.array(["".join(random.choice(list("abcdefghijklmnop"), 5)) for _ in range(6000)])
    texts = np.array([" ".join(row) for row in words[np.hstack([common, own])]])
    ours, textbook = (
        lk.TextClassifier(method).fit(texts[::2], labels[::2]).score(texts[1::2], labels[1::2])
        for method in ("evidence", "multinomial")
    )
    assert ours > textbook - 0.02


def test_a_short_text_about_no_class_stays_near_the_priors():
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("abcdefghiklmno"), 6)) for _ in range(6000)])

    def filler(size):
        return words[np.exp(random.uniform(0, np.log(5000), size)).astype(int)]

    labels = np.arange(300) % 20
    own = words[5000 + 50 * labels[:, None] + random.integers(50, size=(300, 6))]
    model = lk.TextClassifier().fit([" ".join([*it, *filler(14)]) for it in own], labels)
    top = model.predict_proba([" ".join(filler(4)) for _ in range(300)]).max(axis=1)
    assert np.mean(top > 0.9) < 0.02
    assert model.predict_proba([""])[0] == pytest.approx(0.05)


def test_a_saved_model_keeps_the_constants_of_its_score(tmp_path, monkeypatch):
    texts, labels = topics(60)
    expected = (model := lk.TextClassifier().fit(texts, labels)).predict_proba(texts)
    lk.save(model, tmp_path / "text.model")
    monkeypatch.setitem(models.FIELD_WEIGHTS, "words", 9.0)
    np.testing.assert_array_equal(lk.load(tmp_path / "text.model").predict_proba(texts), expected)
