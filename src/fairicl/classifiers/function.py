"""The user's own code: a function of a row, a LangChain Runnable, or an object with `predict`."""

import asyncio
import dis
import enum
import hashlib
import importlib
import inspect
import json
import pkgutil
import re
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NoReturn, cast

import numpy as np
import pandas as pd
from pydantic import PositiveInt, field_serializer
from pydantic_core import to_json

from fairicl.classifiers.examples import Demos
from fairicl.classifiers.query import Answers
from fairicl.classifiers.unmitigated import ModelClassifier
from fairicl.config.overrides import recorded
from fairicl.config.schema import Recipe
from fairicl.data.cells import fold, position
from fairicl.data.rows import TRUTHS, Rows, show
from fairicl.data.task import Constant
from fairicl.engine import Work
from fairicl.errors import UsageError
from fairicl.messages import Message, Reply, Request
from fairicl.models.access import redact
from fairicl.models.base import InProcessModel, RequestRejected
from fairicl.progress import Progress
from fairicl.readers import ParsedReply
from fairicl.words import Remark, clip

Row = dict[str, Any]
Results = dict[str, Reply | RequestRejected]

_BATCH = 256
_SAVE_SECONDS = 0.2
_GRACE_SECONDS = 10.0
_WORD = re.compile(r"[^\n{\[]{1,40}")
"""With no list of labels, anything longer is prose, and is not taken for a negative answer."""


class FunctionModel(InProcessModel, frozen=True):
    classifier: ClassVar[str] = "fairicl.classifiers.function:FunctionClassifier"
    errors_are_results: ClassVar[bool] = True

    name: str = "python"
    function: Any
    """`module:name`, or the object itself."""
    concurrency: PositiveInt = 8

    def __init__(self, **fields: Any) -> None:
        if (function := fields.get("function")) is None:
            raise UsageError("model=python needs your code. Add model.function=MODULE:NAME")
        fields["id"] = str(recorded(function))
        super().__init__(**fields)

    @field_serializer("function")
    def _name(self, function: Any) -> str:
        # A lambda or an instance has no name of its own to tell it from another.
        named = isinstance(function, str) or (inspect.isfunction(function) and "<" not in self.id)
        return self.id if named else f"{self.id} ({self.code})"

    def identity(self) -> dict[str, Any]:
        return {"python": self._name(self.function)}

    @cached_property
    def target(self) -> Any:
        found = _imported(self.function) if isinstance(self.function, str) else self.function
        usable = callable(found) or hasattr(found, "invoke") or hasattr(found, "predict")
        if not usable or inspect.isclass(found):
            raise UsageError(
                f"{self.id} is {'a class' if usable else f'a {type(found).__name__}'}. Give a "
                "function of a row, a LangChain Runnable, or a fitted object with `predict`."
            )
        return found

    @cached_property
    def code(self) -> str:
        """A hash of what can be seen of the code. What it imports or calls cannot."""
        return hashlib.sha256(_describe(self.function, self.target).encode()).hexdigest()[:16]

    def check_ready(self) -> None:
        _ = self.target

    def answer(
        self, families: Iterable[Mapping[str, Request]], progress: Progress
    ) -> Iterator[Results]:
        rows = (
            (key, json.loads(r.messages[0].content)) for one in families for key, r in one.items()
        )
        if hasattr(self.target, "predict") and not hasattr(self.target, "invoke"):
            while batch := dict(islice(rows, _BATCH)):
                yield self._predict(batch)
        else:
            yield from self._call_each(rows)

    def _call_each(self, rows: Iterator[tuple[str, Row]]) -> Iterator[Results]:
        pool, saved = ThreadPoolExecutor(self.concurrency), time.monotonic()
        running: dict[Future[Reply | RequestRejected], str] = {}
        try:
            while True:
                waiting = [future for future in running if not future.done()]
                for key, row in islice(rows, 2 * self.concurrency - len(waiting)):
                    waiting.append(pool.submit(self._call, row))
                    running[waiting[-1]] = key
                wait(waiting, _SAVE_SECONDS, FIRST_COMPLETED)
                if not waiting or time.monotonic() - saved > _SAVE_SECONDS:
                    yield {running.pop(f): f.result() for f in list(running) if f.done()}
                    saved = time.monotonic()
                if not waiting:
                    return
        except KeyboardInterrupt:
            # Calls that have begun may be paid for. A second Ctrl-C gives them up.
            begun = [future for future in running if not future.cancel()]
            with suppress(KeyboardInterrupt):
                wait(begun, _GRACE_SECONDS)
            yield {running[f]: f.result() for f in begun if f.done() and not f.exception()}
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _call(self, row: Row) -> Reply | RequestRejected:
        call = self.target
        if hasattr(call, "invoke"):
            only_async = hasattr(call, "afunc") and not hasattr(call, "func")
            call = call.ainvoke if only_async else call.invoke
        try:
            answer = call(row)
            if inspect.iscoroutine(answer):
                answer = asyncio.run_coroutine_threadsafe(answer, _event_loop()).result()
            return self._reply(answer)
        except (Exception, SystemExit) as error:
            return _rejected(error)

    def _predict(self, rows: dict[str, Row]) -> Results:
        estimator = self.target
        try:
            table = pd.DataFrame(list(rows.values())).replace({None: np.nan}).infer_objects()
            table = table[list(getattr(estimator, "feature_names_in_", table.columns))]
            chances: Iterable[dict[str, float]] = [{}] * len(rows)
            if hasattr(estimator, "predict_proba") and hasattr(estimator, "classes_"):
                names = list(map(_text, estimator.classes_))
                chances = (
                    dict(zip(names, map(float, one), strict=True))
                    for one in estimator.predict_proba(table)
                )
            answers = zip(rows, estimator.predict(table), chances, strict=True)
            return {key: self._reply(answer, chances=own) for key, answer, own in answers}
        except Exception as error:
            if len(rows) == 1:
                return dict.fromkeys(rows, _rejected(error))
        # One bad row must not take its batch with it.
        return {key: self._predict({key: row})[key] for key, row in rows.items()}

    def _reply(self, answer: Any, **details: Any) -> Reply:
        return Reply(_text(answer), self.id, details={"code": self.code, **details})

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
            model.check_ready()
        super().__post_init__()

    @classmethod
    def needs_pool(cls, recipe: Recipe) -> bool:
        return False

    @cached_property
    def model(self) -> FunctionModel:
        model = cast(FunctionModel, self.recipe.model)
        once = f"none given ({self.context.shared(uuid.uuid4)})"
        return FunctionModel(
            **model.model_dump() | {"function": model.function, "version": model.version or once}
        )

    def work(self, rows: Rows, demos: Demos) -> Work:
        requests = self.context.shared(_requests, rows, self.task.constants)
        reads_chances = 0 < (self.outcome.cutoff or 0) < 1
        return Work(self.model, requests, reader_id=self.reader_id(reads_chances=reads_chances))

    def kept_details(self, reply: Reply) -> dict[str, Any]:
        """Keep the record of which code answered."""
        return {name: value for name, value in reply.details.items() if name != "chances"}

    def read(self, rows: Rows, demos: Demos, replies: Sequence[Reply | None]) -> Answers:
        stale = ""
        with suppress(UsageError):  # A replay may run where the code is not.
            if any(reply.details.get("code") != self.model.code for reply in replies if reply):
                stale = Remark(
                    f"{self.model.id} has changed since model.version={self.model.version} gave "
                    "these answers, so they may not be its own. Give a new model.version.",
                    formal="The classifier's code has changed since it gave these answers, so they "
                    "may not be its own.",
                )
        decisions = self.decisions_from([self.parsed(one) if one else None for one in replies])
        texts = [reply.text if reply else "" for reply in replies]
        return Answers(decisions, texts, stale=stale, unread=self.unread_in(replies, decisions))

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


def _rejected(error: BaseException) -> RequestRejected:
    # An HTTP client's error repeats its address, whose query may hold a key.
    text = re.sub(r"(?<=\?)\S*=\S*", "[key]", redact(f"{type(error).__name__}: {error}", None))
    return RequestRejected(clip(text, 300))


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the whole process: a client that is bound to a loop fails once that is closed."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


_loaded: dict[str, str] = {}
"""The source of each module as it was imported, since a notebook outlives edits to it."""


def _imported(name: str) -> Any:
    module, colon, _ = name.partition(":")
    if not colon or module.endswith(".py"):
        raise UsageError(
            f"model.function={name} must be MODULE:NAME, as screening:decide for decide() in "
            "screening.py."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(module)
        if _loaded.setdefault(module, source := _source(found)) != source:
            importlib.reload(found)
            _loaded[module] = source
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"Cannot import model.function={name} from {here}. {_rejected(error)}. "
            "Check the name, and that its module imports in Python there."
        ) from None


def _source(module: Any) -> str:
    file = getattr(module, "__file__", None)
    return (
        hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest() if file else ""
    )


def _describe(given: Any, target: Any) -> str:
    module = _loaded[given.partition(":")[0]] if isinstance(given, str) else ""
    own: object
    if inspect.isfunction(target):
        code = target.__code__
        counters = {one.argval for one in dis.get_instructions(code) if one.opname == "STORE_DEREF"}
        held = inspect.getclosurevars(target).nonlocals
        settings = [v for k, v in held.items() if k not in counters and np.isscalar(v)]
        own = module or (code.co_code, code.co_consts, code.co_names, target.__defaults__, settings)
    elif type(target).__module__.startswith("sklearn."):
        import joblib

        own = module, joblib.hash(target)
    else:
        own = module or repr(target)
    return re.sub(r" at 0x\w+|, file \"[^\"]*\", line \d+", "", str(own))
