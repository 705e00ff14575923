import subprocess
import sys

import pytest

FORKS = """
import os, sys, threading
from harness.scheduler import ticker

ticker.start(lambda: None)
ticker.stop()
if os.fork() == 0:
    ticked = threading.Event()
    ticker.start(ticked.set)
    os._exit(0 if ticked.wait(30) else 1)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It forks.")
def test_a_process_that_is_forked_just_after_a_run_gets_its_own_thread():
    assert subprocess.run([sys.executable, "-c", FORKS], check=False).returncode == 0
