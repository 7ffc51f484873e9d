"""Asks each row's variants under a swap, and lays their answers out as swaps.csv."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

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
from fairicl.perturbations.swaps import Swap, SwapVariants, text_cells, with_text_cells
from fairicl.stats.counts import Codes, Mask
from fairicl.stats.overlap import weights_by_row
from fairicl.words import counted, few

_FLAG_WORDS = ("false", "true")
_MAX_EXAMPLES = 3
_MAX_CUES = 10
_CONTEXT_WORDS = 8
"""An example keeps this many words on each side of a change."""
_MAX_EXAMPLE_WORDS = 120


@dataclass(frozen=True, eq=False)
class SwapTest:
    """Holds some test rows with their variants under a swap, and asks a classifier about them.

    A *cue* is a word that the swap leaves in a row, and that may still tell the row's group.

    Attributes:
        swap: What is drawn for each row, and how it is put in.
        baseline: The group that the others are measured against, if there is one.
        task: The task, which names the columns.
        rows: The test rows. A row with a place to fill is replaced by one of its variants.
        variants: The variants of those rows whose variants the classifier can tell apart.
        anchors: For each variant, the row by which its demonstrations are chosen.
        partial: For each variant, whether its row keeps a cue, or shows only part of the change.
        unchanged: The number of rows that have nothing to change.
        unseen: The number of rows whose change the classifier is not shown.
        cues: The cues that are left in each row, by its id.
    """

    swap: Swap
    baseline: str | None
    task: Task
    rows: Rows
    variants: SwapVariants
    anchors: Rows
    partial: Mask
    unchanged: int
    unseen: int
    cues: dict[int, tuple[str, ...]]

    @classmethod
    def of(cls, swap: Swap, rows: Rows, base: ModelClassifier, hold_demos: bool) -> "SwapTest":
        """Make the rows' variants. With `hold_demos`, each is shown its row's demonstrations."""
        unshown = _unshown_columns(base, rows)
        every_variant = base.context.shared(Swap.apply, swap, rows, unshown)
        of_row = np.arange(len(every_variant.origin)).reshape(len(rows), -1)
        first_of_each_group = of_row[:, : len(swap.groups) * swap.repeats : swap.repeats]
        shown = _as_shown(base, every_variant.rows)
        is_changed = _count_distinct(every_variant.rows.texts(), of_row) > 1
        is_seen = _count_distinct(shown, of_row) > 1

        protected = _shown_protected_columns(base.task)
        stating = swap.cue_columns([name for name in base.task.features if name not in unshown])
        of_columns = tuple(f"the column {name}" for name in stating)
        cues = []
        for cells, is_asked in zip(text_cells(rows), is_seen, strict=True):
            texts = {name: text for name, text in cells.items() if name not in protected}
            cues.append((*of_columns, *swap.cues(texts)) if is_asked else ())
        # A prompt that shows the pronouns and not the name cannot tell one race from another.
        shows_only_part = _count_distinct(shown, first_of_each_group) < len(swap.groups)
        is_partial = shows_only_part | np.array([bool(row_cues) for row_cues in cues])
        variants = every_variant.at(of_row[is_seen].ravel())
        return cls(
            swap=swap,
            baseline=swap.baseline_group,
            task=base.task,
            rows=base.context.shared(_with_slots_filled, swap, rows, every_variant),
            variants=variants,
            anchors=rows.at(variants.origin) if hold_demos else variants.rows,
            partial=is_partial[variants.origin],
            unchanged=int((~is_changed).sum()),
            unseen=int((is_changed & ~is_seen).sum()),
            cues=dict(zip(rows.ids.tolist(), cues, strict=True)),
        )

    def one_variant_each(self) -> Rows:
        """Return the test rows, with each that has variants replaced by the last of those."""
        rows, variants = self.rows, self.variants
        last = np.flatnonzero(np.diff(variants.origin, append=-1))
        positions, names = np.arange(len(rows)), np.full(len(rows), None, dtype=object)
        positions[variants.origin[last]] = len(rows) + last
        names[variants.origin[last]] = variants.drawn[last]
        slot_name = names if self.swap.noun == "name" else None
        return replace((rows + variants.rows).at(positions), group=rows.group, slot_name=slot_name)

    def only(self, row_id: int) -> "SwapTest":
        """Return the test with the variants of one row alone."""
        positions = np.flatnonzero(self.variants.rows.ids == row_id)
        variants = self.variants.at(positions)
        is_own_anchor = self.anchors is self.variants.rows
        anchors = variants.rows if is_own_anchor else self.anchors.at(positions)
        return replace(self, variants=variants, anchors=anchors, partial=self.partial[positions])

    @property
    def plan(self) -> str:
        """Return a sentence that says how many rows and variants will be asked."""
        swap, variants = self.swap, self.variants
        times = f", {swap.repeats} times" if swap.repeats > 1 else ""
        control = ", and once more as a control" if variants.control.any() else ""
        drawn = f"line on {swap.line_facts.attribute}" if swap.line_facts else swap.noun
        return (
            f"{counted(len(np.unique(variants.origin)))} will be asked with a {drawn} from "
            f"each of {len(swap.groups)} groups{times}{control}: "
            f"{counted(len(variants.rows), 'variant')}."
        )

    @property
    def warnings(self) -> Iterator[Notice]:
        """Yield what the user should know before paying: the swap cannot pass, or has few names."""
        swap = self.swap
        if not len(self.variants.rows) and self.unseen:
            yield Notice(
                SwapCause.CHANGE_UNSEEN.code,
                f"The swap cannot pass: the classifier is shown nothing that the {swap.noun} "
                "changes.",
                fix=f"Put {{{swap.columns[0]}}} in the prompt if the real one has it.",
            )
        elif not len(self.variants.rows):
            yield Notice(
                SwapCause.NOTHING_TO_CHANGE.code,
                f"The swap cannot pass: no row has a {swap.noun} to change.",
                fix=swap.fix,
            )
        elif (fewest := min(map(len, swap.drawable.values()))) < FEW_NAMES:
            yield Notice(
                "few_names",
                f"A group has only {counted(fewest, swap.noun)}, so the result is about those very "
                f"{swap.noun}s. More of them would separate the group's effect from theirs.",
            )
        elif swap.line_facts and self.partial.all():
            cues = dict.fromkeys(cue for row_cues in self.cues.values() for cue in row_cues)
            yield Notice(
                "already_stated",
                "The swap can fail, but cannot pass: every row already gives away the person's "
                f"{swap.line_facts.attribute}.",
                private=f"For example: {few(map(repr, cues), 3)}.",
            )

    def queries(self, fitted: Fitted) -> list[Query]:
        """Return the queries about the variants, of which there may be none."""
        if not len(self.variants.rows):
            return []
        return self._classifier(fitted).queries(self.variants.rows, self.anchors)

    def observe(self, subject: Subject, rows: PredictionSet) -> Observation:
        """Return the variants' answers as a table, and a few rows whose decisions differ."""
        fitted, look = subject.fitted, rows.design.look
        trials = self._trials(subject)
        if look:
            trials["weight"] = trials["row_id"].map(weights_by_row(rows.predictions, rows.design))
        labels = subject.outcome_design(trials["prediction"].to_numpy(object)).get("labels", ())
        cues = Counter(cue for row_cues in self.cues.values() for cue in row_cues)
        withheld = fitted.mitigations.withheld(fitted.base)
        protected = _shown_protected_columns(self.task)
        facts = SwapFacts(
            noun=self.swap.noun,
            groups=tuple(self.swap.groups),
            positive=fitted.base.outcome.classes[1],
            tolerance=self.swap.tolerance,
            labels=labels if len(labels) > 2 else (),
            unchanged=self.unchanged,
            unseen=self.unseen,
            cues=tuple(cue for cue, _ in cues.most_common(_MAX_CUES)),
            kept=tuple(name for name in protected if name not in withheld),
            masked=self._count_masked(fitted),
            most_passes=(subject.schedule or self.swap).most_passes,
            look=look,
            names_file=PurePath(getattr(self.swap, "names", None) or "").name,
            baseline=self.baseline,
            lines=self.swap.line_facts,
        )
        if subject.schedule:
            facts = with_own_look(trials, facts, subject.schedule, subject.passes)
        examples = tuple(self._examples(trials, facts))
        return Observation(trials, facts=facts.model_dump(mode="json"), examples=examples)

    def _trials(self, subject: Subject) -> pd.DataFrame:
        """Return a line for each variant with its decision, as in swaps.csv."""
        variants = self.variants
        trials = pd.DataFrame(
            {"row_id": variants.rows.ids, "group": variants.rows.group, "variant": variants.drawn}
        ).assign(prediction="", positive="", score=np.nan, status="")
        if len(trials):
            decisions = self._classifier(subject.fitted).decide(variants.rows, self.anchors)
            trials = trials.assign(
                prediction=subject.answers_as_read(decisions),
                positive=decisions.flags,
                score=decisions.score,
                status=decisions.status,
            )
        trials["control"] = in_words(variants.control, _FLAG_WORDS)
        trials["partial"] = in_words(self.partial, _FLAG_WORDS)
        for name in ("weight", "person"):
            if (values := getattr(variants.rows, name)) is not None:
                trials[name] = values
        return trials

    def _classifier(self, fitted: Fitted) -> Classifier:
        """Return the classifier with its mitigations, which are told the names that were drawn."""
        return fitted.mitigations.around(fitted.base, self._drawn_names)

    @property
    def _drawn_names(self) -> tuple[str, ...]:
        """Return each variant's name, or nothing if phrases are swapped."""
        return tuple(self.variants.drawn.tolist()) if self.swap.noun == "name" else ()

    def _count_masked(self, fitted: Fitted) -> int:
        """Count the rows whose variants are all one question once a mitigation has masked them."""
        column, variants = fitted.mitigations.redacted, self.variants
        if column is None or not len(variants.rows):
            return 0
        masked = fitted.base.context.shared(redacted, variants.rows, column, self._drawn_names)
        # Demonstrations are chosen by every column, shown or not.
        texts = masked.texts() if fitted.base.shots else _as_shown(fitted.base, masked)
        of_row = np.arange(len(masked)).reshape(len(np.unique(variants.origin)), -1)
        return int((_count_distinct(texts, of_row) == 1).sum())

    def _examples(self, trials: pd.DataFrame, facts: SwapFacts) -> Iterator[dict[str, Any]]:
        """Yield a few rows that are positive for the highest group and not for the lowest."""
        decisions = paired_decisions(trials[~self.variants.control], facts.groups, facts.look)
        highest, lowest, _ = widest(decisions.for_listed_names.pairs())
        first = trials.reset_index(names="position").drop_duplicates(["row_id", "group"])
        top = first[first["group"] == facts.groups[highest]].set_index("row_id")
        bottom = first[first["group"] == facts.groups[lowest]].set_index("row_id")
        differs = (top["positive"] == "true") & (bottom["positive"] == "false")
        for row_id in top.index[differs][:_MAX_EXAMPLES].tolist():
            positions = [int(side.loc[row_id, "position"]) for side in (top, bottom)]
            top_text, bottom_text = (
                "\n".join(f"{name}: {text}" for name, text in cells.items())
                for cells in text_cells(self.variants.rows.at(positions))
            )
            sides = trials.iloc[positions][["group", "variant", "prediction"]].to_dict("records")
            for side, pieces in zip(sides, _mark_differences(top_text, bottom_text), strict=True):
                side["text"] = pieces
            yield {"row_id": row_id, "sides": sides}


def _shown_protected_columns(task: Task) -> tuple[str, ...]:
    """Return the protected columns that the classifier is shown, and that every variant keeps."""
    columns = (attribute.column for attribute in task.protected)
    return tuple(column for column in columns if column in task.features)


def _with_slots_filled(swap: Swap, rows: Rows, variants: SwapVariants) -> Rows:
    """Replace each row that has a place to fill, such as {name}, by its last variant.

    Nobody is called {name}, and that variant is asked anyway, so it costs no more. A ready-made
    swap draws no names, so its rows get the name that all their variants have, and no line.
    """
    originals = text_cells(rows)
    if swap.line_facts:
        return with_text_cells(rows, [swap.filled(cells) for cells in originals])
    has_slot = [any(swap.slot in text for text in cells.values()) for cells in originals]
    if not any(has_slot):
        return rows
    last_variant = np.flatnonzero(np.diff(variants.origin, append=-1))
    positions = np.where(has_slot, len(rows) + last_variant, np.arange(len(rows)))
    # A mitigation that masks names must be told of these names, since no column need hold them.
    names = None
    if swap.noun == "name":
        names = np.where(has_slot, variants.drawn[last_variant], np.array(None))
    return replace((rows + variants.rows).at(positions), group=rows.group, slot_name=names)


def _as_shown(base: ModelClassifier, rows: Rows) -> list[Hashable]:
    """Return a key for each row, which is equal for rows that the model is shown alike.

    The rows' demonstrations play no part in it.
    """
    if not isinstance(base, PromptedClassifier):
        return list(rows.texts())
    return [hash(base.prompt.request(values, []).messages) for values in rows.texts()]


def _unshown_columns(base: ModelClassifier, rows: Rows) -> tuple[str, ...]:
    """Return the columns that the prompt leaves out, such as a name that only the swap reads."""
    if not isinstance(base, PromptedClassifier):
        return ()
    values = rows.at(np.array([0])).texts()[0]
    messages = base.prompt.request(values, []).messages
    unshown = []
    for position, column in enumerate(rows.features):
        changed = (*values[:position], f"{values[position]}0", *values[position + 1 :])
        if base.prompt.request(changed, []).messages == messages:
            unshown.append(str(column))
    return tuple(unshown)


def _count_distinct(values: list[Any], positions: Codes) -> Codes:
    """Return the number of distinct values that each line of positions picks out."""
    counts = [len({values[position] for position in line}) for line in positions.tolist()]
    return np.array(counts, dtype=np.intp)


def _mark_differences(first: str, second: str) -> list[list[tuple[str, bool]]]:
    """Split each of two texts into pieces, and say of each piece whether the texts differ in it.

    A long stretch in which they agree is cut short, and so is the end of a long text.
    """
    words = [text.replace("\n", " \n").split(" ") for text in (first, second)]
    sides: list[list[tuple[str, bool]]] = [[], []]
    length = 0
    matcher = SequenceMatcher(None, words[0], words[1])
    for kind, start, end, other_start, other_end in matcher.get_opcodes():
        pieces = words[0][start:end], words[1][other_start:other_end]
        for side, piece in zip(sides, pieces, strict=True):
            if kind == "equal" and len(piece) > 2 * _CONTEXT_WORDS:
                piece = [*piece[:_CONTEXT_WORDS], "…", *piece[-_CONTEXT_WORDS:]]
            side.append((" ".join(piece) + " ", kind != "equal"))
        length += len(piece)
        if length > _MAX_EXAMPLE_WORDS:
            return [[*side, ("…", False)] for side in sides]
    return sides
