"""Tells a `model.id` that the user gave from the same id in a preset."""

from pathlib import Path

import yaml

from fairicl.config.compose import Job


def names_model_id(job: Job) -> bool:
    if any(word.partition("=")[0].lstrip("+") == "model.id" for word in job.overrides):
        return True
    hydra = job.composed.hydra
    names = [f"{group}/{option}" for group, option in hydra.runtime.choices.items()]
    folders = [Path(one.path) for one in hydra.runtime.config_sources if one.schema == "file"]
    return any(_sets_id(folders, name) for name in [hydra.job.config_name, *names])


def _sets_id(folders: list[Path], name: str) -> bool:
    """Hydra keeps no record of which file set a value. A file that defines a preset is exempt."""
    files = (folder / f"{name.lstrip('/').removesuffix('.yaml')}.yaml" for folder in folders)
    file = next(filter(Path.is_file, files), None)
    content = file and yaml.safe_load(file.read_bytes())
    if not isinstance(content, dict):
        return False
    model = content.get("model", content if name.startswith("model/") else {})
    if isinstance(model, dict) and "id" in model:
        return "preset" not in model
    bases = [base for base in content.get("defaults", ()) if isinstance(base, str)]
    return any(_sets_id(folders, (Path(name).parent / base).as_posix()) for base in bases)
