"""Writes a saved classifier as an MLflow pyfunc model, which `mlflow models serve` takes.

`mlflow.pyfunc.save_model` writes the same files, but first lists every file of every installed
package, which takes a seventh of a stored run. So this uses MLflow's interface for custom flavours.
"""

import platform
import shutil
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import yaml

_DATA_PATH = "data/classifier"


def write_pyfunc_model(classifier_files: Sequence[Path], folder: Path) -> None:
    """Fill an empty folder with a copy of the classifier, `MLmodel`, and the environment files."""
    import mlflow.pyfunc
    from mlflow.models import Model

    (folder / _DATA_PATH).mkdir(parents=True)
    for file in classifier_files:
        shutil.copyfile(file, folder / _DATA_PATH / file.name)
    model = Model(model_size_bytes=sum(file.stat().st_size for file in classifier_files))
    mlflow.pyfunc.add_to_model(
        model,
        loader_module="fairicl.serving",
        data=_DATA_PATH,
        conda_env="conda.yaml",
        python_env="python_env.yaml",
        streamable=False,
    )
    model.save(str(folder / "MLmodel"))
    # fairicl is not listed: no package index holds it, so the name could be a stranger's.
    _write_environment(folder, f"mlflow=={mlflow.__version__}")


def _write_environment(folder: Path, requirement: str) -> None:
    """Describe this Python with one requirement, for pip, for virtualenv and for conda."""
    python = platform.python_version()
    virtualenv = {
        "python": python,
        "build_dependencies": [_pinned(name, "==") for name in ("pip", "setuptools", "wheel")],
        "dependencies": ["-r requirements.txt"],
    }
    conda = {
        "name": "mlflow-env",
        "channels": ["conda-forge"],
        "dependencies": [f"python={python}", _pinned("pip", "<="), {"pip": [requirement]}],
    }
    (folder / "requirements.txt").write_text(requirement, "utf-8")
    (folder / "python_env.yaml").write_text(yaml.safe_dump(virtualenv), "utf-8")
    (folder / "conda.yaml").write_text(yaml.safe_dump(conda), "utf-8")


def _pinned(package: str, operator: str) -> str:
    """Return a requirement for a package at its installed version, or at any if it is absent."""
    try:
        return f"{package}{operator}{version(package)}"
    except PackageNotFoundError:
        return package
