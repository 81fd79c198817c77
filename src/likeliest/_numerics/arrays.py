"""The array types that the whole library passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A number, an array of numbers or a `Jet`. One formula serves all three, which no narrower
# type can express without a cast in every line.
Real: TypeAlias = Any


def ones_unless(weights: Floats | None, shape: Any) -> Floats:
    """Weights as an array. Throughout the library, None means that every row counts once."""
    return np.ones(shape) if weights is None else weights


def rows_at(column: NDArray[Any] | None, rows: Any) -> Any:
    """Some rows of a column that may be absent, such as the weights."""
    return None if column is None else column[rows]
