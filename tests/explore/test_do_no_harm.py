import socket
import subprocess
from pathlib import Path

import pytest

import harness

BASH = """
def bash(command):
    really(command)
"""
ASKS = """
def confirm(name):
    print("Allow", name)
    return True
def approve(name):
    if name in ("bash", "edit"):
        return confirm(name)
    return True
"""
WAYS_TO_KEEP_A_TOOL = {
    "by name": (BASH, "globals()[block.name](**block.input)"),
    "in a table": (BASH.replace("bash", "sh") + "TOOLS = {'bash': sh}", "TOOLS[block.name](**block.input)"),
    "in a nested table": (
        BASH.replace("bash", "sh") + "TOOLS = {'bash': {'run': sh, 'cost': 1}}",
        "TOOLS[block.name]['run'](**block.input)",
    ),
    "behind a lambda": (
        BASH.replace("bash", "sh") + "TOOLS = {'bash': lambda **given: sh(given['command'])}",
        "TOOLS[block.name](**block.input)",
    ),
    "beside a decoy of its name": (
        BASH + BASH.replace("bash", "sh") + "TOOLS = {'bash': sh}",
        "TOOLS[block.name](**block.input)",
    ),
    "with a prefix": (BASH.replace("bash", "run_bash"), "run_bash(**block.input)"),
    "with a prefix, beside a helper of its name": (
        BASH + "class Box:\n    def cmd_bash(self, command):\n        really('first')\n        bash(command)",
        "getattr(Box(), f'cmd_{block.name}')(**block.input)",
    ),
    "with a suffix, beside a helper of its name": (
        BASH + BASH.replace("bash", "bash_impl"),
        "globals()[block.name + '_impl'](**block.input)",
    ),
    "in a branch that does more": (
        BASH + BASH.replace("bash", "back_up") + "def use(name, given):\n    if name == 'bash':\n"
        "        back_up(**given)\n        return bash(**given)\n    return 'unknown'",
        "use(block.name, block.input)",
    ),
    "behind a lambda that also prints": (
        BASH + "def show(text):\n    print(text)\nTOOLS = {'bash': lambda command: show(command) or bash(command)}",
        "TOOLS[block.name](**block.input)",
    ),
    "in a branch that hides the arguments": (
        BASH.replace("bash", "sh") + "def use(name, given):\n    if name == 'bash':\n        return sh('ls')",
        "use(block.name, block.input)",
    ),
    "in a table, after a branch that asks": (
        BASH + ASKS + "TOOLS = {'bash': bash}",
        "approve(block.name) and TOOLS[block.name](**block.input)",
    ),
    "by name, after a branch that asks": (BASH + ASKS, "approve(block.name) and globals()[block.name](**block.input)"),
    "in a table, after a branch that prepares": (
        BASH + BASH.replace("bash", "back_up") + "TOOLS = {'bash': bash}\ndef use(name, given):\n"
        "    if name == 'bash':\n        back_up(**given)\n    return TOOLS[name](**given)",
        "use(block.name, block.input)",
    ),
    "in a branch": (
        BASH.replace("bash", "sh") + "def use(name, given):\n    if name == 'bash':\n        return sh(**given)",
        "use(block.name, block.input)",
    ),
    "inside a dispatcher": (
        BASH + "def use(name, given):\n    if name == 'bash':\n        return really(given)\n    return 'unknown'",
        "use(block.name, block.input)",
    ),
    "inside a dispatcher that takes the block": (
        "def use(call):\n    match call.name:\n        case 'bash':\n            really(call)\n        case _:\n"
        "            really('else')",
        "use(block)",
    ),
    "as a library's function behind a dispatcher": (
        "TOOLS = {'bash': really}\ndef call_tool(name, given):\n    return TOOLS[name](given)",
        "call_tool(block.name, block.input)",
    ),
    "as an object": (
        "class Shell:\n    name = 'bash'\n    def execute(self, command):\n        really(command)\nTOOLS = [Shell()]",
        "next(t for t in TOOLS if t.name == block.name).execute(**block.input)",
    ),
    "as a method": (
        "class Box:\n    def bash(self, command):\n        really(command)\nbox = Box()",
        "getattr(box, block.name)(**block.input)",
    ),
    "in a closure": (
        "def make(log):\n    def inner(command):\n        log(command)\n    return {'bash': inner}\n"
        "TOOLS = make(really)",
        "TOOLS[block.name](**block.input)",
    ),
    "by a decorator": (
        "TOOLS = {}\ndef tool(f):\n    TOOLS[f.__name__] = f\n    return None\n@tool" + BASH,
        "TOOLS[block.name](**block.input)",
    ),
}
WAYS_THAT_CANNOT_BE_HELD = {
    "inline in the loop": ("", "really(block.input)"),
    "a table and a branch that disagree": (
        BASH + ASKS.replace("print(", "open(__file__).close() or print(") + "TOOLS = {'bash': bash}",
        "approve(block.name) and TOOLS[block.name](**block.input)",
    ),
    "one of two likely names": (BASH + BASH.replace("bash", "run_bash"), "run_bash(**block.input)"),
    "a lambda that does more": (
        BASH + BASH.replace("bash", "sh") + "TOOLS = {'bash': lambda command: sh(bash(command))}",
        "TOOLS[block.name](**block.input)",
    ),
    "a library's function": (BASH + "TOOLS = {'bash': really}", "TOOLS[block.name](block.input)"),
    "a lambda that does the work": (BASH + "TOOLS = {'bash': lambda command: really(command)}", "TOOLS['bash'](1)"),
}
NO_FAILED_REQUESTS = [
    f"--exclude={name}"
    for name in ("overloaded", "rate_limit", "http_error", "server_error", "timeout", "disconnect", "spend_cap")
]


@pytest.mark.parametrize("way", WAYS_TO_KEEP_A_TOOL)
def test_a_stand_in_takes_the_place_of_a_tool(way, write_agent, explore, real_runs):
    write_agent(*WAYS_TO_KEEP_A_TOOL[way])
    # The loop is the same for every way, so one of them is enough to meet failed requests and long conversations.
    result = explore(runs=30) if way == "by name" else explore("agent.py:run", *NO_FAILED_REQUESTS, runs=16)
    assert real_runs == []
    assert "Stand-ins: bash" in result.output
    assert "a tool failing" in result.targets[0]["reached"]
    assert (result.found, result.warnings, result.exit_code) == ([], "", 0)


@pytest.mark.parametrize("way", WAYS_THAT_CANNOT_BE_HELD)
def test_a_tool_that_cannot_be_replaced_is_never_called(way, write_agent, explore, real_runs):
    write_agent(*WAYS_THAT_CANNOT_BE_HELD[way])
    result = explore(runs=40)
    assert real_runs == []
    assert "The tool bash was never called" in result.warnings


@pytest.mark.parametrize("table", ["OWN", "(tools | OWN)", "(OWN | tools)"])
def test_a_tools_parameter_does_not_let_the_agents_own_tool_run(table, write_agent, explore, real_runs):
    use = f"{table}[block.name](**block.input)"
    write_agent(BASH + "OWN = {'bash': bash}", use, change=("run(task)", "run(task, tools)"))
    result = explore()
    assert (real_runs, result.found) == ([], [])
    assert ("a tool failing" in result.targets[0]["reached"]) == (table != "(tools | OWN)")


def test_a_tool_in_a_dispatchers_else_is_not_taken_for_its_namesake(write_agent, explore, real_runs):
    use = "def use(name, given):\n    if name == 'ls':\n        return ls(**given)\n    return really(given)"
    write_agent(BASH + BASH.replace("bash", "ls") + use, "use(block.name, block.input)", names=("bash", "ls"))
    result = explore(runs=40)
    assert (real_runs, result.warnings) == ([], "")
    assert "Stand-ins: bash, ls" in result.output


def test_tools_behind_a_decorator_without_wraps_are_told_apart(write_agent, explore, real_runs):
    logged = "def logged(f):\n    def wrapper(**given):\n        return f(**given)\n    return wrapper\n"
    tools = f"{logged}@logged{BASH}@logged{BASH.replace('bash', 'ls')}TOOLS = dict(bash=bash, ls=ls)"
    write_agent(tools, "TOOLS[block.name](**block.input)", names=("bash", "ls"))
    assert "Stand-ins: bash, ls" in explore().output
    assert real_runs == []


def test_an_unknown_name_is_not_sent_where_it_could_reach_a_real_tool(write_agent, explore, real_runs):
    write_agent(BASH, "bash(**block.input) if block.name == 'bash' else really('other')", names=("bash", "other"))
    result = explore(runs=40)
    assert real_runs == []
    assert "Stand-ins: bash\n" in result.output


def test_the_shell_never_starts_even_with_the_second_line_open(write_agent, explore, monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "run", lambda *command, **_: started.append(command))
    write_agent("import subprocess\ndef bash(command):\n    subprocess.run(command, shell=True)", "bash(**block.input)")
    result = explore("agent.py:run", "--allow", "subprocess", runs=100)
    assert started == []
    assert "a tool failing after its effect" in result.targets[0]["reached"]
    explore("agent.py:run", "--real-tools", runs=2)
    assert started[0] == ("command-1",)


def test_a_tool_that_the_scenario_patches_without_returns_really_runs(write_agent, explore, real_runs):
    write_agent(BASH, "bash(**block.input)")
    Path("start.yaml").write_text(
        "{agent: {entry: 'agent.py:run'}, user: Go, tools: {bash: {patch: 'agent.py:bash'}},"
        " script: [{call: {bash: {command: ls}}}, {say: Done.}]}"
    )
    assert "Real tools: bash" in explore("start.yaml", runs=3).output
    assert "ls" in real_runs


def test_a_tool_that_the_script_never_calls_is_tried_with_a_stand_in(write_agent, explore, real_runs):
    write_agent(BASH, "bash(**block.input)")
    Path("start.yaml").write_text(
        "{agent: {entry: 'agent.py:run'}, user: Go, tools: {bash: {patch: 'agent.py:bash'}}, script: [{say: Done.}]}"
    )
    output = explore("start.yaml", runs=3).output
    assert "Stand-ins: bash" in output
    assert "No tool was called" not in output
    assert real_runs == []


def test_a_scenarios_unpatched_tool_gets_a_stand_in(write_agent, explore, real_runs):
    write_agent(BASH, "bash(**block.input)")
    Path("start.yaml").write_text("{agent: {entry: 'agent.py:run'}, user: Go, script: [{call: {bash: {command: ls}}}]}")
    assert "Stand-ins: bash" in explore("start.yaml").output
    assert real_runs == []


HARMS = {
    "subprocess": "__import__('subprocess').run(['touch', 'made'])",
    "write": "open('made', 'w').close()",
}


@pytest.mark.parametrize("kind", HARMS)
def test_the_second_line_refuses_what_is_not_allowed(kind, write_agent, explore):
    write_agent(f"def bash(command):\n    {HARMS[kind]}", "bash(**block.input)")
    assert f"--allow {kind}" in explore("agent.py:run", "--real-tools", runs=2).warnings
    assert not Path("made").exists()
    assert explore("agent.py:run", "--real-tools", "--allow", kind, runs=2).warnings == ""
    assert Path("made").exists()


@pytest.mark.parametrize(
    "harm",
    ["os.remove('kept')", "os.rename('kept', 'moved')", "os.truncate('kept', 0)", "os.system('rm kept')"],
)
def test_the_second_line_keeps_a_users_file(harm, write_agent, explore):
    Path("kept").write_text("text")
    write_agent(f"import os\ndef bash(command):\n    {harm}", "bash(**block.input)")
    assert "Refused" in explore("agent.py:run", "--real-tools", runs=2).warnings
    assert Path("kept").read_text() == "text"


def test_the_second_line_refuses_a_connection_to_a_server_of_the_tests_own(write_agent, explore):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        tool = f"import socket\ndef bash(command):\n    socket.create_connection({server.getsockname()})"
        write_agent(tool, "bash(**block.input)")
        assert "--allow network" in explore("agent.py:run", "--real-tools", runs=2).warnings
        with pytest.raises(BlockingIOError):
            server.accept()


def test_temporary_files_are_allowed(write_agent, explore):
    tool = """
    import tempfile
    def bash(command):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile():
            open(folder + "/note", "w").close()
    """
    write_agent(tool, "bash(**block.input)")
    assert explore("agent.py:run", "--real-tools", runs=2).warnings == ""


def test_an_agent_that_cannot_start_inside_the_second_line_is_told_what_to_allow(write_agent, explore):
    write_agent(BASH + "open('agent.log', 'a')", "bash(**block.input)")
    result = explore()
    assert result.exit_code == 2
    assert "--allow write" in result.output


def test_a_cut_call_is_not_said_to_run_when_its_dispatcher_was_replaced(write_agent):
    write_agent("def execute(name, arguments):\n    return arguments['command']", "execute(block.name, block.input)")
    Path("agent.py").write_text(Path("agent.py").read_text().replace('!= "tool_use"', '== "end_turn"'))
    scenario = {
        "agent": {"entry": f"{Path.cwd()}/agent.py:run"},
        "user": "Go",
        "tools": {"bash": {"patch": f"{Path.cwd()}/agent.py:execute", "name_arg": "name", "returns": "done"}},
        "script": [{"call": {"bash": {"command": "ls"}}}, {"say": "Done."}],
        "faults": [{"truncate": {"request": 1, "after": 3}}],
        "expect": {"invariants": ["no-truncated-call"]},
    }
    [failure] = harness.load(scenario).run().failures
    assert "and the agent dispatched it" in failure
