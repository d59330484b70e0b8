"""Through `pyfuse_cl.numpy`, no call departs from NumPy but in rounding and what it leaves open."""

import dataclasses
import functools

import drop_in
import pytest
import survey
import targets
from call_patterns import PATTERNS
from comparison import Call
from departures import DEPARTURES
from drawn_arguments import CheapDraw

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device

pytestmark = pytest.mark.filterwarnings("ignore:future versions will not create:FutureWarning")

BIG = "put(np.arange(6.0).reshape(2, 3))"
INTEGERS = "put(np.arange(6))"
DEPARTING = [
    ("take", f"f({BIG}, put(np.array([1, 9])))"),
    ("take", f"f({BIG}, put(np.array([1, 2], 'u8')))"),
    ("ndarray.put", f"f({BIG}, put(np.array([1, 9])), 5)"),
    ("add", f"f.at({BIG}, put(np.array([1, 9])), 5)"),
    ("power", f"f({INTEGERS}, put(np.arange(6) - 1), out=put(np.arange(6)))"),
    ("choose", f"f({INTEGERS}, [1, 2])"),
    ("average", f"f({INTEGERS}, weights=put(np.zeros(6)))"),
    ("average", f"f({INTEGERS}, weights=put(np.ones(6)), returned=True)"),
    ("nanargmax", "f(put(np.full((2, 2), nan)), 0)"),
    ("ravel_multi_index", f"f(({INTEGERS}, {INTEGERS}), (3, 3))"),
    ("unravel_index", f"f({INTEGERS}, (2, 2))"),
    ("quantile", f"f({BIG}, put(np.array([0.5, 2])))"),
    ("quantile", "f(put(np.array([-128, 127], 'i1')), 0.75)"),
    ("nanquantile", "f(put(np.ones((2, 3, 4))), [[0.25], [1]], axis=(2, 1), keepdims=True)"),
    ("percentile", "f(put(np.ones((0, 4))), put(np.array([40, 10])), axis=0)"),
    ("triu", f"f({BIG}, np.uint8(0))"),
    ("pad", f"f({BIG}, np.uint8(4))"),
    ("putmask", f"f({INTEGERS}, put(np.ones(6, bool)), put(np.ones(6) / 2))"),
    ("correlate", f"f(3, {INTEGERS})"),
    ("corrcoef", "f(put(np.ones((1, 2))), put(np.ones((1, 2))), rowvar=False)"),
    ("union1d", "f(put(np.ones(3, 'f4')), 2.0)"),
    ("unwrap", "f(put(np.array([2, 0, 5], 'u2')), period=3)"),
    ("lcm", "f.reduce(put(np.array([127, 126, 125, 124, 123], 'i1')))"),
    ("digitize", "f(put(np.array([2**54])), put(np.array([2**54 + 1, 2**54 - 1])))"),
    ("gradient", "f(put(np.ones(4, bool)))"),
    ("clip", f"f({BIG}, 1)"),
    ("concatenate", f"f([{INTEGERS}], out=put(np.ones(6)), dtype='f8')"),
    ("isin", f"f({BIG}, {BIG}, kind='table')"),
    ("delete", f"f({INTEGERS}, np.array([1.0]))"),
    ("ndarray.astype", f"f({INTEGERS}, '>u2').tobytes()"),
    ("full", "f(6, 1, np.dtype('f8').newbyteorder()).tobytes()"),
    ("divmod", f"f({BIG}, 4, out=({BIG}, put(np.zeros((2, 3), int))))"),
    ("sum", "f(put(np.full((2, 3), 0.6)), 0, out=put(np.zeros(3, int)))"),
    ("argmax", f"f({BIG}, 0, put(np.zeros(3)))"),
    ("dot", "f(put(np.eye(2)), put(np.eye(2)), put(np.ones((2, 2))).T)"),
    ("percentile", f"f((x := {INTEGERS} * 1.0)[x > 9], 50)"),
    ("meshgrid", f"f({INTEGERS}, {INTEGERS}, copy=False)[0].fill(1)"),
    ("add", f"(x := f({INTEGERS}, 1)).__setitem__(0, x[2:3])"),
    ("add", f"(x := f({INTEGERS}, 1)).__setitem__(x > 0, x[None])"),
    ("add", f"setattr(f({BIG}, 1), 'T', 0)"),
    ("ndarray.resize", f"f({INTEGERS}[:2], 9)"),
    ("ndarray.resize", f"[x := {INTEGERS} + 1, v := x[1:], x.resize(9)][1]"),
    ("ndarray.resize", f"[x := {INTEGERS} + 1, v := x[1:], x.resize(2, 3), v.fill(0)][0]"),
    ("linalg.eigh", "f(put(np.eye(2)))"),
    ("special.erf", "f(put(np.ones(3, 'f2')))"),
    ("special.erfinv", "f(put(np.zeros(3, 'u1')))"),
]


def launches_and_differences(calls):
    with drop_in.forced(), pf.profile() as profile:
        found = list(drop_in.unexcused(calls))
    return profile.launches, found


def test_what_is_left_open_is_among_the_listed_departures():
    assert set(drop_in.LEFT_OPEN) <= {known.text for known in DEPARTURES}


def test_each_listed_departure_is_numpys_own_here():
    with survey.on_a_new_device():
        launches, found = launches_and_differences([Call(*call, 0) for call in DEPARTING])
    assert found == [] and launches


@pytest.mark.parametrize("float64", [True, False])
def test_a_drawn_call_of_each_function_agrees(float64):
    """With no float64 too, where `pyfuse_cl` itself would give float32."""
    own = targets.target_of(find_device(None))
    narrowed = targets.imposed(dataclasses.replace(own, float64=float64 and own.float64))
    with pf.Stream(narrowed), survey.on_a_new_device():
        draw = functools.partial(CheapDraw, plain=True)  # A length that wraps may fill the memory.
        calls = [Call.drawn(name, 1 + float64, draw) for name in PATTERNS]
        launches, found = launches_and_differences(calls)
    assert found == [] and launches > 100
