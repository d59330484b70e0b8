"""For each kernel family, the program that asks most of a GPU's registers and local memory.

Each takes a function that makes an array of a shape, and lists the dtypes that it is compiled for.
"""

import numpy as np
import stencil_programs

import pyfuse_cl as pf
from benchmarks import common_calls, scipy_calls, workloads
from pyfuse_cl.handle import routines
from pyfuse_cl.report import scipy_kernels


def _attention(head):
    return lambda new: [common_calls.attention(pf, *[new(16, 1024, head) for _ in "qkv"])]


def _product(rows, terms, columns):
    return lambda new: [new(rows, terms) @ new(terms, columns) + 1]


def _stacks(side):
    def run(new):
        a, la = new(4000, side, side), pf.linalg
        return [la.solve(a, a), la.cholesky(a), *la.qr(a), *la.eigh(a), *la.svd(a)]

    return run


def _added_at(new):
    totals = [new(bins) for bins in (1000, 10**5)]
    for own in totals:
        pf.add.at(own, new(10**6, dtype="i"), new(10**6))
    return totals


def _tallies(new):
    x, slots = new(10**6), new(10**6, dtype="i")
    pf.maximum.at(x, slots, x[::-1])
    return [x, routines.count(slots, 999), routines.compress(x > 0, x, 999)]


def _folds(new):
    x = new(20000, 1024)
    return [x.sum(), x.argmax(0), x.max(1), pf.cumsum(x, 1), pf.cumsum(x, 0), (x > 0).any()]


PROGRAMS = {
    "elementwise": ("fd", lambda new: workloads.mandelbrot(pf, new(999, 999), new(999, 999))),
    "transposing": ("fd", lambda new: [new(2047, 2047).T + new(2047, 2047) * new(2047, 2047).T]),
    "marching": ("fd", lambda new: stencil_programs.wave(pf, new(2048, 2048), new(2048, 2048), 8)),
    "folds": ("fbl", _folds),
    "softmax": ("fd", lambda new: workloads.softmax(pf, new(4000, 4096))),
    "matmul": ("fdlF", _product(2048, 2048, 2048)),
    "matmul-odd": ("fi", _product(2047, 2047, 2047)),
    "matmul-long": ("fd", _product(2048, 20000, 2048)),
    "matmul-split": ("fd", _product(64, 10**6, 64)),
    "matmul-few-rows": ("fdl", _product(8, 4096, 8192)),
    "matmul-few-columns": ("fd", _product(8192, 4096, 30)),
    **{f"attention-{head}": ("fd", _attention(head)) for head in (32, 64)},
    "sort": ("fl", lambda new: [pf.argsort(new(10**6)), pf.sort(new(999, 2000))]),
    "select": ("fl", lambda new: [pf.median(new(10**6)), pf.argpartition(new(999, 5000), 9)]),
    "accumulate": ("fd", _added_at),
    "correlate": ("fd", lambda new: [pf.convolve(new(10**6), new(300))]),
    "fourier": ("FD", lambda new: [pf.fft.fft(new(999, n)) for n in (4096, 1001)]),
    "fourier-across": ("fd", lambda new: [pf.fft.rfft(new(512, 999), axis=0)]),
    "filters": ("fd", lambda new: [scipy_calls.edges(pf, pf.scipy, new(2048, 2048))]),
    **{
        f"scipy-{name}": ("fd", lambda new, call=call: call(pf.scipy, new(999, 2000)))
        for name, call in scipy_kernels.CALLS.items()
    },
    "tallies": ("f", _tallies),
    "private-matrices": ("fD", _stacks(5)),
    "shared-matrices": ("fD", _stacks(14)),
}


def run(name, dtype):
    def new(*shape, dtype=dtype):
        return pf.asarray(np.zeros(shape, dtype))

    pf.flush(*PROGRAMS[name][1](new))
