"""Fit plus predict on raw text, beside scikit-learn's words and word pairs."""

import re
from collections import Counter
from functools import partial

import numpy as np
from accuracy_spam import corpus, sms
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from timing import Race

import likeliest as lk
from likeliest.spam.headers import canonicalize
from likeliest.spam.mime import read_content


def corpora():
    """The name, texts, labels and target ratio of each corpus."""
    yield "5,171 SMS", *sms()[:2], 2
    messages, labels = corpus()
    bodies = np.array([read_content(canonicalize(each)).body for each in messages], object)
    yield "6,046 mail bodies", bodies, labels, 2
    rows, lists = by_header(messages, b"List-Id|Sender", 12)
    yield "mail bodies of 12 lists", bodies[rows], lists, 2
    rows, senders = by_header(messages, b"From", 200)
    yield "mail bodies of 200 senders", bodies[rows], senders, 1
    yield "2,000 short texts of 200 classes", *topics(2000, 200), 1


def by_header(messages, names, classes):
    """The rows whose header has one of its commonest values, and the rank of that value."""
    found = [re.search(rb"\n(?:%b): (.*)|$" % names, each)[1] for each in messages]
    values = [value for value, _ in Counter(filter(None, found)).most_common(classes)]
    ranked = sorted((values.index(it), row) for row, it in enumerate(found) if it in values)
    return np.transpose(ranked)[::-1]


def topics(size, classes):
    """Texts of 20 made-up words: 15 by Zipf's law, and 5 of the 10 that mark the class."""
    rng = np.random.default_rng(0)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(2, 10, 20_000)])
    labels = np.arange(size) * classes // size
    marks = rng.integers(len(words), size=(classes, 10))
    own = marks[labels[:, None], rng.integers(10, size=(size, 5))]
    common = (len(words) ** rng.random((size, 15))).astype(int) - 1
    rows = words[rng.permuted(np.hstack([common, own]), axis=1)]
    return np.array([" ".join(row) for row in rows], object), labels


def peer():
    return make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB())


def accuracy(make, texts, labels):
    return make().fit(texts[::2], labels[::2]).score(texts[1::2], labels[1::2])


def races():
    for name, texts, labels, must in corpora():
        yield Race(
            f"Text, fit plus predict: {name}",
            "scikit-learn",
            partial(accuracy, lk.TextClassifier, texts, labels),
            partial(accuracy, peer, texts, labels),
            lambda ours, peers: ours > peers - 0.005,
            must,
        )
