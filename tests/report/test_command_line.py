import re

import numpy as np
import pytest

import pyfuse_cl as pf
from pyfuse_cl.__main__ import main
from pyfuse_cl.report import demo
from pyfuse_cl.runtime import DiskCache


def test_devices_lists_each_device_and_marks_the_default(capsys):
    assert main(["devices"]) == 0
    rows = capsys.readouterr().out.splitlines()[1:-1]
    assert all(device.name in row for device, row in zip(pf.devices(), rows, strict=True))
    assert sum(row.startswith("*") for row in rows) == 1


def test_devices_still_lists_when_the_default_is_misspelt(capsys, monkeypatch):
    monkeypatch.setenv("PYFUSE_DEVICE", "no such device")
    assert main(["devices"]) == 0
    output = capsys.readouterr().out
    assert pf.devices()[0].name in output
    assert "matches no device" in output


def test_cache_clears_only_its_own_files(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path))
    (tmp_path / "notes.txt").write_text("mine")
    DiskCache().put("key", b"code")
    assert (main(["cache"]), main(["cache", "--clear"])) == (0, 0)
    assert re.findall(r"(\d+) files", capsys.readouterr().out) == ["1", "0"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_demo_shows_what_fusing_and_reordering_save(capsys):
    assert main(["demo", "--elements", "5000"]) == 0
    output = capsys.readouterr().out
    gelu, wave = output.split("A whole program")
    *launches, reordered = re.findall(r" (\d+) +[\d.]+ +[\d.]+x$", gelu, re.MULTILINE)
    assert launches == ["5", "1", "3"]
    assert reordered in ("1", "2")  # At this size the unrelated op may share GELU's launch.
    assert re.search(r"with plans +[1-9]\d* ", wave)
    assert len(output.splitlines()) <= 22  # One screen holds it.


def test_the_demo_reads_a_file_with_special_values(tmp_path, capsys):
    values = np.array([[np.nan, np.inf, -np.inf], [0, -3, 3e38]], ">f4", order="F")
    np.save(tmp_path / "x.npy", values)
    assert main(["demo", str(tmp_path / "x.npy")]) == 0
    assert "float32, of shape (2, 3)" in capsys.readouterr().out


def test_the_demo_fails_on_a_wrong_value(monkeypatch, capsys):
    monkeypatch.setattr(demo, "erf", lambda x: x)
    assert main(["demo", "--elements", "5000"]) == 1
    assert "wrong" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not a .npy file"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (np.array([{}]), "not a .npy file"),
        (np.array(["text"]), "real numbers"),
        (np.ones(3, complex), "real numbers"),
        (np.ones(0), "real numbers"),
    ],
)
def test_the_demo_explains_a_bad_file(tmp_path, capsys, content, message):
    file = tmp_path / "x.npy"
    if isinstance(content, bytes):
        file.write_bytes(content)
    elif content is not None:
        np.save(file, content)
    assert main(["demo", str(file)]) == 1
    assert message in capsys.readouterr().err
