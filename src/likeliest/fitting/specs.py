"""What can stand in for a family: a mixture, a kernel density or a histogram to be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from likeliest._stored import Stored
from likeliest.distributions.catalogue import family_named
from likeliest.distributions.family import Family
from likeliest.distributions.multivariate import Multivariate
from likeliest.errors import unknown

COVARIANCES = ("full", "shared", "diagonal", "spherical")
BANDWIDTH_RULES = ("scott", "silverman", "plugin", "cv")
MOST_COMPONENTS = 200
MOST_STARTS = 1000


@dataclass(frozen=True)
class MixtureSpec(Stored):
    """A mixture to fit, as made by `mixture`.

    Attributes
    ----------
    candidates : tuple of tuple of class
        The components' families, for each number of components that is tried.
    covariance : str
        The form of normal components' covariance.
    starts : int
        The number of seeded starts.
    """

    candidates: tuple[tuple[Any, ...], ...]
    covariance: str
    starts: int

    _state_keys = ("candidates", "covariance", "starts")


@dataclass(frozen=True)
class KernelSpec(Stored):
    """A kernel density to fit, as made by `kde`.

    Attributes
    ----------
    bandwidth : str, float or array_like
        The kernel's standard deviation, or the name of a rule for it.
    bounds : (low, high) or None
        The limits at which the density is reflected.
    """

    bandwidth: Any
    bounds: Any

    _state_keys = ("bandwidth", "bounds")


@dataclass(frozen=True)
class HistogramSpec(Stored):
    """A histogram to fit, as made by `histogram`.

    Attributes
    ----------
    bins : int, array_like or None
        The number of bins, their edges, or None for the default rule.
    """

    bins: Any

    _state_keys = ("bins",)


def mixture(
    family: str | type[Family | Multivariate] | Sequence[str | type[Family | Multivariate]],
    components: int | Sequence[int] | None = None,
    *,
    covariance: str = "full",
    starts: int = 10,
) -> MixtureSpec:
    """A mixture to fit, in place of a family in `fit`, `compare` or a classifier.

    Parameters
    ----------
    family : str, class, or list of these
        The family of every component, or of each in turn.
    components : int or sequence of int, optional
        How many components there are, from 1 to 200. Given several numbers, such as a range, the
        fit takes the one of least BIC. A list of families needs none.
    covariance : {"full", "shared", "diagonal", "spherical"}, default "full"
        For normal components, the form of their covariance. "shared" gives all the same one.
    starts : int, default 10
        How many seeded starts the search runs from, at most 1,000. In one variable, half as many
        again try a narrow component inside a fit of the others.

    Returns
    -------
    MixtureSpec
        What to fit. The fit's `distribution` is a `Mixture`.

    See Also
    --------
    Mixture : A mixture whose parameters are known.

    Examples
    --------
    >>> import likeliest as lk
    >>> fit = lk.fit([1, 2, 3, 4, 5, 21, 22, 23, 24, 25], lk.mixture("normal", 2))
    >>> round(fit.params["mean1"], 6), round(fit.params["mean2"], 6)
    (3.0, 23.0)
    """
    if covariance not in COVARIANCES:
        raise unknown("covariance", covariance, COVARIANCES)
    if isinstance(family, list | tuple):
        if components not in (None, len(family)):
            raise ValueError(f"There are {len(family)} families, but {components} components.")
        counts = [1]
        parts = tuple(map(family_named, family))
    else:
        # One more than the most is enough to refuse a huge range, without listing it.
        some = components[: MOST_COMPONENTS + 1] if isinstance(components, range) else components
        counts = np.atleast_1d(np.asarray(some)).tolist()
        parts = (family_named(family),)
    allowed = all(isinstance(k, int) and 1 <= k * len(parts) <= MOST_COMPONENTS for k in counts)
    if not counts or not allowed:
        raise ValueError(
            f"Give from 1 to {MOST_COMPONENTS} components, or a range, not {components!r}."
        )
    if not any(all(issubclass(part, kind) for part in parts) for kind in (Family, Multivariate)):
        raise ValueError(
            "The components must all be families of one number, or all of several. A mixture of "
            "categoricals is itself categorical."
        )
    if len({part.discrete for part in parts}) > 1:
        raise ValueError("A mixture cannot join masses (counts) with densities.")
    if covariance != "full" and not all(part._covariance for part in parts):
        raise ValueError(f"covariance={covariance!r} applies to mixtures of normals only.")
    if not isinstance(starts, int | np.integer) or not 1 <= starts <= MOST_STARTS:
        raise ValueError(f"Give a whole number of starts from 1 to {MOST_STARTS}, not {starts!r}.")
    return MixtureSpec(tuple(parts * k for k in counts), covariance, starts)


def kde(
    bandwidth: str | ArrayLike = "scott",
    *,
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None,
) -> KernelSpec:
    """A Gaussian kernel density to fit, in place of a family.

    Parameters
    ----------
    bandwidth : {"scott", "silverman", "plugin", "cv"}, float or array_like, default "scott"
        The kernel's standard deviation, once or for each column, or a rule for it. "plugin" is
        that of Sheather and Jones (1991), and "cv" maximizes the leave-one-out likelihood.
    bounds : (low, high), optional
        Density that would spill past these is reflected back. None leaves an end open. For
        several columns, give (lows, highs).

    Returns
    -------
    KernelSpec
        What to fit. The fit's `distribution` is a `KernelDensity`.

    Examples
    --------
    >>> import likeliest as lk
    >>> fit = lk.fit([0.5, 1, 4], lk.kde(bandwidth=1, bounds=(0, None)))
    >>> float(fit.distribution.pdf(-0.1))
    0.0
    """
    if isinstance(bandwidth, str) and bandwidth not in BANDWIDTH_RULES:
        raise unknown("bandwidth rule", bandwidth, BANDWIDTH_RULES)
    return KernelSpec(bandwidth, bounds)


def histogram(bins: int | ArrayLike | None = None) -> HistogramSpec:
    """A histogram to fit, in place of a family.

    Parameters
    ----------
    bins : int or array_like, optional
        The number of equal bins, or their edges. By default, as many as the rule of Freedman and
        Diaconis (1981) gives, or that of Sturges (1926) if it gives more.

    Returns
    -------
    HistogramSpec
        What to fit. The fit's `distribution` is a `Histogram`.

    Examples
    --------
    >>> import likeliest as lk
    >>> lk.fit([1, 2, 3, 7], lk.histogram(bins=[0, 5, 10])).params["probs"].tolist()
    [0.75, 0.25]
    """
    return HistogramSpec(bins)


def specified(family: Any) -> Any:
    """A family's class, or one of the specs above, from anything that names one."""
    if isinstance(family, MixtureSpec | KernelSpec | HistogramSpec):
        return family
    if isinstance(family, str) and family in ("kde", "histogram"):
        return kde() if family == "kde" else histogram()
    return family_named(family, others=("kde", "histogram"))


def leading_family(spec: Any) -> Any:
    """A mixture's first component, which shows the kind of data that it takes; or else itself."""
    return spec.candidates[0][0] if isinstance(spec, MixtureSpec) else spec
