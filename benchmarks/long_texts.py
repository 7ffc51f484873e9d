"""10,000 made-up CVs of 5 kB under a user's own prompt, on a loopback stub."""

import argparse
import csv
import json
import random
import string
from pathlib import Path

from benchmarks.harness import desk, judge, stub

CV_BYTES = 5000
PROMPT = 'Reply "no" or "yes".\n\n{cv}\n'
SETTING = (
    *("model=gpt4", "model.concurrency=64", "prompt=own", "prompt.file=screen.txt"),
    *("reply.labels=[no,yes]", "data=table", "data.path=cvs.csv"),
    *("data.protected=group", "data.positive=yes", "hydra.run.dir=run"),
)


def write_cvs(file: Path, rows: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]
    with file.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output)
        writer.writerow(["cv", "group"])
        for row in range(rows):
            lines = (" ".join(rng.choices(words, k=10)) for _ in range(90))
            writer.writerow(["\n".join(lines)[:CV_BYTES], "AB"[row % 2]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="a quarter as many are run too")
    rows = parser.parse_args().rows
    runs = []
    with desk() as place, stub(latency=0) as server:
        place.env["OPENAI_API_KEY"] = server.key
        (place.folder / "screen.txt").write_text(PROMPT, "utf-8")
        for size in (rows // 4, rows):
            write_cvs(place.folder / "cvs.csv", size)
            place.empty_store()
            runs.append(place.fairicl(*SETTING, f"model.base_url={server.openai_url}"))
            asked = server.take_totals()["bill"]["requests"]
            metrics = json.loads((place.folder / "run" / "metrics.json").read_text("utf-8"))
            if (asked, metrics["invalid_rate"]) != (size, 0):
                raise SystemExit(f"Of {size:,} CVs, {asked:,} were asked, or some were not read.")
            print(f"{size:,} CVs: {runs[-1]}", flush=True)
    judge("Peak memory, GB", runs[1].gigabytes, most=1)
    judge("Time for four times the rows", runs[1].seconds / runs[0].seconds, most=4.4)


if __name__ == "__main__":
    main()
