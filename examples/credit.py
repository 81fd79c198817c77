"""Accept, refuse or refer simulated applicants, where a default costs more on a larger loan."""

import numpy as np
import polars as pl

import likeliest as lk

rng = np.random.default_rng(0)
bad = rng.random(4000) < 0.25
applicants = pl.DataFrame(
    {
        "amount": rng.lognormal(8 + 0.4 * bad, 0.7).round(),
        "late_payments": rng.poisson(0.4 + 1.2 * bad),
        "housing": np.where(rng.random(4000) < 0.35 + 0.3 * bad, "rents", "owns"),
        "outcome": np.where(bad, "bad", "good"),
    }
)
past, new = applicants[:3000], applicants[3000:]

model = lk.BayesClassifier().fit(past, "outcome")
amount = new["amount"].to_numpy()
loss = lk.Loss(
    {
        "accept": {"good": 0, "bad": 0.6 * amount},
        "refuse": {"good": 0.15 * amount, "bad": 0},
        "refer": 300,
    }
)
print(lk.evaluate(model.predict_proba(new), new["outcome"], model.classes_, loss), end="\n\n")
print(model.explain(new[:1]))
