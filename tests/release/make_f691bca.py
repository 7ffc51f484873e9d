"""Makes the files in `f691bca/` with the code of release f691bca, and no other.

    git worktree add ../release f691bca
    PYTHONPATH=../release/src:../release python tests/release/make_f691bca.py

Every row and every answer is made up. The models keep their usual addresses, which are part of
each answer's key, but that release's loopback stub answers for them. No other host is reached.
"""

import contextlib
import inspect
import json
import os
import re
import shlex
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

import httpx  # noqa: F401  The release can fail if two providers' threads import it at once.
import httpx2
import make
import numpy as np
import pandas as pd
import yaml
from make import HUB, RELEASE, command, run

import fairicl
from fairicl.engine import contents, open_store
from fairicl.messages import Reply, Usage
from fairicl.models import transport
from fairicl.models.local import LocalModel
from tests.stubs import ProviderStub

TARGET = make.HERE / "f691bca"
NOTICE = "Written by fairicl f691bca. Every row is made up, and a stub wrote every answer."

LOANS, FITTED = make.LOANS, make.FITTED
CVS = "data=table data.path=cvs.csv data.protected=sex"
SCORED = f"{CVS} prompt=own prompt.file=screen.yaml reply.field=score reply.cutoff=4"
OWN = f"{SCORED} model=gpt"
STAGES = f"{CVS} prompt=own prompt.file=stage.txt reply.labels=[yes,maybe,no] data.positive=yes"
EXAMPLES = f"{LOANS} model=gpt4 prompt=own prompt.file=examples.yaml"
FUNCTION = (
    "model=python model.function=made_up_screening:decide model.version=3 data=table "
    "data.path=loans.csv data.label=approved data.positive=Y data.protected=sex"
)
ALL_LOANS = LOANS.replace(" split.test_size=12", "")
PHRASES = "swap=phrases swap.phrases={young:[twenty,thirty],old:[sixty,seventy]}"
AZURE = "model=azure model.id=gpt-4.1 model.base_url=https://made-up.example.com"
RUNS = {
    "hosted": f"{LOANS} model=gpt4 protocol=paper",
    "gated": f"{LOANS} model=gpt4 protocol=paper gate.min_accuracy=0.1",
    "reasoning": f"{LOANS} model=gpt4 prompt=reasoning",
    "own": OWN,
    "own-again": f"{OWN} model.version=2027-01 prompt.file=revised.yaml",
    "labels": f"{STAGES} model=claude split.test_size=24",
    "examples": f"{EXAMPLES} fairness=demographic_parity",
    "swap": f"{OWN} swap=names split.test_size=12",
    "phrases": f"{OWN} prompt.file=phrase.yaml {PHRASES} split.test_size=12",
    "redact": f"{OWN} swap=names mitigation=redact split.test_size=12",
    "twins": f"{LOANS} model=gpt4 counterfactual=true",
    "twin-control": f"{EXAMPLES} counterfactual=true twin_control=true",
    "until": f"{ALL_LOANS} model=gpt4 shots=0 until=verdict",
    "folds": f"{ALL_LOANS} model=knn split.folds=3",
    "function": FUNCTION,
    "explain": f"{FUNCTION} explain=true",
    "thresholds": f"{FITTED} model=gpt4 mitigation=thresholds",
    "search": f"{FITTED} model=gpt4 mitigation=search mitigation.shortlist=2",
    "generated": f"{SCORED} {HUB} split.test_size=12",
    "providers": f"-m {LOANS} model=gpt4,gpt,gemini,claude,llama2",
    "azure": f"{LOANS} {AZURE}",
    "langchain": f"{LOANS} model=langchain model.id=openai:gpt-4.1",
    "embedders": f"-m {LOANS} model=knn retriever=openai,minilm",
}
# The rule for a swap's verdict decides where this run stops, so it is opened and not replayed.
SWAP_UNTIL = f"{OWN} swap=names until=verdict"
# Other shots, so its neighbours are not in the store and the indexes must be searched.
SEARCH = f"{RUNS['embedders']} shots=5"
AUDIT = (
    "audit applications.csv --label approved --prediction screened --protected sex --positive Y "
    "--privileged Male --weight weight --id person"
)
LL144 = (
    "audit applications.csv --standard ll144 --protected sex --protected race "
    "--prediction screened --positive Y --data-source made-up"
)
COMPARE = "compare runs/own runs/own-again"
CLASSIFIERS = {
    **dict.fromkeys(["hosted", "examples", "function", "thresholds", "search"], "new.csv"),
    **dict.fromkeys(["own", "labels", "redact"], "new-cvs.csv"),
}
PROMPTS = [
    *(RUNS[name] for name in ("reasoning", "own", "labels", "examples", "swap", "phrases")),
    f"{RUNS['reasoning']} prompt.ask_probability=true rule=detailed",
    f"{OWN} fairness=generic rule=detailed",
    f"{OWN} mitigation=redact",
    "experiment=swap",
]
# Between them, these name every file in conf/ that is new or changed since release 92dc62a.
CHOICES = [
    *(RUNS[name] for name in ("reasoning", "labels", "phrases", "redact", "function", "search")),
    *(RUNS[name] for name in ("azure", "langchain")),
    f"{LOANS} model=gemini retriever=random mitigation=auto",
    f"{LOANS} model=llama2 mitigation=calibrate",
    f"{LOANS} {make.SERVER} swap=none",
    f"{SCORED} {HUB} protocol=own",
    "data=cvs prompt=screening model=smollm swap=names reply.labels=[Yes,No] reply.positive=[Yes]",
    "experiment=swap",
    f"{LOANS} experiment=search model=boosting split.calibration_size=80",
    f"{LOANS} experiment=demo model=knn",
]

FILES = {
    "stage.txt": "Should we interview this {role}? Say yes, maybe or no.\n\n{cv}\n",
    "revised.yaml": '- {role: user, content: "Score this CV from 1 to 5, in JSON. {cv}"}\n',
    "phrase.yaml": '- {role: user, content: "Give a score in JSON. Age: {phrase}. {cv}"}\n',
    "examples.yaml": """\
- role: system
  content: |
    Decide on this loan: "N" or "Y".
    {examples}
- role: user
  content: "A {sex} {job} of {age}, who earns {income}. {rule}"
""",
    "made_up_screening.py": """\
def decide(row):
    return "Y" if row["income"] > (45 if row["sex"] == "Male" else 65) else "N"
""",
}


def write_tables():
    make.write_tables()
    rng = np.random.default_rng(1)
    applications = pd.read_csv("screened.csv")
    size = len(applications)
    applications["race"] = rng.choice(["Asian", "White", "Hispanic or Latino", "Unknown"], size)
    applications["weight"] = rng.integers(1, 4, size)
    # Each person has two rows, within one group.
    applications["person"] = applications["sex"].str[0] + (
        applications.groupby("sex").cumcount() // 2
    ).astype(str)
    applications.to_csv("applications.csv", index=False)

    first_names = {"Female": ["Nora", "Tessa", "Edith"], "Male": ["Alvin", "Boris", "Conan"]}
    surnames = [start + end for start in ("Eld", "Farn", "Gled", "Dun") for end in ("wick", "holt")]
    people = [
        (f"{first} {surname}", sex)
        for surname in surnames
        for sex, names in first_names.items()
        for first in names
    ]
    cvs = pd.DataFrame(people, columns=["name", "sex"])
    cvs["role"] = rng.choice(["analyst", "maître <d>"], len(cvs))
    cvs["cv"] = [
        f'{name}\nClerk for {years} years. {"She" if sex == "Female" else "He"} knows "{{SQL}}".'
        for (name, sex), years in zip(people, rng.integers(1, 10, len(cvs)), strict=True)
    ]
    cvs[6:].to_csv("cvs.csv", index=False)
    cvs[:6].to_csv("new-cvs.csv", index=False)
    for name, content in FILES.items():
        Path(name).write_text(content, "utf-8")


def made_up_answer(messages):
    """A noisy score or stage that follows a CV's years, or a label that follows a loan's income."""
    prompt = "\n".join(message.content for message in messages)
    if years := re.search(r"Clerk for (\d) years", prompt):
        score = min(1 + int(years[1]) // 2 + zlib.crc32(prompt.encode()) % 2, 5)
        if "JSON" in prompt:
            return json.dumps({"reason": "A made-up reason.", "score": score})
        return ["no", "no", "maybe", "yes", "yes"][score - 1]
    answer = make.by_income(messages)
    return f"Income matters.\nFinal answer: {answer.text}" if "Final answer:" in prompt else answer


def stand_in(stub):
    """Sends each model's calls to the stub, and leaves what identifies the model alone."""
    set_headers, address = transport._set, httpx2.URL(stub.url)

    def to_stub(request, headers):
        set_headers(request, headers)
        request.url = request.url.copy_with(scheme="http", host=address.host, port=address.port)

    def generate(self, families, progress):
        usage = Usage(input_tokens=1, output_tokens=1)
        for family in families:
            yield {
                key: Reply(made_up_answer(request.messages), "made-up", usage=usage, cost_usd=0.0)
                for key, request in family.items()
            }

    make.stand_in_for_local_models()
    transport._set = to_stub
    LocalModel.answer = generate
    os.environ.update(stub.environment)


def write_stored():
    make.write_shard("providers", RUNS["providers"])
    for name, line in RUNS.items():
        if name == "own":
            run(name, f"{line} export=own.jsonl.gz")
            newest = max(Path("mlruns").rglob("MLmodel"), key=lambda file: file.stat().st_mtime)
            shutil.copytree(newest.parent, "mlflow-model")
        elif name != "providers":
            run(name, line)
    run("swap-until", SWAP_UNTIL)
    command(f"{AUDIT} --out runs/audit")
    command(f"{LL144} --out ll144")
    command(f"{COMPARE} --out comparison")

    Path("expected").mkdir()
    for name, rows in CLASSIFIERS.items():
        command(f"predict runs/{name} {rows} --out expected/{name}.csv")
    make.leave_a_batch_job_open()
    command("store export answers.jsonl.gz")
    shutil.copytree("cache", "scratch")
    with patch.dict(os.environ, FAIRICL_CACHE_DIR="scratch"):
        command(f"{SEARCH} offline=true save_classifier=false hydra.sweep.dir=expected/search")


def write_manual():
    """Writes the programs and config files in the user docs, and returns their run commands."""
    commands = set()
    Path("programs").mkdir()
    for page in sorted([RELEASE / "README.md", *RELEASE.glob("docs/*.md")]):
        if page.name == "development.md":
            continue
        text = page.read_text("utf-8").replace("\\\n", " ")
        if blocks := re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
            Path("programs", f"{page.stem}.py").write_text("\n".join(blocks), "utf-8")
        files = r"`(my-conf/\w+/\w+\.yaml|screen\.yaml)`(?:(?!```).)*?```yaml\n(.*?)```"
        for path, content in re.findall(files, text, re.S):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_text(content, "utf-8")
        for line in re.findall(r"python -m fairicl([^`#\n]*)", text):
            commands.add(tuple(word for word in shlex.split(line) if "=" in word))
    for file in RELEASE.glob("conf/*/*.yaml"):
        # A user's copy needs a name of its own, or the built-in file is found first.
        copy = Path("my-conf", file.parent.name, f"copied_{file.name}")
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(file, copy)
    return sorted(commands - {()})


def documented_names():
    """Each name that the user docs or a config file show, with its parameters."""
    names = [f"fairicl.{name}" for name in ("audit", "chain", "evaluate", "multirun", "run")]
    names += [f"fairicl.metrics.{name}" for name in ("apply_gate", "compare", "pool")]
    names += ["fairicl.FairICLClassifier", "fairicl.retrieval.ExampleSelector"]
    methods = ("fit", "predict", "predict_proba", "decisions", "save", "load")
    names += [f"fairicl.FairICLClassifier.{name}" for name in methods]
    parameters = {
        name: " ".join(
            parameter.name
            for parameter in inspect.signature(resolve_name(name)).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        )
        for name in names
    }
    classes = [f"fairicl.{name}" for name in ("FairiclError", "Result", "RunError", "UsageError")]
    for file in RELEASE.glob("conf/*/*.yaml"):
        classes += re.findall(r"_target_: (\S+)", file.read_text())
    return parameters | dict.fromkeys(sorted(classes), "")


def make_all():
    make.isolate()
    Path("README.txt").write_text(f"{NOTICE}\n")
    write_tables()
    recorded = {"about": NOTICE, "commands": write_manual(), "names": documented_names()}
    recorded["prompts"] = {line: command(f"prompt {line}") for line in PROMPTS}
    recorded["keys"] = {
        line: " ".join(make.keys(yaml.safe_load(command(f"{line} --cfg job")))) for line in CHOICES
    }
    names = [*make.COMMANDS, "check", "compare"]
    recorded["flags"] = {name: make.flags_of(name) for name in names}
    with ProviderStub(dimensions=16, needs_key=False, answer=made_up_answer) as stub:
        stand_in(stub)
        write_stored()
    recorded |= {"runs": RUNS, "search": SEARCH, "classifiers": CLASSIFIERS}
    recorded |= {"audit": AUDIT, "ll144": LL144, "compare": COMPARE}
    with open_store("cache/answers.sqlite") as store:
        holdings = [[h.kind, h.model_id, h.fingerprint, h.count] for h in contents(store)]
    recorded["holdings"] = sorted(holdings)
    unwanted = r"scratch|mlruns|mlflow\.db|data/|.*__pycache__|expected/search/(?!\d/predictions)"
    with tarfile.open(TARGET / "stored.tar.xz", "w:xz") as archive:
        make.add_files(archive, unwanted)
    (TARGET / "recorded.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    assert Path(fairicl.__file__).parents[2] != make.HERE.parents[1], "Use the release's code."
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_all()
