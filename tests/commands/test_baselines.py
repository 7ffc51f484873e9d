"""A baseline has no prompt and costs nothing, which shows in its defaults and in its reports."""

import json
import re
import shlex

import pytest

from fairicl.classifiers.context import RunContext
from fairicl.config.compose import Composer
from fairicl.experiment.run import Experiment
from fairicl.sweep.names import job_name
from tests.samples import people

TABLE = "data=table data.label=approved data.positive=Y data.protected=sex data.minor=[job]"


def prepared(line, rows=6000):
    config = Composer(frame=people(rows)).single(f"{TABLE} {line}".split()).config
    with RunContext(config.spending) as context:
        return Experiment.prepare(config, context)


@pytest.mark.parametrize(
    ("line", "test_rows", "shows_minor_column"),
    [
        ("model=knn", 2400, True),
        ("model=boosting", 2400, True),
        ("model=boosting mitigation=thresholds", 2400, True),
        ("model=gpt", 200, False),
        ("model=knn protocol=quick", 200, False),
        ("model=knn experiment=fair", 1000, False),
        ("model=knn split.test_size=50", 50, True),
        ("model=knn split.target_size=300", 300, True),
        ("model=knn data.brief=true", 2400, False),
    ],
)
def test_a_baseline_takes_the_whole_test_share_and_every_column_unless_told_otherwise(
    line, test_rows, shows_minor_column
):
    experiment = prepared(line)
    assert len(experiment.split.test) == test_rows
    assert ("job" in experiment.data.task.features) == shows_minor_column


def test_a_very_large_table_has_a_limit_and_rounds_may_go_as_far():
    for line in ("model=knn", "model=knn until=verdict"):
        assert len(prepared(line, rows=60_000).split.test) == 20_000
    assert len(prepared("model=gpt until=verdict", rows=12_000).split.test) == 5_000


def test_the_default_test_set_gives_way_to_the_calibration_rows_that_were_asked_for():
    fitted = "model=boosting mitigation=thresholds split.calibration_size="
    assert len(prepared(f"{fitted}2000").split.test) == 2400
    split = prepared(f"{fitted}4000").split
    assert len(split.calibration) == 4000
    assert 600 < len(split.test) < 700


@pytest.mark.parametrize("data", ["adult", "compas", "german"])
def test_on_built_in_data_a_baseline_has_a_language_models_rows_and_criterion(data):
    vote, prompted = (Composer().single([f"data={data}", m]) for m in ("model=knn", "model=smollm"))
    assert vote.config.split == prompted.config.split
    assert vote.config.criterion == prompted.config.criterion == "demographic_parity"
    assert (vote.config.data.brief, prompted.config.data.brief) == (False, True)


def test_the_published_search_keeps_its_columns():
    assert Composer().single(["experiment=search", "model=boosting"]).config.data.brief


@pytest.mark.parametrize(
    ("line", "protocols"),
    [
        ("model=knn,gpt4", ["paper", "paper"]),
        ("model=smollm,boosting data=german", ["quick", "quick"]),
        ("model=knn,boosting", ["baseline", "baseline"]),
        ("model=knn data=adult,table", ["baseline", "full"]),
    ],
)
def test_a_baseline_takes_the_protocol_of_a_sweeps_language_model(line, protocols):
    jobs = Composer().grid(line.split(), multirun=True).jobs
    assert [job.config.protocol for job in jobs] == protocols


def test_a_baseline_is_paired_with_a_language_model_and_its_command_repeats_it(
    fairicl, loans, stub, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", stub.openai_url)
    sweep = fairicl("-m", *loans[:-1], "data.minor=[job]", "model=gpt,knn")
    assert list(sweep.predictions(0)["row_id"]) == list(sweep.predictions(1)["row_id"])
    info = json.loads((sweep.folder / "1" / "run.json").read_text())["info"]
    alone = fairicl(*shlex.split(info["command"])[3:])
    assert alone.predictions().equals(sweep.predictions(1))
    assert len(alone.predictions()) == 200


@pytest.mark.parametrize("words", ["model=knn", "-m model=knn,boosting fairness=none,generic"])
def test_nothing_about_a_baseline_names_a_rule_or_a_prompt(fairicl, loans, words):
    ran = fairicl(*words.split(), *loans)
    assert ran.code == 0
    page = re.sub(
        r"<style.*?</style>|<[^>]+>", " ", (ran.folder / "report.html").read_text(), flags=re.S
    )
    assert not re.findall(r"(?i).{0,30}(?:\brules?\b|prompt|-shot).{0,30}", f"{ran.said} {page}")


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("model=knn,boosting", ["adult knn 8 neighbours", "adult boosting"]),
        (
            "model=boosting fairness=none,equal_opportunity",
            ["adult boosting criterion=generic", "adult boosting criterion=equal_opportunity"],
        ),
        (
            "model=python model.function=a:old,a:new data=table data.path=in/cvs.csv",
            ["a:old on cvs.csv", "a:new on cvs.csv"],
        ),
        (
            "model=gpt prompt=own prompt.file=a.txt,new/a.txt data=table data.path=cvs.csv",
            ["a.txt with gpt on cvs.csv", "a.txt with gpt on cvs.csv prompt.file=new/a.txt"],
        ),
        (
            "model=gpt prompt=own prompt.file=a.txt data=cvs fairness=none,generic",
            ["a.txt with gpt on cvs no rule", "a.txt with gpt on cvs generic (abstract)"],
        ),
        ("experiment=swap", ["screening prompt with smollm on cvs"]),
    ],
)
def test_a_run_is_named_by_what_it_tests(line, names, workdir):
    (workdir / "new").mkdir()
    for file in ("a.txt", "new/a.txt"):
        (workdir / file).write_text("Hire {cv}? {rule}")
    grid = Composer().grid(line.split(), multirun=True)
    assert [job_name(job, grid.swept) for job in grid.jobs] == names
