"""The page of NumPy's names says what the package does."""

import pytest

from scripts import numpy_page


def test_the_page_is_current():
    written = numpy_page.PAGE.read_text(encoding="utf-8")
    if f"{numpy_page.NUMPY_RELEASE}." not in written:
        pytest.skip("the page compares with another release of NumPy")
    assert written == numpy_page.page(), "run `python -m scripts.numpy_page`"


def test_every_note_is_about_a_name_that_exists():
    noted = [*numpy_page.DEPARTURES, *numpy_page.WAITS_FOR, *numpy_page.PLACED_BY_NAME.values()]
    for name in " ".join(noted).split():
        prefix, dot, last = name.rpartition(".")
        assert hasattr(numpy_page.NAMESPACES[prefix + dot][0], last), name
