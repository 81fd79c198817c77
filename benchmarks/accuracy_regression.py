"""Is any regression silently wrong, and do its intervals cover? Run this file to see.

The sweep fits random samples, plain and censored, with columns of wild scale and offset. A miss is
a fit whose log-likelihood is not SciPy's at its estimate, or is more than 1e-3 below the best that
SciPy's search finds from the truth and from that estimate, on columns in standard units.
"""

import argparse
from collections import Counter

import numpy as np
from scipy import optimize
from twins import TWINS, given, loglik

import likeliest as lk
from likeliest.distributions.catalogue import family_named


def regressed(name):
    """The family's regression form at its typical values, and the parameter with the covariates."""
    family = family_named(name)
    form, typical = family._regression_family(), family(**TWINS[name][0])
    smooth = [key for key, spec in form.parameters().items() if spec.kind == "smooth"]
    main = family._main_parameter()
    typical = typical if form is family else form._from_original(typical)
    return typical, main if main in smooth else next(iter(smooth), None)


SWEPT = [name for name in TWINS if regressed(name)[1]]


def simulated(name, z, slopes, rng, censor):
    """The ends of one value for each row of z, and a function from a point to their loglik."""
    typical, main = regressed(name)
    specs = typical.parameters()
    free = [key for key, spec in specs.items() if spec.kind != "given"]

    def distribution(point):
        """A point is the free parameters' links, and then the slopes."""
        links = dict(zip(free, point, strict=False))
        links[main] = links[main] + z @ point[len(free) :]
        moved = {key: specs[key].domain.inverse_link(link) for key, link in links.items()}
        return typical._unchecked(typical.params | moved)._public_distribution()

    truth = np.r_[[specs[key].domain.link(typical.params[key]) for key in free], slopes]
    lower = upper = distribution(truth).sample(1, rng)[0].astype(float)
    if censor and not typical._circular:
        limit = np.quantile(lower, rng.uniform(0.5, 0.95, len(z)), method="lower")
        lower, upper = np.minimum(lower, limit), np.where(lower > limit, np.inf, lower)

    def score(point):
        with np.errstate(all="ignore"):
            params = distribution(point).params
        floors = [params[key] >= specs[key].floor for key in params.keys() & specs.keys()]
        return loglik(name, params, lower, upper) if all(map(np.all, floors)) else -np.inf

    return lower, upper, truth, score


def sweep_once(name, seed, censor=False):
    """One sample's outcome: "maximum", "boundary", "refused" or "miss"."""
    rng = np.random.default_rng([seed, len(name)])
    n = int(np.exp(rng.uniform(np.log(40), np.log(500))))
    z = np.c_[rng.normal(size=n), rng.exponential(size=n) - 1, rng.random(n) < 0.4]
    typical, main = regressed(name)
    shifts = typical.parameters()[main].unit and typical.support.low < 0  # by many scales
    slopes = rng.normal(0, 10 ** rng.uniform(-1, 2) if shifts else 0.4, 3)
    lower, upper, truth, score = simulated(name, z, slopes, rng, censor)
    units, offsets = 2.0 ** rng.integers(-30, 30, 3), rng.choice([0, 200, 1e6], 3)
    table = dict(zip("uvw", ((z + offsets) * units).T, strict=True))
    try:
        fit = lk.fit(
            lk.censored(lower, upper),
            name,
            table=table,
            covariates={main: [*"uvw"]},
            fixed=given(name),
        )
    except lk.FitError:
        return "refused"
    by_row = {key: at if (at != at[0]).any() else at[0] for key, at in fit.at(table).params.items()}
    reached = loglik(name, by_row, lower, upper)
    at_0 = fit.distribution._given(fit._design_of(dict(zip("uvw", offsets * units, strict=True))))
    with np.errstate(all="ignore"):
        links = [
            spec.domain.link(at_0.params[key])
            for key, spec in at_0.parameters().items()
            if spec.kind != "given"
        ]
    ours = np.r_[np.clip(links, -1e9, 1e9), [fit.params[f"{main}:{it}"] for it in "uvw"] * units]
    best = max(_highest(score, start) for start in (truth, ours))
    if not abs(reached - fit.loglik) < 1e-4 or fit.loglik < best - 1e-3:
        return "miss"
    return "boundary" if fit.boundary else "maximum"


def _highest(score, start):
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda point: -np.fmax(score(point), -1e12), start, method="L-BFGS-B", tol=1e-7
        )
    return -found.fun


def coverage(name, samples, censor=False, n=100):
    """The share of 95% profile intervals of a slope that hold its true value."""
    rng, main, covered = np.random.default_rng(len(name)), regressed(name)[1], []
    for _ in range(samples):
        z = rng.normal(size=(n, 1))
        lower, upper, *_ = simulated(name, z, [0.4], rng, censor)
        table = {"year": 2000 + 10 * z[:, 0]}
        try:
            fit = lk.fit(
                lk.censored(lower, upper),
                name,
                table=table,
                covariates={main: "year"},
                fixed=given(name),
            )
        except lk.FitError:
            continue
        low, high = fit.interval(f"{main}:year")
        covered.append(low <= 0.04 <= high)
    return np.mean(covered), len(covered)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=SWEPT)
    parser.add_argument("--samples", type=int, default=20, help="of the sweep, plain and censored")
    parser.add_argument("--intervals", type=int, default=1000, help="for the coverage")
    options = parser.parse_args()
    for name in options.families:
        for censor in (False, True):
            outcomes = [sweep_once(name, seed, censor) for seed in range(options.samples)]
            line = f"{name}{', censored' * censor}: {dict(Counter(outcomes))}"
            if odd := [seed for seed, it in enumerate(outcomes) if it in ("miss", "refused")]:
                line += f" (seeds {odd})"
            if options.intervals:
                line += "; {:.1%} of {} intervals cover".format(
                    *coverage(name, options.intervals, censor)
                )
            print(line, flush=True)


if __name__ == "__main__":
    main()
