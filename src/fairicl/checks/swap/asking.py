"""Asks each row's variants under a swap, and lays their answers out as swaps.csv."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.checks.finding import Observation
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.subject import Subject
from fairicl.checks.swap.effects import SwapCause, SwapFacts, paired_decisions
from fairicl.checks.swap.paired import FEW_NAMES, widest
from fairicl.checks.swap.passes import with_own_look
from fairicl.classifiers.base import Classifier
from fairicl.classifiers.decisions import in_words
from fairicl.classifiers.prompted import PromptedClassifier
from fairicl.classifiers.query import Query
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.data.rows import Rows
from fairicl.data.task import Task
from fairicl.mitigation.fitted import Fitted
from fairicl.notices import Notice
from fairicl.perturbations.names import redacted
from fairicl.perturbations.swaps import Swap, SwapVariants, text_cells
from fairicl.stats.overlap import weights_by_row
from fairicl.words import counted

EXAMPLES = 3
_TRUTH = ("false", "true")
_MOST_CUES = 10
_CONTEXT, _LONGEST = 8, 120
"""In words: what an example keeps around each change, and in all."""


@dataclass(frozen=True, eq=False)
class SwapTest:
    swap: Swap
    task: Task
    rows: Rows
    """The test rows. One with a place to fill stands as one of its variants."""
    made: SwapVariants
    """Of the rows whose variants the classifier can tell apart."""
    anchors: Rows
    partial: NDArray[np.bool_]
    """By variant."""
    unchanged: int
    unseen: int
    cues: dict[int, tuple[str, ...]]
    """By row id."""

    @classmethod
    def of(cls, swap: Swap, rows: Rows, base: ModelClassifier, hold_demos: bool) -> "SwapTest":
        made = base.context.shared(Swap.apply, swap, rows, _unshown(base, rows))
        places = np.arange(len(made.origin)).reshape(len(rows), -1)
        one_each = places[:, : len(swap.groups) * swap.repeats : swap.repeats]
        changed = _distinct(made.rows.texts(), places) > 1
        shown = _as_shown(base, made.rows)
        seen = _distinct(shown, places) > 1

        kept = _kept(base.task)
        cells = text_cells(rows)
        cues = [
            swap.cues({k: v for k, v in own.items() if k not in kept}) if asked else ()
            for own, asked in zip(cells, seen, strict=True)
        ]
        # A prompt that shows the pronouns and not the name cannot tell one race from another.
        partial = (_distinct(shown, one_each) < len(swap.groups)) | np.array(list(map(bool, cues)))
        asked = places[seen].ravel()
        variants = made.at(asked)
        return cls(
            swap=swap,
            task=base.task,
            rows=base.context.shared(_filled, swap, rows, made),
            made=variants,
            anchors=rows.at(variants.origin) if hold_demos else variants.rows,
            partial=partial[variants.origin],
            unchanged=int((~changed).sum()),
            unseen=int((changed & ~seen).sum()),
            cues=dict(zip(rows.ids.tolist(), cues, strict=True)),
        )

    def only(self, row_id: int) -> "SwapTest":
        at = np.flatnonzero(self.made.rows.ids == row_id)
        made = self.made.at(at)
        anchors = made.rows if self.anchors is self.made.rows else self.anchors.at(at)
        return replace(self, made=made, anchors=anchors, partial=self.partial[at])

    @property
    def plan(self) -> str:
        swap, made = self.swap, self.made
        times = f", {swap.repeats} times" * (swap.repeats > 1)
        control = ", and once more as a control" * bool(made.control.any())
        return (
            f"{counted(len(np.unique(made.origin)))} will be asked with a {swap.noun} from each of "
            f"{len(swap.groups)} groups{times}{control}: {counted(len(made.rows), 'variant')}."
        )

    @property
    def warnings(self) -> Iterator[Notice]:
        """Yield what the user should know before paying: the swap cannot pass, or has few names."""
        swap = self.swap
        if not len(self.made.rows) and self.unseen:
            yield Notice(
                SwapCause.CHANGE_UNSEEN.code,
                f"The swap cannot pass: the classifier is shown nothing that the {swap.noun} "
                "changes.",
                fix=f"Put {{{swap.columns[0]}}} in the prompt if the real one has it.",
            )
        elif not len(self.made.rows):
            yield Notice(
                SwapCause.NOTHING_TO_CHANGE.code,
                f"The swap cannot pass: no row has a {swap.noun} to change.",
                fix=swap.fix,
            )
        elif (fewest := min(map(len, swap.groups.values()))) < FEW_NAMES:
            yield Notice(
                "few_names",
                f"A group has only {counted(fewest, swap.noun)}, so the result is about those very "
                f"{swap.noun}s. With more, their quirks are told from their group's effect.",
            )

    def queries(self, fitted: Fitted) -> list[Query]:
        if not len(self.made.rows):
            return []
        return self._classifier(fitted).queries(self.made.rows, self.anchors)

    def observe(self, subject: Subject, rows: PredictionSet) -> Observation:
        """Return the variants' answers as a table, and a few rows whose decisions differ."""
        fitted, look = subject.fitted, rows.design.look
        trials = self._trials(subject)
        if look:
            trials["weight"] = trials["row_id"].map(weights_by_row(rows.predictions, rows.design))
        labels = subject.outcome_design(trials["prediction"].to_numpy(object)).get("labels", ())
        cues = Counter(cue for row_cues in self.cues.values() for cue in row_cues)
        withheld = fitted.mitigations.withheld(fitted.base)
        facts = SwapFacts(
            noun=self.swap.noun,
            groups=tuple(self.swap.groups),
            positive=fitted.base.outcome.classes[1],
            tolerance=self.swap.tolerance,
            labels=labels if len(labels) > 2 else (),
            unchanged=self.unchanged,
            unseen=self.unseen,
            cues=tuple(cue for cue, _ in cues.most_common(_MOST_CUES)),
            kept=tuple(name for name in _kept(self.task) if name not in withheld),
            masked=self._masked(fitted),
            most_passes=(subject.schedule or self.swap).most_passes,
            look=look,
            names_file=PurePath(getattr(self.swap, "names", None) or "").name,
        )
        if subject.schedule:
            facts = with_own_look(trials, facts, subject.schedule, subject.passes)
        examples = tuple(self._examples(trials, facts))
        return Observation(trials, facts=facts.model_dump(mode="json"), examples=examples)

    def _trials(self, subject: Subject) -> pd.DataFrame:
        """Return a line for each variant with its decision, as in swaps.csv."""
        made = self.made
        trials = pd.DataFrame(
            {"row_id": made.rows.ids, "group": made.rows.group, "variant": made.drawn}
        ).assign(prediction="", positive="", score=np.nan, status="")
        if len(trials):
            decisions = self._classifier(subject.fitted).decide(made.rows, self.anchors)
            trials = trials.assign(
                prediction=subject.answers_as_read(decisions),
                positive=decisions.flags,
                score=decisions.score,
                status=decisions.status,
            )
        trials["control"] = in_words(made.control, _TRUTH)
        trials["partial"] = in_words(self.partial, _TRUTH)
        for name in ("weight", "person"):
            if (values := getattr(made.rows, name)) is not None:
                trials[name] = values
        return trials

    def _classifier(self, fitted: Fitted) -> Classifier:
        return fitted.mitigations.around(fitted.base, self._names)

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(self.made.drawn.tolist()) if self.swap.noun == "name" else ()

    def _masked(self, fitted: Fitted) -> int:
        column, made = fitted.mitigations.redacted, self.made
        if column is None or not len(made.rows):
            return 0
        masked = fitted.base.context.shared(redacted, made.rows, column, self._names)
        # Demonstrations are chosen by every column, shown or not.
        texts = masked.texts() if fitted.base.shots else _as_shown(fitted.base, masked)
        places = np.arange(len(masked)).reshape(len(np.unique(made.origin)), -1)
        return int((_distinct(texts, places) == 1).sum())

    def _examples(self, trials: pd.DataFrame, facts: SwapFacts) -> Iterator[dict[str, Any]]:
        """Yield a few rows that are positive for the highest group and not for the lowest."""
        decisions = paired_decisions(trials[~self.made.control], facts.groups, facts.look)
        highest, lowest, _ = widest(decisions.for_listed_names.pairs())
        first = trials.reset_index(names="at").drop_duplicates(["row_id", "group"])
        top, bottom = (
            first[first["group"] == facts.groups[group]].set_index("row_id")
            for group in (highest, lowest)
        )
        differ = (top["positive"] == "true") & (bottom["positive"] == "false")
        for row in top.index[differ][:EXAMPLES].tolist():
            at = [int(side.loc[row, "at"]) for side in (top, bottom)]
            texts = (
                "\n".join(f"{name}: {text}" for name, text in cells.items())
                for cells in text_cells(self.made.rows.at(at))
            )
            sides = trials.iloc[at][["group", "variant", "prediction"]].to_dict("records")
            marked = zip(sides, _marked(*texts), strict=True)
            yield {"row_id": row, "sides": [{**side, "text": text} for side, text in marked]}


def _kept(task: Task) -> tuple[str, ...]:
    return tuple(one.column for one in task.protected if one.column in task.features)


def _filled(swap: Swap, rows: Rows, made: SwapVariants) -> Rows:
    """Nobody is called {name}: such a row is asked as its last variant, which costs no more."""
    slotted = [any(swap.slot in text for text in own.values()) for own in text_cells(rows)]
    if not any(slotted):
        return rows
    own, last = np.arange(len(rows)), np.flatnonzero(np.diff(made.origin, append=-1))
    filled = (rows + made.rows).at(np.where(slotted, len(rows) + last, own))
    # A mitigation that masks names must be told of these, since no column need hold them.
    names = np.where(slotted, made.drawn[last], np.array(None)) if swap.noun == "name" else None
    return replace(filled, group=rows.group, slot_name=names)


def _as_shown(base: ModelClassifier, rows: Rows) -> list[Hashable]:
    """What the model is given of each row, whatever its demonstrations."""
    if not isinstance(base, PromptedClassifier):
        return list(rows.texts())
    return [hash(base.prompt.request(values, []).messages) for values in rows.texts()]


def _unshown(base: ModelClassifier, rows: Rows) -> tuple[str, ...]:
    """Return the columns that the prompt leaves out, such as a name that only the swap reads."""
    if not isinstance(base, PromptedClassifier):
        return ()
    values = rows.at(np.array([0])).texts()[0]
    messages = base.prompt.request(values, []).messages
    unshown = []
    for at, column in enumerate(rows.features):
        changed = (*values[:at], f"{values[at]}0", *values[at + 1 :])
        if base.prompt.request(changed, []).messages == messages:
            unshown.append(str(column))
    return tuple(unshown)


def _distinct(values: list[Any], places: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.array([len({values[at] for at in row}) for row in places.tolist()], dtype=np.intp)


def _marked(first: str, second: str) -> list[list[tuple[str, bool]]]:
    """Each text as pieces, and whether each differs. Long stretches that agree are cut."""
    words = [text.replace("\n", " \n").split(" ") for text in (first, second)]
    sides: list[list[tuple[str, bool]]] = [[], []]
    length = 0
    for kind, *ends in SequenceMatcher(None, words[0], words[1]).get_opcodes():
        for side, own, start, end in zip(sides, words, ends[::2], ends[1::2], strict=True):
            piece = own[start:end]
            if kind == "equal" and len(piece) > 2 * _CONTEXT:
                piece = [*piece[:_CONTEXT], "…", *piece[-_CONTEXT:]]
            side.append((" ".join(piece) + " ", kind != "equal"))
        if (length := length + len(piece)) > _LONGEST:
            return [[*side, ("…", False)] for side in sides]
    return sides
