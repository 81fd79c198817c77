"""The state by which a model file holds an object."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self


class Stored:
    """A class whose instances can be saved.

    The keys of its state are part of the file format, so a change to them, or to what a value
    means, needs a migration in `io/migrations.py`. The state must hold every number that a
    prediction depends on: a constant in the code may change, and an old file's results may not.
    """

    _state_keys: ClassVar[tuple[str, ...]]  # attributes, and keywords of the constructor

    def _to_state(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._state_keys}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        if state.keys() != set(cls._state_keys):
            raise ValueError(f"a {cls.__name__} has {sorted(cls._state_keys)}, not {sorted(state)}")
        return cls(**state)
