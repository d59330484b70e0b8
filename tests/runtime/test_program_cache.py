import errno
import os
import re
from pathlib import Path

import pytest
from runtime_support import ADD, added, fresh_queue, output_of, source, start_python

from pyfuse_cl.errors import BuildError
from pyfuse_cl.report.profile import profile
from pyfuse_cl.runtime import DiskCache, mesa, programs

SCALE = source("scale", "to[i] = from[i] * c.amount;")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYFUSE_CACHE_DIR", str(tmp_path / "cache"))
    return DiskCache().folder


def compiles_for_add(fast_math=False):
    queue = fresh_queue()
    with profile() as counted:
        (kernel,) = queue.build([ADD], fast_math)
    assert added(queue, kernel, 1) == [2, 3, 4]
    return counted.compiles


@pytest.mark.filterwarnings("error")
def test_kernels_built_together_share_a_binary_and_are_found_apart(folder):
    queue = fresh_queue()
    with profile() as counted:
        scale, add, again = queue.build([SCALE, ADD, SCALE], False)
        assert queue.build([ADD], False) == [add]
    assert (counted.compiles, again) == (2, scale)
    assert added(queue, scale, 2) == [2, 4, 6]
    assert len(list(folder.glob("*.binary"))) == 1
    assert compiles_for_add() == 0
    assert compiles_for_add(fast_math=True) == 1


def test_the_key_is_the_text_and_not_only_the_name():
    assert compiles_for_add() == 1
    queue = fresh_queue()
    (kernel,) = queue.build([source("add", "to[i] = 7;")], False)
    assert added(queue, kernel, 1) == [7, 7, 7]


def test_damaged_entries_are_compiled_again_and_replaced(folder):
    assert compiles_for_add() == 1
    for pattern in ("*.binary", "*.kernel"):
        for file in folder.glob(pattern):
            file.write_bytes(file.read_bytes()[:-9])
        assert (compiles_for_add(), compiles_for_add()) == (1, 0)


def test_a_folder_that_cannot_be_made_only_costs_compiles(folder):
    folder.parent.write_text("a file is in the way")
    assert compiles_for_add() == 1


def test_a_full_disk_leaves_no_partial_file(folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert compiles_for_add() == 1
    assert list(folder.iterdir()) == []


def test_the_folder_is_private_and_is_ignored_once_others_can_write_it(folder):
    cache = DiskCache()
    cache.put("key", b"code")
    assert cache.get("key") == b"code"
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert cache.get("key") is None
    assert cache.put("other", b"code") is None


def test_an_entry_under_another_key_is_a_miss(folder):
    cache = DiskCache()
    cache.put("key", b"code").rename(folder / "other")
    assert cache.get("other") is None


def test_the_least_recently_used_entries_are_evicted():
    cache = DiskCache(most_bytes=10_000)
    for age in range(30):
        os.utime(cache.put(str(age), bytes(1000)), (age, age))
        assert cache.get("0") is not None
        assert cache.usage()[1] <= 10_000
    assert cache.get("1") is None
    assert cache.get("29") is not None


def test_the_memory_cache_is_bounded_and_evicted_kernels_still_run(monkeypatch):
    monkeypatch.setattr(programs, "MOST_KERNELS_IN_MEMORY", 1)
    queue = fresh_queue()
    add, _ = queue.build([ADD, SCALE], False)
    assert queue.build([ADD], False) != [add]
    assert added(queue, add, 1) == [2, 3, 4]


def test_a_failed_build_names_the_device_the_log_and_the_saved_source():
    queue, broken = fresh_queue(), source("broken", "to[i] = undeclared_name;")
    with pytest.raises(BuildError, match="undeclared_name") as caught:
        queue.build([broken], False)
    assert queue.device.name in str(caught.value)
    saved = Path(re.search("Source: (.*)", str(caught.value))[1]).read_text()
    guard = "llvmpipe" in queue.device.name
    assert saved == (mesa.guarded(broken.name, broken.text, True).text if guard else broken.text)
    assert added(queue, *queue.build([ADD], False), 1) == [2, 3, 4]


def test_eight_processes_share_an_empty_cache_and_the_next_compiles_nothing():
    script = "queue = fresh_queue(); print(added(queue, *queue.build([ADD], False), 1))"
    processes = [start_python(script) for _ in range(8)]
    assert {output_of(process) for process in processes} == {"[2.0, 3.0, 4.0]"}
    assert compiles_for_add() == 0
