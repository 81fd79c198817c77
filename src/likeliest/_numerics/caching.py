"""A cached property for objects that threads use side by side.

Before Python 3.12, `functools.cached_property` holds one lock for all instances of a class, so
blocks that are meant to be worked on at once would wait for each other.
"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached
else:

    class cached:
        def __init__(self, func: Callable[[Any], Any]) -> None:
            self.func, self.__doc__ = func, func.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.func.__name__] = self.func(instance)
            return value


__all__ = ["cached"]
