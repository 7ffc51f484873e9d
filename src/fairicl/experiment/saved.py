"""A fitted classifier on disk: JSON and Parquet, never pickle."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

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

FORMAT = 3
"""Version 2 added optional fields. Version 3 reads `{{column}}` in a user's prompt as a slot, and
gives a function a `concurrency` only if the user chose one."""
FOLDER = "classifier"


def classifier_files(folder: Path) -> list[Path]:
    return [folder / "pool.parquet", folder / "classifier.json"]


class Description(BaseModel, frozen=True, extra="forbid"):
    format: int = FORMAT
    task: Task
    recipe: Recipe
    balanced: bool
    fixed_demos: tuple[int, ...] | None
    averaged: bool
    decision: Decision | None
    redacted: str | None = None
    labels: tuple[bool | int | float | str, ...] = ()
    """`task.classes` with the types that they had in an estimator's `y`."""
    inputs: tuple[str | None, ...] = ()
    """The columns of an estimator's `X`, by name where they had names."""

    @property
    def mitigations(self) -> AppliedMitigations:
        return AppliedMitigations(self.averaged, self.decision, self.redacted)


@dataclass(frozen=True)
class SavedClassifier:
    """Everything needed to decide a new row as the run did. It holds the pool's rows."""

    description: Description
    pool: Rows
    trusted: bool = True
    """Whether it was made by this user, or the user has said to trust it."""

    @classmethod
    def of(cls, fitted: Fitted) -> "SavedClassifier":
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
    ) -> "SavedClassifier":
        facts = {"labels": tuple(labels), "inputs": tuple(inputs)}
        return replace(self, description=self.description.model_copy(update=facts))

    def save(self, folder: Path) -> None:
        with Outputs(classifier_files(folder), "choose another folder").replacing() as draft:
            self.draft(folder, draft)

    def draft(self, folder: Path, draft: DraftPath) -> None:
        """Write the files as drafts, for a caller that puts them in place along with others."""
        self.pool.to_frame().to_parquet(draft(folder / "pool.parquet"), index=False)
        description = self.description.model_dump_json(indent=1)
        draft(folder / "classifier.json").write_text(description, "utf-8")
        if self.trusted:
            trust_rules.remember(json.loads(description)["recipe"])

    @classmethod
    def load(cls, folder: str | Path, *, trust: bool = False) -> "SavedClassifier":
        """Open a run's folder, or the classifier's own folder inside it.

        A classifier that was saved elsewhere needs `trust` to import code or to send a key to an
        address of its own choosing.
        """
        given = Path(folder)
        folder = given / FOLDER if (given / FOLDER).is_dir() else given
        try:
            values: dict[str, Any] = json.loads((folder / "classifier.json").read_text("utf-8"))
            if values["format"] > FORMAT:
                raise UsageError(f"{given} was saved by a newer fairicl. Upgrade to open it.")
            if not (trusted := trust or trust_rules.is_trusted(values["recipe"])):
                trust_rules.check_before_building(values["recipe"])
            model = values["recipe"]["model"]
            if values["format"] < 3 and "function" in model and model["concurrency"] == 8:
                model["concurrency"] = None  # That was the default, which not all code can take.
            if values["format"] < 3 and (prompt := values["recipe"]["prompt"])["layout"] == "own":
                # The classifier must send the bytes that it was audited with.
                prompt["doubled_braces"] = "keep"
            description = validate(Description, values)
            pool = Rows.from_frame(pd.read_parquet(folder / "pool.parquet"), description.task)
        except UsageError:
            raise
        except (FileNotFoundError, NotADirectoryError):
            raise UsageError(
                f"{given} holds no saved classifier. Give the folder of one finished run, "
                "such as outputs/DATE/TIME or multirun/DATE/TIME/0. A run saves none with "
                "split.folds or save_classifier=false, or if its search adopted nothing."
            ) from None
        except (ValueError, KeyError, TypeError, OSError):
            raise UsageError(
                f"The classifier in {given} is damaged. Repeat its run: the answers are stored."
            ) from None
        return cls(description, pool, trusted)

    @property
    def group_routes(self) -> tuple[GroupRoute, ...]:
        """How a row's group can change its decision. With none, new rows need not have one."""
        saved = self.description
        return saved.mitigations.group_routes(saved.recipe, saved.task)

    @property
    def needs_group(self) -> bool:
        """Whether no row's group may be empty. A prompt can say "unknown"; a threshold cannot."""
        return "threshold" in self.group_routes

    def rows(self, table: Any, sensitive_features: Any = None) -> Rows:
        return new_rows(
            self.description.task, table, sensitive_features, need_group=self._group_use
        )

    def read(
        self, path: Path, options: ReadOptions, progress: Progress = SILENT
    ) -> tuple[pd.DataFrame, Rows]:
        """A file's cells as they are written, and its rows."""
        return read_new(
            self.description.task,
            path,
            options,
            need_group=self._group_use,
            progress=progress,
            check=partial(check_new_rows, self.description.recipe),
        )

    @property
    def _group_use(self) -> GroupUse:
        routes = self.group_routes
        return GroupUse(self.needs_group, bool(routes), describe_routes(routes) if routes else "")

    def predict(
        self, rows: Rows, spending: Spending | None = None, progress: Progress = SILENT
    ) -> pd.DataFrame:
        """`prediction`, `score` and `status` for each row, in order. Answers are stored as ever."""
        with self.predicting(rows, spending, progress) as decided:
            return decided

    @contextmanager
    def predicting(
        self, rows: Rows, spending: Spending | None = None, progress: Progress = SILENT
    ) -> Iterator[pd.DataFrame]:
        """Yield what `predict` returns. Until the block ends, the command counts as unfinished."""
        spending = spending or Spending()
        risk = None
        if not (self.trusted or spending.offline):
            risk = trust_rules.risk_to_keys(self.description.recipe)
        if risk:  # Answers that are already stored need no key.
            spending = spending.model_copy(update={"offline": True})
        with RunContext(spending, progress) as context:
            try:
                decided = PlanRunner(context).finish(self._steps(rows, context))
            except RunError as error:
                if risk and not isinstance(error, StoreError):
                    raise trust_rules.refusal(risk) from None
                raise
        yield decided
        context.resumption.finish()

    def _steps(self, rows: Rows, context: RunContext) -> Steps[pd.DataFrame]:
        saved = self.description
        base = make_classifier(
            saved.recipe, saved.task, self.pool, saved.balanced, context, saved.fixed_demos
        )
        classifier = saved.mitigations.around(base)
        queries = classifier.queries(rows)
        yield Stage(queries, [])
        require(queries)
        decided = classifier.decide(rows)
        return pd.DataFrame(
            {"prediction": decided.label, "score": decided.score, "status": decided.status}
        )
