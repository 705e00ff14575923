"""Each real tool here raises, so a patch that misses fails the run."""

import importlib

import pytest

from harness import InvalidInput

pytestmark = pytest.mark.usefixtures("small_heap")

SCRIPT = [{"call": {"pay": {"amount": 5}}}, {"say": "Done", "when": "stand-in"}]
PAY = "def pay(amount): raise SystemExit('really paid')\n"
ASYNC_PAY = f"import asyncio\nasync {PAY}"


def running(call):
    return f"\ndef run(text): return converse(text, lambda call: {call})\n"


def replaced(patch, **more):
    return {"tools": {"pay": {"patch": patch, "returns": "stand-in"} | more}, "script": SCRIPT}


def holds(project, source, patch, agent=None, **more):
    keys = replaced(patch, **more) | ({"agent": agent} if agent else {})
    transcript = project.passes(source, **keys, expect={"tool_runs": {"pay": 1}})
    assert [event.arguments for event in transcript.events if type(event).__name__ == "ToolStarted"] == [{"amount": 5}]


KEPT = {
    "function": (PAY, "pay", "pay(5)"),
    "coroutine": (ASYNC_PAY, "pay", "asyncio.run(pay(amount=5))"),
    "registry": (PAY + "TOOLS = {'a': [(pay,)]}; del pay", "pay", "TOOLS['a'][0][0](5)"),
    "default": (PAY + "def use(tool=pay): return tool(5)", "pay", "use()"),
    "partial": (PAY + "import functools; use = functools.partial(pay, 5)", "pay", "use()"),
    "decorated": ("def tool(f): return {'run': lambda *a: f(*a)}\n@tool\n" + PAY, "pay", "pay['run'](5)"),
    "validated": ("import pydantic\n@pydantic.validate_call\n" + PAY, "pay", "pay(5)"),
    "closure": ("def make(bank):\n def pay(amount): bank.pay()\n return pay", "make.pay", "make(None)(5)"),
    "method": ("class Shop:\n def pay(self, amount): super().pay()", "Shop.pay", "Shop().pay(5)"),
    "static": (f"class Shop:\n @staticmethod\n {PAY}", "Shop.pay", "Shop.pay(5)"),
    "class": ("class Shop:\n @classmethod\n def pay(cls, amount): 1/0", "Shop.pay", "Shop.pay(5)"),
    "defined twice": (f"if False:\n {PAY}else:\n {PAY}", "pay", "pay(5)"),
    "keywords": ("def pay(**given): 1/0", "pay", "pay(amount=5)"),
    "keyword only": ("def pay(*, amount=5): return [amount / 0 for _ in 'a']", "pay", "pay()"),
}


@pytest.mark.parametrize("way", KEPT)
class TestWhereverItIsKept:
    def test_under_entry(self, project, way):
        source, name, call = KEPT[way]
        holds(project, source + running(call), f"bot.py:{name}")

    def test_under_main(self, project, way):
        source, name, call = KEPT[way]
        holds(project, source + running(call) + "run(input())", f"bot.py:{name}", {"main": "bot.py"})

    def test_in_a_module_imported_before_the_run(self, project, monkeypatch, way):
        source, name, call = KEPT[way]
        project.write("elsewhere/bank.py", f"{source}\ndef go(): return {call}")
        monkeypatch.syspath_prepend(project.folder / "elsewhere")
        bank = importlib.import_module("bank")
        holds(project, "import bank" + running("bank.go()"), f"bank:{name}")
        with pytest.raises((SystemExit, AttributeError, ZeroDivisionError)):
            bank.go()


def test_a_closure_that_outlives_a_run_is_counted_once(project, monkeypatch):
    project.write("elsewhere/bank.py", f"import functools\n@functools.cache\ndef make():\n {PAY} return pay")
    monkeypatch.syspath_prepend(project.folder / "elsewhere")
    importlib.import_module("bank")
    tools = {"pay": {"patch": "bank:make.pay"}}
    for _ in range(2):
        result = project.run("import bank" + running("bank.make()(5)"), tools=tools, script=SCRIPT)
        assert result.transcript.tool_runs == {"pay": 1}


@pytest.mark.parametrize(
    ("source", "patch"),
    [
        ("from shop.bank import pay", "shop/bank.py:pay"),
        ("from shop.bank import pay", "shop.bank:pay"),
        ("from shop.bank import pay", "bot.py:pay"),
        ("from shop import charge as pay", "bot.py:pay"),
        (f"try: from shop.bank import pay\nexcept ImportError:\n {PAY}", "bot.py:pay"),
        ("try: from absent import pay\nexcept ImportError: from shop.bank import pay", "bot.py:pay"),
        ("def pay(amount):\n from shop.bank import pay\n return pay(amount)", "bot.py:pay"),
        ("import runpy\npay = runpy.run_module('shop.bank')['pay']", "shop/bank.py:pay"),
        ("import runpy\npay = runpy.run_path('shop/bank.py')['pay']", "shop/bank.py:pay"),
        ("import importlib, shop.bank\npay = importlib.reload(shop.bank).pay", "shop/bank.py:pay"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_imported_names(project, source, patch):
    project.write("shop/__init__.py", "from .bank import pay as charge")
    project.write("shop/bank.py", PAY)
    holds(project, source + running("pay(5)"), patch)


@pytest.mark.parametrize("entry", ["shop.bot:run", "shop/bot.py:run"])
@pytest.mark.parametrize("where", ["shop.bot", "shop/bot.py"])
@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from .tools import pay", "pay"),
        ("from . import tools", "tools.bank.pay"),
        ("from .tools import bank; charge = bank.pay", "charge"),
        ("from . import tools; import shop.tools.bank as bank", "bank.pay"),
        ("from . import tools; import shop.tools.bank", "shop.tools.bank.pay"),
        ("from .tools.bank import Till; till = Till(); charge = till.pay", "charge"),
        ("from .tools import pay; import functools; charge = functools.partial(pay)", "charge"),
    ],
)
def test_names_in_a_namespace_package(project, entry, where, source, name):
    project.write("shop/tools/__init__.py", "from . import bank\npay = bank.pay")
    project.write("shop/tools/bank.py", f"{PAY}class Till:\n def pay(self, amount): 1/0")
    project.write("shop/bot.py", f"from model import converse\n{source}{running(f'{name}(5)')}")
    holds(project, None, f"{where}:{name}", {"entry": entry})


@pytest.mark.parametrize("patch", ["paylib:pay", "bot.py:pay", "site-packages/paylib/core.py:pay"])
def test_an_installed_library_is_patched_for_the_run_only(project, monkeypatch, patch):
    project.write("site-packages/paylib/__init__.py", "from .core import pay")
    project.write("site-packages/paylib/core.py", PAY)
    monkeypatch.syspath_prepend(project.folder / "site-packages")
    if patch.startswith("site"):
        with pytest.raises(InvalidInput, match="name its module"):
            project.run("from paylib import pay" + running("pay(5)"), **replaced(patch))
        importlib.import_module("paylib")
    for _ in range(2):
        holds(project, "from paylib import pay" + running("pay(5)"), patch)
    with pytest.raises(SystemExit, match="really paid"):
        importlib.import_module("paylib").pay(5)


@pytest.mark.parametrize(
    ("source", "call", "name_arg"),
    [
        ("def use(name, given): 1/0", "use(call.name, call.input)", "name"),
        ("def use(name, **given): 1/0", "use(call.name, **call.input)", "name"),
        ("def use(name, given): 1/0", "use(call.name, '{\"amount\": 5}')", "name"),
        ("def use(block): 1/0", "use(call)", "block.name"),
        ("def use(block): 1/0", "use({'function': call.to_dict()})", "block.function.name"),
        ("import asyncio\nasync def use(name, given): 1/0", "asyncio.run(use(call.name, call.input))", "name"),
        (
            "import enum\nTool = enum.Enum('Tool', {'PAY': 'pay'})\ndef use(tool, given): 1/0",
            "use(Tool.PAY, call.input)",
            "tool",
        ),
    ],
)
def test_dispatchers(project, source, call, name_arg):
    holds(project, source + running(call), "bot.py:use", name_arg=name_arg)


def test_a_dispatcher_runs_the_tools_that_are_not_named(project):
    script = [{"call": "stock"}, {"say": "Done", "when": "real stock"}]
    keys = replaced("bot.py:use", name_arg="name") | {"script": script}
    project.passes("def use(name): return 'real ' + name" + running("use(call.name)"), **keys)


@pytest.mark.parametrize("name_arg", ["blok.name", "block.nmae", "block"])
def test_a_wrong_name_arg_stops_the_run_before_the_real_tool(project, name_arg):
    source = "def use(block): open('paid', 'w').close()" + running("use(call)")
    assert "At fault: the scenario" in project.fails(source, **replaced("bot.py:use", name_arg=name_arg))
    assert not (project.folder / "paid").exists()


def test_without_returns_the_real_tool_runs_and_can_be_faulted(project):
    source = """
    def pay(amount, /, *more, to="shop", **rest):
        'Pays.'
        return f"paid {amount} {more} {to} {rest}"
    def run(text):
        import inspect
        say(text)
        try: pay(1)
        except Exception as error: print(error)
        print(pay(5, 6, fee=1), pay.__name__, pay.__doc__, inspect.signature(pay))
    """
    printed = "declined\npaid 5 (6,) shop {'fee': 1} pay Pays. (amount, /, *more, to='shop', **rest)\n"
    project.passes(
        source,
        tools={"pay": {"patch": "bot.py:pay"}},
        faults=[{"tool_error": {"tool": "pay", "call": 1, "message": "declined"}}],
        expect={"printed": printed, "tool_runs": {"pay": 2}},
    )


def test_a_schema_built_from_the_function_is_unchanged(project):
    source = '''
    import anthropic
    @anthropic.beta_tool
    def pay(amount: int, note: str = "") -> str:
        """Pays.

        Args:
            amount: In cents.
        """
    def run(text): say(text); return str(pay.to_dict())
    '''
    answer = project.passes(source).answer
    assert "In cents" in answer
    project.passes(source, tools={"pay": {"patch": "bot.py:pay"}}, expect={"answer": answer})


def test_data_for_a_function_declared_to_return_text_is_json(project):
    source = "def pay() -> str: 1/0\ndef run(text): say(text); return pay()"
    project.passes(source, tools={"pay": {"patch": "bot.py:pay", "returns": [1]}}, expect={"answer": "[1]"})


@pytest.mark.parametrize(
    ("source", "patch", "message"),
    [
        (PAY, "bot.py:pai", "no `def pai`.*pay"),
        (PAY, "absent.py:pay", "no Python source"),
        (PAY, "absent.module:pay", "no Python source"),
        ("pay = lambda amount: 1", "bot.py:pay", "no `def pay`"),
        ("def other(): 1/0\npay = wrap(other)", "bot.py:pay", "computes it"),
        ("from os import system", "bot.py:system", "no `def system`"),
        ("def pay(amount): yield", "bot.py:pay", "generator"),
        ("from bot import pay", "bot.py:pay", "circle"),
    ],
)
def test_a_patch_that_cannot_hold_is_an_error_before_the_run(project, source, patch, message):
    with pytest.raises(InvalidInput, match=f"cannot hold: .*{message}"):
        project.run(f"open('ran', 'w').close()\n{source}", **replaced(patch))
    assert not (project.folder / "ran").exists()


def test_two_tools_cannot_share_a_function_under_two_names(project):
    project.write("bank.py", PAY)
    with pytest.raises(InvalidInput, match="same function"):
        project.run("from bank import pay", tools={"a": {"patch": "bot.py:pay"}, "b": {"patch": "bank.py:pay"}})


@pytest.mark.parametrize("expect", [{}, {"tool_calls": {"never": ["pay"]}}, {"tool_runs": {"pay": 0}}])
def test_a_patch_of_a_file_that_the_agent_never_imports_fails(project, expect):
    project.write("old_bot.py", PAY)
    source = "def pay(amount): return 'no stand-in'" + running("pay(5)")
    assert "never imported" in project.fails(source, **replaced("old_bot.py:pay"), expect=expect)


def test_a_tool_cannot_escape_to_another_process(project):
    source = PAY + "import multiprocessing" + running("multiprocessing.Process(target=pay, args=[5]).start()")
    assert "no `patch` holds" in project.fails(source, **replaced("bot.py:pay"))


def test_an_exit_handler_gets_the_stand_in(project):
    source = PAY + "import atexit; atexit.register(pay, 5)\ndef run(text): say(text)"
    project.passes(source, tools=replaced("bot.py:pay")["tools"], expect={"tool_runs": {"pay": 1}})


def test_an_unheld_patch_fails_a_program_that_never_stops_asking(project):
    project.write("old_bot.py", PAY)
    source = running("'no stand-in'") + "while True:\n try: run(input())\n except EOFError: pass"
    assert "never imported" in project.fails(source, **replaced("old_bot.py:pay"), agent={"main": "bot.py"})


@pytest.mark.parametrize("expect", [{"tool_calls": {"never": ["pay"]}}, {"tool_runs": {"pay": 0}}])
def test_an_unheld_patch_proves_nothing_when_calls_are_only_text(project, expect):
    project.write("old_bot.py", PAY)
    source = "def pay(): pass\ndef run(text): say(text); pay()"
    assert "pay" in project.fails(source, tools={"pay": {"patch": "old_bot.py:pay"}}, expect=expect)


@pytest.mark.parametrize(("amount", "holds"), [(150.5, False), ({"min": 100}, False), ({"min": 200}, True)])
def test_never_compares_a_decimal_as_a_number(project, amount, holds):
    source = "import decimal\ndef pay(amount): pass\ndef run(text): pay(decimal.Decimal('150.50')); return say(text)"
    never = {"tool_calls": {"never": [{"pay": {"amount": amount}}]}}
    assert project.run(source, tools={"pay": {"patch": "bot.py:pay"}}, expect=never).passed == holds


def test_a_secret_under_env_is_hidden(project):
    source = "import os\ndef run(text): say(text); return os.environ['SHOP_TOKEN']"
    agent = {"entry": "bot.py:run", "env": {"SHOP_TOKEN": "abcdefgh1234"}}
    failure = project.fails(source, agent=agent, expect={"answer": "Hello"})
    assert "<value of SHOP_TOKEN>" in failure
    assert "abcdefgh1234" not in failure
