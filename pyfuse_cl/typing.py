"""Annotations, named as in `numpy.typing`."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import numpy.typing
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.handle import Array

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    _Scalar = TypeVar("_Scalar", bound=np.generic, default=Any)
else:
    from typing import TypeVar

    _Scalar = TypeVar("_Scalar", bound=np.generic)

    def __getattr__(name):
        if name not in numpy.typing.__all__:
            raise AttributeError(f"module 'pyfuse_cl.typing' has no attribute {name!r}")
        return getattr(numpy.typing, name)


NDArray: TypeAlias = Array[tuple[Any, ...], np.dtype[_Scalar]]
