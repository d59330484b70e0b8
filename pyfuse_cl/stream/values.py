"""Values never change once recorded. A cell is the mutable storage that points to one."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from pyfuse_cl.graph import DType, Instruction, Options
from pyfuse_cl.runtime import Buffer

if TYPE_CHECKING:
    from pyfuse_cl.stream.tape import Tape

_DEFAULTS = Options()


class Value:
    """Pending while it has an instruction. After that it has a buffer, an error, or no readers."""

    __slots__ = (
        "buffer",
        "checks",
        "deferrals",
        "dtype",
        "error",
        "inputs",
        "instruction",
        "options",
        "origin",
        "overwrites",
        "owner",
        "size",
    )

    def __init__(
        self,
        size: int,
        dtype: DType,
        instruction: Instruction | None = None,
        inputs: tuple[Any, ...] = (),
        options: Options = _DEFAULTS,
    ) -> None:
        self.size = size
        self.dtype = dtype
        self.instruction = instruction
        self.inputs = inputs  # values and scalars
        self.options = options
        self.buffer: Buffer | None = None
        self.error: BaseException | None = None
        self.checks: tuple[Check, ...] = ()
        self.owner: weakref.ref[Cell] | None = None
        self.overwrites = False  # it replaced one of its inputs in a cell
        self.deferrals = 0  # flushes that used it without storing it
        self.origin = ""  # what made a flush store it

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def live(self) -> bool:
        """Whether an array points to it."""
        return self.owner is not None and self.owner() is not None

    def fail(self, error: BaseException) -> None:
        self.error, self.instruction, self.inputs, self.buffer = error, None, (), None


class Cell:
    """Flat storage, shared by an array and its views."""

    __slots__ = ("__weakref__", "dtype", "size", "tape", "value")
    shared = False  # whether code outside this package holds its buffer too

    def __init__(self, tape: Tape, value: Value) -> None:
        self.tape = tape
        self.value = value
        self.size = value.size
        self.dtype = value.dtype
        value.owner = weakref.ref(self)

    @property
    def storage(self) -> Cell:
        """The cell that this one stands for, which is nearly always itself."""
        return self

    def assign(self, value: Value) -> None:
        value.owner = weakref.ref(self)
        old, self.value = self.value, value
        old.owner = None


class Argument(Cell):
    """Another name for a cell, given to a function that is being traced."""

    __slots__ = ("_storage",)

    def __init__(self, cell: Cell) -> None:
        self._storage = cell.storage
        self.tape, self.size, self.dtype = cell.tape, cell.size, cell.dtype

    @property
    def storage(self) -> Cell:
        return self._storage

    @property
    def value(self) -> Value:  # type: ignore[override]
        return self._storage.value

    def assign(self, value: Value) -> None:
        self._storage.assign(value)


class Check:
    """A fault that only the device can find. Every value derived from the suspect carries it."""

    __slots__ = ("error", "failed", "flag")

    def __init__(self, flag: Cell, error: Exception) -> None:
        self.flag: Cell | None = flag  # None once it has been read
        self.error = error
        self.failed = False
