"""`numpy.testing`, whose comparisons are given NumPy's own arrays."""

import typing as _typing

import numpy.testing as _theirs

if _typing.TYPE_CHECKING:
    from numpy.testing import *  # noqa: F403
else:
    from pyfuse_cl.hybrid import aliases as _aliases
    from pyfuse_cl.hybrid.makers import comparing as _comparing

    assert_equal = _comparing(_theirs.assert_equal)
    assert_almost_equal = _comparing(_theirs.assert_almost_equal)
    _aliases.take_names(globals(), _theirs)
