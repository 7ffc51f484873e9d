"""Puts each run's prompt in MLflow's prompt registry, unless the same wording is already there."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from filelock import BaseFileLock, FileLock

from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.locations import cache_dir, registry_uri, tracking_uri
from fairicl.messages import Message, digest
from fairicl.prompts.own import OwnPrompt, OwnPromptSpec
from fairicl.prompts.registry import DIGEST_TAG, PromptVersion, Template, template_digest
from fairicl.prompts.template import PromptSpec
from fairicl.reporting.best_prompt import requirements, standing
from fairicl.results.record import RunRecord

LINK_TAG = "mlflow.linkedPrompts"
_EXPERIMENTS_TAG = "_mlflow_experiment_ids"
"""An experiment's own page of prompts lists those whose tag has its id between commas."""
_LONGEST_NAME = 200
_LONGEST_DESCRIPTION = 5000
_EVIDENCE_TAG = "fairicl.evidence"
"""Holds a hash of a chosen prompt and of its test, by which a rerun finds the version it added."""


def link_value(versions: Sequence[PromptVersion]) -> str:
    """Return the value of `LINK_TAG` that links a run to some versions of prompts.

    MLflow's own call for this writes to the process's default store, which need not be the run's.
    """
    links = [{"name": name, "version": str(version)} for name, version in dict.fromkeys(versions)]
    return json.dumps(links)


class PromptRegistry:
    """Finds or registers the prompts of one command. It lists each name's versions only once."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._versions: dict[tuple[str, str], PromptVersion] = {}
        self._listed_in: set[tuple[str, str]] = set()

    def version_for(
        self,
        classifier: PromptedClassifier,
        spec: PromptSpec | OwnPromptSpec,
        experiment_id: str,
        *,
        with_rows: bool,
    ) -> PromptVersion | None:
        """Return the version that holds a classifier's prompt, or None if it may not be logged.

        A user's own prompt is logged only with rows, because it may quote people as its examples.
        `spec` is the job's own, since jobs with equal prompts from two places share a classifier.
        """
        prompt = classifier.prompt
        if isinstance(spec, OwnPromptSpec) and isinstance(prompt, OwnPrompt):
            if spec.registered and registry_uri() == tracking_uri():
                return spec.registered
            if not with_rows:
                return None
            name = (
                spec.registered.name if spec.registered else PurePath(spec.file or spec.name).stem
            )
            messages, note = prompt.with_doubled_braces(), "Your own prompt."
        else:
            task = classifier.task
            name = f"{task.name}-{spec.name}"
            variables = tuple(f"{{{{{column}}}}}" for column in task.features)
            messages = prompt.request(variables, examples=()).messages
            fairness, level = classifier.recipe.fairness.name, classifier.recipe.rule.name
            rule = "no rule" if fairness == "none" else f"the rule {fairness} ({level})"
            note = f"A built-in prompt with {rule}. Demonstrations vary by row, and are left out."
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", f"fairicl-{name}")[:_LONGEST_NAME]
        version = self._find_or_register(name, _as_template(messages), note)
        self._list_in_experiment(name, experiment_id)
        return version

    def add_chosen(
        self,
        record: RunRecord,
        run_id: str,
        original: PromptVersion,
        classifier: PromptedClassifier,
    ) -> PromptVersion:
        """Register a search's prompt as a new version of the original's name, and return that.

        No alias is moved. `classifier` is the one that the search started from.
        """
        best, result = record.info.best_prompt, record.result
        if not (best and result and best.changes_anything):
            return original
        spec = OwnPromptSpec(messages=best.messages, doubled_braces=best.doubled_braces)
        template = _as_template(spec.build(classifier.answering, "", 0).with_doubled_braces())
        paragraphs = [standing(record, best), f"Verdict: {result.verdict.headline}"]
        paragraphs += ["\n".join([words, *code]) for words, code in requirements(best)]
        if best.settings:
            paragraphs.append(f"In fairicl, run it with: {shlex.join(best.settings)}")
        tested = record.info.data_digest, record.info.model_id
        tags = {
            DIGEST_TAG: template_digest(template),
            _EVIDENCE_TAG: digest(template_digest(template), *paragraphs, *tested)[:32],
            "fairicl.verdict": result.verdict.outcome,
            "fairicl.run_id": run_id,
            "fairicl.original_version": str(original.version),
        }
        source = f"Chosen by mitigation=search from version {original.version}, in run {run_id}."
        with _registry_lock():
            for found in self._all_versions(original.name):
                if found.tags.get(_EVIDENCE_TAG) == tags[_EVIDENCE_TAG]:
                    return PromptVersion(original.name, int(found.version))
            # Code that loads the new version must find the same format and model beside it.
            earlier = self._client.get_prompt_version(original.name, str(original.version))
            added = self._client.create_prompt_version(
                original.name,
                template,
                description="\n\n".join([source, *paragraphs])[:_LONGEST_DESCRIPTION],
                tags=tags,
                response_format=earlier.response_format,
                model_config=earlier.model_config,
            )
        return PromptVersion(original.name, int(added.version))

    def _find_or_register(self, name: str, template: Template, note: str) -> PromptVersion:
        """Return the first version of `name` that has this template, adding one if none has."""
        from mlflow.exceptions import MlflowException

        key = name, template_digest(template)
        if key in self._versions:
            return self._versions[key]
        with _registry_lock():
            if self._client.get_prompt(name) is None:
                with suppress(MlflowException):  # A run on another machine may have just made it.
                    self._client.create_prompt(name)
            for found in sorted(self._all_versions(name), key=lambda found: int(found.version)):
                version = PromptVersion(name, int(found.version))
                self._versions.setdefault((name, template_digest(found.template)), version)
            if key not in self._versions:
                added = self._client.create_prompt_version(
                    name, template, description=note, tags={DIGEST_TAG: key[1]}
                )
                self._versions[key] = PromptVersion(name, int(added.version))
        return self._versions[key]

    def _all_versions(self, name: str) -> Iterator[Any]:
        page = self._client.search_prompt_versions(name)
        yield from page
        while page.token:
            page = self._client.search_prompt_versions(name, page_token=page.token)
            yield from page

    def _list_in_experiment(self, name: str, experiment_id: str) -> None:
        """Make a prompt appear on the experiment's own page of prompts."""
        from mlflow.exceptions import MlflowException

        if (name, experiment_id) in self._listed_in:
            return
        self._listed_in.add((name, experiment_id))
        listed = self._client.get_prompt(name).tags.get(_EXPERIMENTS_TAG) or ","
        if f",{experiment_id}," not in listed:
            with suppress(MlflowException):  # Another run may be adding the same tag.
                self._client.set_prompt_tag(name, _EXPERIMENTS_TAG, f"{listed}{experiment_id},")


def _registry_lock() -> BaseFileLock:
    """Return the lock by which this machine's runs take turns to add a version if it is new."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    return FileLock(cache_dir() / "mlflow-prompts.lock")


def _as_template(messages: Sequence[Message]) -> Template:
    """Return a lone user message as a text prompt, and any other messages as a chat prompt."""
    if len(messages) == 1 and messages[0].role == "user":
        return messages[0].content
    return [message._asdict() for message in messages]
