"""A seeded slice of the fuzzer: random programs on random targets."""

import pytest

from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.precedence import Precedence
from scripts import fuzz


@pytest.mark.parametrize("seed", range(20, 28))
def test_a_random_program_on_a_random_target_matches_numpy(seed):
    fuzz.check(seed)


@pytest.mark.parametrize(
    ("owner", "guard", "answer"), [(Precedence, "can_join", True), (Kernel, "clashes", False)]
)
def test_the_fuzzer_catches_a_removed_guard(monkeypatch, owner, guard, answer):
    monkeypatch.setattr(owner, guard, lambda *arguments: answer)
    with pytest.raises(AssertionError, match="failed when"):
        for seed in range(20, 60):
            fuzz.check(seed)
