import pytest


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fairness=demografic_parity", "Did you mean 'demographic_parity'"),
        ("shot=4", "Did you mean 'shots'"),
        ("model.concurency=4", "Did you mean 'model.concurrency'"),
        ("model.concurrency=0", "model.concurrency=0"),
        ("shots=-1", "shots=-1 will not do: it must be at least 0"),
        ("shots=abc", "shots=abc will not do: it must be a whole number"),
        ("shots=1.5", "whole number"),
        ("shots=true", "whole number"),
        ("shots=5000", "shots=5000 is too many"),
        ("shots=0,8", "--multirun"),
        ("shots", "neither KEY=VALUE nor a command"),
        ("data.columns=[age", "close each bracket"),
        ("data.positive=>50K", "'>50K'"),
        ("split.test_size=5000", "split.test_size=5000 is too many"),
        ("data.label=aproved", "approved"),
        ("data.path=nowhere.csv", "nowhere.csv"),
        ("criterion=parity", "not a definition of fairness"),
        ("gate.metrics=[tpp]", "tpr"),
        ("budget_usd=-1", "at least 0"),
        ("budget_usd=0.000001", "Nothing was spent"),
        ("model.id=own-model budget_usd=5", "price"),
        ("model.window=100", "window"),
        ("model.api_key_env=NO_SUCH_KEY", "NO_SUCH_KEY"),
        ("mitigation=thresholds fairness=unawareness", "cannot serve"),
        ("hold_demos=true", "counterfactual=true"),
        ("fairness.abstract='Mind{atribute}'", "Did you mean 'attribute'"),
        ("model._target_=pathlib.Path", "not a subclass"),
        ("-m budget_usd=1,2", "covers the whole sweep"),
        ("-m shots=8,5000", "too many"),
        ("gate.strict=true", "gates nothing"),
        ("export=.", "Name a new file"),
        ("export=loans.csv/a.gz", "Cannot write"),
        ("-m seed=1,2 hydra.sweep.subdir=x", "one folder"),
        ("-m seed=1,2 hydra.sweep.subdir=${nothing}", "nothing"),
        ("~fairness", "fairness is not set"),
        ("fairness=null", "fairness=none"),
        ("+experiment=fair", "with no +"),
        ("--config-dir nowhere", "does not exist"),
        ("--config-dir ~nowhere", "does not exist"),
        ("data.path='~nowhere.csv'", "~nowhere.csv"),
        ("prompt=own prompt.file='~nowhere.txt'", "~nowhere.txt cannot be read"),
    ],
)
def test_one_message_and_nothing_spent(fairicl, loans, gpt4, stub, mlflow_runs, words, expected):
    ran = fairicl(*loans, *gpt4, *words.split())
    assert (ran.code, stub.received) == (2, 0), ran.said
    assert expected in ran.err
    assert ran.err.count("\n") == 1
    assert not mlflow_runs()


@pytest.mark.parametrize(
    "override",
    ["+model.api_key=hunter2", "model.base_url=http://me:hunter2@127.0.0.1:1/v1", "+key=hunter2"],
)
@pytest.mark.usefixtures("mlflow_store")
def test_a_secret_in_an_override_is_refused_and_written_nowhere(
    fairicl, loans, gpt4, tmp_path, override
):
    ran = fairicl(*loans, *gpt4, override)
    assert ran.code == 2
    assert "hunter2" not in ran.said
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]


def test_a_tilde_is_the_home_folder_only_where_it_names_one(fairicl, loans, workdir, monkeypatch):
    (home := workdir / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    (workdir / "loans.csv").rename(workdir / "~draft.csv")
    for store in ("~answers.db", "~/answers.db"):
        ran = fairicl(*loans, "model=knn", "data.path='~draft.csv'", f"store='{store}'")
        assert ran.code == 0, ran.said
    assert (workdir / "~answers.db").is_file()
    assert (home / "answers.db").is_file()


def test_no_embedding_is_bought_for_a_run_that_cannot_start(fairicl, adult, stub, monkeypatch):
    line = [*adult, "model=llama2", f"model.base_url={stub.replicate_url}", "split.test_size=8"]
    line.append(f"retriever.base_url={stub.openai_url}")
    too_long = fairicl(*line, "shots=200")
    monkeypatch.delenv("REPLICATE_API_TOKEN")
    no_key = fairicl(*line)
    assert (too_long.code, no_key.code, stub.received) == (2, 2, 0)
    assert "4,096-token window" in too_long.err
    assert "REPLICATE_API_TOKEN" in no_key.err


def test_missing_data_says_which_files_to_put_where(fairicl, tmp_path):
    ran = fairicl("model=knn", "data.source.url=null", "data.source.mirror=null")
    assert ran.code == 2
    assert "adult.data" in ran.err
    assert str(tmp_path / "data") in ran.err


def test_unlike_protocols_are_not_swept_together(fairicl, adult):
    ran = fairicl("-m", *adult, "model=gpt4,smollm")
    assert ran.code == 2
    assert "protocol=" in ran.err
