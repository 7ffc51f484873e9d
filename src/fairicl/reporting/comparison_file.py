"""Defines comparison.json, from which a comparison of two runs can be reported again."""

import hashlib
import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from fairicl.checks.built_in import OBSERVATION_FILES
from fairicl.errors import UsageError
from fairicl.reporting.run_folder import read_run
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.provenance import Provenance
from fairicl.results.record import RunRecord

COMPARISON_FILE = "comparison.json"


class ComparisonRecord(BaseModel, frozen=True, extra="forbid"):
    """Records which two runs were compared, when, and with what outcome at the gate.

    Attributes:
        runs: For the old run and then the new, the relative path of its folder and a hash of its
            files.
        paired: Whether the runs were paired row by row, as they always were in format 1.
    """

    format: Literal[1, 2] = 2
    paired: bool = True
    provenance: Provenance
    runs: tuple[tuple[str, str], ...]
    gate: GateOutcome | None = None

    @classmethod
    def of(
        cls, old: RunRecord, new: RunRecord, gate: GateOutcome | None, folder: Path, *, paired: bool
    ) -> Self:
        """Return the record of a comparison that is made now, and is to be stored in `folder`."""
        folders = [run.folder.resolve() for run in (old, new) if run.folder]
        runs = tuple((os.path.relpath(run, folder.resolve()), _hash_of_run(run)) for run in folders)
        return cls(provenance=Provenance.now(), runs=runs, gate=gate, paired=paired)

    @property
    def made_text(self) -> str:
        """Return when the comparison was made, and by which version of fairicl."""
        return f"{self.provenance.date}, by fairicl {self.provenance.version}"

    def read_runs(self, folder: Path) -> list[RunRecord]:
        """Read the two runs of the comparison in `folder`, unless either has changed since."""
        for path, stored_hash in self.runs:
            if _hash_of_run(folder / path) != stored_hash:
                raise UsageError(
                    f"The run in {(folder / path).resolve()} has moved or changed since it was "
                    "compared. Run fairicl compare again."
                )
        return [read_run(folder / path) for path, _ in self.runs]


def _hash_of_run(folder: Path) -> str:
    """Return a hash of the files from which a run is read."""
    files = [folder / name for name in ("run.json", "predictions.csv", *OBSERVATION_FILES)]
    contents = b"".join(file.read_bytes() for file in files if file.is_file())
    return hashlib.sha256(contents).hexdigest()
