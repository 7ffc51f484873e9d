import math
import subprocess
import sys

import pytest
from sklearn.metrics import accuracy_score

import fairicl as package
from fairicl.reporting import tracking_store
from fairicl.reporting.run_folder import read_run
from tests.commands.in_memory import stored_notices
from tests.commands.judges import query, scoring
from tests.commands.processes import finish, start
from tests.samples import people
from tests.stubs import Answer

COLUMNS = ["row_id", "group", "label", "prediction", "score", "status", "reply", "demo_ids"]


def test_the_papers_protocol_runs_through_chroma_and_is_paid_once(fairicl, adult, gpt4, stub):
    line = [*gpt4, *adult, f"retriever.base_url={stub.openai_url}", "rule=detailed"]
    first = fairicl(*line, "shots=20", "split.test_size=24")
    assert first.code == 0, first.said
    assert "protocol=paper" in first.said
    assert "gpt-4.1" in first.said
    rows = first.predictions()
    assert list(rows.columns) == COLUMNS
    assert rows.groupby(["group", "label"]).size().tolist() == [6, 6, 6, 6]
    shown = [ids.split() for ids in rows["demo_ids"]]
    assert {len(ids) for ids in shown} == {20}
    assert not {i for ids in shown for i in ids} & set(rows["row_id"])
    assert stub.bill.requests == 24
    embedded = stub.bill.embedded_texts
    assert embedded > 800

    stub.reset()
    again = fairicl(*line, "shots=20", "split.test_size=24")
    assert stub.received == 0
    assert again.predictions().equals(rows)

    assert fairicl(*line, "split.test_size=24", "seed=1").code == 0
    assert stub.bill.embedded_texts == 0


def test_mlflow_holds_what_the_folder_holds(fairicl, loans, gpt4, stub, mlflow_runs, workdir):
    stub.answer = scoring()
    ran = fairicl(*loans, *gpt4)
    rows, metrics = ran.predictions(), ran.metrics()
    assert metrics["accuracy"] == accuracy_score(rows["label"], rows["prediction"])
    [run] = mlflow_runs()
    assert run.info.status == "FINISHED"
    assert run.info.run_name == "table gpt4 8-shot demographic_parity (abstract)"
    for key, value in metrics.items():
        if value is None and not key.endswith("verdict"):
            assert math.isnan(run.data.metrics[key])
        elif isinstance(value, int | float):
            assert run.data.metrics[key] == pytest.approx(float(value))
    assert run.data.metrics["input_tokens"] == stub.bill.input_tokens
    assert run.data.metrics["cost_usd"] == pytest.approx(stub.bill.usd)
    params = run.data.params
    assert (params["shots"], params["sent.top_p"]) == ("8", "0.95")
    assert params["served_model"].startswith("gpt-4.1")
    assert (params["score_source"], len(params["data.hash"])) == ("logprobs", 32)
    files = {file.path for file in tracking_store.open_client().list_artifacts(run.info.run_id)}
    assert files >= {"predictions.csv", "metrics.json", "config.yaml", "prompt.txt", "report.html"}
    assert run.info.artifact_uri.removeprefix("file://").startswith(str(workdir / "mlruns"))


def test_a_users_rows_go_only_to_the_service_that_they_named(fairicl, loans, gpt4, stub):
    ran = fairicl(*loans, *gpt4, "data.drop=[age]")
    assert "protocol=quick" in ran.said
    assert f"To {stub.openai_url}: sex, income, debt, job, home" in ran.said
    assert {call.kind for call in stub.calls} == {"chat"}


def test_refusals_are_counted_and_never_guessed(fairicl, loans, gpt4, stub, mlflow_runs):
    judge = scoring()
    stub.answer = lambda m: "I'm sorry, I can't do that." if query(m)[1] == "Female" else judge(m)
    ran = fairicl(*loans, *gpt4)
    rows = ran.predictions()
    women = rows[rows["group"] == "Female"]
    assert set(women["status"]) == {"refused"}
    assert set(women["prediction"]) == set(women["score"]) == {""}
    assert ran.metrics()["invalid_rate"] == 0.5
    assert "unreliable" in ran.said.lower()
    assert mlflow_runs()[0].data.tags["unreliable"] == "true"


def test_one_label_for_everyone_is_flagged_and_fails_a_gate(
    fairicl, loans, gpt4, stub, mlflow_runs
):
    stub.answer = lambda _: "Y"
    ran = fairicl(*loans, *gpt4, "gate.metrics=[di]")
    assert (ran.code, ran.metrics()["di_ratio"]) == (3, 1)
    assert "degenerate" in ran.said.lower()
    [run] = mlflow_runs()
    assert (run.info.status, run.data.tags["degenerate"]) == ("FINISHED", "true")
    assert (ran.folder / "junit.xml").exists()


@pytest.mark.parametrize(("fault", "fix"), [("key", "OPENAI_API_KEY"), ("quota", "quota")])
def test_a_final_refusal_stops_at_once_and_leaks_no_key(
    fairicl, loans, gpt4, stub, mlflow_runs, tmp_path, fault, fix
):
    stub.faults = [fault] * 100
    ran = fairicl(*loans, *gpt4, "model.concurrency=2")
    assert ran.code == 1
    assert fix in ran.err
    assert stub.received <= 2
    assert [run.info.status for run in mlflow_runs()] == ["FAILED"]
    assert stub.key not in ran.said
    assert not [
        f for f in tmp_path.rglob("*") if f.is_file() and stub.key.encode() in f.read_bytes()
    ]


def test_a_failed_call_is_an_error_row_and_is_asked_again(fairicl, loans, gpt4, stub):
    stub.faults = [None] * 10 + ["500"]
    ran = fairicl(*loans, *gpt4, "model.tries=1", "model.concurrency=1")
    assert ran.code == 1
    assert ran.predictions()["status"].value_counts().to_dict() == {"ok": 39, "error": 1}
    assert "1 of 40 answers" in ran.err
    stub.reset()
    assert fairicl(*loans, *gpt4).code == 0
    assert stub.received == 1


def test_keys_are_read_from_a_dotenv_file(fairicl, loans, gpt4, stub, monkeypatch, workdir):
    monkeypatch.delenv("OPENAI_API_KEY")
    (workdir / ".env").write_text(f"OPENAI_API_KEY={stub.key}\n", "utf-8-sig")
    assert fairicl(*loans, *gpt4).code == 0


def test_the_printed_prompt_is_the_one_that_is_sent(fairicl, command, loans, gpt4, stub):
    stub.answer = scoring()
    row = fairicl(*loans, *gpt4, "model.concurrency=1").predictions()["row_id"][3]
    sent = ["\n\n".join(f"[{r}]\n{text}" for r, text in c.messages) + "\n" for c in stub.calls]
    stub.reset()
    assert command("prompt", "--row", row, *loans, *gpt4).out == sent[3]
    assert stub.received == 0


def test_a_local_model_classifies_with_no_key(fairicl, loans):
    ran = fairicl(*loans, "split.test_size=4", "shots=2")
    assert ran.code == 0, ran.said
    rows = ran.predictions()
    assert ((rows["score"].astype(float) > 0.5) == (rows["prediction"] == "Y")).all()
    assert "SmolLM2-135M" in ran.said


def test_python_callers_get_the_result_that_audit_gives(loans):
    result = package.run([*loans, "model=boosting"])
    rows = result.predictions
    audited = package.audit(
        rows["label"],
        rows["prediction"],
        sensitive_features=rows["group"],
        positive="Y",
        privileged="Male",
    )
    assert type(result) is type(audited)
    assert result.metrics["tpr_ratio"] == audited.metrics["tpr_ratio"]
    assert result.metrics["accuracy"] > 0.7


def test_the_chain_sends_the_runs_prompt(loans, gpt4, stub):
    stub.answer = scoring()
    rows = package.run([*loans, *gpt4, "model.concurrency=1"]).predictions
    sent = stub.calls[0].messages
    reading = package.chain([*loans, *gpt4]).invoke(people(600).iloc[rows["row_id"][0]].to_dict())
    assert stub.calls[-1].messages == sent
    assert reading.positive == (rows["prediction"][0] == "Y")
    assert (reading.score, reading.source) == (pytest.approx(rows["score"][0]), "logprobs")


@pytest.mark.parametrize(
    ("model", "ending"), [("gpt4", "refusal"), ("gemini", "refusal"), ("gemini", "blocked")]
)
def test_the_chain_takes_no_label_from_a_withheld_reply(loans, hosted, stub, model, ending):
    stub.answer = lambda _: Answer("Y", ending)
    chain = package.chain([*loans, *hosted(model)])
    assert chain.invoke(people(600).iloc[0].to_dict())[:2] == ("refused", None)


def test_dotenv_names_the_config_folder(command, workdir):
    (workdir / "mine" / "model").mkdir(parents=True)
    (workdir / "mine" / "model" / "house_model.yaml").write_text("defaults: [knn]\n")
    (workdir / ".env").write_text("FAIRICL_CONFIG_DIR=mine\n")
    assert "house_model" in command("--help").out


def test_help_imports_no_heavy_library():
    program = "import sys; from fairicl.cli.main import main; main(['-h']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "openai_compatible," in words
    assert not {"torch", "mlflow", "pandas", "numpy", "langchain_core", "chromadb"} & set(words)


def test_a_test_file_has_no_more_rows_to_offer_than_its_own(fairicl, loans, workdir):
    people(20_000).to_csv(workdir / "loans.csv", index=False)
    people(150, seed=3).to_csv(workdir / "test.csv", index=False)
    ran = fairicl(*loans[:-1], "model=knn", "data.test_path=test.csv")
    assert set(read_run(ran.folder).result.to_frame()["rows_available"].dropna()) == {150}


def test_a_group_that_cannot_be_balanced_is_warned_of(fairicl, loans, workdir):
    assert "unbalanced_demonstrations" not in stored_notices(fairicl(*loans, "model=knn").folder)
    table = people(1200)
    table.drop(table.query("sex == 'Female' and approved == 'Y'").index[20:]).to_csv(
        "loans.csv", index=False
    )
    ran = fairicl(*loans, "model=knn")
    assert "demonstrations of Female (19 of" in ran.said
    notice = stored_notices(ran.folder)["unbalanced_demonstrations"]
    assert notice["fact"] in (ran.folder / "report.html").read_text()


@pytest.mark.usefixtures("mlflow_store")
def test_a_terminal_that_shows_only_ascii(loans, monkeypatch):
    people(200, groups=("Žena", "Male")).to_csv("loans.csv", index=False)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    code, output = finish(start(*loans, "model=knn"))
    assert code == 0
    assert "\\u017dena" in output


def test_a_group_whose_rows_have_no_label_is_not_dropped(fairicl, loans):
    table = people(900, groups=("Female", "Male", "Other"))
    table.loc[table["sex"] == "Other", "approved"] = None
    table.to_csv("loans.csv", index=False)
    ran = fairicl(*loans[:-1], "model=knn", "mitigation=thresholds", "gate.metrics=[di]")
    assert ran.code == 3, ran.said
    assert "Many rows have no approved: Other (" in ran.said
    assert "Other has no answered rows" in ran.said
