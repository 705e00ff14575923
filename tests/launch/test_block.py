"""`patch` in `simulate`, and the keys that only a whole scenario has."""

import importlib
import runpy

import pytest

import harness
from harness.scenario.schema import ScenarioFile
from harness.simulation import Arguments

pytestmark = pytest.mark.usefixtures("small_heap")

BANK = "def pay(amount): return 'real'\nTOOLS = {'pay': pay}\nclass Shop:\n def pay(self): return 'real'"


@pytest.fixture(autouse=True)
def _bank(project, monkeypatch):
    project.write("bank.py", BANK)
    monkeypatch.syspath_prepend(project.folder)


def replacing(patch):
    tools = {"pay": {"patch": patch, "returns": "stand-in"}}
    return harness.simulate(script=[], tools=tools, expect={"requests": 0, "tool_runs": {"pay": 1}})


def test_it_holds_in_a_registry_and_is_undone():
    bank = importlib.import_module("bank")
    code = bank.pay.__code__
    for patch in ("bank:pay", "bank.py:pay", bank.pay):
        with replacing(patch):
            assert bank.TOOLS["pay"](5) == "stand-in"
        assert bank.pay.__code__ is code


def test_it_holds_in_a_module_that_the_block_imports():
    for _ in range(2):
        with replacing("bank:pay"):
            bank = importlib.import_module("bank")
            assert bank.pay(5) == "stand-in"
        assert bank.pay(5) == "real"


def test_it_holds_in_a_module_that_is_not_in_sys_modules():
    pay = runpy.run_path("bank.py")["pay"]
    with replacing("bank.py:pay"):
        assert pay(5) == "stand-in"


def test_an_override_in_another_imported_file_is_stopped(project):
    project.write("branch.py", "import bank\nclass Branch(bank.Shop):\n def pay(self): return 'real'")
    branch = importlib.import_module("branch")
    with pytest.raises(harness.RunFailed, match="about to run for real"), replacing("bank:Shop.pay"):
        branch.Branch().pay()
    assert branch.Branch().pay() == "real"


def test_a_patch_that_cannot_hold_leaves_no_run_open():
    with pytest.raises(harness.InvalidInput, match="no `def pai`"), replacing("bank:pai"):
        pytest.fail("the block ran")
    with replacing("bank:pay"):
        importlib.import_module("bank").pay(5)


@pytest.mark.parametrize("key", sorted(ScenarioFile.model_fields.keys() - Arguments.model_fields.keys()))
def test_each_key_that_only_a_file_has_names_its_equivalent(key):
    with pytest.raises(harness.InvalidInput, match=f"`{key}` is for a whole scenario"):
        harness.simulate(script=[], **{key: "x"})
