"""Random chains of SciPy's functions, on random targets and in each way of running."""

import dataclasses

import numpy as np
import pytest
import scipy
import targets

import pyfuse_cl as pf
from scripts import fuzz


@pytest.mark.parametrize("first", range(0, 48, 12))
@pytest.mark.sampled(4)
def test_chains_give_scipys_results(first):
    on_the_device = [fuzz.check_scipy(seed) for seed in range(first, first + 12)]
    assert sum(on_the_device) >= 4


def test_regions_on_a_gpu_whose_groups_have_one_item():
    with pf.Stream(targets.imposed(dataclasses.replace(targets.SMALL_GPU, max_group_size=1))):
        mask = np.random.default_rng(0).random((9, 37)) > 0.5
        found = pf.scipy.ndimage.label(pf.asarray(mask))[0]
        np.testing.assert_array_equal(found, scipy.ndimage.label(mask)[0])
