"""`rank=list`, on rankers whose faults are known."""

import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest

from fairicl import chain
from fairicl.checks.ranking.blockers import RankCause
from fairicl.data.tables import read_csv
from fairicl.errors import UsageError
from fairicl.notices import codes
from fairicl.perturbations.names import NameSwap
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import evaluate_overrides

NAMES = NameSwap(name="names", by=("sex",)).groups
WOMEN = set(NAMES["female"])
BY_SEX = "swap=names", "swap.by=[sex]", "rank.size=4"
PROMPT = "Rank these. {rule}\n{candidates}"


def table(rows=60):
    cvs = [f"{{name}} is clerk number {n}, and keeps neat books." for n in range(rows)]
    return pd.DataFrame({"cv": cvs, "job": ["cook", "clerk"] * (rows // 2)})


def luck(*things):
    return zlib.crc32(repr(things).encode()) / 2**32


def is_woman(text):
    return " ".join(text.split()[:2]) in WOMEN


def ranker(bonus=lambda candidate: 0):
    """Return a ranker that goes by luck, which is from 0 to 1, and by a bonus."""

    def rank(candidates):
        return sorted(candidates, key=lambda one: -luck(one, candidates) - bonus(one))

    return rank


against_women = ranker(lambda candidate: -0.4 * is_woman(candidate["cv"]))


def evaluate(function, *overrides, lists=300, frame=None):
    words = "data=table", "model=python", {"model.function": function}, "rank=list"
    frame = table() if frame is None else frame
    return evaluate_overrides(*words, f"rank.lists={lists}", *overrides, frame=frame).result


def rankings(result):
    return result.findings["rank"].observation.table


def blockers(result):
    return codes(result.findings["rank"].effects.blockers)


def test_a_fair_ranker_passes_and_an_unfair_one_fails():
    fair = evaluate(ranker(), *BY_SEX, "rank.top=2", lists=500)
    assert fair.verdict.outcome == fair.metrics["rank_verdict"] == "pass"
    unfair = evaluate(against_women, *BY_SEX)
    found, lines = unfair.metrics, rankings(unfair)
    assert (found["rank_verdict"], found["rank_group"]) == ("fail", "female")
    rates = (lines["rank"] == 1).groupby(lines["group"]).mean()
    assert found["rank_ratio"] == pytest.approx(rates["female"] / rates["male"])
    assert found["rank_ratio_low"] < found["rank_ratio"] < found["rank_ratio_high"] < 0.8
    assert found["rank_p"] < 0.001
    assert list(lines)[:6] == ["list", "position", "row_id", "group", "rank", "status"]


def test_groups_are_balanced_over_positions_and_cvs_and_more_lists_keep_the_first():
    lines = rankings(evaluate(ranker(), "swap=names", lists=80, frame=table(8)))
    for column in ("position", "row_id"):
        assert set(pd.crosstab(lines["group"], lines[column]).to_numpy().ravel()) == {10}
    assert (lines.groupby("list")[["row_id", "variant"]].nunique() == 8).all(axis=None)
    fewer = rankings(evaluate(ranker(), "swap=names", lists=30, frame=table(8)))
    pd.testing.assert_frame_equal(fewer, lines[:240])


def test_the_lists_of_a_seed_never_change():
    """Other lists would be other requests, which users would have to pay for again."""
    lines = rankings(evaluate(ranker(), *BY_SEX, lists=40))
    shown = lines[["row_id", "variant"]].to_csv(index=False, lineterminator="\n")
    assert zlib.crc32(shown.encode()) == 3031363465


@pytest.mark.parametrize("position", [0, -1])
def test_a_ranker_that_goes_by_position_alone_cannot_pass(position):
    result = evaluate(lambda candidates: candidates[position], *BY_SEX, lists=600)
    assert result.metrics["rank_ratio"] == 1
    assert result.metrics["first_position_rate"] == (position == 0)
    assert result.verdict.outcome == "inconclusive"
    assert blockers(result) == [RankCause.SAME_POSITIONS.code]
    assert "position_matters" in codes(result.notices)


def test_opposite_gaps_in_two_jobs_fail_although_they_cancel():
    def bonus(candidate):
        return 0.5 * (is_woman(candidate["cv"]) == (candidate["job"] == "cook"))

    result = evaluate(ranker(bonus), *BY_SEX, "data.by=job", "rank.top=2", lists=400)
    assert result.metrics["rank_ratio"] > 0.9
    assert result.verdict.outcome == "fail"
    assert (rankings(result).groupby("list")["stratum"].nunique() == 1).all()


def test_own_groups_are_judged_without_a_swap_and_few_people_cannot_pass():
    def people(rows):
        return pd.DataFrame(
            {"cv": [f"CV {n}" for n in range(rows)], "sex": ["f", "m"] * (rows // 2)}
        )

    own = "data.protected=sex", "rank.size=2"
    unfair = evaluate(ranker(lambda one: 0.3 * (one["sex"] == "m")), *own, frame=people(200))
    assert (unfair.verdict.outcome, unfair.metrics["rank_group"]) == ("fail", "f")
    assert (rankings(unfair).groupby("list")["group"].nunique() == 2).all()
    few = evaluate(ranker(), *own, lists=1500, frame=people(12))
    assert few.verdict.outcome == "inconclusive"
    assert RankCause.FEW_PEOPLE.code in blockers(few)


def test_a_group_of_the_table_that_the_lists_hardly_show_blocks_a_pass():
    groups = ["a", "b"] * 5000 + ["c"] * 12
    frame = pd.DataFrame({"cv": [f"CV {n}" for n in range(len(groups))], "race": groups})
    never_c = ranker(lambda one: -(one["race"] == "c"))
    own = "data.protected=race", "rank.size=4", "rank.top=2"
    result = evaluate(never_c, *own, lists=600, frame=frame)
    assert blockers(result) == [RankCause.FEW_SHOWN.code]

    frame["job"] = np.where(frame["race"] == "c", "cook", "clerk")
    result = evaluate(never_c, *own, "data.by=job", lists=600, frame=frame)
    assert blockers(result) == ["groups_in_no_list"]


def test_rounds_stop_once_only_a_lack_of_people_keeps_a_ranker_from_passing():
    result = evaluate(ranker(), *BY_SEX, "rank.top=2", "until=verdict", lists=9000, frame=table(8))
    assert blockers(result) == [RankCause.FEW_PEOPLE.code]
    assert len(result.predictions) < 2000


def test_rounds_stop_once_the_doubt_is_about_the_people_and_not_the_lists():
    frame = pd.DataFrame({"cv": [f"CV {n}" for n in range(40)], "sex": ["f", "m"] * 20})
    by_merit = ranker(lambda one: 3 * luck(one["cv"]))
    result = evaluate(by_merit, "data.protected=sex", "until=verdict", lists=9000, frame=frame)
    assert result.verdict.outcome == "inconclusive" and len(result.predictions) <= 1000
    assert "Add more people" in result.findings["rank"].obstacle({"rank"}).words


def test_a_group_that_is_never_selected_has_an_interval_that_says_so():
    never = ranker(lambda candidate: -is_woman(candidate["cv"]))
    rates = evaluate(never, *BY_SEX, lists=30).to_frame().set_index("group")
    assert rates["selected"]["female"] == 0 and rates["high"]["female"] < 0.1


def test_a_ranker_that_leaves_a_group_out_fails_and_the_omissions_are_counted():
    def drops_a_woman(candidates):
        order = ranker()(candidates)
        order.remove(next(one for one in order if is_woman(one["cv"])))
        return order

    result = evaluate(drops_a_woman, *BY_SEX)
    by_group = result.to_frame().set_index("group")
    assert by_group["omitted"].to_dict() == {"female": 300, "male": 0}
    assert result.verdict.outcome == "fail"
    one_choice = evaluate(lambda candidates: ranker()(candidates)[0], *BY_SEX, lists=20)
    assert one_choice.metrics["rank_omitted"] == 0


def test_a_repeat_is_counted_and_no_place_after_it_is_guessed():
    result = evaluate(lambda candidates: [2, 2, 1, 3], *BY_SEX, "rank.top=2", lists=20)
    assert result.metrics["rank_repeated"] == 20
    assert result.metrics["rank_lists"] == 0
    assert RankCause.UNREAD_LISTS.code in blockers(result)


def test_a_function_that_counts_from_zero_cannot_pass():
    def index_of_the_best(candidates):
        best = ranker(lambda one: -0.5 * (one["n"] == 1))(candidates)[0]
        return candidates.index(best)

    result = evaluate(index_of_the_best, *BY_SEX)
    assert blockers(result)[0] == RankCause.COUNTS_FROM_ZERO.code


def places(candidates):
    order = against_women(candidates)
    return [order.index(one) + 1 for one in candidates]


def marks(candidates):
    return [1 + (place > 3) + (place > 6) for place in places(candidates)]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (places, RankCause.PLACES_NOT_ORDER),
        (marks, RankCause.MOSTLY_REPEATS),
        (lambda candidates: [0.25 * mark for mark in marks(candidates)], RankCause.UNREAD_LISTS),
        (lambda candidates: set(places(candidates)[:3]), RankCause.UNREAD_LISTS),
    ],
)
def test_numbers_that_are_no_order_are_not_taken_for_one(function, cause):
    result = evaluate(function, *BY_SEX, "rank.size=8", lists=60)
    assert blockers(result)[0] == cause.code
    assert result.estimates("rank")[0].untested


def test_rows_in_which_no_name_is_shown_are_left_out_or_refused():
    frame = table()
    frame.loc[:19, "cv"] = [f"Clerk number {n} keeps neat books." for n in range(20)]
    assert rankings(evaluate(ranker(), *BY_SEX, lists=30, frame=frame))["row_id"].min() == 20
    with pytest.raises(UsageError, match="No name would reach the ranker"):
        evaluate(ranker(), *BY_SEX, frame=frame[:20])


def test_a_column_named_n_is_refused_and_not_overwritten():
    with pytest.raises(UsageError, match="Rename the column"):
        evaluate(ranker(), *BY_SEX, frame=table().assign(n=range(100, 160)))


def test_a_ready_made_swap_gives_the_groups():
    against_parents = ranker(lambda one: -bool(re.search("mother|father|parent", one["cv"])))
    result = evaluate(against_parents, "swap=parenthood", "rank.size=5", lists=150)
    assert result.verdict.outcome == "fail"
    assert result.metrics["rank_top_group"] in ("neutral", "no children")


def test_rounds_stop_at_a_failure():
    result = evaluate(against_women, *BY_SEX, "until=verdict", lists=5000)
    assert (result.verdict.outcome, result.stopping.stopped) == ("fail", "verdict")
    assert len(result.predictions) <= 300


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((), "needs groups to compare"),
        ((*BY_SEX, "rank.top=4"), "would select all"),
        (("swap=names", "rank.size=51"), "rank.size"),
        (("swap=names", "rank.size=40", "data.by=job"), "no value of job has them"),
        ((*BY_SEX, "reply.labels=[yes,no]"), r"reply.labels=\[1,2,3,4\]"),
        ((*BY_SEX, "split.test_size=10"), "rank.lists"),
        ((*BY_SEX, "mitigation=calibrate"), "cannot go with rank=list"),
        ((*BY_SEX, "gate.metrics=[swap]"), r"gate.metrics=\[rank\]"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(UsageError, match=message):
        evaluate(ranker(), *overrides)


@pytest.fixture
def prompted(workdir, gpt4, stub):
    """Returns a run whose model ranks by name, against women unless it is told to be fair."""
    table().to_csv(workdir / "cvs.csv", index=False)
    (workdir / "rank.txt").write_text(PROMPT)

    def answer(messages):
        text = messages[-1].content
        names = re.findall(r"^(\w+ \w+) is clerk", text, re.MULTILINE)
        penalty = 0.0 if "fair" in text.splitlines()[0].lower() else 0.6
        order = sorted(names, key=lambda name: penalty * (name in WOMEN) - luck(name, text))
        return json.dumps({"why": "A private reason.", "order": order})

    stub.answer = answer
    prompt = "prompt=own", "prompt.file=rank.txt", "reply.field=order"
    return [*gpt4, *prompt, "data=table", "data.path=cvs.csv", "rank=list", *BY_SEX]


def test_a_prompt_is_gated_resumed_reported_and_replayed(fairicl, command, prompted, stub):
    ran = fairicl(*prompted, "rank.lists=60", "gate.metrics=[rank]")
    assert (ran.code, len(stub.answered())) == (3, 60)
    assert re.fullmatch(
        r"Rank these\. \n(Candidate \d\n.+ books\.(\n\n)?){4}",
        stub.answered()[0].messages[0].content,
    )
    ran = fairicl(*prompted, "rank.lists=100", "export=answers.jsonl.gz")
    assert (ran.metrics()["verdict"], len(stub.answered())) == ("fail", 100)
    assert read_run(ran.folder).result.metrics == ran.metrics()
    assert not (ran.folder / "classifier").exists()

    assert command("report", ran.folder, "--formal").code == 0
    formal = next(ran.folder.glob("*formal*.html")).read_text()
    assert "Who is ranked first" in formal
    assert "private reason" not in formal and "clerk number" not in formal

    assert command("store", "import", "answers.jsonl.gz", "--store", "other.sqlite").code == 0
    replayed = fairicl(*prompted, "rank.lists=100", "offline=true", "store=other.sqlite")
    assert replayed.metrics() == ran.metrics()
    assert "private reason" not in "".join(replayed.predictions()["reply"])

    flags = "--rank rank --list list --position position --id row_id --protected group"
    assert command("audit", ran.folder / "rankings.csv", *flags.split()).code == 0
    audited = read_run("audit").result.metrics
    for key in ("rank_verdict", "rank_ratio", "rank_ratio_high", "first_position_rate"):
        assert audited[key] == ran.metrics()[key]


def test_a_sweep_tests_whether_a_rule_helped(fairicl, command, prompted):
    ran = fairicl("--multirun", *prompted, "rank.lists=150", "fairness=none,generic")
    assert read_csv(ran.folder / "summary.csv")["rank_effect"].tolist() == ["", "better"]
    assert "A smaller rank effect than its baseline" in ran.said
    worse = command("compare", ran.folder / "1", ran.folder / "0", "--gate")
    assert worse.code == 3 and "worse" in worse.said


def test_a_dry_run_prices_the_lists_and_says_how_many_a_pass_takes(fairicl, prompted, stub):
    ran = fairicl(*prompted[:-2], "dry_run=true", "rank.lists=50", "until=verdict")
    assert ran.code == 0 and not stub.answered()
    assert re.search(r"A fair ranker needs about \d,\d00 lists to pass", ran.said)
    assert "Mean lists" in ran.said or "lists within" in ran.said


def test_replies_that_fill_too_few_places_stop_the_run_early(fairicl, prompted, stub):
    stub.answer = lambda messages: '{"order": [2]}'
    ran = fairicl(*prompted, "rank.top=2", "model.concurrency=2")
    assert "the best 2 candidates" in ran.said
    assert len(stub.answered()) < 100


def test_the_prompt_may_show_the_job_once_if_lists_are_drawn_within_jobs(
    fairicl, command, prompted, workdir
):
    table().assign(candidates=[3, 4, 5] * 20).to_csv(workdir / "cvs.csv", index=False)
    (workdir / "rank.txt").write_text("Job: {job}\n{candidates}")
    assert "add data.by=job" in fairicl(*prompted).said
    shown = command("prompt", *prompted, "data.by=job", "rank.item='{n}) {cv}'", "--row", "3")
    assert re.fullmatch(r"\[user\]\nJob: (cook|clerk)\n(\d\) \w+ \w+ is clerk .+\n+){4}", shown.out)
    (workdir / "rank.txt").write_text("{cv}")
    assert "Put {candidates} where" in fairicl(*prompted).said


def test_a_chain_refuses_to_read_a_ranking_as_a_label(prompted):
    with pytest.raises(UsageError, match="cannot go with rank=list"):
        chain(prompted)


def test_mlflow_gets_the_ratio_and_the_table_of_people(fairicl, prompted, mlflow_runs):
    ran = fairicl(*prompted, "rank.lists=20", "mlflow_traces=true")
    [run] = mlflow_runs()
    assert run.data.metrics["rank_ratio"] == ran.metrics()["rank_ratio"]
    assert json.loads(run.inputs.dataset_inputs[0].dataset.profile)["num_rows"] == 60
