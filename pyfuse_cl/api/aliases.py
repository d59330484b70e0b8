"""NumPy's other names for functions and types."""

import numpy as np

from pyfuse_cl.api import elementwise, manipulation, mathematical, statistical
from pyfuse_cl.handle import Array

ndarray = Array

absolute = elementwise.abs
arccos = elementwise.acos
arccosh = elementwise.acosh
arcsin = elementwise.asin
arcsinh = elementwise.asinh
arctan = elementwise.atan
arctan2 = elementwise.atan2
arctanh = elementwise.atanh
around = elementwise.round
bitwise_not = elementwise.bitwise_invert
conjugate = elementwise.conj
fix = elementwise.trunc
invert = elementwise.bitwise_invert
left_shift = elementwise.bitwise_left_shift
mod = elementwise.remainder
power = elementwise.pow
right_shift = elementwise.bitwise_right_shift
true_divide = elementwise.divide
degrees = mathematical.rad2deg
radians = mathematical.deg2rad
concatenate = manipulation.concat
transpose = manipulation.permute_dims
amax = statistical.max
amin = statistical.min

euler_gamma = np.euler_gamma
