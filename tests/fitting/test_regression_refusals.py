"""A regression with no estimate, or with a faulty argument, says why. No formula runs code."""

import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import likeliest as lk

T = pd.DataFrame(
    {
        "hours": [5.0, 8, 3, 9, 12, 7, 20, 20, 20],
        "failed": [1, 1, 1, 1, 0, 1, 0, 0, 0],
        "count": [1, 4, 2, 3, 0, 5, 0, 0, 0],
        "g": list("aaabbbccc"),
        "x": [0.0, 1, 2, 3, 7, 4, 8, 9, 10],
    }
)
LIFE = lk.right_censored("hours", "failed")
CODE = [
    "__import__('os').mkdir('mark')",
    "open('mark', 'w')",
    "log(x).tofile('mark')",
    "np.save('mark', x)",
    "I(x * (lambda: open('mark', 'w'))())",
    "bs(x, knots=[open('mark', 'w')])",
    "I([open('mark', 'w') for _ in x])",
]


@pytest.mark.parametrize(
    ("x", "family", "covariates", "words"),
    [
        (LIFE, "weibull", "g", "the level 'c' of g has no failures"),
        (LIFE, "weibull", "C(g, reference='c')", "the level 'c' of .* has no failures"),
        ("count", "poisson", "g", "the level 'c' of g has only the least possible value"),
        ("failed", "bernoulli", "x", r"p:x runs off to infinity \(separation\)"),
        ("hours", "normal", "x + g + I(2 * x + 1)", "is collinear with mean:Intercept, mean:x,"),
        ("hours", "normal", "x + I(x > 99)", r"mean:I\(x > 99\) is 0 in every row"),
        ("hours", "normal", "log(x)", r"log\(x\) must be finite, but is -inf in row 1"),
        ("hours", "normal", "poly(x, 3) * g", "9 rows cannot settle 12 coefficients"),
        ("count", "gamma", "x", "4 values lie outside the support .first at row 5"),
    ],
)
def test_a_regression_with_no_estimate_names_the_cause(x, family, covariates, words):
    with pytest.raises(lk.FitError, match=words):
        lk.fit(x, family, table=T, covariates=covariates)


def test_a_prior_gives_a_separated_regression_an_estimate():
    fit = lk.fit("failed", "bernoulli", table=T, covariates="x", prior={"p:*": lk.Normal(0, 2.5)})
    residuals = T.failed - fit.at(T).p
    assert residuals @ T.x == pytest.approx(fit.params["p:x"] / 2.5**2)  # the score is 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"covariates": "count ~ x"}, "right of ~"),
        ({"covariates": "x g"}, "Missing operator"),
        ({"covariates": "xx"}, "Unknown column 'xx'"),
        ({"covariates": "I(x^2)"}, r"written \*\*"),
        ({"covariates": "log(g)"}, "arithmetic on labels"),
        ({"covariates": {"rat": "x"}}, "Did you mean 'rate'"),
        ({"covariates": T[["x"]]}, "go in table="),
        ({"exposure": "x"}, "exposure must be above 0, or 0 with no events, but is 0 in row 1"),
        ({"exposure": T.hours - 19}, "exposure .* is -14 in row 1"),
        ({"family": "normal", "exposure": "hours"}, "offset"),
        ({"family": "binomial", "fixed": {"n": T.failed + 2}}, "its row's n, but is 4 in row 2"),
        ({"family": "binomial", "fixed": {"n": T.hours + 0.5}}, "must be whole .* 5.5 in row 1"),
        ({"family": lk.mixture("normal", 2), "covariates": "x"}, "not a mixture"),
    ],
)
def test_a_faulty_argument_is_named(settings, words):
    with pytest.raises(ValueError, match=words):
        lk.fit(**{"x": "count", "family": "poisson", "table": T} | settings)


def test_missing_covariates_are_counted_and_rows_keep_their_numbers():
    table = T.assign(x=T.x.where(T.index != 1), g=T.g.where(T.index != 2))
    fit = lk.fit("hours", "normal", table=table, covariates="x + g")
    assert (fit.n, fit.missing) == (7, 2)
    assert np.isnan(fit.at(table).mean).tolist() == [False, True, True] + [False] * 6
    with pytest.raises(lk.FitError, match="first at row 5"):
        lk.fit("count", "gamma", table=table, covariates="x")


def test_a_level_or_a_column_that_the_fit_never_saw_is_refused_by_name():
    fit = lk.fit("hours", "normal", table=T, covariates="x + g")
    with pytest.raises(ValueError, match="Unknown level of g: 'd'"):
        fit.at({"x": 1, "g": ["a", "d"]})
    with pytest.raises(ValueError, match="no value of 'g'"):
        fit.interval("mean", at={"x": 1})
    with pytest.raises(ValueError, match="depends on x, g"):
        fit.interval(quantile=0.5)


def test_the_first_declared_category_is_the_reference():
    table = T.assign(g=pd.Categorical(T.g, ["z", "c", "a", "b"]))
    fit = lk.fit("hours", "normal", table=table, covariates=["g"])
    assert list(fit.params) == ["mean:Intercept", "mean:g[T.a]", "mean:g[T.b]", "sd"]


@pytest.mark.parametrize("code", CODE)
def test_no_formula_runs_code_from_an_argument_or_a_file(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"Cannot (use the term|read the formula)"):
        lk.fit("hours", "normal", table=T, covariates=code)
    lk.save(lk.fit("hours", "normal", table=T, covariates="sqrt(x)"), "sound")
    with zipfile.ZipFile("sound") as sound, zipfile.ZipFile("edited", "w") as edited:
        for name in sound.namelist():
            edited.writestr(name, sound.read(name).replace(b"sqrt(x)", code.encode()))
    with pytest.raises(ValueError, match="Cannot use the term"):
        lk.load("edited")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edited", "sound"]


def test_a_list_of_columns_imports_no_formula_parser():
    script = (
        "import sys, likeliest as lk;"
        "lk.fit('y', 'normal', table={'y': [1, 2, 4], 'x': [0, 1, 2]}, covariates=['x']);"
        "assert not {'pandas', 'formulaic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
