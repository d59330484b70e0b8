"""What `Array.flags` gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

_SHOWN = {  # with NumPy's bit for each
    "c_contiguous": 0x1,
    "f_contiguous": 0x2,
    "owndata": 0x4,
    "writeable": 0x400,
    "aligned": 0x100,
    "writebackifcopy": 0x2000,
}
_DERIVED = ("contiguous", "fortran", "forc", "fnc", "behaved", "carray", "farray")
_KEYS = {name.upper(): name for name in (*_SHOWN, *_DERIVED)}
_KEYS |= {name[0].upper(): name for name in _SHOWN if name != "writebackifcopy"}
_KEYS |= {"X": "writebackifcopy", "B": "behaved", "CA": "carray", "FA": "farray"}


@dataclass(frozen=True, repr=False)
class Flags:
    """How an array is laid out, and whether it can be written to."""

    c_contiguous: bool
    f_contiguous: bool
    owndata: bool
    writeable: bool
    aligned: ClassVar[bool] = True
    writebackifcopy: ClassVar[bool] = False

    @property
    def contiguous(self) -> bool:
        return self.c_contiguous

    @property
    def fortran(self) -> bool:
        return self.f_contiguous

    @property
    def forc(self) -> bool:
        return self.f_contiguous or self.c_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def behaved(self) -> bool:
        return self.writeable

    @property
    def carray(self) -> bool:
        return self.writeable and self.c_contiguous

    @property
    def farray(self) -> bool:
        """NumPy's is true of any aligned array that is not in C order, whatever its manual says."""
        return not self.c_contiguous

    @property
    def num(self) -> int:
        return sum(bit for name, bit in _SHOWN.items() if getattr(self, name))

    def __getitem__(self, key: str | bytes) -> bool:
        return bool(getattr(self, _KEYS[key.decode() if isinstance(key, bytes) else key]))

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _SHOWN)
