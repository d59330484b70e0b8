"""Writes docs/numpy.md from the package's public names. Run it after adding or changing one."""

from __future__ import annotations

import inspect
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import pyfuse_cl as pf

PAGE = Path(__file__).parent.parent / "docs" / "numpy.md"
NUMPY_RELEASE = "NumPy {}.{}".format(*np.__version__.split("."))

NAMESPACES = {
    "": (pf, np),
    "linalg.": (pf.linalg, np.linalg),
    "fft.": (pf.fft, np.fft),
    "random.": (pf.random, np.random),
    "lib.stride_tricks.": (pf.lib.stride_tricks, np.lib.stride_tricks),
    "ndarray.": (pf.Array, np.ndarray),
    "random.Generator.": (pf.random.Generator, np.random.Generator),
}

DEVICE = "On the device"
WAITING = "On the device, after a wait"
HOST = "On the host"
READING = "Reads to the host"
NO_DATA = "Types, constants and descriptions"
PLACES = {
    DEVICE: "These are recorded and fused, or are views.",
    WAITING: "The shape or type of the result depends on values, or an argument has to be checked, "
    "so the call waits for the device and reads a few numbers.",
    HOST: "These run in NumPy on copies, and each call counts in `host_calls`. "
    "[Stacks of small matrices, and tall ones](transforms-and-linear-algebra.md), take the device.",
    READING: "These wait for the array and copy it to the host.",
    NO_DATA: "These touch no elements.",
}
HOST_MODULES = ("api.input_output", "linalg.factorisations")
NO_DATA_MODULES = ("api.data_types", "api.inspection")
PLACED_BY_NAME = {
    DEVICE: "astype linalg.det linalg.qr linalg.slogdet",
    WAITING: """allclose argwhere array_equal array_equiv bincount compress digitize extract
        flatnonzero histogram histogram_bin_edges nonzero unique unique_all unique_counts
        unique_inverse unique_values ndarray.compress ndarray.nonzero linalg.cholesky linalg.inv
        linalg.solve histogram2d histogramdd intersect1d piecewise polydiv polymul setdiff1d
        setxor1d union1d""",
    HOST: "polyfit roots vectorize",
    READING: """ndarray.ctypes ndarray.data ndarray.item ndarray.tobytes ndarray.tofile
        ndarray.tolist""",
    NO_DATA: """broadcast_shapes e euler_gamma inf iscomplexobj isrealobj isscalar may_share_memory
        nan ndim newaxis pi shape shares_memory size ndarray.device ndarray.dtype ndarray.flags
        ndarray.itemsize ndarray.nbytes ndarray.ndim ndarray.shape ndarray.size ndarray.strides""",
}
WAITS_SOMETIMES = (
    "A ufunc's `reduceat` waits. Its `at` waits for a mask, and "
    "[indexing may](sorting-and-indexing.md#masks). "
    "`x in array` waits. Any call waits for a 0-d array that stands for a length, an axis or a "
    "setting such as `period`. These also wait for some arguments:"
)
WAITS_FOR = {
    "arange c_ mgrid ogrid r_": "Bounds or steps that are on the device.",
    "array_split delete dsplit hsplit insert split vsplit": "Positions that are on the device.",
    "empty_like full full_like ones_like zeros_like": "A list that holds arrays.",
    "ix_ ndarray.flat": "A mask.",
    "linalg.matrix_norm linalg.matrix_power linalg.norm": "Those that run on the host, as below.",
    "linalg.det linalg.qr linalg.slogdet": "Those that run on the host.",
    "pad": "`end_values` or `stat_length` that are on the device.",
    "place": "No values to write.",
    "random.choice random.Generator.choice": "Probabilities, or a list that holds arrays.",
    "repeat ndarray.repeat": "Several counts, or one that is on the device.",
    "unravel_index": "The shape `()`.",
    "where": "One argument, with which it is `nonzero`.",
}

EVERYWHERE = [
    "A length, an axis or an offset counts by its value alone. It may be a NumPy integer of any "
    "width, or a 0-d array, which is waited for. It never wraps, as some do in NumPy.",
    "Some calls that NumPy refuses for their form alone are answered, such as those with uint64 "
    "indices, with a list or a number for an array, with bools for numbers, with no elements, or "
    "with a constant that a narrow dtype cannot hold.",
    "NaN or a float out of range is cast to an integer as [Accuracy](accuracy.md) says, and the "
    "reciprocal of an integer zero is 0. In NumPy both depend on the processor.",
    "A list, which may hold arrays, is treated as the array made of it, so an empty one is "
    "float64. A number or list that NumPy would hand back comes as an array.",
    "Complex numbers have no order, and are not cast to real ones: both raise `TypeError`.",
    "Where a complex power, or a sum of complex products, is not finite, it may differ from "
    "NumPy's in which of its parts are infinite and which NaN.",
    "A complex power of a number that is not finite may be NaN, where NumPy takes a limit.",
    "A ufunc's `reduce` folds from the left where order matters. With AVX-512, NumPy's `atan2` and "
    "`pow` may skip elements.",
    "A bitwise `at` casts signed values for a uint64 array, which NumPy refuses.",
    "A ufunc's `at` takes only functions that give the array's dtype, and only `add` and "
    "`subtract` for repeated indices of a complex array. So does `reduceat`.",
]
DEPARTURES = {
    "argpartition partition": "The result is sorted throughout.",
    "argsort sort": "Always stable, whatever `kind` says.",
    "array asarray": "Host data is always copied, so `copy=False` refuses it.",
    "average cov choose geomspace nanargmax nanargmin ravel_multi_index unravel_index": (
        "An error that depends on values is raised when the result is read."
    ),
    "broadcast_arrays lib.stride_tricks.sliding_window_view": "Overlapping views are read-only.",
    "lib.stride_tricks.as_strided": (
        "Strides are whole elements, and a view that would leave the storage is refused. One whose "
        "axes overlap or interleave is read-only."
    ),
    "c_ r_": "No string directives.",
    "choose": "A Python integer that the result's dtype cannot hold is refused.",
    "pow power": "An integer to a negative power is refused, even where `where` is false. If the "
    "exponent is an array, that is when the result is read.",
    "corrcoef cov": "`rowvar=False` also transposes a `y` of one row.",
    "cross": "Vectors have three elements.",
    "digitize": "Integers above 2**53 are compared exactly, also with edges that fall.",
    "divmod frexp matmul matvec modf vecdot vecmat": "No ufunc methods.",
    "einsum": (
        "Always contracts two operands at a time. `optimize` only lets the output leave out an "
        "ellipsis."
    ),
    "fft.fftfreq fft.rfftfreq": "`n` must be positive.",
    "float32 int64": (
        "All scalar types are NumPy's own, so calling one on an array gives host data. "
        "Use `astype`."
    ),
    "histogram histogram_bin_edges": (
        "For a count of bins, the edges come from NumPy, which counts as a host call. With both a "
        "count and a `range`, there is no wait."
    ),
    "isin": "`kind` is checked and ignored.",
    "lcm": "`reduce` and `accumulate` regroup, so a result that overflows wraps to another number.",
    "linalg.matrix_norm linalg.norm": 'Matrix norms of order 2, -2 and "nuc" run on the host.',
    "linalg.cholesky linalg.det linalg.inv linalg.qr linalg.slogdet linalg.solve": "Some shapes "
    "[run on the host](transforms-and-linear-algebra.md#linear-algebra).",
    "linalg.matrix_power": "A negative power waits, as `inv` does.",
    "load": "Memory maps stay NumPy arrays.",
    "logspace": "`base` is one number.",
    "median percentile quantile nanmedian nanpercentile nanquantile": (
        "Integers are interpolated without wrapping. An empty slice gives NaN, and a NaN never "
        "changes the dtype. The axes of `q` always come first. `overwrite_input` is ignored. "
        "`weights` are summed in another order, which can tip a level that falls just between two "
        "elements, and bad ones raise when the result is read."
    ),
    "mgrid ogrid": "A slice that runs backwards is empty.",
    "ndarray": "Takes no `buffer`, `offset` or `strides`, and cannot be subclassed.",
    "ndarray.ctypes ndarray.data": "Only safetensors and `scipy.io.wavfile` get them.",
    "ndarray.flags": "They cannot be set. `owndata` is false of some new arrays, such as `jit`'s.",
    "ndarray.flat": (
        "Indexing, assignment and iteration only. Values are repeated or cut short, also for one "
        "position."
    ),
    "ndarray.strides": "That of an axis of extent 1, or of an empty array, is arbitrary.",
    "ndarray.view": "Another dtype has [limits](coming-from-numpy.md#views-of-another-dtype).",
    "polyadd polyder polydiv polyint polymul polysub": "They take no `poly1d`.",
    "random.multivariate_normal": (
        "An invalid covariance raises when the draw is read, also with `check_valid='warn'`. "
        "`method` is checked and ignored."
    ),
    "place putmask": "An array of values is cast as in an assignment.",
    "random": (
        "A seed gives other numbers than NumPy's. Single draws are 0-d arrays. The parameters must "
        "fit `size`, also where either is empty."
    ),
    "special": (
        "The dtype is that of the floats given, and float64 for integers. In `logsumexp`, the sum "
        "of no terms is zero."
    ),
    "setdiff1d setxor1d union1d": "The first in order of an array's complex NaNs stands for all.",
    "union1d": "A Python number counts as an array in choosing the dtype.",
    "may_share_memory shares_memory": (
        "Beside another array, a view of another dtype counts as all that it was taken from."
    ),
    "unique_inverse": "NaNs are numbered in the order in which they come.",
    "unique_values": "The values are sorted.",
    "errstate seterr": "These govern NumPy only. The device reports no floating-point errors.",
}

INTRODUCTION = f"""\
# NumPy names

`python -m scripts.numpy_page` writes this page, by comparison with {NUMPY_RELEASE}.
[Coming from NumPy](coming-from-numpy.md) has the differences that apply to every function, and
[Accuracy](accuracy.md) has the error bounds.
"""


def _public(namespace: Any) -> set[str]:
    names = getattr(namespace, "__all__", None) or dir(namespace)
    return {name for name in names if not name.startswith("_")}


def shared_names() -> dict[str, tuple[Any, Any]]:
    """Our object and NumPy's, for each name that both have."""
    return {
        prefix + name: (getattr(ours, name), getattr(theirs, name))
        for prefix, (ours, theirs) in NAMESPACES.items()
        for name in sorted(_public(ours) & _public(theirs), key=lambda n: (n.lower(), n))
    }


def place_of(name: str, ours: Any, theirs: Any) -> str:
    for place, names in PLACED_BY_NAME.items():
        if name in names.split():
            return place
    module = str(getattr(ours, "__module__", "")).removeprefix("pyfuse_cl.")
    if ours is theirs or inspect.ismodule(ours) or inspect.isclass(ours):
        return NO_DATA
    return HOST if module in HOST_MODULES else NO_DATA if module in NO_DATA_MODULES else DEVICE


def _missing_keywords(ours: Any, theirs: Any) -> list[str]:
    """NumPy's optional parameters that cannot be passed to our function by name."""
    try:
        own, expected = (inspect.signature(f).parameters.values() for f in (ours, theirs))
    except (TypeError, ValueError):
        return []
    if inspect.isclass(ours) or any(p.kind is p.VAR_KEYWORD for p in own):
        return []
    accepted = {p.name for p in own if p.kind is not p.POSITIONAL_ONLY} | {"like", "subok"}
    optional = [p for p in expected if p.default is not p.empty and p.kind is not p.POSITIONAL_ONLY]
    return [p.name for p in optional if p.name not in accepted]


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _section(title: str, *paragraphs: str) -> str:
    wrapper = textwrap.TextWrapper(100, break_on_hyphens=False)  # which would cut links
    wrapped = [text if text[0] in "|-" else wrapper.fill(text) for text in paragraphs]
    return "\n" + "\n\n".join([f"## {title}", *wrapped]) + "\n"


def _item(text: str) -> str:
    return textwrap.fill(f"- {text}", 100, subsequent_indent="  ")


def _table(heading: str, rows: dict[str, str]) -> str:
    body = [f"| {_listed(names.split())} | {text} |" for names, text in sorted(rows.items())]
    return "\n".join([f"| Name | {heading} |", "|---|---|", *body])


def page() -> str:
    names = shared_names()
    placed, lacking = defaultdict(list), defaultdict(list)
    for name, pair in names.items():
        placed[place_of(name, *pair)].append(name)
        if keywords := _missing_keywords(*pair):
            lacking[_listed(keywords)].append(name)
    absent = [
        prefix + name
        for prefix, (ours, theirs) in NAMESPACES.items()
        for name in sorted(_public(theirs))
        if not hasattr(ours, name) and name not in ("complex256", "float128")  # by platform
    ]
    missing = {" ".join(group): text for text, group in lacking.items()}
    notes = {WAITING: (WAITS_SOMETIMES, _table("Waits for", WAITS_FOR))}
    return "".join(
        [
            INTRODUCTION,
            *[
                _section(place, text, _listed(placed[place]), *notes.get(place, ()))
                for place, text in PLACES.items()
            ],
            _section(
                "Departures",
                "These are of `import pyfuse_cl`, besides those in "
                "[Coming from NumPy](coming-from-numpy.md).\n[`run` and `pyfuse_cl.numpy`]"
                "(scripts.md) keep only those that NumPy leaves open.",
                "\n".join(map(_item, EVERYWHERE)),
                _table("Departure", DEPARTURES),
            ),
            _section(
                "Keywords",
                "Pass leading array arguments by position, since many have the standard's names. "
                "`like` and `subok` are missing from most functions. Ufuncs take `out`, `where`, "
                "`dtype`, `signature`, `casting` and `order`, and have the methods `reduce`, "
                "`accumulate`, `reduceat`, `outer` and `at`.",
                *[_table("Missing", missing)] * bool(missing),
            ),
            _section("Not implemented", _listed(absent)),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
