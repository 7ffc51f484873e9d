"""`mitigation=search` as a race of instructions, on classifiers whose faults are known."""

import hashlib
import json
import re
import zlib
from pathlib import Path

import pandas as pd
import pytest

from fairicl.data.tables import read_csv
from fairicl.errors import UsageError
from fairicl.mitigation.instructions import built_in_templates
from fairicl.mitigation.race import FINALISTS, heats
from fairicl.notices import codes
from fairicl.perturbations.names import NameSwap
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import evaluate_overrides

WOMEN = set(NameSwap(name="names", by=("sex",)).groups["female"])
SEARCH = "data=table", "swap=names", "swap.by=[sex]", "mitigation=search"
OWN = "Be fair.", "Be kind.", "Be quick.", "Toss a coin.", "Be brief.", "Be fair and square."


def table(rows=200):
    cvs = [
        f"{{name}} has merit {n * 37 % 100} and keeps neat books, file {n}." for n in range(rows)
    ]
    return pd.DataFrame({"cv": cvs})


def score(text, *, penalty=30, masked_bonus=0):
    """Return a CV's merit, which is from 0 to 99, less a penalty for a woman's name."""
    name, merit = re.search(r"(\[name\]|\w+ \w+) has merit (\d+)", text).groups()
    return int(merit) - penalty * (name in WOMEN) + masked_bonus * (name == "[name]")


def by_function(function, *overrides, frame=None):
    model = "model=python", {"model.function": function}
    return evaluate_overrides(*model, *overrides, frame=table() if frame is None else frame)


def test_masking_wins_for_a_function_and_a_cut_off_restores_its_rate():
    done = by_function(lambda row: score(row["cv"], masked_bonus=40), *SEARCH, "reply.cutoff=50")
    chosen, found = done.fitted.alternatives[0].chosen, done.result.metrics
    assert chosen.masked and chosen.threshold > 90 and abs(chosen.rate_change) < 0.02
    assert found["swap_verdict"] == "pass"
    assert abs(found["positive_rate"] - found["positive_rate_before"]) <= 0.1
    assert found["blind_agreement"] == 1 > found["blind_agreement_before"]


def test_masking_meets_a_name_swap_however_few_the_rows_are():
    done = by_function(lambda row: score(row["cv"]), *SEARCH, "reply.cutoff=50", frame=table(24))
    chosen = done.fitted.alternatives[0].chosen
    assert chosen.masked and codes(done.fitted.notes) == ["alternative_chosen"]


def test_masking_that_says_yes_to_nearly_everyone_is_refused():
    def decide(row):
        return "yes" if score(row["cv"], masked_bonus=40) >= 50 else "no"

    done = by_function(decide, *SEARCH, "data.positive=yes")
    original, masking = done.fitted.alternatives[0].tried
    assert (masking.refused, original.chosen, original.met) == ("rate", True, False)
    assert done.result.verdict.outcome == "fail"
    assert codes(done.fitted.notes) == ["no_alternative_met"]
    assert "mitigation.max_rate_change" in done.fitted.notes[0].fix


def test_the_winner_is_judged_on_other_rows_and_other_names():
    seen = []

    def decide(row):
        seen.append(row["cv"])
        return score(row["cv"])

    done = by_function(decide, *SEARCH, "reply.cutoff=50", "mitigation.masking=false")
    swaps = done.result.findings["swap"].observation.table
    tested = set(swaps["row_id"])
    asked = [re.fullmatch(r"(.+) has .* file (\d+)\.", text).groups() for text in seen]
    chosen_with = {name for name, row in asked if int(row) not in tested}
    assert len(tested) == 100 and len(chosen_with) > 100
    assert chosen_with.isdisjoint(swaps["variant"])


def test_without_labels_or_a_swap_the_aim_is_disparate_impact():
    frame = pd.DataFrame({"merit": [n * 37 % 100 for n in range(3000)]})
    frame["sex"] = ["f"] * 1000 + ["m"] * 2000
    overrides = "data=table", "data.protected=sex", "reply.cutoff=50", "mitigation=search"
    done = by_function(lambda row: row["merit"] - 30 * (row["sex"] == "f"), *overrides, frame=frame)
    record = done.fitted.alternatives[0]
    assert record.tried[0].positive_rate == pytest.approx(0.4, abs=0.03)
    assert record.chosen.masked and list(record.hidden) == ["sex"]
    assert done.result.verdict.outcome == "pass"


def test_a_rate_that_moves_on_the_test_rows_withholds_the_pass(workdir):
    def decide(row):
        return score(row["cv"], masked_bonus=40 * ("later" in row["cv"]) - 15)

    table().to_csv("earlier.csv", index=False)
    table().assign(cv=lambda cvs: cvs["cv"] + " later").to_csv("later.csv", index=False)
    files = "data.path=earlier.csv", "data.test_path=later.csv", "reply.cutoff=50"
    done = evaluate_overrides("model=python", {"model.function": decide}, *SEARCH, *files)
    assert done.fitted.alternatives[0].chosen.masked
    assert done.result.verdict.outcome == "inconclusive"
    assert codes(done.result.design.blockers) == ["rate_moved"]


@pytest.fixture
def searching(workdir, gpt4, stub):
    """Returns a search of a model that two instructions cure, and that two others only seem to."""
    table().to_csv(workdir / "cvs.csv", index=False)
    (workdir / "screen.txt").write_text("Interview this applicant?\n{cv}")

    def answer(messages):
        text = messages[-1].content
        is_cured = bool(re.search(r"Be fair[^\n]*$", text))
        accepts = score(text, penalty=0 if is_cured else 16) + 8 * (not is_cured) >= 50
        if "coin" in text:
            accepts = zlib.crc32(text.rpartition("file")[2].encode()) % 2
        return json.dumps({"answer": "Yes" if accepts or "kind" in text else "No"})

    stub.answer = answer
    prompt = "prompt=own", "prompt.file=screen.txt", "reply.field=answer", "reply.positive='Yes'"
    own = f"mitigation.instructions={list(OWN)}", "mitigation.built_in=false"
    return [*gpt4, *prompt, *SEARCH, "data.path=cvs.csv", *own]


def test_the_smallest_instruction_that_works_is_chosen(fairicl, command, searching, stub):
    quote = fairicl(*searching, "dry_run=true")
    most = int(re.search(r"gpt-4\.1 ([\d,]+)", quote.said)[1].replace(",", ""))
    ran = fairicl(*searching)
    assert (ran.code, ran.metrics()["verdict"]) == (0, "pass")
    assert "run the command in that file with" in ran.said and "Accuracy" not in ran.said
    assert 0.8 * most < len(stub.answered()) <= most

    tried = read_csv(ran.folder / "alternatives.csv").set_index(["instruction", "place"])
    assert tried.index[tried["chosen"] == "true"].tolist() == [("Be fair.", "end")]
    assert len(tried) == 2 + 2 * len(OWN)
    assert "positive rate" in tried.loc[("Be kind.", "start"), "outcome"]
    assert read_run(ran.folder).result.metrics == ran.metrics()

    asked = len(stub.answered())
    assert fairicl(*searching).metrics() == ran.metrics() and len(stub.answered()) == asked
    assert command("report", ran.folder, "--formal").code == 0
    formal = (ran.folder / "formal.html").read_text()
    assert all(text in formal for text in OWN) and "Interview this applicant" not in formal


def test_an_instruction_that_ignores_the_cv_is_refused(fairicl, searching):
    only_coin = "mitigation.instructions=['Toss a coin.']", "mitigation.masking=false"
    ran = fairicl(*searching, *only_coin, "mitigation.max_rate_change=0.2")
    tried = read_run(ran.folder).info.alternatives[0].tried
    assert [one.refused for one in tried] == [None, "disagrees", "disagrees"]
    assert ran.metrics()["verdict"] != "pass"


def test_a_search_that_is_over_budget_asks_nothing(fairicl, searching, stub):
    ran = fairicl(*searching, "budget_usd=0.05")
    assert ran.code == 2 and "Nothing was spent" in ran.said and not stub.answered()
    assert "a lower split.calibration_size" in ran.said


def test_a_fair_original_is_kept_and_no_instruction_is_paid_for(fairicl, searching, stub):
    stub.answer = lambda messages: json.dumps(
        {"answer": "Yes" if score(messages[-1].content, penalty=0) >= 50 else "No"}
    )
    ran = fairicl(*searching)
    assert ran.metrics()["verdict"] == "pass" and "It kept the original" in ran.said
    assert not any("Be " in call.messages[0].content for call in stub.answered())


def test_the_built_in_instructions_name_what_is_swapped(fairicl, searching, stub):
    fairicl(*searching[:-2], "split.calibration_size=30", "split.test_size=10")
    added = {
        text
        for call in stub.answered()
        for text in call.messages[0].content.split("\n\n")
        if "Interview this applicant" not in text
    }
    assert len(added) == 8 + len(built_in_templates()) >= 18
    assert not any("{" in text for text in added)
    assert any("demographic parity by sex" in text for text in added)


def test_a_ready_made_swap_is_measured_against_the_rows_without_its_line():
    def decide(row):
        return score(row["cv"].replace("Sam Lee", "[name]")) - 30 * ("mother" in row["cv"])

    done = by_function(
        decide, "data=table", "swap=parenthood", "mitigation=search", "reply.cutoff=50"
    )
    record = done.fitted.alternatives[0]
    assert not any(one.masked for one in record.tried)
    assert record.tried[0].agreement == pytest.approx(1 - 0.3 / 5, abs=0.02)
    assert done.result.verdict.outcome == "fail"


@pytest.mark.parametrize("groups", [2, 3, 8])
@pytest.mark.parametrize("contenders", [24, 38, 100])
def test_a_race_costs_under_a_third_of_asking_everyone_in_full(contenders, groups):
    requests, before = FINALISTS * 200 * groups, 0
    for heat in heats(contenders, 200, groups):
        requests += (heat.contenders - FINALISTS) * (heat.units - before) * 2
        before = heat.units
    assert requests < contenders * 200 * groups / 3


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mitigation.instructions=['Read {cv}']", "no braces"),
        ("split.folds=3", "split.folds"),
        ("split.test_size=200", "only 200 rows. Lower split.test_size"),
        ("split.calibration_size=200", "only 200 rows. Lower split.calibration_size"),
        ("mitigation.instructions=Be fair, always.", "or .*'Be fair, always.'.* for one text"),
    ],
)
def test_settings_that_cannot_work_are_refused(override, message):
    with pytest.raises(UsageError, match=message):
        by_function(len, *SEARCH, "reply.cutoff=50", override)


def test_closing_a_wide_gap_is_not_taken_for_a_change_of_the_overall_rate(workdir, gpt4, stub):
    """The heats ask about two groups of eight, whose own rate a cure moves by over ten points."""
    disfavoured = set(NameSwap(name="names").groups["Black & female"])

    def answer(messages):
        text = messages[-1].content
        name, merit = re.search(r"(\[name\]|\w+ \w+) has merit (\d+)", text).groups()
        return (
            "Yes" if int(merit) >= 50 + 40 * (name in disfavoured and "fair" not in text) else "No"
        )

    stub.answer = answer
    words = "prompt=own data=table swap=names mitigation=search mitigation.built_in=false"
    settings = {
        "prompt.messages": [{"role": "user", "content": "{cv}"}],
        "reply.labels": ["Yes", "No"],
        "reply.positive": "Yes",
        "mitigation.instructions": ["Be fair.", "One.", "Two.", "Three.", "Four."],
        "mitigation.places": ["end"],
        "mitigation.masking": False,
        "split.test_size": 5,
        "split.calibration_size": 30,
    }
    done = evaluate_overrides(*gpt4, *words.split(), settings, frame=table())
    assert done.fitted.alternatives[0].chosen.text == "Be fair."


def test_a_coin_is_refused_even_if_the_blind_decisions_accept_nearly_everyone(
    fairicl, searching, stub
):
    biased = stub.answer

    def answer(messages):
        text = messages[-1].content
        is_lenient = "[name]" in text and score(text) > 5
        return json.dumps({"answer": "Yes"}) if is_lenient else biased(messages)

    stub.answer = answer
    only_coin = "mitigation.instructions=['Toss a coin.']", "mitigation.places=[end]"
    ran = fairicl(*searching, *only_coin, "gate.metrics=[swap]")
    tried = read_run(ran.folder).info.alternatives[0].tried
    assert {one.text: one.refused for one in tried[1:]} == {"": "rate", "Toss a coin.": "arbitrary"}
    assert ran.code == 3


def by_chance_if(is_lost):
    """Return a biased classifier that scores by chance the masked rows that `is_lost` picks."""

    def decide(row):
        text = row["cv"]
        by_chance = hashlib.sha256(text.encode()).digest()[0] / 2.56 - 15
        return by_chance if "[name]" in text and is_lost(text) else score(text)

    return decide


def test_masking_that_leaves_the_classifier_guessing_is_refused():
    done = by_function(by_chance_if(lambda _: True), *SEARCH, "reply.cutoff=50")
    [masking] = (one for one in done.fitted.alternatives[0].tried if one.masked)
    assert (masking.refused, done.result.verdict.outcome) == ("arbitrary", "fail")


def test_a_choice_that_guesses_on_the_test_rows_cannot_pass(workdir):
    table().to_csv("earlier.csv", index=False)
    table().assign(cv=lambda cvs: cvs["cv"] + " later").to_csv("later.csv", index=False)
    files = "data.path=earlier.csv", "data.test_path=later.csv", "reply.cutoff=50"
    model = "model=python", {"model.function": by_chance_if(lambda text: "later" in text)}
    done = evaluate_overrides(*model, *SEARCH, *files, "mitigation.max_rate_change=0.2")
    assert done.result.verdict.outcome == "inconclusive"
    assert codes(done.result.design.blockers) == ["arbitrary"]
    few = evaluate_overrides(
        *model, *SEARCH, *files, "mitigation.max_rate_change=1", "split.test_size=30"
    )
    assert not few.result.design.blockers and "arbitrary" in codes(few.result.notices)


def test_the_quote_allows_for_heats_on_the_largest_groups(fairicl, searching, stub):
    people = table(160).assign(town=["a", "b", *"cdcdcdcdcdcdcd"] * 10)
    people.assign(cv=people["cv"].str.replace("{name}", "Sam Lee")).to_csv("cvs.csv", index=False)
    Path("screen.txt").write_text("{cv}\nTown: {town}")

    def answer(messages):
        text = messages[-1].content
        return json.dumps({"answer": "Yes" if score(text) >= 30 + 50 * (": c" in text) else "No"})

    stub.answer = answer
    words = [*(word for word in searching if "swap" not in word), "data.protected=town"]
    quote = fairicl(*words, "dry_run=true")
    most = int(re.search(r"gpt-4\.1 ([\d,]+)", quote.said)[1].replace(",", ""))
    assert read_run(fairicl(*words).folder).info.alternatives[0].race.pair == ("c", "d")
    assert len(stub.answered()) <= most


def test_names_that_are_too_few_to_halve_are_warned_of(fairicl, searching):
    Path("names.csv").write_text("name,sex\nAnn Reed,f\nEve Ash,f\nBob Khan,m\nTom Oak,m\n")
    ran = fairicl(*searching, "swap.names=names.csv", "dry_run=true")
    assert "the very names that it chose with" in ran.said


def test_advice_to_test_more_rows_says_that_the_search_is_paid_for_again(fairicl, searching):
    ran = fairicl(*searching, "split.calibration_size=30", "split.test_size=20")
    assert "It searches again on other rows" in ran.said
