"""Runs the user's own Python agent, unchanged: an `entry` function, an `invoke` expression, a `main` program
or notebook, or an `asgi` application.

`run_agent` creates the run, and `AgentStart` starts the agent in it. The clock, the services and the transcript belong
to the run, and outlive the start. After a `crash` or a `restart` there is another start.
"""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from harness.base.errors import InvalidInput
from harness.base.patches import Patches
from harness.config import project
from harness.faults.crash import Crash, CrashAtOverwrite
from harness.faults.interruptions import Restart
from harness.launch import entry, missing_awaits, notebook, notebook_run, overlap, restart, run_warnings, source, turns
from harness.launch.cancelling import cancellable
from harness.launch.modules import FreshModules
from harness.launch.patching import ToolPatches
from harness.launch.process import ProcessState
from harness.launch.spec import AgentSpec, LaunchSpec
from harness.launch.streams import Streams
from harness.scheduler import thread_hooks
from harness.simulation import overwrites, raised
from harness.simulation.in_process import InProcessRun
from harness.simulation.run_setup import InvalidKey, RunSetup
from harness.transcript.events import Returned
from harness.transcript.overwrites import NO_LOST_UPDATE

Preparation = Callable[[InProcessRun, FreshModules], None]
"""Called once everything is in place, just before the agent's code is loaded."""


class Location(NamedTuple):
    """Where an agent's code is, and where it runs."""

    module: str
    file: str | None
    """None if the scenario names a module."""
    folders: list[str]
    """These go first on `sys.path`, and the modules in them are imported afresh."""
    cwd: str
    last_folders: list[str]
    """These go last on `sys.path`."""


def locate(agent: AgentSpec, cwd: str, folder: str, root: str) -> Location:
    """Finds the code that `main`, `entry` or `asgi` names."""
    target = str(getattr(agent, agent.kind))
    if not (agent.main or agent.invoke):
        target = target.rpartition(":")[0]
    if not agent.main and target.endswith(notebook.SUFFIX):
        raise InvalidKey("a notebook is started with `agent.main`", "agent", agent.kind)
    if not agent.main and not target.endswith(".py"):
        return Location(target, None, [cwd, folder, root], cwd, [])
    if not os.path.isfile(target):
        raise InvalidKey(f"the agent's file {target} does not exist", "agent", agent.kind)
    import_folder, module = source.import_name(target)
    # A scenario may be kept outside its agent's project, as a saved finding is. Then `cwd` leads to that project.
    last_folders = [root, cwd, str(project.find_root(Path(cwd)))]
    return Location(module, target, [import_folder, os.path.dirname(target)], cwd, last_folders)


def run_agent(spec: LaunchSpec, setup: RunSetup, location: Location, prepare: Preparation | None) -> list[str]:
    will_restart = any(fault.name in (Crash.name, Restart.name) for fault in spec.faults)
    with restart.older_objects_hidden() if will_restart else nullcontext():
        return _run_each_start(spec, setup, location, prepare)


def _run_each_start(spec: LaunchSpec, setup: RunSetup, location: Location, prepare: Preparation | None) -> list[str]:
    simulation = InProcessRun(setup, spec.agent.provider, sys._getframe(), spec.agent.env)
    setup.transcript.is_one_conversation = bool(spec.agent.setup)
    setup.transcript.joined_sessions = spec.joined_sessions
    with turns.running(simulation), Patches() as patches:
        if spec.sessions:
            overlap.prepare(simulation, patches)
        if spec.agent.scratch and any(one.id == NO_LOST_UPDATE for one in setup.invariants):
            overwrites.watch(location.cwd, setup.transcript, simulation.lasting)
        folder = restart.SavedFolder(location.cwd)
        simulation.run.on_crash = folder.save
        if crashes := [fault for fault in spec.faults if isinstance(fault, CrashAtOverwrite)]:
            restart.crash_at_overwrites(crashes, location.cwd, simulation)
        start = AgentStart(simulation, spec, location)
        while spec_left := start.run_until_crash(prepare):
            folder.restore()
            simulation.run.resume()
            simulation.leftovers.forget()
            start = AgentStart(simulation, spec_left, location)
            prepare = None
    setup.warnings += run_warnings.from_transcript(spec, setup.transcript)
    errors = start.streams.end_of_errors
    return [f"The agent's standard error ended with:\n{errors}"] if errors else []


class AgentStart:
    """One start of the agent, with what a new process would give it: its own modules, streams and process state."""

    def __init__(self, simulation: InProcessRun, spec: LaunchSpec, location: Location) -> None:
        self._simulation = simulation
        self._spec = spec
        self._location = location
        self._patches = simulation.lasting.enter_context(Patches())
        """What this start changes. It is undone only after the agent's last threads have ended."""
        self._process = ProcessState(simulation, location.cwd, self._patches)
        self.streams = Streams(simulation.run, spec.user_texts if spec.agent.main else None, self._patches)

    def run_until_crash(self, prepare: Preparation | None) -> LaunchSpec | None:
        """Runs the agent. If a fault kills it, this start is undone, and the rest of the scenario is returned."""
        run = self._simulation.run
        first_event = len(run.transcript.events)
        try:
            self._run(prepare)
            if run.is_restart_due and restart.has_turns_left(self._spec, run.transcript.events[first_event:]):
                restart.shut_down(run)
        except BaseException as error:
            if not run.crashed or isinstance(error, KeyboardInterrupt):
                raise
        if not run.crashed or self._simulation.runner_exception:
            return None
        run.end_crashed_agent()
        self._simulation.gateway.close()
        self._process.inherited.close()
        self._patches.close()
        return restart.with_turns_left(self._spec, run.transcript.events[first_event:])

    def _run(self, prepare: Preparation | None) -> None:
        """Patches the agent's tools, loads its code, and runs it to its end."""
        simulation = self._simulation
        modules = FreshModules(self._location.folders, self._patches)
        sys.path += [folder for folder in self._location.last_folders if folder not in sys.path]
        tool_patches = ToolPatches(simulation, self._patches)
        modules.compile = tool_patches.compile
        run_warnings.watch_threads(simulation, self._patches)
        run_warnings.watch_tasks(simulation, self._patches)
        missing_awaits.watch(simulation.run, self._patches)
        if prepare:
            prepare(simulation, modules)
        modules.begin(self._location.module)
        self._patches.set(sys, "argv", [self._location.file or self._location.module, *self._spec.agent.argv])
        try:
            if self._spec.agent.main:
                self._run_program(self._spec.agent.main, modules)
            elif self._spec.agent.asgi:
                from harness.launch import asgi  # Only here, as it imports an HTTP library.

                module = entry.import_agent(self._location.file, self._location.module, "asgi", simulation)
                asgi.serve(module, self._spec, simulation)
            else:
                ask = entry.load(self._location.file, self._location.module, self._spec, simulation)
                if sessions := self._spec.sessions:
                    overlap.converse(simulation, {name: one.user_texts for name, one in sessions.items()}, ask)
                else:
                    turns.converse(simulation, self._spec.user_texts, ask, keep_going=self._spec.agent.keep_going)
        finally:
            self._process.run_exit_handlers()
            self.streams.flush()
            tool_patches.check_loaded()

    def _run_program(self, file: str, modules: FreshModules) -> None:
        """Runs a file as `__main__`, and waits for its threads as Python would."""
        entry.require_patches(self._spec, "a program cannot be given `tools`")
        try:
            code = modules.compile(file)
        except (notebook.BrokenNotebook, InvalidInput) as error:
            raise InvalidKey(str(error), "agent", "main") from None
        except (SyntaxError, ValueError) as error:
            raise InvalidKey(f"{file} is not valid Python: {error}", "agent", "main") from None
        program = ModuleType("__main__")
        vars(program).update(__file__=file, __package__=self._location.module.rpartition(".")[0] or None)
        self._patches.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
        sys.modules["__main__"] = program
        try:
            if file.endswith(notebook.SUFFIX):
                notebook_run.run(code, vars(program), self._simulation)
            else:
                with cancellable(self._simulation):
                    exec(code, vars(program))
        except EOFError as error:  # Also what `pickle` and `gzip` raise for a file that is cut short.
            is_about_input = str(error) in ("", "EOF when reading a line") or raised.describe(error, 0, ()).deliberate
            if not (self.streams.input_ran_out and is_about_input):
                raise
        except SystemExit as ending:
            # click and typer print "Aborted!" and exit with 1 when the input ends.
            is_about_input = _was_caused_by_eof(ending) or self.streams.end_of_errors.endswith("Aborted!")
            if ending.code not in (None, 0) and not (self.streams.input_ran_out and is_about_input):
                raise
        run = self._simulation.run
        thread_hooks.join_non_daemons(run.scheduler)
        self.streams.flush()
        run.transcript.is_one_shot = bool(self._spec.agent.argv) and not (self._spec.user or self.streams.input_ran_out)
        run.record(Returned(run.now, None))


def _was_caused_by_eof(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, EOFError) or _was_caused_by_eof(error.__context__))
