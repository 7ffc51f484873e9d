"""One run, from config to metrics.

    config -> task -> split -> demonstrations -> requests -> answers -> decisions -> metrics

Nothing here calls a model. `run` yields the questions that it needs answered, and
`pipeline.buying` answers those of all a sweep's jobs as one plan.
"""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from fairicl.config.schema import Config
from fairicl.data.load import Dataset, load
from fairicl.data.split import Split, make_split
from fairicl.errors import FairiclError
from fairicl.metrics import Result, Setup, assess
from fairicl.pipeline.classifier import Classifier, in_words
from fairicl.pipeline.fitting import Fitted, Upcoming, fit_classifier
from fairicl.pipeline.flips import TwinTest
from fairicl.pipeline.questions import Question, Stage, Steps
from fairicl.pipeline.scorer import Scorer, make_scorer
from fairicl.pipeline.workbench import Workbench


@dataclass(frozen=True)
class Outcome:
    result: Result
    fitted: Fitted
    asked: list[Question]
    """The questions about test rows and their twins."""
    flip_examples: tuple[dict[str, Any], ...]
    failure: FairiclError | None
    """Why some rows have no answer."""


@dataclass(frozen=True)
class Experiment:
    config: Config
    data: Dataset
    split: Split
    bench: Workbench

    @classmethod
    def prepare(cls, config: Config, bench: Workbench, data: Dataset | None = None) -> "Experiment":
        table = data or bench.once(lambda: load(config.data, bench.progress), "data", config.data)
        calibrate = config.mitigation.name != "none"
        split = bench.once(
            lambda: make_split(
                table, config.split, config.seed, calibrate=calibrate, balanced=config.data.balanced
            ),
            *("split", id(table), config.split, config.seed),
            calibrate and not config.split.calibration_size,
        )
        return cls(config, table, split, bench)

    @property
    def setup(self) -> Setup:
        task = self.data.task
        return Setup(
            **task.model_dump(include={"classes", "groups", "reference", "attribute", "adverse"}),
            criterion=self.config.criterion,
            balanced=self.split.balanced,
            population=self.split.population,
            shares_pool=self.data.separate_test is None,
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        source = self.scorers()[0].demonstrator
        return (*self.data.warnings, *(source.warnings if source else ()))

    def scorers(self) -> list[Scorer]:
        """The run's own prompt and demonstrations, or all that `mitigation=auto` tries."""
        recipe = self.config.recipe
        tries = [{"fairness": rule, "demos": demos} for rule, demos in self.config.candidates]
        return [
            make_scorer(
                recipe.model_copy(update=change),
                *(self.data.task, self.split.pool, self.split.balanced, self.bench),
            )
            for change in tries or [{}]
        ]

    def fit(self, upcoming: Upcoming = lambda _: []) -> Steps[Fitted]:
        setup = self.setup.model_copy(update={"population": self.split.training_mix})
        return fit_classifier(
            self.scorers(), self.config.mitigation, self.split.calibration, setup, upcoming
        )

    def run(self, *, twins: bool = False) -> Steps[Outcome]:
        config, task, test = self.config, self.data.task, self.split.test
        twin_test = None
        if twins:
            twin_test = self.bench.once(
                lambda: TwinTest.of(task, test, config.hold_demos), "twins", test, config.hold_demos
            )

        def about_test_rows(classifier: Classifier) -> list[Question]:
            return classifier.questions(test) + (
                twin_test.questions(classifier) if twin_test else []
            )

        fitted = yield from self.fit(about_test_rows)
        classifier = fitted.classifier
        asked = about_test_rows(classifier)
        yield Stage(asked, [])

        failure = next((question.failure for question in asked if question.failure), None)
        if failure and not all(question.has_answers for question in asked):
            raise failure
        decided = classifier.decide(test)
        columns: dict[str, Any] = {
            "row_id": test.ids,
            "group": test.group,
            "label": in_words(test.label, task.classes),
            "prediction": decided.words(task.classes),
            "score": decided.score,
            "status": decided.status,
            "reply": asked[0].answers.reply,
            "demo_ids": [" ".join(map(str, ids)) for ids in asked[0].demos],
        }
        if classifier.decision:
            columns["prediction_before"] = classifier.unmitigated(test).words(task.classes)
        flips, examples = twin_test.run(classifier) if twin_test else ({}, ())
        result = assess(pd.DataFrame(columns | flips), self.setup)
        return Outcome(result, fitted, asked, examples, failure)
