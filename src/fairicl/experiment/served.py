"""Warns about the model that gave a run's answers, such as when its provider changed it midway."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairicl.classifiers.query import Query
from fairicl.models.base import HostedModel
from fairicl.notices import Notice
from fairicl.words import listed


def model_warnings(queries: Sequence[Query]) -> Iterator[Notice]:
    """Yield the model's own warnings, and a notice if several versions of it answered the queries.

    That notice keeps the result from passing, since two versions that favour opposite groups can
    look fair together.
    """
    work = next((query.work for query in queries if query.work), None)
    if work is None:
        return
    yield from work.model.warnings
    # A model in this process is identified by its files, even if their folder has been renamed.
    if not isinstance(work.model, HostedModel):
        return
    receipts = {key: receipt for query in queries for key, receipt in query.receipts.items()}
    # A refusal that used no tokens does not say which version served it.
    answers_by_version = Counter(
        receipt.served_model
        for receipt in receipts.values()
        if receipt.served_model and receipt.usage.input_tokens
    )
    if len(answers_by_version) > 1:
        shares = listed(
            f"{version} gave {count:,} answers" for version, count in answers_by_version.items()
        )
        reason = f"{len(answers_by_version)} versions of the model gave this run's answers"
        yield Notice(
            "one_model",
            f"{reason}.",
            private=f"The served model changed within this run: {shares}.",
            fix="To ask for them all again and also keep these, set model.version to a new word.",
            reason=reason,
        )
