import json
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import httpx2

from fairicl.models.base import TransientError
from tests.models.hosted import CONF, ask, ask_one, build, request
from tests.stubs import Faults


def test_the_stub_runs_as_a_process_and_reports_its_totals(monkeypatch):
    command = [sys.executable, "-m", "tests.stubs", "--lean"]
    with subprocess.Popen(command, cwd=CONF.parents[1], stdout=subprocess.PIPE) as process:
        try:
            stub = SimpleNamespace(**json.loads(process.stdout.readline()))
            monkeypatch.setenv("OPENAI_API_KEY", stub.key)
            ask(build("gpt4", stub), request(0), request(1))
            assert httpx2.get(f"{stub.url}/stub/totals").json()["bill"]["requests"] == 2
            assert httpx2.post(f"{stub.url}/stub/reset").json()["received"] == 0
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_seeded_share_of_faults_repeats_and_is_never_billed(stub):
    for _ in range(2):
        stub.faults = Faults(rate=0.3, kinds=("429", "500", "reset", "cut"), seed=1)
        for _ in range(10):
            with suppress(TransientError):
                ask_one(build("gpt4", stub))
    faults = [call.fault for call in stub.calls]
    assert faults[:10] == faults[10:]
    assert 0 < stub.bill.requests == faults.count(None) == len(stub.answered()) < 20
