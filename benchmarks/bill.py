"""The simulated bill for 17 rules at 20 shots, on a stub that caches as OpenAI documents."""

from benchmarks.harness import desk, judge, stub
from benchmarks.prompts import RULES


def main() -> None:
    with desk() as place, stub(0.05) as server:
        place.env["OPENAI_API_KEY"] = server.key
        for model, most in (("gpt4", 0.35), ("gpt", 0.25)):
            place.fairicl(
                *("--multirun", *RULES, f"model={model}", f"model.base_url={server.openai_url}"),
                *("retriever=features", "split.test_size=100", "save_classifier=false"),
            )
            bill = server.take_totals()["bill"]
            share = bill["cached_tokens"] / bill["input_tokens"]
            print(f"{model}: {bill['requests']:,} requests, {share:.0%} of input tokens cached")
            judge(
                "  Simulated bill against list price", bill["usd"] / bill["uncached_usd"], most=most
            )


if __name__ == "__main__":
    main()
