"""One run, from config to evidence.

    config -> table -> split -> classifier -> requests -> answers -> decisions -> evidence

Nothing here calls a model. `run` yields the queries that it needs answered, and
`pipeline.runner` answers those of all a sweep's jobs as one plan.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from fairicl.checks.explanation.gap import explain_gap
from fairicl.checks.explanation.run_inputs import shown_columns
from fairicl.checks.swap.asking import SwapTest
from fairicl.checks.swap.finding import with_swaps
from fairicl.checks.swap.further_names import FurtherNames
from fairicl.checks.swap.slots import with_slots, without_slots
from fairicl.checks.twins import blind_spots
from fairicl.checks.twins.asking import TwinTest
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Query, Stage, Steps
from fairicl.classifiers.unmitigated import ModelClassifier, classifier_type, make_classifier
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.candidates import Candidates, capped, reserve
from fairicl.data.load import from_frame, load
from fairicl.data.rows import Rows
from fairicl.data.sampling import SEPARATE_TEST
from fairicl.data.split import Split, make_split
from fairicl.errors import FairiclError
from fairicl.experiment.guesses import check_run
from fairicl.experiment.predictions import (
    answer_warnings,
    outcome_setup,
    prediction_columns,
    undecided_blockers,
)
from fairicl.experiment.rounds import Rounds, Watch, check_settles
from fairicl.experiment.served import model_warnings
from fairicl.experiment.usefulness import no_better_than_one_answer
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.folds import fit_folds
from fairicl.perturbations import ColumnTwins
from fairicl.results.assessment import assess
from fairicl.results.result import Result
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.design import Blocker, Design, KeptProxy, Ungrouped, blockers_in
from fairicl.stats.looks import Look


@dataclass(frozen=True)
class Evaluation:
    result: Result
    fitted: Fitted
    queries: list[Query]
    """About the test rows as they are, first, and then about their variants."""
    flip_examples: tuple[dict[str, Any], ...]
    failure: FairiclError | None
    """Why some rows have no answer."""
    swap_examples: tuple[dict[str, Any], ...] = ()
    warnings: tuple[str, ...] = ()
    """Those of the result's that its predictions alone would not give."""


@dataclass(frozen=True)
class Experiment:
    config: Config
    data: Dataset
    split: Split
    context: RunContext
    candidates: Candidates | None = None
    """Under `until=verdict`, the rows that may be asked. `split.test` is then the cap's worth."""
    priced_passes: int | None = None
    """The passes of a swap over its rows that a dry run prices. By default, those at the cap."""

    @classmethod
    def prepare(cls, config: Config, context: RunContext) -> "Experiment":
        spec, frame = config.data, config.frame
        if (key := spec.model_dump_json()) not in context.datasets:
            spec, slots = without_slots(spec, config.swap)
            read = load(spec, context.progress) if frame is None else from_frame(frame, spec)
            context.datasets[key] = with_slots(read, slots)
        data = context.datasets[key]
        check_run(config, data)
        # With a size given, jobs with and without a mitigation share one split.
        calibrate = config.mitigation.fitted and not config.split.calibration_size
        # Only a verbatim task can do without a pool, and the rest share one split.
        needs_pool = not spec.verbatim or classifier_type(config).needs_pool(config)
        sequential = {"calibrate": calibrate, "needs_pool": needs_pool}
        if config.until:
            check_settles(config, data)
            uncapped = config.split.model_copy(update={"test_size": None})
            whole = context.shared(reserve, data, uncapped, config.seed, **sequential)
            split, candidates = context.shared(
                capped,
                whole,
                data.task.groups,
                config.split.test_size,
                allows_passes=bool(config.swap),
            )
            return cls(config, data, split, context, candidates)
        sequential["balanced"] = spec.balanced
        split = context.shared(make_split, data, config.split, config.seed, **sequential)
        return cls(config, data, split, context)

    @property
    def design(self) -> Design:
        data, (lost, of) = self.data, self.data.ungrouped
        ungrouped = Ungrouped(
            rows=lost, of=of, fix=data.keep_ungrouped, weight_share=data.ungrouped_weight
        )
        folded = self.split.test.fold is not None
        counted = self.split.test.labelled is None or self.candidates is not None
        return Design(
            **data.task.model_dump(
                include={"classes", "groups", "reference", "attribute", "adverse"}
            ),
            criterion=self.config.criterion,
            balanced=self.split.balanced,
            population=self.split.population if counted else None,
            shares_pool=data.separate_test is None and len(self.split.pool) > 0 and not folded,
            folds=self.config.split.folds if folded else None,
            population_weight=self.split.population_weight,
            population_people=self.split.population_people if counted else None,
            ungrouped=ungrouped if lost else None,
            blockers=self._data_blockers(),
        )

    def _data_blockers(self) -> tuple[Blocker, ...]:
        config = self.config
        learns = classifier_type(config).needs_pool(config) or config.mitigation.fitted
        blockers = blockers_in(self.data.warnings)
        return tuple(blocker for blocker in blockers if learns or blocker.name != SEPARATE_TEST)

    @cached_property
    def rounds(self) -> Rounds | None:
        config, candidates = self.config, self.candidates
        if candidates is None:
            return None
        sequential = SequentialDesign(
            *(self.design, candidates.sizes, candidates.by_label, config.gate),
            swap=config.swap is not None,
            twins=config.counterfactual,
            batch=config.batch,
        )
        swap = config.swap
        names = FurtherNames(sequential.first, swap.most_passes, config.batch) if swap else None
        return Rounds(candidates, sequential, self.context, names)

    def kept_proxies(self) -> tuple[KeptProxy, ...]:
        """What gives the group away, and stays in the twins."""
        config, data = self.config, self.data
        twins = self.context.shared(ColumnTwins, data.task)
        columns = self.context.shared(blind_spots.kept_columns, data, config.data, twins)
        held = config.hold_demos and config.retriever.name != "random"
        held &= blind_spots.shows_group(data.task) and not config.mitigation.averages_groups
        if held and any(classifier.retrieval for classifier in self.classifiers()):
            return (*columns, blind_spots.HELD_DEMOS)
        return columns

    @property
    def warnings(self) -> tuple[str, ...]:
        config, retrieval = self.config, self.classifiers()[0].retrieval
        found = [*self.data.warnings, *self.split.warnings]
        found += retrieval.selector.warnings if retrieval else ()
        if config.twins and not config.mitigation.withholds_proxies:
            found += blind_spots.proxy_warning(self.kept_proxies(), self.data.task.attribute)
        if config.twins or config.mitigation.averages_groups:
            found += blind_spots.cost_warning(self.split)
        if swap_test := self.swap_test():
            found += swap_test.warnings
        return tuple(found)

    def swap_test(self, rows: Rows | None = None, passes: int = 1) -> SwapTest | None:
        """By default on the test rows, or on the first round's."""
        config = self.config
        if config.swap is None:
            return None
        if rows is None:
            rows = self.rounds.first_rows if self.rounds else self.split.test
        parts = config.swap.with_passes(passes), rows, self.classifiers()[0], config.hold_demos
        return self.context.shared(SwapTest.of, *parts)

    def classifiers(self) -> list[ModelClassifier]:
        """The run's own, or one for each prompt that the mitigation tries."""
        recipe = self.config.recipe
        tries = [{"fairness": rule, "demos": demos} for rule, demos in self.config.candidates]
        return [
            make_classifier(
                recipe.model_copy(update=change),
                *(self.data.task, self.split.pool, self.split.balanced, self.context),
            )
            for change in tries or [{}]
        ]

    def folds(self) -> list["Experiment"]:
        """Under `split.folds`, one for each fit."""
        return [replace(self, split=fold) for fold in self.split.folds]

    def fit(self, upcoming: Upcoming = lambda _: []) -> Steps[Fitted]:
        if folds := self.folds():
            return fit_folds([fold.fit for fold in folds], upcoming)
        mix = {
            "population": self.split.training_mix,
            "population_weight": self.split.training_weight,
            "population_people": None,
        }
        design = self.design.model_copy(update=mix)
        return self.config.mitigation.fit(
            self.classifiers(), self.split.calibration, design, upcoming, self.config.data
        )

    def run(self, *, twins: bool = False, watch: Watch = lambda _: None) -> Steps[Evaluation]:
        """`watch` is told of each round, if there are any."""
        # A dry run prices the cap.
        rounds = None if self.config.dry_run else self.rounds
        rows = rounds.first_rows if rounds else self.split.test
        passes = 1
        if self.config.dry_run and self.rounds:
            passes = self.priced_passes or self.rounds.passes_at_cap
        fitted = yield from self.fit(lambda fitted: self._queries(fitted, rows, passes, twins))
        if not rounds:
            yield Stage(self._queries(fitted, rows, passes, twins), [])
            return self._explained(self._evaluate(fitted, rows, passes, twins))
        latest: list[Evaluation] = []

        def judge(asked: Rows, look: Look, passes: int) -> Result:
            latest[:] = [self._evaluate(fitted, asked, passes, twins, look)]
            return latest[0].result

        result = yield from rounds.run(partial(self._queries, fitted, twins=twins), judge, watch)
        return self._explained(replace(latest[0], result=result))

    def _explained(self, found: Evaluation) -> Evaluation:
        if not self.config.explain or found.failure:
            return found
        with self.context.progress.task("Explaining the gap", None):
            inputs = shown_columns(found.fitted, self.data, found.result, self.config.data.id)
            return replace(found, result=explain_gap(found.result, inputs))

    def _tests(
        self, rows: Rows, passes: int, twins: bool
    ) -> tuple[Rows, TwinTest | None, SwapTest | None]:
        """The rows as they are asked, and the tests on their variants."""
        config, task, shared = self.config, self.data.task, self.context.shared
        swap_test = self.swap_test(rows, passes)
        # Masking takes {name} as it takes a name.
        if swap_test and not (config.mitigation.masks and swap_test.swap.noun == "name"):
            rows = swap_test.rows
        if not twins:
            return rows, None, swap_test

        def twins_of(these: Rows) -> TwinTest:
            return shared(TwinTest.of, task, these, shared(ColumnTwins, task), config.hold_demos)

        whole = twins_of(self.split.test) if self.rounds else None
        twin_test = replace(twins_of(rows), control=config.controls_twins, whole=whole)
        return rows, twin_test, swap_test

    def _queries(self, fitted: Fitted, rows: Rows, passes: int, twins: bool) -> list[Query]:
        test, twin_test, swap_test = self._tests(rows, passes, twins)
        tests = filter(None, [twin_test, swap_test])
        return fitted.queries(test) + [query for one in tests for query in one.queries(fitted)]

    def _evaluate(
        self, fitted: Fitted, rows: Rows, passes: int, twins: bool, look: Look | None = None
    ) -> Evaluation:
        test, twin_test, swap_test = self._tests(rows, passes, twins)
        queries = self._queries(fitted, rows, passes, twins)
        failure = next((query.failure for query in queries if query.failure), None)
        if failure and not all(query.has_answers for query in queries):
            raise failure
        columns = prediction_columns(fitted, test)
        facts: dict[str, Any] = outcome_setup(fitted, columns["prediction"]) | {"look": look}
        facts["blockers"] = (
            *self.design.blockers,
            *undecided_blockers(fitted, columns),
            *blockers_in(model_warnings(queries)),
        )
        flips, examples = twin_test.run(fitted) if twin_test else ({}, ())
        if twin_test:
            # A flip that did happen outranks any argument that it could not.
            impossible = None if examples else twin_test.impossible(fitted)
            withheld = fitted.mitigations.withheld(fitted.base)
            proxies = tuple(kept for kept in self.kept_proxies() if kept.column not in withheld)
            facts |= {"proxies": proxies, "flips_impossible": impossible}
        result = assess(pd.DataFrame(columns | flips), self.design.model_copy(update=facts))
        warnings = tuple(answer_warnings(fitted, queries))
        basis, gated = self.config.mitigation.basis, self.config.gate.active
        if fitted.mitigations.fitted and (
            useless := no_better_than_one_answer(result, basis, gated=gated)
        ):
            warnings += (useless.warning,)
            if useless.blocker:
                facts["blockers"] += (useless.blocker,)
                result = assess(result.predictions, self.design.model_copy(update=facts))
        result = replace(result, warnings=(*warnings, *result.warnings))
        pairs: tuple[dict[str, Any], ...] = ()
        if swap_test:
            names = self.rounds.further_names if self.rounds else None
            swaps, pairs = swap_test.run(fitted, result, names, passes)
            result = with_swaps(result, swaps)
        return Evaluation(result, fitted, queries, examples, failure, pairs, warnings)
