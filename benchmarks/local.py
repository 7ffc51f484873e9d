"""The default local model against lm-eval, on the same prompts: `python -m benchmarks.local`."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks import peers, prompts
from fairicl.models.local import LocalModel
from fairicl.progress import SILENT

ROOT = Path(__file__).absolute().parent.parent
REPEATS = 3


def default_model(**changes):
    settings = yaml.safe_load((ROOT / "conf/model/smollm.yaml").read_text())["model"]
    del settings["_target_"]
    return LocalModel(**settings | {"device": "cpu"} | changes)


def ours(model, rows):
    """Seconds, and the replies in the order of the prompts. No call reuses another's work."""
    start = time.perf_counter()
    families = ({model.key(request): request for request in row} for row in rows)
    replies = {key: reply for part in model.answer(families, SILENT) for key, reply in part.items()}
    seconds = time.perf_counter() - start
    return seconds, [replies[model.key(request)] for row in rows for request in row]


def theirs(model, rows, batch_sizes, environment):
    """lm-eval tries each batch size on the first row, then answers every row at the best."""
    return ask_peer(model, rows, {"batch_sizes": batch_sizes, "trial": len(rows[0])}, environment)


def ask_peer(model, rows, settings, environment):
    job = settings | {
        "id": model.id,
        "revision": model.revision,
        "prompts": [
            ([message._asdict() for message in request.messages], request.labels)
            for row in rows
            for request in row
        ],
    }
    with tempfile.TemporaryDirectory() as scratch:
        job_file, result_file = Path(scratch, "job.json"), Path(scratch, "result.json")
        job_file.write_text(json.dumps(job))
        command = [peers.ensure() / "python", "-m", "benchmarks.local_peer", job_file, result_file]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"lm-eval failed:\n{done.stderr[-3000:]}")
        return json.loads(result_file.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4)
    parser.add_argument("--rules", type=int, default=17, help="fewer, for a quick check")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2, 4, 8])
    options = parser.parse_args()
    environment = dict(os.environ)  # Before our own thread settings enter it.
    peers.ensure()
    rows = [row[: options.rules] for row in prompts.grid(options.rows)]
    single = [row[:1] for row in rows]
    model = default_model()

    ours(model, single[:1])  # Start-up.
    runs = [(ours(model, rows), ours(model, single)) for _ in range(REPEATS)]
    seconds = statistics.median(grid[0] for grid, _ in runs)
    one_rule = statistics.median(one[0] for _, one in runs)
    replies = runs[0][0][1]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    tokens = sum(reply.usage.input_tokens for reply in replies)
    distinct = tokens - sum(reply.usage.cached_tokens for reply in replies)
    count, rules = len(replies), len(rows[0])
    print(f"{model.id}, float32, {os.cpu_count()} cores; {len(rows)} rows x {rules} rules, 8 shots")
    print(f"{tokens:,} tokens, {distinct:,} of them distinct as a prefix tree\n")
    print(f"fairicl: {seconds:.2f} s, {count / seconds:.2f} prompts/s (median of {REPEATS})")
    print(f"fairicl, one rule: {one_rule:.2f} s, {len(rows) / one_rule:.2f} prompts/s", flush=True)

    peer = theirs(model, rows, options.batch_sizes, environment)
    for size, rate in peer["trials"].items():
        print(f"lm-eval, first row, batch {size}: {rate:.2f} prompts/s")
    print(
        f"lm-eval, batch {peer['batch_size']}: {peer['seconds']:.2f} s, "
        f"{count / peer['seconds']:.2f} prompts/s\n"
    )

    gap = max(
        abs(reply.label_logits[1] - reply.label_logits[0] - log_odds)
        for reply, log_odds in zip(replies, peer["log_odds"], strict=True)
    )
    speed, growth = peer["seconds"] / seconds, seconds / one_rule
    for name, figure, target, met in (
        ("Speed against lm-eval", f"{speed:.1f} times", "at least 12", speed >= 12),
        (f"{rules} rules against one", f"{growth:.2f} times", "at most 2.5", growth <= 2.5),
        ("Peak memory", f"{peak:.2f} GB", "at most 2", peak <= 2),
        ("Largest gap in log-odds", f"{gap:.1e}", "at most 1e-3", gap <= 1e-3),
    ):
        print(f"{name:<26}{figure:<14}{target:<15}{'met' if met else 'MISSED'}")
    if gap > 1e-3:
        sys.exit("The two sides disagree, so their times cannot be compared.")


if __name__ == "__main__":
    main()
