"""None, text and bare bools, where NumPy gives them a meaning of its own."""

import pytest

import pyfuse_cl as pf


@pytest.mark.parametrize("other", [None, "auto", b"auto"])
def test_each_element_differs_from_what_is_no_number(other):
    x = pf.arange(2)
    assert (x == other).tolist() == [False, False]
    assert (other != x).tolist() == [True, True]
    assert x[0] != other


@pytest.mark.parametrize("index", [None, True, False])
def test_flat_refuses_an_index_that_adds_an_axis(index):
    x = pf.arange(2)
    with pytest.raises(IndexError, match="flat"):
        x.flat[index]
    with pytest.raises(IndexError, match="flat"):
        x.flat[index] = 7
