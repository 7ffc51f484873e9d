"""Says what was tested, how, and what the test cannot show, for a reader who was not there."""

from collections.abc import Iterator, Sequence

from fairicl.checks.section import Section
from fairicl.comparison.naming import rule_of
from fairicl.messages import digest
from fairicl.reporting.run_facts import model_line
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.looks import Look
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import counted

_BASELINES = {"knn": "a vote of the nearest labelled rows", "boosting": "gradient-boosted trees"}


def classifier_facts(info: RunInfo) -> dict[str, str]:
    """Return lines that identify a run's model, prompt and mitigation, by their titles."""
    settings, kind = info.settings, info.settings.get("model")
    if kind is None:
        return {"Decisions": f"{info.model_id}. Their model and prompt are not known to fairicl."}
    model = [model_line(info)]
    if kind in _BASELINES:
        model.append(_BASELINES[kind])
    details = {key: settings.get(f"model.{key}") for key in ("version", "revision")} | info.sent
    for key, value in details.items():
        if value is not None:
            model.append(f"{key.replace('_', ' ')} {value}")
    mitigation = str(settings.get("mitigation", "none")).capitalize()
    return {"Model": ", ".join(model), "Prompt": _prompt_line(info), "Mitigation": mitigation}


def _prompt_line(info: RunInfo) -> str:
    """Identify a run's prompt by its name and hash, its fairness rule and its examples."""
    settings = info.settings
    if settings["model"] in (*_BASELINES, "python"):
        return "None: no language model was prompted by fairicl"
    if file_digest := settings.get("prompt.file.digest"):
        wording = f"The preparer's own, {settings.get('prompt.file')}, hash {file_digest}"
    else:
        parts = [f"{key} {value}" for key, value in settings.items() if key.startswith("prompt.")]
        wording = f'fairicl\'s "{settings.get("prompt")}", hash {digest(*sorted(parts))[:16]}'
    rule = rule_of(info)
    if settings.get("fairness", "none") != "none":
        rule = f"a fairness rule ({rule})"
    return f"{wording}; {rule}; {counted(settings.get('shots', 0), 'labelled example')}"


def method_sentences(record: RunRecord, sections: Sequence[Section]) -> Iterator[str]:
    """Yield how a run's rows were chosen and decided, and how its checks made their figures."""
    info, result = record.info, record.result
    is_audit = "model" not in info.settings
    if is_audit:
        yield "The decisions were made elsewhere, and read from a file. No model was asked."
    else:
        asked = "lists of people from" if result and result.design.of_lists else "rows of"
        yield f"The classifier was asked about {asked} the data, and its answers were counted."
    yield from (note.fact for note in info.notes)
    if result is None:
        return
    design = result.design
    if is_audit and (label := info.settings.get("label")):
        yield f"The true labels are those in the column {label}."
    adverse = ", which is the adverse one" if design.adverse else ""
    if design.has_decisions:
        yield f"The positive label is {design.classes[1]}{adverse}."
    for section in sections:
        yield from section.method
    if design.folds:
        yield (
            f"The rows were split into {design.folds} folds, and each was decided by a classifier "
            "that learnt from the others. The findings are about that way of building one."
        )
    if design.look:
        yield from _rounds_sentences(design.look, result)
    yield (
        "A refused, unreadable or failed answer is never guessed. It is left out of the rates, "
        f"and over {UNRELIABLE_ABOVE:.0%} of them prevent a pass."
    )


def _rounds_sentences(analysis: Look, result: Result) -> Iterator[str]:
    """Yield how the rows of a run that could stop early were drawn, and how that is allowed for."""
    # The last interim analysis may be a second one of the same rows, which is no round.
    noun = result.design.unit
    rounds = len(result.stopping.rounds) if result.stopping else analysis.number
    yield (
        f"{noun.capitalize()}s were asked in rounds, to stop at the first pass or fail. The "
        f"results were tested after each round. It took {counted(rounds, 'round')} and "
        f"{counted(analysis.rows, noun)}. "
        "Intervals are widened for all the tests that could have been made, so that they hold "
        "together 95% of the time."
    )
    if result.stopping and (passes := result.stopping.rounds[-1].passes) > 1:
        yield (
            "When the rows ran out, they were asked about again with new "
            f"{result.stopping.drawn}s: {passes} times in all. That averages out the model's "
            "noise, and adds no people."
        )
    if result.design.has_groups:
        strata = "group and true label" if analysis.by_label else "group"
        yield (
            f"Rows were drawn at random within each {strata}, but in unequal numbers: more where "
            "the rates were least certain. Rates are weighted back to the whole table's mix."
        )


def limit_sentences(record: RunRecord, sections: Sequence[Section]) -> Iterator[str]:
    """Yield what a run's verdict and its checks' figures cannot show."""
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
    if record.result and record.result.design.look:
        yield "A test that stops once it is sure tends to overstate how clear its result is."
    for section in sections:
        yield from section.limits


def gate_sentence(gate: GateOutcome | None, subject: str) -> str:
    """Say whether a "run" or a "change" met the preparer's gate, or return "" if there was none."""
    if gate is None:
        return ""
    if gate.outcome == "passed":
        outcome = "It met every one of them."
    elif gate.outcome == "undecided":
        outcome = "The evidence is too weak to show whether it meets them."
    elif len(gate.checks) == 1:
        outcome = "It did not meet them."
    else:
        unmet = sum(not check.passed for check in gate.checks)
        outcome = f"It did not meet {unmet} of the {len(gate.checks)} checks."
    return f"Apart from the verdict, the {subject} was held to the preparer's own limits. {outcome}"
