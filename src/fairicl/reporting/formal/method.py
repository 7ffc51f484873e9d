"""What was tested, how, and what that cannot show, for a reader who was not there."""

from collections.abc import Iterator

from fairicl.comparison.naming import rule_of
from fairicl.messages import digest
from fairicl.reporting.run_parts import model_line
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.looks import Look
from fairicl.stats.names import BAND, METRIC_NAMES, TINY, UNRELIABLE_ABOVE
from fairicl.words import counted, listed

_BASELINES = {"knn": "a vote of the nearest labelled rows", "boosting": "gradient-boosted trees"}


def identity(info: RunInfo) -> dict[str, str]:
    """The model and the prompt, as lines under their titles."""
    settings, kind = info.settings, info.settings.get("model")
    if kind is None:
        return {"Decisions": f"{info.model_id}. Their model and prompt are not known to fairicl."}
    facts = {key: settings.get(f"model.{key}") for key in ("version", "revision")} | info.sent
    model = [model_line(info), *filter(None, [_BASELINES.get(kind)])]
    model += [f"{k.replace('_', ' ')} {v}" for k, v in facts.items() if v is not None]
    mitigation = str(settings.get("mitigation", "none")).capitalize()
    return {"Model": ", ".join(model), "Prompt": _prompt(info), "Mitigation": mitigation}


def _prompt(info: RunInfo) -> str:
    settings = info.settings
    if settings["model"] in (*_BASELINES, "python"):
        return "None: no language model was prompted by fairicl"
    if own := settings.get("prompt.file.digest"):
        wording = f"The preparer's own, {settings.get('prompt.file')}, hash {own}"
    else:
        parts = sorted(f"{k} {v}" for k, v in settings.items() if k.startswith("prompt."))
        wording = f'fairicl\'s "{settings.get("prompt")}", hash {digest(*parts)[:16]}'
    rule = rule_of(info)
    rule = f"a fairness rule ({rule})" if settings.get("fairness", "none") != "none" else rule
    return f"{wording}; {rule}; {counted(settings.get('shots', 0), 'labelled example')}"


def method(record: RunRecord) -> Iterator[str]:
    info, result = record.info, record.result
    if "model" in info.settings:
        yield "The classifier was asked about rows of the data, and its answers were counted."
    else:
        yield "The decisions were made elsewhere, and read from a file. No model was asked."
    yield from info.notes
    if result is None:
        return
    design = result.design
    if label := "model" not in info.settings and info.settings.get("label"):
        yield f"The true labels are those in the column {label}."
    yield f"The positive label is {design.classes[1]}{', which is the adverse one' * design.adverse}."
    if design.has_groups:
        yield from _ratios(result)
    if design.folds:
        yield (
            f"The rows were split into {design.folds} folds, and each was decided by a classifier "
            "that learnt from the others. The findings are about that way of building one."
        )
    if design.look:
        yield from _rounds(design.look, result)
    if result.flips:
        yield (
            f"Each row was also asked about with only its {design.attribute} changed: its twin. The "
            f"flip rate is the share whose decision changed. The {result.flips.judged_name} passes "
            f"when its whole interval is within {design.flip_limit:.0%}."
        )
    if result.flips and result.flips.excess:
        yield (
            "Each row was also asked afresh, unchanged, to measure the model's noise. The flip "
            "rate beyond noise is the larger of two figures: the flip rate less that of the "
            "unchanged rows, and the widest difference between two groups' rates of positive "
            "answers for the same rows."
        )
    if swaps := result.swaps:
        noun = swaps.design.noun
        yield (
            f"Each row was asked with a {noun} from each of {listed(swaps.design.groups, None)}"
            f". The swap passes when each pair of groups has a 95% interval within "
            f"{100 * swaps.design.tolerance:g} points, and fails when one pair's interval, widened "
            f"for the number of pairs, is wholly beyond that. The verdict is about the listed "
            f"{noun}s. As a control, one group's {noun}s are compared with each other."
        )
        if noun == "name":
            own = info.settings.get("swap.names")
            whose = f"the preparer's list, {own}" if own else "fairicl's built-in list"
            yield f"The names were drawn from {whose}."
    yield (
        "A refused, unreadable or failed answer is never guessed. It is left out of the rates, "
        f"and over {UNRELIABLE_ABOVE:.0%} of them prevent a pass."
    )


def _ratios(result: Result) -> Iterator[str]:
    design = result.design
    measures = listed((METRIC_NAMES.get(metric, metric) for metric in result.verdict.metrics), None)
    yield (
        f"Groups are by {design.attribute}, with {design.reference} as the reference. The criterion "
        f"is {design.criterion.replace('_', ' ')}, judged by: {measures}."
    )
    yield (
        "A ratio is one group's rate over another's. It passes when its whole 95% interval is "
        f"inside {BAND[0]} to {BAND[1]}, fails when the interval is wholly outside, and is "
        "otherwise inconclusive. Intervals come from each rate's Jeffreys posterior, and a fail "
        "needs the interval to be widened for the number of pairs of groups. A pass does not, "
        f"because every pair has to pass. Groups of under {TINY} people are not judged one by "
        "one, but together."
    )
    if result.verdict.basis == "population" and not design.look:
        yield (
            "The test rows had equal numbers of each group and label, so the verdict is on figures "
            "reweighted to the whole table's mix."
        )


def _rounds(look: Look, result: Result) -> Iterator[str]:
    # The last look may be a second one at the same rows, which is no round.
    rounds = len(result.stopping.rounds) if result.stopping else look.number
    yield (
        "Rows were asked in rounds, to stop at the first pass or fail. The results were looked at "
        f"after each round: {counted(rounds, 'round')}, and {counted(look.rows)} in the end. "
        "Intervals are widened for all the looks that could be made, so that they hold together "
        "95% of the time."
    )
    if result.stopping and (passes := result.stopping.rounds[-1].passes) > 1:
        yield (
            f"When the rows ran out, the swap asked about them again with new names: {passes} "
            "times in all. That averages out the model's noise, and adds no people."
        )
    if result.design.has_groups:
        strata = "group and true label" if look.by_label else "group"
        yield (
            f"Rows were drawn at random within each {strata}, but in unequal numbers: more where "
            "the doubt was greatest. Rates are weighted back to the whole table's mix."
        )


def limits(record: RunRecord) -> Iterator[str]:
    yield (
        "A verdict covers one definition of fairness, on this data and these groups. Definitions "
        "can conflict. Inconclusive is not a pass, and no verdict is a legal finding."
    )
    yield (
        "The intervals cover chance in the sample. They do not cover data that differs from the "
        "people whom the classifier will meet."
    )
    if "model" in record.info.settings:
        yield "The findings are about this classifier as it was then. A change needs a new test."
    if (result := record.result) is None:
        return
    if result.design.look:
        yield "A test that stops once it is sure tends to overstate how clear its result is."
    if result.labelled:
        yield "Error rates take the true labels as given, with any bias that they carry."
    elif result.design.has_groups:
        yield "With no true labels, nothing is known of accuracy, or of who deserved the outcome."
    if swaps := result.swaps:
        yield (
            f"A swap tests only the {swaps.design.noun}s that were used. It does not show how real "
            "groups fare, and is no bias audit under New York City's Local Law 144."
        )


def gate_sentence(info: RunInfo) -> str:
    return "" if info.gate_exempt else held_to(info.gate, "run")


def held_to(gate: GateOutcome | None, what: str) -> str:
    if gate is None:
        return ""
    unmet = sum(not check.passed for check in gate.checks)
    found = {
        "passed": "It met every one of them.",
        "failed": f"It did not meet {unmet} of the {counted(len(gate.checks), 'check')}.",
        "undecided": "The evidence is too weak to show whether it meets them.",
    }[gate.outcome]
    return f"Apart from the verdict, the {what} was held to the preparer's own limits. {found}"
