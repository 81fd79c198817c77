"""How long do the pumps last, when many are still running?"""

from pathlib import Path

import polars as pl

import likeliest as lk

pumps = pl.read_csv(Path(__file__).with_name("pumps.csv"))
lives = lk.right_censored("hours", "failed")

print(lk.compare(lives, ["weibull", "lognormal", "gamma", "exponential"], table=pumps), end="\n\n")
for site, fit in lk.fit(lives, "weibull", by="site", table=pumps).items():
    low, high = fit.interval(quantile=0.1)
    life = fit.distribution.quantile(0.1)
    print(f"{site}: 10% fail by {life:.0f} hours (95% interval {low:.0f} to {high:.0f})")
