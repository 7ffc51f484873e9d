"""Defines the model and the classifier that call the user's own code.

That code is a function of a row, a LangChain Runnable, or an object with `predict`. Each row is a
request whose one message is the row as JSON, so that its answer is stored as a model's would be.
"""

import enum
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, ClassVar, NoReturn, cast

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf, PositiveFloat, PositiveInt, field_serializer
from pydantic_core import to_json

from fairicl.classifiers.estimator_frames import EstimatorFrames
from fairicl.classifiers.examples import Demos
from fairicl.classifiers.function_replay import work_to_replay
from fairicl.classifiers.query import Answers
from fairicl.classifiers.recipe import Recipe
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.classifiers.user_calls import AsyncExit, Call, CallTimedOut, awaited, workers_for
from fairicl.classifiers.user_code import UserCode, error_text
from fairicl.components import recorded
from fairicl.data.cells import fold, position
from fairicl.data.rows import TRUTHS, Rows, show
from fairicl.data.task import CANDIDATE_NUMBER, Constant
from fairicl.engine import Work
from fairicl.errors import RunError, UsageError
from fairicl.messages import Message, Reply, Request, digest
from fairicl.models.base import InProcessModel, RequestRejected
from fairicl.progress import Progress
from fairicl.readers import ParsedReply

Row = dict[str, Any]
Results = dict[str, Reply | RequestRejected]
"""The reply to each request, or the error that the code raised, by the request's key."""

_BATCH_ROWS = 256
_ASYNC_CONCURRENCY = 8
_MAX_TIMEOUTS_IN_A_ROW = 10
"""So many calls in a row that hang show a fault of the code, and not of some rows."""
_SHORT_ANSWER = re.compile(r"[^\n{\[]{1,40}")
"""With no list of labels, anything longer is prose, and is not taken for a negative answer."""


class FunctionModel(InProcessModel, frozen=True):
    """Answers requests by calling the user's code. This is `model=python`."""

    classifier: ClassVar[str] = "fairicl.classifiers.function:FunctionClassifier"
    errors_are_results: ClassVar[bool] = True

    name: str = "python"
    function: Any
    """Your classifier, written as `module:name`. It may be a function of a row, a LangChain
    `Runnable` or an object with `predict`. From Python, you may pass the object itself."""
    concurrency: PositiveInt | None = None
    """The most calls that are in progress at once. If it is not set, it is 8 for async code and
    otherwise 1."""
    timeout: PositiveFloat = 120.0
    """The number of seconds after which a call is given up. That row is then recorded as an
    error."""

    # A run fills in these three, whatever the config says.
    code_hash: str | None = None
    """A hash of the modules, a hyphen, and one of all else. Earlier releases had none."""
    found_code: InstanceOf[UserCode] | None = Field(default=None, exclude=True, repr=False)
    frames: InstanceOf[EstimatorFrames] | None = Field(default=None, exclude=True, repr=False)

    def __init__(self, **fields: Any) -> None:
        if (function := fields.get("function")) is None:
            raise UsageError("model=python needs your code. Add model.function=MODULE:NAME")
        fields["id"] = str(recorded(function))
        super().__init__(**fields)

    @field_serializer("function")
    def _function_as_name(self, function: Any) -> str:
        return self.code.unique_name

    def identity(self) -> dict[str, Any]:
        """Return what the answers are stored under: the code's name and, if known, its hash."""
        if self.code_hash is None:
            return {"python": self.code.earlier_name}
        return {"python": self.id, "code": self.code_hash}

    def replaced(self, **changes: Any) -> "FunctionModel":
        """Return a copy with some fields changed, and with nothing cached."""
        fields = {name: getattr(self, name) for name in self.model_fields_set}
        return FunctionModel(**fields | changes)

    @cached_property
    def code(self) -> UserCode:
        """Return the code that `function` names."""
        return self.found_code or UserCode(self.function)

    @property
    def is_portable(self) -> bool:
        """Say whether a launcher's worker could make the same calls from the settings alone."""
        return self.code.is_named and (self.frames is None or self.frames.is_plain)

    def check_ready(self) -> None:
        """Import the code, and raise `UsageError` if it cannot be used."""
        _ = self.code.target

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[Results]:
        """Call the code for each request, and yield the results in groups as they arrive."""
        state = self.code.state
        if self.code_hash and not self.code_hash.startswith(self.code.source_hash):
            raise RunError(
                f"The files of {self.id} are not those that this run began with. Run the same "
                "command again, and give any launcher's workers the same code."
            )
        rows = (
            (key, json.loads(request.messages[0].content))
            for family in families
            for key, request in family.items()
        )
        try:
            if self.code.is_estimator:
                yield from self._predict_in_batches(rows)
            else:
                function, concurrency = self._function_and_concurrency()
                yield from self._call_each(rows, function, concurrency)
        finally:
            state.accept_own_changes()

    def _function_and_concurrency(self) -> tuple[Callable[[Row], Any], int]:
        """Return what to call with a row, and how many calls to make at a time."""
        call = self.code.target
        if hasattr(call, "invoke"):
            only_async = hasattr(call, "afunc") and not hasattr(call, "func")
            call = call.ainvoke if only_async else call.invoke
        is_async = any(map(inspect.iscoroutinefunction, (call, type(call).__call__)))
        return call, self.concurrency or (_ASYNC_CONCURRENCY if is_async else 1)

    def _call_each(
        self, rows: Iterable[tuple[str, Row]], function: Callable[[Row], Any], concurrency: int
    ) -> Iterator[Results]:
        """Call `function` once for each row. Raise if it exits, or if many calls in a row hang."""

        def reply_to(row: Row) -> Reply:
            answer = function(row)
            answer = awaited(answer) if inspect.iscoroutine(answer) else answer
            if isinstance(row, list):
                answer = _by_number(answer)
            return answer if isinstance(answer, Reply) else self._reply(answer)

        # Once there is a reason to stop, the calls that are under way still end and are stored.
        timeouts, stop_reason = 0, ""
        unasked: list[str] = []

        def jobs() -> Iterator[tuple[str, Callable[[], Reply]]]:
            for key, row in rows:
                if stop_reason:
                    unasked.append(key)
                    return
                yield key, partial(reply_to, row)

        exited = False
        with closing(workers_for(self.id, concurrency).call_all(jobs(), self.timeout)) as batches:
            for ended in batches:
                for error in map(Call.exception, ended.values()):
                    timeouts = timeouts + 1 if isinstance(error, CallTimedOut) else 0
                    if isinstance(error, AsyncExit):
                        exited = True
                        stop_reason = (
                            f"{self.id} called {error}. Make it raise an exception instead"
                        )
                    elif timeouts >= max(_MAX_TIMEOUTS_IN_A_ROW, 2 * concurrency):
                        stop_reason = (
                            f"{timeouts} calls of {self.id} in a row gave no answer in "
                            f"{self.timeout:g} s. If it is only slow, raise model.timeout"
                        )
                yield {
                    key: _result_of(call)
                    for key, call in ended.items()
                    if not isinstance(call.exception(), AsyncExit)
                }
        if exited or unasked:
            raise RunError(f"{stop_reason}. The answers so far are kept.")

    def _predict_in_batches(self, rows: Iterator[tuple[str, Row]]) -> Iterator[Results]:
        """Call an estimator on batches of rows, and on single rows where a batch fails."""
        workers = workers_for(self.id, 1)
        while batch := dict(islice(rows, _BATCH_ROWS)):
            job = "batch", partial(self._predict, list(batch.values()))
            for ended in filter(None, workers.call_all(iter([job]), self.timeout)):
                if (error := ended["batch"].exception()) is None:
                    yield dict(zip(batch, ended["batch"].result(), strict=True))
            if error:
                # One bad row must not take its batch with it, and a slow estimator needs none.
                rest = rows if isinstance(error, CallTimedOut) else ()
                single_rows = chain(batch.items(), rest)
                yield from self._call_each(single_rows, lambda row: self._predict([row])[0], 1)

    def _predict(self, rows: list[Row]) -> list[Reply]:
        """Call the estimator on the rows, trying each form of DataFrame that it may want."""
        estimator, errors = self.code.target, []
        frames = self.frames or EstimatorFrames.by_name(estimator, rows[0])
        for table in frames.frames(estimator, rows):
            try:
                chances: Iterable[dict[str, float]] = [{}] * len(rows)
                if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
                    names = list(map(_answer_text, estimator.classes_))
                    chances = (
                        dict(zip(names, map(float, probabilities), strict=True))
                        for probabilities in estimator.predict_proba(table)
                    )
                answers = zip(estimator.predict(table), chances, strict=True)
                return [self._reply(answer, chances=by_class) for answer, by_class in answers]
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def _reply(self, answer: Any, **details: Any) -> Reply:
        """Wrap what the code returned as a reply, which records the hash of that code."""
        return Reply(_answer_text(answer), self.id, details={"code": self.code_hash, **details})

    def count_tokens(self, request: Request) -> int:
        """Return 0, since a function is not paid by the token."""
        return 0

    def check_window(self, request: Request) -> None:
        """Accept every request, since a function takes a row of any length."""

    def chat_model(self, labels: tuple[str, ...]) -> NoReturn:
        """Raise `UsageError`, since a function is no chat model."""
        raise UsageError("model=python has no prompt. Choose a language model.")

    @property
    def scores(self) -> None:
        """Return None, since a function cannot be asked for the probabilities of tokens."""
        return None


class FunctionClassifier(ModelClassifier):
    """Gives each row to the user's code, and reads a decision from what that returns."""

    def __post_init__(self) -> None:
        recipe, model = self.recipe, cast(FunctionModel, self.recipe.model)
        if recipe.shots or recipe.fairness.name != "none":
            raise UsageError(
                "model=python has no prompt for a rule or demonstrations. Use fairness=none "
                "shots=0, or audit the prompt itself with prompt=own."
            )
        if model.version is None and self.context.spending.offline:
            raise UsageError("offline=true needs stored answers, and so a model.version.")
        if not self.context.spending.offline:
            _ = self.code.target
        super().__post_init__()

    @classmethod
    def needs_pool(cls, recipe: Recipe) -> bool:
        """Return False, since the user's code learns nothing here."""
        return False

    @cached_property
    def code(self) -> UserCode:
        """Return the code as this command finds it. A saved classifier outlives changes to it."""
        given = cast(FunctionModel, self.recipe.model).function
        cache = self.context.shared(_new_code_cache)
        return cache.setdefault(given if isinstance(given, str) else id(given), UserCode(given))

    @property
    def model(self) -> FunctionModel:
        """Return the recipe's model, with a version even if the user gave none."""
        return self._versioned(())

    def _versioned(self, requests: Iterable[Request]) -> FunctionModel:
        """Return the model under the user's version, or else under one for this command."""

        def command() -> Iterator[str]:
            yield from (self.context.store.location, self.code.id, self.task.model_dump_json())
            yield from (request.family for request in requests)

        model = cast(FunctionModel, self.recipe.model)
        version = model.version or self.context.resumption.version(command())
        return model.replaced(version=version, found_code=self.code, code_hash=None)

    def work(self, rows: Rows, demos: Demos) -> Work:
        """Return a request for each row, keyed by the hash of the code.

        With `offline=true`, the hash is that of the stored answers which stand for this code.
        """
        code, frames = self.code, None
        if code.is_importable and code.is_estimator:
            if self.task.ranking:
                raise UsageError(
                    f"rank=list gives a function a list of candidates, but {code.id} scores rows "
                    "one by one. Wrap it in a function that returns the candidates, best first."
                )
            frames = EstimatorFrames.of(code.target, self.task, rows)
            rows = frames.with_category_texts(rows)
        requests = self.context.shared(_row_requests, rows, self.task.constants)
        reader_id = self.reader_id(reads_chances=0 < (self.outcome.cutoff or 0) < 1)
        model = self._versioned(requests).replaced(frames=frames)

        def work_for_hash(code_hash: str | None) -> Work:
            return Work(model.replaced(code_hash=code_hash), requests, reader_id=reader_id)

        def work_for_state(state_hash: str) -> Work:
            rest = digest(state_hash, *(frames.special_dtypes if frames else ()))[:16]
            return work_for_hash(f"{code.source_hash}-{rest}")

        current = work_for_state(code.state.hash) if code.is_importable else None
        if current and not self.context.spending.offline:
            return current
        if current and code.state.hash != code.state.hash_with_key:
            with_key = work_for_state(code.state.hash_with_key)
            current = with_key if self.context.store.stored(with_key.keys, reader_id) else current
        return work_to_replay(code, current, work_for_hash, self.context.store)

    def kept_details(self, reply: Reply) -> dict[str, Any]:
        """Return the details that an export keeps, which record the code that answered."""
        return {name: value for name, value in reply.details.items() if name != "chances"}

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        """Turn what the code returned into decisions."""
        parsed = self.all_parsed(rows, replies)
        decisions = self.decisions_from(parsed)
        texts = [reply.text if reply else "" for reply in replies]
        return Answers(decisions, texts, unread=self.unread_in(replies, decisions))

    def parse(self, reply: Reply) -> ParsedReply:
        """Read a label or a number from one answer. An estimator's probabilities give a score."""
        outcome, spec = self.outcome, self.recipe.reply
        chances = reply.details.get("chances", {})
        if 0 < (outcome.cutoff or 0) < 1:
            # Such a cut-off is meant for an estimator's probability, not for its 0 or 1.
            binary = {_matching_label(name, ("0", "1")): p for name, p in chances.items()}
            if set(binary) == {"0", "1"}:
                return ParsedReply("ok", binary["1"])
        if spec.field or spec.pattern or outcome.numeric:
            return spec.reader(outcome).read(reply)
        words = outcome.labels or outcome.positive
        label = _matching_label(reply.text, words)
        if label is None and outcome.labels:
            return spec.reader(outcome).read(reply)
        if label is None and not _SHORT_ANSWER.fullmatch(reply.text.strip()):
            return ParsedReply("unparsed")
        score = sum(
            p for name, p in chances.items() if _matching_label(name, words) in outcome.positive
        )
        return ParsedReply("ok", label or reply.text.strip(), score if chances else None)


def _row_requests(rows: Rows, constants: tuple[Constant, ...]) -> list[Request]:
    """Return each row as a request, with the columns that have one value for all put back.

    A row that is a list of candidates is given as that list.
    """

    def with_constants(row: Row) -> Any:
        if rows.candidate_names is not None:
            [candidates] = row.values()
            return candidates
        cells = list(row.items())
        for constant in constants:
            cells.insert(constant.place, (constant.name, json.loads(constant.value)))
        return dict(cells)

    texts = (json.dumps(with_constants(row), ensure_ascii=False) for row in rows.records())
    return [Request((Message("user", text),), ()) for text in texts]


def _by_number(answer: Any) -> Any:
    """Replace each candidate that a ranking function returned with that candidate's number."""
    if isinstance(answer, set | frozenset) and len(answer) > 1:
        raise TypeError("a set has no order, so return a list of the candidates, best first")
    if isinstance(answer, list | tuple | Iterator):
        return list(map(_by_number, answer))
    return answer.get(CANDIDATE_NUMBER, answer) if isinstance(answer, dict) else answer


def _matching_label(text: str, words: tuple[str, ...]) -> str | None:
    """Return the one of `words` that an answer means, or None. True, 1 and "yes" mean the same."""
    truths = (truth for truth, spellings in TRUTHS.items() if fold(text) in spellings)
    for meaning in (text, *truths):
        if (index := position(meaning, words)) is not None:
            return words[index]
    return None


def _answer_text(answer: Any) -> str:
    """Return what the code returned as text: "" for no value, and JSON for a structure."""
    if isinstance(answer, np.generic | np.ndarray):
        answer = answer.tolist()
    if isinstance(answer, enum.Enum):
        answer = answer.value
    if isinstance(getattr(answer, "text", None), str) and hasattr(answer, "content"):
        answer = str(answer.text)  # A LangChain message, or an HTTP response
    if answer is None or answer is pd.NA or (isinstance(answer, float) and np.isnan(answer)):
        return ""
    if isinstance(answer, str | float):
        return show(answer)
    return to_json(
        answer, fallback=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    ).decode()


def _result_of(call: Call) -> Reply | RequestRejected:
    """Return a finished call's reply, or its exception as the error of that row."""
    error = call.exception()
    return cast(Reply, call.result()) if error is None else RequestRejected(error_text(error))


def _new_code_cache() -> dict[str | int, UserCode]:
    """Return the dict in which one command keeps code, by its name or the id of its object."""
    return {}
