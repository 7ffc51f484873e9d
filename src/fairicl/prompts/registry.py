"""Reads a prompt from MLflow's prompt registry, for `prompt.file=prompts:/NAME/VERSION`."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from fairicl.errors import UsageError
from fairicl.locations import mlflow_fault, registry_uri, set_mlflow_defaults, without_passwords
from fairicl.messages import Message, digest
from fairicl.prompts.file import as_messages

Template = str | list[dict[str, str]]
"""A prompt as the registry holds it: one user message as text, or a list of messages."""

SCHEME = "prompts:"
DIGEST_TAG = "fairicl.digest"
"""The tag that fairicl gives a version that it registers. It holds `template_digest`."""
_URI = re.compile(r"prompts:/(?P<name>[\w.-]+)(?:/(?P<version>\d+)|@(?P<alias>[\w-]+))")
_JINJA_STATEMENT = re.compile(r"\{%.*?%\}", re.DOTALL)


class PromptVersion(NamedTuple):
    """Names one version of a prompt in the registry."""

    name: str
    version: int

    @property
    def uri(self) -> str:
        """Return the value of `prompt.file` that reads this version."""
        return f"{SCHEME}/{self.name}/{self.version}"


def template_digest(template: Template) -> str:
    """Return a hash that is the same only for the same messages."""
    return digest(json.dumps(template, sort_keys=True))[:32]


def read_registered(uri: str) -> tuple[tuple[Message, ...], PromptVersion]:
    """Return the messages of a registered prompt, and the version that the URI now stands for.

    Raises:
        UsageError: If the URI is malformed, the registry cannot be reached or lacks that prompt,
            or the prompt is not one that fairicl can fill.
    """
    setting = f"prompt.file={uri}"
    if not (parts := _URI.fullmatch(uri)):
        raise UsageError(
            f"{setting} does not name one version of a registered prompt. Write "
            "prompts:/NAME/VERSION, or prompts:/NAME@ALIAS, such as prompts:/NAME@latest."
        )
    found = _fetch(parts["name"], parts["version"] or parts["alias"], setting)
    template = found.template
    entries = [{"role": "user", "content": template}] if isinstance(template, str) else template
    messages = as_messages(entries, setting)
    # In a prompt that fairicl registered itself, such marks are text that was sent as it stands.
    is_from_fairicl = found.tags.get(DIGEST_TAG) == template_digest(template)
    if not is_from_fairicl and any(_JINJA_STATEMENT.search(text) for _, text in messages):
        raise UsageError(
            f"{setting} has a Jinja statement in {{% %}}, which fairicl does not run. Register a "
            "version that has only {{column}} variables."
        )
    return messages, PromptVersion(found.name, int(found.version))


def _fetch(name: str, version_or_alias: str, setting: str) -> Any:
    """Return MLflow's record of a prompt's version. `setting` starts each error message."""
    registry = registry_uri()
    place = f"MLflow at {without_passwords(registry)}"
    # Opening a database that does not exist would create an empty one.
    if registry.startswith("sqlite:///") and not Path(registry.removeprefix("sqlite:///")).exists():
        raise UsageError(
            f"{setting} cannot be read, since there is no {place}. Run this in the folder that "
            "holds mlflow.db, or set MLFLOW_TRACKING_URI."
        )
    set_mlflow_defaults()
    from mlflow import MlflowClient

    try:
        found = MlflowClient(registry, registry).get_prompt_version(name, version_or_alias)
    except Exception as error:
        code = getattr(error, "error_code", None)
        if code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise UsageError(
                f"{setting} cannot be read from {place}: {mlflow_fault(error)}. Check that "
                "address, or give the prompt as a file."
            ) from None
        found = None
    if found is None:
        kind = "version" if version_or_alias.isdigit() else "alias"
        raise UsageError(
            f"{setting} cannot be read, since {place} has no prompt {name!r} with the {kind} "
            f"{version_or_alias}. Its page Prompts lists each name, version and alias."
        )
    return found
