"""Mixtures and the multivariate families."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture
from statsmodels.tools.numdiff import approx_hess

import likeliest as lk

TWO = np.array([-2, -1, 0, 1, 2, 18, 19, 20, 21, 22.0])
TRUTH = lk.Mixture(
    [
        lk.MultivariateNormal([1, 2], [[1, 0.6], [0.6, 2]]),
        lk.MultivariateNormal([4, -1], [[2, -0.5], [-0.5, 1]]),
    ],
    [0.35, 0.65],
)
ROWS = TRUTH.sample(400, seed=0)


def quantiles(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def is_maximum(loglik, point, value):
    """Another optimiser, on SciPy's densities, gets no higher. It returns the standard errors."""
    assert loglik(np.array(point)) == pytest.approx(value, rel=1e-10)
    assert (
        -optimize.minimize(
            lambda p: -loglik(p), point, method="Nelder-Mead", options={"maxfev": 300}
        ).fun
        < value + 1e-7
    )
    return np.sqrt(np.diag(np.linalg.inv(-approx_hess(np.array(point), loglik))))


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-5, 0), (1, 1e9)])
@pytest.mark.parametrize("covariance", ["full", "shared", "diagonal", "spherical"])
@pytest.mark.parametrize("family", ["normal", "multivariate_normal"])
def test_units_and_offsets_do_not_change_a_mixture(family, covariance, unit, shift):
    fit = lk.fit(TWO * unit + shift, lk.mixture(family, 2, covariance=covariance))
    assert fit.loglik == pytest.approx(-24.586593040446 - 10 * np.log(unit), abs=1e-8)
    np.testing.assert_allclose(
        np.ravel([part.mean for part in fit.distribution.components]) - shift,
        [0, 20 * unit],
        atol=1e-6 * unit,
    )
    np.testing.assert_allclose(
        [part.variance for part in fit.distribution.components], 2 * unit**2, rtol=1e-7
    )


@pytest.mark.parametrize("family", ["normal", "multivariate_normal"])
def test_a_collapsed_component_is_never_ranked(family):
    fit = lk.fit(np.append(quantiles(40), 9), lk.mixture(family, range(1, 4)))
    assert min(np.min(part.variance) for part in fit.distribution.components) > 0.01


@pytest.mark.parametrize("family", ["normal", "multivariate_normal"])
def test_em_does_not_stop_before_the_maximum(family):
    fit = lk.fit(np.append(quantiles(800), 2 + quantiles(200)), lk.mixture(family, 2))
    assert fit.loglik == pytest.approx(-1650.619283, abs=1e-6)
    assert fit.distribution.weights[0] == pytest.approx(0.806222, abs=1e-5)
    assert fit.method == "em"
    assert (np.diff(fit.trace.values) > -1e-9).all()


def test_mixture_of_different_families_with_censoring_and_a_prior():
    x = lk.Mixture([lk.Exponential(1), lk.Weibull(6, 10)], [0.3, 0.7]).sample(400, seed=0)
    seen, prior = x < 11, {"shape2": lk.Gamma(12, 2), "weights": lk.Dirichlet([3, 3])}
    fit = lk.fit(
        lk.right_censored(np.minimum(x, 11), seen),
        lk.mixture(["exponential", "weibull"]),
        prior=prior,
    )

    def log_posterior(p):
        a, b = stats.expon(scale=1 / p[1]), stats.weibull_min(p[2], scale=p[3])
        rows = np.where(
            seen, p[0] * a.pdf(x) + (1 - p[0]) * b.pdf(x), p[0] * a.sf(11) + (1 - p[0]) * b.sf(11)
        )
        return (
            np.log(rows).sum()
            + stats.gamma.logpdf(p[2], 12, scale=0.5)
            + stats.beta.logpdf(p[0], 3, 3)
        )

    names = ["weight1", "rate1", "shape2", "scale2"]
    se = is_maximum(log_posterior, [fit.params[name] for name in names], fit.log_posterior)
    np.testing.assert_allclose([fit.se[name] for name in names], se, rtol=1e-3)
    low, high = fit.interval("weight1")
    assert low < 0.3 < high
    assert not fit.exact_posterior


@pytest.mark.parametrize(
    "parts",
    [
        (lk.Poisson(2), lk.Poisson(12)),
        (lk.Gamma(3, 3), lk.Gamma(40, 5)),
        (lk.VonMises(-1.5, 8), lk.VonMises(1, 4)),
        (lk.StudentT(4, 0, 1), lk.StudentT(4, 9, 1)),
        (lk.Laplace(0, 1), lk.Laplace(9, 1)),
        (lk.Normal(0, 1), lk.Normal(0.1, 6)),
        (lk.Normal(-3, 1), lk.LogNormal(1, 0.4)),
        (lk.Dirichlet([9, 3, 2]), lk.Dirichlet([2, 3, 9])),
        (lk.Multinomial([0.7, 0.2, 0.1], 12), lk.Multinomial([0.1, 0.3, 0.6], 12)),
        (lk.MultivariateT(4, [0, 0], np.eye(2)), lk.MultivariateNormal([7, 7], np.eye(2))),
    ],
    ids=lambda parts: parts[0].name + "+" + parts[1].name,
)
def test_a_mixture_of_any_families_fits_at_least_as_well_as_the_truth(parts):
    truth = lk.Mixture(parts, [0.4, 0.6])
    x = truth.sample(600, seed=0)
    fit = lk.fit(x, lk.mixture([type(part) for part in parts], starts=4))
    assert 0 < fit.loglik - truth.logpdf(x).sum() < 15
    assert fit.distribution.logpdf(x).sum() == pytest.approx(fit.loglik)
    np.testing.assert_allclose(
        fit.distribution.responsibilities(x).mean(axis=0), fit.distribution.weights, atol=1e-5
    )


def test_bic_chooses_the_number_of_components():
    x = lk.Mixture([lk.Normal(0, 1), lk.Normal(6, 1), lk.Normal(40, 2)], [0.6, 0.37, 0.03]).sample(
        500, seed=0
    )
    assert len(lk.fit(x, lk.mixture("normal", range(1, 5))).distribution.weights) == 3
    assert (
        len(lk.fit(ROWS, lk.mixture("multivariate_normal", range(1, 4))).distribution.weights) == 2
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("full", "full"), ("shared", "tied"), ("diagonal", "diag"), ("spherical", "spherical")],
)
def test_gaussian_mixtures_match_scikit_learn(ours, theirs):
    fit = lk.fit(ROWS, lk.mixture("multivariate_normal", 2, covariance=ours))
    peer = GaussianMixture(
        2, covariance_type=theirs, tol=1e-13, reg_covar=0, max_iter=5000, random_state=0
    ).fit(ROWS)
    assert fit.bic == pytest.approx(peer.bic(ROWS), abs=1e-6)
    assert np.isfinite(fit.se["cov2"]).all()


def test_standard_errors_of_a_gaussian_mixture_are_from_the_observed_information():
    fit = lk.fit(
        ROWS,
        lk.mixture("multivariate_normal", 2, covariance="spherical"),
        start=lk.Mixture([lk.MultivariateNormal(p.mean, np.eye(2)) for p in TRUTH.components]),
    )

    def loglik(p):
        return np.log(
            p[0] * stats.multivariate_normal(p[1:3], p[3]).pdf(ROWS)
            + (1 - p[0]) * stats.multivariate_normal(p[4:6], p[6]).pdf(ROWS)
        ).sum()

    def flat(d):
        return [d["weight1"], *d["mean1"], d["cov1"][0, 0], *d["mean2"], d["cov2"][0, 0]]

    np.testing.assert_allclose(
        flat(fit.se), is_maximum(loglik, flat(fit.params), fit.loglik), rtol=1e-3
    )


@pytest.mark.parametrize("family", ["multivariate_normal", "multivariate_t"])
def test_missing_cells_are_integrated_out(family):
    x = lk.MultivariateT(5, [3, -7], [[2, 1], [1, 3]]).sample(150, seed=0)
    x[::4, 0], x[1::5, 1] = np.nan, np.nan
    fit = lk.fit(x, family)
    gaps = np.isnan(x)

    def loglik(p):
        df, cov = p[5] if len(p) > 5 else np.inf, np.array([[p[2], p[3]], [p[3], p[4]]])
        alone = [
            stats.t(df, p[j], cov[j, j] ** 0.5).logpdf(x[gaps[:, 1 - j] & ~gaps[:, j], j]).sum()
            for j in (0, 1)
        ]
        return sum(alone) + stats.multivariate_t(p[:2], cov, df).logpdf(x[~gaps.any(axis=1)]).sum()

    def flat(d):
        *df, centre, matrix = d.values()
        return [*centre, *matrix[np.triu_indices(2)], *df]

    assert fit.missing == gaps.all(axis=1).sum()
    np.testing.assert_allclose(
        flat(fit.se), is_maximum(loglik, flat(fit.params), fit.loglik), rtol=1e-3
    )


def test_multivariate_normal_has_every_coordinate_right_and_divides_by_n():
    x = np.random.default_rng(1).normal([5, -1e9, 0.3], [1, 2, 1e-9], (50, 3))
    counts = np.arange(50) % 3
    fit = lk.fit(x, "multivariate_normal", weights=counts)
    np.testing.assert_allclose(fit.params["mean"], np.average(x, 0, counts), rtol=1e-14)
    np.testing.assert_allclose(
        fit.params["cov"], np.cov(x.T, fweights=counts, bias=True), rtol=1e-6
    )
    assert fit.method == "closed_form"
    with pytest.raises(lk.FitError, match="column 3 is constant, or follows from"):
        lk.fit(np.c_[ROWS, ROWS.sum(axis=1)], "multivariate_normal")


def test_light_tails_put_a_multivariate_t_on_its_boundary():
    x = np.random.default_rng(2).random((200, 2))
    fit = lk.fit(x, "multivariate_t")
    assert fit.boundary.startswith("df -> infinity")
    assert fit.loglik == pytest.approx(lk.fit(x, "multivariate_normal").loglik)


def test_dirichlet_multinomial_and_categorical():
    shares = lk.Dirichlet([0.5, 3, 40]).sample(100, seed=0)
    fit = lk.fit(shares, "dirichlet")
    se = is_maximum(
        lambda a: stats.dirichlet.logpdf(shares.T, a).sum(), fit.params["concentration"], fit.loglik
    )
    np.testing.assert_allclose(fit.se["concentration"], se, rtol=1e-3)
    counts = lk.fit([[3, 1, 0], [2, 2, 2]], "multinomial")
    assert counts.loglik == pytest.approx(
        stats.multinomial([4, 6], [0.5, 0.3, 0.2]).logpmf([[3, 1, 0], [2, 2, 2]]).sum()
    )
    np.testing.assert_allclose(
        counts.se["probs"], np.sqrt(np.array([0.25, 0.21, 0.16]) / 10), rtol=1e-6
    )
    labels = lk.fit(["u", "v", None, "u", "w"], "categorical", weights=[1, 1, 1, 2, 0])
    assert (labels.params["probs"], labels.missing, labels.n) == ({"u": 0.75, "v": 0.25}, 1, 4)
    assert labels.se["probs"]["u"] == pytest.approx(np.sqrt(0.75 * 0.25 / 4))
    with pytest.raises(lk.FitError, match="row 2"):
        lk.fit([[0.5, 0.5], [0.7, 0.7]], "dirichlet")


@pytest.mark.parametrize(
    "settings",
    [{"prior": {"mean1": lk.Normal(20, 1)}}, {"fixed": {"weight1": 0.7}}, {"fixed": {"sd1": 3}}],
)
def test_a_component_that_is_told_apart_may_be_the_upper_one(settings):
    x = np.r_[quantiles(30), 20 + 3 * quantiles(70)]
    assert lk.fit(x, lk.mixture("normal", 2), **settings).params["mean1"] == pytest.approx(
        20, abs=0.01
    )


def test_a_uniform_component_gets_its_ends():
    x = np.r_[quantiles(200), np.linspace(-20, 20, 50)]
    fit = lk.fit(x, lk.mixture(["normal", "uniform"], starts=3))
    assert (fit.params["low2"], fit.params["high2"]) == pytest.approx((-20, 20))
    two = lk.fit(
        np.r_[np.linspace(0, 1, 30), np.linspace(5, 7, 30)], lk.mixture("uniform", 2, starts=2)
    )
    assert two.loglik == pytest.approx(30 * np.log(0.5 * 0.25))


def test_mixtures_that_differ_in_covariance_are_both_ranked():
    x = lk.Mixture([lk.Normal(0, 1), lk.Normal(6, 1)]).sample(200, seed=0)
    own, shared = (lk.mixture("normal", 2, covariance=form) for form in ("full", "shared"))
    assert sorted(fit.n_params for fit in lk.compare(x, [own, shared])) == [4, 5]
    with pytest.raises(ValueError, match="Give each once"):
        lk.compare(x, [own, lk.mixture("normal", range(1, 3))])


def test_a_ranking_holds_a_parameter_of_a_multivariate_family():
    rows = lk.MultivariateT(4, [0, 0], np.eye(2)).sample(300, seed=0)
    ranking = lk.compare(rows, ["multivariate_normal", "multivariate_t"], fixed={"df": 4})
    assert [(fit.params.get("df"), fit.n_params) for fit in ranking] == [(4, 5), (None, 5)]


@pytest.mark.parametrize("fixed", [None, {"mean": [1.0, 2.0]}])
def test_missing_cells_with_a_prior_reach_the_mode_of_scipys_posterior(fixed):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 2)) + 1.2
    rows[:12, 0] = rows[12:16, 1] = np.nan

    def log_posterior(mean, cov):
        alone = stats.norm.logpdf(rows[:16], mean, np.sqrt(cov.diagonal()))
        prior = stats.invwishart.logpdf(cov, 6, np.eye(2))
        prior += stats.multivariate_normal.logpdf(mean, [0, 0], cov)
        return (
            np.nansum(alone) + stats.multivariate_normal.logpdf(rows[16:], mean, cov).sum() + prior
        )

    prior = lk.NormalInverseWishart(np.zeros(2), 1, 6, np.eye(2))
    fit = lk.fit(rows, "multivariate_normal", prior=prior, fixed=fixed)
    mean, cov = fit.params["mean"], fit.params["cov"]
    assert fit.log_posterior == pytest.approx(log_posterior(mean, cov))
    for move in rng.normal(0, 1e-3, (20, 3, 2)):
        moved = mean if fixed else mean + move[0], cov + move[1:] + move[1:].T
        assert log_posterior(*moved) < fit.log_posterior


@pytest.mark.parametrize("rows", [150, 2000])
def test_errors_of_a_censored_and_truncated_mixture_are_from_the_observed_information(rows):
    truth = lk.Mixture([lk.Normal(0, 1), lk.Normal(5, 1), lk.Normal(10, 1)], [0.3, 0.3, 0.4])
    x = truth.sample(rows, seed=0)
    x = x[x > -1]
    lower, upper = np.where(x > 4, np.floor(x), x), np.where(x > 4, np.ceil(x), x)
    upper[x > 11] = np.inf
    lower[x > 11] = 11
    spec = lk.mixture("normal", 3, covariance="shared", starts=3)
    fit = lk.fit(lk.censored(lower, upper), spec, truncation=(-1, None), fixed={"mean2": 5})

    def loglik(p):
        weights, parts = np.array([p[0], p[1], 1 - p[0] - p[1]]), stats.norm([p[2], 5, p[3]], p[4])
        between = parts.sf(lower[:, None]) - parts.sf(upper[:, None])
        each = np.where((x > 4)[:, None], between, parts.pdf(x[:, None]))
        return np.log(each @ weights / (parts.sf(-1) @ weights)).sum()

    names = ["weight1", "weight2", "mean1", "mean3", "sd"]
    se = is_maximum(loglik, [fit.params[name] for name in names], fit.loglik)
    np.testing.assert_allclose([fit.se[name] for name in names], se, rtol=1e-3)


def test_small_groups_among_many_rows_are_found_however_tight_or_far():
    x = np.r_[quantiles(3000), 0.7 + 0.01 * quantiles(90), 5000 + quantiles(6)]
    truth = lk.Mixture(
        [lk.Normal(0, 1), lk.Normal(0.7, 0.01), lk.Normal(5000, 1)], np.array([3000, 90, 6]) / 3096
    )
    assert lk.fit(x, lk.mixture("normal", 3)).loglik > truth.logpdf(x).sum()


@pytest.mark.parametrize("count", [16])
def test_many_components_reach_a_likelihood_as_high_as_scikit_learns(count):
    rng = np.random.default_rng(count)
    x = rng.normal(size=1500) + 6 * rng.integers(count, size=1500)
    fit = lk.fit(x, lk.mixture("normal", count))
    peer = GaussianMixture(count, n_init=5, random_state=0).fit(x[:, None])
    assert fit.loglik >= 1500 * peer.score(x[:, None]) - 1e-6
    assert (np.diff([part.mean for part in fit.distribution.components]) > 0).all()


def test_each_groups_mixture_is_the_one_that_it_has_alone():
    sizes = [40, 45, 900, 1000]
    parts = [np.r_[quantiles(n), 4 + i + 2 * quantiles(n // 2)] for i, n in enumerate(sizes)]
    groups = np.repeat(range(4), list(map(len, parts)))
    fits = lk.fit(np.concatenate(parts), lk.mixture("normal", 2), by=groups)
    for i, x in enumerate(parts):
        assert fits[i].params == pytest.approx(lk.fit(x, lk.mixture("normal", 2)).params, abs=1e-6)


def test_the_trace_of_a_small_mixture_rises_to_its_maximum():
    fit = lk.fit(np.append(quantiles(80), 3 + quantiles(40)), lk.mixture("normal", 2))
    assert len(fit.trace.values) > 5
    assert (np.diff(fit.trace.values) > -1e-9).all()
    assert fit.trace.values[-1] == pytest.approx(fit.loglik)


def test_a_component_may_rule_out_the_values_of_another():
    parts = lk.GEV(10, 2, 0.1).sample(60, seed=0), lk.GEV(50, 10, 0.4).sample(60, seed=1)
    x, apart = np.concatenate(parts), [lk.fit(each, "gev").distribution for each in parts]
    assert apart[1].quantile(0) > x.min()
    assert lk.fit(x, lk.mixture("gev", 2)).loglik >= lk.Mixture(apart).logpdf(x).sum()


@pytest.mark.parametrize("joint", [True, False])
def test_errors_of_a_mixture_of_ts_with_priors_are_from_scipys_posterior(joint):
    x = lk.MultivariateT(3, [0, 0], [[1, 0.5], [0.5, 2]]).sample(80, seed=0)
    x[:30] += 7
    center, matrix = np.array([1.0, 2.0]), np.array([[3.0, 1.0], [1.0, 2.0]])
    on_parts = {"loc": lk.MultivariateNormal(center, matrix)}
    if joint:
        on_parts = {("loc", "scale"): lk.NormalInverseWishart(center, 0.2, 4, matrix)}
    prior = on_parts | {"weights": lk.Dirichlet([6, 6])}
    fit = lk.fit(x, lk.mixture("multivariate_t", 2), prior=prior)

    def log_posterior(p):
        density, total = 0, stats.beta.logpdf(p[0], 6, 6)
        for weight, (df, *loc, a, b, c) in zip([p[0], 1 - p[0]], p[1:].reshape(2, 6), strict=True):
            scale = np.array([[a, b], [b, c]])
            density += weight * stats.multivariate_t.pdf(x, loc, scale, df)
            total += stats.multivariate_normal.logpdf(loc, center, scale / 0.2 if joint else matrix)
            total += stats.invwishart.logpdf(scale, 4, matrix) if joint else 0
        return total + np.log(density).sum()

    def flat(d):
        own = [[d[f"df{k}"], *d[f"loc{k}"], *d[f"scale{k}"][np.triu_indices(2)]] for k in (1, 2)]
        return np.append(d["weight1"], own)

    variances = np.linalg.inv(-approx_hess(flat(fit.params), log_posterior)).diagonal()
    np.testing.assert_allclose(flat(fit.se), np.sqrt(variances), rtol=1e-3)


@pytest.mark.parametrize("family", ["dirichlet", "multinomial"])
def test_errors_of_a_mixture_of_shares_or_counts_are_from_the_observed_information(family):
    rng, counts = np.random.default_rng(0), family == "multinomial"
    x = np.vstack([rng.dirichlet([9, 3, 5], 60), rng.dirichlet([2, 8, 4], 40)])
    x = rng.multinomial(12, x) if counts else x
    fit = lk.fit(x, lk.mixture(family, 2))

    def density(p):
        if counts:
            return stats.multinomial.pmf(x, 12, [*p, 1 - p.sum()])
        return stats.dirichlet.pdf(x.T, p)

    def loglik(p):
        first, second = p[1:].reshape(2, -1)
        return np.log(p[0] * density(first) + (1 - p[0]) * density(second)).sum()

    def flat(d):
        weight, first, _, second = d.values()
        return np.hstack([weight, first[: 3 - counts], second[: 3 - counts]])

    variances = np.linalg.inv(-approx_hess(flat(fit.params), loglik)).diagonal()
    np.testing.assert_allclose(flat(fit.se), np.sqrt(variances), rtol=1e-3)
