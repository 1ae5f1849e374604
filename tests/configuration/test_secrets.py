import pytest

from sensorgate.contracts.errors import UserError
from sensorgate.loading.configuration import load_config

STREAMS = "streams:\n  lab: {topics: ['lab/{node}'], period: 10s}\n"
PLACES = [
    "source:\n  password: {}\n",
    "source: {{username: me, password: {}}}\n",
    "source: {{username: me, password:{}}}\n",
    "source:\n  password:{}\n",
    "source:\n  url: mqtt://me:{}@:no\n",
    "dashboard:\n  token: {}\n",
    "sinks:\n  db: {{use: postgres, password: {}}}\n",
]
SECRETS = ["hunter2", "*hunter2", "!hunter2", "!!hunter2", "&hunter2", "!a!hunter2", "[hunter2"]
SECRETS += ["@hunter2", "%hunter2", "{hunter2", "|hunter2", '"\\hunter2"', "'hunter2", "*h'unter2"]


@pytest.mark.parametrize("place", PLACES)
def test_a_mistyped_secret_is_never_repeated(tmp_path, place):
    path = tmp_path / "config.yaml"
    for secret in SECRETS:
        path.write_text(STREAMS + place.format(secret))
        with pytest.raises(UserError) as refusal:
            load_config(path)
        assert "unter2" not in str(refusal.value)
        assert "config.yaml:" in str(refusal.value)
