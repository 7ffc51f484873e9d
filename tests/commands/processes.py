"""fairicl and MLflow as real processes."""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

import psutil


def start(*words, program=("-m", "fairicl")):
    command = [sys.executable, *program, *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process):
    try:
        output, _ = process.communicate(timeout=150)
    finally:
        process.kill()
    assert "Traceback" not in output, output
    return process.returncode, output


def wait_for(condition, process):
    deadline = time.monotonic() + 150
    while not condition():
        assert process.poll() is None, process.stdout and process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def mlflow_serving(*words, probe):
    """An `mlflow` command on a free loopback port; yields its address once `probe` answers."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", *words, "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen([*command, "--workers", "1"], stdout=subprocess.DEVNULL)

    def answers():
        with suppress(OSError), urllib.request.urlopen(url + probe, timeout=5):
            return True
        time.sleep(0.2)
        return False

    try:
        wait_for(answers, process)
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()
