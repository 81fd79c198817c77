"""A multivariate normal per class: quadratic and linear discriminant analysis."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from likeliest.classify.expert import Densities, Expert, Labelled, Learner, NoSpread, cells_in
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.errors import FitError
from likeliest.estimation.em import Constraints
from likeliest.numerics.arrays import Floats, Integers, Real
from likeliest.numerics.caching import cached
from likeliest.numerics.ellipsoid import Ellipsoid, SingularError, independent_columns
from likeliest.numerics.ellipsoids import Ellipsoids
from likeliest.numerics.moments import Moments, times
from likeliest.numerics.special import LOG_ROOT_2PI
from likeliest.solvers.fixed_point import iterate
from likeliest.tables.features import Features, Schema

MOST_JOINT_COLUMNS = 5000


def usual_strength(columns: int) -> float:
    """How many imaginary rows a class's covariance is given by default."""
    return 1 + 0.3 * columns


def shrinkage_target(within: Floats, floor: Floats) -> Floats:
    """The covariance of those rows: the pooled one, with its correlations halved."""
    return (within + np.diag(within.diagonal())) / 2 + np.diag(floor)


def shrunk(moments: Moments, target: Floats, strength: float) -> Floats:
    """Each target's covariance, with `strength` imaginary rows added."""
    weight = moments.weight[:, :1, None]
    return np.where(weight > 0, (moments.scatter + strength * target) / (weight + strength), target)


def informative(moments: Moments) -> Integers:
    """The columns that are neither constant nor a combination of those before."""
    # Judged within the classes: over all rows, distant classes make any columns look collinear.
    within = moments.scatter.sum(axis=0)
    means = moments.mean[moments.weight[:, 0] > 0]
    sd = np.sqrt(np.where(within.diagonal() > 0, within.diagonal(), 1))
    correlation = within / sd / sd[:, None]
    kept = independent_columns(correlation, 1e-12)
    if kept.all():
        return np.arange(len(kept))
    slopes = (
        np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[np.ix_(kept, ~kept)])
        * sd[~kept]
        / sd[kept, None]
    )
    left = means[:, ~kept] - means[:, kept] @ slopes
    noise = 1e-14 * np.abs(means).max(axis=0) + 1e-7 * (
        np.ptp(means, axis=0) + np.sqrt(within.diagonal() / moments.weight[:, 0].sum())
    )
    kept[~kept] = np.ptp(left, axis=0) > noise[~kept] + noise[kept] @ np.abs(slopes)
    return np.flatnonzero(kept)


@dataclass(frozen=True, eq=False)
class JointNormal(Expert):
    """It covers all the numeric columns. `exact` is False if EM had to fill in missing cells."""

    covariance: str
    smoothing: float
    moments: Moments
    exact: bool = True

    @property
    def fewest_rows(self) -> int:
        return 1 if self.covariance == "shared" else 512

    def parts(self, schema: Schema) -> list[str]:
        return ["numeric columns"]

    def terms(self, block: Features) -> Floats:
        if not len(self.kept):
            return np.zeros((1, len(self.moments.weight), len(block)))
        squared, log_volumes, size = self._shapes.measure(
            block.some_columns(self.kept), block.gappy
        )
        squared *= -0.5
        squared -= log_volumes + size * LOG_ROOT_2PI
        return squared[None]

    def cells(self, block: Features) -> tuple[Real, int]:
        return cells_in(block, self.kept)

    def scorer(self, weights: Floats) -> Callable[[Features], Floats]:
        if self.covariance != "shared" or not len(self.kept):
            return lambda block: self.terms(block)[0] * weights[0]
        # With one covariance the squares are the same in every class, and a line is left.
        centre, whitener = self._shapes.centre, self._shapes.members[0].whitener
        means = np.array([each.centre - centre for each in self._shapes.members]) @ whitener.T
        slopes = weights[0] * means @ whitener
        base = weights[0] * np.vecdot(means, means)[:, None] / 2
        near = base.max() < 1e6
        # Values this near 0, for their spread, lose no more than 1e-12 by staying as they are.
        if as_given := (np.abs(slopes) @ np.abs(centre)).max() < 2500:
            base = base + slopes @ centre[:, None]

        def score(block: Features) -> Floats:
            if near:
                whole = len(self.kept) == block.numbers.shape[1]
                values = block.unchecked if whole else block.some_columns(self.kept)
                scores = times(slopes, values if as_given else values - centre[:, None]) - base
                if np.isfinite(scores.sum()):
                    return np.asarray(scores)
            return np.asarray(self.terms(block)[0] * weights[0])

        return score

    def densities(self, schema: Schema) -> Densities:
        members = (
            [MultivariateNormal(*each) for each in zip(*self.estimates, strict=True)]
            if len(self.kept)
            else []
        )
        return [(schema.numeric[self.kept], members)] * bool(members)

    def check(self) -> None:
        _ = len(self.kept) and self._shapes

    def __add__(self, other: Self) -> Self:
        return dataclasses.replace(
            self, moments=self.moments + other.moments, exact=self.exact and other.exact
        )

    def placed(self, order: Integers) -> Self:
        return dataclasses.replace(self, moments=self.moments.placed(order))

    @cached
    def kept(self) -> Integers:
        """The numeric columns that the normals cover."""
        if self.covariance in ("diagonal", "spherical"):
            return np.flatnonzero(self.moments.pooled().squares > 0)
        return informative(self.moments)

    @cached
    def estimates(self) -> tuple[Floats, Floats]:
        """Each class's mean and covariance."""
        kept, moments = self.kept, self.moments
        if len(kept) < moments.weight.shape[1]:
            moments = moments.of_columns(kept)
        pooled = moments.apart().pooled()
        total = self.moments.weight[:, 0].sum()
        within = moments.scatter.sum(axis=0) / total
        target = shrinkage_target(within, 1e-4 * pooled.squares / total)
        if self.covariance == "shared":
            cov = (total * within + self.smoothing * target) / (total + self.smoothing)
            cov = np.broadcast_to(cov, moments.scatter.shape)
        else:
            cov = shrunk(moments, target, self.smoothing)
        if self.covariance in ("diagonal", "spherical"):
            cov = np.array(list(map(Constraints(self.covariance).restricted, cov)))
        return np.where(moments.weight > 0, moments.mean, pooled.mean), cov

    @cached
    def _shapes(self) -> Ellipsoids:
        members: list[Ellipsoid] = []
        for code, (mean, cov) in enumerate(zip(*self.estimates, strict=True)):
            try:
                alike = members and self.covariance == "shared"
                members.append(members[0].moved(mean) if alike else Ellipsoid(mean, cov))
            except SingularError as singular:
                raise NoSpread(
                    None if self.covariance == "shared" else code, self.kept[singular.column]
                ) from None
        return Ellipsoids(members)


@dataclass(frozen=True, eq=False)
class JointNormalLearner(Learner):
    """Learns `JointNormal`. Missing cells are filled in by EM."""

    covariance: str
    smoothing: float

    def learn(self, rows: Labelled) -> JointNormal:
        found = self.summarise(rows)
        return found if found.exact else self._completed(rows, found.moments)

    def summarise(self, rows: Labelled) -> JointNormal:
        width = rows.features.numbers.shape[1]
        if width > MOST_JOINT_COLUMNS:
            raise ValueError(
                f"A joint density takes at most {MOST_JOINT_COLUMNS:,} columns, not {width:,}. Use "
                "NaiveBayes."
            )
        moments = rows.moments(full=True)
        complete = np.allclose(moments.weight[:, 0], rows.counts, rtol=1e-12, atol=0)
        return JointNormal(self.covariance, self.smoothing, moments, complete)

    def _completed(self, rows: Labelled, complete: Moments) -> JointNormal:
        """The expected moments at the maximum of the likelihood of the cells that are there."""
        x, counts = rows.features.cut(np.s_[:]).columns, rows.counts
        gappy = np.flatnonzero(np.isnan(x).any(axis=0))
        alone = rows.moments()
        overall = alone.pooled()
        variance = np.nan_to_num(overall.scatter / overall.weight)
        varies = np.flatnonzero(variance)
        origin = np.where(alone.weight > 0, alone.mean, overall.mean)
        weight = np.outer(counts, np.ones(len(x)))
        sd = np.sqrt(np.where(variance > 0, variance, 1))
        units = np.append(np.tile(sd, len(counts)), np.tile(np.outer(sd, sd), (len(counts), 1)))

        def expected(point: Floats) -> Moments:
            offset = point[: origin.size].reshape(origin.shape)
            cov = point[origin.size :].reshape(complete.scatter.shape)
            sums, products = np.zeros_like(offset), np.zeros_like(cov)
            pooled = np.tensordot(counts / counts.sum(), cov, 1)
            for code in np.flatnonzero(counts):
                own = (
                    pooled
                    if self.covariance == "shared"
                    else Constraints(self.covariance).restricted(cov[code])
                )
                blend = self.smoothing / (self.smoothing + counts[code])
                # The ridge lets collinear columns be completed, and is no part of the estimate.
                own = (
                    (1 - blend) * own
                    + blend * shrinkage_target(pooled, 1e-4 * variance)
                    + np.diag(1e-13 * variance)
                )
                shape = MultivariateNormal(
                    (origin + offset)[code, varies], own[np.ix_(varies, varies)]
                )
                members = gappy[rows.codes[gappy] == code]
                seen = shape.expect(x[np.ix_(varies, members)])[1](rows.each[members]).moments
                shift = seen.origin - origin[code, varies] + seen.offset
                sums[code, varies] = seen.weight * shift
                products[code][np.ix_(varies, varies)] = seen.scatter + np.outer(
                    sums[code, varies], shift
                )
            return complete + Moments.about(weight - complete.weight, origin, sums, products)

        def step(point: Floats) -> tuple[float, Floats, Floats] | None:
            try:
                found = expected(point)
            except ValueError:
                return None
            cov = found.scatter / np.maximum(counts, 1e-300)[:, None, None]
            return (
                0.0,
                np.append(np.where(weight > 0, found.origin - origin + found.offset, 0), cov),
                units,
            )

        start = np.append(np.zeros(origin.size), np.tile(np.diag(variance), (len(counts), 1)))
        found = iterate(step, start, evaluations=20 if self.smoothing else 1000, tolerance=1e-8)
        if found.value[0] == -np.inf or not (found.converged[0] or self.smoothing):
            raise FitError(
                "Too many cells are missing for a covariance per class. Use smoothing='auto'."
            )
        return JointNormal(self.covariance, self.smoothing, expected(found.point[0]), exact=False)
