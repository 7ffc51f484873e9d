"""Names a run by what it tests. The name is the title of its report, and its name in MLflow."""

from collections.abc import Collection
from pathlib import PurePath

from fairicl.classifiers.function import FunctionModel
from fairicl.config.compose import Job
from fairicl.config.keys import key_of
from fairicl.config.schema import Config
from fairicl.mitigation.none import NoMitigation
from fairicl.models.baselines import Baseline
from fairicl.prompts.own import OwnPromptSpec
from fairicl.words import counted

_KEYS_IN_EVERY_NAME = ("data", "model", "shots", "fairness", "mitigation")
_KEYS_OF_FILES = ("prompt.file", "model.function", "data.path")
"""A name may hold one of these values whole, and then need not repeat its override."""


def job_name(job: Job, swept: Collection[str], *, model_replaced: bool = False) -> str:
    """Return a name such as "adult gpt4 20-shot no rule", then any other swept overrides.

    A baseline's name has no rule, as in "adult knn 8 neighbours". A run of the user's own prompt or
    function starts with that, as in "screen.txt with gpt on cvs.csv".

    Args:
        job: The job to name.
        swept: The keys whose values differ between the jobs of its sweep.
        model_replaced: Whether the preset's own model was gone, so that its successor answered.
    """
    config = job.config
    model = f"{config.model.name} (now {config.model.id})" if model_replaced else config.model.name
    words = _subject(config, model)
    other_keys = set(swept).difference(_KEYS_IN_EVERY_NAME)
    if not config.sends_prompts:
        other_keys = {key for key in other_keys if key.partition(".")[0] not in ("rule", "prompt")}
        # With no prompt to put a rule in, `fairness` only chooses the criterion.
        if "fairness" in swept and "criterion" not in swept:
            words.append(f"criterion={config.criterion}")
    elif config.fairness.name != "none":
        words.append(f"{config.fairness.name} ({config.rule.name})")
        other_keys.discard("rule")
    elif "fairness" in swept or not config.prompt.verbatim:
        words.append("no rule")
    if not isinstance(config.mitigation, NoMitigation):
        words.append(config.mitigation.name)
    said = {f"{key}={word}" for key in _KEYS_OF_FILES for word in words}
    for override in job.overrides:
        # Hydra escapes a swept value's colon, as in `screen\:decide`.
        if key_of(override) in other_keys and override.replace("\\", "") not in said:
            words.append(override)
    return " ".join(words)


def _subject(config: Config, model: str) -> list[str]:
    """Return the words that say which classifier was tested, and on what data."""
    data = config.data
    if isinstance(config.model, Baseline):
        votes = [counted(config.shots, "neighbour")] if config.model.uses_demonstrations else []
        return [data.name, model, *votes]
    table = PurePath(data.path).name if data.name == "table" and data.path else data.name
    if isinstance(config.model, FunctionModel):
        return [config.model.id, "on", table]
    if isinstance(config.prompt, OwnPromptSpec):
        shots = [f"{config.shots}-shot"] if config.shots else []
        return [_prompt_title(config.prompt), "with", model, "on", table, *shots]
    return [data.name, model, f"{config.shots}-shot"]


def _prompt_title(prompt: OwnPromptSpec) -> str:
    """Return a prompt's address in MLflow's registry, its file's name, or its option's name."""
    if not prompt.file:
        return f"{prompt.name} prompt"
    return prompt.file if prompt.file.startswith("prompts:/") else PurePath(prompt.file).name
