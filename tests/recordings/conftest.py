import pytest

from sensorgate.tables.layout import TableOptions
from sensorgate.tables.table import open_table


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """A table's rows. Its notes and warnings are left in `read.remarks`."""

    def read(content, name="table.csv", **options):
        with open_table(write(content, name), TableOptions(**options)) as table:
            read.remarks = "\n".join(table.notes + table.warnings)
            return list(table.rows())

    return read
