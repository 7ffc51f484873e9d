import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fairicl.models.local.tree import LogitQuery, Walk, ancestry

prompts = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1, max_size=8)


def tagged(group):
    return [(tokens, LogitQuery(tokens, (0, 1))) for tokens in group]


@given(st.lists(prompts, min_size=1, max_size=3), st.integers(1, 12))
def test_each_prompt_sees_exactly_its_own_tokens(groups, size):
    walk, path, seen = Walk(size), [], []
    for group in groups:
        for step in walk.passes(tagged(group)):
            assert len(step.tokens) <= size
            columns = np.array(path[: step.depths[0]] + step.tokens)
            visible = ancestry(np.array(step.depths))
            for read in step.reads:
                assert columns[visible[read.index]].tolist() == read.tag
                seen.append(read.tag)
            path = columns[visible[-1]].tolist()
    assert sorted(seen) == sorted(tokens for group in groups for tokens in group)


@given(prompts, st.integers(1, 12))
def test_each_distinct_token_is_computed_once(group, size):
    group = [list(tokens) for tokens in set(map(tuple, group))]
    nodes = {tuple(tokens[: end + 1]) for tokens in group for end in range(len(tokens))}
    assert sum(len(step.tokens) for step in Walk(size).passes(tagged(group))) == len(nodes)
