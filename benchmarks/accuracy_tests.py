"""How often the tests of fit and the likelihood-ratio test reject at the 5% level.

    python benchmarks/accuracy_tests.py [SAMPLES] [WORD ...]

It draws SAMPLES (default 1000) data sets for each case, or for the cases that have one of the
words in their names. A true model should be rejected 3 to 7% of the time.
"""

import sys

import numpy as np

import likeliest as lk

LIFE = lk.Weibull(1.8, 50)
WAIT = lk.Exponential(1 / 50)
TWO_PEAKS = lk.Mixture([lk.Gamma(12, 0.4), lk.Gamma(40, 0.5)])
REPLICATES = 39  # a Monte Carlo test has the level 2 / 40 with these, though less power


def exact(x, rng):
    return x, {}


def rounded(step, how=np.round):
    return lambda x, rng: (np.maximum(how(x / step), 1) * step, {})


def nearest(x, rng):
    return x.round(), {}


def two_figures(x, rng):
    return np.array([float(f"{each:.2g}") for each in x]), {}


def censored(most, record=exact):
    def observe(x, rng):
        limits = rng.uniform(most / 8, most, len(x))
        return lk.right_censored(record(np.minimum(x, limits), rng)[0], x <= limits), {}

    return observe


def stopped(record=exact):
    return lambda x, rng: (lk.right_censored(record(np.minimum(x, 60), rng)[0], x <= 60), {})


def truncated(record=exact):
    return lambda x, rng: (record(x[x > 20], rng)[0], {"truncation": (20, None)})


def tallied(x, rng):
    values, counts = np.unique(x.round(), return_counts=True)
    return values, {"weights": counts}


def logs_of_rounded(x, rng):
    return np.log(x.round().clip(1)), {}


def centimeters_from_inches(x, rng):
    return (x.round() * 2.54).round(), {}


def open_ended_bins(x, rng):
    return (x.round() + 0.2).clip(61.7, 73.7), {}


def heaped(x, rng):
    return np.where(rng.random(len(x)) < 0.3, (x / 5).round().clip(1) * 5, x.round().clip(1)), {}


def in_groups(count, observe=exact):
    return lambda x, rng: (observe(x, rng)[0], {"by": np.arange(len(x)) % count})


def with_prior(x, rng):
    return x, {"prior": {"shape": lk.Normal(1.8, 0.03)}}


def by_load(observe=exact):
    def with_covariate(x, rng):
        load = rng.integers(3, size=len(x))
        data, options = observe(x * 1.3**load, rng)
        return data, options | {"covariates": ["load"], "table": {"load": load}}

    return with_covariate


def from_least(x, rng):
    return x, {"fixed": {"scale": x.min()}}


# name: (truth, rows, how they are observed, the family fitted)
FIT_CASES = {
    "exact": (LIFE, 60, exact, "weibull"),
    "counts": (lk.Poisson(4), 150, exact, "poisson"),
    "rounded": (lk.Normal(68, 3), 300, nearest, "normal"),
    "rounded, long": (lk.Normal(68, 3), 20_000, tallied, "normal"),
    "rounded, skewed": (LIFE, 200, rounded(10), "weibull"),
    "rounded up": (LIFE, 500, rounded(10, np.ceil), "weibull"),
    "rounded to zero": (lk.Exponential(0.3), 200, nearest, "exponential"),
    "rounded to figures": (lk.LogNormal(3, 1.5), 300, two_figures, "lognormal"),
    "rounded, censored": (LIFE, 200, censored(150, rounded(5)), "weibull"),
    "rounded, stopped": (LIFE, 200, stopped(rounded(5)), "weibull"),
    "rounded, truncated": (LIFE, 200, truncated(rounded(5)), "weibull"),
    "rounded, estimated end": (lk.Pareto(2, 10), 200, nearest, "pareto"),
    "censored": (LIFE, 60, censored(150), "weibull"),
    "truncated": (LIFE, 80, truncated(), "weibull"),
    "uneven, logs": (lk.LogNormal(2.5, 0.3), 300, logs_of_rounded, "normal"),
    "uneven, logs of many": (lk.LogNormal(3.3, 0.6), 1000, logs_of_rounded, "normal"),
    "uneven, converted": (lk.Normal(70, 3), 300, centimeters_from_inches, "normal"),
    "uneven, bins": (lk.Normal(68, 2.5), 900, open_ended_bins, "normal"),
    "heaped": (LIFE, 1000, heaped, "weibull"),
    "value at threshold": (lk.Pareto(1.5, 5), 100, from_least, "pareto"),
    "estimated ends": (lk.Uniform(2, 9), 50, exact, "uniform"),
    "few": (LIFE, 20, exact, "weibull"),
    "few, censored": (LIFE, 40, censored(150), "weibull"),
    "few, truncated": (LIFE, 30, truncated(), "weibull"),
    "few, rounded": (LIFE, 40, rounded(10), "weibull"),
    "censored counts": (lk.Poisson(55), 100, stopped(), "poisson"),
    "censored heavily": (LIFE, 600, censored(30), "weibull"),
    "rounded finely, censored": (LIFE, 2000, censored(150, rounded(3)), "weibull"),
    "threshold": (lk.Weibull3(shape=1.5, scale=8, loc=3), 100, exact, "weibull3"),
    "edge": (lk.Normal(0, 1), 100, exact, "student_t"),
    "prior": (LIFE, 100, with_prior, "weibull"),
    "covariates": (LIFE, 100, by_load(censored(200)), "weibull"),
    "covariates, rounded": (LIFE, 2000, by_load(stopped(rounded(2))), "weibull"),
    "mixture": (TWO_PEAKS, 100, exact, lk.mixture("gamma", 2)),
    "wrong, exact": (TWO_PEAKS, 200, exact, "weibull"),
    "wrong, rounded": (TWO_PEAKS, 200, rounded(5), "weibull"),
    "wrong, rounded skew": (lk.Gamma(6, 0.7), 300, nearest, "normal"),
    "wrong, uneven": (lk.Gamma(3, 0.1), 1000, logs_of_rounded, "normal"),
    "wrong, heaped": (lk.Gamma(6, 0.1), 1000, heaped, "weibull"),
    "wrong, censored": (TWO_PEAKS, 200, censored(150), "weibull"),
    "wrong, truncated": (TWO_PEAKS, 200, truncated(), "weibull"),
}
# name: (truth, rows, how they are observed, the simple family, the full one)
RATIO_CASES = {
    "exact": (WAIT, 60, exact, "exponential", "weibull"),
    "small": (WAIT, 6, exact, "exponential", "gamma"),
    "rounded": (WAIT, 100, rounded(1), "exponential", "weibull"),
    "rounded coarsely": (WAIT, 300, rounded(10), "exponential", "weibull"),
    "censored": (WAIT, 60, censored(150), "exponential", "weibull"),
    "censored heavily": (WAIT, 60, censored(12), "exponential", "weibull"),
    "truncated": (WAIT, 120, truncated(), "exponential", "weibull"),
    "edge, counts": (lk.Poisson(4), 150, exact, "poisson", "negative_binomial"),
    "edge, few counts": (lk.Poisson(4), 25, exact, "poisson", "negative_binomial"),
    "edge, tails": (lk.Normal(0, 1), 100, exact, "normal", "student_t"),
    "components": (lk.Normal(0, 1), 100, exact, "normal", lk.mixture("normal", 2)),
    "groups": (LIFE, 100, in_groups(2, censored(150)), "weibull", "weibull"),
    "groups, small": (lk.Normal(0, 1), 60, in_groups(12), "normal", "normal"),
    "groups, many": (lk.Normal(0, 1), 1600, in_groups(20), "normal", "normal"),
    "wrong, exact": (LIFE, 30, exact, "exponential", "weibull"),
    "wrong, rounded": (LIFE, 100, rounded(10), "exponential", "weibull"),
}


def p_values(case, rng):
    """Of the tests of fit where a case has one family, and of the ratio test where it has two."""
    truth, rows, observe, *families = case
    data, options = observe(truth.sample(rows, rng), rng)
    by = options.pop("by", None)
    fits = [lk.fit(data, family, **options) for family in families[:-1]]
    fits.append(lk.fit(data, families[-1], by=by, **options))
    settings = {"replicates": REPLICATES, "seed": int(rng.integers(2**31))}
    if len(fits) == 2:
        return [lk.likelihood_ratio_test(*fits, **settings).p_value]
    return [test.p_value for test in fits[0].goodness_of_fit(**settings).values()]


def main(samples=1000, *words):
    for title, cases in (("fit (KS, AD, CvM)", FIT_CASES), ("ratio", RATIO_CASES)):
        for name, case in cases.items():
            label = f"{title}: {name}"
            if words and not any(word in label for word in words):
                continue
            rng, found = np.random.default_rng(0), []
            for _ in range(int(samples)):
                try:
                    found.append(p_values(case, rng))
                except (ValueError, lk.FitError):
                    continue
            rates = " ".join(f"{rate:6.1%}" for rate in np.mean(np.array(found) <= 0.05, axis=0))
            print(f"{label:45} {rates:21} refused {int(samples) - len(found)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
