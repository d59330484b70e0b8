"""What the template that selects by rank has as `k`."""

from __future__ import annotations

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.routines import RoutineHooks
from pyfuse_cl.codegen.spelling import (
    converted,
    literal,
    register_dtype,
    register_type,
    reinterpreted,
    shifted,
    signed_like,
    unsigned_like,
)
from pyfuse_cl.fusion.fusers import selecting
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule
from pyfuse_cl.promotion import DType


class SelectHooks(RoutineHooks):
    """A key is an unsigned integer that sorts as its element does. Zeros tie, and NaN is last."""

    def __init__(self, frame: Frame, schedule: RoutineSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self._dtype = register_dtype(self.dtype("keys"))
        self.key_bits, self.digit_bits = selecting.key_bits(self._dtype), self.tile.bit_length() - 1
        self._key: DType = np.dtype("u8" if self.key_bits > 32 else "u4")
        self._sign = literal(2 ** (self.key_bits - 1), self._key)
        self.splits = bool(self.wanted.keys() - {"select"})
        self.keys_per_item = selecting.KEYS_PER_ITEM

    def key(self, width: int = 1) -> str:
        return register_type(self._key, width)

    def unknown_bits(self) -> str:
        """How many bits of the key are still to be found when this launch starts."""
        found = self.digit_bits * self.schedule.jobs[: self.phase].count("choose")
        return self.frame.size("unknown", self.key_bits - found)

    def counts(self) -> str:
        return self.scratch(selecting.COUNTS, "ulong", "row_counts")

    def found(self) -> str:
        return self.scratch(selecting.FOUND, "ulong", "found")

    def shares(self) -> str:
        return self.scratch(selecting.SHARES, self.index, "shares")

    def shifted(self, vector: str, step: int) -> str:
        return shifted(vector, step, "0", self.frame.index_dtype, self.lanes)

    def key_of(self, value: str, width: int = 1) -> str:
        bits = reinterpreted(value, unsigned_like(self._dtype), width)
        if self._dtype.kind != "f":
            bits = converted(bits, self._key, width)
            return f"({bits} ^ {self._sign})" if self._dtype.kind == "i" else f"({bits})"
        signs = f"{reinterpreted(value, signed_like(self._dtype), width)} >> {self.key_bits - 1}"
        signs, magnitude = reinterpreted(signs, self._key, width), f"({bits} & ~{self._sign})"
        rising = f"{self._sign} + ({magnitude} ^ {signs}) - {signs}"
        return f"({value} != {value} ? ~({self.key(width)})(0) : {rising})"

    def value_of(self, key: str) -> str:
        if self._dtype.kind == "f":
            key = f"{key} & {self._sign} ? {key} ^ {self._sign} : -{key}"
        elif self._dtype.kind == "i":
            key = f"{key} ^ {self._sign}"
        return reinterpreted(key, self._dtype, 1)
