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
    """The name, texts and labels of each corpus."""
    yield "5,171 SMS", *sms()[:2]
    messages, labels = corpus()
    bodies = np.array([read_content(canonicalize(each)).body for each in messages], object)
    yield "6,046 mail bodies", bodies, labels
    found = [re.search(rb"\n(?:List-Id|Sender): (.*)|$", each)[1] for each in messages]
    lists = [name for name, _ in Counter(filter(None, found)).most_common(12)]
    rows = [row for row, name in enumerate(found) if name in lists]
    yield "mail bodies of 12 lists", bodies[rows], np.array([lists.index(found[r]) for r in rows])


def peer():
    return make_pipeline(CountVectorizer(ngram_range=(1, 2)), MultinomialNB())


def accuracy(make, texts, labels):
    return make().fit(texts[::2], labels[::2]).score(texts[1::2], labels[1::2])


def races():
    for name, texts, labels in corpora():
        yield Race(
            f"Text, fit plus predict: {name}",
            "scikit-learn",
            partial(accuracy, lk.TextClassifier, texts, labels),
            partial(accuracy, peer, texts, labels),
            lambda ours, peers: ours > peers - 0.005,
            2,
        )
