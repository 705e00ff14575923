"""A scenario file as pytest sees it."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from syrupy.assertion import SnapshotAssertion

from harness import explore
from harness.scenario.loader import load
from harness.scenario.runner import Scenario, Variant
from harness.simulation.stage import skip_reason
from harness.snapshots.extension import extension_for
from harness.support.errors import InvalidInput
from harness.support.text import printable


class ScenarioCollector(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenario = load(self.path)
        except InvalidInput as error:
            message = str(error)
            yield self._item("", lambda: _fail([message]))
            return
        for variant in scenario.variants:
            yield self._item(variant.name, self._test(scenario, variant))

    def _item(self, variant: str, test: Callable[..., None]) -> pytest.Item:
        name = printable(f"{self.path.stem}[{variant}]" if variant else self.path.stem)
        item = ScenarioItem.from_parent(self, name=name, callobj=test)
        item.add_marker("scenario")
        return item

    def _test(self, scenario: Scenario, variant: Variant) -> Callable[..., None]:
        mode, options = self.config.getoption("harness_mode"), self.config.option

        def scenario_test(snapshot: SnapshotAssertion) -> None:
            reason = skip_reason(mode, variant.spec.script, variant.spec.cassette)
            if reason and not self.session.isinitpath(self.path):
                pytest.skip(reason)
            is_new = options.update_new_snapshots_only and not variant.snapshot_path.exists()
            try:
                scenario.check_mode(mode)
                result = explore.run_variant(variant, mode, update=options.update_snapshots or is_new)
            except InvalidInput as error:
                failures = [str(error)]
            else:
                failures = result.failures + result.notes * bool(result.failures)
                if (
                    result.snapshot
                    and result.passed
                    and snapshot(extension_class=extension_for(result.snapshot)) != result.snapshot.actual
                ):
                    failures = [f"syrupy could not confirm {result.snapshot.path}"]
            if failures:
                _fail(failures)

        return scenario_test


class ScenarioItem(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _fail(failures: list[str]) -> None:
    pytest.fail(printable("\n\n".join(failures)), pytrace=False)
