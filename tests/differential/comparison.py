"""Makes drawn calls in NumPy and here, and says how their outcomes differ."""

import dataclasses
import functools
import math
import random
import re
import tempfile
import warnings

import numpy as np
import scipy.special
from call_patterns import PATTERNS
from drawn_arguments import DTYPES, Draw

import pyfuse_cl as pf

REFUSALS = (ValueError, TypeError, IndexError, ArithmeticError)


@dataclasses.dataclass
class Outcome:
    result: object = None
    error: Exception | None = None
    arrays: list = dataclasses.field(default_factory=list)  # that `put` made, and may be written
    warned: str = ""


@dataclasses.dataclass
class Call:
    name: str
    text: str
    seed: int = None
    draw: type = Draw
    theirs: Outcome = None
    ours: Outcome = None

    @classmethod
    def drawn(cls, name, seed, draw=Draw):
        chance = random.Random(f"{name} {seed}")
        pattern = chance.choice(PATTERNS[name])
        text = draw(chance).fill(pattern, method=name.startswith("ndarray."))
        return cls(name, text[1:] if text.startswith("=") else f"f({text})", seed, draw)

    def __str__(self):
        return f"{self.name}, seed {self.seed}: {self.text}"

    def array_of(self, xp, host):
        return xp.array(host)

    def run(self, xp, function=None):
        outcome = Outcome()

        def put(host):
            outcome.arrays.append(self.array_of(xp, host))
            return outcome.arrays[-1]

        names = {"np": np, "xp": xp, "nan": math.nan, "inf": math.inf, "put": put}
        names["f"] = function or self.function(xp)
        with warnings.catch_warnings(record=True) as caught, tempfile.TemporaryFile() as file:
            warnings.simplefilter("default")
            try:
                outcome.result = eval(self.text, names | {"file": file})
            except Exception as error:
                outcome.error = error
        outcome.warned = " ".join(f"{w.category.__name__}: {w.message}" for w in caught)
        return outcome

    def function(self, xp):
        owner, _, last = self.name.rpartition(".")
        if owner == "ndarray":
            if not callable(getattr(np.ndarray, last)):
                return lambda x: getattr(x, last)
            return lambda x, *arguments, **options: getattr(x, last)(*arguments, **options)
        if owner == "random.Generator":
            return getattr(xp.random.default_rng(0), last)
        if owner == "special" and xp is np:
            return getattr(scipy.special, last)
        return functools.reduce(getattr, self.name.split("."), xp)

    def record(self):
        self.theirs, self.ours = self.run(np), self.run(pf)
        return self

    def with_python_integers(self):
        """Our outcome beside NumPy's for the same call with no narrow length, axis or offset."""
        plain = Call.drawn(self.name, self.seed, functools.partial(self.draw, plain=True))
        return dataclasses.replace(self, theirs=plain.run(np))

    def beside(self, model):
        """Our outcome beside that of another function of NumPy's arrays."""
        return dataclasses.replace(self, theirs=self.run(np, model))

    def arrays_to_read(self):
        return arrays_in([self.ours.result, self.ours.arrays]) if self.theirs.error is None else []

    def difference(self, values=True, seen=np.asarray):
        """In words, or None. Without `values` nothing is read, and with them they are as `seen`."""
        theirs, ours = self.theirs, self.ours
        if ours.error is None:
            try:
                if theirs.error is None:
                    return self._compare(seen if values else None)
                for x in arrays_in([ours.result, ours.arrays]) if values else ():
                    np.asarray(x)  # An error that depends on values comes only now.
            except Exception as error:
                ours.error = error
        if ours.error is None:
            return f"answer: for {theirs.error!r:.200}" if values else None
        if not isinstance(ours.error, REFUSALS) and type(ours.error) is not type(theirs.error):
            return f"crash: {ours.error!r}"
        return f"refusal: {ours.error!r}" if theirs.error is None else None

    def _compare(self, seen):
        theirs, ours = self.theirs, self.ours
        unspecified = self.name.startswith(("empty", "random.")) or "in cast" in theirs.warned
        # NumPy's inverse real transforms of no numbers read memory that was never written.
        unspecified |= bool(re.search(r"fft\.(irfft|hfft).*\[\]", str(self)))
        eps = max([_eps(x.dtype) for x in theirs.arrays] + [_eps_named_in(self.text)])
        model = self.function(np)
        alone = isinstance(model, np.ufunc) and not model.signature and self.text.startswith("f(")
        agree = functools.partial(_agree, eps=eps, alone=alone, seen=seen)
        compare = functools.partial(_difference, agree=agree if seen and not unspecified else None)
        return compare(ours.result, theirs.result) or compare(ours.arrays, theirs.arrays)


def arrays_in(found):
    if isinstance(found, list | tuple):
        return [x for item in found for x in arrays_in(item)]
    return [found] if isinstance(found, pf.Array) else []


def _eps(dtype):
    return float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0


def _eps_named_in(text):
    return max([_eps(dtype) for dtype in DTYPES if dtype.name in text], default=0)


def _difference(got, want, agree):
    if isinstance(want, list | tuple):
        if not isinstance(got, list | tuple) or len(got) != len(want):
            return f"shape: {type(got).__name__} for a sequence of {len(want)}"
        found = (_difference(*pair, agree) for pair in zip(got, want, strict=True))
        return next(filter(None, found), None)
    if want is None or isinstance(want, str | bytes | np.dtype):
        return None if not agree or got == want else f"value: {got!r} for {want!r}"
    want = np.asarray(want)
    got = got if isinstance(got, pf.Array) else np.asarray(got)
    if got.shape != want.shape:
        return f"shape: {got.shape} for {want.shape}"
    if got.dtype != want.dtype:
        return f"dtype: {got.dtype} for {want.dtype}"
    if not agree or agree(np.asarray(got), want):
        return None
    return f"value: {np.asarray(got).tolist()!s:.300} for {want.tolist()!s:.300}"


def _agree(got, want, eps, alone, seen):
    """Floats get the widest bound of docs/accuracy.md, at a scale of 1 or more.

    That is each element's own if it is computed `alone`, and otherwise that of the largest.
    """
    got, want = seen(got), seen(want)
    if want.dtype.kind not in "fc":
        return np.array_equal(got, want)
    parts = [np.stack([x.real, x.imag]).astype(float) for x in (got, want)]
    finite = np.isfinite(parts[1])
    scale = np.abs(parts[1]).max(0 if alone else None, initial=1, where=finite)
    with np.errstate(all="ignore"):
        return np.allclose(*parts, 0, 16 * max(eps, _eps(want.dtype)) * scale, equal_nan=True)
