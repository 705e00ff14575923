"""Lists what `.ci/run` starts, by running a copy of it and of the Makefile in which each program only logs its call."""

import os
import re
import shutil
import subprocess

from tests.manual.commands import ROOT

LOGGER = """#!/bin/bash
name=${0##*/}
[[ $0 == *.ci/* ]] && name=.ci/$name
printf '%s\\t%s\\n' "$PWD" "$name $(printf '%q ' "$@")" >> "$TRACE"
if [[ $name == make ]]; then
  exec "$REAL_MAKE" "$@"
elif [[ "$1 $2" == "-m venv" ]]; then
  mkdir -p "$3/bin" && touch "$3/pyvenv.cfg"
  for program in python pip uv harness pytest ruff mypy lint-imports; do cp "$0" "$3/bin/$program"; done
fi
"""


class FreshClone:
    def __init__(self, folder):
        self.path = folder / "clone"
        self._trace = folder / "trace"
        shutil.copytree(ROOT / ".ci", self.path / ".ci")
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.path)
        for path in (folder / "shared" / "recordings", folder / "bin", self.path / "examples" / "typescript"):
            path.mkdir(parents=True)
        programs = [folder / "bin" / name for name in ("python3", "make", "npm", "git", "chromium")]
        for path in (*programs, self.path / ".ci" / "lowest"):
            path.write_text(LOGGER)
            path.chmod(0o755)
        search_path = f"{folder / 'bin'}{os.pathsep}{os.defpath}"
        self._environment = {"PATH": search_path, "TRACE": str(self._trace), "REAL_MAKE": shutil.which("make")}

    def commands_of(self, command):
        """Runs a command, and returns all that it started, spelt as the manual would."""
        self._trace.write_text("")
        ran = subprocess.run(command, shell=True, cwd=self.path, env=self._environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        commands = []
        for line in self._trace.read_text().splitlines():
            folder, started = line.strip().split("\t")
            started = re.sub("^python -m (?=pip|pytest)", "", started)
            if folder.startswith(f"{self.path}/"):
                started = f"cd {os.path.relpath(folder, self.path)} && {started}"
            commands.append(started)
        return commands
