"""Type aliases."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
ComplexArray = NDArray[np.complexfloating]
IndexArray = NDArray[np.integer]
Seed = int | np.random.RandomState | None
