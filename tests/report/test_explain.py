import inspect
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.thresholds import PENDING_OPS

SVG = "{http://www.w3.org/2000/svg}"


def data(*shape):
    return pf.asarray(np.ones(shape, np.float32))


def text_of(*arrays):
    """With wrapped lines joined."""
    return re.sub(r"\n {12}", " ", str(pf.explain(*arrays)))


def next_line():
    return f"test_explain.py:{inspect.currentframe().f_back.f_lineno + 1}"


def layers(count):
    x, weights = data(256, 256), data(256, 256)
    for _ in range(count):
        x = x + pf.tanh(x @ weights) @ weights
    return x


def test_one_kernel_is_shown_with_its_bytes_and_source_and_nothing_runs():
    y = pf.exp(data(1024) * 2) + 1
    with pf.profile() as profile:
        explanation = pf.explain(y)
    assert (profile.launches, profile.compiles) == (0, 0)
    text = str(explanation)
    assert text.startswith("3 ops in 1 kernel on ")
    assert "multiply, exp, add" in text
    assert "8.0 KiB, against 24.0 KiB unfused" in text
    assert "kernel void" in explanation.source(1)
    assert text.endswith(explanation.source(1).rstrip())
    assert "apart" not in text


def test_a_read_in_a_chain_is_named_with_its_line():
    t = data(64) * 2
    line = next_line()
    float(t[0])
    assert f"reads what was stored by a read at {line}" in text_of(t + 1)
    assert text_of(t) == f"Nothing is pending.\nStored by a read at {line}."


def test_a_value_that_a_read_of_another_stored_names_that_read():
    t = data(64) * 2
    line = next_line()
    np.testing.assert_array_equal(t + 1, 3)
    assert f"stored by a read at {line}" in text_of(t * t)


def test_flushes_streams_and_the_limit_on_ops_are_told_apart():
    flushed = data(64) * 2
    pf.flush(flushed)
    np.asarray(flushed)
    with pf.Stream():
        streamed = data(64) * 2
    text = text_of(flushed + streamed)
    assert "stored by a flush" in text
    assert "stored by the end of a stream" in text
    assert "a read" not in text

    with pf.Stream(targets.impose(targets.CPU)):  # A new device has no other test's ops pending.
        looped = data(64)
        for _ in range(PENDING_OPS + 1):
            looped = looped + 1
        assert "stored by the limit on pending ops" in text_of(looped)


def test_a_long_run_of_tiny_ops_is_shown_as_interpreted():
    x = data(64) * 2
    pf.flush(x)
    with targets.running(x.device, "default"):
        for i in range(63):
            x[i + 1] += x[i]
        plan = pf.explain(x)
    assert re.search(r"Kernel 1: \d+ ops, interpreted", str(plan))
    assert "stored by a flush" in str(plan)
    assert "kernel void" in plan.source(1)
    assert "kernel void" not in str(plan)


def test_a_product_of_products_is_apart_by_cost_and_a_residual_by_a_cycle():
    text = text_of(layers(2))
    (ratio,) = re.findall(r"reads kernel 1; cost: .* estimated ([\d,.]+) times", text)
    assert float(ratio.replace(",", "")) > 1
    assert "reads kernel 2; cycle: a third kernel must run after that one" in text


def test_a_sort_is_apart_from_a_reader_in_another_order_by_a_limit():
    assert re.search("reads kernel 1; limit: a sort", text_of(pf.sort(data(4096))[::-1] * 2))


def test_too_many_arrays_for_one_kernel_is_a_limit():
    total = sum(data(4096) for _ in range(100))
    assert "limit: the kernel would pass the limit on arguments" in text_of(total)


def test_an_option_is_named_even_where_there_is_a_cycle_too():
    with pf.Stream(fuse=False):
        t = data(64) * 2
        text = text_of(t + pf.exp(t))
    assert "reads kernels 1, 2; option: fuse=False" in text
    assert "cycle" not in text


def test_independent_kernels_say_why_they_share_no_launch():
    with pf.Stream(targets.pretend(targets.CPU)):
        a, b = pf.arange(2**24, dtype="float32"), pf.arange(2**23, dtype="float32")
        large = text_of(a, b)
        del a, b
    assert "independent of kernel 1; cost: one runs too long to gain" in large
    small = text_of(data(8) * 2, data(3, 5) + 1)
    assert "Kernel 1: 2 ops, 2 independent chains" in small


def test_a_long_plan_fits_a_terminal_and_keeps_every_source():
    explanation = pf.explain(layers(100))
    lines = str(explanation).splitlines()
    assert lines[0].startswith("400 ops in 200 kernels")
    assert len(lines) < 50
    assert max(map(len, lines[1:])) <= 100
    assert re.search(r"Kernels \d to \d+ repeat kernels \d to \d", str(explanation))
    assert "kernel void" in explanation.source(200)
    for number in (0, 201):
        with pytest.raises(IndexError, match="200 kernels, numbered from 1"):
            explanation.source(number)


def test_the_picture_has_a_card_for_each_kernel_and_an_arrow_for_each_dependency(tmp_path):
    explanation = pf.explain(layers(2))
    explanation.save(tmp_path / "plan.svg")
    assert (tmp_path / "plan.svg").read_text() == explanation._repr_svg_()
    root = ElementTree.parse(tmp_path / "plan.svg").getroot()
    texts = [element.text for element in root.iter(f"{SVG}text")]
    assert sum(text.startswith("Kernel ") for text in texts) == 4
    assert any("cycle" in text for text in texts)
    assert sum(path.get("fill") == "none" for path in root.iter(f"{SVG}path")) == 4


def test_an_empty_plan_and_markup_in_a_file_name_are_drawn():
    x = data(64) * 2
    exec(compile("float(x[0])", "<a&b>", "exec"), {"x": x})
    root = ElementTree.fromstring(pf.explain(x)._repr_svg_())
    assert "Stored by a read at <a&b>:1." in [element.text for element in root.iter(f"{SVG}text")]


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(TypeError, match="separate arguments, not a list"):
        pf.explain([data(4)])
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        pf.explain(data(4) + 1).save(tmp_path / "plan.png")
    assert not list(tmp_path.iterdir())
