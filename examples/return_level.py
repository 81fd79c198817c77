"""The sea level that is passed once in a hundred years, from sixty simulated annual maxima."""

import likeliest as lk

truth = lk.GEV(loc=3870, scale=200, shape=0.05)  # in millimetres
fit = lk.fit(truth.sample(60, seed=1), "gev")
print(fit.summary(truth=truth), end="\n\n")

print(f"100-year level: {fit.distribution.quantile(0.99):.0f} mm, truly {truth.quantile(0.99):.0f}")
for method in ("profile", "wald"):  # the profile shows how lopsided the doubt is
    low, high = fit.interval(quantile=0.99, method=method)
    print(f"95% {method} interval: {low:.0f} to {high:.0f}")
