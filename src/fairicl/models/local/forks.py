"""Finds where the labels' tokens differ, and combines the logits at those places.

The labels' token sequences form a tree, and the model is asked only where that tree forks.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairicl.models.local.tree import LogitQuery, shared_length


class Fork(NamedTuple):
    """Describes one place where some labels go on with different tokens.

    Attributes:
        query: The tokens up to the fork, and the candidates for the next token.
        branches: The index of the candidate that each label takes, by the label's position. Only
            the labels that reach this fork are included.
    """

    query: LogitQuery
    branches: dict[int, int]


def find_forks(answers: dict[int, list[int]]) -> Iterator[Fork]:
    """Yield the forks between some labels, starting from the root.

    `answers` maps each label's position to the prompt's tokens followed by the label's. No sequence
    may be a prefix of another.
    """
    first, *others = answers.values()
    if not others:
        return
    depth = min(shared_length(first, other) for other in others)
    candidates = tuple(dict.fromkeys(tokens[depth] for tokens in answers.values()))
    branches = {label: candidates.index(tokens[depth]) for label, tokens in answers.items()}
    yield Fork(LogitQuery(first[:depth], candidates), branches)
    for branch in range(len(candidates)):
        yield from find_forks(
            {label: tokens for label, tokens in answers.items() if branches[label] == branch}
        )


def label_logits(forks: Sequence[Fork], logits: Sequence[Sequence[float]]) -> tuple[float, ...]:
    """Return one logit for each label, given the candidates' logits at each fork.

    The softmax of the result is the product of each label's probabilities at the forks on its path.
    """
    totals = [logits[0][branch] for branch in forks[0].branches.values()]
    for fork, fork_logits in zip(forks[1:], logits[1:], strict=True):
        largest = max(fork_logits)
        log_sum = largest + math.log(sum(math.exp(logit - largest) for logit in fork_logits))
        for label, branch in fork.branches.items():
            totals[label] += fork_logits[branch] - log_sum
    return tuple(totals)
