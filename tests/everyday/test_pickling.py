"""Pickles hold plain host data, in a format that every later release reads."""

import dataclasses
import operator
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
import targets
from precision import need_dtype

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of, with_target

VERSION_1 = Path(__file__).with_name("arrays-version-1.pickle")  # never to be written again
PUBLIC_NAMES = Path(__file__).with_name("public-names-0.1.0.pickle")  # nor is this
CONTENTS = {
    "fortran": np.arange(6, dtype="f4").reshape(2, 3).T,
    "nested": np.arange(24, dtype="i2").reshape(2, 3, 4).transpose(1, 2, 0),
    "mask": np.array([True, False]),
    "complex": np.array([1 + 2j, -3j], "c8"),
    "empty": np.zeros((0, 3), "f2"),
    "scalar": np.uint64(2**63 + 1),
}


def test_version_1_loads():
    loaded = pickle.loads(VERSION_1.read_bytes())
    assert loaded.keys() == CONTENTS.keys()
    for name, expected in CONTENTS.items():
        assert type(loaded[name]) is pf.Array
        np.testing.assert_array_equal(np.asarray(loaded[name]), expected, strict=True)
        assert pf.isscalar(loaded[name]) == np.isscalar(expected)
    assert loaded["nested"].strides == CONTENTS["nested"].strides


def test_functions_and_results_of_an_earlier_release_load():
    loaded = pickle.loads(PUBLIC_NAMES.read_bytes())
    for name in ("mgrid", "ogrid", "r_", "c_"):
        assert loaded["names"].pop(name)[0:2].tolist() == getattr(np, name)[0:2].tolist()
    assert len(loaded["names"]) > 350
    for name, function in loaded["names"].items():
        assert function is operator.attrgetter(name)(pf), name
    unique, *_, svd = loaded["results"]
    assert type(unique) is type(pf.unique_all(unique.values))
    assert (unique.counts.tolist(), svd.S.tolist()) == ([1, 2], [1, 1])
    assert loaded["info"].devices() == tuple(pf.devices())
    drawn, expected = (
        g.integers(99, size=4) for g in (loaded["generator"], pf.random.default_rng(7))
    )
    assert drawn.tolist() == expected.tolist()


def test_arrays_that_an_earlier_drop_in_saved_load_as_numpys():
    masked, viewed = pickle.loads(VERSION_1.with_name("drop-in-0.1.0.pickle").read_bytes())
    assert (masked.count(), masked.sum(), viewed.tolist()) == (251, 32630, [0, 0, 0])
    assert type(masked.data) is type(viewed) is np.ndarray


def test_a_former_module_is_found_before_the_package_is_imported():
    program = r"import pickle; print(pickle.loads(b'cpyfuse_cl.api.statistical\nsum\n.').__name__)"
    assert targets.run_python("-c", program).strip() == "sum"


def test_a_pickle_holds_only_a_views_elements_and_names_one_function():
    data = pickle.dumps((pf.arange(100_000) * 2)[::-10_000])
    texts = [value for _, value, _ in pickletools.genops(data) if isinstance(value, str)]
    assert texts == ["pyfuse_cl", "_restore_array", "<i8"]
    assert len(data) < 200
    assert pickle.loads(data).tolist() == list(range(199_998, 0, -20_000))


def test_a_pickle_loads_on_the_current_device_or_says_why_not():
    need_dtype("float64")
    narrow, wide = (pickle.dumps(pf.ones(3, dtype)) for dtype in ("f4", "f8"))
    native = find_device(None)
    other = with_target(native, dataclasses.replace(queue_of(native).target, float64=False))
    with pf.Stream(other):
        assert pickle.loads(narrow).device is other
        with pytest.raises(TypeError, match="no float64"):
            pickle.loads(wide)


def test_a_later_format_is_refused():
    restore, (_, *fields) = pf.ones(2).__reduce__()
    with pytest.raises(pickle.UnpicklingError, match="format 2"):
        restore(2, *fields)
