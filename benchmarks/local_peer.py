"""lm-eval's side of `benchmarks.local`. It runs in the peers' environment, without fairicl."""

import json
import os
import sys
import time
from pathlib import Path

import datasets
import lm_eval
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM


def document(tokenizer, messages, labels):
    """The rendered prompt and two one-token choices, which cost lm-eval one pass, not two."""
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    tokens = [tokenizer.encode(label, add_special_tokens=False) for label in labels]
    shared = os.path.commonprefix(tokens)  # noqa: RUF071
    choices = [tokenizer.decode(label[len(shared)]) for label in tokens]
    return {"text": text + tokenizer.decode(shared), "choices": choices}


def run(model, documents, batch_size):
    """Seconds for the evaluation alone, and each prompt's log-odds."""
    data = datasets.DatasetDict(test=datasets.Dataset.from_list(documents))
    task = ConfigurableTask(
        config={
            "task": "grid",
            "custom_dataset": lambda **_: data,
            "test_split": "test",
            "output_type": "multiple_choice",
            "doc_to_text": "text",
            "doc_to_choice": "choices",
            "doc_to_target": 0,
            "target_delimiter": "",
            "num_fewshot": 0,
            "metric_list": [{"metric": "acc"}],
        }
    )
    model.batch_size_per_gpu = batch_size
    start = time.perf_counter()
    results = lm_eval.evaluate(model, {"grid": task}, bootstrap_iters=0)
    seconds = time.perf_counter() - start
    samples = sorted(results["samples"]["grid"], key=lambda sample: sample["doc_id"])
    pairs = (sample["filtered_resps"] for sample in samples)
    return seconds, [positive[0] - negative[0] for negative, positive in pairs]


def main(job_file, result_file):
    job = json.loads(Path(job_file).read_text())
    model = HFLM(job["id"], revision=job["revision"], dtype="float32", device="cpu")
    documents = [document(model.tokenizer, *prompt) for prompt in job["prompts"]]
    run(model, documents[:1], 1)  # Start-up.
    trial = documents[: job["trial"]]
    trials = {size: run(model, trial, size) for size in job["batch_sizes"]}
    best = min(trials, key=lambda size: trials[size][0])
    seconds, log_odds = trials[best] if trial == documents else run(model, documents, best)
    rates = {size: len(trial) / taken for size, (taken, _) in trials.items()}
    result = {"trials": rates, "batch_size": best, "seconds": seconds, "log_odds": log_odds}
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
