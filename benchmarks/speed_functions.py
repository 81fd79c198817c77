"""Every family's density, cdf, quantile and sampler, beside SciPy's."""

from functools import partial

import numpy as np
from timing import Race
from twins import TWINS, log_density

from likeliest.distributions.catalogue import family_named

SIZES = 10, 200_000
same = partial(np.allclose, rtol=1e-6, atol=1e-9)


def same_law(member, ours, theirs):
    shares = [member.cdf(draws).mean() for draws in (ours, theirs)]
    return abs(shares[0] - shares[1]) < 2 / np.sqrt(len(ours))


def races():
    for name, (params, make) in TWINS.items():
        ours, twin = family_named(name)(**params), make(**params)
        if not hasattr(twin, "rvs"):
            continue
        alike = partial(same_law, ours)
        for n in SIZES:
            x, p = ours.sample(n, seed=1), np.random.default_rng(2).random(n)

            rng = np.random.default_rng(3)
            calls = {
                "logpdf": (partial(ours.logpdf, x), partial(log_density, twin, x), same),
                "cdf": (partial(ours.cdf, x), partial(twin.cdf, x), same),
                "quantile": (partial(ours.quantile, p), partial(twin.ppf, p), same),
                "sample": (partial(ours.sample, n), partial(twin.rvs, n, random_state=rng), alike),
            }
            if name == "von_mises" and n > 100:
                del calls["quantile"]  # SciPy solves each alone, which takes minutes
            for what, call in calls.items():
                yield Race(name, "SciPy", *call, column=f"{what}, {n:,}", small=n == SIZES[0])
