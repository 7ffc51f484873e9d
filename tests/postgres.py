"""A real PostgreSQL for tests: `from tests.postgres import postgres_url`.

FAIRICL_TEST_POSTGRES names a server to use. Without it, Debian's is started on loopback.
"""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, make_url


@cache
def _server() -> str | None:
    if url := os.environ.get("FAIRICL_TEST_POSTGRES"):
        return url
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        return None
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    folder = Path(tempfile.mkdtemp(prefix="fairicl-postgres-"))
    password = secrets.token_hex(12)
    (folder / "password").write_text(password)
    if user:
        for path in (folder, folder / "password"):
            shutil.chown(path, user)

    def run(program, *arguments):
        command = [installed[-1].with_name(program), "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    run("initdb", "--no-sync", "-E", "UTF8", "-U", "tester", "-A", "md5", "--pwfile=password")
    run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}")
    atexit.register(run, "pg_ctl", "stop", "-m", "immediate")
    return f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"


@pytest.fixture
def postgres_url():
    """The URL, password included, of an empty schema that is dropped after the test."""
    pytest.importorskip("psycopg")
    if (server := _server()) is None:
        pytest.skip("PostgreSQL is not installed, and FAIRICL_TEST_POSTGRES is not set.")
    url, schema = make_url(server), f"test_{secrets.token_hex(6)}"
    engine = create_engine(url.set(drivername="postgresql+psycopg"), poolclass=NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    inside = url.update_query_dict({"options": f"-csearch_path={schema}"})
    yield inside.render_as_string(hide_password=False)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
