"""Under `run`, a script's SciPy calls reach the device, and it prints as under `python`."""

import textwrap

import processes
import pytest
from processes import OURS

HEAD = """
import copy, functools, pickle, sys
import numpy as np, scipy.fft
from scipy import integrate, interpolate, linalg, ndimage, signal, sparse, special
from scipy.ndimage import gaussian_filter
from scipy.sparse.linalg import LinearOperator, cg, eigsh, gmres, splu
from scipy.spatial.distance import cdist
import pyfuse_cl
rng = np.random.default_rng(0)
def show(*things):
    print(*[f"{type(x).__name__} {x.dtype} {x.shape} {np.nansum(abs(x)):.7g}" for x in things])
def ring(n=200_000, format="csr"):
    return sparse.diags([-1.0, 3.0, -1.5], [-1, 0, 1], shape=(n, n)).asformat(format)
def settled(a, x):
    for _ in range(9):
        y = a @ x
    show(y)
"""
CASES = {
    "filter": "show(functools.partial(gaussian_filter, sigma=2)(x), ndimage.sobel(x, output=x))",
    "components": """
        labels, count = ndimage.label(x > 1)
        print(type(count), count, ndimage.find_objects(labels)[-1])
        print(ndimage.center_of_mass(x, labels, [7])[0][0].round(6))
    """,
    "resample": "show(ndimage.map_coordinates(x, [x * 9, x.T * 50]), ndimage.rotate(x, 5))",
    "recurrence": """
        show(signal.filtfilt(*signal.butter(2, 0.2), x), *signal.welch(x), scipy.fft.dctn(x))
    """,
    "special_j1": "show(special.j1(x), special.jv(1, x), special.jv(2.5, abs(x)))",
    "min": "show(cdist(x[:, :9], x[:, 9:18]).min(0), cdist(x, x[:9], 'canberra'))",
    "gather": """
        show(interpolate.RegularGridInterpolator([np.arange(500)] * 2, x)(abs(x).reshape(-1, 2)))
    """,
    "isfinite: what SciPy makes of NaN": """
        x[::50, ::70] = np.nan
        show(ndimage.uniform_filter(x, 5), ndimage.median_filter(x, 3), ndimage.grey_opening(x, 3))
    """,
    "filter: errors and options that are SciPy's": """
        show(ndimage.generic_laplace(x, ndimage.sobel), gaussian_filter(x, 1, output=np.float32))
        for call in (lambda: gaussian_filter(x, (1, 2, 3)), lambda: scipy.fft.dct(x, 9)):
            try:
                call()
            except (RuntimeError, ValueError) as error:
                print(repr(error))
    """,
    "sparse_product: every format and operator": """
        for format in ("csr", "csc", "coo", "dia"):
            a = ring(format=format)
            for _ in range(5):
                found = a @ v, a * v, a.dot(v), a.T @ v, v @ a, a @ v.reshape(-1, 1)
            show(*found, (sparse.csr_array(a) * v).data)
    """,
    "sparse_product: a matrix that is scaled for each product": """
        a, narrow = ring(), ring().astype("f")
        for _ in range(5):
            found = 2 * a @ v, -0.5j * 3 * a * v, a * 0.1 @ v, 0.1 * narrow @ v, (2 * a * a).data
        show(*found)
    """,
    "sparse_product: each stored entry counts, in the result's dtype": """
        twice, unknown = np.r_[:200_000, :200_000], np.r_[np.nan, v[1:]]
        for entry in (True, np.int8(100)):
            a = sparse.coo_array((np.full(400_000, entry), (twice, twice)))
            settled(a, v), settled(a.tocsr(), v.astype("e")), settled(sparse.coo_array(v[None]), v)
        a, huge = sparse.dia_array(([v * 0 * v, v], [-1, 0]), a.shape), (ring() * 1e20).astype("f")
        for _ in range(5):
            far = (v * 1e19).astype("f")
            print(np.isnan(a @ unknown).sum(), np.isinf(1e-20 * huge @ far).any())
    """,
    "recurrence: layouts, shapes and refusals": """
        bands, knots = np.outer([1, 4, 1], np.ones(500)), [np.arange(500)] * 2
        found = scipy.fft.fft2(x.T), signal.detrend(x), signal.detrend(x, 0), signal.resample(x, 77)
        print([x.flags.c_contiguous for x in (*found, linalg.solve_banded((1, 1), bands, x))])
        print(interpolate.interpn(knots, x, (0.5, 0.5)).shape)
        print(signal.lfilter([1], [1, -9], x)[0, -1])
        show(ndimage.median_filter(x, 3, mode="constant", cval=np.nan))
        for mode in ("constant", "nearest", "mirror"):
            print(ndimage.map_coordinates(x, np.full((2, 99_999), np.nan), order=1, mode=mode)[0])
        try:
            signal.detrend(v * np.nan)
        except ValueError as error:
            print(error)
    """,
    "polyphase": """
        system = signal.dlti(signal.firwin(31, 0.1), 1)
        show(signal.resample_poly(v, 3, 7, padtype="line"), signal.decimate(v, 9, ftype=system))
        show(np.mgrid[-1:1:500j, 0:9:0.03], np.mgrid[[slice(500), slice(9, 600, 2)]])
    """,
    "sparse_product: no change is missed": """
        a = ring()
        def by_copy():
            copy.copy(a).data[:9] = 5
        def by_dict():
            vars(a)["data"][9] = 500
        def by_transpose():
            a.T.data[20] = 900
        def by_index():
            a.indices[4] = 777
        def by_operator():
            b = a
            b *= 2
        def by_state():
            a.__getstate__()["data"][30] = 700
        for change in (by_state, by_copy, by_dict, by_transpose, by_index, by_operator):
            a = ring()
            settled(a, v)
            change()
            show(a @ v)
        settled(a, v), a.setdiag(7), show(a @ v)
    """,
    "sparse_product: nor one through a reference that was kept": """
        for keep in (lambda a: a.data, lambda a: a.data[5:], lambda a: memoryview(a.data), vars):
            a = ring()
            kept = keep(a)
            settled(a, v)
            (kept["data"] if type(kept) is dict else kept)[7] = 1e6
            del kept
            show(a @ v)
        entries = rng.random((1, 200_000)) + 1
        a = sparse.dia_array((entries, [0]), shape=(200_000, 200_000))
        settled(a, v)
        entries *= 3
        show(a @ v, pickle.loads(pickle.dumps(a)) @ v)
    """,
    "sum: solvers": """
        a, steps = ring() + ring().T, []
        show(cg(a, v, M=sparse.diags(1 / a.diagonal()), callback=lambda x: steps.append(x[0]))[0])
        show(gmres(a, v, v * 0.1, rtol=1e-9)[0], cg(a, v, M=sparse.diags(1 / a.diagonal()))[0])
        show(gmres(LinearOperator(a.shape, lambda x: a @ x + x), v, rtol=1e-9)[0])
        show(cg(a, v, M=LinearOperator(a.shape, splu(a.tocsc()).solve))[0])
        peaks = sparse.diags(np.r_[50.0, 70, np.zeros(199_998)])
        print(len(steps), eigsh(a + peaks, 2)[0].round(8))
        show(*eigsh(LinearOperator(a.shape, lambda x: a @ x + peaks @ x, dtype=float), 2))
    """,
    "dot: solve_ivp": """
        def slope(t, y, rate):
            y[0] = 0
            return rate * (np.roll(y, 1) - y)
        found = integrate.solve_ivp(slope, (0, 1), v, t_eval=[0.5, 1], args=(2,))
        show(found.y, found.t)
        print(found.nfev, pickle.loads(pickle.dumps(found)).message)
    """,
    "sum: Python's own": """
        print(f'{sum(v * 2):.9g}', sum(v.astype('f')), sum(v > 0), sum(v[:, None]).shape)
        print(repr(any(v > 99)), repr(all(v)), repr(max(v * 2)), min(v > 0), max(-abs(v) * 0))
        v[0] = v[9] = np.nan
        print(max(v * 2), min(v[1:] * 2))
    """,
}
CASE = """
def case():
    x, v = rng.standard_normal((500, 500)) * 2, rng.standard_normal(200_000) * 2
{}
print("@", end="")
with pyfuse_cl.profile() as profile:
    case()
print(*profile.kernels, end="@", file=sys.stderr)
"""


@pytest.fixture(scope="module", params=["", "15000"], ids=["default", "fixed"])
def outputs(request, tmp_path_factory):
    bodies = [textwrap.indent(textwrap.dedent(body), "    ") for body in CASES.values()]
    script = HEAD + "".join(CASE.format(body) for body in bodies)
    python = processes.python_in(tmp_path_factory.mktemp("scipy"))
    with pytest.MonkeyPatch.context() as patch:  # By default, a CPU leaves solvers to SciPy.
        patch.setenv("PYFUSE_BREAK_EVEN", request.param)
        ours, theirs = python(*OURS, "script.py", script=script), python("script.py")
    assert ours.returncode == theirs.returncode == 0, ours.stderr + theirs.stderr
    parts = ours.stdout.split("@")[1:], theirs.stdout.split("@")[1:], ours.stderr.split("@")[:-1]
    return dict(zip(CASES, zip(*parts, strict=True), strict=True))


@pytest.mark.parametrize("name", CASES)
def test_it_prints_the_same_from_kernels(outputs, name):
    """A case is named for a kernel that it must launch, unless an interpreter runs that op."""
    ours, theirs, kernels = outputs[name]
    assert ours == theirs and theirs and "Warning" not in kernels
    is_interpreted = name.partition(":")[0] in (
        "special_j1",
        "min",
        "gather",
        "isfinite",
        "dot",
        "sum",
    )
    assert name.partition(":")[0] in kernels or (is_interpreted and "interpreted" in kernels)


def test_check_repeats_scipys_calls(python):
    script = (
        HEAD + "x = rng.random((500, 400))\nshow(gaussian_filter(x, 2))\nsettled(ring(), x.ravel())"
    )
    finished = python(*OURS, "--check", "script.py", script=script)
    assert (finished.returncode, finished.stdout) == (0, python("script.py").stdout)


def test_a_matrix_that_no_one_touches_is_not_compared_again(python):
    script = """
from pyfuse_cl.hybrid import sparse as copies
compared, v = [], rng.random(200_000)
copies._has_changed = lambda *arrays: compared.append(1)
for format in ("csr", "csc", "coo"):
    original = ring(format=format) / 3
    a = type(original)(original)
    with pyfuse_cl.profile() as profile:
        for turn in range(9):
            compared *= turn > 4
            show(a @ v, a.T @ v, 2 * a @ v, a.dot(v))
    print(len(compared), "sparse_product" in profile.kernels, file=sys.stderr)
"""
    assert python(*OURS, "script.py", script=HEAD + script).stderr == "0 True\n" * 3


def test_a_column_from_todense_is_a_solvers_right_side(python, monkeypatch):
    script = """
a, b = ring() + ring().T, sparse.csr_matrix(rng.random((200_000, 1))).todense()
with pyfuse_cl.profile() as profile:
    show(cg(a, b)[0])
print("sparse_product" in str(profile.kernels), file=sys.stderr)
"""
    monkeypatch.setenv("PYFUSE_BREAK_EVEN", "15000")
    ours = python(*OURS, "script.py", script=HEAD + script)
    assert (ours.stdout, ours.stderr) == (python("script.py").stdout, "True\n")
