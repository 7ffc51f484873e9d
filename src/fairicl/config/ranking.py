"""Fits the other settings of a run to `rank=list`, and refuses those that cannot go with it."""

from typing import TYPE_CHECKING, Any

from fairicl.checks.ranking.spec import CANDIDATES, RankSpec
from fairicl.components import validate
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.mitigation.none import NoMitigation
from fairicl.models.baselines import Baseline

if TYPE_CHECKING:
    from fairicl.config.schema import Config


def build_rank(node: Any) -> RankSpec | None:
    """Return the settings that a `rank` node holds, or None for `rank=none`."""
    return None if node in (None, {"name": "none"}) else validate(RankSpec, node, "rank")


def data_for_lists(data: DataSpec, rank: RankSpec) -> DataSpec:
    """Return the data's settings with the columns that the lists need.

    With `rank.item`, those are the ones that it and the prompt name. Otherwise all are read.
    """
    named = None
    if data.named is not None and rank.item:
        named = (*(name for name in data.named if name != CANDIDATES), *rank.item_columns)
    update = {
        "named": named,
        "wanted": data.wanted if data.swapped_name else (*data.wanted, rank.column),
        "has_name_slot": data.swapped_name == "name" and "name" in rank.item_columns,
        "is_ranked": True,
    }
    return data.model_copy(update=update)


def check_rank(config: "Config") -> None:
    """Raise `UsageError` if a run's settings need `rank=list` and lack it, or cannot go with it."""
    if config.rank is None:
        if "rank" in config.gate.metrics:
            raise UsageError("gate.metrics=[rank] needs a ranking. Add rank=list.")
        return
    _check_ranker(config)
    if not (config.swap or config.data.protected):
        raise UsageError(
            "rank=list needs groups to compare. Add swap=names to give each candidate a name from "
            "one of several groups, or data.protected=COLUMN to judge people's own groups."
        )
    split, data, gate, reply = config.split, config.data, config.gate, config.reply
    if split.test_size:
        raise UsageError(
            "rank=list draws its lists from the whole table, so split.test_size has no meaning. "
            "Set the number of lists with rank.lists."
        )
    if other_metrics := set(gate.metrics) - {"rank", *config.checks}:
        raise UsageError(
            f"rank=list does not measure {min(other_metrics)}. To gate on the ranking, with or "
            "without a swap, use 'gate.metrics=[rank]'."
        )
    numbers = tuple(str(number) for number in range(1, config.rank.size + 1))
    if reply.labels and (reply.labels != numbers or config.rank.top > 1):
        raise UsageError(
            "With rank=list, reply.labels makes a local model choose one candidate by number. That "
            f"takes 'reply.labels=[{','.join(numbers)}]' and rank.top=1. To let the model write "
            "its reply, set 'reply.labels=[]'."
        )
    about_single_rows = {
        f"shots={config.shots}": config.shots,
        f"mitigation={config.mitigation.name}": not isinstance(config.mitigation, NoMitigation),
        "counterfactual=true": config.counterfactual,
        "explain=true": config.explain,
        "gate.min_accuracy": gate.min_accuracy is not None,
        "gate.max_flip_rate": gate.max_flip_rate is not None,
        "split.folds": split.folds,
        "split.balanced": split.balanced,
        "split.calibration_size": split.calibration_size,
        "data.test_path": data.test_path,
        "data.weight": data.weight,
        "data.control": data.control,
        "data.amount": data.amount,
        "reply.cutoff": reply.cutoff is not None,
        "reply.positive": reply.positive,
        "swap.repeats": config.swap and config.swap.repeats > 1,
    }
    for setting, is_set in about_single_rows.items():
        if is_set:
            raise UsageError(
                f"{setting} is for a classifier that decides about one person at a time, and "
                "cannot go with rank=list. Leave it out."
            )


def _check_ranker(config: "Config") -> None:
    """Raise `UsageError` unless the ranker is a function, or a prompt with a place for a list."""
    if isinstance(config.model, Baseline) or (config.sends_prompts and not config.prompt.verbatim):
        raise UsageError(
            "rank=list tests a ranker of your own. Add prompt=own prompt.file=FILE for a language "
            "model, or use model=python model.function=MODULE:NAME."
        )
    if config.sends_prompts and CANDIDATES not in (config.prompt.named or ()):
        raise UsageError(
            f"rank=list needs a place for the list in your prompt. Put {{{CANDIDATES}}} where the "
            "candidates should go."
        )
