"""Fits to real data on which R and SciPy agree."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import likeliest as lk

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "fits"
CASES = (
    json.loads((FOLDER / "expected.json").read_text()) if FOLDER.is_dir() else [{"id": "absent"}]
)
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])

# The power of the unit that each parameter carries.
POWERS = {"mean": 1, "sd": 1, "loc": 1, "scale": 1, "rate": -1, "shape": 0, "df": 0, "sdlog": 0}


def fitted(case, unit=1.0, **settings):
    frame = pl.read_csv(FOLDER / case["data"]["file"], infer_schema_length=None)
    frame = frame.head(case.get("first_rows", len(frame)))
    if "keep_above" in case:
        frame = frame.filter(pl.col(case["columns"][0]) > case["keep_above"])
    x = frame.select(case["columns"]).to_numpy() * unit
    if "censoring" in case:
        x = lk.censored(x[:, 0], x[:, 1])
    if window := case.get("truncation"):
        entry = frame[window["lower_column"]] if "lower_column" in window else window["lower"]
        settings["truncation"] = (entry * unit, None)
    if "weights" in case:
        settings["weights"] = frame[case["weights"]]
    prior = {
        name: getattr(lk, given["family"].title())(
            **{k: v for k, v in given.items() if k != "family"}
        )
        for name, given in case.get("prior", {}).items()
    }
    fixed = {name: value * unit for name, value in case.get("fixed", {}).items()}
    family = lk.mixture("normal", 2) if "mixture" in case["family"] else case["family"]
    return lk.fit(x, family, fixed=fixed, prior=prior, **settings)


@each_case
def test_fit_matches_r_and_scipy(shared, case):
    fit = fitted(case)
    assert fit.n == case["n"]
    assert fit.boundary is None
    assert fit.loglik == pytest.approx(case["loglik"], rel=1e-8)
    if "prior" in case:
        assert fit.log_posterior == pytest.approx(case["log_posterior"], rel=1e-8)
    for name, value in case["params"].items():
        np.testing.assert_allclose(fit.params[name], value, rtol=1e-5)
    for name, value in case["se"].items():
        np.testing.assert_allclose(fit.se[name], value, rtol=1e-3)
    assert not fit.se.keys() & case.get("fixed", {}).keys()
    for known in case.get("profile_intervals", []):
        what = {key: known[key] for key in ("param", "quantile", "level") if key in known}
        assert fit.interval(**what) == pytest.approx((known["lower"], known["upper"]), rel=1e-3)
        if "se" in known:
            low, high = fit.interval(**what, method="wald")
            width = high - low
            if fit.distribution.support.low == 0:  # a lifetime's interval is symmetric in its log
                width = np.sqrt(low * high) * np.log(high / low)
            assert width / (2 * 1.959964) == pytest.approx(known["se"], rel=1e-3)


def scales(case):
    counts = {"poisson", "geometric", "negative_binomial", "zero_inflated_poisson"}
    return "prior" not in case and case.get("family") not in {"beta", "von_mises", *counts}


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("case", [*filter(scales, CASES)], ids=lambda case: case["id"])
def test_changing_units_only_rescales_the_fit(shared, case, unit):
    fit = fitted(case, unit)
    powers = (
        POWERS | {"cov": 2, "weight": 0} | ({"shape": 1} if "gaussian" in case["family"] else {})
    )
    for name, value in case["params"].items():
        factor = 1 if name == "meanlog" else unit ** powers[name.rstrip("12")]
        shift = np.log(unit) if name == "meanlog" else 0
        np.testing.assert_allclose(fit.params[name], np.multiply(value, factor) + shift, rtol=1e-5)
        if name in case["se"]:
            np.testing.assert_allclose(
                fit.se[name], np.multiply(case["se"][name], factor), rtol=1e-3
            )


def smooth(case):
    return case.get("family") not in ("laplace", "multivariate_normal")


@pytest.mark.parametrize("method", ["newton", "gradient", "annealing"])
@pytest.mark.parametrize("case", [*filter(smooth, CASES)], ids=lambda case: case["id"])
def test_every_method_finds_the_same_maximum(shared, case, method):
    fit = fitted(case, method=method)
    assert fit.method == method
    assert {name: fit.params[name] for name in case["params"]} == pytest.approx(
        case["params"], rel=1e-5
    )
