"""The user's own code: a function of a row, a LangChain Runnable, or an object with `predict`."""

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
from fairicl.data.task import Constant
from fairicl.engine import Work
from fairicl.errors import RunError, UsageError
from fairicl.messages import Message, Reply, Request, digest
from fairicl.models.base import InProcessModel, RequestRejected
from fairicl.progress import Progress
from fairicl.readers import ParsedReply

Row = dict[str, Any]
Results = dict[str, Reply | RequestRejected]

_BATCH = 256
_ASYNC_CONCURRENCY = 8
_MOST_TIMEOUTS = 10
"""So many calls in a row that hang show a fault of the code, and not of some rows."""
_WORD = re.compile(r"[^\n{\[]{1,40}")
"""With no list of labels, anything longer is prose, and is not taken for a negative answer."""


class FunctionModel(InProcessModel, frozen=True):
    classifier: ClassVar[str] = "fairicl.classifiers.function:FunctionClassifier"
    errors_are_results: ClassVar[bool] = True

    name: str = "python"
    function: Any
    """`module:name`, or the object itself."""
    concurrency: PositiveInt | None = None
    """Calls at a time. By default eight for async code, and one for any other."""
    timeout: PositiveFloat = 120.0
    """Seconds after which a call is given up, as its row's error."""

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
    def _name(self, function: Any) -> str:
        return self.code.unique_name

    def identity(self) -> dict[str, Any]:
        if self.code_hash is None:
            return {"python": self.code.earlier_name}
        return {"python": self.id, "code": self.code_hash}

    def replaced(self, **changes: Any) -> "FunctionModel":
        fields = {name: getattr(self, name) for name in self.model_fields_set}
        return FunctionModel(**fields | changes)

    @cached_property
    def code(self) -> UserCode:
        return self.found_code or UserCode(self.function)

    @property
    def is_portable(self) -> bool:
        """Whether a launcher's worker could make the same calls from the settings alone."""
        return self.code.is_named and (self.frames is None or self.frames.is_plain)

    def check_ready(self) -> None:
        _ = self.code.target

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[Results]:
        state = self.code.state
        if self.code_hash and not self.code_hash.startswith(self.code.source_hash):
            raise RunError(
                f"The files of {self.id} are not those that this run began with. Run the same "
                "command again, and give any launcher's workers the same code."
            )
        rows = (
            (key, json.loads(r.messages[0].content)) for one in families for key, r in one.items()
        )
        try:
            if self.code.is_estimator:
                yield from self._predict_in_batches(rows)
            else:
                yield from self._call_each(rows, *self._callable)
        finally:
            state.accept_own_changes()

    @property
    def _callable(self) -> tuple[Callable[[Row], Any], int]:
        """What to call with a row, and how many calls to make at a time."""
        call = self.code.target
        if hasattr(call, "invoke"):
            only_async = hasattr(call, "afunc") and not hasattr(call, "func")
            call = call.ainvoke if only_async else call.invoke
        is_async = any(map(inspect.iscoroutinefunction, (call, type(call).__call__)))
        return call, self.concurrency or (_ASYNC_CONCURRENCY if is_async else 1)

    def _call_each(
        self, rows: Iterable[tuple[str, Row]], function: Callable[[Row], Any], count: int
    ) -> Iterator[Results]:
        def reply_to(row: Row) -> Reply:
            answer = function(row)
            answer = awaited(answer) if inspect.iscoroutine(answer) else answer
            return answer if isinstance(answer, Reply) else self._reply(answer)

        # Once there is a reason to stop, the calls that are under way still end and are stored.
        timeouts, stop = 0, ""
        unasked: list[str] = []

        def jobs() -> Iterator[tuple[str, Callable[[], Reply]]]:
            for key, row in rows:
                if stop:
                    unasked.append(key)
                    return
                yield key, partial(reply_to, row)

        exited = False
        with closing(workers_for(self.id, count).call_all(jobs(), self.timeout)) as batches:
            for ended in batches:
                for error in map(Call.exception, ended.values()):
                    timeouts = timeouts + 1 if isinstance(error, CallTimedOut) else 0
                    if isinstance(error, AsyncExit):
                        exited = True
                        stop = f"{self.id} called {error}. Make it raise an exception instead"
                    elif timeouts >= max(_MOST_TIMEOUTS, 2 * count):
                        stop = (
                            f"{timeouts} calls of {self.id} in a row gave no answer in "
                            f"{self.timeout:g} s. If it is only slow, raise model.timeout"
                        )
                yield {
                    key: _outcome(call)
                    for key, call in ended.items()
                    if not isinstance(call.exception(), AsyncExit)
                }
        if exited or unasked:
            raise RunError(f"{stop}. The answers so far are kept.")

    def _predict_in_batches(self, rows: Iterator[tuple[str, Row]]) -> Iterator[Results]:
        workers = workers_for(self.id, 1)
        while batch := dict(islice(rows, _BATCH)):
            job = "batch", partial(self._predict, list(batch.values()))
            for ended in filter(None, workers.call_all(iter([job]), self.timeout)):
                if (error := ended["batch"].exception()) is None:
                    yield dict(zip(batch, ended["batch"].result(), strict=True))
            if error:
                # One bad row must not take its batch with it, and a slow estimator needs none.
                rest = rows if isinstance(error, CallTimedOut) else ()
                singly = chain(batch.items(), rest)
                yield from self._call_each(singly, lambda row: self._predict([row])[0], 1)

    def _predict(self, rows: list[Row]) -> list[Reply]:
        estimator, errors = self.code.target, []
        frames = self.frames or EstimatorFrames.by_name(estimator, rows[0])
        for table in frames.frames(estimator, rows):
            try:
                chances: Iterable[dict[str, float]] = [{}] * len(rows)
                if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
                    names = list(map(_text, estimator.classes_))
                    chances = (
                        dict(zip(names, map(float, one), strict=True))
                        for one in estimator.predict_proba(table)
                    )
                answers = zip(estimator.predict(table), chances, strict=True)
                return [self._reply(answer, chances=own) for answer, own in answers]
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def _reply(self, answer: Any, **details: Any) -> Reply:
        return Reply(_text(answer), self.id, details={"code": self.code_hash, **details})

    def count_tokens(self, request: Request) -> int:
        return 0

    def check_window(self, request: Request) -> None:
        """A function takes a row of any length."""

    def chat_model(self, labels: tuple[str, ...]) -> NoReturn:
        raise UsageError("model=python has no prompt. Choose a language model.")

    @property
    def scores(self) -> None:
        return None


class FunctionClassifier(ModelClassifier):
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
        return False

    @cached_property
    def code(self) -> UserCode:
        """The code as this command finds it. A saved classifier outlives changes to it."""
        given = cast(FunctionModel, self.recipe.model).function
        found = self.context.shared(_code_by_name)
        return found.setdefault(given if isinstance(given, str) else id(given), UserCode(given))

    @property
    def model(self) -> FunctionModel:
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
        code, frames = self.code, None
        if code.is_at_hand and code.is_estimator:
            frames = EstimatorFrames.of(code.target, self.task, rows)
            rows = frames.with_category_texts(rows)
        requests = self.context.shared(_requests, rows, self.task.constants)
        reader_id = self.reader_id(reads_chances=0 < (self.outcome.cutoff or 0) < 1)
        model = self._versioned(requests).replaced(frames=frames)

        def work_of(code_hash: str | None) -> Work:
            return Work(model.replaced(code_hash=code_hash), requests, reader_id=reader_id)

        def work_in(state_hash: str) -> Work:
            rest = digest(state_hash, *(frames.special_dtypes if frames else ()))[:16]
            return work_of(f"{code.source_hash}-{rest}")

        current = work_in(code.state.hash) if code.is_at_hand else None
        if current and not self.context.spending.offline:
            return current
        if current and code.state.hash != code.state.hash_with_key:
            with_key = work_in(code.state.hash_with_key)
            current = with_key if self.context.store.stored(with_key.keys, reader_id) else current
        return work_to_replay(code, current, work_of, self.context.store)

    def kept_details(self, reply: Reply) -> dict[str, Any]:
        """Keep the record of which code answered."""
        return {name: value for name, value in reply.details.items() if name != "chances"}

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        decisions = self.decisions_from([self.parsed(one) if one else None for one in replies])
        texts = [reply.text if reply else "" for reply in replies]
        return Answers(decisions, texts, unread=self.unread_in(replies, decisions))

    def parse(self, reply: Reply) -> ParsedReply:
        outcome, spec = self.outcome, self.recipe.reply
        chances = reply.details.get("chances", {})
        if 0 < (outcome.cutoff or 0) < 1:
            # Such a cut-off is meant for an estimator's probability, not for its 0 or 1.
            binary = {_label(name, ("0", "1")): p for name, p in chances.items()}
            if set(binary) == {"0", "1"}:
                return ParsedReply("ok", binary["1"])
        if spec.field or spec.pattern or outcome.numeric:
            return spec.reader(outcome).read(reply)
        words = outcome.labels or outcome.positive
        label = _label(reply.text, words)
        if label is None and outcome.labels:
            return spec.reader(outcome).read(reply)
        if label is None and not _WORD.fullmatch(reply.text.strip()):
            return ParsedReply("unparsed")
        score = sum(p for name, p in chances.items() if _label(name, words) in outcome.positive)
        return ParsedReply("ok", label or reply.text.strip(), score if chances else None)


def _requests(rows: Rows, constants: tuple[Constant, ...]) -> list[Request]:
    def whole(row: Row) -> Row:
        cells = list(row.items())
        for constant in constants:
            cells.insert(constant.place, (constant.name, json.loads(constant.value)))
        return dict(cells)

    texts = (json.dumps(whole(row), ensure_ascii=False) for row in rows.records())
    return [Request((Message("user", text),), ()) for text in texts]


def _label(text: str, words: tuple[str, ...]) -> str | None:
    """True, 1 and "yes" are one answer."""
    meanings = [text, *(truth for truth, spellings in TRUTHS.items() if fold(text) in spellings)]
    return next((words[at] for one in meanings if (at := position(one, words)) is not None), None)


def _text(answer: Any) -> str:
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


def _outcome(call: Call) -> Reply | RequestRejected:
    error = call.exception()
    return cast(Reply, call.result()) if error is None else RequestRejected(error_text(error))


def _code_by_name() -> dict[str | int, UserCode]:
    return {}
