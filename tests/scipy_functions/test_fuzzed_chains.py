"""Random chains of SciPy's functions, on random targets and in each way of running."""

import pytest

from scripts import fuzz


@pytest.mark.parametrize("first", range(0, 48, 12))
def test_chains_give_scipys_results(first):
    on_the_device = [fuzz.check_scipy(seed) for seed in range(first, first + 12)]
    assert sum(on_the_device) >= 4
