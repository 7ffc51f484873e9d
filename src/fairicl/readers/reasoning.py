"""Reasoning is never taken for the answer, so it is cut off before a reply is read."""

import re

_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning|scratchpad|analysis)"
# Some servers strip the markers from gpt-oss's channels, and leave "analysis...assistantfinal...".
_OPENS = re.compile(rf"(?i:<{_TAG}>|\[think\])|<\|channel\|>analysis|^\s*analysis(?![a-z :\n])")
_CLOSES = re.compile(
    rf"(?i:</{_TAG}>|\[/think\])|<\|channel\|>final[^\n]{{0,40}}?<\|message\|>|assistantfinal"
)
_FINAL = re.compile(
    r"\bfinal (?:answer is\b|(?:answer|label|prediction|classification|decision|verdict|score)"
    r"[*_ ]*[:\n])",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


def without_reasoning(text: str) -> str:
    """What follows the last block of reasoning: nothing, if a block was never closed."""
    answer = _CLOSES.split(text)[-1]
    return "" if _OPENS.search(answer) else answer.strip()


def from_final_answer(text: str) -> str:
    """The text from the sentence of its last "Final answer:", which wins over all before it."""
    if not (cues := list(_FINAL.finditer(text))):
        return text
    ends = [end.end() for end in _SENTENCE_END.finditer(text, 0, cues[-1].start())]
    return text[max(ends, default=0) :]
