"""Implements `fairicl prompt`, which prints one row's exact prompt without calling a model."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.console import Console

from fairicl.errors import UsageError
from fairicl.messages import changed_lines, transcript
from fairicl.progress import Progress
from fairicl.terminal import Terminal
from fairicl.words import printable

if TYPE_CHECKING:
    from fairicl.checks.subject import Subject
    from fairicl.experiment.run import Experiment

_STYLES = {"+": "green", "-": "red", "=": "bold"}
"""The style of a line of a variant, by its first character."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fairicl prompt", description="Print the prompt that a run would send for one test row."
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for a run")
    parser.add_argument("--row", type=int, help="a row_id of the test set (default: the first)")
    parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a folder of your own config")
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Print a test row's prompt, and how each variant that a check would ask differs from it."""
    args = _parser().parse_intermixed_args(argv)

    from fairicl.classifiers.context import RunContext
    from fairicl.config.compose import Composer
    from fairicl.experiment.run import Experiment

    config = Composer(args.config_dir).single(args.overrides).config
    with RunContext(config.spending, progress) as context:
        experiment = Experiment.prepare(config, context)
        # Warnings go to standard error, so that the prompt can be piped without them.
        errors = Terminal(Console(stderr=True))
        for warning in experiment.data.warnings:
            errors.warn(str(warning))
        row_id = _chosen_row(experiment, args.row)
        subject = _subject_for(experiment, row_id)
        row = experiment.split.test.with_ids([row_id])
        if config.rank:
            row = experiment.checked_rows(replace(subject, rows=row, drawn=row)).rows
        [query] = subject.queries(row)
        # `sketch` builds the request and does not send it. A model with no prompt gives None.
        if (work := query.sketch()) is None:
            raise UsageError(f"model={config.model.name} has no prompt. Choose a language model.")
        if query.needs_embeddings:
            progress.warn(
                "The demonstrations below are stand-ins, because choosing the real ones needs "
                "embeddings that have not been requested yet. The prompt is exact after one run, "
                "or with retriever=features."
            )
        original = transcript(work.requests[0].messages)
        console.file.write(original)
        for check in experiment.checks:
            for title, variant in check.prompt_variants(subject, row_id):
                for line in [f"\n=== {title}", *_differences(original, variant)]:
                    style = _STYLES.get(line.lstrip("\n")[:1])
                    console.out(printable(line), style=style, highlight=False)
    return 0


def _chosen_row(experiment: "Experiment", row_id: int | None) -> int:
    """Return the id that `--row` gives, which must be a test row's, or else the first row's."""
    test_ids = experiment.split.test.ids
    if row_id is None:
        return int(test_ids[0])
    if row_id not in test_ids:
        first = ", ".join(map(str, test_ids[:5]))
        raise UsageError(f"Row {row_id} is not in this test set. Its row ids start with {first}.")
    return row_id


def _subject_for(experiment: "Experiment", row_id: int) -> "Subject":
    """Return the `Subject`, which is the classifier under test with its rows, for one test row.

    Under `split.folds` each fold is an experiment with a classifier of its own, so the fold that
    tests the row is used. If a mitigation tries several prompts, the first is used. No mitigation
    is fitted, because fitting would call the model.
    """
    folds_with_row = (fold for fold in experiment.folds() if row_id in fold.split.test.ids)
    classifier = next(folds_with_row, experiment).classifiers()[0]
    if classifier.needs_search:
        raise UsageError(
            "demos=fcg chooses its rows by calling the model. Run it, and read prompt.txt."
        )
    return experiment.unfitted_subject(classifier)


def _differences(original: str, variant: str) -> list[str]:
    """Return the lines in which a variant's prompt differs from the row's own, as in a diff.

    `variant` is empty when a check has only a remark to print, and then no lines are returned.
    """
    if not variant:
        return []
    return changed_lines(original, variant, context=0) or ["The same prompt."]
