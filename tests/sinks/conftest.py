import pytest

from databases import InfluxDB, Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def influxdb():
    with InfluxDB() as server:
        yield server
