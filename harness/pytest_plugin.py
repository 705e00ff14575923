"""Collects scenario files as tests. A suite that has none pays for nothing more than this file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from harness.simulation import Simulation

_FOLDERS = pytest.StashKey[list[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("harness").addoption(
        "--harness-mode",
        choices=("scripted", "replay", "record", "live"),
        help="What answers for the model. By default the script, else the cassette. record and live call the real API.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario: a harness scenario file")
    # syrupy takes the snapshot of an ignored or crashed scenario for an unused one, and deletes it.
    if hasattr(config.option, "ignore_file_extensions"):
        config.option.ignore_file_extensions = [*(config.option.ignore_file_extensions or ()), "transcript"]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() not in (".yaml", ".yml"):
        return None
    is_named = parent.session.isinitpath(file_path)
    if not is_named and not any(map(file_path.is_relative_to, _folders(parent.config))):
        return None
    from harness.pytest_items import ScenarioCollector
    from harness.scenario.loader import is_scenario

    return ScenarioCollector.from_parent(parent, path=file_path) if is_named or is_scenario(file_path) else None


def _folders(config: pytest.Config) -> list[Path]:
    from harness.support import project
    from harness.support.errors import InvalidInput

    if _FOLDERS not in config.stash:
        try:
            home = project.find(config.rootpath)
        except InvalidInput as error:
            raise pytest.UsageError(str(error)) from None
        # With no project file, pytest's root is the folder that it was asked to run.
        others = (config.rootpath, config.invocation_params.dir)
        config.stash[_FOLDERS] = home.folders + [folder / path for folder in others for path in home.paths]
    return config.stash[_FOLDERS]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    reports = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    if ran := {config.rootpath / report.fspath for report in reports if "scenario" in report.keywords}:
        from harness.pytest_items import unused_snapshots

        for name in unused_snapshots({path.parent for path in ran}):
            terminalreporter.line(f"harness: no scenario uses {name}", yellow=True)


@pytest.fixture
def simulate(request: pytest.FixtureRequest) -> Callable[..., "Simulation"]:
    """`harness.simulate`, with the mode taken from `--harness-mode`."""
    return partial(_simulate, request.config.getoption("harness_mode"))


def _simulate(mode: str | None, /, **arguments: Any) -> "Simulation":
    from harness.simulation import simulate
    from harness.simulation.stage import skip_reason

    if "mode" not in arguments and (reason := skip_reason(mode, arguments.get("script"), arguments.get("cassette"))):
        pytest.skip(reason)
    arguments.setdefault("mode", mode)
    return simulate(**arguments)
