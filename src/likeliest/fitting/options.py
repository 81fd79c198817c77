"""A fit's settings, checked against its family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likeliest._data.binding import resolve
from likeliest._data.columns import as_array
from likeliest._data.matrix import Matrix, Reader
from likeliest._data.observations import Censored, DataSpec
from likeliest._data.partition import Partition
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.caching import cached
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.fitting.sample.sample import Sample


@dataclass(frozen=True, eq=False)
class FitOptions:
    """Everything that was passed to `fit`, apart from the family."""

    data_spec: DataSpec
    source: Source
    fixed: Any = None
    prior: Any = None
    start: Any = None
    method: str = "auto"
    seed: int = 0
    _samples: dict[Domain, Sample] = field(default_factory=dict)

    def sample(self, support: Domain) -> Sample:
        """The observations, screened once for all the families that share a support."""
        if support not in self._samples:
            self._samples[support] = Sample.read(self.data_spec, self.source, support)
        return self._samples[support]

    @cached
    def partition(self) -> Partition:
        """The rows sorted by group, for the fits that take one group at a time."""
        return Partition.of(self.data_spec, self.source)

    def matrix(self, reader: Reader) -> Matrix:
        """The rows of several numbers: all, or those of the reader's group."""
        grouped = reader.group is not None
        return self.partition.matrix(reader) if grouped else Matrix(reader, self.source)

    def plain_arrays(self) -> tuple[NDArray[Any], NDArray[Any] | None] | None:
        """The values and weights as they are, if they are vectors of numbers and all there is."""
        data_spec, source = self.data_spec, self.source
        others = data_spec.low, data_spec.high, data_spec.by, self.prior, self.start
        if type(source) is not InMemory or isinstance(data_spec.x, Censored):
            return None
        if any(each is not None for each in others):
            return None
        x = as_array(resolve(data_spec.x, source.data, 0))
        if x.ndim != 1 or x.dtype.kind not in "biuf" or not len(x):
            return None
        if data_spec.weights is None:
            return x, None
        weights = as_array(resolve(data_spec.weights, source.data, 0))
        return (x, weights) if weights.shape == x.shape and weights.dtype.kind in "biuf" else None

    def refuse(self, what: str, *arguments: str) -> None:
        """Stop if any of these arguments, which a kind of fit cannot honour, was given."""
        given = {
            "censoring": isinstance(self.data_spec.x, Censored),
            "truncation": self.data_spec.low is not None or self.data_spec.high is not None,
        }
        for name in arguments:
            value = given[name] if name in given else getattr(self, name)
            if value:
                raise ValueError(f"A {what} fit takes no {name}.")


def checked_values(family: type[Family], given: Any, argument: str) -> Params:
    """`fixed=` or `start=`: single numbers inside their domains, by parameter."""
    if given is None:
        return {}
    if isinstance(given, Distribution):
        given = given.params
    if not isinstance(given, Mapping):
        raise ValueError(f"Give {argument} as {{parameter: value}}, not as {given!r}.")
    try:
        numbers = {name: np.float64(float(value)) for name, value in given.items()}
    except (TypeError, ValueError):
        raise ValueError(
            f"Each value in {argument} must be one number, but it is {given!r}."
        ) from None
    params = family._resolve_aliases(numbers)
    for name, value in params.items():
        domain = family.parameters()[name].domain
        if not domain.contains(value):
            raise ValueError(
                f"The {name} of {family.name} must be {domain}, but {argument} has {value:g}."
            )
    return params


def checked_fixed(family: type[Family], given: Any) -> Params:
    """`fixed=`, with the parameters that are never estimated."""
    fixed = checked_values(family, given, "fixed")
    for name, spec in family.parameters().items():
        if spec.kind == "given" and name not in fixed:
            if spec.usual is None:
                raise ValueError(
                    f"A {family.name} fit needs its {name}: give fixed={{{name!r}: ...}}."
                )
            fixed[name] = np.float64(spec.usual)
    return fixed
