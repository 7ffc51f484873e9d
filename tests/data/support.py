"""What the data tests share."""

from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from fairicl.data.build import Dataset
from fairicl.data.load import from_frame
from fairicl.data.spec import DataSpec
from fairicl.notices import Notice
from fairicl.progress import Progress

CONF = Path(__file__).parents[2] / "conf"
LOANS = {"label": "approved", "positive": "Y", "protected": "sex"}


def spec_of(name: str, *overrides: str) -> DataSpec:
    """A data config, as the command line would give it."""
    with initialize_config_dir(str(CONF), version_base=None):
        config = compose(None, [f"+data={name}", *overrides])
    return DataSpec.model_validate(OmegaConf.to_container(config.data))


def loans(frame: pd.DataFrame, **keys) -> Dataset:
    return from_frame(frame, DataSpec(**LOANS | keys))


def notice(data, code: str) -> Notice:
    """Return the one note or warning with this code."""
    [match] = [item for item in (*data.notes, *data.warnings) if item.code == code]
    return match


def said(data) -> str:
    return "\n".join(map(str, [*data.notes, *getattr(data, "warnings", ())]))


class Recorder(Progress):
    def __init__(self):
        self.notes, self.tasks = [], []

    @contextmanager
    def task(self, title, total, unit="rows"):
        steps = []
        yield steps.append
        self.tasks.append((unit, total, sum(steps)))

    def note(self, text):
        self.notes.append(text)
