"""Carries out one run, from its config to its result.

    config -> table -> split -> classifier -> requests -> answers -> decisions -> checks -> result

Nothing here calls a model. `Experiment.run` yields the queries that it needs answered, and
`experiment.runner` answers those of all a sweep's jobs as one plan.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from fairicl.checks.base import Check, Units
from fairicl.checks.explanation.gap import explain_gap
from fairicl.checks.explanation.run_inputs import shown_columns
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.subject import Subject
from fairicl.classifiers.context import RunContext
from fairicl.classifiers.query import Query, Stage, Steps
from fairicl.classifiers.unmitigated import ModelClassifier, classifier_type, make_classifier
from fairicl.config.schema import Config
from fairicl.data.build import Dataset
from fairicl.data.candidates import Candidates, capped, in_given_order, reserve
from fairicl.data.load import from_frame, load
from fairicl.data.rows import Rows
from fairicl.data.sampling import SEPARATE_TEST
from fairicl.data.spec import DataSpec
from fairicl.data.split import Split, SplitSpec, make_split
from fairicl.errors import FairiclError, UsageError
from fairicl.experiment.checking import ObservedChecks, check_queries
from fairicl.experiment.guesses import check_run
from fairicl.experiment.predictions import (
    answer_warnings,
    prediction_columns,
    undecided_blockers,
)
from fairicl.experiment.rounds import Rounds, Watch, check_settles
from fairicl.experiment.served import model_warnings
from fairicl.experiment.usefulness import drift_on_test_rows, no_better_than_one_answer
from fairicl.mitigation.fitted import Fitted, Upcoming
from fairicl.mitigation.folds import fit_folds
from fairicl.mitigation.group_cost import every_group_cost
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.notices import Notice, blockers_in
from fairicl.results.hidden import hidden_failures
from fairicl.results.result import Result
from fairicl.results.stopping import SequentialDesign
from fairicl.stats.design import Design, Ungrouped
from fairicl.stats.looks import Look
from fairicl.words import counted, listed

_LEAST_RACE_ROWS = 2


@dataclass(frozen=True)
class Evaluation:
    """Holds a run's result, and the classifier and queries that it came from.

    Attributes:
        queries: Those about the test rows as they are, followed by the checks' own.
        failure: Why some rows have no answer, if the run could not finish.
        warnings: Those of the result's warnings that cannot be recomputed from predictions.csv,
            such as the one on unreadable replies.
    """

    result: Result
    fitted: Fitted
    queries: list[Query]
    failure: FairiclError | None
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Experiment:
    """Holds one run's config, data and split, and knows the steps that lead to its result.

    Attributes:
        candidates: Under `until=verdict`, all the rows that may be asked about. `split.test` is
            then as many of them as the cap allows.
        priced_passes: The passes over the rows that a dry run prices. By default, those at the cap.
        borrowed_checks: The names of checks that this run gets only because it is the baseline of
            a run that has them.
    """

    config: Config
    data: Dataset
    split: Split
    context: RunContext
    candidates: Candidates | None = None
    priced_passes: int | None = None
    borrowed_checks: frozenset[str] = frozenset()

    @classmethod
    def prepare(cls, config: Config, context: RunContext) -> "Experiment":
        """Load and split the data. Bad input is refused here, before anything is spent."""
        data = _load_data(config, context)
        check_run(config, data)
        for check in config.all_checks():
            if units := context.shared(_units, check, data, in_rounds=bool(config.until)):
                split, candidates = in_given_order(*units)
                return cls(config, units.data, split, context, candidates if config.until else None)
        # Only a verbatim task can do without a pool, and the rest share one split.
        needs_pool = not config.data.verbatim or classifier_type(config).needs_pool(config)
        spec = _split_spec(config, data, needs_pool=needs_pool)
        # With a size given, jobs with and without a mitigation share one split.
        calibrate = config.mitigation.fitted and not spec.calibration_size
        needs = {"calibrate": calibrate, "needs_pool": needs_pool, "needs_labels": not config.races}
        if not config.until:
            balanced = config.data.balanced
            split = context.shared(make_split, data, spec, config.seed, balanced=balanced, **needs)
            return cls(config, data, split, context)
        check_settles(config, data)
        uncapped = spec.model_copy(update={"test_size": None})
        reserved = context.shared(reserve, data, uncapped, config.seed, **needs)
        allows_passes = any(check.most_passes is not None for check in config.all_checks())
        split, candidates = context.shared(
            capped,
            reserved,
            data.task.groups,
            config.split.test_size,
            default=config.split.target_cap,
            allows_passes=allows_passes,
        )
        return cls(config, data, split, context, candidates)

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Return the checks that this run makes."""
        return self.config.all_checks(self.borrowed_checks)

    @property
    def design(self) -> Design:
        """Return the labels, the groups and the sampling design, as they are before any answer."""
        data, split = self.data, self.split
        ungrouped_rows, all_rows = data.ungrouped
        ungrouped = Ungrouped(
            rows=ungrouped_rows,
            of=all_rows,
            fix=data.keep_ungrouped,
            weight_share=data.ungrouped_weight,
        )
        is_folded, ranking = split.test.fold is not None, data.task.ranking
        knows_population = split.test.labelled is None or self.candidates is not None
        return Design(
            classes=data.task.classes,
            groups=data.task.groups,
            reference=data.task.reference,
            attribute=data.task.attribute,
            attributes=data.attributes,
            factors=data.factors.factors,
            has_decisions=ranking is None,
            of_lists=ranking is not None,
            list_shares=ranking.shares if ranking else (),
            adverse=data.task.adverse,
            criterion=self.config.criterion,
            balanced=split.balanced,
            population=split.population if knows_population else None,
            shares_pool=data.separate_test is None and len(split.pool) > 0 and not is_folded,
            folds=self.config.split.folds if is_folded else None,
            population_weight=split.population_weight,
            population_people=split.population_people if knows_population else None,
            ungrouped=ungrouped if ungrouped_rows else None,
            blockers=self._data_blockers(),
            subject=self.config.data.subject,
        )

    @cached_property
    def rounds(self) -> Rounds | None:
        """Return the rounds of `until=verdict`, or None for a test set of a fixed size."""
        config, candidates = self.config, self.candidates
        if candidates is None:
            return None
        sequential = SequentialDesign(
            self.design,
            candidates.sizes,
            by_label=candidates.by_label,
            gate=config.gate,
            checks=self.checks,
            batch=config.batch,
        )
        return Rounds(candidates, sequential, self.context)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Return what the user should know about the data and the checks before paying."""
        notices = [*self.data.warnings, *self.split.warnings]
        if retrieval := self.classifiers()[0].retrieval:
            notices += retrieval.selector.warnings
        subject = self.unfitted_subject()
        notices += [notice for check in self.checks for notice in check.warnings(subject)]
        if self.config.mitigation.averages_groups:
            notices += every_group_cost(self.split)
        return tuple(dict.fromkeys(notices))

    def classifiers(self) -> list[ModelClassifier]:
        """Return the run's own classifier, or one for each prompt that the mitigation tries."""
        changes = [{"fairness": rule, "demos": demos} for rule, demos in self.config.candidates]
        recipe, task, split = self.config.recipe, self.data.task, self.split
        return [
            make_classifier(
                recipe.model_copy(update=change), task, split.pool, split.balanced, self.context
            )
            for change in changes or [{}]
        ]

    def folds(self) -> list["Experiment"]:
        """Return an experiment for each fit under `split.folds`, and otherwise nothing."""
        return [replace(self, split=fold) for fold in self.split.folds]

    def fit(self, upcoming: Upcoming = lambda _: []) -> Steps[Fitted]:
        """Fit the mitigation. `upcoming` gives the queries that will follow, so they are priced."""
        if folds := self.folds():
            return fit_folds([fold.fit for fold in folds], upcoming)
        training_mix = {
            "population": self.split.training_mix,
            "population_weight": self.split.training_weight,
            "population_people": None,
        }
        design = self.design.model_copy(update=training_mix)
        mitigation, rows, spec = self.config.mitigation, self.split.calibration, self.config.data
        if not self.config.races:
            return mitigation.fit(self.classifiers(), rows, design, upcoming, spec)
        # A check with a verdict of its own comes first, and so gives the overall rate.
        subject, checks = self.unfitted_subject(), sorted(self.checks, key=lambda c: not c.decides)
        aims = [aim for check in checks if (aim := check.aim(subject))]
        return mitigation.fit_to_aims(self.classifiers(), rows, aims, design, upcoming, spec)

    def run(self, watch: Watch = lambda _: None) -> Steps[Evaluation]:
        """Fit the classifier, test it and return what was found. `watch` is told of each round."""
        rounds, rows, passes = self.rounds, self.split.test, 1
        if rounds and self.config.dry_run:
            # A dry run prices the cap.
            passes = self.priced_passes or rounds.passes_at_cap
            rounds = None
        elif rounds:
            rows = rounds.first_rows
        fitted = yield from self.fit(lambda fitted: self._queries(fitted, rows, passes))
        if not rounds:
            yield Stage(self._queries(fitted, rows, passes), [])
            return self._explained(self._evaluate(fitted, rows, passes))
        latest: list[Evaluation] = []

        def judge(asked: Rows, look: Look, passes: int) -> Result:
            latest[:] = [self._evaluate(fitted, asked, passes, look)]
            return latest[0].result

        result = yield from rounds.run(partial(self._queries, fitted), judge, watch)
        return self._explained(replace(latest[0], result=result))

    def unfitted_subject(self, classifier: ModelClassifier | None = None) -> Subject:
        """Return what the checks are given before the run: the first rows, and nothing fitted."""
        masking = AppliedMitigations(redacted=self.config.mitigation.masks)
        fitted = Fitted(classifier or self.classifiers()[0], masking)
        return self._subject(fitted, self.rounds.first_rows if self.rounds else self.split.test, 1)

    def _subject(self, fitted: Fitted, rows: Rows, passes: int) -> Subject:
        """Return what the checks are given, with the rows as they want them to be asked."""
        subject = Subject(
            rows=rows,
            drawn=rows,
            fitted=fitted,
            candidates=self.classifiers(),
            mitigation=self.config.mitigation,
            data=self.data,
            data_spec=self.config.data,
            split=self.split,
            in_rounds=self.rounds is not None,
            schedule=self.rounds.sequential.schedule if self.rounds else None,
            passes=passes,
        )
        return self.checked_rows(subject)

    def checked_rows(self, subject: Subject) -> Subject:
        """Return the subject with its rows as the checks want them to be asked."""
        for check in self.checks:
            subject = replace(subject, rows=check.test_rows(subject))
        return subject

    def _data_blockers(self) -> tuple[Notice, ...]:
        """Return the data's blockers. A test file may repeat training rows if nothing is learnt."""
        config = self.config
        learns = classifier_type(config).needs_pool(config) or config.mitigation.fitted
        blockers = blockers_in(self.data.warnings)
        return tuple(blocker for blocker in blockers if learns or blocker.code != SEPARATE_TEST)

    def _queries(self, fitted: Fitted, rows: Rows, passes: int) -> list[Query]:
        """Return the queries about the test rows, followed by those of the checks."""
        subject = self._subject(fitted, rows, passes)
        queries = fitted.queries(subject.rows) + check_queries(self.checks, subject)
        if blind := fitted.blind_classifier:
            queries += blind.queries(subject.rows)
        return list(dict.fromkeys(queries))

    def _evaluate(
        self, fitted: Fitted, rows: Rows, passes: int, look: Look | None = None
    ) -> Evaluation:
        """Apply the checks to rows whose queries have been answered."""
        queries = self._queries(fitted, rows, passes)
        failure = next((query.failure for query in queries if query.failure), None)
        if failure and not all(query.has_answers for query in queries):
            raise failure
        subject = self._subject(fitted, rows, passes)
        columns = prediction_columns(subject)
        blockers = (
            *self.design.blockers,
            *undecided_blockers(fitted, columns, self.design),
            *blockers_in(model_warnings(queries)),
        )
        outcome = subject.outcome_design(columns["prediction"])
        design = self.design.model_copy(update=outcome | {"look": look, "blockers": blockers})
        predictions = PredictionSet.of(self.data.factors.added_to(pd.DataFrame(columns)), design)
        observed = ObservedChecks.of(self.checks, subject, predictions)
        result = observed.result()
        found = list(hidden_failures(result, self.data.factors, self.config.gate))

        warnings = list(answer_warnings(fitted, queries))
        basis, is_gated = self.config.mitigation.basis, self.config.gate.active
        if limit := getattr(self.config.mitigation, "max_rate_change", None):
            drifts = list(drift_on_test_rows(result, fitted.mitigations, limit))
            warnings += drifts
            found += blockers_in(drifts)
        if (
            fitted.mitigations.fitted
            and not self.config.races
            and (useless := no_better_than_one_answer(result, basis, is_gated=is_gated))
        ):
            warnings.append(useless)
            found += blockers_in([useless])
        if found:
            result = observed.result(further_blockers=found)
        return Evaluation(result.with_notices(warnings), fitted, queries, failure, tuple(warnings))

    def _explained(self, evaluation: Evaluation) -> Evaluation:
        """Add the explanation of the gap, if `explain=true` asks for it."""
        result = evaluation.result
        ratios = group_ratios(result.findings)
        if not self.config.explain or evaluation.failure or ratios is None:
            return evaluation
        with self.context.progress.task("Explaining the gap", None):
            inputs = shown_columns(evaluation.fitted, self.data, result, self.config.data.id)
            return replace(evaluation, result=result.with_finding(explain_gap(ratios, inputs)))


def _split_spec(config: Config, data: Dataset, *, needs_pool: bool) -> SplitSpec:
    """Return the split's settings, with fewer calibration rows by default if each has variants."""
    if config.races and not data.separate_test:
        _check_rows_for_race(len(data.rows), config.split)
    limits = [check.calibration_rows for check in config.all_checks() if check.calibration_rows]
    if not (config.races and limits) or config.split.calibration_size:
        return config.split
    spare = len(data.rows) - (0 if data.separate_test else config.split.test_size or 0)
    size = min(len(data.rows) // (4 if needs_pool else 2), spare // (2 if needs_pool else 1))
    size = max(min(size, *limits), 0)
    return config.split.model_copy(update={"calibration_size": size or None})


def _check_rows_for_race(rows: int, spec: SplitSpec) -> None:
    """Raise `UsageError` unless the table has rows for a race to choose on, and others to test."""
    if (spec.calibration_size or _LEAST_RACE_ROWS) + (spec.test_size or 1) <= rows:
        return
    given = [
        f"split.{key}={size}"
        for key in ("calibration_size", "test_size")
        if (size := getattr(spec, key))
    ]
    fix = f"Lower {listed(given)}, or add rows." if given else "Add rows."
    raise UsageError(
        f"A search chooses on some rows and is tested on others, and the data has only "
        f"{counted(rows)}. {fix}"
    )


def _units(check: Check, data: Dataset, *, in_rounds: bool) -> Units | None:
    return check.units(data, in_rounds=in_rounds)


def _load_data(config: Config, context: RunContext) -> Dataset:
    """Return the run's data, which is read once for all the jobs that have the same settings."""

    def read(spec: DataSpec) -> Dataset:
        if config.frame is None:
            return load(spec, context.progress)
        return from_frame(config.frame, spec)

    key = config.data.model_dump_json()
    if key not in context.datasets:
        loader: Callable[[DataSpec], Dataset] = read
        for check in config.all_checks():
            loader = partial(check.load_data, load=loader)
        context.datasets[key] = loader(config.data)
    return context.datasets[key]
