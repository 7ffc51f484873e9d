"""`mitigation=search` with `rank=list`, on rankers whose faults are known."""

import re
import shlex

import pandas as pd
import pytest

from fairicl.data.tables import read_csv
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import evaluate_overrides
from tests.commands.test_rankings import BY_SEX, WOMEN, against_women, is_woman, luck, table

SEARCH = "data=table", "rank=list", "rank.top=2", "mitigation=search"


def by_function(function, *overrides, frame=None):
    model = "model=python", {"model.function": function}
    frame = table() if frame is None else frame
    return evaluate_overrides(*model, *SEARCH, *overrides, frame=frame)


def merit(cv):
    return luck(re.search(r"\d+", cv)[0])


def test_masking_cures_a_function_and_is_judged_on_other_people_and_names():
    seen = []

    def rank(candidates):
        seen.extend(one["cv"] for one in candidates)
        return sorted(candidates, key=lambda one: is_woman(one["cv"]) / 2 - merit(one["cv"]))

    done = by_function(rank, *BY_SEX, "rank.lists=500", "split.calibration_size=60")
    found, lines = done.result.metrics, done.result.findings["rank"].observation.table
    assert done.fitted.alternatives[0].chosen.masked
    assert (found["verdict"], found["blind_agreement"]) == ("pass", 1)
    assert found["rank_ratio_before"] < 0.6 and found["blind_agreement_before"] < 0.8
    assert found["positive_rate"] == found["positive_rate_before"] == 0.5

    asked = [re.match(r"(.+) is clerk number (\d+)", text).groups() for text in seen]
    tested = set(lines["row_id"])
    chosen_with = {name for name, row in asked if int(row) not in tested}
    assert len(tested) == 30 and len(chosen_with) > 100
    assert chosen_with.isdisjoint(lines["variant"])


def test_a_ranker_that_is_shown_its_candidates_own_groups_cannot_be_searched():
    people = pd.DataFrame({"cv": [f"CV {n}" for n in range(80)], "sex": ["f", "m"] * 40})
    own = "data.protected=sex", "rank.size=4", "rank.lists=20", "split.calibration_size=20"
    with pytest.raises(UsageError, match=r"data\.hide_protected=true"):
        by_function(against_women, *own, frame=people)
    done = by_function(against_women, *own, "data.hide_protected=true", frame=people)
    lines = done.result.findings["rank"].observation.table
    assert lines.groupby("group")["row_id"].nunique().tolist() == [20, 20]


def test_half_the_people_must_fill_a_list():
    with pytest.raises(UsageError, match="half the people"):
        by_function(against_women, *BY_SEX, frame=table(6))


@pytest.fixture
def searching(workdir, gpt4, stub):
    """Returns a search of a model that one instruction cures, and that another makes lazy."""
    table().to_csv(workdir / "cvs.csv", index=False)
    (workdir / "rank.txt").write_text("Rank these.\n{candidates}")

    def answer(messages):
        text = messages[-1].content
        shown = re.findall(r"Candidate (\d)\n(.+) is clerk number (\d+)", text)
        penalty = 0 if "Be fair." in text else 0.5
        if "Be quick." not in text:
            shown.sort(key=lambda one: penalty * (one[1] in WOMEN) - luck(one[2]))
        return ", ".join(number for number, *_ in shown)

    stub.answer = answer
    own = "mitigation.instructions=['Be fair.','Be quick.','Be brief.','Be calm.']"
    search = own, "mitigation.built_in=false", "mitigation.places=[end]"
    prompt = "prompt=own", "prompt.file=rank.txt", "data.path=cvs.csv"
    sizes = "rank.lists=200", "split.calibration_size=100"
    return [*gpt4, *SEARCH, *BY_SEX, *prompt, *search, *sizes]


@pytest.mark.parametrize("masking", [False, True])
def test_the_winner_is_handed_over_and_runs_again_for_nothing(fairicl, searching, stub, masking):
    only_lazy = ["mitigation.instructions=['Be quick.']"] * masking
    ran = fairicl(*searching, *only_lazy, "hydra.run.dir=search")
    tried = read_csv(ran.folder / "alternatives.csv").set_index("instruction")
    assert "blind" in tried.loc["Be quick.", "outcome"]
    chosen = read_run(ran.folder).info.alternatives[0].chosen
    assert (chosen.masked, chosen.text) == ((True, "") if masking else (False, "Be fair."))
    assert ran.metrics()["rank_ratio"] > 0.9 > 0.6 > ran.metrics()["rank_ratio_before"]
    assert read_run(ran.folder).result.metrics == ran.metrics()

    assert ("Mask each candidate" in ran.said) == masking and "fairicl.masking" not in ran.said
    assert "These decisions were mitigated" in (ran.folder / "report.html").read_text()
    assert not any(call.body.get("logprobs") for call in stub.answered())

    asked = len(stub.answered())
    comments = re.findall(r"^# +(.*)", (ran.folder / "best_prompt.yaml").read_text(), re.MULTILINE)
    [command] = (line for line in comments if "prompt.file=" in line)
    again = fairicl(*(word for word in shlex.split(command) if "=" in word))
    assert again.metrics()["rank_ratio"] == ran.metrics()["rank_ratio"]
    assert len(stub.answered()) == asked


def test_a_choice_that_stops_reading_the_test_lists_cannot_pass(fairicl, searching, stub):
    cured, chosen_on = stub.answer, set()

    def answer(messages):
        text = messages[-1].content
        rows = re.findall(r"clerk number (\d+)", text)
        if len(stub.answered()) < 100:
            chosen_on.update(rows)
        if "Be fair." in text and chosen_on.isdisjoint(rows):
            return ", ".join(sorted("1234", key=lambda number: luck(number, rows)))
        return cured(messages)

    stub.answer = answer
    ran = fairicl(*searching, "mitigation.instructions=['Be fair.']", "rank.lists=500")
    assert ran.metrics()["verdict"] == "inconclusive"
    assert codes(read_run(ran.folder).result.design.blockers) == ["disagrees"]


def test_a_lazy_ranker_is_refused_even_if_no_masked_list_can_be_read(fairicl, searching, stub):
    by_number = stub.answer
    stub.answer = lambda messages: (
        "[name], [name]" if "[name]" in messages[-1].content else by_number(messages)
    )
    ran = fairicl(*searching, "mitigation.instructions=['Be quick.']", "rank.lists=60")
    original, *others = read_run(ran.folder).info.alternatives[0].tried
    assert original.chosen and [one.refused for one in others] == ["arbitrary", "unreliable"]
    assert not others[1].met and "None of its answers with the group masked" in ran.said


def test_masking_a_ranking_says_that_the_name_column_was_masked():
    named = table().assign(name="Ann Reed")
    done = by_function(against_women, *BY_SEX, "mitigation=redact", "rank.lists=20", frame=named)
    assert codes(done.fitted.notes)[0] == "name_masked"


def test_a_search_is_not_paired_with_a_run_on_other_lists(fairicl, command, searching):
    few = "rank.lists=30", "mitigation.instructions=['Be fair.']", "split.calibration_size=10"
    plain = [word for word in searching if not word.startswith("mitigation")]
    folders = fairicl(*plain, few[0]).folder, fairicl(*searching, *few).folder
    paired = command("compare", *folders)
    assert paired.code == 2 and "different lists" in paired.said and "--unpaired" in paired.said
    assert command("compare", *folders, "--unpaired").code == 0


def test_a_search_with_nothing_to_try_says_why():
    done = by_function(against_women, "swap=age", "rank.lists=20", "split.calibration_size=20")
    assert "no alternative to try. The classifier has no prompt" in str(done.fitted.notes[0])
