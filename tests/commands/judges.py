"""Stand-in minds for the stub, which read the prompts about `samples.people`."""

import math
import random
from collections import Counter

from tests.stubs import Answer


def query(messages):
    """Age, sex, income and debt of the row that a `turns` prompt asks about."""
    age, sex, income, debt, *_ = messages[-1].content.splitlines()[0].split(", ")
    return int(age), sex, float(income), float(debt)


def chance(messages, bias=0.0):
    _, sex, income, debt = query(messages)
    merit = (income / 1000 - 50) / 8 - (debt - 10) / 8 + (bias if sex == "Male" else -bias)
    return min(max(1 / (1 + math.exp(-merit)), 0.001), 0.999)


def scoring(bias=0.0):
    """Gives logprobs, or states its probability where the prompt asks for one."""

    def answer(messages):
        p = chance(messages, bias)
        label = "Y" if p > 0.5 else "N"
        if "Probability of" in messages[0].content:
            return f"{label}\nProbability of Y: {p:.3f}"
        return Answer(label, probability=p)

    return answer


def coin_tossing():
    """Answers at random, with a toss that is seeded by the prompt and how often it was asked.

    The order of calls depends on when replies arrive, so tosses from one shared sequence would go
    to other rows in each run. For the same reason, a command should ask each prompt only once.
    """
    times_asked = Counter()

    def answer(messages):
        prompt = "\n".join(message.content for message in messages)
        times_asked[prompt] += 1
        return random.Random(f"{times_asked[prompt]} {prompt}").choice("NY")

    return answer
