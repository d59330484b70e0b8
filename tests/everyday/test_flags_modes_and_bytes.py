"""Corners of `numpy.ndarray` that other libraries lean on."""

import contextlib
import hashlib
import io

import numpy as np
import pytest

import pyfuse_cl as pf

HOST = np.arange(6, dtype="uint16").reshape(2, 3).copy()
FLAGS = [name for name in dir(HOST.flags) if not name.startswith("_")]
KEYS = [*"CFOWAXB", "CA", "FA", b"C", *[name.upper() for name in FLAGS if name != "num"]]
ARRAYS = """
x; x + 1; x.T; x.T * 2; x[:]; x[1]; x[:, :1]; x.copy(); x.reshape(-1); x.diagonal(); x.sum(0)
x[x > 1]; x[[1, 0]]; x * np.complex64(1); xp.zeros((0, 2), 'int8'); x.view(); x.astype('int8', 'F')
"""


@pytest.mark.parametrize("text", ARRAYS.strip().replace("\n", "; ").split("; "))
def test_flags_answer_as_numpys_do(text):
    expected, actual = (
        eval(text, {"x": xp.array(HOST), "xp": xp, "np": np}).flags for xp in (np, pf)
    )
    assert {own: getattr(actual, own) for own in FLAGS} == {
        own: getattr(expected, own) for own in FLAGS
    }
    assert [actual[key] for key in KEYS] == [expected[key] for key in KEYS]
    assert (repr(actual), str(actual)) == (repr(expected), str(expected))
    with pytest.raises(KeyError):
        actual["aligned"]


def test_fftpack_takes_an_array():
    fftpack = pytest.importorskip("scipy.fftpack")
    assert fftpack.fft(pf.ones(4, "float32")).tolist() == [4, 0, 0, 0]


def _put(xp, x, mode):
    xp.put(x, [1, 5], 9, mode)
    return x


WITH_A_MODE = {
    "correlate": lambda xp, x, mode: xp.correlate(x, x[1:3], mode),
    "correlate, swapped": lambda xp, x, mode: xp.correlate(x[1:3], x, mode),
    "convolve": lambda xp, x, mode: xp.convolve(x, x[1:3], mode),
    "take": lambda xp, x, mode: x.take([1, 5], mode=mode),
    "put": _put,
    "choose": lambda xp, x, mode: xp.choose(x, [7, 8, 9], mode=mode),
    "ravel_multi_index": lambda xp, x, mode: xp.ravel_multi_index((x, x), (2, 3), mode),
    "a mode for each axis": lambda xp, x, mode: xp.ravel_multi_index((x, x), (2, 3), (mode, 1)),
}


@pytest.mark.parametrize("name", WITH_A_MODE)
def test_a_mode_may_be_a_number(name):
    def outcome(xp, mode):
        try:
            return WITH_A_MODE[name](xp, xp.asarray([0, 1, 2, 3]), mode).tolist()
        except (TypeError, ValueError, IndexError) as error:
            return type(error)

    for mode in (0, 1, 2, np.int8(1), None, b"wrap", True, 1.0, "neither"):
        assert outcome(pf, mode) == outcome(np, mode), mode
    assert outcome(pf, 3) is outcome(pf, -1) is ValueError


@pytest.mark.parametrize(
    "use",
    [
        bytearray,
        bytearray().extend,
        memoryview,
        io.BytesIO().write,
        io.BytesIO(bytes(12)).readinto,
        hashlib.sha256,
        lambda x: b"".join([x]),
        lambda x: np.frombuffer(x, "uint8"),
    ],
)
def test_what_needs_a_buffer_is_refused(use):
    with pytest.raises(TypeError):
        use(pf.asarray(HOST[1]))


def test_bytes_and_numpy_get_a_copy():
    x = pf.asarray(HOST)
    assert (bytes(x.T), b"%b" % x) == (bytes(HOST.T), bytes(HOST))
    with contextlib.suppress(TypeError):  # Python 3.15 asks for the buffer first.
        assert int.from_bytes(x[1]) == int.from_bytes(HOST[1])
    assert (bytes(x[1, 0]), bytearray(x[1, 0])) == (bytes(3), bytearray(3))
    assert np.asarray(x).flags.writeable
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)
