"""Write the simulated tables that the manual's worked jobs read."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import special, stats

HERE = Path(__file__).parent
rng = np.random.default_rng(0)

# Annual peak flows from a GEV with loc 420, scale 130 and shape 0.1.
peaks = stats.genextreme.rvs(-0.1, 420, 130, size=60, random_state=rng)
pl.DataFrame({"year": np.arange(1965, 2025), "peak": peaks.round(1)}).write_csv(HERE / "river.csv")

# Lognormal losses with meanlog 7 and sdlog 1.2. Those below the deductible are never reported.
losses = rng.lognormal(7, 1.2, 800)
pl.DataFrame({"loss": losses[losses > 500].round(2)}).write_csv(HERE / "claims.csv")


def applicants(count):
    income = rng.lognormal(10.6, 0.4, count).round(-2)
    amount = (income * rng.lognormal(-1.6, 0.6, count)).round(-2)
    late, rents = rng.poisson(0.6, count), rng.random(count) < 0.4
    log_odds = -4.2 + 5 * amount / income + 0.9 * late + 0.7 * rents
    bad = rng.random(count) < special.expit(log_odds)
    return pl.DataFrame(
        {
            "id": np.arange(count) + 1,
            "income": income.astype(int),
            "amount": amount.astype(int),
            "late_payments": late,
            "housing": np.where(rents, "rents", "owns"),
            "outcome": np.where(bad, "bad", "good"),
        }
    )


applicants(2000).write_csv(HERE / "loans.csv")
applicants(200).drop("outcome").write_csv(HERE / "applications.csv")

# Weibull lives of shape 2 and an activation energy of 0.7 eV, on a test that stops at 3,000 hours.
celsius = np.repeat([105, 125, 150], [40, 25, 15])
hours = np.exp(-12.9 + 0.7 * 11605 / (celsius + 273.15)) * rng.weibull(2, 80)
pl.DataFrame(
    {
        "celsius": celsius,
        "hours": np.minimum(hours, 3000).round(1),
        "state": np.where(hours < 3000, "failed", "running"),
    }
).write_csv(HERE / "capacitors.csv")
