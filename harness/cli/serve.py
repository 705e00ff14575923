"""`harness serve`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import output
from harness.cli.run import Mode


def serve(
    scenario: Annotated[Path, typer.Argument(help="It needs no `user` or `agent`.", show_default=False)],
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default a free one.", show_default=False)] = 0,
    mode: Annotated[Mode | None, typer.Option(help="By default the script, else the cassette.")] = None,
    variant: Annotated[str | None, typer.Option(help="Which combination of the scenario's matrix.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Write the snapshot if it is new or has changed.")] = False,
) -> None:
    """Serve a scenario on loopback, for an agent in any language. Ctrl-C or SIGTERM gives the verdict."""
    from harness import server

    chosen = server.load(scenario, variant)

    def wait(url: str, variables: dict[str, str]) -> None:
        endings = (signal.SIGINT, signal.SIGTERM)
        with suppress(KeyboardInterrupt):
            for number in endings:  # A shell starts a background job with SIGINT ignored.
                signal.signal(number, signal.default_int_handler)
            exports = [f"  export {name}={value}" for name, value in variables.items()]
            output.say("\n".join([f"Serving {chosen.title} at {url}", *exports, "Press Ctrl-C for the verdict."]))
            while True:
                time.sleep(0.2)  # A signal that lands on another thread does not wake this one.
        for number in endings:  # A wrapper may pass on the Ctrl-C that we have already had.
            signal.signal(number, signal.SIG_IGN)

    result = server.serve(chosen, wait, port=port, mode=mode and mode.value, update=update)
    output.say()
    output.labelled(*(("PASS", "green") if result.passed else ("FAIL", "red")), chosen.title)
    for text in [*result.failures, *result.notes]:
        output.details(text)
    raise typer.Exit(output.HELD if result.passed else output.FAILED)
