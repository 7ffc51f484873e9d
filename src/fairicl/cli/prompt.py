"""`fairicl prompt`: the exact prompt for a row, with no model called and nothing bought."""

import argparse
from difflib import unified_diff

from rich.console import Console

from fairicl.errors import UsageError
from fairicl.messages import transcript
from fairicl.progress import Progress
from fairicl.terminal import Terminal
from fairicl.words import printable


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

    config = Composer(args.config_dir).single(args.overrides).config
    with RunContext(config.spending, progress) as context:
        experiment = Experiment.prepare(config, context)
        for warning in experiment.data.warnings:
            Terminal(Console(stderr=True)).warn(str(warning))  # stdout holds the prompt alone.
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
        subject = experiment.unfitted_subject(classifier)
        [query] = subject.queries(test.with_ids([row]))
        if (work := query.sketch()) is None:
            raise UsageError(f"model={config.model.name} has no prompt. Choose a language model.")
        if query.needs_embeddings:
            progress.warn(
                "The demonstrations below are stand-ins: the real ones need embeddings that are "
                "not bought yet. After one run, or with retriever=features, this is exact."
            )
        original = transcript(work.requests[0].messages)
        console.file.write(original)
        for check in experiment.checks:
            for title, prompt in check.prompt_variants(subject, row):
                for line in [f"\n=== {title}", *_differences(original, prompt)]:
                    style = {"+": "green", "-": "red", "=": "bold"}.get(line.lstrip("\n")[:1])
                    console.out(printable(line), style=style, highlight=False)
    return 0


def _differences(original: str, variant: str) -> list[str]:
    """Return the lines in which a variant's prompt differs from the row's own, as in a diff."""
    if not variant:
        return []
    diff = list(unified_diff(original.splitlines(), variant.splitlines(), n=0))[2:]
    return [line for line in diff if not line.startswith("@")] or ["The same prompt."]
