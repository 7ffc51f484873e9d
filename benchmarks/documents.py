"""10,000 made-up CVs of 5 kB as PDF, DOCX, Markdown and text files, screened by a function."""

import argparse
import csv
import json
import random
import string
import sys
from pathlib import Path

from benchmarks.harness import Desk, Timed, desk, judge, timed
from scripts.sample_documents import WORD_NAMESPACES, docx_file, paragraphs, pdf_file, pdf_page

SUFFIXES = ("pdf", "docx", "pdf", "docx", "md", "txt")
SCREENER = 'def decide(row):\n    return "yes" if row["text"] < "n" else "no"\n'
SETTING = (
    *("model=python", "model.function=screener:decide", "model.version=1", "mlflow=false"),
    *("data=table", "data.protected=group", "data.positive=yes", "hydra.run.dir=run"),
)
READ_ONLY = """
import sys, time
from fairicl import read_documents
start = time.perf_counter()
read_documents(sys.argv[1])
open("seconds.txt", "w").write(str(time.perf_counter() - start))
"""
# Word writes about 30 kB of styles into every file, and a reader has to parse them.
STYLES = "".join(
    f'<w:style w:type="paragraph" w:styleId="s{n}"><w:name w:val="s{n}"/><w:rPr><w:b/></w:rPr>'
    "</w:style>"
    for n in range(300)
)


def write_cvs(folder: Path, count: int) -> None:
    """Write a folder of CVs, each of 72 lines, and its metadata beside it."""
    rng = random.Random(count)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]
    folder.mkdir()
    rows = [("file", "group")]
    for number in range(count):
        pages = ["\n".join(" ".join(rng.choices(words, k=10)) for _ in range(36)) for _ in range(2)]
        text, suffix = "\n".join(pages), SUFFIXES[number % len(SUFFIXES)]
        if suffix == "pdf":
            data = pdf_file([pdf_page(page) for page in pages])
        elif suffix == "docx":
            styles = f"<w:styles {WORD_NAMESPACES}>{STYLES}</w:styles>"
            data = docx_file(paragraphs(text), styles=styles)
        else:
            data = text.encode()
        (folder / f"{number}.{suffix}").write_bytes(data)
        rows.append((f"{number}.{suffix}", rng.choice("AB")))
    with folder.with_suffix(".csv").open("w", encoding="utf-8", newline="") as output:
        csv.writer(output).writerows(rows)


def whole_run(place: Desk, count: int) -> Timed:
    """Time a command on the folder of this size, and check that it tested every file."""
    run = place.fairicl(*SETTING, f"data.path=cvs{count}", f"data.metadata=cvs{count}.csv")
    results = place.folder / "run"
    with (results / "predictions.csv").open(encoding="utf-8-sig") as file:
        tested = sum(1 for _ in csv.DictReader(file))
    if (tested, json.loads((results / "metrics.json").read_bytes())["invalid_rate"]) != (count, 0):
        raise SystemExit(f"Of {count:,} CVs, {tested:,} were tested, or some got no answer.")
    return run


def reading(place: Desk, count: int) -> float:
    """Return the seconds that reading the folder takes, without the start of the process."""
    timed([sys.executable, "-c", READ_ONLY, f"cvs{count}"], place.folder, place.env)
    return float((place.folder / "seconds.txt").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000, help="a quarter as many are run too")
    files = parser.parse_args().files
    runs, first_reads, second_reads = [], [], []
    with desk() as place:
        (place.folder / "screener.py").write_text(SCREENER, "utf-8")
        for count in (files // 4, files):
            write_cvs(place.folder / f"cvs{count}", count)
            place.empty_store()
            first_reads.append(reading(place, count))
            second_reads.append(reading(place, count))
            place.empty_store()
            runs.append(whole_run(place, count))
            print(
                f"{count:,} files: read in {first_reads[-1]:.1f} s, and again in "
                f"{second_reads[-1]:.1f} s. A first run: {runs[-1]}",
                flush=True,
            )
        rerun = whole_run(place, files)
    print(f"A rerun: {rerun}, or {rerun.seconds / runs[1].seconds:.2f} of the first run's time")
    judge("Peak memory, GB", max(runs[1].gigabytes, rerun.gigabytes), most=1)
    judge("Time to read four times the files", first_reads[1] / first_reads[0], most=4.4)
    judge("Time of a run on four times the files", runs[1].seconds / runs[0].seconds, most=4.4)
    judge(
        "Time to read them again, over the first time", second_reads[1] / first_reads[1], most=0.5
    )


if __name__ == "__main__":
    main()
