"""What every draw needs: a place in the sequence, a device, a shape and checked parameters."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import DTypeLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.arguments import Integers, as_number, as_shape
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, fail_where
from pyfuse_cl.handle.outputs import Out, only_output
from pyfuse_cl.handle.transfer import as_operand, on_the_host
from pyfuse_cl.layout import Shape, broadcast_shapes
from pyfuse_cl.promotion import FLOAT32, FLOAT64, INT64, UINT64, DType, available, supported
from pyfuse_cl.random import variates
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.counters import Counter

Size = Integers | None
Seed = int | Sequence[int] | SeedSequence | None


class Source:
    """A key, and how far its sequence has been used."""

    def __init__(self, seed: Seed = None) -> None:
        entropy = on_the_host(as_number(seed))
        entropy = list(map(as_number, entropy)) if isinstance(entropy, list | tuple) else entropy
        self._seeds = seed if isinstance(seed, SeedSequence) else SeedSequence(entropy)
        key, start = self._seeds.generate_state(2, np.uint64)
        self._key, self._counter = np.uint64(key), Counter(int(start))

    def _bits(self, tape: Tape, shape: Shape) -> Array:
        """64 random bits for each element."""
        count = math.prod(shape)
        counters = storage.cast(storage.iota(tape, count), UINT64) + self._counter.reserve(count)
        return binary("philox", counters.reshape(shape), self._key)


class Rule(NamedTuple):
    """What a parameter must be. Its test takes a number or an array."""

    text: str
    is_broken: Callable[[Any], Any]


# As in NumPy, -0.0 is negative, and NaN passes the rules for continuous distributions.
NOT_NEGATIVE = Rule("must not be negative", lambda x: (x <= 0) & np.signbit(x * 1.0))
POSITIVE = Rule("must be positive", lambda x: x <= 0)
CHANCE = Rule("must lie between 0 and 1", lambda x: (x < 0) | (x > 1) | (x != x))


class Draw:
    """One call of a distribution. Each variate that it asks for has bits of its own."""

    def __init__(
        self,
        source: Source,
        name: str,
        size: Size,
        *given: Any,
        dtype: DTypeLike = float,
        as_floats: bool = False,
    ) -> None:
        self.tape, self.shape, self.given = resolve(size, *given, as_floats=as_floats)
        self.dtype = float_dtype(dtype, self.tape)
        self._source, self._name = source, name
        self.checked: list[Any] = []  # the parameters so far, with numbers still as numbers
        self._faults: list[tuple[Any, Exception]] = []

    def parameter(self, name: str, rule: Rule | None = None, *, whole: bool = False) -> Array:
        """The next of those given, as an array of the draw's floats, or of int64 if `whole`."""
        given, dtype = self.given.pop(0), INT64 if whole else self.dtype
        if is_array(given):
            if whole and given.dtype.kind not in "biu" and given.size:
                raise TypeError(f"{self._name}: {name} must hold integers, not {given.dtype}")
            given = storage.cast(given, dtype)
        elif np.iscomplexobj(given):
            raise TypeError(f"{self._name}: {name} must be real, not complex")
        else:
            given = int(given) if whole else float(given)
        if rule is not None:
            self.refuse(rule.is_broken(given), f"{name} {rule.text}")
        self.checked.append(given)
        return given if is_array(given) else storage.fill(self.tape, given, dtype, ())

    def refuse(self, wrong: Any, message: str, kind: type[Exception] = ValueError) -> None:
        """At once for a number, and for an array when the draw is read."""
        if is_array(wrong):
            self._faults.append((wrong, kind(f"{self._name}: {message}")))
        elif wrong:
            raise kind(f"{self._name}: {message}")

    def bits(self, *trailing: int) -> Array:
        return self._source._bits(self.tape, (*self.shape, *trailing))

    def fraction(self) -> Array:
        return variates.fraction(self.bits(), self.dtype)

    def signed_fraction(self) -> Array:
        return variates.signed_fraction(self.bits(), self.dtype)

    def exponential(self) -> Array:
        return variates.exponential(self.bits(), self.dtype)

    def normal(self, *trailing: int) -> Array:
        return variates.normal(self.bits(*trailing), self.dtype)

    def gamma(self, shape: Array) -> Array:
        return variates.gamma(self.bits(), shape)

    def finished(self, result: Array) -> Array:
        for wrong, error in self._faults:
            if wrong.size and result.size:
                fail_where(result, wrong, error)
        return result


def size_for(out: Out, size: Size) -> Size:
    """The size of a draw that may go into `out`."""
    return size if out is None or size is not None else only_output("random", out).shape


def resolve(size: Size, *given: Any, as_floats: bool = False) -> tuple[Tape, Shape, list[Any]]:
    """Where a draw goes, its shape, and its parameters as arrays or scalars."""
    tape = storage.tape_among(given)
    parameters = [as_operand(parameter, tape) for parameter in given]
    shapes = [x.shape for x in parameters if is_array(x)]
    shape = broadcast_shapes(*shapes) if size is None else as_shape(size)
    if broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"parameters of shapes {shapes} do not fit the size {shape}")
    if as_floats:
        dtype = float_dtype(float, tape)
        parameters = [storage.cast(x, dtype) if is_array(x) else float(x) for x in parameters]
    return tape, shape, parameters


def unless(wrong: Any, message: str, result: Array) -> Array:
    """Refuses a bad parameter: at once if it is a number, and otherwise when the draw is read."""
    if not is_array(wrong):
        if wrong:
            raise ValueError(message)
    elif result.size:
        fail_where(result, wrong, ValueError(message))
    return result


def float_dtype(dtype: DTypeLike, tape: Tape) -> DType:
    chosen = supported(dtype, tape.target.float64)
    if chosen not in (FLOAT32, available(FLOAT64, tape.target.float64)):
        raise TypeError(f"random floats are float32 or float64, not {chosen}")
    return chosen
