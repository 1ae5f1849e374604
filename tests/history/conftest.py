import contextlib

import pytest

from history_rig import Site


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "state"
    folder.mkdir()
    made = Site(folder)
    with contextlib.closing(made.store):
        made.store.db.execute("PRAGMA synchronous = OFF")
        yield made
