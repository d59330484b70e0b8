"""Libraries that plot or store take our arrays in one transfer, and so does `testing`."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest
import safetensors.numpy
import scipy.io
import scipy.io.wavfile
from matplotlib.figure import Figure
from PIL import Image

import pyfuse_cl as pf
from pyfuse_cl.typing import NDArray

# Too large for the host to keep a copy of, so a second read would show.
HOST = np.random.default_rng(0).normal(size=(20_000, 2)).astype("f4")


def _through_hdf5(x, file):
    with h5py.File(file, "w") as store:
        store["x"] = x
        return store["x"][...]


def _through_matlab(x, file):
    scipy.io.savemat(file, {"x": x})
    return scipy.io.loadmat(file)["x"]


def _through_wav(x, file):
    scipy.io.wavfile.write(file, 8000, x)
    return scipy.io.wavfile.read(file)[1]


WAYS = {
    "hist": lambda x, _: Figure().subplots().hist(x)[0],
    "plot": lambda x, _: Figure().subplots().plot(x)[1].get_ydata(),
    "imshow": lambda x, _: Figure().subplots().imshow(x).get_array(),
    "DataFrame": lambda x, _: pandas.DataFrame(x).to_numpy(),
    "Series": lambda x, _: pandas.Series(x.reshape(-1)).to_numpy(),
    "Pillow": lambda x, _: np.asarray(Image.fromarray(x.T)),
    "h5py": _through_hdf5,
    "safetensors": lambda x, _: safetensors.numpy.load(safetensors.numpy.save({"x": x}))["x"],
    "savemat": _through_matlab,
    "wavfile": _through_wav,
    "testing": lambda x, _: pf.testing.assert_equal({"x": [x]}, {"x": [HOST]}),
}


@pytest.mark.parametrize("name", WAYS)
def test_a_library_takes_an_array_in_one_transfer(name):
    x = pf.asarray(HOST) * 1
    with pf.profile() as profile:
        found = WAYS[name](x, io.BytesIO())
    assert (profile.bytes_to_host, profile.host_calls) == (HOST.nbytes, 0)
    assert profile.launches <= 2
    np.testing.assert_array_equal(found, WAYS[name](HOST, io.BytesIO()), strict=True)


def test_safetensors_gets_the_present_elements_of_any_view():
    x = pf.arange(6).reshape(2, 3).T
    for _ in range(2):
        x += 1
        loaded = safetensors.numpy.load(safetensors.numpy.save({"a": x, "b": x}))
        assert loaded["a"].tolist() == loaded["b"].tolist() == x.tolist()


def test_no_other_code_gets_an_address_whose_writes_would_be_lost():
    assert not any(hasattr(pf.ones(2), name) for name in ("ctypes", "data", "__array_interface__"))


def test_the_members_of_an_archive_load_onto_the_device(tmp_path):
    np.savez(tmp_path / "a.npz", x=HOST, names=["a", "b"])
    with pf.load(tmp_path / "a.npz") as archive:
        members = dict(archive)
        assert type(archive.f.x) is type(members["x"]) is pf.Array
    np.testing.assert_array_equal(members["x"], HOST)
    assert members["names"].tolist() == ["a", "b"]


def test_testing_has_numpys_names_and_notices_a_difference():
    assert set(np.testing.__all__) <= set(dir(pf.testing))
    pf.testing.assert_equal(pf.arange(3), pf.arange(3))
    with pytest.raises(AssertionError, match="Mismatched elements: 1 / 3"):
        pf.testing.assert_allclose(pf.arange(3), desired=pf.asarray([0, 1, 3]))


def test_annotations_run_and_are_checked(tmp_path, monkeypatch):
    assert NDArray[np.float32].__origin__ is pf.ndarray[tuple[int], np.dtype].__origin__ is pf.Array
    mypy = pytest.importorskip("mypy.api")
    program = tmp_path / "program.py"
    program.write_text(
        "import pyfuse_cl as pf\n"
        "from pyfuse_cl.typing import ArrayLike, NDArray\n"
        "Bytes = pf.ndarray[tuple[int], pf.dtype[pf.int8]]\n"
        "def f(x: NDArray[pf.float32], y: ArrayLike) -> Bytes:\n"
        "    return pf.add(x, y).astype(pf.int8)\n"
        "z: pf.typing.NDArray = f(pf.ndarray(3), pf.ones(3))\n"
        "pf.testing.assert_allclose(z, isinstance(z, pf.ndarray))\n"
        "f(z, z).nonsense  # type: ignore[attr-defined]\n"
        "f([1], 1)  # type: ignore[arg-type]\n"
        "f(f(z, z), 1)  # type: ignore[arg-type]\n"
    )
    monkeypatch.chdir(Path(__file__).parents[2])  # Strict settings refuse a needless `ignore`.
    report, _, status = mypy.run([str(program)])
    assert status == 0, report
