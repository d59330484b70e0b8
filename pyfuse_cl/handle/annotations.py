"""Lets a type checker take `Array[shape, dtype]`, as it takes the same of `numpy.ndarray`."""

from typing import TYPE_CHECKING, Any, Generic

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Shape_co = TypeVar("Shape_co", covariant=True, default=Any)
    DType_co = TypeVar("DType_co", covariant=True, default=Any)

    class Subscripted(Generic[Shape_co, DType_co]): ...

else:
    Shape_co = DType_co = Any

    class Subscripted:
        """A compiled class cannot derive from `Generic`, so at run time this adds nothing."""

        def __class_getitem__(cls, parameters):
            return _Nothing

    class _Nothing:
        __slots__ = ()
