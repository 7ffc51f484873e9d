"""Saves a fitted classifier as JSON and Parquet, opens it again, and decides new rows with it.

Pickle is never used, because opening a pickle runs whatever code it names.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel

from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Stage, Steps, require
from fairicl.classifiers.recipe import Recipe, Spending
from fairicl.classifiers.unmitigated import GroupRoute, make_classifier
from fairicl.components import validate
from fairicl.data.outputs import DraftPath, Outputs
from fairicl.data.rows import Rows
from fairicl.data.tables import ReadOptions
from fairicl.data.task import Task
from fairicl.data.unlabelled import GroupUse, new_rows, read_new
from fairicl.errors import RunError, UsageError
from fairicl.experiment import trust as trust_rules
from fairicl.experiment.guesses import check_new_rows
from fairicl.experiment.runner import PlanRunner
from fairicl.mitigation.decision import Decision
from fairicl.mitigation.fitted import Fitted
from fairicl.mitigation.wrappers import AppliedMitigations, describe_routes
from fairicl.progress import SILENT, Progress
from fairicl.store import StoreError

FORMAT = 4
"""The version of the saved format. Version 2 added optional fields. Version 3 reads `{{column}}` in
a user's prompt as a slot, and gives a function a `concurrency` only if the user chose one.
Version 4 adds the prompt's `row`, `label_order` and `example_order`."""
FOLDER = "classifier"
"""The name of the folder, inside a run's folder, that holds its classifier."""

_POOL_FILE = "pool.parquet"
_DESCRIPTION_FILE = "classifier.json"
_FORMER_DEFAULT_CONCURRENCY = 8


def classifier_files(folder: Path) -> list[Path]:
    """Return the paths of the files that make up a classifier saved in `folder`."""
    return [folder / _POOL_FILE, folder / _DESCRIPTION_FILE]


class Description(BaseModel, frozen=True, extra="forbid"):
    """Holds all that defines a saved classifier except its pool. It is stored as classifier.json.

    Attributes:
        format: The version of the saved format.
        task: The columns, labels and groups, and how to read them from a new table.
        recipe: The model, the prompt and the way of choosing demonstrations.
        balanced: Whether the run's split was balanced over groups and labels.
        fixed_demos: The ids of the demonstrations, if every row is shown the same ones.
        averaged: Whether a row's score is its mean over every group.
        decision: The fitted thresholds, or None if the model's own labels are used.
        redacted: The column that holds the person's name if rows are masked, or else None.
        labels: For an estimator, the negative and positive label with the types they had in `y`.
        inputs: For an estimator, the name of each column of `X`, or None where it had no name.
    """

    format: int = FORMAT
    task: Task
    recipe: Recipe
    balanced: bool
    fixed_demos: tuple[int, ...] | None
    averaged: bool
    decision: Decision | None
    redacted: str | None = None
    labels: tuple[bool | int | float | str, ...] = ()
    inputs: tuple[str | None, ...] = ()

    @property
    def mitigations(self) -> AppliedMitigations:
        """Return the mitigations to wrap around the model."""
        return AppliedMitigations(
            averaged=self.averaged, decision=self.decision, redacted=self.redacted
        )


@dataclass(frozen=True)
class SavedClassifier:
    """Decides new rows exactly as the run that fitted it did.

    Attributes:
        description: The classifier's settings and fitted thresholds.
        pool: The labelled rows that it shows as demonstrations, or learns from.
        trusted: Whether this user made it, or has said to trust it.
    """

    description: Description
    pool: Rows
    trusted: bool = True

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        """Take the classifier from a fit. Raise `RunError` if a search adopted no alternative."""
        if fitted.refused:
            raise RunError(" ".join(map(str, fitted.notes)))
        base = fitted.classifier.base
        description = Description(
            task=base.task,
            recipe=base.recipe,
            balanced=base.balanced,
            fixed_demos=base.fixed,
            averaged=fitted.mitigations.averaged,
            decision=fitted.mitigations.decision,
            redacted=fitted.mitigations.redacted,
        )
        return cls(description, base.kept_pool)

    def of_estimator(
        self, labels: Sequence[bool | int | float | str], inputs: Sequence[str | None]
    ) -> Self:
        """Return a copy that also records an estimator's two labels and its input columns."""
        update = {"labels": tuple(labels), "inputs": tuple(inputs)}
        return replace(self, description=self.description.model_copy(update=update))

    def save(self, folder: Path) -> None:
        """Write the classifier into a folder, replacing an earlier one only once it is complete."""
        with Outputs(classifier_files(folder), "choose another folder").replacing() as draft:
            self.draft(folder, draft)

    def draft(self, folder: Path, draft: DraftPath) -> None:
        """Write the files as drafts, for a caller that puts them in place along with others.

        `draft` returns the temporary path for a file. A trusted classifier is also recorded in the
        user's cache, so that it can later be opened without `--trust`.
        """
        self.pool.to_frame().to_parquet(draft(folder / _POOL_FILE), index=False)
        description = self.description.model_dump_json(indent=1)
        draft(folder / _DESCRIPTION_FILE).write_text(description, "utf-8")
        if self.trusted:
            trust_rules.remember(json.loads(description)["recipe"])

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False) -> Self:
        """Open the classifier in a run's folder, or in a folder that `save` wrote.

        A classifier that was saved elsewhere needs `trust` to import code, or to send a key to an
        address of its own choosing.

        Raises:
            UsageError: If there is no classifier, or it is damaged, too new or not trusted.
        """
        given = Path(folder)
        folder = given / FOLDER if (given / FOLDER).is_dir() else given
        try:
            values: dict[str, Any] = json.loads((folder / _DESCRIPTION_FILE).read_text("utf-8"))
            if values["format"] > FORMAT:
                raise UsageError(f"{given} was saved by a newer fairicl. Upgrade to open it.")
            trusted = trust or trust_rules.is_trusted(values["recipe"])
            if not trusted:
                trust_rules.check_before_building(values["recipe"])
            if values["format"] < 3:
                _upgrade_to_version_3(values["recipe"])
            description = validate(Description, values)
            pool = Rows.from_frame(pd.read_parquet(folder / _POOL_FILE), description.task)
        except UsageError:
            raise
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(
                f"{given} holds no saved classifier. Give the folder of one finished run, "
                "such as outputs/DATE/TIME or multirun/DATE/TIME/0. A run saves none with "
                "rank=list, split.folds or save_classifier=false, or if its search adopted nothing."
            ) from None
        except (ValueError, KeyError, TypeError, OSError):
            raise UsageError(
                f"The classifier in {given} is damaged. Repeat its run: the answers are stored."
            ) from None
        return cls(description, pool, trusted)

    @property
    def group_routes(self) -> tuple[GroupRoute, ...]:
        """Return the ways in which a row's group can change its decision, such as "prompt".

        If there are none, new rows need not say what group they are in.
        """
        description = self.description
        return description.mitigations.group_routes(description.recipe, description.task)

    def rows(self, table: Any, sensitive_features: Any = None) -> Rows:
        """Convert a DataFrame or an array into rows that this classifier can decide.

        `sensitive_features` gives each row's group, if the table does not hold it.
        """
        return new_rows(
            self.description.task, table, sensitive_features, need_group=self._group_use
        )

    def read(
        self,
        path: Path,
        options: ReadOptions,
        progress: Progress = SILENT,
        metadata: Path | None = None,
    ) -> tuple[pd.DataFrame, Rows]:
        """Read a file or a folder, and return both its cells as written and the rows to decide."""
        return read_new(
            self.description.task,
            path,
            options,
            metadata=metadata,
            need_group=self._group_use,
            progress=progress,
            check=partial(check_new_rows, self.description.recipe),
        )

    @property
    def _group_use(self) -> GroupUse:
        """Return whether every new row needs a group, whether the group is read at all, and why.

        A prompt can say that a row's group is unknown, but a threshold for each group cannot.
        """
        routes = self.group_routes
        why = describe_routes(routes) if routes else ""
        return GroupUse(required="threshold" in routes, matters=bool(routes), why=why)

    def predict(
        self, rows: Rows, spending: Spending | None = None, progress: Progress = SILENT
    ) -> pd.DataFrame:
        """Decide the rows, and return a `prediction`, `score` and `status` for each, in order.

        The model's answers are stored as a run's are, so none is requested twice.
        """
        with self.predicting(rows, spending, progress) as decided:
            return decided

    @contextmanager
    def predicting(
        self, rows: Rows, spending: Spending | None = None, progress: Progress = SILENT
    ) -> Iterator[pd.DataFrame]:
        """Yield what `predict` returns. Until the block ends, the command counts as unfinished.

        An untrusted classifier that could expose a key may use only stored answers, which need no
        key. If it lacks any, `UsageError` says what it would have done.
        """
        spending = spending or Spending()
        risk = None
        if not (self.trusted or spending.offline):
            risk = trust_rules.risk_to_keys(self.description.recipe)
        if risk:
            spending = spending.model_copy(update={"offline": True})
        with RunContext(spending, progress) as context:
            try:
                decided = PlanRunner(context).finish(self._decide(rows, context))
            except RunError as error:
                if risk and not isinstance(error, StoreError):
                    raise trust_rules.refusal(risk) from None
                raise
        yield decided
        context.resumption.finish()

    def _decide(self, rows: Rows, context: RunContext) -> Steps[pd.DataFrame]:
        """Rebuild the classifier, have its queries answered, and return its decisions."""
        description = self.description
        base = make_classifier(
            description.recipe,
            description.task,
            self.pool,
            description.balanced,
            context,
            description.fixed_demos,
        )
        classifier = description.mitigations.around(base)
        queries = classifier.queries(rows)
        yield Stage(queries, [])
        require(queries)
        decided = classifier.decide(rows)
        return pd.DataFrame(
            {"prediction": decided.label, "score": decided.score, "status": decided.status}
        )


def _upgrade_to_version_3(recipe: dict[str, Any]) -> None:
    """Change a recipe of version 1 or 2 in place, so that it decides as it did when saved."""
    model, prompt = recipe["model"], recipe["prompt"]
    if "function" in model and model["concurrency"] == _FORMER_DEFAULT_CONCURRENCY:
        model["concurrency"] = None  # The user did not choose it, and not all code can take it.
    if prompt["layout"] == "own":
        # The classifier must send the bytes that it was audited with.
        prompt["doubled_braces"] = "keep"
