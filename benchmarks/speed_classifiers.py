"""Classifiers, beside scikit-learn's and CatBoost."""

from functools import partial

import numpy as np
from accuracy_catboost import CatBoost, large_tables, with_categories
from scipy import sparse
from sklearn import naive_bayes
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from timing import Race

import likeliest as lk

PLAIN, ADD_ONE = {"smoothing": 0, "calibrate": False}, {"smoothing": 1, "calibrate": False}
same = partial(np.allclose, atol=1e-9)


def fit_and_predict(name, ours, peer, x, y, musts):
    few = x[:1000]

    def agree(a, b):
        return same(a.predict_proba(few), b.predict_proba(few))

    yield Race(
        f"{name}: fit",
        "scikit-learn",
        partial(ours.fit, x, y),
        partial(peer.fit, x, y),
        agree,
        musts[0],
    )
    ours.fit(x, y), peer.fit(x, y)
    for what, rows, must in zip(("predict_proba", "one row"), (x, x[:1]), musts[1:], strict=False):
        calls = partial(ours.predict_proba, rows), partial(peer.predict_proba, rows)
        yield Race(f"{name}: {what}", "scikit-learn", *calls, same, must)


def beside_pomegranate(ours, x, y):
    """It is given single precision, in which it is fastest."""
    import torch
    from pomegranate import bayes_classifier, distributions

    rows, labels = torch.from_numpy(x.astype(np.float32)), torch.from_numpy(y)

    def fit():
        normals = [distributions.Normal() for _ in range(y.max() + 1)]
        return bayes_classifier.BayesClassifier(normals).fit(rows, labels)

    def agree(ours, theirs):
        return np.allclose(ours, theirs.numpy(), atol=1e-3)

    def predict_alike(ours, theirs):
        return agree(ours.predict_proba(x[:1000]), theirs.predict_proba(rows[:1000]))

    work = "QDA, 500,000 x 32"
    yield Race(f"{work}: fit", "pomegranate", partial(ours.fit, x, y), fit, predict_alike, 2)
    calls = partial(ours.fit(x, y).predict_proba, x), partial(fit().predict_proba, rows)
    yield Race(f"{work}: predict_proba", "pomegranate", *calls, agree, 2)


def raw_tables():
    for name, (x, y) in large_tables().items():

        def loss(model, x, y=y):
            test = np.arange(len(y)) % 5 == 0
            return log_loss(y[test], model.fit(x[~test], y[~test]).predict_proba(x[test]))

        yield Race(
            f"default BayesClassifier, {name}: fit and predict",
            "gradient boosting",
            partial(loss, lk.BayesClassifier(), x),
            partial(loss, HistGradientBoostingClassifier(random_state=0), with_categories(x)),
            lambda ours, theirs: ours < 1.05 * theirs,
            0.5,
        )
        x, y, row = x[:3000], y[:3000], x[3000:3001]
        yield Race(
            f"default BayesClassifier, 3,000 {name}: one row",
            "CatBoost",
            partial(lk.BayesClassifier().fit(x, y).predict_proba, row),
            partial(CatBoost().fit(x, y).model.predict_proba, row),
            lambda ours, theirs: np.abs(ours - theirs).max() < 0.5,
        )


def races():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=1_000_000)
    x = rng.normal(size=(1_000_000, 50)) + y[:, None] / 8
    ours, peer = lk.NaiveBayes("normal", **PLAIN), naive_bayes.GaussianNB(var_smoothing=0)
    yield from fit_and_predict("Gaussian naive Bayes, 1,000,000 x 50", ours, peer, x, y, (8, 12, 5))

    x, ours = x[:500_000, :32].copy(), lk.BayesClassifier("multivariate_normal", **PLAIN)
    yield from fit_and_predict(
        "QDA, 500,000 x 32", ours, QuadraticDiscriminantAnalysis(), x, y[:500_000], (10, 4)
    )
    yield from beside_pomegranate(ours, x, y[:500_000])

    x, ours = (
        (rng.integers(8, size=(1_000_000, 20)) + y[:, None]) % 10,
        lk.NaiveBayes("categorical", **ADD_ONE),
    )
    yield from fit_and_predict(
        "categorical naive Bayes, 1,000,000 x 20", ours, naive_bayes.CategoricalNB(), x, y, (15, 6)
    )

    words = (200_000 * rng.random((400_000, 40)) ** 3).astype(np.int32)
    x = sparse.csr_matrix(
        (np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 40)), (400_000, 200_000)
    )
    x.sum_duplicates()
    ours, y = lk.NaiveBayes("multinomial", **ADD_ONE), rng.integers(20, size=400_000)
    yield from fit_and_predict(
        "multinomial naive Bayes, sparse 400,000 x 200,000",
        ours,
        naive_bayes.MultinomialNB(),
        x,
        y,
        (2, 2),
    )

    yield from raw_tables()

    x, y = make_classification(400_000, 20, n_informative=10, random_state=0)

    def accuracy(model):
        return model.fit(x[::2], y[::2]).score(x[1::2], y[1::2])

    yield Race(
        "default BayesClassifier, 200,000 x 20: fit and predict",
        "gradient boosting",
        partial(accuracy, lk.BayesClassifier()),
        partial(accuracy, HistGradientBoostingClassifier()),
        lambda ours, theirs: ours > theirs - 0.01,
    )
