"""Hydra's errors, reworded as one message that names the fix."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from fairicl.errors import UsageError, suggest


@contextmanager
def explained(known_keys: Callable[[], list[str]]) -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        if str(error).startswith("Cannot find primary config"):
            raise UsageError(
                f"There is no config named {error.missing_cfg_file}. --config-name takes a YAML "
                "file in the folder that --config-dir or --config-path names."
            ) from None
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        hint = suggest(name, error.options or [])
        if group == "hydra/launcher" and name.startswith(("joblib", "submitit")):
            hint = 'Install the launchers with: pip install ".[cluster]" (in a clone of fairicl).'
        raise UsageError(f"There is no {group}={name}. {hint}") from None
    except MissingMandatoryValue as error:
        raise UsageError(f"{error.full_key} is not set. Add {error.full_key}=...") from None
    except YAMLError as error:
        raise UsageError(
            f"A config file is not valid YAML: {' '.join(str(error).split())}"
        ) from None
    except UnicodeDecodeError:
        raise UsageError("One of your config files is not UTF-8. Save them as UTF-8.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        if isinstance(error, UsageError):
            raise
        text = str(error) or str(error.__cause__)
        if found := re.match(r"Could not override '([^']+)'", text):
            key = found[1]
            raise UsageError(f"{key} is not a setting here. {suggest(key, known_keys())}") from None
        if found := re.match(r"Multiple values for ([\w/]+)|(\w+) appears more than once", text):
            group = found[1] or found[2]
            raise UsageError(
                f"{group} is a group already: write {group}=NAME, with no +."
            ) from None
        if text.startswith("Config group override must be"):
            raise UsageError(
                "A group such as model or fairness takes the name of an option, as in "
                "fairness=none. `--help` lists them."
            ) from None
        raise UsageError(" ".join(text.split())) from None


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested config under the dotted keys that override it."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
