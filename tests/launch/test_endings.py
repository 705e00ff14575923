"""Nothing hangs, and nothing is left behind."""

import asyncio
import concurrent.futures
import gc
import importlib._bootstrap
import importlib.machinery
import logging
import os
import queue
import random
import selectors
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from textwrap import indent

import httpx2
import pytest

from benchmarks import leaks

IMPORTS = "import asyncio, os, signal, sys, threading, time\nfrom concurrent.futures import ThreadPoolExecutor\n"
POOL = "\nwith ThreadPoolExecutor() as pool: pool.submit(work).result()"
SWALLOW = "while True:\n try: {}  # here\n except BaseException: pass"
LIMITS = {"real_seconds": 0.25, "requests": 3, "virtual_seconds": 50}


def agent(body):
    return f"{IMPORTS}def run(text):\n say(text)\n{indent(body, ' ')}"


def work(body):
    return f"def work():\n{indent(body, ' ')}"


def in_a_loop(body):
    return f"async {work(body)}\nasyncio.run(work())"


HANGS = {
    "two locks": (
        "deadlocked",
        "a, b = threading.Lock(), threading.Lock()\ndef take(x, y):\n with x:\n  time.sleep(1); y.acquire()  # here\n"
        "threading.Thread(target=take, args=(a, b)).start(); take(b, a)",
    ),
    "a task": ("deadlocked", in_a_loop("await asyncio.Event().wait()  # here")),
    "busy": ("real time", "while True: pass  # here"),
    "busy worker": ("real time", work("while True: pass  # here") + POOL),
    "busy task": ("real time", in_a_loop("while True: await asyncio.sleep(0)  # here")),
    "system call": ("real time", "os.read(os.pipe()[0], 1)  # here"),
    "swallowed system call": ("real time", SWALLOW.format("os.read(os.pipe()[0], 1)")),
    "swallowed busy loop": ("real time", SWALLOW.format("sum(1 for _ in iter(int, 1))")),
    "swallowed sleep": ("virtual time", SWALLOW.format("time.sleep(9)")),
    "nested swallowers": ("virtual time", work(SWALLOW.format("time.sleep(9)")) + "\n" + SWALLOW.format("work()")),
    "swallowing worker": ("virtual time", work(SWALLOW.format("time.sleep(9)")) + POOL),
    "swallowing task": ("virtual time", in_a_loop(SWALLOW.format("await asyncio.sleep(9)"))),
    "swallowing finally": ("virtual time", "while True:\n try: time.sleep(9)  # here\n finally: continue"),
}


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("name", HANGS)
def test_a_hang_ends_in_a_failure_that_shows_where(project, name):
    project.passes(agent("pass"))  # So that the limit is not spent on what happens only once.
    (cause, body), threads, tracer = HANGS[name], threading.enumerate(), sys.gettrace()
    source = agent(body).replace(" say(text)\n", "")  # A busy machine could spend the limit on the request.
    failure = project.fails(source, limits=LIMITS | {"real_seconds": 0.25 if cause == "real time" else 9})
    assert cause in failure
    assert "# here" in failure
    assert (threading.enumerate(), sys.gettrace()) == (threads, tracer)
    gc.collect(1)  # A task that was left unfinished would hang here.


@pytest.mark.parametrize(
    "body",
    [
        SWALLOW.format("say(text)"),
        work(SWALLOW.format("say(text)")) + POOL,
        in_a_loop(SWALLOW.format("await asyncio.to_thread(say, text)")),
    ],
)
def test_swallowing_the_limit_on_requests(project, body):
    assert "still going after" in project.fails(agent(body), limits={"requests": 3})


def test_a_lock_is_released_on_the_way_out(project, monkeypatch):
    monkeypatch.setattr(sys, "shared_lock", threading.Lock(), raising=False)
    project.fails(agent("with sys.shared_lock:\n" + indent(SWALLOW.format("time.sleep(9)"), " ")), limits=LIMITS)
    assert not sys.shared_lock.locked()


def test_an_abandoned_thread_goes_no_further_when_its_call_returns(project):
    reader, writer = os.pipe()
    body = work(f"try: os.read({reader}, 1)\nexcept BaseException: pass\nopen({str(project.folder / 'paid')!r}, 'w')")
    before = set(threading.enumerate())
    project.passes(agent(body + "\nthreading.Thread(target=work, daemon=True).start(); time.sleep(0)"))
    (thread,) = set(threading.enumerate()) - before
    tracer = sys.gettrace()
    sys.settrace(lambda *_: None)  # Coverage and debuggers still work while it is pending.
    agent("")
    sys.settrace(tracer)
    os.write(writer, b"!")
    thread.join(20)
    os.close(reader), os.close(writer)
    assert not thread.is_alive()
    assert not (project.folder / "paid").exists()


INTERRUPT = "os.kill(os.getpid(), signal.SIGINT); time.sleep(1)"


@pytest.mark.parametrize(
    "body",
    [
        INTERRUPT,
        f"try: {INTERRUPT}\nexcept KeyboardInterrupt: return 'Bye'",
        work(INTERRUPT + "; threading.Event().wait()") + POOL,
        in_a_loop(INTERRUPT),
    ],
)
def test_ctrl_c_ends_the_suite_and_cleans_up(project, body):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    try:
        before = state()
        with pytest.raises(KeyboardInterrupt):
            project.run(agent(body))
        assert state() == before
    finally:
        signal.signal(signal.SIGINT, handler)


def state():
    owners = [time, os, uuid, socket, socket.socket, asyncio, asyncio.tasks, asyncio.BaseEventLoop, subprocess.Popen]
    owners += [type(threading.Lock()), type(threading.RLock()), threading.Thread, queue.SimpleQueue, logging.Logger]
    owners += [concurrent.futures.ThreadPoolExecutor, selectors.DefaultSelector, httpx2.HTTPTransport]
    owners += [importlib._bootstrap, importlib.machinery.SourceFileLoader]
    return {
        "attributes": [dict(vars(owner)) for owner in owners],
        "sleep": time.sleep.__self__,
        "environment": (dict(os.environ), os.getcwd(), time.tzname),
        "sys": (list(sys.path), list(sys.argv), sys.stdin, sys.stdout, sys.stderr, sys.excepthook, sys.gettrace()),
        "modules": {name: sys.modules.get(name) for name in ("__main__", "bot", "model")},
        "random": random.getstate(),
        "signals": [signal.getsignal(number) for number in signal.Signals],
        "logging": [(list(log.handlers), log.level) for log in (logging.root, logging.getLogger("shop"))],
        "threads": threading.enumerate(),
        "collector": list(gc.callbacks),
    }


MESSY = """
import logging, random
os.environ.update(LEFT='1'); del os.environ['PATH']; os.chdir('/'); random.seed(9)
sys.path.append('left'); sys.argv.append('left'); sys.excepthook = print
signal.signal(signal.SIGTERM, print); signal.signal(signal.SIGINT, print)
logging.basicConfig(level=10); logging.getLogger('shop').addHandler(logging.StreamHandler())
sys.stdout = sys.stderr
threading.Thread(target=threading.Event().wait, daemon=True).start()
ThreadPoolExecutor().submit(time.sleep, 1)
"""


@pytest.mark.parametrize("ending", ["", "1 / 0", SWALLOW.format("time.sleep(9)")])
@pytest.mark.parametrize("start", [{"entry": "bot.py:run"}, {"main": "bot.py"}])
def test_python_is_as_we_found_it(project, start, ending):
    project.passes(agent("pass"))
    before = state()
    source = agent(MESSY + ending) + "\nif __name__ == '__main__': run('Hi')"
    assert project.run(source, agent=start, limits={"virtual_seconds": 50}).passed == (not ending)
    assert state() == before


def test_an_alarm_that_the_agent_leaves_is_cancelled(project):
    project.passes(agent("signal.signal(signal.SIGALRM, print); signal.alarm(999)"))
    assert signal.alarm(0) == 0


@pytest.mark.usefixtures("small_heap")
def test_many_runs_leave_no_thread_and_no_objects():
    for scenario in leaks.SCENARIOS.values():
        growth = leaks.measure(scenario, runs=10, warm_up=5)
        assert growth.threads == 0
        assert growth.objects < 10


def python(project, *arguments, stdin=""):
    return subprocess.run([sys.executable, *arguments], input=stdin, capture_output=True, text=True, timeout=100)


def scenario(project, body, real_seconds):
    """It has no model in it, so that the new process need not import an SDK."""
    project.write("bot.py", f"{IMPORTS}def run(text):\n{indent(body, ' ')}")
    keys = "agent: {entry: 'bot.py:run'}\nuser: Hi\nscript: []\nexpect: {requests: 0, printed: ''}\n"
    return project.write("case.yaml", f"{keys}limits: {{real_seconds: {real_seconds}}}")


def test_the_process_exits_with_a_worker_stuck_in_a_system_call(project):
    path = scenario(project, work("os.read(os.pipe()[0], 1)  # here") + POOL, 0.2)
    done = python(project, "-m", "harness", "run", path)
    assert done.returncode == 1
    assert "# here" in done.stdout


def test_a_breakpoint_talks_to_the_terminal_and_outlasts_the_limit(project):
    path = scenario(project, "secret = 6 * 7\nbreakpoint()\nreturn 'Bye'", 0.5)
    commands = "p secret\n!__import__('select').select([], [], [], 0.8)\ncontinue\n"
    done = python(project, "-m", "harness", "run", path, stdin=commands)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "(Pdb) 42" in done.stdout


def test_coverage_sees_threads_and_patched_tools_even_after_a_forced_stop(project):
    source = f"def tool():\n return 'real'\n{work('time.sleep(9)' + chr(10) + 'tool()')}{POOL}"
    path = scenario(project, source, 20)
    path.write_text(path.read_text() + "\ntools: {tool: {patch: 'bot.py:run.tool'}}")
    project.write("stubborn.py", "import time\n" + SWALLOW.format("time.sleep(1e9)"))
    stubborn = project.write("a.yaml", "agent: {main: stubborn.py}\nscript: []")
    done = python(project, "-m", "coverage", "run", "--include=bot.py", "-m", "harness", "run", stubborn, path)
    assert "1 passed" in done.stdout
    assert "100%" in python(project, "-m", "coverage", "report").stdout
