"""Fit a family of several variables, or a mixture of such families."""

import dataclasses
from typing import Any

import numpy as np

from likeliest.distributions.elliptical import Elliptical, Scatter
from likeliest.distributions.families.categorical import Categorical
from likeliest.distributions.families.dirichlet import Dirichlet
from likeliest.distributions.families.multinomial import Multinomial
from likeliest.distributions.families.multivariate_normal import MultivariateNormal
from likeliest.distributions.mixture import Mixture
from likeliest.distributions.mixture_family import mixture_name
from likeliest.distributions.normal_inverse_wishart import NormalInverseWishart
from likeliest.errors import FitError, unknown
from likeliest.estimation import em
from likeliest.estimation.em_starts import SUBSAMPLE_ROWS, best_starts, with_fixed
from likeliest.estimation.priors import Posterior, Prior
from likeliest.estimation.search import check_method
from likeliest.fitting.request import Request
from likeliest.fitting.result import Fit, numbered_params
from likeliest.numerics.arrays import Floats
from likeliest.numerics.caching import cached
from likeliest.numerics.ellipsoid import SingularError
from likeliest.numerics.special import LOG_ROOT_2PI
from likeliest.samples.matrix import Matrix, Reader
from likeliest.samples.observations import Columns
from likeliest.solvers.newton import inverse_curvature
from likeliest.solvers.problem import Trace

MOST_DIFFERENCED = 1500  # parameters, each of which costs two passes


def fit_multivariate(
    parts: tuple[Any, ...], covariance: str, tries: int | None, request: Request, group: int | None
) -> Fit:
    """`tries` is the number of starts of a mixture, and None for a single family."""
    name = parts[0].name if tries is None else mixture_name(parts)
    request.refuse(name, "censoring", "truncation")
    strict = next((part for part in parts if not part.marginalises), None)
    reader = Reader(
        request.recipe,
        group,
        strict is None,
        strict and strict.possible,
        (strict or parts[0]).needs,
    )
    data = Matrix(reader, request.source)
    try:
        constraints = _constraints(parts, covariance, request, data.width)
        closed = len(parts) == 1 and _has_closed_form(parts[0], constraints, data)
        check_method(request.method, ["closed_form"] * closed + ["em"], f"this {name} fit")
        mixture, trace = _search(parts, constraints, data, tries or 1, request, closed)
    except FitError as problem:
        raise FitError(f"Cannot fit {name} to {request.recipe.subject}: {problem}") from None
    return MultivariateFit(name, mixture, constraints, data, trace, tries is not None)


class MultivariateFit(Fit):
    """Standard errors may cost many passes, so they are worked out when first asked for."""

    def __init__(
        self,
        name: str,
        mixture: Mixture,
        constraints: em.Constraints,
        data: Matrix,
        trace: Trace,
        mixed: bool,
    ) -> None:
        self._mixture = mixture
        self._constraints = constraints
        self._data = data
        self._mixed = mixed
        self.family = name
        self.distribution = mixture if mixed else mixture.components[0]
        self.params = numbered_params(mixture) if mixed else self.distribution.params
        self.method = trace.method
        self.trace = trace
        self.subject = data.reader.recipe.subject
        self.n, self.missing = data.counts.weight, data.counts.missing
        self.loglik = float(trace.values[-1])
        self.columns = data.names
        if constraints.conjugate or constraints.on_centre or constraints.on_weights:
            self.log_prior = constraints.log_prior(mixture)
            self.loglik -= self.log_prior
        if "df" not in constraints.fixed and any(
            getattr(part, "df", 0) == np.inf for part in mixture.components
        ):
            self.boundary = "df -> infinity (multivariate normal)"
        if not mixed and np.any(getattr(self.distribution, "probs", 1) == 0):
            self.boundary = "some probs = 0 (never seen)"

    @cached
    def free(self) -> float:  # type: ignore[override]
        return self._constraints.parameter_count(self._mixture)

    @cached
    def se(self) -> dict[str, Any]:  # type: ignore[override]
        part = self._mixture.components[0]
        mixture = self._mixture
        if self._textbook:
            variance = part.cov.diagonal()
            return {
                "mean": np.sqrt(variance / self.n),
                "cov": np.sqrt((part.cov**2 + np.outer(variance, variance)) / self.n),
            }
        *errors, last = em.unflattened(mixture, np.sqrt((self._loadings**2).sum(axis=0)))
        found: dict[str, Any] = {}
        for k, (part, own) in enumerate(zip(mixture.components, errors, strict=True)):
            if "df" in own:
                own["df"] = own["df"] * part.df**2 if part.df < np.inf else np.nan
            own = (
                {"weight": last["weights"][k]}
                if self._mixed and "weights" not in self._constraints.fixed
                else {}
            ) | own
            found |= {
                f"{name}{k + 1}" if self._mixed else name: se
                for name, se in own.items()
                if name not in self._constraints.fixed
            }
        return found

    @cached
    def bayes(self) -> Posterior | None:  # type: ignore[override]
        constraints, part = self._constraints, self.distribution
        if (
            self.log_posterior is None
            or self._mixed
            or not _has_closed_form(type(part), constraints, self._data)
        ):
            return None
        seen = constraints.expect(self._mixture, self._data).summaries[0]
        predictive: Any
        if isinstance(part, Multinomial):
            after: Any = Dirichlet(constraints.conjugate.values + seen.total)
            key = "probs"
            here = after.joint_log_density(*part.probs)
            predictive = Categorical(after.mean)
        elif constraints.on_centre is not None:
            after = MultivariateNormal(*constraints.centre_posterior(part, seen))
            key = "mean"
            here = after.logpdf(part.mean)
            predictive = MultivariateNormal(after.mean, after.cov + part.cov)
        else:
            after = constraints.conjugate.updated(seen)
            key = after.covers
            here = after.logpdf((part.mean, part.cov))
            predictive = after.predictive()
        return Posterior({key: after}, True, float(self.log_posterior - here), predictive)

    def observations(self) -> Columns:
        some = self._data.subsample(SUBSAMPLE_ROWS)
        return Columns(some.x, weights=some.weights)

    @property
    def _textbook(self) -> bool:
        plain = (
            self.method == "closed_form" and self.log_prior is None and not self._constraints.fixed
        )
        return plain and isinstance(self.distribution, MultivariateNormal)

    @cached
    def _loadings(self) -> Floats:
        """A root of the covariance of all coordinates, from differences of the exact score."""
        mixture, constraints, data = self._mixture, self._constraints, self._data
        centre = em.vector(em.coordinates(mixture))
        if self.free > MOST_DIFFERENCED:
            return np.full((1, len(centre)), np.nan)
        with np.errstate(all="ignore"):
            if not np.isclose(constraints.expect(mixture, data).loglik, self.loglik, rtol=1e-6):
                raise ValueError("The data have been changed since the fit. Fit them again.")
            basis = np.reshape(
                [em.spread_out(mixture, each) for each in constraints.directions(mixture)],
                (-1, len(centre)),
            )

            def score(move: Floats) -> Floats:
                return basis @ em.vector(
                    constraints.score(em.rebuilt(mixture, centre + move), data)
                )

            hessian = np.reshape(
                [(score(1e-4 * move) - score(-1e-4 * move)) / 2e-4 for move in basis],
                (len(basis),) * 2,
            )
            inverse, concave = inverse_curvature(
                (hessian + hessian.T)[None] / 2, np.zeros((1, len(basis)), bool)
            )
        return np.linalg.cholesky(inverse[0]).T @ basis if concave[0] else basis * np.nan


def _search(
    parts: tuple[Any, ...],
    constraints: em.Constraints,
    data: Matrix,
    tries: int,
    request: Request,
    closed: bool,
) -> tuple[Mixture, Trace]:
    textbook = parts == (MultivariateNormal,) and not (request.fixed or request.prior)
    if textbook and closed and request.method != "em" and request.start is None:
        normal = _single_start(MultivariateNormal, constraints, data)
        # At the estimate, the mean of the squared distances is the number of columns.
        each = normal.ellipsoid.log_volume + data.width * (LOG_ROOT_2PI + 0.5)
        mixture = Mixture.unchecked({"components": (normal,), "weights": np.ones(1)})
        return mixture, Trace("closed_form", np.array([-data.counts.weight * each]))
    if request.start is not None:
        start = request.start if isinstance(request.start, Mixture) else Mixture([request.start])
        if tuple(map(type, start.components)) != parts or start.dimension != data.width:
            raise ValueError("The start must have the fit's own families, components and columns.")
        starts = [with_fixed(start, constraints)]
    elif len(parts) == 1:
        starts = [with_fixed(Mixture([_single_start(parts[0], constraints, data)]), constraints)]
    else:
        starts = best_starts(parts, constraints, data, tries, request.seed)
    for start in starts:
        mixture, found = constraints.run(start, data)
        if found.converged[0] and not _spiked(mixture, constraints, data):
            method = "closed_form" if closed and request.method != "em" else "em"
            return _in_order(mixture, request), Trace(method, found.trace.values)
    if len(parts) == 1:
        raise FitError(
            "no maximum was found: the rows lie in a subspace, are drawn towards one, or differ "
            "too little. Leave out a column, or give a prior."
        )
    raise FitError(
        "from every start, a component collapsed onto a few rows or EM did not converge. Use "
        "fewer components, a simpler covariance, or a NormalInverseWishart prior."
    )


def _single_start(family: Any, constraints: em.Constraints, data: Matrix) -> Any:
    """For the normal and the t, the moments of all the rows, which also show what is singular."""
    if not issubclass(family, Elliptical):
        some = data.subsample(SUBSAMPLE_ROWS)
        try:
            return family.start(some.x.T, some.weights_of(np.s_[:]))
        except ValueError as problem:
            raise FitError(str(problem)) from None
    full = not data.counts.gappy
    if (
        not full
        and constraints.conjugate is None
        and not constraints.fixed
        and constraints.covariance == "full"
    ):
        together = data.total(lambda x, w: (~np.isnan(x) * w) @ ~np.isnan(x.T))
        for pair in np.argwhere(together == 0)[:1]:
            raise FitError(
                f"no row has both {' and '.join(map(data.column_name, pair))}, so nothing shows "
                "their covariance."
            )
    moments = data.moments(full)
    if not full:
        moments = dataclasses.replace(moments, scatter=np.diag(moments.scatter))
    seen = Scatter(data.counts.weight, moments)
    seen = seen + constraints.conjugate.as_data() if constraints.conjugate else seen
    centre = np.asarray(constraints.fixed.get(family.roles[0], seen.moments.mean), dtype=float)
    matrix = constraints.fixed.get(
        family.roles[1], constraints.restricted(seen.around(centre) / seen.weight)
    )
    try:
        return family(
            **{"df": 8.0} if "df" in family.__annotations__ else {},
            **dict(zip(family.roles, (centre, matrix), strict=True)),
        )
    except SingularError as singular:
        raise FitError(
            f"{data.column_name(singular.column)} is constant, or follows from the columns before "
            "it, so the likelihood is unbounded. Leave it out, add rows, or give a prior."
        ) from None


def _spiked(mixture: Mixture, constraints: em.Constraints, data: Matrix) -> bool:
    needed = (
        mixture.dimension + 0.5
        if constraints.covariance == "full"
        else 1.5 * (constraints.covariance != "shared")
    )
    loose = (
        len(mixture.weights) > 1
        and constraints.conjugate is None
        and isinstance(mixture.components[0], Elliptical)
    )
    return bool(
        loose
        and "cov" not in constraints.fixed
        and mixture.weights.min() * max(data.counts.weight, data.counts.rows) < needed
    )


def _in_order(mixture: Mixture, request: Request) -> Mixture:
    """Like components are numbered by their means, unless their places were given."""
    placed = request.start is not None or "weights" in {
        *(request.fixed or ()),
        *Prior.keyed(request.prior),
    }
    if placed or len(set(map(type, mixture.components))) > 1:
        return mixture
    order = np.argsort([part.mean[0] for part in mixture.components], kind="stable")
    return Mixture([mixture.components[k] for k in order], mixture.weights[order])


def _has_closed_form(family: Any, constraints: em.Constraints, data: Matrix) -> bool:
    if family is not MultivariateNormal:
        return family is Multinomial
    return not data.counts.gappy and (
        "cov" in constraints.fixed
        if constraints.on_centre
        else not (constraints.conjugate and constraints.fixed)
    )


def _constraints(
    parts: tuple[Any, ...], covariance: str, request: Request, dimension: int
) -> em.Constraints:
    names = [
        *dict.fromkeys(name for part in parts for name in part.__annotations__),
        *["weights"] * (len(parts) > 1),
    ]
    fixed = dict(request.fixed or {})
    for name in fixed.keys() - set(names):
        raise unknown("parameter", name, names)
    roles = getattr(parts[0], "roles", (None, None))
    allowed = (
        {
            roles: NormalInverseWishart,
            ("mean", "cov"): NormalInverseWishart,
            roles[0]: MultivariateNormal,
        }
        if roles[0]
        else {}
    )
    allowed |= {name: Dirichlet for name in ("probs", "weights") if name in names}
    terms = Prior.keyed(request.prior)
    for key, density in terms.items():
        size = len(parts) if key == "weights" else dimension
        if not isinstance(density, allowed.get(key, ())) or len(terms[key].mean) != size:
            takes = (
                "; ".join(f"{kind.__name__} on {name}" for name, kind in allowed.items()) or "none"
            )
            raise ValueError(
                f"The prior of {key!r} does not suit this fit and its size. It takes: {takes}."
            )
        if isinstance(density, Dirichlet) and density.values.min() < 1:
            raise ValueError("A Dirichlet prior needs concentrations of 1 or more to have a mode.")
    on_weights = terms.pop("weights", None)
    on_centre = terms.pop(roles[0], None)
    if terms and on_centre:
        raise ValueError(f"{roles[0]} has two priors; give it one.")
    return em.Constraints(
        covariance, fixed, next(iter(terms.values()), None), on_centre, on_weights
    )
