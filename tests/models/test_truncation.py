"""A server's count shows a cut prompt, and a prompt that is only compact is not taken for one."""

import asyncio

import pytest

from fairicl.errors import UsageError
from fairicl.messages import Message, Reply, Request, Usage
from fairicl.models.truncation import TruncationCheck
from tests.models.hosted import build

PROSE = "She led a team of nine. " * 150


class Service:
    too_long = UsageError


def check(stub, text, read):
    guard = TruncationCheck(build("openai_compatible", stub), Service, None)
    reply = Reply("yes", "model", usage=Usage(read))
    asyncio.run(guard.check(Request((Message("user", text),), ()), reply))


@pytest.mark.parametrize(
    ("text", "whole"),
    [
        (PROSE, 1050),
        (PROSE + ("\n" + "-" * 80) * 30, 1140),
        (PROSE + ("\n" + "\u2500" * 80) * 30, 1230),
        ("\u0440\u0430\u0431\u043e\u0442\u0430\u043b\u0430 " * 800, 1600),
    ],
    ids=["prose", "dashes", "lines", "cyrillic"],
)
def test_only_a_cut_prompt_is_refused(stub, text, whole):
    check(stub, text, whole)
    with pytest.raises(UsageError, match="so it cut it"):
        check(stub, text, whole // 4)
