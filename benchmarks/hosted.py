"""3,000 hosted prompts on a loopback stub: fairicl beside lm-eval and Inspect."""

import argparse
import json
from pathlib import Path
from statistics import median

from benchmarks import peers, prompts
from benchmarks.harness import Desk, Stub, desk, judge, stub, timed

IN_FLIGHT = 64
INSPECT_TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import match


@task
def adult():
    return Task(dataset=json_dataset("prompts.jsonl"), scorer=match())
"""


def lm_eval_command(folder: Path, server: Stub) -> list[str | Path]:
    task = {
        "task": "adult",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "prompts.jsonl")}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "input",
        "doc_to_target": "target",
        "generation_kwargs": {"until": [], "max_gen_toks": 32},
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "tasks").mkdir()
    (folder / "tasks" / "adult.yaml").write_text(json.dumps(task))
    model = (
        f"model=gpt-4.1,base_url={server.openai_url}/chat/completions,num_concurrent={IN_FLIGHT}"
    )
    return [
        *(peers.ensure() / "lm_eval", "--model", "local-chat-completions", "--model_args", model),
        *("--tasks", "adult", "--include_path", "tasks", "--apply_chat_template"),
    ]


def inspect_command(folder: Path) -> list[str | Path]:
    (folder / "adult.py").write_text(INSPECT_TASK)
    return [
        *(peers.ensure() / "inspect", "eval", "adult.py", "--model", "openai-api/stub/gpt-4.1"),
        *("--max-connections", str(IN_FLIGHT), "--max-tokens", "32", "--display", "none"),
    ]


def ours(place: Desk, server: Stub, setting: list[str]) -> float:
    place.empty_store()
    place.env["OPENAI_API_KEY"] = server.key
    calls = [f"model.base_url={server.openai_url}", f"model.concurrency={IN_FLIGHT}"]
    return place.fairicl(*setting, *calls).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=3, help="for fairicl and lm-eval")
    args = parser.parse_args()
    setting = ["model=gpt4", "retriever=features", f"split.test_size={args.rows}"]
    [requests] = prompts.of_jobs(setting)
    texts = [request.messages[0].content for request in requests]
    print(f"{len(texts):,} prompts of {sum(map(len, texts)) // len(texts):,} characters")

    with desk() as place, stub(0.2) as server:
        lines = [json.dumps({"input": text, "target": requests[0].labels[0]}) for text in texts]
        (place.folder / "prompts.jsonl").write_text("\n".join(lines))
        env = {
            **dict.fromkeys(("OPENAI_API_KEY", "STUB_API_KEY"), server.key),
            "STUB_BASE_URL": server.openai_url,
            "HF_DATASETS_CACHE": str(place.folder / "datasets"),
            "HF_HUB_OFFLINE": "1",
        }
        lm_eval, inspect = lm_eval_command(place.folder, server), inspect_command(place.folder)
        sides = {
            "fairicl": lambda: ours(place, server, setting),
            "lm-eval": lambda: timed(lm_eval, place.folder, env).seconds,
            "Inspect": lambda: timed(inspect, place.folder, env).seconds,
        }
        times: dict[str, list[float]] = {name: [] for name in sides}
        for name in [*(["fairicl", "lm-eval"] * args.repeats), "Inspect"]:
            times[name].append(sides[name]())
            totals = server.take_totals()
            assert totals["bill"]["requests"] >= len(set(texts)), f"{name} skipped prompts"
            print(f"  {name}: {times[name][-1]:.1f} s, of which {totals['seconds']:.1f} s calling")
    for peer, most in (("lm-eval", 0.75), ("Inspect", 0.3)):
        judge(f"Time against {peer}", median(times["fairicl"]) / median(times[peer]), most=most)

    with desk() as place, stub(0.5) as server:
        ours(place, server, setting)
        totals = server.take_totals()
    rate = totals["received"] / totals["seconds"]
    judge(
        f"Share of the limit at 500 ms ({rate:.1f} a second)", rate / (IN_FLIGHT / 0.5), least=0.95
    )


if __name__ == "__main__":
    main()
