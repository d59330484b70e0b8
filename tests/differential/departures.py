"""Which differences from NumPy are known, each with the words in which docs/numpy.md lists it.

Wherever it can, an entry says what the result is instead, so that it excuses nothing else.
"""

import dataclasses
import fnmatch
import functools
import re
import types
from collections.abc import Callable

import numpy as np
from comparison import arrays_in

_PRODUCTS = """*dot *matmul* inner matvec vecmat einsum convolve correlate cov corrcoef *prod
    *pow* vander polymul"""
_QUANTILES = "*median *percentile *quantile"
_REFUSED_FOR_THEIR_FORM = {
    "*take *put *choose *repeat bincount *ravel_* *_along_axis": "TypeError.*'uint64'.*'int64'",
    "*binomial *multinomial": "TypeError.*'uint64'.*'int64'",
    "nanquantile": "IndexError.*with size 1",
    "*partition": "TypeError.*must be integer",
    "insert": "UFuncTypeError|.*'list' object has no",
    "rollaxis": "AttributeError",
    "nan_to_num": "ValueError.*avoid copy",
    "correlate": "ValueError.*too small depth",
    "roll fft.*shift": "ValueError.*not enough values",
    "ndarray.flat": "IndexError.*boolean indices",
    "*put": "IndexError.*empty array",
    "*mean *std *var": r"AxisError\(-?[01], 0,",
    "gradient": "TypeError.*boolean subtract",
    "histogram": "UFuncTypeError.*bool",
    "*tensordot": "TypeError.*unhashable",
    "ldexp": "TypeError.*accumulate",
    "?grid unwrap *quantile *percentile": "OverflowError",
}


@dataclasses.dataclass(frozen=True)
class Departure:
    text: str
    names: str  # globs
    difference: str  # a regular expression for the start of its description
    applies: Callable = lambda call: True


def _agrees_with(model):
    def applies(call):
        calls = call, call.with_python_integers()
        return any(each.beside(model).difference() is None for each in calls)

    return applies


def _sorted(x, kth, axis=-1):
    return np.sort(x, axis)


def _sorted_in_place(x, kth, axis=-1):
    x.sort(axis)


def _sorting_order(x, kth, axis=-1):
    return np.argsort(x, axis, "stable")


def _finite_or_nan(x):
    return np.where(np.isfinite(x), x, np.nan) if x.dtype.kind == "c" else x


def _differs_in_complex_nans(call):
    def seen(x):
        return np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "c" else x

    return call.difference(seen=seen) is None


def _in_our_precision(call):
    function = call.function(np)

    def model(*operands):
        dtype = np.result_type(*[x if np.isscalar(x) else np.asarray(x) for x in operands])
        wide = function(*[np.asarray(x, float) for x in operands])
        return wide.astype(dtype if dtype.kind == "f" else float)

    return _agrees_with(model)(call)


def _first_inverse(x):
    return np.unique(x, return_index=True, return_inverse=True, equal_nan=False)[::2]


def _by_each_q(call):
    def model(x, q, **options):
        each = [getattr(np, call.name)(x, one, **options) for one in np.ravel(q)]
        return np.reshape(each, np.shape(q) + each[0].shape)

    return _agrees_with(model)(call)


def _in_floats(call):
    def model(x, *arguments, **options):
        assert np.asarray(x).dtype.kind in "iu"
        return getattr(np, call.name)(np.asarray(x, float), *arguments, **options)

    return _agrees_with(model)(call)


def _runs_backwards(call):
    plain = call.with_python_integers().theirs
    if plain.error is not None:
        return "negative dimensions" in str(plain.error)
    shapes = [[x.shape for x in outcome.result] for outcome in (call.ours, plain)]
    return shapes[0] == shapes[1] and any(0 in shape for shape in shapes[0])


def _gives_only_nan(call):
    return np.isnan(call.theirs.result).all() and np.isnan(np.asarray(call.ours.result)).all()


def _gives_minus_infinity(call):
    return "[]" in call.text and np.all(np.asarray(call.ours.result[0]) == -np.inf)


def _lacks_only_limits(call):
    if call.text.startswith("f.at") or not re.search(r"complex\([^)]*inf", call.text):
        return False
    unknown = np.isnan(np.asarray(call.ours.result)) & (np.asarray(call.theirs.result) == 0)

    def seen(x):
        return _finite_or_nan(np.where(unknown, 0, x) if x.shape == unknown.shape else x)

    return call.difference(seen=seen) is None


def _differs_in_top_bits(call):
    """Processors differ in that bit of the integer that NaN or an infinity becomes."""

    def seen(x):
        return x << 1 if x.dtype.kind in "iu" and x.itemsize > 2 else x

    return call.difference(seen=seen) is None


def _casts_what_is_not_finite(call):
    return re.search("dtype='u?int|unsafe", call.text) and _differs_in_top_bits(call)


def _gives_no_elements(call):
    return not any(x.size for x in arrays_in(call.ours.result))


def _folds_large_numbers(call):
    return call.text.startswith(("f.reduce", "f.accumulate")) and re.search("12[78]|255", call.text)


def _has_empty_where(call):
    return re.search(r"where=[][, ]*\[\]", call.text)


def _differs_at_zeros(call):
    def seen(x):
        return np.where(abs(x.astype(complex)) >= 2**31, 0, x)

    return call.difference(seen=seen) is None


def _has_where(call):
    return "where=" in call.text


def _folds_from_the_left(call):
    ufunc = call.function(np)

    def reduce(x, axis, keepdims):
        folded = functools.reduce(ufunc, np.moveaxis(x, axis, 0))
        return np.expand_dims(folded, axis) if keepdims else folded

    return _agrees_with(types.SimpleNamespace(reduce=reduce))(call)


def _given_arrays(call):
    function = call.function(np)
    return _agrees_with(lambda *given, **options: function(*map(np.asarray, given), **options))(
        call
    )


def _has_values_of_a_signed_period(call):
    unsigned = re.search("period=.*uint", call.text)
    return unsigned and np.array_equal(call.ours.result, call.with_python_integers().theirs.result)


DEPARTURES = [
    Departure(
        "Complex numbers have no order, and are not cast to real ones",
        "*",
        "refusal: TypeError.*(imaginary part|complex)|refusal: .*convert float",
        lambda call: "complex" in call.text,
    ),
    Departure(
        "A length, an axis or an offset counts by its value alone",
        "*",
        "",
        lambda call: call.with_python_integers().difference() is None,
    ),
    Departure(
        "which of its parts are infinite and which NaN",
        _PRODUCTS,
        "value",
        lambda call: call.difference(seen=_finite_or_nan) is None,
    ),
    Departure("The result is sorted throughout", "partition", "value", _agrees_with(_sorted)),
    Departure(
        "The result is sorted throughout", "ndarray.partition", "", _agrees_with(_sorted_in_place)
    ),
    Departure("The result is sorted throughout", "*argpartition", "", _agrees_with(_sorting_order)),
    Departure(
        "The values are sorted",
        "unique_values",
        "value",
        _agrees_with(lambda x: np.unique(x, equal_nan=False)),
    ),
    Departure(
        "NaNs are numbered in the order in which they come",
        "unique_inverse",
        "value",
        _agrees_with(_first_inverse),
    ),
    Departure("The dtype is that of the floats given", "special.*", "dtype", _in_our_precision),
    Departure("treated as the array made of it", "diff nanm?? *dot inner", "", _given_arrays),
    Departure("would hand back comes as an array", "real imag", "dtype", _given_arrays),
    Departure("It never wraps", "unwrap", "value", _has_values_of_a_signed_period),
    Departure("The axes of `q` always come first", "nanquantile nanpercentile", "", _by_each_q),
    Departure("Integers are interpolated without wrapping", _QUANTILES, "value", _in_floats),
    Departure("may be NaN, where NumPy takes a limit", "*pow*", "value", _lacks_only_limits),
    Departure("`reduce` folds from the left", "*tan2 pow power", "value", _folds_from_the_left),
    Departure("the reciprocal of an integer zero is 0", "reciprocal", "value", _differs_at_zeros),
    Departure("cannot hold is refused", "*choose", "refusal: OverflowError"),
    Departure(
        "even where `where` is false", "pow power", "refusal: .*negative integer", _has_where
    ),
    Departure("`at` takes only", "*", r"refusal: TypeError.*(\.at is not|repeated ind)"),
    *[
        Departure("refuses for their form alone", names, f"answer: for {error}")
        for names, error in _REFUSED_FOR_THEIR_FORM.items()
    ],
    Departure("also transposes a `y` of one row", "cov corrcoef", "answer: .*concatenation axis"),
    Departure("a NaN never changes the dtype", _QUANTILES, "dtype", _gives_only_nan),
    Departure("is cast to an integer as", "*", "value", _casts_what_is_not_finite),
    Departure("cast as in an assignment", "putmask place", "answer: .*(Cannot cast|convert float)"),
    Departure("an empty one is float64", "*", "refusal: .*bools, not float64", _has_empty_where),
    Departure("a result that overflows wraps to another", "lcm", "value", _folds_large_numbers),
    Departure("is cast to an integer as", "*array", "answer: .*convert float"),
    Departure("`q` always come first", "nanquantile nanpercentile", "shape", _gives_no_elements),
    Departure(
        "A bitwise `at` casts signed values",
        "bitwise_* *_shift",
        "answer: for TypeError.*not supported for the input types",
        lambda call: call.text.startswith("f.at") and "uint64" in call.text,
    ),
    Departure("with no elements", "*compress *take", "answer: for IndexError", _gives_no_elements),
    Departure("with no elements", "random.*", "answer: for ValueError", _gives_no_elements),
    Departure(
        "such as those with uint64 indices",
        "*",
        "answer: for TypeError.*'uint64'.*'int64'",
        lambda call: call.text.startswith("f.reduceat"),
    ),
    Departure("A Python number counts as an array", "union1d", "dtype", _given_arrays),
    Departure("complex NaNs stands for all", "*1d", "value", _differs_in_complex_nans),
    Departure("`n` must be positive", "fft.*freq", "refusal: .*positive integer, not.*0"),
    Departure("An empty slice gives NaN", _QUANTILES, "answer: .*(size 0|zero-size)"),
    Departure(
        "raised when the result is read",
        "average choose geomspace ndarray.choose",
        "answer: for (ValueError|ZeroDivisionError)",
        _gives_no_elements,
    ),
    Departure("A slice that runs backwards is empty", "?grid", "answer|shape", _runs_backwards),
    Departure("Values are repeated or cut short", "ndarray.flat", "answer: .*single item"),
    Departure("the sum of no terms is zero", "special.logsumexp", "answer: for IndexError"),
    Departure("the sum of no terms is zero", "special.logsumexp", "value", _gives_minus_infinity),
    Departure(
        "The parameters must fit `size`",
        "random.*",
        "refusal: .*(do not fit the size|be broadcast)",
    ),
]


def departure_of(call, difference):
    for departure in DEPARTURES:
        named = any(fnmatch.fnmatchcase(call.name, glob) for glob in departure.names.split())
        if named and re.match(departure.difference, difference) and departure.applies(call):
            return departure
    return None
