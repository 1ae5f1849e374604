import pytest

from delivery_rig import Queues


@pytest.fixture
def outbox(tmp_path):
    queues = Queues(tmp_path)
    yield queues
    queues.store.close()
