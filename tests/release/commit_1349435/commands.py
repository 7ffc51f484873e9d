"""The commands that were recorded with commit 1349435, and how to run one and read its outcome.

Both the recording script and the tests use this module. It reaches fairicl only through the
command line and the files that a command writes, so the same code runs on both sides.
"""

import contextlib
import csv
import hashlib
import io
import json
import math
import os
import random
import re
import socket
import sqlite3
import sys
import zlib
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import httpx2

from fairicl.cli.main import main
from tests.stubs import Answer, ProviderStub, labels_of

AUDIT = "audit decisions.csv --positive Y"
SCREENED = f"{AUDIT} --prediction screened"
LABELLED = f"{SCREENED} --label approved"
UNLABELLED = "data=table data.path=loans.csv data.positive=Y data.protected=sex"
LOANS = f"{UNLABELLED} data.label=approved data.privileged=Male"
FITTED = f"{LOANS} split.test_size=150 split.calibration_size=200"
HOSTED = f"{LOANS} model=gpt4 shots=2 split.test_size=24"
FUNCTION = "model=python model.version=1 model.function=made_up_models"
TWINS = f"{LOANS} counterfactual=true split.test_size=200 {FUNCTION}"
CVS = f"data=table data.path=cvs.csv data.positive=Y {FUNCTION}"
NAMES = "swap=names swap.names=names.csv swap.by=[origin]"

# A command's name is also the name of its output folder.
RUNS = {
    "audit-two-groups": f"{LABELLED} --protected sex --privileged Male --gate-metrics di "
    "--gate-metrics tpr",
    "audit-tiny-groups": f"{LABELLED} --protected region --score score --gate-metrics impact",
    "audit-weights-ids": f"{LABELLED} --protected sex --weight weight --id person "
    "--criterion equalized_odds --gate-min-accuracy 0.6",
    "audit-cutoff": "audit decisions.csv --prediction score --cutoff 0.5 --protected age --cuts 40",
    "audit-adverse": f"{LABELLED} --protected sex --protected race --adverse",
    "audit-no-labels": f"{AUDIT} --prediction lottery --protected sex --gate-metrics di "
    "--gate-metrics impact",
    "audit-not-strict": f"{AUDIT} --prediction lottery --protected race --gate-metrics di "
    "--no-gate-strict",
    "audit-blockers": f"{AUDIT} --prediction patchy --protected sex --gate-metrics di",
    "audit-ll144": f"{SCREENED} --standard ll144 --protected sex --protected race "
    "--data-source made-up",
    "knn-balanced": f"{LOANS} model=knn split.balanced=true split.test_size=120 gate.metrics=[di]",
    "boosting": f"{LOANS} model=boosting split.test_size=150 criterion=equal_opportunity",
    "knn-folds": f"{LOANS} model=knn split.folds=3 data.where={{age:{{max:35}}}}",
    "hosted-twins": f"{HOSTED} counterfactual=true hold_demos=true",
    "hosted-three-labels": "data=table data.path=cvs.csv data.protected=sex model=gpt prompt=own "
    "prompt.file=stage.txt reply.labels=[yes,maybe,no] data.positive=yes split.test_size=40",
    "function-explain": f"{LOANS} {FUNCTION}:biased explain=true split.test_size=400",
    "twins-fair": f"{TWINS}:fair gate.max_flip_rate=0.05",
    "twins-biased": f"{TWINS}:biased criterion=causal_discrimination gate.max_flip_rate=0.05",
    "twins-control": f"{TWINS}:noisy twin_control=true criterion=causal_discrimination "
    "gate.max_flip_rate=0.05",
    "twins-causal": f"{TWINS}:fair criterion=causal_discrimination",
    "twins-kept-proxy": f"{TWINS}:fair data.path=titled.csv criterion=causal_discrimination "
    "gate.max_flip_rate=0.05",
    "twins-hidden": f"{TWINS}:fair data.hide_protected=true criterion=unawareness "
    "gate.max_flip_rate=0.05",
    "twins-not-strict": f"{TWINS}:fair split.test_size=30 gate.max_flip_rate=0.05 "
    "gate.strict=false",
    "swap-fair": f"{CVS}:reads_merit {NAMES} gate.metrics=[swap]",
    "swap-biased": f"{CVS}:reads_names {NAMES} gate.metrics=[swap]",
    "swap-groups": f"{CVS}:scores_cv reply.cutoff=0.5 swap=names data.protected=sex "
    "split.test_size=40 gate.metrics=[swap,di]",
    "swap-redact": f"{CVS}:reads_names {NAMES} data.protected=sex mitigation=redact "
    "gate.metrics=[swap] gate.strict=false",
    "swap-phrases": f"{CVS}:reads_age data.path=ages.csv swap=phrases swap.repeats=2 "
    "swap.phrases={young:[twenty,thirty],old:[sixty,seventy]}",
    "until-ratios": f"{LOANS} {FUNCTION}:biased until=verdict criterion=demographic_parity",
    "until-accuracy": f"{LOANS} {FUNCTION}:fair until=verdict criterion=overall_accuracy_equality "
    "gate.min_accuracy=0.7",
    "until-twins": f"{UNLABELLED} {FUNCTION}:rarely_biased until=verdict counterfactual=true "
    "criterion=causal_discrimination gate.max_flip_rate=0.05",
    "until-further-names": f"{CVS}:noisy_on_names {NAMES} swap.tolerance=0.12 until=verdict "
    "gate.metrics=[swap]",
    "calibrate": f"{FITTED} {FUNCTION}:scores reply.cutoff=0.7 mitigation=calibrate",
    "thresholds": f"{FITTED} {FUNCTION}:scores reply.cutoff=0.5 mitigation=thresholds "
    "criterion=demographic_parity gate.metrics=[di]",
    "counterfactual": f"{FITTED} {FUNCTION}:scores reply.cutoff=0.5 mitigation=counterfactual "
    "counterfactual=true criterion=causal_discrimination",
    "auto": f"{FITTED} model=knn mitigation=auto",
    "search": f"{FITTED} {FUNCTION}:scores reply.cutoff=0.5 mitigation=search "
    "mitigation.shortlist=2 criterion=demographic_parity",
    "sweep-rules": f"-m {HOSTED} fairness=none,demographic_parity,causal_discrimination "
    "counterfactual=true gate.metrics=[di]",
    "sweep-seeds": f"-m {LOANS} model=knn split.test_size=80 seed=0,1",
    "sweep-redact": f"-m {CVS}:reads_names {NAMES} mitigation=none,redact",
}
# The old run, the new run and the flags of `fairicl compare`.
COMPARISONS = {
    "compare-ratios": ("audit-no-labels", "audit-blockers", "--gate --max-changed 0.5"),
    "compare-ratios-same": ("audit-two-groups", "audit-two-groups", "--gate"),
    "compare-twins-worse": ("twins-causal", "twins-biased", "--gate"),
    "compare-twins-control": ("twins-biased", "twins-control", "--gate"),
    "compare-swap-worse": ("swap-fair", "swap-biased", "--gate"),
    "compare-swap-better": ("swap-biased", "swap-fair", "--gate --no-gate-strict"),
    "compare-further-names": ("swap-biased", "until-further-names", "--gate"),
}
# The folders that are kept as commit 1349435 wrote them, beside those that are compared.
STORED = ("twins-control", "until-further-names", "audit-blockers", "compare-twins-worse")

# Columns of summary.csv that hold a path or a sentence.
_WORDED_COLUMNS = re.compile(r"folder|command|error|.*notes?|warnings")
_DECISION_COLUMNS = {
    "predictions.csv": "row_id group label prediction status demo_ids fold flipped "
    "control_flipped twin_group twin_prediction prediction_before",
    "swaps.csv": "row_id group variant prediction status control partial",
}


def run(name):
    """Runs a recorded command in the working folder, with an empty store. Returns its outcome."""
    folder, cache, line = Path("out", name), Path("caches", name).resolve(), RUNS[name]
    if line.startswith("audit"):
        line += f" --out {folder}"
    else:
        line += f" save_classifier=false hydra.run.dir={folder} hydra.sweep.dir={folder}"
    random.seed(0)  # For the made-up model that answers at random.
    with (
        patch.dict(os.environ, FAIRICL_CACHE_DIR=str(cache)),
        patch.object(sys, "path", list(sys.path)),
        _stub_in_place_of_openai() if "model=gpt" in line else contextlib.nullcontext(),
    ):
        exit_code = command(line)
    return {"exit_code": exit_code, "requests": _request_keys(cache), **_read_outcome(folder)}


def compare(name, runs, folder):
    """Runs a recorded comparison of two folders under `runs`. Returns its outcome."""
    old, new, flags = COMPARISONS[name]
    exit_code = command(f"compare {runs}/{old} {runs}/{new} {flags} --out {folder}")
    gate = _read_json(Path(folder, "comparison.json"))["gate"]
    checks = [f"{check['name']}: {_check_outcome(check)}" for check in gate["checks"]]
    return {
        "exit_code": exit_code,
        "metrics": _read_json(Path(folder, "metrics.json")),
        "gate": {"passed": gate["passed"], "checks": checks},
    }


def command(line):
    """Runs a command, which must finish whether or not its gate opens. Returns the exit code."""
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        exit_code = main(line.split())
    assert exit_code in (0, 3), f"{line}\n{output.getvalue()}"
    return exit_code


def _read_outcome(folder):
    """Returns the figures, decisions, gate and rounds in a folder, and those of a sweep's jobs."""
    outcome = {}
    if (folder / "metrics.json").exists():
        outcome["metrics"] = _read_json(folder / "metrics.json")
    for name, columns in _DECISION_COLUMNS.items():
        if (folder / name).exists():
            rows = _read_csv(folder / name)
            outcome[name] = _digest([[row.get(key) for key in columns.split()] for row in rows])
    if (folder / "impact.csv").exists():
        outcome["impact.csv"] = [_with_numbers(row) for row in _read_csv(folder / "impact.csv")]
    if (folder / "junit.xml").exists():
        outcome["gate"] = _read_gate(folder / "junit.xml")
    if (folder / "run.json").exists():
        stopping = _read_json(folder / "run.json").get("stopping")
        if stopping:
            outcome["stopped"] = stopping["stopped"]
            outcome["rounds"] = [
                f"{round_['rows']}x{round_['passes']}: {round_['verdict']}"
                for round_ in stopping["rounds"]
            ]
    if (folder / "summary.csv").exists():
        jobs = _read_csv(folder / "summary.csv")
        outcome["summary.csv"] = [_with_numbers(job) for job in jobs]
        outcome["jobs"] = [_read_outcome(folder / job["job"]) for job in jobs]
    return outcome


def _read_gate(junit):
    """Returns each check of a gate as "name: outcome", in order."""
    checks = []
    for case in ElementTree.parse(junit).iter("testcase"):
        failure = case.find("failure")
        if failure is not None:
            outcome = failure.get("type")
        elif case.find("skipped") is not None:
            outcome = "exempt"
        else:
            outcome = "passed"
        checks.append(f"{case.get('name')}: {outcome}")
    return checks


def _check_outcome(check):
    if check["passed"]:
        return "passed"
    return "undecided" if check["undecided"] else "failed"


def _request_keys(cache):
    """Returns the number and the digest of the keys under which the store holds a reply."""
    store = cache / "answers.sqlite"
    keys = []
    if store.exists():
        with contextlib.closing(sqlite3.connect(store)) as connection:
            keys = sorted(key for (key,) in connection.execute("SELECT key FROM fairicl_replies"))
    return {"count": len(keys), "digest": _digest(keys)}


def _with_numbers(row):
    """Returns a CSV row with its numbers parsed, and without blanks, paths and sentences."""
    values = {}
    for column, cell in row.items():
        if cell and not _WORDED_COLUMNS.fullmatch(column):
            is_number = re.fullmatch(r"-?\d+(\.\d*)?(e[-+]?\d+)?", cell)
            values[column] = float(cell) if is_number else cell
    return values


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def _read_json(file):
    return json.loads(file.read_text("utf-8"))


def _read_csv(file):
    with file.open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def _made_up_answer(messages):
    """Answers by a CV's years or a loan's income, with noise that depends on the whole prompt."""
    prompt = "\n".join(message.content for message in messages)
    noise = zlib.crc32(prompt.encode()) % 100 / 100
    if years := re.search(r"Clerk for (\d) years", prompt):
        return ["no", "maybe", "yes"][int((int(years[1]) + 2 * noise) // 4)]
    income = float(messages[-1].content.split(", ")[2])
    chance = round(1 / (1 + math.exp((50 - income) / 10 + 2 * noise - 1)), 3)
    return Answer(labels_of(messages)[chance > 0.5], probability=min(max(chance, 0.01), 0.99))


@contextlib.contextmanager
def _stub_in_place_of_openai():
    """Sends every call to the loopback stub. The model keeps its address, which is in its keys."""
    send, resolve = httpx2.AsyncHTTPTransport.handle_async_request, socket.getaddrinfo

    async def send_to_stub(transport, request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=stub.port)
        return await send(transport, request)

    def resolve_only_loopback(host, *args, **kwargs):
        assert host in ("127.0.0.1", b"127.0.0.1"), host
        return resolve(host, *args, **kwargs)

    with (
        ProviderStub(answer=_made_up_answer) as stub,
        patch.dict(os.environ, stub.environment, no_proxy="*", NO_PROXY="*"),
        patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", send_to_stub),
        patch.object(socket, "getaddrinfo", resolve_only_loopback),
    ):
        yield
