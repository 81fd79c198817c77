"""The quantities, bounds, posteriors, peaks and non-detects of `likeliest fit`."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

LIVES = "x\n2\n4\n9\n"  # the exponential's mean is 5
EXPONENTIAL = "fit d --family exponential --json"


def intervals(printed):
    return json.loads(printed.out)["intervals"]


def test_each_quantity_has_its_closed_form(run):
    asked = "--mean --median --hazard 1 --exceeding 5 --limited-mean 5 --tail-mean 0.9"
    found = intervals(run(EXPONENTIAL, asked, "--return-period 10 --per-year 2", d=LIVES))
    expected = {
        "quantile 0.5": 5 * np.log(2),
        "return level 10": 5 * np.log(20),
        "tail mean 0.9": 5 * np.log(10) + 5,
        "exceeding 5": np.exp(-1),
        "hazard 1": 0.2,
        "limited mean 5": 5 * (1 - np.exp(-1)),
        "mean of the distribution": 5,
    }
    assert {name: it["estimate"] for name, it in found.items()} == pytest.approx(expected)
    assert found["hazard 1"]["low"] == pytest.approx(1 / found["mean of the distribution"]["high"])


def test_a_condition_and_a_side_apply_to_every_quantity(run):
    both = intervals(run(EXPONENTIAL, "--mean --level 0.9", d=LIVES))["mean of the distribution"]
    (found,) = intervals(run(EXPONENTIAL, "--mean --above 7 --side lower")).values()
    assert (found["estimate"], found["low"]) == pytest.approx((12, 7 + both["low"]))
    assert found["high"] == "Infinity"


def test_peaks_over_a_threshold_give_return_levels_of_all_the_values(run):
    x = stats.genpareto.rvs(0.2, size=2000, random_state=0).round(6)
    shape, _, scale = stats.genpareto.fit(x[x > 2], floc=2)
    law, share = stats.genpareto(shape, 2, scale), np.mean(x > 2)
    asked = "fit d --threshold 2 --return-period 50 --quantile 0.99 --exceeding 9 --json"
    printed = run(asked, "--per-year 100 --plot p.png", d="x\n" + "\n".join(map(str, x)))
    found = [it["estimate"] for it in intervals(printed).values()]
    expected = law.isf(0.01 / share), law.isf(1 / (5000 * share)), share * law.sf(9)
    assert found == pytest.approx(expected, rel=1e-3)
    assert "--per-year" in run(asked, status=1).err
    assert "below the threshold" in run("fit d --threshold 2 --median", status=1).err
    run("fit d --kind thresholds --plot t.png")
    assert Path("t.png").read_bytes() != Path("p.png").read_bytes()


def test_each_group_has_its_own_share_of_peaks(run):
    rows = "g,w,x\na,6,0\na,1,3\na,1,5\nb,2,0\nb,2,4\n"
    printed = run(EXPONENTIAL, "--column x --by g --weights w --threshold 1 --exceeding 4", d=rows)
    found = [json.loads(line)["intervals"]["exceeding 4"] for line in printed.out.splitlines()]
    assert [it["estimate"] for it in found] == pytest.approx([np.exp(-1) / 4, np.exp(-1) / 2])


def test_a_posterior_is_printed_with_credible_intervals(run):
    printed = run(EXPONENTIAL, "--prior rate=gamma(2,5) --median", d=LIVES)
    record, rates = json.loads(printed.out), stats.gamma(5, scale=1 / 20).interval(0.95)
    assert record["posterior"]["distribution"] == {
        "rate": {"family": "gamma", "shape": 5, "rate": 20}
    }
    assert record["intervals"]["rate"]["low"] == pytest.approx(rates[0])
    assert record["intervals"]["quantile 0.5"]["low"] == pytest.approx(np.log(2) / rates[1])
    assert (
        "importance sampling" in run("fit d --family exponential --prior rate=lognormal(0,1)").out
    )


def test_no_failures_point_to_exact_bounds(run):
    fit = "fit d --column x --event e --family exponential"
    assert "--bound" in run(fit, d="x,e\n10,0\n20,0\n", status=1).err
    rate = -np.log(0.05) / 30
    assert json.loads(run(fit, "--bound --mean --json").out)["bounds"] == {
        "rate": {"side": "upper", "bound": pytest.approx(rate)},
        "mean of the distribution": {"side": "lower", "bound": pytest.approx(1 / rate)},
    }


@pytest.mark.parametrize(
    ("name", "below", "seen", "options"),
    [
        ("qualifier", "U", "", ""),
        ("flag", "<", "=", ""),
        ("detect_flag", "N", "Y", ""),
        ("PbCen", "TRUE", "FALSE", ""),
        ("flag", "2", "1", " --nondetect-value 2"),
    ],
)
def test_a_flag_column_marks_non_detects(run, name, below, seen, options):
    rows = f"x,{name}\n0.5,{below}\n1,{below}\n0.8,{seen}\n2,{seen}\n3.5,{seen}\n"
    printed = run(f"fit d --column x --detected {name} --family normal --json{options}", d=rows)
    expected = stats.norm.fit(stats.CensoredData([0.8, 2, 3.5], left=[0.5, 1]))
    assert list(json.loads(printed.out)["params"].values()) == pytest.approx(expected, rel=1e-3)


def test_a_flag_that_could_mean_either_stops_the_run(run):
    printed = run("fit d --column x --detected flag", d="x,flag\n1,1\n2,0\n3,0\n", status=1)
    assert "--nondetect-value" in printed.err


@pytest.mark.parametrize("seed", range(4))
def test_a_quantile_of_truncated_counts_has_its_profile_interval_in_many_parameters(run, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(30, 2))
    y = rng.poisson(np.exp(2 + x @ [0.3, -0.2]))
    x, y = x[y >= 5], y[y >= 5]
    rows = "y,a,b\n" + "".join(f"{k},{a},{b}\n" for k, (a, b) in zip(y, x, strict=True))
    model = "--column y --family poisson --covariates a --covariates b --truncate-below 5"
    asked = "--quantile 0.9 --at a=2 --at b=0 --json"
    found = intervals(run("fit d", model, asked, d=rows))["seen quantile 0.9 at a=2, b=0"]

    def cost(log_rate):  # the least, with this log of the rate at the given row
        def of(slopes):
            counts = stats.poisson(np.exp(log_rate + (x - [2, 0]) @ slopes))
            return (counts.logsf(4) - counts.logpmf(y)).sum()

        return optimize.minimize(of, [0.3, -0.2]).fun

    best = optimize.minimize_scalar(cost, bounds=(1.5, 3.5))
    level = best.fun + stats.chi2.ppf(0.95, 1) / 2
    ends = [optimize.brentq(lambda it: cost(it) - level, best.x, best.x + by) for by in (-1, 1)]
    counts = stats.poisson(np.exp(ends))
    assert [found["low"], found["high"]] == counts.isf(0.1 * counts.sf(4)).tolist()
