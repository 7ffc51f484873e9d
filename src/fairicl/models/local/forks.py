"""Labels, as tokens, make a tree. The model is asked only where that tree forks."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairicl.models.local.tree import LogitQuery, shared_length


class Fork(NamedTuple):
    query: LogitQuery
    branches: dict[int, int]
    """For each label that comes this way, by position: which of the candidates it takes."""


def find_forks(answers: dict[int, list[int]]) -> Iterator[Fork]:
    """From the root down. Each answer has the prompt before it, and none starts another."""
    first, *others = answers.values()
    if not others:
        return
    depth = min(shared_length(first, other) for other in others)
    candidates = tuple(dict.fromkeys(tokens[depth] for tokens in answers.values()))
    branches = {label: candidates.index(tokens[depth]) for label, tokens in answers.items()}
    yield Fork(LogitQuery(first[:depth], candidates), branches)
    for branch in range(len(candidates)):
        yield from find_forks({at: answers[at] for at in answers if branches[at] == branch})


def label_logits(forks: Sequence[Fork], logits: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """Their softmax is the product of each label's shares at the forks on its way."""
    totals = [logits[0][branch] for branch in forks[0].branches.values()]
    for fork, found in zip(forks[1:], logits[1:], strict=True):
        top = max(found)
        whole = top + math.log(sum(math.exp(logit - top) for logit in found))
        for label, branch in fork.branches.items():
            totals[label] += found[branch] - whole
    return tuple(totals)
