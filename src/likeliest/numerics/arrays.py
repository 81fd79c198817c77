"""Names for the array types that the whole library passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# A number, an array of numbers or a `Jet`. One formula serves all three, which no narrower
# type can express without a cast in every line.
Real: TypeAlias = Any
