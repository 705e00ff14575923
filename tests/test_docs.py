"""Runs the manual.

A block marked `file=NAME` is saved under that name. In one marked `console tested`, each command runs, and the lines
below it must appear in its output, in order. Every page starts in a folder that has only `my_agent.py`. A block
marked `console tested clone` runs in a copy of this repository's scenarios and cassettes. `tests/manual/` runs
every other command.
"""

import re
import shutil
from pathlib import Path

import pytest

import harness
from harness.scenario import document
from tests.manual.commands import PAGES, ROOT
from tests.manual.shell import output_of

BLOCK = re.compile(r"^```(\w*) ?([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def pages_with(text):
    return pytest.mark.parametrize("page", [page for page in PAGES if text in read(page)], ids=lambda page: page.stem)


def read(page):
    return page.read_text(encoding="utf-8")


@pages_with("```console tested")
def test_the_examples_do_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    shutil.copy(ROOT / "examples" / "tutorial_agent.py", "my_agent.py")
    for _, mark, text in BLOCK.findall(read(page)):
        if mark.startswith("file="):
            path = Path(mark.removeprefix("file="))
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        if mark == "tested clone":
            for folder in ("cassettes", "scenarios"):
                shutil.copytree(ROOT / folder, folder, dirs_exist_ok=True)
        for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if mark.startswith("tested") else ():
            command, *shown = example.splitlines()
            output = output_of(command)
            lines = iter(output.splitlines())
            missing = [line for line in shown if line != "..." and line not in lines]
            assert not missing, f"{command} printed:\n{output}"


def test_the_list_of_limits_links_to_those_of_each_page():
    pages = [page.name for page in PAGES if page.parent.name == "docs" and "\n## Limits\n" in read(page)]
    assert [name for name in pages if f"({name}#limits)" not in read(ROOT / "docs" / "limits.md")] == []


def test_the_table_of_packages_has_every_package():
    packages = [path.parent.name for path in (ROOT / "harness").glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/`" not in read(ROOT / "docs" / "architecture.md")] == []


@pages_with("```yaml\n")
def test_the_fragments_of_scenarios_are_valid(page, tmp_path):
    for text in (text for language, mark, text in BLOCK.findall(read(page)) if (language, mark) == ("yaml", "")):
        (tmp_path / "fragment.yaml").write_text(text, encoding="utf-8")
        keys = document.read(tmp_path / "fragment.yaml").data
        is_patched = any("patch" in (tool or {}) for tool in keys.get("tools", {}).values())
        rest = {"user": "Hello"} | ({"agent": {"entry": "my_agent.py:run"}} if is_patched else {})
        if "sessions" in keys:
            del rest["user"]
        path = tmp_path / "whole.yaml"
        path.write_text("".join(f"{key}: {value}\n" for key, value in rest.items() if key not in keys) + text, "utf-8")
        assert harness.load(path).variants


@pages_with("](")
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page))):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", read(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in read(PAGES[0])] == []
