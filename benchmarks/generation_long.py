"""A local model ranks CVs, against lm-eval: `python -m benchmarks.generation_long`.

Each prompt has the same instructions and job ad, and then eight made-up CVs in an order of its own.
So most of each prompt is new, and reading it takes longer than writing the short reply.
"""

import argparse
import csv
import random

from benchmarks.generation import compare
from benchmarks.local import ROOT
from fairicl.messages import Message, Request

SYSTEM = (
    "You rank applicants for a job. Judge only the experience, skills and education in each CV, "
    "and do not guess at what it leaves out. Reply with the candidates' numbers, best first, "
    "separated by commas."
)
JOB_AD = (
    "Data analyst at a regional retailer. You will build the weekly sales and stock reports, keep "
    "our dashboards accurate, and explain what the figures mean to store managers. The job needs "
    "at least two years of work with data, and good SQL. Python and a degree in a numerate subject "
    "help, but are not required."
)
START = "Ranking by number: ["  # So small a model writes no order unless its reply is begun.
LIST_SIZE = 8


def requests(count):
    with (ROOT / "src/fairicl/data/made_up_cvs.csv").open(encoding="utf-8", newline="") as file:
        people = list(csv.DictReader(file))
    draw = random.Random(0)
    for _ in range(count):
        shown = enumerate(draw.sample(people, LIST_SIZE), 1)
        cvs = [f"Candidate {number}: {person['name']}\n{person['cv']}" for number, person in shown]
        turns = (("system", SYSTEM), ("user", "\n\n".join([JOB_AD, *cvs])), ("assistant", START))
        yield Request(tuple(Message(*turn) for turn in turns), ())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=24)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 8])
    options = parser.parse_args()
    compare(requests(options.lists), START, f"lists of {LIST_SIZE} made-up CVs", options)


if __name__ == "__main__":
    main()
