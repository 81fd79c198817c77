"""Regression, with standard errors where the peer has them: lifelines, glum and statsmodels."""

import numpy as np
import pandas as pd
from timing import Race

import likeliest as lk

NAMES = [f"x{j}" for j in range(8)]
SLOPES = np.linspace(-0.3, 0.3, 8)


def table(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 8))
    mean = np.exp(0.5 + x @ SLOPES)
    life, end = mean * rng.weibull(1.5, n), rng.exponential(4, n)
    return pd.DataFrame(x, columns=NAMES).assign(
        time=np.minimum(life, end),
        failed=life < end,
        poisson=rng.poisson(mean),
        negative_binomial=rng.negative_binomial(2, 2 / (2 + mean)),
    )


def slopes(x, family, frame):
    fit = lk.fit(x, family, table=frame, covariates=" + ".join(NAMES))
    return [at for name, at in fit.params.items() if name.split(":")[-1] in NAMES and fit.se[name]]


def agree(ours, theirs):
    return np.allclose(ours, theirs, atol=1e-3)


def weibull(n, must):
    from lifelines import WeibullAFTFitter

    frame = table(n)[[*NAMES, "time", "failed"]]
    return Race(
        f"censored Weibull regression, {n:,} x 8",
        "lifelines",
        lambda: slopes(lk.right_censored("time", "failed"), "weibull", frame),
        lambda: WeibullAFTFitter().fit(frame, "time", "failed").params_["lambda_"][NAMES],
        agree,
        must,
    )


def races():
    from glum import GeneralizedLinearRegressor
    from statsmodels.discrete.discrete_model import NegativeBinomial

    yield weibull(300_000, 15)
    yield weibull(300, 30)
    frame = table(300_000)
    x = frame[NAMES].to_numpy()
    yield Race(
        "Poisson regression, 300,000 x 8",
        "glum",
        lambda: slopes("poisson", "poisson", frame),
        lambda: GeneralizedLinearRegressor(family="poisson", alpha=0).fit(x, frame.poisson).coef_,
        agree,
        1.2,
    )
    design = np.c_[x, np.ones(len(x))]
    yield Race(
        "negative binomial regression, 300,000 x 8",
        "statsmodels",
        lambda: slopes("negative_binomial", "negative_binomial", frame),
        lambda: NegativeBinomial(frame.negative_binomial, design).fit(disp=0).params.iloc[:8],
        agree,
        8,
    )
