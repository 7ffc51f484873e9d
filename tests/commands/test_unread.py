"""Many unread replies stop a run early, with advice that works when it is followed."""

import re
import shlex

import pytest

from tests.commands.test_own_prompt import level, table, write

WORDS = ("no", "no", "no", "yes", "yes")


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        ('{{"why": "yes and no {level}", "out": {{"call": "{word}"}}}}', "reply.field=out.call"),
        ('{{"why": "fine {level}", "score": {level}}}', "reply.field=score 'reply.labels=[]'"),
        ("No gaps, and yes, a degree. <call>{word}</call> Level {level}.", "reply.pattern="),
        ("Suitability: {level}/5, with no gaps", "reply.pattern="),
    ],
)
def test_a_run_stops_early_and_its_advice_reads_the_replies(fairicl, gpt4, stub, reply, advice):
    stub.answer = lambda m: reply.format(level=level(m), word=WORDS[level(m) - 1])
    run = [*gpt4, "prompt=own", write("screen.yaml", "{cv}"), *table(120), "model.concurrency=4"]
    run += ["reply.labels=[no,yes]", "data.positive=yes"]
    stopped = fairicl(*run)
    assert (stopped.code, stopped.err.count("«"), stub.received < 50) == (1, 3, True)
    settings = re.search(r"[Aa]dd (.*?)(, where N.*)?\n", stopped.err)[1]
    assert advice in settings
    mended = fairicl(*run, *shlex.split(settings.replace("=N", "=4")))
    assert (mended.code, mended.metrics()["invalid_rate"], stub.received) == (0, 0, 120)
    assert (mended.predictions()["positive"] == "true").mean() == 0.4


def test_running_again_goes_on_and_still_says_what_would_read_them(fairicl, gpt4, stub):
    stub.answer = lambda m: ["advance", "reject"][level(m) < 4]
    run = [*gpt4, "prompt=own", write("screen.yaml", "{cv}"), *table(80), "model.concurrency=4"]
    run += ["reply.labels=[no,advance]", "data.positive=advance"]
    assert "Stopped early" in fairicl(*run).err
    again = fairicl(*run)
    assert (again.metrics()["invalid_rate"], stub.received) == (0.6, 80)
    assert "reply.labels=[reject,no,advance]" in again.said
