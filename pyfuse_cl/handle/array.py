"""The array that users hold: each operator calls a primitive of a sibling module."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Collection, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pyfuse_cl.handle import (
    assignment,
    elementwise,
    exports,
    namespace,
    outputs,
    pairs,
    pickling,
    reduction,
    scalars,
    shaping,
    standard,
    storage,
    transfer,
    ufuncs,
)
from pyfuse_cl.handle.annotations import DType_co, Shape_co, Subscripted
from pyfuse_cl.handle.assignment import in_place
from pyfuse_cl.handle.base import make_instances_of, settled
from pyfuse_cl.handle.buffers import RefusesBuffer
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.handle.methods import NumpyMethods
from pyfuse_cl.handle.subscripts import get_item, set_item
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL, DType
from pyfuse_cl.stream.context import tape_for
from pyfuse_cl.stream.known import HOLDERS
from pyfuse_cl.stream.reading import read_number

if TYPE_CHECKING:
    from cython import cclass, no_gc
    from cython import locals as c_types

    from pyfuse_cl.runtime import Device
else:
    from pyfuse_cl.native import c_types, cclass, no_gc


@no_gc
@cclass
class Array(NumpyMethods, RefusesBuffer, Subscripted[Shape_co, DType_co]):
    """An array on an OpenCL device. Operations on it are recorded, and run when a value is read."""

    __slots__ = ()
    __array_priority__ = 1.0  # Dask picks the kind of a result by it: above NumPy, below itself.

    def __init__(
        self,
        shape: Any,
        dtype: DTypeLike | None = None,
        buffer: None = None,
        offset: int = 0,
        strides: None = None,
        order: str | None = None,
    ) -> None:
        """An array with unspecified contents, as `empty` gives."""
        if buffer is not None or offset or strides is not None:
            raise TypeError(
                "an array on a device takes no buffer, offset or strides: "
                "use `frombuffer` or `lib.stride_tricks.as_strided`"
            )
        made = namespace.functions.empty(shape, dtype, order or "C")
        if type(self) is not type(made):
            raise TypeError("an Array cannot be subclassed")
        self._cell, self._form, self._offset = made._cell, made._form, made._offset
        self._owns, self._selection = True, None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks this too. `type` does not, so recording still sees one class."""
        form = self._form
        if form.role is not SCALAR:
            return Array
        if form.dtype.kind == "i" and exports.is_being_wrapped_by_xarray():
            return np.integer  # It then reads the element. Only NumPy's can be its indices.
        return _NUMBER_CLASSES[form.dtype.kind]

    @property
    def dtype(self) -> DType:
        return self._form.dtype

    @property
    def shape(self) -> Shape:
        return settled(self)._form.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._form = shaping.reshape(settled(self), shape, copy=False)._form

    @property
    def ndim(self) -> int:
        return len(self._form.shape)

    @property
    def size(self) -> int:
        return settled(self)._form.size

    @property
    def itemsize(self) -> int:
        return self._form.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        """The step along each axis, in bytes."""
        return tuple([stride * self.itemsize for stride in settled(self)._form.strides])

    @property
    def device(self) -> Device:
        return self._cell.tape.device

    @property
    def T(self) -> Array:
        """A view with the axes reversed."""
        return shaping.transpose(settled(self))

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return shaping.matrix_transpose(settled(self))

    @property
    def real(self) -> Array:
        """A view of the real part, which for real values is the array itself."""
        return pairs.real(settled(self))

    @real.setter
    def real(self, value: ArrayLike) -> None:
        pairs.real(settled(self))[...] = value

    @property
    def imag(self) -> Array:
        """A view of the imaginary part, which for real values is read-only zeros."""
        return pairs.imag(settled(self))

    @imag.setter
    def imag(self, value: ArrayLike) -> None:
        pairs.imag(settled(self))[...] = value

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """The values cast to `dtype`. With `copy=False`, the array itself if that is no change."""
        if casting != "unsafe":
            outputs.check_cast("astype", self.dtype, dtype, casting)
        if self._selection is not None and order == "K" and copy:
            kept = self._selection.mapped(operator.methodcaller("astype", dtype), (self,))
            if kept is not None:
                return kept
        return transfer.converted(settled(self), self._cell.tape, dtype, order, copy or None)

    def copy(self, order: str = "C") -> Array:
        """The same values in storage of their own."""
        return storage.copy(settled(self), order=order)

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> Array:
        """The same elements with a new shape: a view wherever NumPy gives one."""
        if not shape:
            raise TypeError("reshape needs a shape")
        return shaping.reshape(settled(self), shape[0] if len(shape) == 1 else shape, order, copy)

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Array:
        """The array itself if it is on `device`, and otherwise a copy there."""
        if stream is not None:
            raise ValueError("to_device takes no stream: call it inside `with Stream(...)`")
        return transfer.converted(settled(self), tape_for(device), None, None, None)

    def item(self, *index: Any) -> Any:
        """The only element, or that at a flat position or at coordinates, as a Python number."""
        if index:
            at = index[0] if len(index) == 1 else index
            return (self if isinstance(at, tuple) else self.reshape(-1))[at].item()
        if settled(self)._form.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        return _only_element(self)

    def tolist(self) -> Any:
        """The values as nested lists of Python numbers."""
        return transfer.to_host(settled(self)).tolist() if self._form.shape else _only_element(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a device cannot reach NumPy without a copy")
        return np.asarray(transfer.to_host(settled(self)), dtype)

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host, as `numpy.asarray` gives. Matplotlib looks for this name."""
        return self.__array__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return ufuncs.dispatch(ufunc, method, inputs, options)

    def __array_function__(
        self, function: Any, types: Collection[type], arguments: Any, options: dict[str, Any]
    ) -> Any:
        return ufuncs.dispatch_function(function, types, arguments, options)

    @exports.hidden_from_xarray
    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        return standard.array_namespace(api_version)

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return standard.dlpack_capsule(settled(self), stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return standard.dlpack_device(self)

    def __copy__(self) -> Array:
        return storage.copy(settled(self))

    def __deepcopy__(self, memo: object) -> Array:
        return storage.copy(settled(self))

    def __reduce__(self) -> tuple[Callable[..., Array], tuple[object, ...]]:
        return pickling.reduce(settled(self))

    def __reduce_ex__(self, protocol: Any) -> tuple[Callable[..., Array], tuple[object, ...]]:
        return pickling.reduce(settled(self), as_buffer=protocol >= 5)

    def __dask_tokenize__(self) -> object:
        # Dask asks this of an array that it is given, which is the moment to load its back end.
        return importlib.import_module("pyfuse_cl.dask.tokens").token_of(settled(self))

    def __hash__(self) -> int:
        if self._form.role is not SCALAR:
            raise TypeError("unhashable type: 'Array'")
        return hash(self.item())  # like the NumPy scalar that it stands for, it never changes

    def __repr__(self) -> str:
        values = np.array2string(transfer.to_host(settled(self)), separator=", ", prefix="Array(")
        shape = "" if self.size else f", shape={self.shape}"
        return f"Array({values}{shape}, dtype={self.dtype})"

    def __str__(self) -> str:
        return str(transfer.to_host(settled(self)))

    def __bytes__(self) -> bytes:
        is_count = not self._form.shape and self.dtype.kind in "iu"
        return bytes(self.item()) if is_count else self.tobytes()

    @c_types(view="Py_buffer*", flags="int")  # type: ignore[untyped-decorator]
    def __getbuffer__(self, view: object, flags: int) -> None:
        # Cython's name for the slot, which a compiled class does not inherit from `RefusesBuffer`.
        raise TypeError("an array on a device has no buffer: use bytes(x) or numpy.asarray(x)")

    def __format__(self, specification: str) -> str:
        return format(transfer.to_host(settled(self)), specification)

    def _number(self) -> Any:
        if self._form.shape:
            raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
        return _only_element(self)

    def __bool__(self) -> bool:
        if settled(self)._form.size != 1:
            raise ValueError(
                f"the truth value of an array of {self.size} elements is ambiguous: "
                "use `any` or `all`"
            )
        return bool(_only_element(self))

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(self._number())

    def __len__(self) -> int:
        if not self._form.shape:
            raise TypeError("a 0-d array has no length")
        return settled(self)._form.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: ArrayLike) -> bool:
        equal = binary("equal", settled(self), value)
        return bool(reduction.reduce("sum", equal, None, BOOL, False))

    def __getitem__(self, index: Any) -> Array:
        return get_item(self, index)

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        set_item(self, index, value)

    def __neg__(self) -> Array:
        return elementwise.unary("negative", self)

    def __pos__(self) -> Array:
        return elementwise.unary("positive", self)

    def __abs__(self) -> Array:
        return elementwise.unary("abs", self)

    def __invert__(self) -> Array:
        return elementwise.unary("bitwise_invert", self)

    def __eq__(self, other: object) -> Array:  # type: ignore[override]
        return binary("equal", self, other, True)

    def __ne__(self, other: object) -> Array:  # type: ignore[override]
        return binary("not_equal", self, other, True)

    def __lt__(self, other: ArrayLike) -> Array:
        return binary("less", self, other, True)

    def __le__(self, other: ArrayLike) -> Array:
        return binary("less_equal", self, other, True)

    def __gt__(self, other: ArrayLike) -> Array:
        return binary("greater", self, other, True)

    def __ge__(self, other: ArrayLike) -> Array:
        return binary("greater_equal", self, other, True)

    def __add__(self, other: ArrayLike) -> Array:
        return binary("add", self, other, True)

    def __radd__(self, other: ArrayLike) -> Array:
        return binary("add", other, self, True)

    def __iadd__(self, other: ArrayLike) -> Array:
        return in_place("add", self, other)

    def __sub__(self, other: ArrayLike) -> Array:
        return binary("subtract", self, other, True)

    def __rsub__(self, other: ArrayLike) -> Array:
        return binary("subtract", other, self, True)

    def __isub__(self, other: ArrayLike) -> Array:
        return in_place("subtract", self, other)

    def __mul__(self, other: ArrayLike) -> Array:
        return binary("multiply", self, other, True)

    def __rmul__(self, other: ArrayLike) -> Array:
        return binary("multiply", other, self, True)

    def __imul__(self, other: ArrayLike) -> Array:
        return in_place("multiply", self, other)

    def __truediv__(self, other: ArrayLike) -> Array:
        return binary("divide", self, other, True)

    def __rtruediv__(self, other: ArrayLike) -> Array:
        return binary("divide", other, self, True)

    def __itruediv__(self, other: ArrayLike) -> Array:
        return in_place("divide", self, other)

    def __floordiv__(self, other: ArrayLike) -> Array:
        return binary("floor_divide", self, other, True)

    def __rfloordiv__(self, other: ArrayLike) -> Array:
        return binary("floor_divide", other, self, True)

    def __ifloordiv__(self, other: ArrayLike) -> Array:
        return in_place("floor_divide", self, other)

    def __mod__(self, other: ArrayLike) -> Array:
        return binary("remainder", self, other, True)

    def __rmod__(self, other: ArrayLike) -> Array:
        return binary("remainder", other, self, True)

    def __imod__(self, other: ArrayLike) -> Array:
        return in_place("remainder", self, other)

    def __and__(self, other: ArrayLike) -> Array:
        return binary("bitwise_and", self, other, True)

    def __rand__(self, other: ArrayLike) -> Array:
        return binary("bitwise_and", other, self, True)

    def __iand__(self, other: ArrayLike) -> Array:
        return in_place("bitwise_and", self, other)

    def __or__(self, other: ArrayLike) -> Array:
        return binary("bitwise_or", self, other, True)

    def __ror__(self, other: ArrayLike) -> Array:
        return binary("bitwise_or", other, self, True)

    def __ior__(self, other: ArrayLike) -> Array:
        return in_place("bitwise_or", self, other)

    def __xor__(self, other: ArrayLike) -> Array:
        return binary("bitwise_xor", self, other, True)

    def __rxor__(self, other: ArrayLike) -> Array:
        return binary("bitwise_xor", other, self, True)

    def __ixor__(self, other: ArrayLike) -> Array:
        return in_place("bitwise_xor", self, other)

    def __lshift__(self, other: ArrayLike) -> Array:
        return binary("bitwise_left_shift", self, other, True)

    def __rlshift__(self, other: ArrayLike) -> Array:
        return binary("bitwise_left_shift", other, self, True)

    def __ilshift__(self, other: ArrayLike) -> Array:
        return in_place("bitwise_left_shift", self, other)

    def __rshift__(self, other: ArrayLike) -> Array:
        return binary("bitwise_right_shift", self, other, True)

    def __rrshift__(self, other: ArrayLike) -> Array:
        return binary("bitwise_right_shift", other, self, True)

    def __irshift__(self, other: ArrayLike) -> Array:
        return in_place("bitwise_right_shift", self, other)

    def __divmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple[Array, Array]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __pow__(self, other: ArrayLike) -> Array:
        is_mask = self._form.dtype is BOOL and self._form.role is not SCALAR
        if is_mask and type(other) is int and other == 2:
            return elementwise.unary("square", self)  # NumPy's array operator gives int8 here
        return elementwise.power(self, other, True)

    def __rpow__(self, other: ArrayLike) -> Array:
        return elementwise.power(other, self, True)

    def __ipow__(self, other: ArrayLike) -> Array:
        return assignment.finish_in_place("pow", self, self.__pow__(other))

    def __matmul__(self, other: ArrayLike) -> Array:
        if elementwise.is_foreign(other):
            return NotImplemented
        return reduction.matmul(settled(self), transfer.as_array(other, self._cell.tape))

    def __rmatmul__(self, other: ArrayLike) -> Array:
        if elementwise.is_foreign(other):
            return NotImplemented
        return reduction.matmul(transfer.as_array(other, self._cell.tape), settled(self))

    def __imatmul__(self, other: ArrayLike) -> Array:
        return assignment.finish_in_place("matmul", self, self.__matmul__(other))


def _only_element(x: Array) -> Any:
    if x._form.dtype in HOLDERS:
        return read_number(x._cell, x._offset)
    return transfer.to_host(x).item()


make_instances_of(Array)
_NUMBER_CLASSES = scalars.number_classes(Array)
