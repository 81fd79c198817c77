"""The default classifiers on awkward tables; and deciding, explaining, saving and loading."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from timing import ONE_READ, Race

import likeliest as lk


def table(rows, columns, classes, missing=0.0, labels=0):
    """Correlated normal columns, of which the first few are cut into text labels."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2
    x += rng.normal(0, 2 * columns**-0.5, (classes, columns))[y]
    x[rng.random(x.shape) < missing] = np.nan
    if labels:
        x = pd.DataFrame(x).add_prefix("x")
        for name in x.columns[:labels]:
            x[name] = pd.cut(x[name], [-99, -1, 0, 1, 99], labels=list("abcd"))
    return x, y


def defaults(n):
    shapes = {
        "3 columns": (n, 3, 2),
        "2,000 columns": (min(n, 5000), 2000, 2),
        "30 classes": (n, 10, 30),
        "200 classes": (max(n, 4000), 10, 200),
        "missing cells": (n, 20, 4, 0.1),
        "missing cells, 20 classes": (n, 30, 20, 0.1, 15),
        "text columns": (n, 20, 2, 0, 13),
    }
    for name, (rows, *shape) in shapes.items():
        x, y = table(2 * rows, *shape)

        def accuracy(model, x=x, y=y, rows=rows):
            return model.fit(x[:rows], y[:rows]).score(x[rows:], y[rows:])

        for ours in (lk.BayesClassifier(), lk.NaiveBayes()):
            calls = partial(accuracy, ours), partial(accuracy, HistGradientBoostingClassifier())
            work = f"{type(ours).__name__}, {name}"
            yield work, "gradient boosting", *calls, lambda ours, theirs: ours > theirs - 0.07


def afterwards(n):
    x, y = table(n, 20, 3)
    with_gaps, model = (
        table(n, 20, 3, 0.1)[0],
        lk.NaiveBayes("normal", smoothing=0, calibrate=False),
    )
    proba = model.fit(x, y).predict_proba(x)

    def accurate(proba, _):
        return np.mean(proba.argmax(axis=1) == y) > 0.7

    joint = lk.BayesClassifier("multivariate_normal", smoothing=0, calibrate=False)
    for name, ours in (("Gaussian", model), ("QDA", joint)):
        call = partial(lambda ours: ours.fit(with_gaps, y).predict_proba(with_gaps), ours)
        yield f"{name}, missing cells: fit and predict", ONE_READ, call, with_gaps.sum, accurate

    def in_batches(learner):
        for part in np.array_split(np.arange(n), 10):
            learner.partial_fit(x[part[0] : part[-1] + 1], y[part], classes=[0, 1, 2])
        return learner.predict_proba(x[:9])

    yield (
        "partial_fit, ten batches",
        "scikit-learn",
        lambda: in_batches(lk.NaiveBayes(**model.get_params())),
        lambda: in_batches(GaussianNB(var_smoothing=0)),
        np.allclose,
    )
    odds = np.abs(np.diff(np.sort(np.log(proba))[:, 1:])).ravel()
    explained = partial(model.fit(x, y).explain, x)
    yield "explain", ONE_READ, explained, x.sum, lambda ours, _: np.allclose(ours.log_odds, odds)
    loss = lk.Loss({**lk.Loss.zero_one([0, 1, 2]).losses, 3: 0.2})
    matrix = loss.matrix([0, 1, 2])
    yield (
        "decide",
        ONE_READ,
        lambda: loss.decide(proba, [0, 1, 2]).actions,
        proba.sum,
        lambda ours, _: np.array_equal(ours, (proba @ matrix.T).argmin(axis=1)),
    )
    caps = {0: n // 5, 1: n // 4, 3: n // 10}
    yield (
        "decide, with three caps",
        ONE_READ,
        lambda: loss.decide(proba, [0, 1, 2], capacity=caps).choices,
        proba.sum,
        lambda ours, _: all(np.sum(ours == action) <= cap for action, cap in caps.items()),
    )
    yield (
        "evaluate",
        "scikit-learn",
        lambda: lk.evaluate(proba, y, [0, 1, 2]).figures()["log_loss"],
        lambda: (
            log_loss(y, proba),
            confusion_matrix(y, proba.argmax(axis=1)),
            roc_auc_score(y, proba, multi_class="ovr"),
        )[0],
        np.isclose,
    )


def explaining(n):
    """The default classifier explains a tenth as many rows as it is fitted to."""
    rows = min(n, 10_000)
    for name, shape in {"numbers": (), "labels": (0, 13), "missing cells": (0.1,)}.items():
        x, y = table(rows + rows // 10, 20, 2, *shape)
        fit = partial(lk.BayesClassifier().fit, x[:rows], y[:rows])

        def adds_up(ours, model, new=x[rows:]):
            return np.allclose(ours.log_odds, np.ptp(model.predict_log_proba(new), axis=1))

        yield f"explain a tenth, {name}", "our fit", partial(fit().explain, x[rows:]), fit, adds_up


def texts(n):
    """Short texts of Zipf's words, of which each class favours a few."""
    rng = np.random.default_rng(1)
    for classes in (2, 200):
        y = rng.permutation(max(n, 10 * classes)) % classes
        words = rng.zipf(1.3, (len(y), 12)) % 30_000
        words[:, :3] = 30_000 + 5 * y[:, None] + rng.integers(5, size=(len(y), 3))
        lines = [" ".join(f"w{word:x}" for word in line) for line in words.tolist()]

        def accuracy(model, lines=lines, y=y):
            return model.fit(lines[::2], y[::2]).score(lines[1::2], y[1::2])

        for method, words in (("evidence", (1, 2)), ("multinomial", (1, 1))):
            peer = make_pipeline(CountVectorizer(ngram_range=words), MultinomialNB())
            calls = partial(accuracy, lk.TextClassifier(method)), partial(accuracy, peer)
            work = f"text by {method}, {classes} classes"
            yield work, "scikit-learn", *calls, lambda ours, theirs: ours > theirs - 0.03


def files(n):
    """Ours are written atomically and synced to the disk, and are checked when they are read."""
    x, y = table(n, 20, 3)
    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder, "ours"), Path(folder, "theirs")
        things = {
            "default classifier": lk.BayesClassifier().fit(x, y),
            "fits by group": lk.fit(x[:, 0], "normal", by=np.arange(n) // 50),
            "kernel density": lk.fit(x, "kde").distribution,
        }
        for name, thing in things.items():
            lk.save(thing, path)
            other.write_bytes(pickle.dumps(thing))

            def agree(*_, thing=thing):
                return repr(lk.load(path)) == repr(thing)

            yield f"save {name}", ONE_READ, partial(lk.save, thing, path), path.read_bytes, agree
            yield f"load {name}", ONE_READ, partial(lk.load, path), path.read_bytes, agree


def races():
    for topic in (defaults, afterwards, explaining, texts, files):
        for size, n in {"small": 1000, "large": 120_000}.items():
            for race in topic(n):
                yield Race(*race, column=size, small=size == "small")
