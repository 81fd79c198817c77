"""The search finds the maximum that exists, and names what stands in the way of any other."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import likeliest as lk
from likeliest._optimize.anderson import anderson_accelerate
from likeliest._optimize.newton import inverse_curvature, newton
from likeliest._optimize.problem import Derivatives, Problem

PEAKS = stats.genpareto.rvs(0.2, 30, 7, size=150, random_state=1)


@pytest.mark.parametrize("lower", [30, np.full(150, 30)], ids=["one limit", "one per row"])
def test_the_lower_truncation_is_the_threshold_of_a_generalized_pareto(lower):
    shape, _, scale = stats.genpareto.fit(PEAKS, floc=30)
    fit = lk.fit(PEAKS, "generalized_pareto", truncation=(lower, None))
    assert fit.params == pytest.approx({"loc": 30, "scale": scale, "shape": shape}, rel=1e-3)


@pytest.mark.parametrize(
    "x", [PEAKS, PEAKS[:12], lk.censored(PEAKS, PEAKS + 1), [51, 56, 58, 66, 145, 152, 263]]
)
def test_peaks_far_above_the_default_threshold_ask_for_it(x):
    with pytest.raises(lk.FitError, match="far above the threshold loc"):
        lk.fit(x, "generalized_pareto")


def test_only_the_group_that_lies_far_above_the_threshold_fails():
    x, groups = np.r_[PEAKS, PEAKS - 30], np.repeat(["peaks", "excesses"], 150)
    assert list(lk.fit(x, "generalized_pareto", by=groups).failures) == ["peaks"]
    assert not lk.fit(x, "generalized_pareto", by=groups, fixed={"loc": 0}).failures


def test_a_pareto_scale_behind_the_truncation_is_put_on_it():
    x = np.round(stats.pareto.rvs(1.3, size=200, random_state=1), 1)
    fit = lk.fit(x, "pareto", truncation=(1, None))
    assert fit.params == pytest.approx({"shape": 1 / np.log(x).mean(), "scale": 1})  # Hill
    assert fit.boundary == "scale = 1 (any lower fits as well)"


@pytest.mark.parametrize("side", [1, -1])
def test_a_laplace_centre_behind_the_truncation_has_no_estimate(side):
    x = np.round(1 + np.random.default_rng(1).pareto(1.3, 200), 1)
    with pytest.raises(lk.FitError, match="level"):
        lk.fit(side * x, "laplace", truncation=(side, None)[::side])


@pytest.mark.parametrize("x", [[2, 6] * 4, [0, 2] * 5, [6, 12] * 50, [90, 110] * 3])
@pytest.mark.parametrize("start", [None, {"size": 3}])
def test_counts_whose_variance_equals_their_mean_are_on_the_poisson_boundary(x, start):
    fit = lk.fit(x, "negative_binomial", start=start)
    assert (fit.params["size"], fit.boundary) == (np.inf, "size -> infinity (Poisson)")
    assert fit.se["mean"] == pytest.approx(np.sqrt(np.mean(x) / len(x)))


def test_a_peak_that_lies_on_a_bound_is_a_boundary():
    fit = lk.maximize(lambda a: -(a**2), {"a": 1.0}, bounds={"a": (0, None)})
    assert fit.params["a"] == 0
    assert fit.boundary.startswith("a = 0")


def test_a_negative_time_is_refused_on_a_censored_unit_too():
    times = lk.right_censored([120, -365, 200, 310, 0], [1, 0, 1, 1, 0])
    with pytest.raises(lk.FitError, match=r"1 censored value is negative \(first at row 2: -365"):
        lk.fit(times, "weibull")
    assert lk.fit(times, "normal").n == 5


@pytest.mark.parametrize("family", ["von_mises", lk.mixture("von_mises", 2)])
@pytest.mark.parametrize("kappa", [0.5, 4, 3000])
def test_degrees_are_refused(family, kappa):
    degrees = np.degrees(np.random.default_rng(1).vonmises(-2, kappa, 300)) % 360
    for x in (degrees, degrees.round(), degrees - 360):
        with pytest.raises(lk.FitError, match="degrees"):
            lk.fit(x, family)


def test_radians_may_lie_in_any_turn():
    rng = np.random.default_rng(1)
    x = rng.vonmises(-2, 4, 50)
    fit = lk.fit(x + 2 * np.pi * rng.integers(-9, 9, 50), "von_mises")
    assert fit.params["kappa"] == pytest.approx(stats.vonmises.fit(x, fscale=1)[0])


@pytest.mark.parametrize("seed", [16, *range(6)])
def test_a_weibull_mixture_is_no_lower_than_the_peak_at_the_truth(seed):
    rng = np.random.default_rng(seed)
    worn = rng.random(120) < 0.15
    life = np.where(worn, 2000 * rng.weibull(8, 120), 1400 * rng.weibull(0.4, 120))
    end = rng.uniform(300, 7000, 120)
    time, failed = np.ceil(np.minimum(life, end)), life <= end

    def log_part(log_shape, log_scale):
        z = np.exp(log_shape) * (np.log(time) - log_scale)
        return failed * (log_shape + z - np.log(time)) - np.exp(z)

    def cost(p):
        weights = special.log_expit([p[0], -p[0]])
        return -np.logaddexp(weights[0] + log_part(*p[1:3]), weights[1] + log_part(*p[3:])).sum()

    peak = -optimize.minimize(cost, [-2, 2, 7.6, -1, 7.2]).fun
    assert lk.fit(lk.right_censored(time, failed), lk.mixture("weibull", 2)).loglik > peak - 1e-3


def test_a_gev_seen_only_in_its_lower_tail_has_its_maximum():
    failed = np.array([2, 5, 3, 4, 9, 6, 13, 8, 22, 33, 27, 26])
    sound = [1673, 1768, 773, 1435, 712, 1004, 1220, 660, 1422, 1963, 1926, 1435] - failed
    age, none = np.arange(1.0, 13), [None] * 12

    def cost(p):  # F = exp(-exp(p1) (age - p0)^-p2)
        h = np.exp(p[1]) * (age - min(p[0], 0.99)) ** -p[2]
        return failed @ h - sound @ np.log(-np.expm1(-h))

    right = optimize.minimize(cost, [-1, 2, 0.4], method="Nelder-Mead", tol=1e-10)
    fit = lk.fit(lk.censored([*none, *age], [*age, *none]), "gev", weights=np.r_[failed, sound])
    assert (fit.loglik, fit.params["shape"]) == pytest.approx((-right.fun, 1 / right.x[2]), 1e-4)


def test_johnson_su_is_fitted_by_name_but_not_ranked_unasked():
    x = stats.johnsonsu.rvs(-0.5, 0.9, 2, 1.5, size=300, random_state=0)
    right = stats.johnsonsu.logpdf(x, *stats.johnsonsu.fit(x)).sum()
    assert lk.fit(x, "johnson_su").loglik == pytest.approx(right, abs=1e-4)
    assert "johnson_su" not in [row["family"] for row in lk.compare(x).rows()]


def test_huge_numbers_of_components_and_starts_are_refused_at_once():
    with pytest.raises(ValueError, match="from 1 to 200 components"):
        lk.mixture("normal", range(1, 10**15))
    with pytest.raises(ValueError, match="starts from 1 to 1000"):
        lk.mixture("normal", 2, starts=10**9)


def test_more_parameters_than_rows_are_refused_without_a_search():
    with pytest.raises(lk.FitError, match="4 rows cannot settle its 599 parameters"):
        lk.fit([1, 2, 4, 6], lk.mixture("normal", 200))


def test_a_predictor_far_from_zero_keeps_its_slope_and_error():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = 1 + 2 * x + rng.normal(size=200)
    fit = lk.maximize(lambda a, b: (y - a - b * (x + 1e7)) ** 2 / -2, {"a": 0.0, "b": 0.0})
    assert fit.params["b"] == pytest.approx(stats.linregress(x, y).slope, rel=1e-4)
    assert fit.se["b"] == pytest.approx(1 / np.sqrt(200 * x.var()), rel=1e-3)


@pytest.mark.parametrize(("seed", "n"), [(0, 101), (1, 100), (2, 1001)])
def test_a_maximum_at_a_corner_has_the_error_of_a_median(seed, n):
    x = np.random.default_rng(seed).laplace(3, 2, n)
    fit = lk.maximize(lambda loc: -np.abs(x - loc) / 2, {"loc": 0.0})
    assert fit.loglik == pytest.approx(-np.abs(x - np.median(x)).sum() / 2)
    assert fit.se["loc"] == pytest.approx(2 / np.sqrt(n), rel=0.25)


@pytest.mark.parametrize("join", [np.add, np.multiply])
def test_a_ridge_of_corners_is_no_maximum(join):
    with pytest.raises(lk.FitError):
        lk.maximize(lambda a, b: -np.abs(PEAKS - join(a, b)), {"a": 5.0, "b": 5.0})


@pytest.mark.parametrize("shape", [4, 6])
def test_a_gev_with_a_very_heavy_tail_has_its_maximum(shape):
    x = stats.genextreme.rvs(-shape, size=2000, random_state=0)
    fit = lk.fit(x, "gev")
    assert 0 < fit.loglik - stats.genextreme.logpdf(x, -shape).sum() < 8
    assert fit.params["shape"] == pytest.approx(shape, rel=0.1)


def test_a_search_along_an_asymptote_gives_up_early():
    calls = []

    def derivatives(points, _):  # of -exp(-x), which has no maximum
        calls.append(points)
        rise = np.exp(-points)
        return Derivatives(-rise[:, 0], rise, -rise[:, None])

    far, ones = np.full((1, 1), np.inf), np.ones((1, 1))
    found = newton(Problem(None, derivatives, -far, far, ones[0], 1e-16 * ones), 0 * ones)
    assert not found.converged[0]
    assert len(calls) < 60


def test_accelerated_em_leaves_a_saddle():
    def step(point):  # slow gradient ascent, from near the saddle at 0 to the peak at (1, 0)
        x, y = point
        value = x**2 / 2 - x**4 / 4 - y**2 / 2
        return value, point + 1e-3 * np.array([x - x**3, -y]), np.ones(2)

    found = anderson_accelerate(step, np.array([1e-3, 0.0]), evaluations=200)
    assert found.converged[0]
    np.testing.assert_allclose(found.point[0], [1, 0], atol=1e-5)


def test_annealing_on_many_rows_ends_at_the_maximum_of_all():
    x = lk.Weibull(1.7, 3).sample(40_000, seed=0)
    fit = lk.fit(x, "weibull", method="annealing")
    assert fit.method == "annealing"
    assert fit.params["shape"] == pytest.approx(stats.weibull_min.fit(x, floc=0)[0], rel=1e-4)


@pytest.mark.parametrize("shape", [-0.45, 0.3])
def test_a_thinned_copy_has_nearly_the_fit_of_all_the_rows(shape):
    x = lk.GEV(1, 2, shape).sample(100_000, seed=2)
    fit = lk.fit(x, "gev")
    assert fit.loglik - fit.trace.values[0] < 0.05  # a subsample of that size would lose 18


def test_a_curvature_that_overflows_spares_the_others_of_its_batch():
    wild = np.array([[0, 1e20, -1e30], [1e20, 0, 1e20], [-1e30, 1e20, 0]])
    with np.errstate(all="ignore"):
        inverse, concave = inverse_curvature(
            np.array([wild, -4 * np.eye(3)]), np.zeros((2, 3), bool)
        )
    assert concave.tolist() == [False, True]
    assert inverse[1] == pytest.approx(np.eye(3) / 4)
