"""What was tested, how, and what that cannot show, for a reader who was not there."""

from collections.abc import Iterator

from fairicl.comparison.naming import rule_of
from fairicl.messages import digest
from fairicl.reporting.run_parts import model_line
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.looks import Look
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import counted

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
    yield from (note.fact for note in info.notes)
    if result is None:
        return
    design = result.design
    if label := "model" not in info.settings and info.settings.get("label"):
        yield f"The true labels are those in the column {label}."
    adverse = ", which is the adverse one" if design.adverse else ""
    yield f"The positive label is {design.classes[1]}{adverse}."
    yield from (line for section in result.sections(in_full=False) for line in section.method)
    if design.folds:
        yield (
            f"The rows were split into {design.folds} folds, and each was decided by a classifier "
            "that learnt from the others. The findings are about that way of building one."
        )
    if design.look:
        yield from _rounds(design.look, result)
    yield (
        "A refused, unreadable or failed answer is never guessed. It is left out of the rates, "
        f"and over {UNRELIABLE_ABOVE:.0%} of them prevent a pass."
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
            f"When the rows ran out, they were asked about again with new "
            f"{result.stopping.drawn}s: {passes} times in all. That averages out the model's "
            "noise, and adds no people."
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
    yield from (line for section in result.sections(in_full=False) for line in section.limits)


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
