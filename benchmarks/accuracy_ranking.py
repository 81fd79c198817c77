"""Which family does `compare` put first? `python benchmarks/accuracy_ranking.py`.

Each line is the share of simulated samples on which a kind of family wins.
"""

import argparse
from collections import Counter

import numpy as np

import likeliest as lk

WITH_TAILS = [
    lk.LogNormal(0, 0.1),
    lk.LogNormal(0, 0.5),
    lk.LogNormal(0, 2),
    lk.Gamma(0.7, 1),
    lk.Gamma(4, 1),
    lk.Weibull(2, 0.5),
    lk.Weibull(8, 10),
    lk.Normal(0, 1),
    lk.Normal(10, 2),
]
WITH_ENDS = [lk.Uniform(2, 6), lk.Uniform(0, 10), lk.Uniform(0, 1), lk.Pareto(2.5, 1)]
WHOLE = [
    lk.Poisson(0.8),
    lk.Poisson(4),
    lk.Poisson(30),
    lk.NegativeBinomial(6, 1.8),
    lk.NegativeBinomial(40, 5),
    lk.Weibull(2.5, 20),
    lk.LogNormal(3, 1),
    lk.Normal(68, 3),
]


def winners(truth, n, samples, censored=0.0, rounded=False, seed=0):
    """The best fit to each of some samples, of which a share is censored at a fixed time."""
    x = truth.sample(n * samples, seed=seed)
    x = np.round(x) if rounded else x
    if censored:
        limit = truth.quantile(1 - censored)
        x = lk.right_censored(np.minimum(x, limit), x < limit)
    return [each.best for each in lk.compare(x, by=np.arange(n * samples) // n).values()]


def has_an_end(fit):
    """Whether a fit has an end on the data, told by its family's name."""
    abrupt = fit.family in ("gev", "generalized_pareto") and fit.params["shape"] <= -0.5
    return abrupt or fit.family in ("uniform", "pareto")


def shares(fits):
    counts = Counter(fit.family for fit in fits).most_common(3)
    return ", ".join(f"{name} {count / len(fits):.0%}" for name, count in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    samples = parser.parse_args().samples
    print("An end on the data wins, at n = 10, 20 and 30; then with 40% censored")
    for seed, truth in enumerate(WITH_TAILS):
        cases = [
            winners(truth, n, samples, cut, seed=seed) for cut in (0, 0.4) for n in (10, 20, 30)
        ]
        rates = (f"{np.mean(list(map(has_an_end, fits))):6.1%}" for fits in cases)
        print(f"{truth!r:40}", *rates, flush=True)
    print("True ends, n = 400")
    for truth in WITH_ENDS:
        print(f"{truth!r:40}", shares(winners(truth, 400, samples)), flush=True)
    print("Whole numbers, n = 400")
    for truth in WHOLE:
        print(f"{truth!r:40}", shares(winners(truth, 400, samples, rounded=True)), flush=True)


if __name__ == "__main__":
    main()
