"""The textbook classifiers on tables of many shapes and kinds, beside scikit-learn's."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn import discriminant_analysis, naive_bayes
from timing import Race

import likeliest as lk

PLAIN, ADD_ONE = {"smoothing": 0, "calibrate": False}, {"smoothing": 1, "calibrate": False}
# name: ours, the peer, and how to make its kind of cells from normal ones
MODELS = {
    "Gaussian": (
        partial(lk.NaiveBayes, "normal", **PLAIN),
        partial(naive_bayes.GaussianNB, var_smoothing=0),
        np.asarray,
    ),
    "QDA": (
        partial(lk.BayesClassifier, "multivariate_normal", **PLAIN),
        discriminant_analysis.QuadraticDiscriminantAnalysis,
        np.asarray,
    ),
    "LDA": (
        partial(lk.BayesClassifier, "multivariate_normal", "shared", **PLAIN),
        partial(discriminant_analysis.LinearDiscriminantAnalysis, solver="lsqr"),
        np.asarray,
    ),
    "categorical": (
        partial(lk.NaiveBayes, "categorical", **ADD_ONE),
        naive_bayes.CategoricalNB,
        lambda x: np.clip(x + 1.5, 0, 2).astype(int),
    ),
    "multinomial": (
        partial(lk.NaiveBayes, "multinomial", **ADD_ONE),
        naive_bayes.MultinomialNB,
        lambda x: np.floor(np.abs(3 * x)),
    ),
    "Bernoulli": (
        partial(lk.NaiveBayes, "bernoulli", **ADD_ONE),
        naive_bayes.BernoulliNB,
        lambda x: (x > 0.5) * 1.0,
    ),
}
ROWS = 150_000


def named(x):
    return {f"x{j}": column.copy() for j, column in enumerate(x.T)}


FORMS = {
    "C order": np.asarray,
    "Fortran order": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "pandas": lambda x: pd.DataFrame(named(x)),
    "Polars": lambda x: pl.DataFrame(named(x)),
}


def cases():
    """The name, rows, columns and classes of each table, and what else is special about it."""
    for form in FORMS:
        yield f"{ROWS:,} x 20, {form}", ROWS, 20, 4, {"form": form}
    yield "1,000,000 x 3, 2 classes", 1_000_000, 3, 2, {}
    yield "12,000 x 2,000, 2 classes", 12_000, 2000, 2, {}
    yield f"{ROWS:,} x 10, 200 classes", ROWS, 10, 200, {}
    yield f"{ROWS:,} x 20, text labels", ROWS, 20, 4, {"text": True}
    yield f"{ROWS:,} x 20, weights", ROWS, 20, 4, {"weights": True}
    for form in ("C order", "pandas", "Polars"):
        yield f"100 x 4, {form}", 100, 4, 3, {"form": form}


def beside_peer(name, work, x, y, weights):
    ours, peer = (make() for make in MODELS[name][:2])
    # In single precision the peer's own sums are rough.
    same = partial(np.allclose, atol=0.05 if "float32" in work else 1e-7)
    fits = (partial(model.fit, x, y, **weights) for model in (ours, peer))

    def agree(*models):
        return same(*(model.predict_proba(x[:200]) for model in models))

    yield Race(work, "scikit-learn", *fits, agree, column=f"{name} fit", small=len(y) < 1000)

    def predict(model):
        return (model if hasattr(model, "classes_") else model.fit(x, y, **weights)).predict_proba(
            x
        )

    calls = partial(predict, ours), partial(predict, peer)
    yield Race(work, "scikit-learn", *calls, same, column=f"{name} predict", small=len(y) < 1000)


def races():
    for work, rows, columns, classes, special in cases():
        rng = np.random.default_rng(0)
        y = rng.integers(classes, size=rows)
        cells = (
            rng.normal(size=(rows, columns)) + rng.normal(0, columns**-0.5, (classes, columns))[y]
        )
        y = np.array([f"class {k}" for k in range(classes)], object)[y] if "text" in special else y
        weights = {"sample_weight": rng.random(rows) + 0.5} if "weights" in special else {}
        for name, (_, _, kind) in MODELS.items():
            if not weights or name not in ("QDA", "LDA"):  # there the peer takes no weights
                x = FORMS[special.get("form", "C order")](kind(cells))
                yield from beside_peer(name, work, x, y, weights)
