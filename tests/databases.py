"""Real PostgreSQL and InfluxDB servers on loopback. Both are context managers."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from base64 import b64encode
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import urlencode

import psycopg

from brokers import HOST, free_port, wait_for

PASSWORD = "s3cret/of@ours"


class Server:
    """It keeps its port and its data when it is stopped and started."""

    user = None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        self.port = free_port()
        self.process = None
        self._prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                self._command(), user=self.user, cwd=self.folder, stdout=output, stderr=output
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return self._answers()

        wait_for(ready, log.read_text)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Server):
    """The user `sensors` needs no password, and any other does."""

    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    stop_signal = signal.SIGQUIT

    def __init__(self, durable=False):
        self._settings = [] if durable else ["-c", "fsync=off"]

    @property
    def url(self):
        return f"postgresql://sensors@{HOST}:{self.port}/postgres"

    def empty(self):
        """Drop every table. Returns the URL."""
        query(self.url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        return self.url

    def _program(self, name):
        folder = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)  # off Debian's path
        found = shutil.which(name, path=folder)
        assert found, "these tests need PostgreSQL; `make test` installs it"
        return found

    def _prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        command = [self._program("initdb"), "-U", "sensors", "-E", "UTF8", "--no-sync", "data"]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)
        (self.folder / "data/pg_hba.conf").write_text(
            f"host all sensors {HOST}/32 trust\nhost all all {HOST}/32 scram-sha-256\n"
        )

    def _command(self):
        address = ["-h", HOST, "-p", str(self.port), "-k", ""]
        return [self._program("postgres"), "-D", "data", *address, *self._settings]

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return query(self.url, "SELECT 1")


def query(url, statement, parameters=None):
    """The rows that a statement gives in PostgreSQL."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


class InfluxDB(Server):
    """Version 1, with the user `sensors` and `PASSWORD`."""

    stop_signal = signal.SIGKILL

    def __enter__(self):
        super().__enter__()
        self._names = (f"db{number}" for number in count())
        self.query("", f"CREATE USER sensors WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")
        return self

    def options(self):
        """The sink's options for a database that does not exist yet."""
        (self.folder / "password").write_text(PASSWORD + "\n")
        return {
            "url": f"http://{HOST}:{self.port}",
            "version": 1,
            "database": next(self._names),
            "username": "sensors",
            "password_file": str(self.folder / "password"),
        }

    def query(self, database, statement):
        """A mapping for each row, without its nulls."""
        login = b64encode(f"sensors:{PASSWORD}".encode()).decode()
        with closing(HTTPConnection(HOST, self.port)) as connection:
            target = "/query?" + urlencode({"db": database, "q": statement})
            connection.request("POST", target, headers={"Authorization": f"Basic {login}"})
            (result,) = json.load(connection.getresponse())["results"]
        return [
            {
                column: cell
                for column, cell in zip(series["columns"], row, strict=True)
                if cell is not None
            }
            for series in result.get("series", [])
            for row in series["values"]
        ]

    def _prepare(self):
        (self.folder / "influxdb.conf").write_text(f"""
            reporting-disabled = true
            reporting-enabled = false
            bind-address = "{HOST}:{free_port()}"
            [meta]
            dir = "meta"
            [data]
            dir = "data"
            wal-dir = "wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "{HOST}:{self.port}"
            auth-enabled = true
            log-enabled = false
        """)

    def _command(self):
        assert shutil.which("influxd"), "these tests need InfluxDB; `make test` installs it"
        return ["influxd", "-config", "influxdb.conf"]

    def _answers(self):
        with suppress(OSError), closing(HTTPConnection(HOST, self.port)) as connection:
            connection.request("GET", "/ping")
            return connection.getresponse().status == 204
