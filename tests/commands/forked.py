"""fairicl as a real process that skips its imports: a fork of a server that has made them."""

import multiprocessing
import os
import resource
import sys

from fairicl.cli.main import program

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        __name__,
        "fairicl.cli.run",
        "fairicl.sweep.app",
        "fairicl.models.openai",
        "fairicl.models.gemini",
        "fairicl.retrieval.text",
        "genai_prices.data",
        "httpcore2",
        "langchain.chat_models",
        "langchain.embeddings",
        "langchain_core.prompts.chat",
        "langchain_chroma",
        "langchain_google_genai",
        "langchain_openai",
        "openai.resources.chat",
        "openai.resources.embeddings",
        "mlflow.pyfunc",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
)


class Forked:
    """As much of `subprocess.Popen` as `processes` uses."""

    def __init__(self, *words, largest_file=None):
        self._output, theirs = _SERVER.Pipe(duplex=False)
        given = [*map(str, words)], dict(os.environ), theirs, largest_file
        self._process = _SERVER.Process(target=_run, args=given)
        self._process.start()
        theirs.close()
        self.stdout = open(self._output.fileno(), closefd=False)  # noqa: SIM115

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()

    def communicate(self, timeout):
        self._process.join(timeout)
        assert self.returncode is not None, "It did not end."
        with self._output, self.stdout:
            return self.stdout.read(), None


def _run(words, environment, output, largest_file):
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    sys.stdout = sys.stderr = open(1, "w", buffering=1, closefd=False)  # noqa: SIM115
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv[1:] = words
    program()
