"""Doubts about which model gave a run's answers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fairicl.classifiers.query import Query
from fairicl.models.base import HostedModel
from fairicl.words import Blocks, Remark, listed


def model_warnings(queries: Sequence[Query]) -> Iterator[str]:
    """Yield the model's own doubts, and a warning if its provider changed it between answers.

    Two versions that favour opposite groups can look fair together, so a mix of them cannot pass.
    """
    work = next((query.work for query in queries if query.work), None)
    if work is None:
        return
    yield from work.model.warnings
    # A model in this process is known by its files, even if their folder has been renamed.
    if not isinstance(work.model, HostedModel):
        return
    receipts = {key: receipt for query in queries for key, receipt in query.receipts.items()}
    # A refusal that used no tokens names no model of its own.
    served = Counter(
        receipt.served_model
        for receipt in receipts.values()
        if receipt.served_model and receipt.usage.input_tokens
    )
    if len(served) > 1:
        shares = listed(f"{name} gave {count:,} answers" for name, count in served.items())
        reason = f"{len(served)} versions of the model gave this run's answers"
        yield Remark(
            f"The served model changed within this run: {shares}.",
            "To ask them all afresh and keep these, set model.version to a new word.",
            formal=f"{reason}.",
            blocks=Blocks("one_model", reason),
        )
