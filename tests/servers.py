"""Real servers for tests and benchmarks: evalapp's own, and a throw-away PostgreSQL."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import pytest

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def missing(variable, reason):
    """Skip a test that lacks something, or fail it where CI has set `variable` to require that."""
    (pytest.fail if os.environ.get(variable) else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`evalapp serve` on loopback. Its standard error goes to the file `log`."""

    def __init__(self, data, *options, database_url=None):
        self.command = [sys.executable, "-m", "evalapp", "serve", "--data", str(data), *options]
        self.environment = os.environ | {"EVALAPP_DATABASE_URL": database_url or ""}
        self.log, self.port = Path(data).with_suffix(".log"), 0

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "--port", str(self.port)],
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        line = self.process.stdout.readline()
        assert line.startswith("Console: "), self.log.read_text()
        self.url = line.split()[1].removesuffix("/console")
        self.port = int(self.url.rpartition(":")[2])
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns once every process has ended, since each holds the pipe."""
        if not self.process.stdout.closed:
            self.process.send_signal(how)
            self.process.communicate(timeout=30)

    __enter__ = start

    def __exit__(self, *error):
        self.stop()


def wait_for_port(port):
    for _ in range(600):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def nginx(folder, upstream):
    """nginx with the settings of docs/hosting.md, on loopback. Yields its URL and certificate."""
    page = (Path(__file__).parents[1] / "docs/hosting.md").read_text()
    site, port = re.search(r"```nginx\n(.*?)```", page, re.DOTALL)[1], free_port()
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8000", f":{upstream}")
    site = site.replace("/etc/ssl/evalapp", str(folder))
    site = site.replace("/var/log/nginx/evalapp.log", str(folder / "nginx.log"))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    alone = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{alone} http {{ {scratch}\n{site} }}")
    signing = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=evalapp "
        "-addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    )
    subprocess.run(signing.split(), cwd=folder, check=True, capture_output=True)
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for_port(port)
            yield f"https://127.0.0.1:{port}", folder / "fullchain.pem"
        finally:
            process.terminate()


@contextmanager
def pgbouncer(cluster):
    """PgBouncer with its default settings, in front of a `PostgreSQL`. Yields its port."""
    port, settings = free_port(), cluster.folder / "pgbouncer.ini"
    (cluster.folder / "users").write_text('"evalapp" ""\n')
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {cluster.folder / 'users'}\n"
    )
    with subprocess.Popen(["pgbouncer", "-q", settings], user=cluster.user) as process:
        try:
            wait_for_port(port)
            yield port
        finally:
            process.terminate()


class PostgreSQL:
    """A cluster of its own on loopback, in a temporary folder."""

    @staticmethod
    def programs():
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = installed[-1] if installed else shutil.which("initdb")
        return initdb and Path(initdb).parent

    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="evalapp-postgresql-")), free_port()
        self.user = "postgres" if os.name == "posix" and os.geteuid() == 0 else None
        if self.user:  # PostgreSQL will not run as root
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "evalapp", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def stop(self):
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def new_database(self):
        import psycopg

        site, name = f"postgresql://evalapp@127.0.0.1:{self.port}", f"test_{uuid4().hex}"
        with psycopg.connect(f"{site}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{site}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, "-D", self.folder / "cluster", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)
