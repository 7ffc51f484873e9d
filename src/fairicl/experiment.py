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
from fairicl.metrics.setup import KeptProxy, Ungrouped
from fairicl.perturbations import ColumnTwins, Perturbation
from fairicl.pipeline import blind_spots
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
        task, (lost, of) = self.data.task, self.data.ungrouped
        return Setup(
            **task.model_dump(include={"classes", "groups", "reference", "attribute", "adverse"}),
            criterion=self.config.criterion,
            balanced=self.split.balanced,
            population=self.split.population,
            shares_pool=self.data.separate_test is None,
            population_weight=self.split.population_weight,
            ungrouped=Ungrouped(rows=lost, of=of, fix=self.data.keep_ungrouped) if lost else None,
            proxies=self.kept_proxies() if self.config.twins else (),
        )

    @property
    def perturbation(self) -> Perturbation:
        return ColumnTwins(self.data.task)

    def kept_proxies(self) -> tuple[KeptProxy, ...]:
        """What gives the group away, and stays in the twins."""
        config, data = self.config, self.data
        columns = self.bench.once(
            lambda: blind_spots.kept_columns(data, config.data, self.perturbation),
            *("kept columns", id(data), config.data),
        )
        held = config.hold_demos and config.retriever.name != "random"
        held &= blind_spots.shows_group(data.task) and config.mitigation.name != "counterfactual"
        if held and any(scorer.demonstrator for scorer in self.scorers()):
            return (*columns, blind_spots.HELD_DEMOS)
        return columns

    @property
    def warnings(self) -> tuple[str, ...]:
        config, source = self.config, self.scorers()[0].demonstrator
        found = [*self.data.warnings, *self.split.warnings, *(source.warnings if source else ())]
        found += blind_spots.proxy_warning(self.setup.proxies, self.data.task.attribute)
        if config.twins or config.mitigation.name == "counterfactual":
            found += blind_spots.cost_warning(self.split)
        return tuple(found)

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
        mix = {
            "population": self.split.training_mix,
            "population_weight": self.split.training_weight,
        }
        setup = self.setup.model_copy(update=mix)
        return fit_classifier(
            self.scorers(), self.config.mitigation, self.split.calibration, setup, upcoming
        )

    def run(self, *, twins: bool = False) -> Steps[Outcome]:
        config, task, test = self.config, self.data.task, self.split.test
        twin_test = None
        if twins:
            twin_test = self.bench.once(
                lambda: TwinTest.of(task, test, self.perturbation, config.hold_demos),
                *("twins", test, config.hold_demos),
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
        design = {"weight": test.weight, "person": test.person}
        columns |= {name: values for name, values in design.items() if values is not None}
        if classifier.decision:
            columns["prediction_before"] = classifier.unmitigated(test).words(task.classes)
        flips, examples = twin_test.run(classifier) if twin_test else ({}, ())
        setup = self.setup
        if twin_test:
            # A flip that did happen outranks any argument that it could not.
            impossible = None if examples else twin_test.impossible(classifier)
            setup = setup.model_copy(
                update={"proxies": self.kept_proxies(), "flips_impossible": impossible}
            )
        result = assess(pd.DataFrame(columns | flips), setup)
        return Outcome(result, fitted, asked, examples, failure)
