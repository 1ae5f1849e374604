"""The ids by which Home Assistant knows our devices and entities. They must never change."""

import hashlib
import json
import re


def object_id(prefix: str, *names: str) -> str:
    """Ids may hold only a few characters, so a digest keeps `a b` apart from `a_b`."""
    digest = hashlib.blake2b(json.dumps([prefix, *names]).encode(), digest_size=8).hexdigest()
    readable = re.sub(r"[^a-z0-9]+", "_", " ".join(names).lower())[:64]
    return f"{readable}_{digest}"


def home_assistant_id(prefix: str, *names: str) -> str:
    """The id of a device, given a stream and a node, or of an entity, given its field too."""
    return f"sensorgate_{object_id(prefix, *names)}"
