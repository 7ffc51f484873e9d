"""Tells a `model.id` that the user gave from the same id in a preset."""

from pathlib import Path

import yaml

from fairicl.config.compose import Job


def names_model_id(job: Job) -> bool:
    """Return whether the user set `model.id`, by an override or in a config file.

    Hydra keeps no record of which file set a value, so the job's files are read again.
    """
    if any(override.partition("=")[0].lstrip("+") == "model.id" for override in job.overrides):
        return True
    hydra = job.composed.hydra
    options = [f"{group}/{option}" for group, option in hydra.runtime.choices.items()]
    sources = hydra.runtime.config_sources
    folders = [Path(source.path) for source in sources if source.schema == "file"]
    return any(_file_sets_id(folders, name) for name in [hydra.job.config_name, *options])


def _file_sets_id(folders: list[Path], name: str) -> bool:
    """Return whether a config file, or one that it extends, sets `model.id` without a preset."""
    candidates = (folder / f"{name.lstrip('/').removesuffix('.yaml')}.yaml" for folder in folders)
    file = next(filter(Path.is_file, candidates), None)
    content = yaml.safe_load(file.read_bytes()) if file else None
    if not isinstance(content, dict):
        return False
    model = content.get("model", content if name.startswith("model/") else {})
    if isinstance(model, dict) and "id" in model:
        return "preset" not in model
    bases = [base for base in content.get("defaults", ()) if isinstance(base, str)]
    return any(_file_sets_id(folders, (Path(name).parent / base).as_posix()) for base in bases)
