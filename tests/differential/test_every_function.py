"""Every public function gives NumPy's answer, or departs as docs/numpy.md says.

`survey.py` and `absurd_calls.py` make the same checks with as many seeds as are wanted.
"""

import functools
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import survey
import targets
from call_patterns import EXEMPT, PATTERNS, PUBLIC
from comparison import Call
from departures import DEPARTURES, departure_of
from drawn_arguments import CheapDraw

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device
from scripts import numpy_page

pytestmark = pytest.mark.skipif(
    not np.__version__.startswith("2.4."), reason="the departures are those from NumPy 2.4"
)


@pytest.fixture(scope="module")
def cheap_device():
    if not targets.target_of(find_device(None)).float64:
        pytest.skip("NumPy's dtypes need float64")
    with survey.on_a_new_device():
        yield


def unlisted(found):
    return [f"{call}\n  {how}" for call, how in found if how and not departure_of(call, how)]


def test_no_public_function_is_left_out_without_a_reason():
    exempt = {name for names in EXEMPT for name in names.split()}
    assert set(PUBLIC) - set(PATTERNS) == exempt


def test_the_manual_lists_each_departure():
    page = " ".join(numpy_page.PAGE.read_text(encoding="utf-8").split())
    assert [known.text for known in DEPARTURES if known.text not in page] == []


def answered(name, kind=Call):
    """The first drawn call to which NumPy has an answer."""
    calls = (kind.drawn(name, seed, CheapDraw) for seed in range(50))
    return next(call for call in calls if call.run(np).error is None)


def test_values_agree(cheap_device):
    with pf.profile() as profile:
        found = list(survey.differences(map(answered, PATTERNS)))
    assert unlisted(found) == []
    assert len(found) == len(PATTERNS) and profile.launches > 100


class CallOnSelections(Call):
    """Each vector, and each matrix of short rows, comes through a mask and is not yet compacted."""

    def array_of(self, xp, host):
        host = np.asarray(host)
        if not host.ndim or not host.size or not host.flags.c_contiguous:
            return xp.array(host)
        mask = np.arange(2 * len(host)) % 2 == 1
        return xp.array(np.repeat(host, 2, 0))[xp.array(mask)]


def test_values_agree_for_arrays_that_came_through_a_mask(cheap_device):
    calls = (answered(name, CallOnSelections) for name in PATTERNS)
    assert unlisted(survey.differences(calls)) == []


def placed(place):
    shared = numpy_page.shared_names()
    return [n for n in PATTERNS if n in shared and numpy_page.place_of(n, *shared[n]) == place]


def test_shapes_and_dtypes_agree(cheap_device):
    calls = (Call.drawn(name, seed) for name in placed(numpy_page.DEVICE) for seed in (100, 101))
    assert unlisted(survey.differences(calls, values=False)) == []


def waits(name, seed):
    """Whether a drawn call reads an array, so that `jit` could not replay it."""
    call = Call.drawn(name, seed, functools.partial(CheapDraw, plain=True))
    # A mask waits, as do `reduceat` and the making of this input.
    if call.text.startswith(("f.at(", "f.reduceat(")) or name == "from_dlpack":
        return False

    def traced():
        raise Exception(call.run(pf).error)  # So nothing is compiled.

    refusing = mock.Mock(**{"get.side_effect": RuntimeError("a read began")})
    with (
        mock.patch("pyfuse_cl.stream.reading.current", refusing),
        pytest.raises(Exception) as raised,
    ):
        pf.jit(traced)()
    return "a read began" in str(raised.value)


def test_the_manual_lists_each_function_that_waits(cheap_device):
    listed = " ".join(numpy_page.WAITS_FOR).split()
    lazy = [name for name in placed(numpy_page.DEVICE) if name not in listed]
    assert [name for name in lazy if any(waits(name, seed) for seed in range(8))] == []
    # Under `jit`, these fail their result and do not wait.
    waiting = [name for name in placed(numpy_page.WAITING) if not name.startswith("linalg.")]
    assert [name for name in waiting if not any(waits(name, seed) for seed in range(30))] == []


@pytest.mark.parametrize(
    ("ours", "kind"),
    [
        ("xp.arange(3.0) + 1e-9 * (xp is not np)", "value"),
        ("xp.zeros(3 + (xp is np))", "shape"),
        ("xp.zeros(3, 'f4' if xp is np else 'f8')", "dtype"),
        ("put(np.zeros(3)).fill(xp is np)", "value"),
        ("xp.zeros(1 - 2 * (xp is np))", "answer"),
        ("xp.zeros(2 * (xp is np) - 1)", "refusal"),
    ],
)
def test_a_difference_is_noticed(cheap_device, ours, kind):
    assert Call("zeros", ours).record().difference().startswith(kind)


def test_absurd_integers_are_refused_or_answered_quickly():
    script = Path(__file__).with_name("absurd_calls.py")
    counts = targets.run_python(script, "0", "3", "--no-values")
    answers, refusals = (int(part.split()[0]) for part in counts.split(", "))
    assert answers > 50 and refusals > 50
