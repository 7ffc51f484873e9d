"""`fairicl prompt`: the exact prompt for a row, with no model called and nothing bought."""

import argparse
from collections.abc import Iterator
from difflib import unified_diff
from typing import TYPE_CHECKING

from rich.console import Console

from fairicl.errors import UsageError
from fairicl.messages import transcript
from fairicl.progress import Progress
from fairicl.terminal import Terminal
from fairicl.words import printable

if TYPE_CHECKING:
    from fairicl.checks.swap.asking import SwapTest
    from fairicl.mitigation.fitted import Fitted


def main(argv: list[str], console: Console, progress: Progress) -> int:
    parser = argparse.ArgumentParser(
        "fairicl prompt", description="Print the prompt that a run would send for one test row."
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for a run")
    parser.add_argument("--row", type=int, help="a row_id of the test set (default: the first)")
    parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a folder of your own config")
    args = parser.parse_intermixed_args(argv)

    from fairicl.classifiers.context import RunContext
    from fairicl.config.compose import Composer
    from fairicl.experiment.run import Experiment
    from fairicl.mitigation.fitted import Fitted
    from fairicl.mitigation.wrappers import AppliedMitigations

    config = Composer(args.config_dir).single(args.overrides).config
    with RunContext(config.spending, progress) as context:
        experiment = Experiment.prepare(config, context)
        for warning in experiment.data.warnings:
            Terminal(Console(stderr=True)).warn(warning)  # stdout holds the prompt alone.
        test = experiment.split.test
        row = int(test.ids[0]) if args.row is None else args.row
        if row not in test.ids:
            some = ", ".join(map(str, test.ids[:5]))
            raise UsageError(f"Row {row} is not in this test set. Its row ids start with {some}.")
        own = [one for one in experiment.folds() if row in one.split.test.ids] or [experiment]
        classifier = own[0].classifiers()[0]
        if classifier.needs_search:
            raise UsageError(
                "demos=fcg chooses its rows by calling the model. Run it, and read prompt.txt."
            )
        mitigations, swap_test = (
            AppliedMitigations(redacted=config.mitigation.masks),
            experiment.swap_test(),
        )
        [query] = mitigations.around(classifier).queries(test.with_ids([row]))
        if (work := query.sketch()) is None:
            raise UsageError(f"model={config.model.name} has no prompt. Choose a language model.")
        if query.needs_embeddings:
            progress.warn(
                "The demonstrations below are stand-ins: the real ones need embeddings that are "
                "not bought yet. After one run, or with retriever=features, this is exact."
            )
        original = transcript(work.requests[0].messages)
        console.file.write(original)
        if swap_test:
            for line in _variants(swap_test, Fitted(classifier, mitigations), row, original):
                style = {"+": "green", "-": "red", "=": "bold"}.get(line[:1])
                console.out(printable(line), style=style, highlight=False)
    return 0


def _variants(test: "SwapTest", fitted: "Fitted", row: int, original: str) -> Iterator[str]:
    """Each variant's prompt as a diff against the row's own."""
    test = test.only(row)
    if not (queries := test.queries(fitted)) or not (work := queries[0].sketch()):
        yield f"\n=== Row {row} has no variants: no {test.swap.noun} reaches its prompt."
        yield test.swap.fix
        return
    made = test.made
    for at, request in enumerate(work.requests):
        yield f"\n=== {made.rows.group[at]}{' (control)' * int(made.control[at])}: {made.drawn[at]}"
        old, new = (text.splitlines() for text in (original, transcript(request.messages)))
        changes = [line for line in list(unified_diff(old, new, n=0))[2:] if line[0] != "@"]
        yield from changes or ["The same prompt."]
    if cues := test.cues[row]:
        yield f"\n=== Cues left in every variant: {', '.join(map(repr, cues))}"
