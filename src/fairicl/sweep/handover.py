"""Works out what a search hands over: the chosen prompt, and the settings that run it again."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.config.after_race import check_overrides, further_requests
from fairicl.config.compose import Job
from fairicl.config.faults import flatten
from fairicl.config.keys import key_of
from fairicl.data.cells import fold
from fairicl.data.settings import literal, written
from fairicl.experiment.run import Evaluation, Experiment
from fairicl.mitigation.fitted import Fitted
from fairicl.models.base import HostedModel
from fairicl.notices import Notice
from fairicl.prompts.order import ORIGINAL
from fairicl.prompts.written_out import SlottedPrompt, brace_style, slotted_prompt, why_not_writable
from fairicl.results.best_prompt import BEST_PROMPT_FILE, BestPrompt
from fairicl.words import listed


def hand_over(
    job: Job, experiment: Experiment, evaluation: Evaluation
) -> BestPrompt | Notice | None:
    """Return the prompt that a search chose, or a notice that says why no file can hold it.

    The result is None unless the run is a finished search of a prompted model.
    """
    fitted = evaluation.fitted
    if not (fitted.alternatives and job.config.sends_prompts) or evaluation.failure:
        return None
    if experiment.split.folds:
        return _not_written("each fold chooses for itself", "Search without split.folds for one.")
    original, chosen = fitted.base, fitted.classifier.base
    assert isinstance(original, PromptedClassifier) and isinstance(chosen, PromptedClassifier)
    if reason := why_not_writable(chosen.recipe.prompt, chosen.shots):
        return _not_written(reason, "Use the saved classifier, or search with prompt=own.")

    prompt = _slotted(chosen)
    style = brace_style(prompt, original.recipe.prompt, original.task.features)
    mitigations, winner = fitted.mitigations, fitted.alternatives[0].chosen
    settings = {
        "prompt.doubled_braces": style.setting,
        "prompt.example": style.write(prompt.example) if prompt.example else None,
        **_prompt_settings(job, chosen),
        **_mitigation_settings(evaluation, chosen),
        **_model_settings(job),
        **_split_settings(job, experiment),
        **check_overrides(job.config),
    }
    return BestPrompt(
        file=str(job.folder / BEST_PROMPT_FILE),
        messages=style.messages(prompt),
        original=style.messages(_slotted(original)),
        doubled_braces=style.setting,
        met=bool(winner and winner.met),
        withheld=mitigations.alternative.withheld(original) if mitigations.alternative else (),
        masked_by=mitigations.redacted,
        of_lists=job.config.rank is not None,
        cut=mitigations.decision.shared if mitigations.decision else None,
        score=_score_words(chosen) if mitigations.decision else "",
        settings=tuple(
            f"{key}={written(literal(value))}"
            for key, value in settings.items()
            if value is not None
        ),
        differences=tuple(_differences(job, fitted, prompt)),
    )


def _not_written(reason: str, fix: str) -> Notice:
    fact = f"No {BEST_PROMPT_FILE} was written, because {reason}."
    return Notice("best_prompt_not_written", fact, fix=fix)


def _slotted(classifier: PromptedClassifier) -> SlottedPrompt:
    recipe = classifier.recipe
    rule = recipe.fairness.rule(recipe.rule)
    return slotted_prompt(recipe.prompt, classifier.answering, rule, recipe.shots)


def _prompt_settings(job: Job, chosen: PromptedClassifier) -> dict[str, Any]:
    """Return the settings of the prompt and its demonstrations. None stands for the default."""
    config, recipe, prompt = job.config, chosen.recipe, chosen.recipe.prompt
    settings: dict[str, Any] = {
        "prompt.ask_probability": prompt.ask_probability or None,
        "prompt.example_order": None if prompt.example_order == ORIGINAL else prompt.example_order,
    }
    # Under another protocol, prompt=own would bring other defaults for the data and the rule.
    if config.protocol != "own":
        settings["protocol"] = config.protocol
    if config.protocol != "own" or config.fairness.abstract:
        settings |= {"fairness": "none", "criterion": config.criterion}
    if recipe.demos != config.demos:
        settings["demos"] = recipe.demos.name
    return settings


def _mitigation_settings(evaluation: Evaluation, chosen: PromptedClassifier) -> dict[str, Any]:
    """Return the settings that mask the rows, and that set the cut-off if answers are numbers."""
    mitigations = evaluation.fitted.mitigations
    settings: dict[str, Any] = {"mitigation": "none"}
    if (column := mitigations.redacted) is not None:
        settings = {"mitigation": "redact", "mitigation.column": column}
    if mitigations.decision and chosen.outcome.numeric:
        cut = mitigations.decision.shared
        # reply.cutoff counts a number equal to it as positive, which this cut-off may not.
        is_tied = (evaluation.result.predictions["score"] == cut.threshold).any()
        is_too_low = is_tied and cut.at_tie == 0
        settings["reply.cutoff"] = (
            math.nextafter(cut.threshold, math.inf) if is_too_low else cut.threshold
        )
    return settings


def _model_settings(job: Job) -> dict[str, Any]:
    """Return the hosted model's settings that a plain run of one's own prompt would not send.

    Answers are stored under those too, such as the log-probabilities that a search asks for.
    """
    if not isinstance(job.config.model, HostedModel):
        return {}
    node, given = job.resolved["model"], set(map(key_of, job.overrides))
    settings = flatten(node.get("sampling") or {}, "model.sampling.")
    if not job.config.prompt.verbatim or "prompt.reply_limit" in given:
        settings["model.max_tokens"] = job.config.model.max_tokens
    return {key: value for key, value in settings.items() if key not in given}


def _split_settings(job: Job, experiment: Experiment) -> dict[str, Any]:
    """Return the sizes that keep the calibration rows out of the test set and out of the pool."""
    split, config = experiment.split, job.config
    if config.rank:
        return {}
    # With no labels only a search may have calibration rows. The test rows are drawn before them.
    settings: dict[str, Any] = {}
    if experiment.data.task.label:
        settings["split.calibration_size"] = len(split.calibration)
    if not config.until:
        settings["split.test_size"] = len(split.test)
        if split.balanced != config.data.balanced:
            settings["split.balanced"] = split.balanced
    return settings


def _score_words(chosen: PromptedClassifier) -> str:
    """Define the score that a cut-off applies to."""
    outcome = chosen.outcome
    if outcome.numeric:
        return "the number in the reply"
    if chosen.recipe.prompt.ask_probability:
        return f'the probability of "{outcome.classes[1]}" that the reply states'
    return (
        f'the probability of the answer "{outcome.classes[1]}" among the allowed answers, from '
        "the log-probabilities of the model's tokens"
    )


def _differences(job: Job, fitted: Fitted, prompt: SlottedPrompt) -> Iterator[str]:
    """Yield each reason why a run of the file, with its settings, may make other requests."""
    config, chosen, masked_by = job.config, fitted.classifier.base, fitted.mitigations.redacted
    yield from further_requests(config)
    if config.until and config.data.label is None and not config.rank:
        yield "It holds back no calibration rows, so its rounds may draw other rows, and those too."
    if not config.prompt.verbatim:
        yield (
            "It sends each cell as the table has it. The built-in prompt tidies cells, and quotes "
            "one with a comma, so a row where that matters is a new request."
        )
        if config.prompt.reply_limit:
            yield "It offers the model the labels to choose from, so its requests are new."
    if chosen.shots and masked_by is not None:
        yield "It does not mask the demonstrations, so its requests are new."
    elif chosen.fixed is not None:
        yield "It searches for its demonstrations again, and may find others."

    # A run reads the columns that its prompt names, and those that a check or masking asks for.
    for_search = config.mitigation.wanted_columns(own_prompt=config.prompt.verbatim)
    for_checks = Counter(config.data.wanted) - Counter(for_search)
    slots = [slot for _, text in prompt.messages for slot in text.slots]
    read = set(map(fold, [*slots, *for_checks, masked_by or ""]))
    # A check draws its names or phrases by all of a row's text, withheld or not.
    features = fitted.base.task.features if config.check_settings else chosen.task.features
    unread = [name for name in features if fold(name) not in read]
    if unread and (chosen.shots or config.check_settings):
        yield (
            f"It does not read {listed(unread)}, so it may choose other demonstrations, names or "
            "phrases for a row, which are new requests."
        )
