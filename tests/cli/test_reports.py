"""A report leads with the answer, and says what it rests on."""

import html
import re
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from likeliest.wording import rounded


def sections():
    """The report's text by heading, in order."""
    page = re.sub(r"<img [^>]*>", "[picture]", Path("r.html").read_text(encoding="utf-8"))
    found = re.findall(r"<h2>(.*?)</h2>(.*?)</section>", page, re.DOTALL)
    return {name: " ".join(html.unescape(re.sub("<.*?>", " ", it)).split()) for name, it in found}


def test_a_life_test_opens_with_its_answer_its_failures_and_the_doubt_between_families(run):
    lives = stats.weibull_min(1.5, scale=3000).ppf((np.arange(70) + 0.5) / 70)
    rows = "".join(f"{min(life, 1000):.2f},{int(life < 1000)}\n" for life in lives)
    families = "--family weibull --family lognormal --quantile 0.9"
    run(f"fit d --column t --event failed {families} --report r.html", d=f"t,failed\n{rows},1\n")
    report = sections()
    assert list(report) == ["Conclusion", "Estimates", "The data", "Checks", "Detail"]
    conclusion = report["Conclusion"]
    # SciPy gives 18,622 for the lognormal, and 5,247 for the Weibull.
    assert re.match(r"The 90% quantile is 19,000 \(95% interval [\d,]+00 to [\d,]+00\)", conclusion)
    for words in ("Only 12 of 70 failed", "consistent with", "disagree about the 90% quantile"):
        assert words in conclusion
    assert conclusion.count("[picture]") == 1
    assert "missing 70 12 58 1" in report["The data"]
    assert "Made by likeliest" in report["Detail"]


def test_a_model_that_does_not_fit_is_called_so(run):
    run("fit d --family poisson --report r.html", d="k\n" + "0\n0\n0\n9\n11\n" * 20)
    assert "The data do not support this model" in sections()["Conclusion"]


def test_two_posteriors_give_the_chance_that_one_is_higher(run):
    # Under Beta(2, 1) and Beta(1, 2), that chance is 5/6.
    options = "--column x --by g --family bernoulli --prior p=beta(1,1) --report r.html"
    run(f"fit d {options}", d="x,g\n0,A\n1,B\n")
    assert re.search("higher for B than for A is 8[34]%", sections()["Conclusion"])


def test_an_evaluation_opens_with_its_saving_and_names_the_columns_left_out(run):
    # The classes lie far apart, so nothing is lost. Always treating would lose 0.75 * 4.
    rows = "".join(
        f"P{i:04},{i % 7 + 99 * (i % 4 == 0)},{i % 9 or ''},{'<ill>' if i % 4 == 0 else 'well'}\n"
        for i in range(200)
    )
    losses = "action,well,<ill>\ntreat,4,0\nwait,0,40\n"
    options = "--target y --model lda --loss costs --report r.html"
    run(f"evaluate d {options}", d=f"id,x,noise,y\n{rows}", costs=losses)
    report = sections()
    assert report["Conclusion"].startswith("The model saves 3.00 (95% interval 2.76 to 3.24)")
    assert "always choosing treat" in report["Conclusion"]
    assert "depend most on x" in report["Conclusion"]
    assert "Cells are missing in noise (23)" in report["The data"]
    assert "<ill> 50 25.0%" in report["The data"]
    assert "Left out column 'id'" in report["The data"]


@settings(derandomize=True, max_examples=200)
@given(st.floats(-1e30, 1e30), st.floats(1e-12, 1e3))
def test_rounding_moves_a_figure_by_at_most_an_eighth_of_its_error(value, relative):
    error = relative * max(abs(value), 1e-30)
    assert abs(float(rounded(value, error).replace(",", "")) - value) <= 0.126 * error
