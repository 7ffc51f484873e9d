"""Removes a model's reasoning from its reply, so that reasoning is never taken for the answer."""

import re

_TAG_NAME = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad|analysis)"
"""Matches the name of a tag that holds reasoning, such as "think" or "seed:think"."""
_REASONING_START = re.compile(
    rf"(?i:<{_TAG_NAME}>|\[think\])|<\|channel\|>analysis|^\s*analysis(?![a-z :\n])"
)
"""Matches the start of reasoning: "<think>", "[THINK]", or the analysis channel of gpt-oss.

Some servers strip the markers from gpt-oss's channels, and leave "analysis...assistantfinal...".
"""
_REASONING_END = re.compile(
    rf"(?i:</{_TAG_NAME}>|\[/think\])|<\|channel\|>final[^\n]{{0,40}}?<\|message\|>|assistantfinal"
)
"""Matches the end of reasoning: "</think>", "[/THINK]", or the start of gpt-oss's final channel."""
_FINAL_ANSWER = re.compile(
    r"\bfinal (?:answer is\b|(?:answer|label|prediction|classification|decision|verdict|score)"
    r"[*_ ]*[:\n])",
    re.IGNORECASE,
)
"""Matches words that announce the final answer, such as "Final verdict:" or "final answer is"."""
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
"""Matches the end of a sentence or a line, such as the ". " of "Done. Next"."""


def without_reasoning(text: str) -> str:
    """Return the text after the last block of reasoning, or "" if a block was never closed."""
    answer = _REASONING_END.split(text)[-1]
    return "" if _REASONING_START.search(answer) else answer.strip()


def from_final_answer(text: str) -> str:
    """Return the text from the sentence with its last "Final answer:", or all of it if it has none.

    A final answer overrides everything that comes before it.
    """
    announcements = list(_FINAL_ANSWER.finditer(text))
    if not announcements:
        return text
    earlier_ends = _SENTENCE_END.finditer(text, 0, announcements[-1].start())
    return text[max((match.end() for match in earlier_ends), default=0) :]
