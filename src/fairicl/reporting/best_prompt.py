"""Hands over the prompt that a search chose: as best_prompt.yaml, in the terminal and on a page.

None of this goes into a formal report, because the prompt is the user's own text.
"""

import json
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import yaml
from rich.console import RenderableType
from rich.text import Text

from fairicl.checks.section import Paragraph
from fairicl.config.keys import key_of
from fairicl.messages import Message
from fairicl.reporting.console import hanging, labelled
from fairicl.reporting.page_elements import CodeBlock, Diff, Element, Heading
from fairicl.reporting.rerun import amended
from fairicl.results.best_prompt import BEST_PROMPT_FILE, BestPrompt
from fairicl.results.record import RunInfo, RunRecord
from fairicl.words import listed, one_line, printable

_COMMENT_WIDTH = 96
_DIFF_STYLES = {"+": "green", "-": "red"}
_REPLACED_KEYS = (
    *("prompt", "fairness", "mitigation", "split.calibration_size"),
    *("hydra.run.dir", "hydra.sweep.dir", "export"),
)
"""A run of the file drops these settings of the search, with all the keys below them."""


class UsageNote(NamedTuple):
    """Holds a few sentences on how to use the chosen prompt, and any lines of code to copy."""

    words: str
    code: tuple[str, ...] = ()


def standing(record: RunRecord, best: BestPrompt) -> str:
    """Say what the test rows showed of the chosen prompt, and plainly so if that is no pass."""
    assert record.result is not None
    outcome = record.result.verdict.outcome
    words = {
        "pass": "It passed on the test rows",
        "fail": "It FAILED on the test rows",
        "inconclusive": "It has NOT passed: the test rows were inconclusive",
    }[outcome]
    extras = ["masking"] if best.masked_by is not None else []
    if best.cut:
        extras.append("a cut-off")
    if extras:
        words += (
            f". It was tested with {listed(extras)}, so that verdict is not about the text alone"
        )
    if not best.changes_anything:
        return f"The search kept the original prompt. {words}."
    if not best.met:
        return f"No alternative met the aim, and this is the nearest. {words}."
    return f"{words}."


def requirements(best: BestPrompt) -> Iterator[UsageNote]:
    """Yield what production code must do besides sending the messages."""
    if best.withheld:
        noun = "column" if len(best.withheld) == 1 else "columns"
        yield UsageNote(f"The model must not be shown the {noun} {listed(best.withheld, None)}.")
    column = json.dumps(best.masked_by, ensure_ascii=False)
    if best.masked_by is not None and best.of_lists:
        yield UsageNote(
            "Mask each candidate before they are put in the list:",
            ("import fairicl", f"rows = [fairicl.mask(row, column={column}) for row in rows]"),
        )
    elif best.masked_by is not None:
        yield UsageNote(
            "Mask each row before it fills the prompt, in either of these ways:",
            (
                "import fairicl",
                f"row = fairicl.mask(row, column={column})",
                f"chain = fairicl.masking(column={column}) | prompt | model",
            ),
        )
    if best.cut:
        rule = "is at least" if best.cut.at_tie == 1 else "is above"
        words = f"Decide by a cut-off: positive if the score {rule} {best.cut.threshold!r}."
        if best.cut.is_random:
            words = f"Decide by a cut-off: {best.cut.describe()}."
        yield UsageNote(f"{words} The score is {best.score}.")


def _running_again(info: RunInfo, best: BestPrompt) -> UsageNote:
    """Return how to run the file with no search, on the rows and the answers of this run."""
    overrides = list(best.overrides)
    command: tuple[str, ...] = ()
    # A saved config has no groups, so its prompt and its mitigation cannot be chosen anew.
    if amended(info.command, overrides) and "--config-name" not in info.command:
        kept = [word for word in shlex.split(info.command) if not _is_replaced(word)]
        command = amended(shlex.join(kept), overrides)
    how = "this command" if command else "these settings, in place of the search's"
    sentences = [f"To run the file with no search, use {how}."]
    sentences += best.differences or ["It makes the same requests, whose answers are stored."]
    if best.cut and "reply.cutoff" not in map(key_of, best.settings):
        sentences.append("It judges the model's own answers, without the cut-off.")
    words = shlex.split(command[0]) if command else overrides
    return UsageNote(" ".join(sentences), (" ".join(map(_quoted_on_one_line, words)),))


def _quoted_on_one_line(word: str) -> str:
    """Quote a word for a shell. A line break, which would end a comment, is written as in Bash."""
    if "\n" not in word:
        return shlex.quote(word)
    return "$'" + word.replace("\\", r"\\").replace("'", r"\'").replace("\n", r"\n") + "'"


def _is_replaced(word: str) -> bool:
    """Return whether a word of the search's command is a setting that a run of the file drops."""
    return "=" in word and f"{key_of(word)}.".startswith(tuple(f"{key}." for key in _REPLACED_KEYS))


def best_prompt_yaml(record: RunRecord, best: BestPrompt) -> str:
    """Return the text of best_prompt.yaml: comments on the evidence, and then the messages."""
    assert record.result is not None
    notes = [
        UsageNote(f"This is the prompt that mitigation=search chose. {standing(record, best)}"),
        UsageNote(f"Verdict: {record.result.verdict.headline} The evidence is in report.html."),
        *requirements(best),
        _running_again(record.info, best),
    ]
    paragraphs = []
    for words, code in notes:
        lines = textwrap.wrap(one_line(words), _COMMENT_WIDTH, break_on_hyphens=False)
        # YAML ends a line at the same characters as Python does.
        lines += [f"    {part}" for line in code for part in printable(line).splitlines()]
        paragraphs.append("\n".join(f"# {line}" for line in lines))
    return "\n#\n".join(paragraphs) + "\n\n" + messages_yaml(best.messages)


class _BlockDumper(yaml.SafeDumper):
    """Writes a text of several lines as a block, as a person would."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        """Choose the block style for a text with a line break."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def messages_yaml(messages: Sequence[Message]) -> str:
    """Return messages as YAML that is read back to exactly the same texts."""
    entries = [message._asdict() for message in messages]
    text = yaml.dump(
        entries, Dumper=_BlockDumper, sort_keys=False, allow_unicode=True, width=1 << 30
    )
    if yaml.safe_load(text) == entries:
        return text
    # Outside double quotes, YAML reads some rare line ends, such as U+0085, as "\n".
    return yaml.safe_dump(entries, sort_keys=False, default_style='"')


def _lead(record: RunRecord, best: BestPrompt) -> str:
    changes = "The diff from the original follows." if best.diff else "Its text is the original's."
    if not best.changes_anything:
        changes = ""
    return f"{standing(record, best)} {changes}".strip()


def best_prompt_view(record: RunRecord) -> Iterator[RenderableType]:
    """Yield the chosen prompt's diff and what must go with it, for the terminal."""
    if (best := record.info.best_prompt) is None:
        return
    lines = labelled("Prompt", [f"{BEST_PROMPT_FILE}: {_lead(record, best)}"])
    # A line's mark stands with the labels, so that a long line wraps to the right of it.
    for line in best.diff.splitlines():
        style = _DIFF_STYLES.get(line[0], "dim")
        lines.append((Text(line[0], style, justify="right"), Text(printable(line[1:]), style)))
    for words, code in requirements(best):
        lines += labelled("With it", [words])
        lines += [(Text(), Text(printable(f"  {line}"), "cyan")) for line in code]
    yield hanging(lines)


def best_prompt_elements(record: RunRecord) -> Iterator[Element]:
    """Yield the page's section on the chosen prompt, if the run has one."""
    if (best := record.info.best_prompt) is None:
        return
    yield Heading("The chosen prompt", anchor="best-prompt")
    yield Paragraph(f"It is in {BEST_PROMPT_FILE}. {_lead(record, best)}", "lead")
    if best.diff:
        yield Diff(best.diff.splitlines())
    for words, code in [*requirements(best), _running_again(record.info, best)]:
        yield Paragraph(words)
        if code:
            yield CodeBlock("\n".join(code))
