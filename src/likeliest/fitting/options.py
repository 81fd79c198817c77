"""A fit's settings, checked against its family."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from likeliest._data.matrix import Matrix, Reader
from likeliest._data.observations import Censored, DataSpec
from likeliest._data.partition import Partition
from likeliest._data.sources import InMemory, Source
from likeliest._numerics.caching import cached
from likeliest.distributions.base import Distribution
from likeliest.distributions.domains import Domain
from likeliest.distributions.family import Family, Params
from likeliest.fitting.covariates import Covariates
from likeliest.fitting.sample.sample import Sample
from likeliest.fitting.specs import HistogramSpec, KernelSpec, MixtureSpec

FamilyLike: TypeAlias = str | type[Distribution] | MixtureSpec | KernelSpec | HistogramSpec
# A key is a parameter's name, or a tuple of names for a joint density.
PriorLike: TypeAlias = Mapping[Any, Distribution] | Distribution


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
    covariates: Covariates | None = None
    _samples: dict[Domain, Sample] = field(default_factory=dict)

    def sample(self, support: Domain) -> Sample:
        """The observations, validated once for all the families that share a support."""
        if support not in self._samples:
            self._samples[support] = Sample.read(self.data_spec, self.source, support)
        return self._samples[support]

    def sample_for(self, family: type[Family], fixed: Params) -> Sample:
        """The same for one family, which may need only its sufficient statistics."""
        support, source = family._support_given(fixed), self.source
        whole = isinstance(source, InMemory) and self.data_spec.by is None
        if not (whole and family._has_sufficient_statistics()) or support in self._samples:
            return self.sample(support)
        return Sample.summarized(self.data_spec.columns(source.head(), 0)[0], support, family)

    @cached
    def partition(self) -> Partition:
        """The rows sorted by group, for the fits that take one group at a time."""
        return Partition.of(self.data_spec, self.source)

    def matrix(self, reader: Reader) -> Matrix:
        """The rows of several numbers: all, or those of the reader's group."""
        grouped = reader.group is not None
        return self.partition.matrix(reader) if grouped else Matrix(reader, self.source)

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
