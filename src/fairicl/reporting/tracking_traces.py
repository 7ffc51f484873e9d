"""Logs a trace for each of a run's answers, for `mlflow_traces=true`.

Traces are made from the stored answers after the run is logged, and not during the calls. So every
kind of model, a batch job and a launcher's workers are traced alike, and a fault here cannot cost
an answer. The price is that a trace has no latency, which the answer store does not keep.
"""

import json
import secrets
import time
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import Any

from fairicl.classifiers.query import Query, Receipt
from fairicl.locations import tracking_uri
from fairicl.messages import Message
from fairicl.progress import Advance

_TRACES_PER_CALL = 100
"""MLflow links at most this many traces to a run in one call."""
_WITHHELD = "(withheld: run with mlflow_rows=true to log prompts and replies)"


def log_traces(
    client: Any, experiment_id: str, run_id: str, spans: Iterator[Any], advance: Advance
) -> None:
    """Log each span as a trace that is attached to a run. `advance` is told how many are done."""
    # Unlike `mlflow.start_span`, this client sends many traces at once, raises if it cannot, and
    # ignores the variables that would send them to another place than the run's own store.
    from mlflow.tracing.client import TracingClient

    tracing = TracingClient(tracking_uri())
    while group := list(islice(spans, _TRACES_PER_CALL)):
        tracing.log_spans(experiment_id, group)
        client.link_traces_to_run([span.trace_id for span in group], run_id)
        advance(len(group))


def answer_spans(
    queries: Sequence[Query], new_keys: Container[str], *, with_rows: bool
) -> Iterator[Any]:
    """Yield a span for each distinct request of the queries that has an answer.

    Args:
        queries: All of a run's queries.
        new_keys: The keys of the answers that this run requested. The others were stored.
        with_rows: Whether the prompts and the replies may be logged.
    """
    seen: set[str] = set()
    for query in queries:
        if not (query.work and query.receipts):
            continue
        answers, row_ids = query.answers, query.rows.ids.tolist()
        for position, key in enumerate(query.work.keys):
            if key in seen or key not in query.receipts:
                continue
            seen.add(key)
            receipt = query.receipts[key]
            tags = {
                "row_id": row_ids[position],
                "group": query.rows.group[position],
                "status": answers.decisions.status[position],
                "answer": "new" if key in new_keys else "stored",
                "answered_on": receipt.day or "unknown",
                "served_model": receipt.served_model,
            }
            messages: Sequence[Message] = [Message("user", _WITHHELD)]
            reply = _WITHHELD
            if with_rows:
                messages = query.work.requests[position].messages
                reply = answers.replies[position]
            attributes = _chat(messages, reply) | _usage(receipt, is_new=key in new_keys)
            attributes |= {f"mlflow.traceTag.{name}": str(value) for name, value in tags.items()}
            yield _span(f"row {row_ids[position]}", attributes)


def _chat(messages: Sequence[Message], reply: str) -> dict[str, Any]:
    """Return a span's input and output in OpenAI's form, which MLflow shows as a conversation."""
    return {
        "mlflow.spanType": "CHAT_MODEL",
        "mlflow.message.format": "openai",
        "mlflow.spanInputs": {"messages": [_message(*message) for message in messages]},
        "mlflow.spanOutputs": {"choices": [{"message": _message("assistant", reply)}]},
    }


def _message(role: str, text: str) -> dict[str, str]:
    # A reply that was cut off may end in half of a character, which a database refuses.
    return {"role": role, "content": text.encode(errors="replace").decode()}


def _usage(receipt: Receipt, *, is_new: bool) -> dict[str, Any]:
    """Return a span's tokens and cost. A stored answer has no cost, so none is counted twice."""
    usage = receipt.usage
    attributes: dict[str, Any] = {
        "mlflow.chat.tokenUsage": {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
        }
    }
    if is_new and receipt.cost_usd is not None:
        attributes["mlflow.llm.cost"] = {"total_cost": receipt.cost_usd}
    return attributes


def _span(name: str, attributes: dict[str, Any]) -> Any:
    """Return a finished span that is the whole of a new trace."""
    from mlflow.entities import Span

    trace_id, now = f"tr-{secrets.token_hex(16)}", time.time_ns()
    attributes |= {"mlflow.traceRequestId": trace_id, "mlflow.traceTag.mlflow.traceName": name}
    return Span.from_dict(
        {
            "trace_id": trace_id,
            "span_id": secrets.token_hex(8),
            "parent_span_id": None,
            "name": name,
            "start_time_unix_nano": now,
            "end_time_unix_nano": now,
            "status": {"code": "OK"},
            "attributes": {
                key: json.dumps(value, ensure_ascii=False) for key, value in attributes.items()
            },
        }
    )
