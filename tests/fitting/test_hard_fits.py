"""Fits that break careless arithmetic. The answers were computed with mpmath at 90 digits."""

import json
from pathlib import Path

import pytest

import likeliest as lk

CASES = json.loads(Path(__file__).with_name("hard_fits.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_hard_fit(case):
    x = case["data"] if "data" in case else lk.censored(case["lower"], case["upper"])
    expected = case["expect"]
    if "refuse" in expected:
        with pytest.raises(lk.FitError, match=f"Cannot fit {case['family']}"):
            lk.fit(x, case["family"], weights=case.get("weights"))
        return
    fit = lk.fit(x, case["family"], weights=case.get("weights"))
    assert fit.loglik == pytest.approx(expected["loglik"], abs=1e-6)
    if "boundary" in expected:
        assert fit.boundary.split("(")[0].strip() == expected["boundary"].split("(")[0].strip()
        return
    assert fit.boundary is None
    params = expected["params"]
    spread = params.get("scale", params.get("sd", params.get("sdlog")))
    for name, value in params.items():
        if name in ("loc", "mean", "meanlog") and spread:
            assert fit.params[name] == pytest.approx(value, abs=2e-5 * spread, rel=0)
        else:
            assert fit.params[name] == pytest.approx(value, rel=1e-6, abs=1e-9 * (name == "shape"))
        assert fit.se[name] > 0
