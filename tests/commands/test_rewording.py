"""The keys that reword a prompt reach the model, a saved classifier and a LangChain chain."""

import pandas as pd

import fairicl as package
from fairicl.reporting.run_folder import read_run

REWORDED = ["prompt.row=sentences", "prompt.label_order=reversed", "prompt.example_order=shuffled"]


def test_the_examples_order_is_all_that_it_changes(fairicl, gpt4, loans):
    orders = "prompt.example_order=original,reversed,shuffled"
    ran = fairicl("--multirun", *gpt4, *loans, "shots=6", "split.test_size=8", orders)
    original, reverse, shuffled = (
        [
            turn
            for turn in read_run(ran.folder / job).info.example_prompt[1:-1]
            if turn.role == "user"
        ]
        for job in "012"
    )
    assert reverse == original[::-1]
    assert sorted(shuffled) == sorted(original)
    assert shuffled not in (original, reverse)


def test_a_saved_classifier_sends_the_reworded_prompts(fairicl, command, gpt4, loans):
    ran = fairicl(*gpt4, *loans, "split.test_size=8", *REWORDED)
    tested = ran.predictions()["row_id"].astype(int)
    pd.read_csv("loans.csv").iloc[tested].to_csv("new.csv", index=False)
    # Offline, any request that differs from the run's by a byte has no answer.
    assert command("predict", ran.folder, "new.csv", "--out", "out.csv", "--offline").code == 0


def test_a_chain_sends_the_reworded_prompt(fairicl, gpt4, loans):
    settings = [*gpt4, *loans, "split.test_size=8", *REWORDED]
    ran = fairicl(*settings)
    row = pd.read_csv("loans.csv").iloc[int(ran.predictions()["row_id"][0])].to_dict()
    inputs, template, *_ = package.chain(settings).steps
    sent = [message.content for message in (inputs | template).invoke(row).to_messages()]
    assert sent == [message.content for message in read_run(ran.folder).info.example_prompt]
