"""Follows a page of the manual as its reader would, and compares what it quotes with what happens.

A page is followed from top to bottom, in a folder that holds a copy of docs/examples. These fenced
blocks take part, and all others are ignored:

- An `output` block quotes what the nearest `bash` or `python` block above it prints, and causes
  that block to be run. A line of `...` stands for skipped lines. Several `output` blocks may quote
  one command, in order.
- A `bash` or `python` block after `<!-- run -->` is run although nothing is quoted.
- A block after the words "Save this as `NAME`" is written to that file.
- A block after `<!-- from: NAME -->` must be part of that file.

A command must exit with 0, unless `echo $?` follows it.
"""

import io
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from fairicl.cli.main import main

SKIPPED = "..."
_FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.S | re.M)
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d-\d\d-\d\d\.\d{6}|\d\d:\d\d:\d\d")


@dataclass
class Block:
    """A fenced block, with the prose before it and the place of its text in the page."""

    language: str
    text: str
    prose: str
    span: tuple[int, int]


def blocks_of(page: str) -> Iterator[Block]:
    end = 0
    for match in _FENCE.finditer(page):
        yield Block(match[1], match[2], page[end : match.start()], match.span(2))
        end = match.end()


def is_tutorial(page: str) -> bool:
    return "\n```output" in page or "<!-- run -->" in page


def follow(page: str) -> str:
    """Run a page's blocks in the working folder, and return the page with its quotes made true.

    The page comes back unchanged if its quotes are true already.
    """
    blocks = list(blocks_of(page))
    variables = {"__name__": "tutorial"}
    source, unquoted, corrections = None, None, []
    for block in blocks:
        if names := re.findall(r"Save\s+this\s+as\s+`([^`]+)`", block.prose):
            Path(names[-1]).parent.mkdir(parents=True, exist_ok=True)
            Path(names[-1]).write_text(block.text, "utf-8")
        elif match := re.search(r"<!-- from: (\S+) -->", block.prose):
            assert block.text in Path(match[1]).read_text("utf-8"), f"Not in {match[1]}: {block}"
        elif block.language in ("bash", "python"):
            source = block
            unquoted = _run(block, variables) if "<!-- run -->" in block.prose else None
        elif block.language == "output":
            assert source, f"No command comes before this output: {block.text}"
            if unquoted is None:
                unquoted = _run(source, variables)
            text, unquoted = _true_quote(block.text, unquoted)
            corrections.append((block.span, text))
    for (start, end), text in reversed(corrections):
        page = page[:start] + text + page[end:]
    return page


def _run(block: Block, variables: dict) -> list[str]:
    """Run a block, and return the lines that it printed."""
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        if block.language == "python":
            exec(compile(block.text, "tutorial", "exec"), variables)
        else:
            _run_commands(block.text, printed)
    return [line.rstrip() for line in printed.getvalue().splitlines()]


def _run_commands(script: str, printed: io.StringIO) -> None:
    """Run each line of a script. fairicl runs in this process, since that saves its imports."""
    lines = [line for line in script.replace("\\\n", " ").splitlines() if line.strip()]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    code = 0
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        if match := re.match(r"(?:python -m )?fairicl( .*|$)", line):
            code = main(shlex.split(match[1], comments=True))
        else:
            done = subprocess.run(
                ["bash", "-c", f"(exit {code}); {line}"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                env=os.environ | {"PATH": path},
            )
            printed.write(done.stdout)
            code = done.returncode
        assert code == 0 or "$?" in next_line, f"{line}\nexited {code}:\n{printed.getvalue()}"


def _true_quote(quote: str, printed: list[str]) -> tuple[str, list[str]]:
    """Return a quote with each passage as it was printed, and the lines after the last passage.

    An empty quote becomes all that was printed.
    """
    assert printed, f"The command printed nothing more, but the page quotes:\n{quote}"
    if not quote.strip():
        return "\n".join(printed).strip("\n") + "\n", []
    assert quote.replace(SKIPPED, "").strip(), "An output block must quote at least one line."
    lines = []
    for piece in re.split(rf"^({re.escape(SKIPPED)})\n", quote, flags=re.M):
        passage = piece.splitlines()
        if passage and passage != [SKIPPED]:
            start, end = _closest_lines(passage, printed)
            if _without_dates(passage) != _without_dates(printed[start:end]):
                passage = printed[start:end]
            printed = printed[end:]
        lines += passage
    return "".join(f"{line}\n" for line in lines), printed


def _closest_lines(passage: list[str], printed: list[str]) -> tuple[int, int]:
    """Return the start and end of the printed lines that equal a passage, or are most like it."""
    wanted, lines = _without_dates(passage), _without_dates(printed)
    for start in range(len(lines)):
        if lines[start : start + len(wanted)] == wanted:
            return start, start + len(wanted)
    matcher = SequenceMatcher(b=" ".join(wanted).split(), autojunk=False)

    def likeness(span: tuple[int, int]) -> tuple[float, int]:
        matcher.set_seq1(" ".join(lines[slice(*span)]).split())
        return matcher.ratio(), span[0] - span[1]

    spans = [
        (start, end)
        for start in range(len(lines))
        for end in range(start + 1, min(start + len(wanted) + 5, len(lines)) + 1)
    ]
    return max(spans, key=likeness, default=(0, 0))


def _without_dates(lines: list[str]) -> list[str]:
    return [_DATE_OR_TIME.sub("DATE", line).rstrip() for line in lines]
