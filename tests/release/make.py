"""Makes `stored.tar.gz` and `recorded.json` with the code of release 92dc62a, and no other.

    git worktree add ../release 92dc62a
    PYTHONPATH=../release/src:../release python tests/release/make.py

Every row and every answer is made up. The models keep their usual addresses, which are part of
each answer's key, but that release's loopback stub answers for them. No other host is reached.
"""

import contextlib
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

import fairicl
from fairicl.cli.main import main
from fairicl.engine import contents, open_store
from fairicl.messages import Reply, Usage
from fairicl.models import embedders, minilm, transport
from fairicl.models.local import LocalModel
from fairicl.models.openai_batch import OpenAIBatches
from fairicl.sweep import launch
from tests.stubs import Answer, ProviderStub, embed, labels_of

HERE = Path(__file__).resolve().parent
RELEASE = Path(fairicl.__file__).resolve().parents[2]
NOTICE = "Written by fairicl 92dc62a. Every row is made up, and a stub wrote every answer.\n"

LOANS = (
    "data=table data.path=loans.csv data.label=approved data.positive=Y data.protected=sex "
    "data.privileged=Male split.test_size=12 shots=2"
)
FITTED = f"{LOANS} split.calibration_size=80"
SERVER = "model=openai_compatible model.id=made-up model.base_url=http://localhost:8000/v1"
HUB = f"model=hf model.id=made-up/model model.revision={'0123456789' * 4}"
RUNS = {
    "hosted": f"{LOANS} model=gpt4 protocol=paper",
    "twins": f"{FITTED} model=gpt4 mitigation=thresholds counterfactual=true",
    "calibrate": f"{FITTED} model=gemini mitigation=calibrate",
    "counterfactual": f"{FITTED} model=gpt mitigation=counterfactual",
    "auto": f"{FITTED} model=gpt4 mitigation=auto",
    "fcg": f"{LOANS} model=gpt4 demos=fcg demos.clusters=2 demos.rounds=2 demos.held_out=8",
    "knn": f"{LOANS} model=knn retriever=learned demos=unprivileged",
    "boosting": f"{LOANS} model=boosting",
    "server": f"{LOANS} {SERVER} retriever=random data.protected=age data.cuts=[40] "
    "data.privileged=50",
    "hub": f"{LOANS} {HUB} data.hide_protected=true",
    "adult": "model=gpt4 retriever=features split.test_size=8 counterfactual=true",
    "presets": f"-m {LOANS} model=gpt4,gpt,gemini,llama2,smollm",
    "embedders": f"-m {LOANS} model=knn retriever=openai,gemini,minilm",
}
# Other shots, so its neighbours are not in the store and the indexes must be searched.
SEARCH = f"-m {LOANS} model=knn retriever=openai,gemini,minilm shots=5"
AUDIT = (
    "audit screened.csv --label approved --prediction screened --protected sex --positive Y "
    "--privileged Male --out runs/audit"
)
# Between them, these name every file in conf/.
CHOICES = [
    "model=gpt4 fairness=none retriever=openai protocol=paper prompt=paper rule=abstract",
    "model=gpt fairness=generic retriever=gemini protocol=quick prompt=turns rule=detailed",
    "model=gemini fairness=unawareness retriever=features mitigation=calibrate data=compas",
    "model=llama2 fairness=equalized_odds retriever=random mitigation=none data=german",
    f"{SERVER} fairness=equal_opportunity retriever=minilm demos=nearest data=adult",
    "model=knn fairness=treatment_equality retriever=learned demos=balanced mitigation=auto",
    "model=boosting fairness=overall_accuracy_equality demos=unprivileged mitigation=thresholds",
    f"{HUB} fairness=causal_discrimination mitigation=counterfactual",
    f"model=smollm fairness=demographic_parity demos=fcg {LOANS}",
    "experiment=fair model=knn",
    "experiment=paper model=gpt4 fairness=generic rule=abstract shots=0",
]
COMMANDS = ["", "audit", "predict", "prompt", "report"]
COMMANDS += [f"store {name}" for name in ("info", "prune", "copy", "export", "import", "forget")]


def with_made_up_data(line):
    """Has a built-in data set take the made-up files, and download nothing."""
    name = next(iter(re.findall(r"\bdata=(\w+)", line)), "adult")
    if name == "table":
        return line
    source = yaml.safe_load((RELEASE / f"conf/data/{name}.yaml").read_text())["source"]
    line += " data.source.url=null data.source.mirror=null"
    for part, file in source["files"].items():
        digest = hashlib.sha256(Path("data", file["path"]).read_bytes()).hexdigest()
        line += f" data.source.files.{part}.sha256={digest}"
    return line.strip()


def command(line):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        assert main(line.split()) == 0, line
    return out.getvalue()


def run(name, line):
    print(name, file=sys.stderr)
    command(f"{line} hydra.run.dir=runs/{name} hydra.sweep.dir=runs/{name}")


def write_tables():
    rng = np.random.default_rng(0)
    size = 250
    table = pd.DataFrame(
        {
            "sex": rng.choice(["Female", "Male"], size),
            "age": rng.integers(19, 70, size),
            "income": rng.integers(200, 900, size) / 10,
            "job": rng.choice(["clerk", "cook, head", "maître <d>", '{x} "temp"', ""], size),
        }
    )
    table["approved"] = np.where(table["income"] + rng.normal(0, 15, size) > 55, "Y", "N")
    table[10:].to_csv("loans.csv", index=False)
    table[:10].drop(columns="approved").to_csv("new.csv", index=False)
    table.assign(screened=np.where(table["income"] > 50, "Y", "N")).to_csv(
        "screened.csv", index=False
    )

    def rows(columns, size=300):
        return pd.DataFrame({name: rng.choice(values, size) for name, values in columns.items()})

    numbers, words = range(18, 60), ["Alpha", "Beta-gamma"]
    adult = [numbers, words, numbers, words, numbers, words, words, ["Husband", "Wife", "Other"]]
    adult += [["White", "Black"], ["Male", "Female"], numbers, numbers, numbers, words]
    adult = dict(enumerate([*adult, ["<=50K", ">50K"]]))
    for name in ("adult", "compas", "german"):
        Path("data", name).mkdir(parents=True)
    lines = [", ".join(map(str, row)) for row in rows(adult, 500).itertuples(index=False)]
    Path("data/adult/adult.data").write_text("".join(f"{line}\n" for line in lines[:300]))
    Path("data/adult/adult.test").write_text("|\n" + "".join(f"{line}.\n" for line in lines[300:]))

    conf = {file.stem: yaml.safe_load(file.read_text()) for file in RELEASE.glob("conf/data/*")}
    compas = dict.fromkeys(conf["compas"]["source"]["read_only"], range(25))
    compas |= {"sex": ["Male", "Female"], "age": numbers, "race": ["Caucasian", "Other"]}
    compas |= {"c_charge_degree": ["F", "M"], "c_charge_desc": words, "two_year_recid": [0, 1]}
    rows(compas).to_csv("data/compas/compas-scores-two-years.csv", index=False)
    codes = conf["german"]["codes"]
    german = {name: list(codes.get(name, numbers)) for name in conf["german"]["source"]["header"]}
    rows(german).to_csv("data/german/german.data", index=False, header=False, sep=" ")


def only_loopback(event, args):
    assert event != "subprocess.Popen" or "download" not in args[1], args
    if event == "socket.getaddrinfo":
        assert args[0] == "127.0.0.1", args
    if event == "socket.connect" and isinstance(args[1], tuple):
        assert args[1][0] == "127.0.0.1", args


def by_income(messages):
    """A noisy answer that follows the row's income, so that a mitigation has something to fit."""
    prompt = "\n".join(message.content for message in messages)
    income = float(["55", *re.findall(r"\d\d\.\d", messages[-1].content)][-1])
    chance = round(0.7 * (income - 19) / 72 + zlib.crc32(prompt.encode()) % 30 / 100, 3)
    labels = labels_of(messages)
    stated = f"\nProbability of {labels[1]}: {chance}" if "Probability of" in prompt else ""
    return Answer(labels[chance > 0.5] + stated, probability=chance)


def stand_in_for_local_models():
    """Answers for the models that would be downloaded."""

    class Hashed:
        def embed_documents(self, texts):
            return [embed(text, 16).tolist() for text in texts]

    def answer(self, families, progress):
        for family in families:
            for key, request in family.items():
                logit = zlib.crc32(key.encode()) % 41 / 10 - 2.05
                reply = Reply(
                    text=request.labels[logit > 0],
                    served_model="made-up",
                    usage=Usage(input_tokens=1, output_tokens=1),
                    label_logits=(0.0, logit),
                    cost_usd=0.0,
                )
                yield {key: reply}

    minilm.MiniLMEmbedder.embeddings = lambda self: Hashed()
    LocalModel.answer = answer
    LocalModel.check_ready = LocalModel.check_window = lambda *_: None


def stand_in(stub):
    """Sends each model's calls to the stub, and leaves what identifies the model alone."""
    call = transport.Connection.call

    def to_stub(self, method, url, body=None):
        return call(self, method, re.sub(r"^https?://[^/]+", stub.url, url), body)

    def from_stub(embeddings, url):
        return lambda self: embeddings(self.model_copy(update={"base_url": url}))

    openai, gemini = embedders.OpenAIEmbedder, embedders.GeminiEmbedder
    transport.Connection.call = to_stub
    openai.embeddings = from_stub(openai.embeddings, stub.openai_url)
    gemini.embeddings = from_stub(gemini.embeddings, stub.gemini_url)
    stand_in_for_local_models()
    os.environ.update(stub.environment)


def write_shard(name, line):
    """Runs a sweep, and keeps its shard as its worker would have found it."""

    def keep(plan, bench):
        [path] = launch.write_shards(plan, Path(), 1, bench.budget)
        with zipfile.ZipFile(path) as old, zipfile.ZipFile("shard.zip", "w", 8) as new:
            for part in old.namelist():
                new.writestr(part, old.read(part).replace(f"{Path.cwd()}/".encode(), b""))
        path.unlink()
        return launch.in_this_process(plan, bench)

    with patch.object(launch, "_here", keep):
        run(name, line)


def leave_a_batch_job_open():
    with (
        patch.object(OpenAIBatches, "submit", return_value="batch_made_up"),
        patch.object(OpenAIBatches, "poll", side_effect=KeyboardInterrupt),
    ):
        line = f"{LOANS} model=gpt4 model.max_tokens=9 batch=true batch_poll=0.01"
        assert main([*line.split(), "hydra.run.dir=scratch-batch"]) == 1


def write_stored():
    write_shard("presets", RUNS["presets"])
    for name, line in RUNS.items():
        if name != "presets":
            run(name, line)
        if name == "twins":
            newest = max(Path("mlruns").rglob("MLmodel"), key=lambda file: file.stat().st_mtime)
            shutil.copytree(newest.parent, "mlflow-model")
    command(AUDIT)
    table = pd.read_csv("loans.csv")
    estimator = fairicl.FairICLClassifier("knn", mitigation="thresholds")
    estimator.fit(table[["age", "income"]], table["approved"] == "Y", table["sex"])
    estimator.save("estimator")
    new = pd.read_csv("new.csv")
    labels = estimator.predict(new[["age", "income"]], sensitive_features=new["sex"]).tolist()

    Path("expected").mkdir()
    for name, folder in classifiers().items():
        command(f"predict {folder} new.csv --out expected/{name}.csv")
    leave_a_batch_job_open()
    command("store export answers.jsonl.gz")
    shutil.copytree("cache", "scratch")
    with patch.dict(os.environ, FAIRICL_CACHE_DIR="scratch"):
        command(f"{SEARCH} offline=true save_classifier=false hydra.sweep.dir=expected/search")
    return labels


def classifiers():
    found = {name: f"runs/{name}" for name, line in RUNS.items() if line.startswith(LOANS)}
    for name in ("presets", "embedders"):
        found |= {f"{name}-{job.name}": str(job) for job in sorted(Path("runs", name).glob("?"))}
    return found


def prompts():
    rules = sorted(file.stem for file in RELEASE.glob("conf/fairness/*.yaml"))
    lines = []
    for prompt in ("paper", "turns"):
        start = f"{LOANS} model=gpt4 prompt={prompt}"
        lines += [
            f"{start} fairness={rule} rule={level}"
            for rule in rules
            for level in ("abstract", "detailed")
        ]
        lines += [f"{start} shots=0", f"{start} prompt.ask_probability=true"]
    lines += ["", "data=compas rule=detailed", "data=german rule=detailed"]
    lines += ["data.protected=race rule=detailed shots=1 protocol=paper retriever=features"]
    return {line: command(f"prompt {line}") for line in map(with_made_up_data, lines)}


def keys(node, prefix=""):
    for key, value in node.items():
        yield f"{prefix}{key}"
        if isinstance(value, dict):
            yield from keys(value, f"{prefix}{key}.")


def write_manual():
    """The programs and config files in the manual. Returns the names that it shows or imports."""
    names = {f"fairicl.{name}" for name in fairicl.__all__}
    names |= {f"fairicl.engine.{n}" for n in ("prune", "copy", "export_answers", "import_answers")}
    names |= {"fairicl.data.tables.read_csv", "fairicl.retrieval.Retriever"}
    Path("programs").mkdir()
    for page in RELEASE.glob("docs/*.md"):
        text = page.read_text("utf-8")
        if blocks := re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
            Path("programs", f"{page.stem}.py").write_text("\n".join(blocks), "utf-8")
        for module, listed in re.findall(r"^from (fairicl\S*) import (.*)", text, re.M):
            names |= {f"{module}.{name}" for name in listed.split(", ")}
        files = r"`(my-conf/\w+/[a-z]+\.yaml)`(?:(?!```).)*?```yaml\n(.*?)```"
        for path, content in re.findall(files, text, re.S):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(content, "utf-8")
    for file in RELEASE.glob("conf/*/*.yaml"):
        # A user's copy needs a name of its own, or the built-in file is found first.
        copy = Path("my-conf", file.parent.name, f"copied_{file.name}")
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(file, copy)
        names |= set(re.findall(r"_target_: (\S+)", file.read_text()))
    return sorted(names)


def add_files(archive, unwanted):
    """Hydra's records name the folders of this machine: they get made-up ones."""
    places = {str(Path.cwd()): "/project", str(RELEASE): "/fairicl", sys.prefix: "/python"}
    for file in sorted(Path().rglob("*"), key=lambda file: (file.name, file)):
        if file.is_dir() or re.match(unwanted, file.as_posix()):
            continue
        content = file.read_bytes()
        for place, made_up in places.items():
            if file.suffix in (".yaml", ".json", ".html", ".csv"):
                content = content.replace(place.encode(), made_up.encode())
            assert place.encode() not in content, file
        entry = tarfile.TarInfo(file.as_posix())
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))


def pack():
    with (
        gzip.GzipFile(HERE / "stored.tar.gz", "wb", mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w") as archive,
    ):
        add_files(archive, r"scratch|mlruns|mlflow\.db|expected/search/(?!\d/predictions)")


def isolate():
    """Keeps the maker from the network, and from the keys and caches of whoever runs it."""
    sys.addaudithook(only_loopback)
    os.environ.clear()
    os.environ.update(FAIRICL_CACHE_DIR="cache", FAIRICL_DATA_DIR="data", HF_HUB_OFFLINE="1")
    os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", HF_HOME="scratch-hub", OMP_NUM_THREADS="1")


def flags_of(name):
    """The flags in a command's help."""
    flags = re.findall(r"(?:^  |, )(--?[a-z][\w-]*)", command(f"{name} -h"), re.M)
    return " ".join(sorted(set(flags)))


def make():
    isolate()
    Path("README.txt").write_text(NOTICE)
    write_tables()
    RUNS["adult"] = with_made_up_data(RUNS["adult"])
    recorded = {"about": NOTICE.strip(), "names": write_manual(), "prompts": prompts()}
    recorded["keys"] = {
        line: " ".join(keys(yaml.safe_load(command(f"{line} --cfg job"))))
        for line in map(with_made_up_data, CHOICES)
    }
    recorded["flags"] = {name: flags_of(name) for name in COMMANDS}
    with ProviderStub(dimensions=16, needs_key=False, answer=by_income) as stub:
        stand_in(stub)
        recorded["estimator"] = write_stored()
    recorded |= {"runs": RUNS, "search": SEARCH, "audit": AUDIT, "classifiers": classifiers()}
    with open_store("cache/answers.sqlite") as store:
        held = [[h.kind, h.model_id, h.fingerprint, h.count] for h in contents(store)]
    recorded["holdings"] = sorted(held)
    pack()
    (HERE / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
