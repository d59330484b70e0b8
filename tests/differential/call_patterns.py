"""How to call each public function. `Draw.fill` explains the notation.

A pattern is the text of the arguments. One that starts with "=" is a whole expression, in which `f`
is the function and `xp` its library.
"""

import numpy as np
import scipy.special

import pyfuse_cl as pf
from scripts import numpy_page

_ORDER = "order=<'C'|'F'>"
_ANY_ORDER = "order=<'C'|'F'|'A'|'K'>"
_MODE = "mode=<'raise'|'wrap'|'clip'>"
_FOLD = " ?axis=<axes> ?keepdims=<flag>"
_WHERE = " ?where=<fitting bool>"
_NORM = " ?norm=<None|'ortho'|'forward'>"
_METHOD = (
    " ?method=<'lower'|'higher'|'nearest'|'midpoint'|'hazen'|'weibull'|'inverted_cdf'"
    "|'averaged_inverted_cdf'|'closest_observation'|'interpolated_inverted_cdf'"
    "|'median_unbiased'|'normal_unbiased'>"
)
_SIZE = " ?size=<shape>"
_SLICE = "<n -2 2>:<n 2 7>:<1|2|0.5|3j|<n 1 3>>"
_INDEX = "<on><<selection>|(..., <n -1 1>)|(None, <selection>)|<like bool>>"

_GROUPS = {
    # Making arrays
    "empty zeros ones": f"<shape> ?dtype=<dtype> ?{_ORDER}",
    "full": f"<shape>, <number any> ?dtype=<dtype> ?{_ORDER}",
    "empty_like zeros_like ones_like": f"<x> ?dtype=<dtype> ?{_ANY_ORDER} ?shape=<shape>",
    "full_like": f"<x>, <fitting real> ?dtype=<dtype> ?{_ANY_ORDER}",
    "array": f"<x> ?dtype=<dtype> ?{_ANY_ORDER} ?ndmin=<n 0 4>",
    "asarray asanyarray": f"<x> ?dtype=<dtype> ?{_ANY_ORDER}",
    "ascontiguousarray asfortranarray": "<x> ?dtype=<dtype>",
    "astype": "<own>, <dtype> ?copy=<flag>",
    "copy ravel ndarray.flatten ndarray.tobytes": f"<x> ?{_ANY_ORDER}",
    "from_dlpack": "np.asarray(<x>)",
    "arange": [
        "<length> ?dtype=<dtype real>",
        "<offset>, <length> ?<n 1 3> ?dtype=<dtype signed>",
        "<number>, <number> ?<number>",
    ],
    "linspace": [
        "<x any 0 2>, <fitting>, <n> ?endpoint=<flag> ?retstep=<flag> ?axis=<n -1 0>",
        "<n>, <length>, <length> ?endpoint=<flag> ?dtype=<dtype>",
    ],
    "logspace": "<x real 0 1>, <fitting real>, <n> ?endpoint=<flag> ?base=<2|0.5|<n 1 3>>",
    "geomspace": [
        "<x any 0 1>, <fitting>, <n> ?endpoint=<flag> ?axis=<n -1 0>",
        "<n 1 4>, <n 5 99>, <length> ?endpoint=<flag> ?dtype=<dtype float>",
    ],
    "eye tri": "<<n>|<length>> ?M=<n> ?k=<offset> ?dtype=<dtype>",
    "identity": "<length> ?dtype=<dtype>",
    "tril triu": "<x any 1> ?k=<offset>",
    "diag diagflat": "<x any 1 2> ?k=<offset>",
    "vander": "<x any 1 1> ?N=<n> ?increasing=<flag>",
    "blackman hamming hanning": "<<length>|<n -2 4>|4.0|2.5>",
    "meshgrid": "<x any 0 2> ?<x any 1 1> ?<x any 0 1> ?sparse=<flag> ?indexing=<'xy'|'ij'>",
    "mgrid ogrid": [f"=f[{_SLICE}]", f"=f[{_SLICE}, {_SLICE}]", "=f[<offset>:<length>, :<n>]"],
    "r_ c_": ["=f[<x>, <like>]", f"=f[{_SLICE}, <number>, <x any 0 1>]", "=f[<x>]"],
    "indices": "[<n>, <n>, <n>][:<n 0 3>] ?dtype=<dtype signed> ?sparse=<flag>",
    "fromfunction": "lambda i, j: i * 2 - j, (<n>, <length>) ?dtype=<dtype signed>",
    "ix_": "<naturals 4 1 1> ?<x bool 1 1>",
    "diag_indices": "<length> ?ndim=<n 0 3>",
    "tril_indices triu_indices": "<<n>|<length>> ?k=<offset> ?m=<<n>|<length>>",
    "diag_indices_from": "xp.asarray(<square>)",
    "tril_indices_from triu_indices_from": "<own any 2 2> ?k=<offset>",
    "unravel_index": f"<naturals 23>, <(2, 3, 4)|(<n 4 6>, <length>)|<length>> ?{_ORDER}",
    "ravel_multi_index": f"(<naturals 3 1 1>, <n 0 4>), (<n 3 5>, <length>) ?{_MODE} ?{_ORDER}",
    # Describing arrays
    """shape ndim iscomplexobj isrealobj isscalar real imag isreal iscomplex sinc isposinf isneginf
    modf frexp atleast_1d atleast_2d atleast_3d nonzero flatnonzero argwhere unique_all
    unique_counts unique_inverse unique_values fliplr flipud matrix_transpose
    linalg.matrix_transpose ndarray.tolist ndarray.conj ndarray.conjugate""": "<x>",
    "size": "<x> ?axis=<axis>",
    "broadcast_shapes": "<shape>, <shape>",
    "can_cast": "<<own>|<dtype>>, <dtype> ?casting=<'no'|'same_kind'>",
    "result_type": "<own> ?<dtype> ?<1|2.0|1j|True>",
    "finfo": "=f(<dtype>).max",
    "iinfo": "=f(<dtype int>).max",
    "isdtype": "np.dtype(<dtype>), <'integral'|'real floating'|('bool', 'numeric')>",
    "shares_memory may_share_memory": "=f((a := <own any 1>)[<n -2 2>::2], a[<n -2 2>::<n 1 2>])",
    """ndarray.dtype ndarray.imag ndarray.itemsize ndarray.mT ndarray.nbytes ndarray.ndim
    ndarray.real ndarray.shape ndarray.size ndarray.T""": "=f(<own>)",
    "ndarray.strides": "=f(xp.ones((<n 2 4>, 5), <dtype>)[:, ::<n -2 4>])",
    "ndarray.flags": "=f(<own>)[<'C'|'F'|'W'>]",
    "ndarray.flat": ["=f(<own>)[<selection>]", "=f(<own>).__setitem__(<selection>, <x bool>)"],
    """ndarray.__neg__ ndarray.__pos__ ndarray.__abs__ ndarray.__invert__ ndarray.__len__
    ndarray.__copy__ ndarray.__array__ ndarray.__str__""": "<x>",
    """ndarray.__bool__ ndarray.__int__ ndarray.__float__ ndarray.__complex__
    ndarray.__index__""": "<x any 0 0>",
    "ndarray.__iter__": "=list(f(<own>))",
    "ndarray.__contains__ ndarray.__divmod__ ndarray.__rdivmod__": "<x>, <fitting>",
    "ndarray.__matmul__ ndarray.__imatmul__": "<x any 1>, <shaped any last last>",
    "ndarray.__rmatmul__": "<x any 1 1>, <shaped any 2 last>",
    "ndarray.view": ["<x>", "<x int 1>.copy(), <'uint8'|'int8'|'int16'|'uint64'>"],
    "ndarray.item": "<x> ?<n -2 3>",
    "ndarray.fill": "<x>, <number>",
    # Rearranging
    "reshape": f"<x>, <reshaped> ?{_ORDER}",
    "resize": "<x>, <shape>",
    "broadcast_to": "<x>, <stretched>",
    "broadcast_arrays": "<x>, <fitting> ?<fitting>",
    "transpose permute_dims": "<x> ?<axes -1>",
    "moveaxis": ["<x>, <axis>, <another_axis>", "<x any 2>, <axes 2>, <axes 2>"],
    "swapaxes rollaxis": "<x any 1>, <axis>, <another_axis>",
    "expand_dims": "<x>, <axes>",
    "squeeze flip": "<x> ?axis=<axes>",
    "fft.fftshift fft.ifftshift": "<x> ?axes=<<axes>|(0, 0)>",
    "rot90": "<x any 2> ?k=<offset> ?axes=<axes 2>",
    "roll": ["<x>, <offset> ?axis=<axes>", "<x>, <extents -3 3> ?axis=<axes -1>"],
    "tile": "<x>, <<n 0 3>|<extents>|(2, 1, <n 0 2>)>",
    "repeat": ["<x>, <<length>|<counts>>", "<x><on>, <<n 0 3>|<counts>>, axis=<axis>"],
    "diagonal trace": "<x any 2> ?offset=<offset> ?axis1=<axis> ?axis2=<another_axis>",
    "linalg.diagonal linalg.trace": "<x any 2> ?offset=<offset>",
    "lib.stride_tricks.sliding_window_view": ["<x>, <extents>", "<x>, <n 0 3>, axis=<axis>"],
    "lib.stride_tricks.as_strided": (
        "xp.arange(40, dtype='int16')[<n 9 12>:], (<n 0 4>, <n 1 3>), (2 * <n -2 3>, <2|-2|0|6>)"
    ),
    "piecewise": [
        "(a := <own real>), [xp.less(a, 0), a == 1], [<n>, xp.square, <<n>|xp.flip>][:<n 2 3>]",
        "<own any 1>, <like bool>, [abs]",
    ],
    "pad": [
        "<x real>, <<n 0 3>|(<n>, <n>)>, 'linear_ramp' ?end_values=<<n>|(1, 2.5)>",
        "<x real>, <n 0 3>, <'maximum'|'minimum'|'mean'|'median'> ?stat_length=<<n 1 3>|(1, 2)>",
        "<x>, <<n 0 3>|(<n>, <n>)|[(<n>, <n>)]> ?constant_values=<<number>|(1, 2)>",
        "<x>, <<n 0 9>|(<n>, <n>)>, <'edge'|'wrap'|'reflect'|'symmetric'>",
        "<x any 1 1>, <length>, <'constant'|'edge'|'wrap'|'reflect'|'symmetric'>",
    ],
    "apply_along_axis": "<xp.sum|xp.flip|(lambda v: xp.outer(v, v))>, <n -1 0>, <x any 1>",
    # Joining and splitting
    "concat concatenate stack": [
        "[<x>, <like>] ?axis=<axis> ?dtype=<dtype>",
        "<own any 1> ?axis=<n -1 0>",
    ],
    "hstack vstack dstack column_stack": ["(<x>, <like>)", "<own any 1>"],
    "block": "<[<own>, <own>]|[[<own any 2 2>], [<own any 1 2>]]|[[1, <own any 0 0>]]|<own>>",
    "append": ["<x>, <x>", "<x>, <like>, axis=<axis>"],
    "unstack": "<own> ?axis=<axis>",
    "split array_split": "<own any 1>, <<n 1 4>|<naturals 5 1 1>|[<n -3 3>, <n>]> ?axis=<axis>",
    "hsplit vsplit dsplit": "<own any 1>, <<n 1 3>|<naturals 5 1 1>>",
    "delete": ["<x>, <selection>", "<x><on>, <selection>, axis=<axis>"],
    "insert": ["<x>, <selection>, <x real 0 1>", "<x><on>, <selection>, <number>, axis=<axis>"],
    # Selecting and writing
    "take": [f"<x>, <positions> ?{_MODE}", f"<x><on>, <positions>, axis=<axis> ?{_MODE}"],
    "take_along_axis": [
        "<own>, xp.asarray(<lines>), None",
        "<own><on>, xp.asarray(<lines>), <axis>",
    ],
    "put_along_axis": "<own><on>, xp.asarray(<lines>), <number>, <axis>",
    "put": f"<own>, <positions>, <x real> ?{_MODE}",
    "putmask place": "<own>, <like real>, <x real 0 1>",
    "copyto": f"<own>, <fitting> ?casting=<'unsafe'|'safe'>{_WHERE}",
    "fill_diagonal": "<own any 2>, <x real 0 1> ?wrap=<flag>",
    "compress": ["<x real 1 1>, <x>", "<x bool 1 1>, <x any 1>, axis=<n -1 0>"],
    "ndarray.compress": ["<x>, <line>", "<x><on>, <line bool>, axis=<axis>"],
    "extract": "<x>, <like>",
    "where": ["<x>", "<x>, <fitting>, <fitting>"],
    "select": "[<x bool>, <fitting bool>], [<fitting>, <fitting>] ?default=<number>",
    "choose": f"<naturals 2>, [<fitting>, <fitting>, <fitting>] ?{_MODE}",
    "ndarray.__getitem__": f"<x>, {_INDEX}",
    "ndarray.__setitem__": f"<x>, {_INDEX}, <number>",
    # Elementwise
    "clip": "<x real>, <None|<fitting real>|<offset>>, <None|<fitting real>|<offset>>",
    "round around": "<x> ?decimals=<<n -2 3>|<offset>|400|-400>",
    "angle": "<x> ?deg=<flag>",
    "nan_to_num": "<x> ?copy=<flag> ?nan=<number> ?posinf=<number> ?neginf=<n>",
    "isclose allclose": "<x>, <fitting> ?rtol=<0|0.3> ?atol=<0|1|<n>> ?equal_nan=<flag>",
    "array_equal": ["<x>, <like>", "(a := <x>), a ?equal_nan=<flag>"],
    "array_equiv divmod": "<x>, <fitting>",
    "polyval": "<x any 1 1>, <x>",
    "polyadd polysub polymul": "<x any 0 1>, <x any 1 1>",
    "polydiv": "<distinct 4>, <<distinct 2>|<distinct 5>|[2, 1]>",
    "polyder": "<x any 1 1> ?m=<n 0 3>",
    "polyint": "<x any 1 1> ?m=<n 0 3> ?k=<<number>|[1, 2, 3]>",
    "packbits": "<x int> ?axis=<axis> ?bitorder=<'big'|'little'>",
    "unpackbits": [
        "<own int>.astype('uint8') ?axis=<axis> ?count=<n -9 0> ?bitorder='little'",
        "xp.asarray(<shaped int 2 3>).astype('uint8') ?axis=<axis> ?count=<n 0 60>",
    ],
    "fix": "<x real>",
    # Reductions and scans
    "all any": f"<x>{_FOLD}{_WHERE}",
    "sum prod nansum nanprod": f"<x>{_FOLD}{_WHERE} ?dtype=<dtype> ?initial=<n>",
    "max min amax amin nanmax nanmin": [
        f"<x real>{_FOLD}",
        f"<x real>, initial=<n>{_FOLD}{_WHERE}",
    ],
    "mean nanmean": f"<x>{_FOLD}{_WHERE} ?dtype=<dtype float>",
    "std var nanstd nanvar": f"<x>{_FOLD}{_WHERE} ?ddof=<n 0 2>",
    "count_nonzero": f"<x>{_FOLD}",
    "ptp median nanmedian": f"<x real>{_FOLD}",
    "argmax argmin nanargmax nanargmin": "<x real> ?axis=<axis> ?keepdims=<flag>",
    "average": [
        f"<x>{_FOLD} ?weights=<like real> ?returned=<flag>",
        "<x><on>, <axis>, <line> ?returned=<flag>",
    ],
    "quantile nanquantile": [
        f"<x real>, <0.5|[0, 1]|[[0.25], [1.0]]|<n 0 1>|[]>{_FOLD}{_METHOD}",
        "<x real 1><on>, <0.5|[0, 0.3, 1]>, <axis>, method='inverted_cdf', weights=<counts>",
    ],
    "percentile nanpercentile": f"<x real>, <12.5|<n 0 100>|<naturals 100>>{_FOLD}{_METHOD}",
    "cumsum cumprod nancumsum nancumprod": "<x> ?axis=<axis> ?dtype=<dtype>",
    "cumulative_sum cumulative_prod": "<x>, axis=<axis> ?dtype=<dtype> ?include_initial=<flag>",
    "diff": "<x> ?n=<n 0 3> ?axis=<axis> ?prepend=<number> ?append=<like>",
    "ediff1d": "<x> ?to_end=<like> ?to_begin=<number>",
    "gradient": [
        "<x any 1> ?<0.5|<n 1 3>> ?axis=<axes> ?edge_order=<n 1 2>",
        "<x any 1><on>, <coordinates>, axis=<axis> ?edge_order=<n 1 2>",
    ],
    "trapezoid": ["<x any 1> ?dx=<number> ?axis=<axis>", "<x any 1><on>, <line>, axis=<axis>"],
    "unwrap": "<x real 1> ?discont=<n 1 4> ?axis=<axis> ?period=<3|4|2.5|<n 2 5>>",
    "cov": "<x any 1 2> ?y=<like> ?rowvar=<flag> ?bias=<flag> ?ddof=<n 0 2>",
    "corrcoef": "<x any 1 2> ?y=<like> ?rowvar=<flag>",
    "interp": [
        "<x real>, <distinct 4>, <shaped any 4> ?left=<number> ?right=<number>",
        "<x real>, <distinct 3>, <shaped real 3>, period=<n 9 12>",
    ],
    # Sorting, sets and counts
    "sort argsort": "<x>, kind='stable' ?axis=<None|<axis>>",
    "partition argpartition": "<x any 1>, <<n -2 1>|[0, <n -1 1>]> ?axis=<axis>",
    "lexsort": ["(<x>, <like>) ?axis=<axis>", "<own any 1>"],
    "searchsorted": "<rising>, <x real> ?side=<'left'|'right'>",
    "digitize": "<x real>, <<rising>|xp.flip(<distinct 4>)> ?right=<flag>",
    "unique": (
        "<x> ?return_index=<flag> ?return_inverse=<flag> ?return_counts=<flag> ?axis=<axis>"
        " ?equal_nan=<flag>"
    ),
    "isin": "<x>, <x> ?invert=<flag>",
    "union1d setdiff1d setxor1d": "<x>, <x>",
    "intersect1d": "<x>, <x> ?return_indices=<flag>",
    "histogram2d": (
        "<x real 1 1>, <like real> ?bins=<<n 1 5>|(2, <n 1 3>)|<distinct 4>> ?density=<flag>"
        " ?range=[(<n -3 0>, <n 1 9>), (-1, 2.5)] ?weights=<like real>"
    ),
    "histogramdd": "<own real 1 2> ?bins=<n 1 3> ?density=<flag> ?weights=<shaped real first>",
    "bincount": "<naturals 127 1 1> ?weights=<like real> ?minlength=<length>",
    "histogram": (
        "<x real> ?bins=<<n 1 5>|<length>|<distinct 4>> ?range=(<n -3 0>, <n 1 127>)"
        " ?density=<flag> ?weights=<like real>"
    ),
    "histogram_bin_edges": [
        "<x real> ?bins=<<length>|<distinct 4>> ?range=(<offset>, <length>)",
        "<x real>, <'auto'|'fd'|'doane'|'rice'|'scott'|'sqrt'|'sturges'> ?range=(-2, <n 1 9>)",
    ],
    # Products
    "matmul linalg.matmul dot": [
        "<x any 1>, <shaped any last>",
        "<x any 1>, <shaped any last 3>",
        "<x>, <shaped any 1 last 2>",
    ],
    "inner": ["<x>, <shaped any 2 last>", "<x>, <shaped any 2 3 last>", "<x>, <number>"],
    "vdot": "<x>, <like>",
    "vecdot linalg.vecdot": "<x any 1>, <like> ?axis=<axis>",
    "matvec": "<x any 1>, <shaped any last>",
    "vecmat": "<x any 1>, <shaped any last 2>",
    "outer kron": "<x>, <x>",
    "linalg.outer": "<x any 1 1>, <x any 1 1>",
    "tensordot linalg.tensordot": [
        "<x any 1>, <shaped any last 2>, axes=<n 0 1>",
        "<x any 1>, <like>, axes=<(<axis>, <axis>)|[[0], [<n 0 0>]]|np.array([[0], [0]])>",
    ],
    "cross linalg.cross": [
        "<shaped any 2 3>, <shaped any 3>",
        "<shaped any 3 3>, <like>, axis=<axis>",
    ],
    "convolve correlate": "<x any 0 1>, <x any 1 1> ?mode=<'full'|'same'|'valid'>",
    "einsum": [
        "<'...i,...i'|'i...,i...'|'...,...'>, <x any 1>, <like>",
        "<'ji'|'ii'|'...'|'i...'|'...ji'>, <square>",
        "'ij,jk', <x any 2 2>, <shaped any last 2> ?optimize=<flag>",
        "<x any 2 2>, [<n 0 0>, 1], <like>, [0, 1], <[]|[1]|[1, 0]>",
    ],
    "linalg.multi_dot": "[<x any 1 2>, <shaped any last 3>, <<shaped any 3>|<shaped any 3 2>>]",
    "linalg.matrix_power": "<square>, <n -1 3>",
    "linalg.norm": f"<x> ?ord=<None|0|1|-1|2|3|inf|-inf|'fro'|<n -2 3>>{_FOLD}",
    "linalg.vector_norm": f"<x> ?ord=<0|1|-1|2|0.5|inf|-inf|<n -2 3>>{_FOLD}",
    "linalg.matrix_norm": "<x any 2> ?ord=<1|-1|inf|-inf|'fro'|'nuc'|<n 1 2>> ?keepdims=<flag>",
    # On the host
    """linalg.cholesky linalg.cond linalg.det linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
    linalg.inv linalg.matrix_rank linalg.pinv linalg.qr linalg.slogdet linalg.svd
    linalg.svdvals""": "<square>",
    "linalg.solve linalg.lstsq linalg.tensorsolve": "<square>, <shaped any last>",
    "linalg.tensorinv": "<square>, ind=<n 1 1>",
    "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft": (
        f"<x any 1> ?n=<length> ?axis=<axis>{_NORM}"
    ),
    "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn": [
        f"<x any 2>{_NORM}",
        "<x any 2>, axes=<axes 2> ?s=(<n 1 4>, <n 1 4>)",
    ],
    "fft.fftfreq fft.rfftfreq": "<length> ?d=<0.5|<n 1 3>|np.float32(0.1)>",
    "polyfit": "<distinct 5>, <shaped signed 5>, <n 0 2>",
    "roots": "<x any 1 1>",
    "vectorize": [
        "=f(lambda a, b: a if a == b else b)(<x real>, <fitting real>)",
        "=f(xp.sum, signature='(n)->()')(<x any 1>)",
        "=f(otypes=[float])(lambda a: a + 1)(<x float>)",
    ],
    "array2string": "<own> ?precision=<n 1 3>",
    "frombuffer": "bytes(range(48)), 'int16' ?count=<n> ?offset=<0|np.uint8(2)>",
    "fromiter": "<x real 1 1>, <dtype float> ?count=<n -1 1>",
    "loadtxt genfromtxt": "['1 2 nan', '3 4 5'] ?usecols=<n 0 2> ?max_rows=<n 1 2>",
    "save load": "=(xp.save(file, <x>), file.seek(0), xp.load(file))[2]",
    "savez savez_compressed": "=(f(file, a=<x>), file.seek(0), np.load(file)['a'])[2]",
    "savetxt": "=(f(file, <x any 1 2>), file.seek(0), file.read())[2]",
    "fromfile ndarray.tofile": "=(<own>.tofile(file), file.seek(0), xp.fromfile(file, 'uint8'))[2]",
    # SciPy's
    """special.erf special.erfc special.erfinv special.expit special.logit special.ndtr
    special.gammaln""": "<x real>",
    "special.xlogy": "<x real>, <fitting real>",
    "special.softmax special.log_softmax": "<x float 1> ?axis=<axes>",
    "special.logsumexp": f"<x real 1>{_FOLD} ?b=<fitting float> ?return_sign=<flag>",
    # Random numbers, of which only shapes and dtypes are NumPy's
    "random.rand random.randn": " ?<length> ?<n>",
    "random.random random.random_sample random.standard_normal random.standard_exponential": _SIZE,
    "random.uniform": f"<naturals 3>, <n 4 9>{_SIZE}",
    "random.normal": f"<x real>, <n>{_SIZE}",
    "random.exponential": f"<naturals 3>{_SIZE}",
    "random.standard_cauchy": _SIZE,
    """random.chisquare random.pareto random.poisson random.power random.rayleigh
    random.standard_gamma random.standard_t random.weibull random.zipf""": f"<naturals 5>{_SIZE}",
    """random.beta random.f random.gamma random.gumbel random.laplace random.logistic
    random.lognormal random.noncentral_chisquare random.vonmises random.wald""": (
        f"<naturals 5>, <n>{_SIZE}"
    ),
    "random.noncentral_f random.triangular": f"<naturals 2>, <n 2 4>, <n 4 6>{_SIZE}",
    "random.binomial random.negative_binomial": f"<naturals 9>, <0.25|1|[0.5]>{_SIZE}",
    "random.geometric random.logseries": f"<0.25|[0.5, 0.75]|<n 0 1>>{_SIZE}",
    "random.dirichlet": f"<[1, 2.5]|[3]|put(np.ones(3))>{_SIZE}",
    "random.multinomial": f"<n>, <[1]|[0.25, 0.75]|put(np.ones(5) / 8)>{_SIZE}",
    "random.multivariate_normal": f"<shaped real 2>, [[2, 1], [1, <n 1 3>]]{_SIZE}",
    "random.randint random.Generator.integers": f"<naturals 3>, <length>{_SIZE} ?dtype=<dtype int>",
    "random.choice": f"<<length>|<x any 1 1>>{_SIZE} ?replace=<flag>",
    "random.permutation": "<<length>|<x any 1>>",
    "random.shuffle": "<own any 1>",
    "random.seed": "<length>",
    "random.default_rng": "=f(<<length>|[<n>, <n>]>).random(2)",
    "random.Generator.spawn": "=len(f(<n>))",
}

_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
_OPERATORS = [way + name for name in _ARITHMETIC.split() for way in ("", "r", "i")]
_OPERATORS += ["eq", "ne", "lt", "le", "gt", "ge"]
_GROUPS |= {f"ndarray.__{name}__": "<x>, <fitting>" for name in _OPERATORS}

_UFUNC_OPTIONS = [" ?dtype=<dtype>", ", out=<output> ?where=<fitting bool> ?casting='unsafe'"]
_UFUNC_METHODS = [
    "=f.reduce(<x {0}>, axis=<axis>, keepdims=<flag>)",
    "=f.accumulate(<x {0} 1>, axis=<axis>)",
    "=f.reduceat(<x {0} 1><on>, <naturals 2 1 1>, <axis>)",
    "=f.outer(<x {0} 0 2>, <x {0} 0 1>)",
    "=f.at(<own {0} 1 1>, <positions 0 1>, <number {0}>)",
]

EXEMPT = {
    "ndarray.device ndarray.to_device": "NumPy has only the host.",
    "ndarray.ctypes ndarray.data": "Each is only for one library.",
    "ndarray random.Generator random.RandomState": "Classes, whose methods are called.",
    """Array Stream define_op devices explain flush from_pyopencl jit profile synchronize
    wait_for_plans
    to_pyopencl""": "NumPy has no such function.",
}


def _public_functions():
    """Ours and the model, for everything public that can be called and is not NumPy's own."""
    found = {name: (getattr(pf, name), None) for name in pf.__all__ if not name.startswith("_")}
    found |= numpy_page.shared_names()
    for name in pf.special.__all__:
        found[f"special.{name}"] = getattr(pf.special, name), getattr(scipy.special, name)
    return {
        name: theirs
        for name, (ours, theirs) in found.items()
        if ours is not theirs
        and (callable(ours) or hasattr(ours, "__getitem__") or name.startswith("ndarray."))
    }


def _ufunc_patterns(ufunc):
    loops = "".join(types.partition("-")[0] for types in ufunc.types)
    kinds = "any" if "D" in loops else "real" if "d" in loops else "int"
    plain = ", ".join([f"<x {kinds}>", *[f"<fitting {kinds}>"] * (ufunc.nin - 1)])
    methods = [pattern.format(kinds) for pattern in _UFUNC_METHODS if ufunc.nin == 2]
    return [plain] * 4 + [plain + options for options in _UFUNC_OPTIONS] + methods


def _patterns():
    found = {
        name: [patterns] if isinstance(patterns, str) else patterns
        for names, patterns in _GROUPS.items()
        for name in names.split()
    }
    for name, model in PUBLIC.items():
        owner, _, last = name.rpartition(".")
        if name in found:
            continue
        if isinstance(model, np.ufunc):
            found[name] = _ufunc_patterns(model)
        elif twin := {"ndarray": last, "random.Generator": f"random.{last}"}.get(owner):
            found |= {name: found[twin]} if twin in found else {}
    return found


PUBLIC = _public_functions()
PATTERNS = _patterns()
