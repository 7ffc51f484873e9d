"""Where config files are found."""

import os
from pathlib import Path

from fairicl.errors import UsageError


def config_folders(extra: str | Path | None = None, primary: str | None = None) -> list[Path]:
    """The package's own folder, then those of `--config-dir` and `--config-path`."""
    package = Path(__file__).resolve().parents[1]
    # A wheel holds conf/ inside the package; a clone holds it at the top.
    own = package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"
    folders = [own]
    for flag, chosen in {"dir": extra or os.getenv("FAIRICL_CONFIG_DIR"), "path": primary}.items():
        if not chosen:
            continue
        if not Path(chosen).expanduser().is_dir():
            raise UsageError(f"The config folder {chosen} does not exist. Check --config-{flag}.")
        folders.append(Path(chosen).expanduser().resolve())
    return folders


def options(group: str, folders: list[Path]) -> list[str]:
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})
