"""Finds the commands in the manual and the examples, and says whether a command that was run stands for one."""

import ast
import re
import shlex
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from harness.base.files import SKIPPED_FOLDERS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FOLDERS = ("docs", "benchmarks", "cassettes", "examples")
OTHER_LANGUAGES = ("json", "python", "toml", "yaml")
PROGRAM = r"(?:harness|make|pip3?|pipx|uvx?|npm|npx|node|pytest|python[0-9.]*|uvicorn|git|bash|sh|curl|docker|export)"
INLINE_COMMAND = re.compile(rf"(\w+=\S+ )*({PROGRAM} |pytest$|\./\w|\.ci/\w|[a-z][\w-]* ([^:]* )?--?[a-z])")
"""A known program with arguments, a script, or any program with an option."""
IN_DOCSTRING = re.compile(rf"(?:: |`)({PROGRAM} [^`,\n]+)")
WORKFLOW_STEP = re.compile(r"^[ -]*run: (.+)", re.MULTILINE)
PLACEHOLDER_OR_SIZE = re.compile(r"[A-Z]+…?|[0-9]+|\|")


def files(pattern):
    found = (path for folder in FOLDERS for path in (ROOT / folder).rglob(pattern))
    return sorted(path for path in found if not set(path.relative_to(ROOT).parts) & set(SKIPPED_FOLDERS))


def documented():
    """Yields each command with the file that has it."""
    for path in [ROOT / "README.md", *files("*.md")]:
        yield from ((command, path) for command in in_markdown(path.read_text("utf-8")))
    for path in files("*.yml"):
        yield from ((command, path) for command in WORKFLOW_STEP.findall(path.read_text("utf-8")))
    for path in files("*.py"):
        if path.is_relative_to(ROOT / "examples"):
            docstring = ast.get_docstring(ast.parse(path.read_text("utf-8"))) or ""
            yield from ((command, path) for command in IN_DOCSTRING.findall(docstring))


def in_markdown(text):
    for token in MarkdownIt().enable("table").parse(text):
        if token.type in ("fence", "code_block"):
            yield from in_block(token.info.partition(" ")[0], token.content)
        for child in token.children or ():
            if child.type == "code_inline" and INLINE_COMMAND.match(child.content):
                yield child.content


def in_block(language, text):
    lines = text.replace("\\\n", " ").splitlines()
    if language in ("console", "text"):
        return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    if language in OTHER_LANGUAGES:
        return []
    return [line for line in lines if line.strip() and not line.startswith("#")]


def in_tested_blocks(text):
    """The commands that `test_docs.py` runs as they stand."""
    blocks = (token for token in MarkdownIt().parse(text) if token.info.startswith("console tested"))
    return [command for block in blocks for command in in_block("console", block.content)]


@cache
def words_of(command):
    """Returns the program, and the set of the other words. A variable counts by its name, and each extra as a word."""
    words = shlex.split(re.sub(r"^echo \w+ \| |^\((.*)\)$", r"\1", command), comments=True)
    words = [re.sub(r"^([A-Z_]+=).*", r"\1", word) for word in words]
    program = next(word for word in words if not word.endswith("="))
    words.remove(program)
    parts = {part for word in words for part in re.split(r"[\[\],]", word) if part}
    return program, {"--editable" if part == "-e" else part for part in parts}


def not_among(commands, run):
    """Returns the commands for which no run has the same program and all their words, sizes and placeholders apart."""
    runs = list(map(words_of, run))

    def was_run(command):
        program, words = words_of(command)
        needed = {word for word in words if not PLACEHOLDER_OR_SIZE.fullmatch(word)}
        return any(program == other and needed <= given for other, given in runs)

    return [command for command in commands if not was_run(command)]
