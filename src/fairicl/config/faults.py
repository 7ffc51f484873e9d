"""Rewords the errors of Hydra, OmegaConf and YAML as one message that names the fix."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from fairicl.errors import UsageError, suggest


@contextmanager
def explained(known_keys: Callable[[], list[str]] = list) -> Iterator[None]:
    """Turn any config error that the block raises into a `UsageError`.

    Args:
        known_keys: Returns the keys to suggest for a mistyped key. It is called only then.
    """
    try:
        yield
    except UsageError:
        raise
    except MissingConfigException as error:
        raise UsageError(_describe_missing_file(error)) from None
    except MissingMandatoryValue as error:
        raise UsageError(f"{error.full_key} is not set. Add {error.full_key}=...") from None
    except YAMLError as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"A config file is not valid YAML: {cause}") from None
    except UnicodeDecodeError:
        raise UsageError("One of your config files is not UTF-8. Save them as UTF-8.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise UsageError(_reword(str(error) or str(error.__cause__), known_keys)) from None


def _describe_missing_file(error: MissingConfigException) -> str:
    if str(error).startswith("Cannot find primary config"):
        return (
            f"There is no config named {error.missing_cfg_file}. --config-name takes a YAML "
            "file in the folder that --config-dir or --config-path names."
        )
    group, _, name = str(error.missing_cfg_file).rpartition("/")
    if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
        hint = 'Install the launchers with: pip install ".[cluster]" (in a clone of fairicl).'
    else:
        hint = suggest(name, error.options or [])
        if group and not group.startswith("hydra"):
            hint += f" For a file of your own, FOLDER/{group}/NAME.yaml, add --config-dir FOLDER."
    return f"There is no {group}={name}. {hint}"


def _reword(message: str, known_keys: Callable[[], list[str]]) -> str:
    """Return a plainer message for a common mistake, and any other message on one line."""
    if match := re.match(r"Could not override '([^']+)'", message):
        key = match[1]
        return f"{key} is not a setting here. {suggest(key, known_keys())}"
    if match := re.match(r"Multiple values for ([\w/]+)|(\w+) appears more than once", message):
        group = match[1] or match[2]
        return f"{group} is a group already: write {group}=NAME, with no +."
    if message.startswith("Config group override must be"):
        return (
            "A group such as model or fairness takes the name of an option, as in "
            "fairness=none. `--help` lists them."
        )
    return " ".join(message.split())


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a nested config's values by the dotted keys that would override them."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
