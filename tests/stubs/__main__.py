"""The stub as a process. It prints its addresses and key as one line of JSON.

`GET /stub/totals` gives the counts and the bill so far, and `POST /stub/reset` clears them.
"""

import argparse
import json
import signal

from tests.stubs import Faults, ProviderStub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds for each reply")
    parser.add_argument("--fault-rate", type=float, default=0.0)
    parser.add_argument("--dimensions", type=int, default=64, help="of each embedding")
    parser.add_argument("--lean", action="store_true", help="keep no record of each call")
    parser.add_argument("--no-key", dest="needs_key", action="store_false")
    settings = vars(parser.parse_args())
    faults = Faults(rate=settings.pop("fault_rate"))
    stops = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    with ProviderStub(faults=faults, **settings) as stub:
        names = ("url", "openai_url", "gemini_url", "replicate_url", "key")
        print(json.dumps({name: getattr(stub, name) for name in names}), flush=True)
        signal.sigwait(stops)


if __name__ == "__main__":
    main()
