"""Is any fit silently wrong, and do the intervals cover? `python benchmarks/accuracy_fits.py`.

The sweep fits random samples of random size, scale, offset and shape. A miss is a fit more than
1e-3 below the best that Nelder-Mead finds on SciPy's likelihood, from the truth and from our
estimate, after the data have been put back in standard units.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import optimize
from twins import TWINS, given, loglik

import likeliest as lk
from likeliest.distributions.catalogue import family_named

# Log-uniform ranges, but uniform for those that may be negative.
SHAPES = {
    "lognormal": {"sdlog": (0.01, 4)},
    "gamma": {"shape": (0.05, 1e4)},
    "inverse_gamma": {"shape": (0.1, 1e4)},
    "weibull": {"shape": (0.2, 200)},
    "loglogistic": {"shape": (0.3, 200)},
    "beta": {"a": (0.1, 1e4), "b": (0.3, 1e4)},
    "student_t": {"df": (0.7, 30)},
    "inverse_gaussian": {"shape": (0.05, 1e3)},
    "gev": {"shape": (-0.5, 1)},
    "generalized_pareto": {"shape": (-0.5, 1.5)},
    "pareto": {"shape": (0.2, 100)},
    "von_mises": {"kappa": (0.1, 40)},
    "bernoulli": {"p": (0.01, 0.99)},
    "binomial": {"p": (0.01, 0.99)},
    "poisson": {"rate": (0.05, 1e6)},
    "geometric": {"p": (1e-5, 0.95)},
    "negative_binomial": {"mean": (0.5, 1e5), "size": (0.05, 100)},
    "zero_inflated_poisson": {"zero_prob": (0.01, 0.9), "rate": (0.5, 300)},
    "zero_inflated_negative_binomial": {
        "zero_prob": (0.01, 0.9),
        "mean": (0.5, 1e4),
        "size": (0.2, 100),
    },
    "beta_binomial": {"a": (0.1, 300), "b": (0.1, 300)},
    "weibull3": {"shape": (0.8, 30)},
    "pearson3": {"skew": (-2.2, 2.2)},
    "generalized_gamma": {"sigma": (0.02, 3), "q": (-2.5, 2.5)},
    "gompertz": {"rate": (1e-7, 2)},
    "burr": {"a": (0.1, 20), "c": (0.4, 30)},
    "lomax": {"shape": (0.3, 30)},
}
REGULAR = [
    name
    for name in TWINS
    if not family_named(name).discrete and name not in ("laplace", "pareto", "uniform", "weibull3")
]


def sweep_once(name, seed, incomplete=False):
    """One sample's outcome: "maximum", "boundary", "refused" or "miss"."""
    rng, family = np.random.default_rng([seed, len(name)]), family_named(name)

    def draw(low, high):
        return rng.uniform(low, high) if low < 0 else np.exp(rng.uniform(np.log(low), np.log(high)))

    truth = TWINS[name][0] | {key: draw(*ends) for key, ends in SHAPES.get(name, {}).items()}
    x = family(**truth).sample(int(draw(20, 500)), rng).astype(float)
    scales = not family.discrete and name not in ("beta", "von_mises")
    unit = 2.0 ** round(np.log2(draw(1e-6, 1e9))) if scales else 1.0
    shifts = scales and family.support.low == -np.inf and name != "generalized_pareto"
    offset = rng.choice([0, 10, 1e3, 1e6]) if shifts else 0.0
    x = (x + offset) - offset
    lower, upper, window = hide(x, rng, family.discrete) if incomplete else (x, x, None)

    def moved(values):
        return (values + offset) * unit

    try:
        data = lk.censored(moved(lower), moved(upper))
        fit = lk.fit(data, name, fixed=given(name), truncation=window and tuple(map(moved, window)))
    except lk.FitError:
        return "refused"
    ours = fit.loglik + np.log(unit) * np.sum(lower == upper)
    back = {
        key: in_standard_units(name, key, value, unit, offset) for key, value in fit.params.items()
    }
    score = partial(loglik, name, lower=lower, upper=upper if incomplete else None, window=window)
    best = max(polish(family, start, list(fit.se), score) for start in (truth, back))
    # A fit may sit on an end of the support, which SciPy can put a rounding error inside the data.
    overstated = np.isfinite(score(back)) and ours > score(back) + 1e-3
    return "miss" if best > ours + 1e-3 or overstated else "boundary" if fit.boundary else "maximum"


def hide(x, rng, discrete):
    """Truncate the lowest tenth at random, and censor some of the rest on each side or both."""
    marks = np.quantile(x, [0.1, 0.25, 0.5, 0.6, 0.8], method="lower")
    window = (marks[0], np.inf) if rng.random() < 0.5 else None
    x = x[x >= marks[0]] if window else x
    lower, upper, style = x.copy(), x.copy(), rng.integers(3, size=len(x))
    floor = marks[0] - discrete if window else -np.inf
    for kind, (low, high) in enumerate([(floor, marks[1]), marks[2:4], (marks[4], np.inf)]):
        hidden = (style == kind) & (x > low) & (x <= high)
        lower[hidden], upper[hidden] = low, high
    return lower, upper, window


def in_standard_units(name, key, value, unit, offset):
    if key in ("meanlog", "mu"):
        return value - np.log(unit)
    if key in ("mean", "loc", "low", "high"):
        return value / unit - offset
    if key in ("sd", "scale") or (name, key) == ("inverse_gaussian", "shape"):
        return value / unit
    if key == "rate" or (name, key) == ("gompertz", "shape"):
        return value * unit
    return min(value, 1e10) if value == np.inf else value


def polish(family, start, free, score):
    def cost(values):
        params = start | dict(zip(free, values, strict=True))
        specs = family.parameters()
        allowed = all(
            specs[key].domain.contains(at) and specs[key].floor <= at <= specs[key].ceiling
            for key, at in params.items()
        )
        # Past these, the likelihood is a spike on one value, which is not an estimate.
        spike = params.get("df", 1) < 0.2 or (family.name == "gev" and params["shape"] > 3)
        value = score(params) if allowed and not spike else -np.inf
        return -value if np.isfinite(value) else 1e300

    options = {"xatol": 1e-4, "fatol": 1e-5, "maxfev": 120 * len(free)}
    return -optimize.minimize(
        cost, [start[key] for key in free], method="Nelder-Mead", options=options
    ).fun


def coverage(name, samples, seed=0):
    """For each parameter, the share of 95% profile intervals at n = 100 that hold the truth."""
    truth = family_named(name)(**TWINS[name][0])
    fits = lk.fit(truth.sample(100 * samples, seed), name, by=np.arange(samples).repeat(100))
    hits = Counter()
    for fit in fits.values():
        for key in fit.se:
            low, high = fit.interval(key)
            hits[key] += low <= truth.params[key] <= high
    return {key: float(count / samples) for key, count in hits.items()}


def sweep(name, samples, incomplete):
    outcomes = [sweep_once(name, seed, incomplete) for seed in range(samples)]
    missed = [seed for seed, outcome in enumerate(outcomes) if outcome == "miss"]
    return f"{dict(Counter(outcomes))}" + (f" missed seeds: {missed}" if missed else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["sweep", "incomplete", "coverage"])
    parser.add_argument("families", nargs="*")
    parser.add_argument("--samples", type=int, default=200)
    options = parser.parse_args()
    if options.check == "coverage":
        names, check = REGULAR, partial(coverage, samples=options.samples)
    else:
        names = list(TWINS)
        check = partial(sweep, samples=options.samples, incomplete=options.check == "incomplete")
    names = options.families or names
    with ProcessPoolExecutor() as pool:
        for name, result in zip(names, pool.map(check, names), strict=True):
            print(f"{name}: {result}", flush=True)


if __name__ == "__main__":
    main()
