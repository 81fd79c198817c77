"""How the files here were written: `python write.py`, with release 0.1.0 installed.

They hold every kind of object that format 1 has. `observed.json` is what each one gave before it
was saved, which every later release must give after loading it.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import likeliest as lk

HERE = Path(__file__).parent
POINTS = np.array([0.0, 1, 2, 3, 7])
FIGURES = ("family", "params", "se", "loglik", "n", "aic", "missing", "boundary", "method")
LOSS = {"go": {"a": 0, "b": 3, "c": 1}, "wait": 0.6}
COMMANDS = {
    "table": ["--ignore", "note"],
    "gaussian": [
        "--ignore",
        "note",
        "--model",
        "gaussian",
        "--prior",
        "a=0.5",
        "--prior",
        "b=0.25",
        "--prior",
        "c=0.25",
    ],
    "text": ["--text", "note"],
}


def simulated(rows=150):
    rng = np.random.default_rng(0)
    k = np.arange(rows) % 3
    words = np.array([["red", "big", "hot"], ["blue", "big", "wet"], ["green", "tiny", "hot"]])
    skewed = rng.lognormal(k / 2, 1).round(3)
    return pl.DataFrame(
        {
            "normal": rng.normal(k, 1 + k / 3).round(3),
            "skewed": skewed,
            "spiked": (rng.choice([0, 0, 0, 20, 70], rows) + rng.uniform(0, 1 + k)).round(3),
            "gappy": pl.Series(
                np.where(rng.random(rows) < 0.2, np.nan, skewed + rng.normal(k)).round(3)
            ).fill_nan(None),
            "count": rng.poisson(1 + k),
            "color": [
                None if u < 0.1 else words[(c + (u > 0.7)) % 3, 0]
                for c, u in zip(k, rng.random(rows), strict=True)
            ],
            "day": (np.datetime64("2020-01-01") + rng.integers(0, 200, rows) + 60 * k),
            "share": [f"{v}%" for v in rng.integers(5, 60, rows) + 10 * k],
            "note": [
                " ".join([*rng.choice(words[c], 2), *rng.choice(words.ravel(), 4)]) for c in k
            ],
            "class": np.array(list("abc"))[k],
        }
    )


def classifiers():
    """By name: the classifier, and its columns."""
    mixed = ["normal", "skewed", "spiked", "gappy", "count", "color", "day"]
    plane, counts = ["normal", "skewed"], ["count", "spiked"]
    families = {
        "skewed": "gamma",
        "count": "poisson",
        "normal": lk.kde(),
        "spiked": lk.histogram(4),
        "gappy": lk.mixture("normal", 2),
    }
    return {
        "blend": (lk.BayesClassifier(), mixed),
        "naive": (lk.NaiveBayes(), mixed),
        "naive density": (lk.NaiveBayes(calibrate=False), mixed),
        "naive families": (lk.NaiveBayes(families, priors="uniform"), list(families)),
        "gaussian": (lk.NaiveBayes("normal", smoothing=0, calibrate=False), mixed[:5]),
        "exponential": (lk.NaiveBayes("exponential"), ["skewed"]),
        "categorical": (lk.NaiveBayes("categorical", smoothing=1), ["count", "color"]),
        **{
            form: (lk.NaiveBayes(form), counts)
            for form in ("multinomial", "complement", "bernoulli")
        },
        **{
            covariance: (lk.BayesClassifier("multivariate_normal", covariance), mixed[:6])
            for covariance in ("full", "shared", "diagonal", "spherical")
        },
        "t": (lk.BayesClassifier("multivariate_t"), plane),
        "mixture": (lk.BayesClassifier(lk.mixture("multivariate_normal", 2)), plane),
        "kde": (lk.BayesClassifier("kde", calibrate=False), plane),
        "risk": (lk.MinimumRisk(lk.BayesClassifier(), lk.Loss(LOSS)), plane),
        **{
            f"text {how}": (lk.TextClassifier(how), "note")
            for how in ("evidence", "multinomial", "bernoulli")
        },
    }


def results(table):
    x, counts, plane = table["skewed"], table["count"], table.select("normal", "skewed")
    life = lk.right_censored(x.clip(upper_bound=3), x < 3)
    return {
        "censored": lk.fit(life, "weibull", truncation=(0.05, None)),
        "fixed": lk.fit(x, "gamma", fixed={"shape": 1.2}),
        "end": lk.fit(x, "uniform"),
        "boundary": lk.fit([4, 5, 3, 4, 6, 5, 4], "negative_binomial"),
        "conjugate": lk.fit(counts, "poisson", prior={"rate": lk.Gamma(2, 1)}),
        "predictive": lk.fit(x, "rayleigh", prior={"theta": lk.Gamma(2, 2)}),
        "joint prior": lk.fit(x, "normal", prior=lk.NormalInverseGamma(0, 1, 2, 3)),
        "laplace": lk.fit(x, "weibull", prior={"shape": lk.Gamma(2, 2), "scale": lk.Gamma(2, 1)}),
        "mixture": lk.fit(x, lk.mixture("lognormal", 2)),
        "kde": lk.fit(x, lk.kde(bounds=(0, None))),
        "histogram": lk.fit(x, "histogram"),
        "categorical": lk.fit(counts, "categorical"),
        "wishart": lk.fit(
            plane, "multivariate_normal", prior=lk.NormalInverseWishart([0, 0], 1, 3, np.eye(2))
        ),
        "multivariate t": lk.fit(plane, "multivariate_t"),
        "multivariate mixture": lk.fit(plane, lk.mixture("multivariate_normal", 2)),
        "own likelihood": lk.maximize(lambda a: -((a - 1) ** 2), {"a": 0}),
        "groups": lk.fit([*x, -1], "gamma", by=[*table["class"], "bad"]),
        "ranking": lk.compare(x, ["gamma", "beta", "lognormal"]),
        "loss": lk.Loss(LOSS),
        "johnson su": lk.JohnsonSU(0, 1, 2, 3),
        "known": lk.BayesClassifier.from_distributions({"a": lk.Normal(0, 1), "b": lk.Gamma(2, 1)}),
    }


def probes(table):
    """Some of the rows, and the same with their numbers moved past and far past the range."""
    head, floats = table.head(8), pl.col("normal", "skewed", "gappy")
    return pl.concat([head, head.with_columns(floats * 4), head.with_columns(floats * 400)])


def observed(name, thing, table):
    """What a user can read off a thing, as plain values."""
    if name.startswith("classifier "):
        columns = classifiers()[name.removeprefix("classifier ")][1]
        rows = probes(table)[columns]
        return {
            "proba": thing.predict_proba(rows).tolist(),
            "predicted": thing.predict(rows).tolist(),
        }
    if isinstance(thing, lk.Fit):
        seen = {figure: getattr(thing, figure) for figure in FIGURES}
        if thing.distribution is not None:
            several = getattr(thing.distribution, "dimension", 1) > 1
            seen["logpdf"] = thing.distribution.logpdf(np.c_[POINTS, POINTS] if several else POINTS)
        if thing.log_posterior is not None:
            seen["evidence"] = thing.log_evidence
            seen["posterior"] = [each.params for each in thing.posterior.values()]
        if name in ("conjugate", "predictive", "joint prior"):
            seen["predictive"] = thing.predictive.pdf(POINTS[1:])
        return json.loads(json.dumps(seen, default=np.ndarray.tolist))
    if isinstance(thing, lk.Fits | lk.Ranking):
        fits = thing.values() if isinstance(thing, lk.Fits) else thing
        return {"fits": [observed("", fit, table) for fit in fits], "failures": thing.failures}
    if isinstance(thing, lk.Loss):
        return thing.decide(np.eye(3), list("abc")).actions.tolist()
    if isinstance(thing, lk.Distribution):
        return thing.logpdf(POINTS).tolist()
    return thing.predict_proba(POINTS[1:, None]).tolist()


def main():
    assert not hasattr(lk, "Interval"), "This is not release 0.1.0."
    table = simulated()
    table.write_csv(HERE / "rows.csv")
    things = results(table) | {
        f"classifier {name}": model.fit(table[columns], table["class"])
        for name, (model, columns) in classifiers().items()
    }
    lk.save(things, HERE / "library.model")
    seen = {name: observed(name, thing, table) for name, thing in things.items()}
    command = [sys.executable, "-m", "likeliest"]
    for name, options in COMMANDS.items():
        model = f"{name}.model"
        train = ["train", "rows.csv", "--target", "class", "--output", model, *options]
        subprocess.run([*command, *train], cwd=HERE, check=True)
        predict = [*command, "predict", model, "rows.csv"]
        printed = subprocess.run(predict, cwd=HERE, check=True, capture_output=True).stdout
        seen[model] = pl.read_csv(printed).head(12).to_dict(as_series=False)
    (HERE / "observed.json").write_text(json.dumps(seen) + "\n")


if __name__ == "__main__":
    main()
