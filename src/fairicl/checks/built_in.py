"""Lists the built-in checks, for code that meets one by its name: in a gate, or in a stored run."""

from collections.abc import Callable
from dataclasses import dataclass

from fairicl.checks.accuracy import OVERALL_ACCURACY, assess_accuracy
from fairicl.checks.amounts.finding import AMOUNTS_FILE, assess_amounts
from fairicl.checks.attributes.finding import (
    ATTRIBUTES,
    UNGROUPED_FILE,
    assess_attributes,
    assess_attributes_with,
)
from fairicl.checks.base import Assessor
from fairicl.checks.calibration.finding import CALIBRATION_FILE, assess_calibration
from fairicl.checks.explanation.finding import EXPLANATION, EXPLANATION_FILE, assess_explanation
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.parity.finding import PARITY, PARITY_FILES, assess_parity
from fairicl.checks.parity.measures import RATIO_MEASURES
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.ranking.finding import assess_rankings
from fairicl.checks.ranking.measuring import RANK, RANKINGS_FILE
from fairicl.checks.strata.finding import STRATA, STRATA_FILE, assess_strata
from fairicl.checks.swap.effects import SWAP
from fairicl.checks.swap.finding import SWAP_FILE, assess_swap
from fairicl.checks.twins.finding import TWINS, assess_twins
from fairicl.checks.twins.flips import FLIP_RATE

STANDARD_ASSESSORS: tuple[Assessor, ...] = (
    assess_accuracy,
    assess_parity,
    assess_attributes,
    assess_strata,
    assess_amounts,
    assess_calibration,
)
"""The checks that need nothing but the predictions, and that every run and audit therefore has."""


@dataclass(frozen=True)
class StoredCheck:
    """Says how a built-in check is assessed again from a run's folder.

    Attributes:
        assess: Makes the finding from the stored observation.
        table_file: The file that holds the observation's table, if it has one.
    """

    assess: Callable[[Observation, PredictionSet], Finding]
    table_file: str = ""


STORED_CHECKS = {
    TWINS: StoredCheck(assess_twins),
    SWAP.name: StoredCheck(assess_swap, SWAP_FILE),
    RANK.name: StoredCheck(assess_rankings, RANKINGS_FILE),
    EXPLANATION: StoredCheck(assess_explanation),
    ATTRIBUTES: StoredCheck(assess_attributes_with, UNGROUPED_FILE),
}
BUILT_IN_NAMES = ("accuracy", PARITY, STRATA, *STORED_CHECKS)
OBSERVATION_FILES = tuple(check.table_file for check in STORED_CHECKS.values() if check.table_file)
BUILT_IN_FILES = (
    *PARITY_FILES,
    *OBSERVATION_FILES,
    EXPLANATION_FILE,
    CALIBRATION_FILE,
    STRATA_FILE,
    AMOUNTS_FILE,
)
"""Every CSV file that a built-in check may write in a run's folder."""
BUILT_IN_MEASURES: dict[str, Measure] = {
    measure.name: measure for measure in (*RATIO_MEASURES, SWAP, RANK, FLIP_RATE, OVERALL_ACCURACY)
}

ANSWER_COLUMNS = ("twin_prediction",)
"""The columns that checks add to predictions.csv and that hold an answer as it was read."""
PUBLIC_COLUMNS = ("flipped", "control_flipped", "twin_group", "flipped_before", *ANSWER_COLUMNS)
"""Those of the added columns that may go to an MLflow store that gets no person's text."""
READABLE_SETTINGS = ("swap", "swap.by", "swap.baseline", "swap.only", "swap.place")
"""The checks' settings whose values a formal report may print."""
FILE_SETTINGS = ("swap.names",)
"""The checks' settings that name one of the user's files."""
