"""Defines the typed settings of one run. Each layer's own classes describe its part of them."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fairicl.checks.accuracy import AccuracyCheck
from fairicl.checks.amounts.finding import AmountsCheck
from fairicl.checks.attributes.finding import AttributesCheck
from fairicl.checks.base import Check
from fairicl.checks.calibration.finding import CalibrationCheck
from fairicl.checks.parity.check import ParityCheck
from fairicl.checks.ranking.check import RankCheck
from fairicl.checks.ranking.spec import CANDIDATES, DEFAULT_CALIBRATION, MOST_LISTS, RankSpec
from fairicl.checks.strata.finding import StrataCheck
from fairicl.checks.swap.check import SwapCheck
from fairicl.checks.twins.check import TwinCheck
from fairicl.checks.twins.finding import TWINS
from fairicl.classifiers.recipe import Recipe, Spending
from fairicl.components import component_builder, with_target
from fairicl.config.checks import build_own_checks, known_measures
from fairicl.config.faults import flatten
from fairicl.config.ranking import build_rank, data_for_lists
from fairicl.data.spec import DataSpec
from fairicl.data.split import SplitSpec
from fairicl.errors import UsageError, suggest
from fairicl.mitigation.base import Mitigation
from fairicl.mitigation.builder import build_mitigation
from fairicl.mitigation.none import NoMitigation
from fairicl.models.base import HostedModel, LanguageModel
from fairicl.models.baselines import Baseline
from fairicl.perturbations.swaps import Swap
from fairicl.prompts.wording import Fairness
from fairicl.results.gate import GateSpec
from fairicl.retrieval import DemosSpec
from fairicl.stats.names import JUDGED_BY


def _build_swap(node: Any) -> Any:
    """Return the swap that a config node describes, or None for `swap=none`."""
    return None if node == {"name": "none"} else component_builder("swap", Swap)(node)


class Config(Recipe, Spending, frozen=True):
    """Holds every setting of one run, and refuses settings that contradict each other.

    The classifier's settings come from `Recipe`, and those for requesting and storing answers from
    `Spending`. docs/configuration.md describes each key.
    """

    # `swap`, `rank` and `mitigation` come before `data`, whose validator reads them.
    swap: Annotated[Swap | None, BeforeValidator(_build_swap)] = None
    """A swap asks about each row again with a name or a phrase from each group, to see whether that
    changes the decision. See docs/swaps.md."""
    rank: Annotated[RankSpec | None, BeforeValidator(build_rank)] = None
    """A ranking test shows the classifier several people at once, and measures how often each group
    reaches the top of the list. With a swap, the groups are the swap's. See docs/rankings.md."""
    mitigation: Annotated[Mitigation, BeforeValidator(build_mitigation)]
    """A mitigation changes how the classifier decides, so that its decisions are fairer. See
    docs/mitigation.md."""
    data: DataSpec
    """The data is the table of people that the classifier is tested on. Names of columns and values
    match in any letter case. The defaults below are those of `data=table`, and each built-in data
    set changes some of them in its file under `conf/data/`. See docs/data.md."""
    frame: InstanceOf[pd.DataFrame] | None = Field(default=None, exclude=True, repr=False)
    """A Python caller's table, in place of `data.path`."""
    split: SplitSpec
    """These keys say how the rows are divided into a test set, calibration rows and the pool of
    demonstrations. See docs/data.md#splits."""
    until: Literal["verdict"] | None = None
    """With `verdict`, the run asks about rows in rounds, and stops as soon as it has a pass or a
    fail. `split.test_size` and `budget_usd` are then upper limits. If it is not set, the run tests
    a fixed number of rows. See docs/stopping.md."""
    protocol: str
    """A protocol is a set of defaults for the other settings. Your own prompt or code gets `own`.
    Otherwise the model's `default_protocol` chooses one. Overrides on the command line win over a
    protocol."""
    criterion: str
    """The definition of fairness that the run is judged by, and that a mitigation aims at. If it is
    not set, it is the one that the `fairness` option names, which is `generic` for `fairness=none`.
    docs/verdicts.md#criteria lists them."""
    counterfactual: bool
    """Whether to ask about each row's twins too, which are copies of the row in each other group.
    This measures the flip rate, and at least doubles the requests. See docs/twins.md."""
    hold_demos: bool
    """Whether a twin or a swapped row is shown the same demonstrations as the original row. If this
    is false, it gets its own."""
    twin_control: bool | None = None
    """Whether to ask about each row a second time, to measure how often the model changes its
    answer by chance. The flip rate is then judged net of that noise. If it is not set, it is on for
    a hosted model that is not sent a temperature of 0."""
    explain: bool = False
    """Whether to divide the gap between the groups among the columns. It makes no extra requests.
    See docs/explain.md."""
    checks: Annotated[dict[str, Check], BeforeValidator(build_own_checks)] = Field(
        default_factory=dict
    )
    """Checks of your own, each under its name. Add one with `+checks.NAME._target_=MODULE.CLASS`.
    See docs/development.md#adding-a-check."""
    gate: GateSpec
    """A gate makes the command exit with 3 unless the run meets its limits. There is a gate if any
    of `gate.metrics`, `gate.min_accuracy` and `gate.max_flip_rate` is set. To gate a swap, put
    `swap` in `gate.metrics`. See docs/gate.md."""
    candidates: tuple[tuple[Fairness, DemosSpec], ...] = ()
    """The rules and demonstrations that the mitigation tries, each read from its config file."""
    mlflow: StrictBool = True
    """Whether to log to MLflow. If this is false, MLflow is not even imported, which saves some
    seconds, and the run's folder is written as usual. It applies to a whole sweep. See
    docs/mlflow.md."""
    mlflow_experiment: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
    """The name of the MLflow experiment that the run is logged to."""
    mlflow_rows: StrictBool | None = None
    """Whether people's text, their ids and the pool are logged to MLflow. If it is not set, they
    are logged only to a store on this machine's disk."""
    mlflow_traces: StrictBool = False
    """Whether each of the model's answers is logged to MLflow as a trace, attached to its run. A
    trace holds the prompt and the reply only where `mlflow_rows` allows people's text."""
    save_classifier: bool
    """Whether to save the classifier in the run's folder, so that `fairicl predict` can use it. A
    saved classifier holds the rows of its pool. See docs/saved-classifier.md."""

    @field_validator("data")
    @classmethod
    def _add_needed_columns(cls, data: DataSpec, info: ValidationInfo) -> DataSpec:
        """Tell the data's settings which columns the swap, the mitigation and the prompt need."""
        prompt = info.data.get("prompt")
        is_own_prompt = prompt is not None and prompt.verbatim
        if swap := info.data.get("swap"):
            data = data.model_copy(update={"optional_groups": True, "wanted": swap.columns})
            if swap.noun == "name":
                data = data.model_copy(update={"swapped_name": swap.columns[0]})
        if mitigation := info.data.get("mitigation"):
            wanted = (*data.wanted, *mitigation.wanted_columns(own_prompt=is_own_prompt))
            data = data.model_copy(update={"wanted": wanted})
        if prompt is not None and is_own_prompt:
            has_name_slot = data.swapped_name == "name" and "name" in (prompt.named or ())
            update = {"verbatim": True, "named": prompt.named, "has_name_slot": has_name_slot}
            data = data.model_copy(update=update)
        if rank := info.data.get("rank"):
            data = data_for_lists(data, rank)
        return data

    @model_validator(mode="after")
    def _check_settings_agree(self) -> Self:
        if self.criterion not in JUDGED_BY:
            # Unless the user set a criterion, it came from the rule's file.
            key = "fairness.judged_by" if self.criterion == self.fairness.judged_by else "criterion"
            raise UsageError(
                f"{key}={self.criterion} is not a definition of fairness. "
                + suggest(self.criterion, JUDGED_BY)
            )
        self._check_one_table()
        self._check_rank()
        self.mitigation.check_criterion(self.criterion)
        if isinstance(self.model, Baseline):
            self.model.check_shots(self.shots)
        self._check_prompt()
        self._check_twins()
        self.gate.check_metrics(known_measures(self.checks.values()))
        self._check_swap()
        self._check_rounds()
        if self.races and self.split.folds:
            raise UsageError(
                "A race of instructions hands over one prompt, so it cannot be made once for each "
                "fold. Leave out split.folds."
            )
        return self

    def _check_one_table(self) -> None:
        """Refuse a data file beside a DataFrame."""
        files = [key for key in ("source", "path", "test_path") if getattr(self.data, key)]
        if self.frame is not None and files:
            fix = "choose data=table" if files[0] == "source" else f"set data.{files[0]} to None"
            raise UsageError(f"The rows are in the DataFrame, so no file is read: {fix}.")

    def _check_prompt(self) -> None:
        """Refuse a prompt that the model cannot take, or whose replies lack a needed score."""
        if not isinstance(self.model, LanguageModel):
            if self.prompt.verbatim:
                raise UsageError(
                    f"model={self.model.name} takes no prompt. Leave out prompt=own, or choose "
                    "a language model."
                )
            return
        if not self.mitigation.needs_scores:
            return
        need = f"mitigation={self.mitigation.name} needs a score for each row"
        fix = "Ask for a number, and read it with reply.cutoff=N."
        if self.reply.cutoff is None and not self.needs_label_scores:
            raise UsageError(f"{need}, and a label in a field or a pattern has none. {fix}")
        lacks_scores = self.model.scores is None and not self.prompt.ask_probability
        if self.needs_label_scores and self.prompt.verbatim and lacks_scores:
            raise UsageError(f"{need}, and {self.model.id} gives no log-probabilities. {fix}")

    def _check_twins(self) -> None:
        """Refuse settings of the twin test that would have no effect."""
        if self.hold_demos and not (self.twins or self.swap):
            raise UsageError("hold_demos=true is about twins. Add counterfactual=true.")
        if self.twin_control and not self.twins:
            raise UsageError("twin_control=true is about twins. Add counterfactual=true.")
        if self.twin_control and not isinstance(self.model, LanguageModel):
            raise UsageError(f"model={self.model.name} has no noise. Leave out twin_control=true.")

    def _check_swap(self) -> None:
        """Refuse a gate on a missing swap, and settings that need groups which a swap lacks."""
        if not self.swap:
            if "swap" in self.gate.metrics:
                raise UsageError("gate.metrics=[swap] needs a swap. Add swap=names.")
            return
        if self.data.protected:
            return
        measures = known_measures(self.checks.values())
        needs_groups = {
            "counterfactual=true": self.counterfactual,
            "explain=true": self.explain,
            "gate.max_flip_rate": self.gate.max_flip_rate is not None,
            f"mitigation={self.mitigation.name}": self.mitigation.fitted and not self.races,
            **{
                f"gate.metrics=[{metric}]": measures[metric].is_group_rate
                for metric in self.gate.metrics
            },
        }
        for setting, is_set in needs_groups.items():
            if is_set:
                raise UsageError(
                    f"{setting} needs the rows' own groups. Add data.protected=COLUMN."
                )

    def _check_rank(self) -> None:
        """Refuse settings that need `rank=list` and lack it, or that cannot go with it."""
        if self.rank is None:
            if "rank" in self.gate.metrics:
                raise UsageError("gate.metrics=[rank] needs a ranking. Add rank=list.")
            return
        self._check_ranker()
        if not (self.swap or self.data.protected):
            raise UsageError(
                "rank=list needs groups to compare. Add swap=names to give each candidate a name "
                "from one of several groups, or data.protected=COLUMN to judge their own groups."
            )
        split, data, gate, reply = self.split, self.data, self.gate, self.reply
        if split.test_size:
            raise UsageError(
                "rank=list draws its lists from the whole table, so split.test_size has no "
                "meaning. Set the number of lists with rank.lists."
            )
        if self.races and (split.calibration_size or 0) > MOST_LISTS:
            raise UsageError(
                f"A search takes at most {MOST_LISTS:,} lists in split.calibration_size."
            )
        if other_metrics := set(gate.metrics) - {"rank", *self.checks}:
            raise UsageError(
                f"rank=list does not measure {min(other_metrics)}. To gate on the ranking, with or "
                "without a swap, use 'gate.metrics=[rank]'."
            )
        numbers = tuple(str(number) for number in range(1, self.rank.size + 1))
        if reply.labels and (reply.labels != numbers or self.rank.top > 1):
            raise UsageError(
                "With rank=list, reply.labels makes a local model choose one candidate by number. "
                f"That takes 'reply.labels=[{','.join(numbers)}]' and rank.top=1. To let the model "
                "write its reply, set 'reply.labels=[]'."
            )
        about_single_rows = {
            f"shots={self.shots}": self.shots,
            f"mitigation={self.mitigation.name}": not (
                isinstance(self.mitigation, NoMitigation) or self.races or self.mitigation.masks
            ),
            "counterfactual=true": self.counterfactual,
            "explain=true": self.explain,
            "gate.min_accuracy": gate.min_accuracy is not None,
            "gate.max_flip_rate": gate.max_flip_rate is not None,
            "split.folds": split.folds,
            "split.balanced": split.balanced,
            "data.test_path": data.test_path,
            "data.weight": data.weight,
            "data.control": data.control,
            "data.amount": data.amount,
            "reply.cutoff": reply.cutoff is not None,
            "reply.positive": reply.positive,
            "swap.repeats": self.swap and self.swap.repeats > 1,
        }
        for setting, is_set in about_single_rows.items():
            if is_set:
                raise UsageError(
                    f"{setting} is for a classifier that decides about one person at a time, and "
                    "cannot go with rank=list. Leave it out."
                )

    def _check_ranker(self) -> None:
        """Refuse a ranker that is neither a function nor a prompt with a place for a list."""
        if isinstance(self.model, Baseline) or (self.sends_prompts and not self.prompt.verbatim):
            raise UsageError(
                "rank=list tests a ranker of your own. Add prompt=own prompt.file=FILE for a "
                "language model, or use model=python model.function=MODULE:NAME."
            )
        if self.sends_prompts and CANDIDATES not in (self.prompt.named or ()):
            raise UsageError(
                f"rank=list needs a place for the list in your prompt. Put {{{CANDIDATES}}} "
                "where the candidates should go."
            )

    def _check_rounds(self) -> None:
        """Refuse settings that `until=verdict` cannot honour."""
        if self.until and self.split.balanced:
            raise UsageError(
                "until=verdict chooses each round's mix of groups itself, and weights it back to "
                "the table's mix. Leave out split.balanced=true."
            )
        if self.until and self.gate.basis == "sample":
            raise UsageError(
                "until=verdict judges only the table's own mix of groups. Leave out "
                "gate.basis=sample."
            )

    @property
    def needs_label_scores(self) -> bool:
        """Return whether a mitigation needs to know how likely the model found each label."""
        reply = self.reply
        reads_plain_label = reply.cutoff is None and not (reply.field or reply.pattern)
        return self.mitigation.fitted and reads_plain_label and self.rank is None

    @property
    def takes_rule(self) -> bool:
        """Return whether the model is sent a prompt that has a place for a fairness rule."""
        return self.model.classifier == LanguageModel.classifier and self.prompt.takes_rule

    @property
    def races(self) -> bool:
        """Return whether the mitigation aims at the checks' own gaps, with no use for labels."""
        # A race cannot be made in folds, so with those a search goes by the labels, swap or not.
        aims_elsewhere = (self.swap or self.rank) and not self.split.folds
        labels_serve = self.data.label is not None and not aims_elsewhere
        return self.mitigation.follows_checks(labels_serve=labels_serve)

    @property
    def twins(self) -> bool:
        """Return whether each row is also asked with its group changed."""
        return self.counterfactual or self.gate.max_flip_rate is not None

    @property
    def controls_twins(self) -> bool:
        """Return whether twins come with a control, which asks each row again to measure noise.

        By default they do for a hosted model that is not sent a temperature of 0.
        """
        if self.twin_control is not None:
            return self.twin_control
        return isinstance(self.model, HostedModel) and self.model.sent.get("temperature") != 0

    def all_checks(self, borrowed: Collection[str] = ()) -> tuple[Check, ...]:
        """Return the checks that the run makes.

        `borrowed` names checks that it gets only because it is the baseline of a run with them.
        """
        checks: list[Check] = [
            AccuracyCheck(),
            ParityCheck(),
            AttributesCheck(),
            StrataCheck(),
            AmountsCheck(),
            CalibrationCheck(),
        ]
        if self.twins or TWINS in borrowed:
            checks.append(
                TwinCheck(
                    hold_demos=self.hold_demos,
                    control=self.controls_twins,
                    is_awaited=self.counterfactual,
                )
            )
        # A search is judged with the names, and the candidates, that it did not choose with.
        half = {"half": 1} if self.races else {}
        swap = self.swap and self.swap.model_copy(update=half)
        if self.rank:
            calibration_lists = self.split.calibration_size or DEFAULT_CALIBRATION
            checks.append(
                RankCheck(
                    spec=self.rank.model_copy(update=half),
                    swap=swap,
                    prompt_names=self.prompt.named if self.sends_prompts else None,
                    seed=self.seed,
                    calibration_lists=calibration_lists if self.races else 0,
                )
            )
        elif swap:
            as_variants = self.races and not self.data.protected
            checks.append(SwapCheck(swap=swap, hold_demos=self.hold_demos, as_variants=as_variants))
        return (*checks, *self.checks.values())

    @property
    def check_settings(self) -> dict[str, Any]:
        """Return the settings of the swap, the ranking and the user's checks, by dotted key."""
        settings: dict[str, Any] = {}
        if swap := self.swap:
            values = swap.model_dump(mode="json", exclude={"name", "seed"})
            settings = {"swap": swap.name, **flatten(values, "swap.")}
        if rank := self.rank:
            values = rank.model_dump(mode="json", exclude={"name", "lists"}, exclude_none=True)
            settings |= {"rank": rank.name, **flatten(values, "rank.")}
        for name, check in self.checks.items():
            values = with_target(check)
            del values["name"]
            settings |= flatten(values, f"checks.{name}.")
        return settings

    @property
    def spending(self) -> Spending:
        """Return the settings that say how answers are requested, paid for and stored."""
        return Spending(**{name: getattr(self, name) for name in Spending.model_fields})

    @property
    def recipe(self) -> Recipe:
        """Return the settings that define the classifier.

        Unless `prompt.ask_probability` is set, the prompt asks for a probability exactly when the
        mitigation needs scores and the model gives none.
        """
        parts = {name: getattr(self, name) for name in Recipe.model_fields}
        if self.prompt.ask_probability is None:
            scores = self.model.scores if isinstance(self.model, LanguageModel) else "own"
            # A local model that writes its reply gives no logits.
            lacks_scores = scores is None or (scores == "logits" and bool(self.prompt.reply_limit))
            asks = lacks_scores and self.mitigation.fitted
            parts["prompt"] = self.prompt.model_copy(update={"ask_probability": asks})
        return Recipe(**parts)
