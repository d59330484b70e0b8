"""Which cases a device's interpreter has. One with every case would take too long to compile."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pyfuse_cl.codegen.interpreter import Case
from pyfuse_cl.graph import DType
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import BOOL

MOST_CASES = 160

# Each rebuild for a dtype adds one more of these, so that varied work needs only a few.
_ARITHMETIC = ("add", "subtract", "multiply", "divide")
_COMMON = ("negative", "square", "sqrt", "abs", "maximum", "minimum", "less", "greater", "where")
_RARER = ("less_equal", "greater_equal", "equal", "not_equal", "exp", "log", "sin", "cos", "tanh")
_ROUNDS = ((), _ARITHMETIC, _COMMON, _RARER)
_COMPARISONS = ("less", "greater", "less_equal", "greater_equal", "equal", "not_equal")


def _likely(dtype: DType, builds: int) -> Iterator[Case]:
    yield Case("map", None, None, (dtype,), (dtype,), dtype)
    if builds > 1:
        yield from (
            Case("reduce", None, fold, (dtype,), (dtype,), dtype) for fold in ("sum", "max")
        )
    for name in (name for names in _ROUNDS[: builds + 1] for name in names):
        op = OPS[name]
        dtypes = (BOOL, dtype, dtype) if name == "where" else (dtype,) * op.arity
        if dtypes[0].kind in op.overloads:
            yield Case("map", op, None, dtypes, dtypes, BOOL if name in _COMPARISONS else dtype)


class InterpreterCases:
    def __init__(self) -> None:
        self._cases: frozenset[Case] = frozenset()
        self._builds: dict[DType, int] = {}

    def grown(self, wanted: Collection[Case]) -> frozenset[Case]:
        """What to build, now that some of these cases are lacking."""
        likely = {
            case
            for dtype in self._new_dtypes(wanted)
            for case in _likely(dtype, self._builds.get(dtype, 0))
        }
        grown = self._cases.union(wanted, likely)
        return grown if len(grown) <= MOST_CASES else frozenset(wanted).union(likely)

    def adopt(self, cases: frozenset[Case]) -> None:
        for dtype in self._new_dtypes(cases):
            self._builds[dtype] = self._builds.get(dtype, 0) + 1
        self._cases = cases

    def _new_dtypes(self, cases: Collection[Case]) -> set[DType]:
        """The floats that are computed with in the cases that are lacking."""
        used = (dtype for case in cases if case not in self._cases for dtype in case.dtypes)
        return {dtype for dtype in used if dtype.kind == "f" and dtype.itemsize > 2}
