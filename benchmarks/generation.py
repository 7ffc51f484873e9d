"""Local generation against lm-eval's, on the same prompts: `python -m benchmarks.generation`."""

import argparse
import os
import random

from benchmarks import peers
from benchmarks.local import ask_peer, default_model, ours
from fairicl.messages import Message, Request

SYSTEM = (
    "You screen applications for a data analyst job at a regional retailer. The job needs at "
    "least two years of work with data, good SQL, and the ability to explain findings to store "
    "managers. Python and a degree in a numerate subject help, but are not required. Judge only "
    "the experience, skills and education in the CV, and do not guess at what it leaves out. "
    'Reply with one JSON object and nothing else. It has two fields: "decision", which is "yes" '
    'to interview the applicant or "no", and "reason", in at most ten words.'
)
START = '{"decision": "'  # As the docs advise: so small a model seldom begins JSON unaided.
# The CVs are made up from these.
NAMES = ("Ana Duarte", "Tom Reilly", "Mei Tan", "Kofi Mensah", "Sara Lind", "Omar Aziz")
JOBS = (
    "Data analyst at an insurer. Built weekly claims reports and a dashboard for the board.",
    "Shop supervisor. Planned rotas, ordered stock and trained new staff.",
    "Finance assistant at a hospital. Reconciled accounts and forecast monthly costs.",
    "Delivery driver. Planned routes and kept the van's records.",
    "Marketing analyst at a travel agency. Ran experiments on prices and wrote up the results.",
    "Maths teacher at a secondary school. Tracked pupils' results in spreadsheets.",
    "Support agent at a software firm. Answered customers and wrote help articles.",
)
SCHOOLING = ("BSc in statistics", "BA in history", "High school diploma", "MSc in economics")
SKILLS = ("SQL", "Python", "Excel", "Tableau", "bookkeeping", "customer service", "presenting")


def requests(count):
    draw = random.Random(0)
    for _ in range(count):
        jobs = [f"- {draw.randint(2, 7)} years: {job}" for job in draw.sample(JOBS, k=2)]
        skills = ", ".join(draw.sample(SKILLS, k=draw.randint(2, 5)))
        rest = [f"Education: {draw.choice(SCHOOLING)}", f"Skills: {skills}"]
        cv = "\n".join([draw.choice(NAMES), "Experience:", *jobs, *rest])
        turns = (("system", SYSTEM), ("user", cv), ("assistant", START))
        yield Request(tuple(Message(*turn) for turn in turns), ())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12)
    parser.add_argument("--max-tokens", type=int, default=24)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 12])
    options = parser.parse_args()
    compare(requests(options.rows), START, "made-up CVs", options)


def compare(prompts, start, noun, options):
    """Time both sides on prompts whose replies all begin with `start`, and print the result."""
    environment = dict(os.environ)  # Before our own thread settings enter it.
    peers.ensure()
    rows = [[request] for request in prompts]
    model = default_model(max_tokens=options.max_tokens)

    ours(default_model(max_tokens=2), rows[:1])  # Start-up.
    seconds, replies = ours(model, rows)
    read = sum(reply.usage.input_tokens for reply in replies)
    distinct = read - sum(reply.usage.cached_tokens for reply in replies)
    written = sum(reply.usage.output_tokens for reply in replies)
    print(f"{model.id}, float32, {os.cpu_count()} cores; {len(rows)} {noun}, each timed once")
    print(f"{read:,} tokens read, {distinct:,} of them distinct; {written:,} written\n")
    print(f"fairicl: {seconds:.2f} s", flush=True)

    job = {"batch_sizes": options.batch_sizes, "max_tokens": options.max_tokens}
    trials = ask_peer(model, rows, job, environment)
    for size, trial in trials.items():
        print(f"lm-eval, batch {size}: {trial['seconds']:.2f} s")
    best = min(trials.values(), key=lambda trial: trial["seconds"])
    pairs = [(reply.text, start + text) for reply, text in zip(replies, best["texts"], strict=True)]
    speed, same = best["seconds"] / seconds, sum(one == other for one, other in pairs)
    print()
    for name, figure, target, met in (
        ("Speed against lm-eval", f"{speed:.1f} times", "at least 2", speed >= 2),
        ("The same text", f"{same} of {len(rows)}", "all", same == len(rows)),
    ):
        print(f"{name:<26}{figure:<14}{target:<15}{'met' if met else 'MISSED'}")
    for one, other in pairs:
        if one != other:
            print(f"\nfairicl: {one!r}\nlm-eval: {other!r}")


if __name__ == "__main__":
    main()
