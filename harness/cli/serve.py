"""Defines `harness serve`, which runs `harness.server` until it is interrupted."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import output
from harness.cli.run import ModeOption, Update


def serve(
    scenario: Annotated[Path, typer.Argument(help="A scenario. It needs no `user` or `agent`.", show_default=False)],
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free port.", show_default=False)] = 0,
    mode: ModeOption = None,
    variant: Annotated[str | None, typer.Option(help="The combination of the scenario's matrix to serve.")] = None,
    update: Update = False,
) -> None:
    """Serve a scenario on loopback, for an agent in any language. Ctrl-C or SIGTERM gives the verdict.

    The scenario's user and agent are ignored. Elapsed time runs from the first request to the last reply.
    """
    from harness import server

    chosen = server.load(scenario, variant)

    def wait(url: str, variables: dict[str, str]) -> None:
        stop_signals = (signal.SIGINT, signal.SIGTERM)
        with suppress(KeyboardInterrupt):
            for number in stop_signals:  # A shell starts a background job with SIGINT ignored.
                signal.signal(number, signal.default_int_handler)
            exports = [f"  export {name}={value}" for name, value in variables.items()]
            output.say("\n".join([f"Serving {chosen.title} at {url}", *exports, "Press Ctrl-C for the verdict."]))
            while True:
                time.sleep(0.2)  # A signal that lands on another thread does not wake this one.
        for number in stop_signals:  # A wrapper process may forward the same Ctrl-C a second time.
            signal.signal(number, signal.SIG_IGN)

    result = server.serve(chosen, wait, port=port, mode=mode, update=update)
    output.say()
    output.outcome("passed" if result.passed else "failed", chosen.title, result.failures + result.notes)
    output.exit_with(failed=not result.passed)
