"""How often credible intervals cover: `python benchmarks/accuracy_posteriors.py [SAMPLES]`."""

import sys

import numpy as np

import likeliest as lk

PRIOR = {"shape": lk.Gamma(4, 2), "scale": lk.LogNormal(0, 1)}


def credible_coverage(samples: int, level: float) -> float:
    """Of the B10 life, from six units stopped at time 1.5 whose law is drawn from the prior."""
    rng, covered = np.random.default_rng(0), 0
    for _ in range(samples):
        truth = lk.Weibull(**{name: law.sample(1, rng)[0] for name, law in PRIOR.items()})
        x = truth.sample(6, rng)
        fit = lk.fit(lk.right_censored(np.minimum(x, 1.5), x < 1.5), "weibull", prior=PRIOR)
        low, high = fit.credible_interval(quantile=0.1, level=level)
        covered += low <= truth.quantile(0.1) <= high
    return covered / samples


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(
        f"90% credible intervals cover in {credible_coverage(count, 0.9):.1%} of {count} samples."
    )
