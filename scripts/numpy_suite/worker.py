"""A pytest plugin that runs test modules through a `Mirror`, and logs a line for each event."""

import contextlib
import dataclasses
import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest
import targets

from .mirror import Mirror
from .rewriting import HOOK, rewritten


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--mirror-log", type=Path)
    parser.addoption("--mirror-seconds", type=float)
    parser.addoption("--mirror-repeats", type=float)
    parser.addoption("--mirror-way")


def pytest_configure(config: pytest.Config) -> None:
    stack = contextlib.ExitStack()
    stack.enter_context(targets.by_default(config.option.mirror_way))
    config.add_cleanup(stack.close)
    config.pluginmanager.register(_Session(config.option), "mirror")
    with contextlib.suppress(ImportError):
        from hypothesis import HealthCheck, settings

        steady = {"deadline": None, "derandomize": True, "database": None}
        settings.register_profile("mirror", suppress_health_check=list(HealthCheck), **steady)
        settings.load_profile("mirror")


class _RewrittenModule(pytest.Module):
    def _getobj(self) -> ModuleType:
        module = ModuleType(f"mirrored_{self.path.parent.parent.name}_{self.path.stem}")
        session: Any = self.config.pluginmanager.get_plugin("mirror")
        vars(module).update({HOOK: session.mirror, "__file__": str(self.path)})
        sys.modules[module.__name__] = module
        exec(rewritten(self.path.read_text("utf-8"), str(self.path)), vars(module))
        return module


class _Session:
    def __init__(self, options: Any) -> None:
        self.mirror = Mirror(options.mirror_repeats)
        self._log, self._seconds = options.mirror_log, options.mirror_seconds

    def _write(self, **event: Any) -> None:
        with self._log.open("a") as log:
            log.write(json.dumps(event) + "\n")

    def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> pytest.Module:
        return _RewrittenModule.from_parent(parent, path=module_path)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """A worker that replaces one that was stopped goes on from there."""
        begun = {json.loads(line)["test"] for line in self._log.read_text().splitlines()}
        items[:] = [item for item in items if item.nodeid not in begun]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._write(test=item.nodeid)
        np.random.seed(0)
        self._failure = None
        record = self.mirror.begin(self._seconds)
        try:
            return (yield)
        finally:
            self.mirror.record = None
            self._write(test=item.nodeid, failure=self._failure, **dataclasses.asdict(record))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", report.longrepr)
            self._failure = " ".join(str(crash).rpartition(os.sep + "tests")[2].split())[:400]
