"""A stream and a Dask cluster give what memory gives."""

import json
import os
import subprocess
import sys
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import pytest

import likeliest as lk
from likeliest._data import sources

RNG = np.random.default_rng(0)
Y = np.sort(RNG.choice(["a", "b", "c"], 12_000))  # so that most partitions lack a class
TABLE = pd.DataFrame(
    {
        "x": np.where(RNG.random(12_000) < 0.02, np.nan, RNG.weibull(2, 12_000) * (1 + (Y == "b"))),
        "z": RNG.normal(1e6 + 3 * (Y == "c")),
        "kind": np.where(np.arange(12_000) > 9000, "late", RNG.choice(["u", "v"], 12_000)),
        "seen": RNG.random(12_000) < 0.8,
        "w": RNG.integers(0, 3, 12_000),
        "y": Y,
    }
)
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def partitioned():
    cuts = [0, 3000, 3000, 7000, 12_000]  # the second partition is empty
    return dd.from_delayed([dask.delayed(TABLE[a:b]) for a, b in pairwise(cuts)], meta=TABLE[:0])


@pytest.fixture(params=["polars", "dask"])
def lazy(request, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CELLS", 8000)
    if request.param == "polars":
        return pl.from_pandas(TABLE).lazy()
    request.getfixturevalue("client")
    return partitioned()


@pytest.mark.parametrize(
    ("x", "family", "settings"),
    [
        ("z", "normal", {"weights": "w"}),
        (lk.right_censored("x", "seen"), "weibull", {"by": "y", "truncation": (0, 50)}),
        ("kind", "categorical", {}),
        ("x", "histogram", {}),
        ("z", lk.mixture("normal", 2, starts=2), {}),
        (["x", "z"], "multivariate_normal", {}),
        (["x", "z"], lk.mixture("multivariate_normal", 2, starts=1), {}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_fits_are_the_same_in_every_runner(lazy, x, family, settings):
    ours, expected = (lk.fit(x, family, table=table, **settings) for table in (lazy, TABLE))
    if "by" in settings:
        ours, expected = ours["b"], expected["b"]
    assert (ours.n, ours.missing, ours.loglik) == pytest.approx(
        (expected.n, expected.missing, expected.loglik), rel=1e-10
    )
    for name, value in expected.params.items():
        assert ours.params[name] == pytest.approx(
            value, rel=1e-9 if expected.method == "closed_form" else 1e-6
        )


@pytest.mark.parametrize(
    "model",
    [
        lk.NaiveBayes("normal", smoothing=1, calibrate=False),
        lk.BayesClassifier(),
        lk.NaiveBayes({"x": "gamma"}),
        lk.BayesClassifier("multivariate_normal", calibrate=False),
    ],
    ids=repr,
)
def test_classifiers_are_the_same_in_every_runner(lazy, model):
    expected = model.fit(TABLE, "y", "w").predict_proba(TABLE)
    np.testing.assert_allclose(model.fit(lazy, "y", "w").predict_proba(lazy), expected, atol=1e-9)


def test_dask_arrays_and_series_and_lazy_prediction(client):
    x, model = TABLE[["x", "z"]].to_numpy(), lk.NaiveBayes("normal", calibrate=False)
    expected = model.fit(x, Y).predict_proba(x)
    rows = da.from_array(x, chunks=(5000, 1))
    for labels in (Y, da.from_array(Y, chunks=5000)):
        proba = model.fit(rows, labels).predict_proba(rows)
        assert proba.chunks == ((5000, 5000, 2000), (3,))
        np.testing.assert_allclose(proba.compute(), expected, atol=1e-9)
    frame = partitioned()
    named = lk.NaiveBayes().fit(TABLE[["x", "z"]], Y)
    assert named.estimate_priors(frame[["z", "w", "x"]]) == pytest.approx(
        named.estimate_priors(TABLE)
    )
    assert named.score(frame, "y") == named.score(TABLE, Y)
    np.testing.assert_array_equal(
        model.fit(frame[["x", "z"]], frame["y"]).predict(frame).compute(),
        model.classes_[expected.argmax(1)],
    )
    assert lk.fit(frame["z"], "normal", weights=frame["w"]).params == pytest.approx(
        lk.fit("z", "normal", weights="w", table=TABLE).params
    )
    assert lk.compare(rows[:, 0], ["gamma", "normal"]).best.loglik == pytest.approx(
        lk.fit(x[:, 0], "gamma").loglik
    )


def test_commands_use_the_scheduler(client, tmp_path):
    TABLE.to_csv(tmp_path / "d.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "likeliest",
        "fit",
        tmp_path / "d.csv",
        "--column",
        "x",
        "--family",
        "gamma",
        "--json",
    ]
    with distributed.get_task_stream(client) as stream:
        found = json.loads(
            subprocess.check_output([*command, "--scheduler", client.scheduler.address])
        )
    assert stream.data
    assert found["params"] == pytest.approx(lk.fit(TABLE["x"], "gamma").params, rel=1e-9)


def test_a_worker_that_dies_midway_changes_nothing(client, tmp_path):
    calls = tmp_path / "calls"

    def fragile(part):
        with calls.open("a") as log:
            log.write(".")
            if log.tell() == 10:  # in the second pass
                log.close()
                os._exit(1)
        return part

    frame = partitioned().map_partitions(fragile, meta=TABLE[:0])
    assert lk.fit("x", "weibull", table=frame).params == pytest.approx(
        lk.fit(TABLE["x"], "weibull").params, rel=1e-6
    )
    assert len(calls.read_text()) > 10


def test_regressions_are_the_same_in_every_runner(lazy):
    life, settings = (
        lk.right_censored("x", "seen"),
        {"covariates": "y + poly(z, 2)", "weights": "w"},
    )
    fit, other = (lk.fit(life, "weibull", table=it, **settings) for it in (TABLE, lazy))
    assert other.params == pytest.approx(fit.params)
    assert (other.n, other.missing) == (fit.n, fit.missing)
