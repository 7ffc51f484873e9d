"""What a comparison's folder remembers of its two runs, so that it can be reported again."""

import hashlib
import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fairicl.checks.built_in import OBSERVATION_FILES
from fairicl.errors import UsageError
from fairicl.reporting.run_folder import read_run
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.provenance import Provenance
from fairicl.results.record import RunRecord

COMPARISON_FILE = "comparison.json"


class Compared(BaseModel, frozen=True, extra="forbid"):
    format: Literal[1] = 1
    provenance: Provenance
    runs: tuple[tuple[str, str], ...]
    """The old run and the new: the way from here to its folder, and a hash of its files."""
    gate: GateOutcome | None = None

    @classmethod
    def of(
        cls, old: RunRecord, new: RunRecord, gate: GateOutcome | None, folder: Path
    ) -> "Compared":
        places = [run.folder.resolve() for run in (old, new) if run.folder]
        runs = tuple((os.path.relpath(run, folder.resolve()), _hash(run)) for run in places)
        return cls(provenance=Provenance.now(), runs=runs, gate=gate)

    def read_runs(self, folder: Path) -> list[RunRecord]:
        for way, then in self.runs:
            if _hash(folder / way) != then:
                raise UsageError(
                    f"The run in {(folder / way).resolve()} has moved or changed since it was "
                    "compared. Run fairicl compare again."
                )
        return [read_run(folder / way) for way, _ in self.runs]


def _hash(run: Path) -> str:
    files = [run / name for name in ("run.json", "predictions.csv", *OBSERVATION_FILES)]
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.is_file())).hexdigest()
