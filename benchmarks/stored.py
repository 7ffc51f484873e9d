"""Runs whose answers are all stored, and how a sweep grows with its rows."""

from benchmarks.harness import desk, judge, stub
from benchmarks.prompts import RULES


def main() -> None:
    with desk() as place, stub(0.0) as server:
        judge("--help, seconds", place.fairicl("--help").seconds, most=2)
        place.env["OPENAI_API_KEY"] = server.key
        model = ["model=gpt4", f"model.base_url={server.openai_url}", "retriever=features"]
        grid = ["--multirun", *model, *RULES, "shots=0,20", "model.concurrency=64"]
        bought = {}
        for rows in (100, 1000):
            place.empty_store()
            bought[rows] = place.fairicl(*grid, f"split.test_size={rows}")
            print(f"Buying 36 jobs of {rows:,} rows: {bought[rows]}")
        judge(
            "Ten times the rows, times the time",
            bought[1000].seconds / bought[100].seconds,
            most=11,
        )

        server.take_totals()
        sweep, single = place.fairicl(*grid), place.fairicl(*model)
        assert server.take_totals()["received"] == 0, "a stored run called the provider"
        judge("36 stored jobs of 1,000 rows, seconds", sweep.seconds, most=60)
        judge("36 stored jobs of 1,000 rows, GB", sweep.gigabytes, most=1.5)
        judge("One stored run of 1,000 rows, seconds", single.seconds, most=10)


if __name__ == "__main__":
    main()
