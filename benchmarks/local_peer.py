"""lm-eval's side of `benchmarks.local` and `benchmarks.generation`.

It runs in the peers' environment, without fairicl.
"""

import json
import os
import sys
import time
from pathlib import Path

import datasets
import lm_eval
from lm_eval.api.instance import Instance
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


def write(model, texts, max_tokens, batch_size):
    settings = {"until": [], "do_sample": False, "max_gen_toks": max_tokens}
    requests = [
        Instance("generate_until", {}, (text, settings), at) for at, text in enumerate(texts)
    ]
    model.batch_size_per_gpu = batch_size
    start = time.perf_counter()
    written = model.generate_until(requests, disable_tqdm=True)
    return {"seconds": time.perf_counter() - start, "texts": written}


def generated(model, job):
    """Every prompt at every batch size. Each prompt ends with the start of its answer."""
    texts = [
        model.tokenizer.apply_chat_template(messages, continue_final_message=True, tokenize=False)
        for messages, _ in job["prompts"]
    ]
    write(model, texts[:1], 2, 1)  # Start-up.
    return {size: write(model, texts, job["max_tokens"], size) for size in job["batch_sizes"]}


def scored(model, job):
    documents = [document(model.tokenizer, *prompt) for prompt in job["prompts"]]
    run(model, documents[:1], 1)  # Start-up.
    trial = documents[: job["trial"]]
    trials = {size: run(model, trial, size) for size in job["batch_sizes"]}
    best = min(trials, key=lambda size: trials[size][0])
    seconds, log_odds = trials[best] if trial == documents else run(model, documents, best)
    rates = {size: len(trial) / taken for size, (taken, _) in trials.items()}
    return {"trials": rates, "batch_size": best, "seconds": seconds, "log_odds": log_odds}


def main(job_file, result_file):
    job = json.loads(Path(job_file).read_text())
    model = HFLM(job["id"], revision=job["revision"], dtype="float32", device="cpu")
    result = (generated if "max_tokens" in job else scored)(model, job)
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
