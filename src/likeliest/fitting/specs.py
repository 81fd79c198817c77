"""What can stand in for a family: a mixture, a kernel density or a histogram to be fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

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
    """Made by `mixture`. Each candidate is a tuple of component families."""

    candidates: tuple[tuple[Any, ...], ...]
    covariance: str
    starts: int

    _state_keys = ("candidates", "covariance", "starts")


@dataclass(frozen=True)
class KernelSpec(Stored):
    """Made by `kde`."""

    bandwidth: Any
    bounds: Any

    _state_keys = ("bandwidth", "bounds")


@dataclass(frozen=True)
class HistogramSpec(Stored):
    """Made by `histogram`."""

    bins: Any

    _state_keys = ("bins",)


def mixture(
    family: Any,
    components: int | Sequence[int] | None = None,
    *,
    covariance: str = "full",
    starts: int = 10,
) -> MixtureSpec:
    """A mixture to fit: of one family `components` times, or of a list of families.

    Given a range of `components`, the fit chooses by BIC. For normals, `covariance` is "full",
    "shared", "diagonal" or "spherical". EM runs from `starts` seeded starts.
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
    normals = all(part.name in ("normal", "multivariate_normal") for part in parts)
    if covariance != "full" and not normals:
        raise ValueError(f"covariance={covariance!r} applies to mixtures of normals only.")
    if not isinstance(starts, int | np.integer) or not 1 <= starts <= MOST_STARTS:
        raise ValueError(f"Give a whole number of starts from 1 to {MOST_STARTS}, not {starts!r}.")
    return MixtureSpec(tuple(parts * k for k in counts), covariance, starts)


def kde(bandwidth: Any = "scott", *, bounds: Any = None) -> KernelSpec:
    """A Gaussian kernel density to fit.

    `bandwidth` is the kernel's standard deviation (one, or one per column), or a rule: "scott",
    "silverman", "plugin" or "cv". `bounds=(low, high)` keeps all the density inside them.
    """
    if isinstance(bandwidth, str) and bandwidth not in BANDWIDTH_RULES:
        raise unknown("bandwidth rule", bandwidth, BANDWIDTH_RULES)
    return KernelSpec(bandwidth, bounds)


def histogram(bins: Any = None) -> HistogramSpec:
    """A histogram to fit. `bins` is their number, their edges, or None for a rule."""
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
